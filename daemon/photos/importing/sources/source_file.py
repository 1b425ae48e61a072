"""A file that is being imported. It raises RefusedError, so an OSError means that the store failed."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from typing import Self

from ramet.crdt.format.photos.ops import MAX_FILE_SIZE
from ramet.daemon.platform.files import has_writers
from ramet.storage.blobs.content import CHUNK_SIZE, digest


class RefusedError(Exception):
    """Why one file is not imported."""


class BusyError(RefusedError):
    def __str__(self) -> str:
        return "it is still being written; import it again when that is done"


class SourceFile:
    """An open file, which the caller closes."""

    def __init__(self, fd: int, check_cancelled: Callable[[], None]) -> None:
        self.fd = fd
        self.stat = os.fstat(fd)
        self._check_cancelled = check_cancelled
        if not 0 < self.stat.st_size <= MAX_FILE_SIZE:
            raise RefusedError("it is over 1 TiB" if self.stat.st_size else "it is empty")

    @classmethod
    @contextlib.contextmanager
    def at(cls, path: str, check_cancelled: Callable[[], None] = lambda: None) -> Iterator[Self]:
        try:
            fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise RefusedError(error.strerror) from None
        try:
            if not stat.S_ISREG(os.fstat(fd).st_mode):
                raise RefusedError("it is not a regular file")
            if has_writers(fd):
                raise BusyError
            yield cls(fd, check_cancelled)
        finally:
            os.close(fd)

    def chunks(self) -> Iterator[bytes]:
        for start in range(0, self.stat.st_size, CHUNK_SIZE):
            self._check_cancelled()
            length = min(CHUNK_SIZE, self.stat.st_size - start)
            try:
                chunk = os.pread(self.fd, length, start)
            except OSError as error:
                raise RefusedError(error.strerror) from None
            if len(chunk) != length:
                raise BusyError
            yield chunk

    def content_hash(self) -> bytes:
        """The id that a blob of these bytes has."""
        return digest(b"".join(map(digest, self.chunks())))

    def check_unchanged(self) -> None:
        now = os.fstat(self.fd)
        if (now.st_size, now.st_mtime_ns) != (self.stat.st_size, self.stat.st_mtime_ns):
            raise BusyError
