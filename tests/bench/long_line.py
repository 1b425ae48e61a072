"""The longest stretch of processor time that edits of one 5 MB line take from a daemon's loop.

Run `python -m tests.bench.long_line`.
"""

import random
import tempfile
import time

from tests.daemon.notes.desks import Desk, connect, converge

SIZE = 5_000_000
NOTE = "note.md"


class TimedDesk(Desk):
    longest = 0.0

    def work(self):
        start = time.process_time()
        worked = super().work()
        TimedDesk.longest = max(TimedDesk.longest, time.process_time() - start)
        return worked


def report(name, *desks):
    TimedDesk.longest = 0.0
    text = converge(*desks)[NOTE]
    print(f"{name:32}{TimedDesk.longest * 1000:4.0f} ms")
    return text


def main():
    words = random.Random(0).choices([f"word{number}" for number in range(5000)], k=SIZE // 9)
    with tempfile.TemporaryDirectory() as root:
        a = TimedDesk(root, "a")
        b = TimedDesk(root, "b", a.clock)
        a.write(NOTE, "start " + " ".join(words) + " end\n")
        connect(a, b)
        a.replace(NOTE, "start", "first")
        report("a save", a, b)
        b.replace(NOTE, "first", "first of all")
        report("a save after an arrival", a, b)
        a.replace(NOTE, "of all", "of many")
        b.replace(NOTE, " end", " last")
        text = report("a merge of two edits", a, b)
        assert text.startswith(b"first of many ") and text.endswith(b" last\n") and text.count(b"\n") == 1
        a.replace(NOTE, " last", " last one")
        report("a save after the merge", a, b)


if __name__ == "__main__":
    main()
