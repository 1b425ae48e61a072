"""Small changes to a large attachment, beside Syncthing: python -m tests.bench.attachments --help"""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path

from inotify_simple import INotify, flags

from tests.bench.notes import (
    check_bytes,
    compare,
    cpu_seconds,
    enter_namespace,
    first_sync,
    memory,
    until,
    wire_bytes,
)
from tests.bench.rivals import Ramet, Syncthing

NAME = "large.bin"


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 3)
        file.write(os.urandom(8))


def append(path):
    with path.open("ab") as file:
        file.write(os.urandom(1000))


def insert(path):
    data = path.read_bytes()
    saved = path.parents[1] / "saved"  # Outside the folder, so that no program sees half of it.
    saved.write_bytes(data[:5000] + os.urandom(100) + data[5000:])
    os.sync()
    saved.replace(path)


def rewrite(path):
    saved = path.parents[1] / "saved"
    saved.write_bytes(os.urandom(path.stat().st_size))
    os.sync()
    saved.replace(path)


def state_size(pair):
    """All that the second device keeps outside its folder."""
    folder = pair.folders[1]
    paths = (path for path in folder.parent.rglob("*") if path.is_file() and path != folder / NAME)
    return sum(path.stat().st_size for path in paths)


def settle(pair):
    until(pair.in_sync, 0.1)
    until(lambda: not list(pair.folders[1].glob(".ramet/old *")), 0.1)
    os.sync()
    time.sleep(1)


def rows(pair, source):
    yield "first transfer, s", first_sync(pair, source)
    settle(pair)
    for number, change in enumerate((overwrite, append, insert, overwrite, append, insert, rewrite), 1):
        sent, stored, cpu = wire_bytes(), state_size(pair), cpu_seconds(pair)
        with INotify() as watcher:
            watcher.add_watch(pair.folders[1], flags.MOVED_TO)
            change(pair.folders[0] / NAME)
            began = time.perf_counter()
            while not any(event.name == NAME for event in watcher.read(timeout=1000)):
                assert time.perf_counter() < began + 300, "it never arrived"
        took = time.perf_counter() - began
        settle(pair)
        check_bytes(pair, [NAME])
        label = f"{number}. {change.__name__}"
        yield f"{label}: s", took
        yield f"{label}: KiB sent", (wire_bytes() - sent) / 1024
        yield f"{label}: MiB more state", (state_size(pair) - stored) / (1 << 20)
        yield f"{label}: CPU s", cpu_seconds(pair) - cpu
    yield "peak memory, MiB", memory(pair, "VmHWM")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--syncthing", default=shutil.which("syncthing"), help="the program")
    parser.add_argument("--mib", type=int, default=128, help="the attachment's size")
    args = parser.parse_args()
    enter_namespace()
    Syncthing.program = args.syncthing
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, NAME).write_bytes(os.urandom(args.mib << 20))
        compare([Ramet, Syncthing] if args.syncthing else [Ramet], lambda pair: rows(pair, Path(scratch)))


if __name__ == "__main__":
    main()
