"""The least that a save can take in Python here: two bare loops that make ramet's three syncs and no more."""

import multiprocessing
import os
import socket
import statistics
import tempfile
import time
from pathlib import Path

from inotify_simple import INotify, flags

from tests.bench.notes import SAVES, timed_save
from tests.bench.remote_floor import write_durably


def send(folder, link):
    watcher = INotify()
    watcher.add_watch(folder, flags.CLOSE_WRITE)
    while True:
        for event in watcher.read():
            data = (folder / event.name).read_bytes()
            write_durably(f"{folder}.log", data[:400])
            link.sendall(b"%b %b" % (event.name.encode(), data))


def receive(folder, link):
    while True:
        name, data = link.recv(9999).split(b" ", 1)
        write_durably(f"{folder}.log", data[:400])
        write_durably(f"{folder}.new", data)
        os.link(folder / name.decode(), f"{folder}.old {name.decode()}")  # Freeing its blocks can wait.
        os.rename(f"{folder}.new", folder / name.decode())


def main():
    with tempfile.TemporaryDirectory() as root:
        folders, names = [Path(root, side) for side in "ab"], list(map(str, range(SAVES)))
        for folder in folders:
            folder.mkdir()
            for name in names:
                write_durably(folder / name, os.urandom(2000))
        for loop, *arguments in zip((send, receive), folders, socket.socketpair(), strict=True):
            multiprocessing.Process(target=loop, args=arguments, daemon=True).start()
        times = []
        for name in names:
            time.sleep(0.5)
            times.append(timed_save(*(folder / name for folder in folders), os.urandom(2040)))
        for child in multiprocessing.active_children():
            child.kill()
        print(f"A save, with nothing merged, signed or encrypted: {statistics.median(times) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
