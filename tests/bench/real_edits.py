"""From a save to its arrival on the peer, for real edits: python -m tests.bench.real_edits [CHECKOUT...]

Each checkout needs a `.venv` with ramet in it. Every one runs two daemons, and they take each edit in turn,
so that a change of load falls on all alike.
"""

import argparse
import contextlib
import json
import lzma
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from statistics import mean, median

from inotify_simple import INotify, flags

from ramet.daemon.cli.common.launch import RAMET
from ramet.daemon.control.text import table
from tests.bench.notes import cpu_seconds, until
from tests.data import data_file
from tests.e2e.harness import Cluster

SLOWEST = 4
PAUSE = 0.02
"""Long enough for both daemons to finish what follows an arrival."""


def real_edits(of_specification=False):
    """Each as the text before and after: of the vaults' notes, or of CommonMark's specification."""
    with lzma.open(data_file("merges.jsonl.xz")) as lines:
        rows = [row for row in map(json.loads, lines) if ("commonmark" in row["source"]) == of_specification]
    return [(row["base"].encode(), row["a"].encode()) for row in rows if row["base"] not in (None, row["a"])]


def with_one_more_line(text):
    lines = text.splitlines(keepends=True)
    lines.insert(len(lines) // 2, b"One more line, typed by hand.\n")
    return b"".join(lines)


class Pair:
    """Two daemons of the ramet that `python` has, in sync on `notes`: {name: text}."""

    def __init__(self, python, cluster, notes):
        self._command = [python, *RAMET[1:]]
        a, b = self._devices = [cluster.device(name) for name in "ab"]
        for name, text in notes.items():
            a.write(name, text)
        for device in a, b:
            with device.home.log_file.open("wb") as log:
                device.process = subprocess.Popen(
                    [*self._command, "run", "--no-mdns"], env=device.environment, stdout=log, stderr=log
                )
        until(lambda: a.home.socket_path.exists() and b.home.socket_path.exists(), 0.05, 60)
        self.pids = [a.process.pid, b.process.pid]
        code = json.loads(self._run(a, "share", a.folder, "--json"))["code"]
        self._run(b, "join", code, b.folder, "--at", a.address)
        self._run(a, "wait")

    def _run(self, device, *words):
        command = [*self._command, *words]
        return subprocess.run(command, env=device.environment, stdout=subprocess.PIPE, check=True).stdout

    def save(self, name, text):
        """Milliseconds until the peer has the text, and of CPU in both daemons until they rest."""
        here, there = (device.folder / name for device in self._devices)
        with INotify() as watcher:
            watcher.add_watch(there.parent, flags.MOVED_TO)
            cpu, began = cpu_seconds(self), time.perf_counter()
            here.write_bytes(text)
            while name not in (event.name for event in events(watcher)):
                pass
            took = time.perf_counter() - began
            time.sleep(PAUSE)
            cpu = cpu_seconds(self) - cpu
        assert there.read_bytes() == text
        return took * 1000, cpu * 1000


def events(watcher):
    found = watcher.read(timeout=60_000)
    assert found, "it never arrived"
    return found


def race(pythons, edits, rounds):
    """For each ramet and edit, the best `Pair.save` of the rounds. Each round has notes of its own.

    An edit is a note's texts in turn, and only the last is timed.
    """
    notes = {f"{turn} {number}.md": old for turn in range(rounds) for number, (old, *_) in enumerate(edits)}
    results = [[[] for _ in edits] for _ in pythons]
    with contextlib.ExitStack() as stack:
        roots = [stack.enter_context(tempfile.TemporaryDirectory()) for _ in pythons]
        clusters = [stack.enter_context(Cluster(root)) for root in roots]
        pairs = [Pair(python, cluster, notes) for python, cluster in zip(pythons, clusters, strict=True)]
        time.sleep(4)  # A save within seconds of the first scan is treated with more care.
        shuffle = Random(0).sample  # So that none always follows the same other.
        for turn in range(rounds):
            for number, (_, *texts) in enumerate(edits):
                for text in texts:
                    order = shuffle(range(len(pairs)), len(pairs))
                    saves = {at: pairs[at].save(f"{turn} {number}.md", text) for at in order}
                for at, save in saves.items():
                    results[at][number].append(save)
    return [[tuple(map(min, zip(*saves, strict=True))) for saves in each] for each in results]


def figures(saves, sampled):
    parts = saves[:sampled], saves[sampled : 2 * sampled], saves[2 * sampled :]
    (one_line, _), (next_line, _), (times, cpu) = (zip(*part, strict=True) for part in parts)
    ranked = sorted(times)
    return {
        "One more line, median": median(one_line),
        "  and then another": median(next_line),
        f"{len(times)} real edits, median": median(times),
        "  mean": mean(times),
        "  9 in 10 within": ranked[len(ranked) * 9 // 10],
        f"  mean of the {SLOWEST} slowest": mean(ranked[-SLOWEST:]),
        "  slowest": ranked[-1],
        "  CPU of both daemons, median": median(cpu),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="*", type=Path, help="others to race")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--specification", action="store_true", help="edits of a text of 100 to 200 KB")
    args = parser.parse_args()
    edits = real_edits(args.specification)
    one_line_edits = [(old, with_one_more_line(old)) for old, _ in edits[::6]]
    next_line_edits = [(old, new, new + b"And another.\n") for old, new in one_line_edits]
    pythons = [sys.executable, *(checkout.absolute() / ".venv/bin/python" for checkout in args.checkouts)]
    results = race(pythons, one_line_edits + next_line_edits + edits, args.rounds)
    columns = [figures(saves, len(one_line_edits)) for saves in results]
    rows = [(label, *(f"{column[label]:.2f}" for column in columns)) for label in columns[0]]
    heading = "Save to arrival, ms", "this", *(checkout.absolute().name for checkout in args.checkouts)
    print(*table([heading, *rows]), sep="\n")


if __name__ == "__main__":
    main()
