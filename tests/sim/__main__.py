"""Run many seeds: python -m tests.sim FIRST LAST [FAULT ...]"""

import logging
import sys
import time
import traceback

from tests.sim.scenario import FAULTS, simulate


def main(first, last, *faults):
    logging.disable(logging.WARNING)
    began, failed = time.monotonic(), 0
    seeds = range(int(first), int(last) + 1)
    for seed in seeds:
        try:
            simulate(seed, list(faults) or FAULTS)
        except Exception as error:
            failed += 1
            place = traceback.extract_tb(error.__traceback__)[-1]
            print(f"seed {seed}: {error!r:.200} at {place.filename}:{place.lineno}", flush=True)
    print(f"{len(seeds) - failed} passed, {failed} failed, in {time.monotonic() - began:.0f} s")
    return 1 if failed else 0


sys.exit(main(*sys.argv[1:]))
