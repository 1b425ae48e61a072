"""Run seeds: python -m tests.sim FIRST LAST [FAULT ...]. With FIRST alone, shrink that run and tell it."""

import gc
import logging
import sys
import time
import traceback
from collections import Counter

from tests.sim.scenario import FAULTS, simulate

_PROGRESS_EVERY = 1000


def described(error):
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{error!r:.200} at {place.filename.rpartition('/')[2]}:{place.lineno}"


def run(seeds, faults):
    """Prints each seed that fails, and goes on."""
    failed, typed, excuses = 0, 0, Counter()
    gc.disable()  # Else a run's objects would count as old before they are let go.
    for done, seed in enumerate(seeds, 1):
        try:
            words = simulate(seed, faults).words
            typed, excuses = typed + len(words.typed), excuses + words.excuses
            del words  # It holds the whole run.
        except Exception as error:
            failed += 1
            print(f"seed {seed}: {described(error)}", flush=True)
        gc.collect(0)
        if done % _PROGRESS_EVERY == 0 or seed == seeds[-1]:
            gc.collect()
            cost = time.process_time() * 1000 / done
            print(
                f"up to {seed}: {done - failed} passed, {failed} failed, {cost:.1f} ms of CPU each",
                flush=True,
            )
    print(f"Of {typed} words, the oracle excused:")
    for why, count in sorted(excuses.items()):
        print(f"{count:9} {why}")
    return 1 if failed else 0


def failure(seed, faults, skip):
    try:
        simulate(seed, faults, skip=skip)
    except Exception as error:
        return error
    return None


def tell(seed, faults):
    """Leaves out every event without which the run still fails in the same way."""
    if not (error := failure(seed, faults, skip := set())):
        print(f"seed {seed} passes")
        return 0
    for number in [*reversed(range(len(error.scenario.events)))] * 2:
        shorter = number not in skip and failure(seed, faults, skip | {number})
        if shorter and repr(shorter)[:20] == repr(error)[:20]:
            error, skip = shorter, skip | {number}
    world = error.scenario.world
    for host in world.hosts:
        print(host.name, "is on", host.folder.traits)
    for now, *facts in world.story:
        if facts[0] != "send":
            print(f"{now:7.3f}", *facts)
    print(f"seed {seed}: {described(error)}")
    return 1


def main(first, *others):
    logging.disable(logging.WARNING)
    faults = [each for each in others if not each.isdigit()] or FAULTS
    if others and others[0].isdigit():
        return run(range(int(first), int(others[0]) + 1), faults)
    return tell(int(first), faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
