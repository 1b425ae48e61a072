"""The CPU time of a save, as a note's history grows: python -m tests.bench.saves [APPENDS]

Two engines share this process, with real folders and state directories. Load matters little.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from pathlib import Path

from ramet.daemon.control.text import table
from ramet.daemon.platform.syncing import sync_file_system
from ramet.storage.files.disk import RealDisk
from tests import rig
from tests.bench.notes import proc_field
from tests.bench.vault import Writer
from tests.daemon.notes.desks import Desk, connect

NOTES, SAVES_EACH, SAMPLE, RESTARTS = 40, 35, 100, 20


def make_pair(root):
    clock = rig.FakeClock()
    desks = [Desk(root, name, clock) for name in "ab"]
    for desk in desks:
        (state := root / f"{desk.name} state").mkdir()
        desk.disk = RealDisk(state, sync_file_system)
    connect(*desks)
    rig.link(*desks)
    return desks


def append(desks, path, number):
    """Milliseconds of CPU on both devices, until the peer has the line."""
    a, b = desks
    a.append(path, f"- entry {number}\n")
    size, began = (a.folder / path).stat().st_size, time.process_time()
    while (b.folder / path).stat().st_size != size:
        for desk in desks:
            rig.run_once(desk)
    took = time.process_time() - began
    go_on(desks)
    return took * 1000


def go_on(desks):
    desks[0].clock.advance(0.2)
    while any([rig.run_once(desk) for desk in desks]):  # noqa: C419 (each must have its turn)
        for desk in desks:
            desk.sent.clear()


def resident_mib():
    return proc_field(os.getpid(), "status", "VmRSS") / 1024


def add_copy(desks, path, copy):
    """A note with the same text and no history."""
    desks[0].write(copy, desks[0].read(path))
    rig.settle(*desks)


def restart(desks):
    for desk in desks:
        desk.stop()
        desk.start()
    rig.link(*desks)
    rig.settle(*desks)


def row(what, old, fresh):
    old, fresh = statistics.median(old), statistics.median(fresh)
    return what, f"{old:.2f}", f"{fresh:.2f}", f"{old / fresh:.2f}"


def side_by_side(what, desks, pairs):
    times = [[append(desks, path, number) for path in pair] for number, pair in enumerate(pairs)]
    return row(what, *zip(*times, strict=True))


def after_restarts(desks, path):
    times = []
    for number in range(RESTARTS):
        add_copy(desks, path, copy := f"copy {number}.md")
        restart(desks)
        order = -1 if number % 2 else 1  # The first save of a run costs more, whatever its note.
        times.append([append(desks, each, number) for each in (path, copy)[::order]][::order])
    return row("The same, nothing cached", *zip(*times, strict=True))


def first_saves(desks):
    pairs = [(f"{number}.md", f"fresh {number}.md") for number in range(NOTES)]
    for number, (path, copy) in enumerate(pairs):
        desks[0].write(path, Writer(number).note(3000))
        rig.settle(*desks)
        for save in range(SAVES_EACH):
            append(desks, path, 1000 + save)
        add_copy(desks, path, copy)
    restart(desks)
    yield side_by_side(f"After {SAVES_EACH} saves, nothing cached", desks, pairs)


def rewrites(desks, count):
    """The text keeps its size here, so whatever grows comes from history alone."""
    a = desks[0]
    a.write("count.md", Writer(0).note(3000) + b"\n- count 0\n")
    rig.settle(*desks)
    done, memory = 0, resident_mib()
    for stop in count // 3, count:
        for number in range(done, stop):
            a.replace("count.md", f"- count {number}\n", f"- count {number + 1}\n")
            go_on(desks)
        done, grown = stop, resident_mib() - memory
        add_copy(desks, "count.md", copy := f"fresh count {stop}.md")
        pairs = [("count.md", copy)] * SAMPLE
        yield *side_by_side(f"After {stop:,} edits of a line", desks, pairs), f"{grown:.1f}"


def appends(desks, count):
    desks[0].write("log.md", "# Log\n")
    rig.settle(*desks)
    done, memory = 0, resident_mib()
    for stop in count // 3, count:
        for number in range(done, stop):
            append(desks, "log.md", 1000 + number)
        done, grown = stop, resident_mib() - memory
        add_copy(desks, "log.md", copy := f"fresh log {stop}.md")
        yield *side_by_side(f"After {stop:,} appends", desks, [("log.md", copy)] * SAMPLE), f"{grown:.1f}"
    yield after_restarts(desks, "log.md")


def long_from_the_start(desks, count):
    """The memory that the text of `appends` takes by itself."""
    memory = resident_mib()
    desks[0].write("log.md", "".join(f"- entry {1000 + number}\n" for number in range(count)))
    rig.settle(*desks)
    for number in range(3 * SAMPLE):
        append(desks, "log.md", number)
    yield "The same text, nearly all in one save", "", "", "", f"{resident_mib() - memory:.1f}"


def merged(desks, count):
    a, b = desks
    a.write("log.md", "first line\n\nsecond line\n")
    rig.settle(*desks)
    rig.unlink(a, b)
    for desk, word in zip(desks, ("first", "second"), strict=True):
        desk.replace("log.md", word, "another")
        desk.run()
    rig.meet(a, b)
    rig.link(a, b)
    for number in range(count):
        append(desks, "log.md", 1000 + number)
    add_copy(desks, "log.md", "fresh.md")
    yield side_by_side(f"After a merge and {count:,} appends", desks, [("log.md", "fresh.md")] * SAMPLE)
    yield after_restarts(desks, "log.md")


def rows_of(part, *args):
    with tempfile.TemporaryDirectory() as root:
        return [(*each, "")[:5] for each in part(make_pair(Path(root)), *args)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("appends", nargs="?", type=int, default=20_000)
    args = parser.parse_args()
    sized = [(part, args.appends) for part in (rewrites, appends, long_from_the_start)]
    parts = [(first_saves,), *sized, (merged, args.appends // 5)]
    # A process for each, since memory that one part has freed would hide what the next one gains.
    with multiprocessing.Pool(1, maxtasksperchild=1) as pool:
        rows = [each for part in pool.starmap(rows_of, parts, chunksize=1) for each in part]
    heading = "A line added", "CPU, ms", "with no history", "ratio", "memory gained, MiB"
    print(*table([heading, *rows]), sep="\n")


if __name__ == "__main__":
    main()
