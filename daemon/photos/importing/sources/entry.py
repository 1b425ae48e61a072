"""One file that an import has found, on the disk or in a zip file."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

from ramet.daemon.photos.importing.sources.archive import Member
from ramet.daemon.photos.importing.sources.source_file import RefusedError, SourceFile
from ramet.daemon.platform.files import memory_file

_MAX_IN_MEMORY = 64 << 20


class Entry(NamedTuple):
    name: str
    path: str
    """For a member of a zip file, this is only shown, and never opened."""
    holder: str
    """The directory or the zip file."""
    member: Member | None = None

    @classmethod
    def on_disk(cls, directory: str, name: str) -> Entry:
        return cls(name, os.path.join(directory, name), directory)

    def head(self, limit: int) -> bytes:
        """Up to `limit` bytes. Raises RefusedError."""
        if self.member:
            return next(self.member.chunks(limit), b"")
        try:
            with open(os.open(self.path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                return file.read(min(limit, os.fstat(file.fileno()).st_size))
        except OSError as error:
            raise RefusedError(error.strerror) from None

    @contextlib.contextmanager
    def open(self, check_cancelled: Callable[[], None]) -> Iterator[SourceFile]:
        """Decoders need a real file, so a member is unpacked into one that has no name."""
        if not self.member:
            with SourceFile.at(self.path, check_cancelled) as source:
                yield source
            return
        with contextlib.ExitStack() as stack:
            try:
                file = stack.enter_context(self._nameless_file(self.member.size))
                for chunk in self.member.chunks():
                    check_cancelled()
                    file.write(chunk)
                file.flush()
                os.utime(file.fileno(), (self.member.modified, self.member.modified))
            except OSError as error:
                raise RefusedError(f"it cannot be unpacked ({error.strerror}); make room") from None
            yield SourceFile(file.fileno(), check_cancelled)

    def _nameless_file(self, size: int) -> IO[bytes]:
        """A large one goes beside the zip file, whose disk holds the same plain bytes already."""
        if size <= _MAX_IN_MEMORY:
            return memory_file("member")
        try:
            return tempfile.TemporaryFile(dir=os.path.dirname(self.holder))
        except OSError:
            return tempfile.TemporaryFile()
