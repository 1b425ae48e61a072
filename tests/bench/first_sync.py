"""A first sync by ramet, bare Python and Syncthing, in turns: python -m tests.bench.first_sync --help"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.notes import cpu_seconds, enter_namespace, files_in, first_sync
from tests.bench.remote_floor import COMMAND
from tests.bench.rivals import Ramet, Syncthing
from tests.bench.vault import make_vault


class Floor:
    """Two runs of `sync_floor`, each set going by a command that only loads what ramet's must."""

    name = "bare Python"

    def __init__(self, root):
        self.folders = [root / name for name in "ab"]
        self._processes = []

    @property
    def pids(self):
        return [process.pid for process in self._processes]

    def start(self):
        for role, folder in zip(("send", "receive"), self.folders, strict=True):
            words = [sys.executable, "-m", "tests.bench.sync_floor", role, folder, "22003"]
            self._processes.append(subprocess.Popen(words, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        for process in self._processes:
            process.stdout.readline()
            subprocess.run(COMMAND, check=True)
            process.stdin.write(b"\n")

    def in_sync(self):
        return True

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()


def measure(rival, vault):
    """Seconds, and the processor seconds of both devices and of the commands that have ended."""
    with tempfile.TemporaryDirectory() as root, contextlib.closing(rival(Path(root))) as pair:
        before = sum(os.times()[2:4])
        took = first_sync(pair, vault)
        if isinstance(pair, Ramet):
            pair.joining.wait()
        return took, cpu_seconds(pair) + sum(os.times()[2:4]) - before


def race(rivals, vault, runs):
    rounds = [[measure(rival, vault) for rival in rivals] for _ in range(runs)]
    medians = (map(statistics.median, zip(*each, strict=True)) for each in zip(*rounds, strict=True))
    label = f"{vault.name}: {len(files_in(vault)):,} files"
    print(f"{label:32}", *("{:.2f} s ({:.2f})".format(*each).rjust(17) for each in medians), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vaults", nargs="*", type=Path, help="by default, a made-up one of 6,500 files")
    parser.add_argument("--syncthing", action="append", default=[], help="a program to race")
    parser.add_argument("--runs", type=int, default=3, help="the figures are their medians")
    args = parser.parse_args()
    enter_namespace()
    Ramet.mdns = True
    rivals = [Ramet, Floor, *map(Syncthing.at, args.syncthing)]
    print(f"{'Processor seconds in brackets':32}", *(f"{rival.name:>17}" for rival in rivals), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        if not args.vaults:
            make_vault(made_up := Path(scratch, "made-up"), 6500)
        for vault in args.vaults or [made_up]:
            race(rivals, vault, args.runs)


if __name__ == "__main__":
    main()
