"""The daemon's side of the child processes that read files.

A decoder that crashes, hangs or runs out of memory then costs one thumbnail, and the daemon never loads one.
"""

import socket
import subprocess
import sys
import time
from collections import deque

import msgpack

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.dates import Date
from ramet.daemon.control.text import quoted
from ramet.daemon.photos import formats
from ramet.daemon.photos.reading.facts import Facts
from ramet.daemon.platform.machine import usable_cores

THUMBNAIL_SIDE = 320
CORES = min(8, usable_cores())
_TIMEOUT = 60.0
_COMMAND = [sys.executable, "-P", "-m", f"{__package__}.worker"]


class _Worker:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                _COMMAND,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._socket.settimeout(_TIMEOUT)
        self.last_used = 0.0
        # If a failed start counted as an unreadable file, photos would be imported without dates for good.
        if not self._socket.recv(1):
            self.end()
            raise RametError(
                f"the image reader does not start; run `{' '.join(map(quoted, _COMMAND))}` to see why"
            )

    def read(self, fd: int, name: str, side: int) -> Facts:
        request = msgpack.packb(["_" + formats.extension(name).encode(errors="replace").decode(), side])
        socket.send_fds(self._socket, [request], [fd])
        replies = msgpack.Unpacker(use_list=False)
        while data := self._socket.recv(1 << 16):
            replies.feed(data)
            for date, *rest in replies:
                return Facts(date and Date(*date), *rest)
        raise ConnectionError("the decoder ended")

    def end(self) -> None:
        self._socket.close()
        self.process.kill()
        self.process.wait()


class ReaderPool:
    """Owns the child processes, and starts them on demand. True while any of them is idle.

    Safe to use from several threads: each caller gets a process to itself.
    """

    def __init__(self) -> None:
        self._idle: deque[_Worker] = deque()

    def __bool__(self) -> bool:
        return bool(self._idle)

    def read(self, fd: int, name: str, side: int) -> Facts:
        """Blocks, and moves the file's position. `side` bounds `Facts.picture`; 0 asks for none."""
        worker = self._take()
        try:
            facts = worker.read(fd, name, side)
        except OSError:
            worker.end()
            return self.read(fd, name, 0) if side else Facts()  # The tags may be readable without the pixels.
        worker.last_used = time.monotonic()
        self._idle.append(worker)
        return facts

    def _take(self) -> _Worker:
        while True:
            try:
                worker = self._idle.pop()
            except IndexError:
                return _Worker()
            if worker.process.poll() is None:
                return worker
            worker.end()

    def end_idle(self, seconds: float = 0) -> None:
        """End the processes that have had no work for so long."""
        for worker in list(self._idle):
            if time.monotonic() - worker.last_used >= seconds:
                try:
                    self._idle.remove(worker)
                except ValueError:
                    continue  # A thread has just taken it.
                worker.end()
