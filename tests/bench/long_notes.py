"""The longest stretch of processor time that edits of very long notes take from a daemon's loop.

Run `python -m tests.bench.long_notes`.
"""

import contextlib
import gc
import json
import lzma
import random
import tempfile
import time

from ramet.daemon.control.text import table
from ramet.storage.garbage_collector import collect_rarely
from tests.daemon.notes.desks import Desk, connect, converge
from tests.data import data_file

NOTE = "note.md"


class TimedDesk(Desk):
    longest = 0.0

    def work(self):
        self.engine.run_jobs = lambda: None  # A daemon runs them in threads.
        start = time.process_time()
        worked = super().work()
        TimedDesk.longest = max(TimedDesk.longest, time.process_time() - start)
        del self.engine.run_jobs
        self.engine.run_jobs()
        return worked


@contextlib.contextmanager
def sharing(text):
    with tempfile.TemporaryDirectory() as root:
        a = TimedDesk(root, "a")
        b = TimedDesk(root, "b", a.clock)
        a.write(NOTE, text)
        connect(a, b)
        yield a, b


def longest_hold(*desks):
    TimedDesk.longest = 0.0
    converge(*desks)
    return round(TimedDesk.longest * 1000)


def words(count):
    return random.Random(0).choices([f"word{chr(97 + n % 26)}{n}" for n in range(5000)], k=count)


def outline(lines):
    """Bullets of five words, a tenth of which end in `colour`."""
    text = words(5 * lines)
    rows = ("  " * (at % 3 == 2) + "- " + " ".join(text[5 * at : 5 * at + 5]) for at in range(lines))
    return "\n" + "".join(row + " colour" * (at % 10 == 1) + "\n" for at, row in enumerate(rows))


def holds_of_edits(body):
    with sharing(f"start {body} end\n") as (a, b):
        a.replace(NOTE, "start", "first")
        yield "A save", longest_hold(a, b)
        b.replace(NOTE, "first", "first of all")
        yield "A save after an arrival", longest_hold(a, b)
        a.replace(NOTE, "of all", "of all things")
        b.replace(NOTE, " end", " last")
        yield "A merge of two edits", longest_hold(a, b)
        assert a.read(NOTE) == f"first of all things {body} last\n"
        a.replace(NOTE, " last", " last one")
        yield "A save after the merge", longest_hold(a, b)
        if "colour" in body:
            a.replace(NOTE, "colour", "color")
            yield "A tenth of the lines changed", longest_hold(a, b)
            a.replace(NOTE, "color", "colour")
            b.replace(NOTE, "last one", "last two")
            yield "The same over an arrival, merged", longest_hold(a, b)


def holds_of_real_merges():
    with lzma.open(data_file("merges.jsonl.xz")) as lines:
        rows = [row for row in map(json.loads, lines) if "commonmark" in row["source"] and row["base"]]
    for row in rows:
        with sharing(row["base"]) as (a, b):
            a.write(NOTE, row["a"])
            b.write(NOTE, row["b"])
            yield longest_hold(a, b)


def main():
    gc.freeze()
    collect_rarely()
    bodies = {"a 5 MB line": " ".join(words(510_000))}
    bodies |= {f"{lines:,} lines": outline(lines) for lines in (2000, 20_000, 100_000)}
    columns = [dict(holds_of_edits(body)) for body in bodies.values()]
    rows = [(label, *(str(column.get(label, "")) for column in columns)) for label in columns[-1]]
    print(*table([("Longest hold, ms", *bodies), *rows]), sep="\n")
    holds = sorted(holds_of_real_merges())
    print(f"{len(holds)} real merges of the specification, the five longest:", *holds[-5:])


if __name__ == "__main__":
    main()
