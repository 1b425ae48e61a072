"""The state directory, behind an interface small enough for a simulator to replace."""

import contextlib
import os
from collections.abc import Callable, Collection
from typing import Protocol, Self, TypeVar

T = TypeVar("T")

SyncFileSystem = Callable[[int], bool]
"""Makes all writes to a descriptor's file system durable with one wait, or returns False if it cannot."""

_FEW = 8  # Up to this many files are synced one by one, which does not wait for other programs' writes.


class Disk(Protocol):
    """One flat directory. Failures are OSError.

    A file's bytes are durable only after `sync`, and its name only after `sync_names`.
    """

    path: str
    """For messages."""

    def sub(self, name: str, sync: bool = True) -> Self:
        """A subdirectory, made if it is missing: durably, unless `sync_many` is to follow."""

    def names(self) -> list[str]:
        """Files and subdirectories, sorted."""

    def size(self, name: str) -> int: ...

    def read(self, name: str, offset: int = 0, length: int | None = None) -> bytes:
        """Up to `length` bytes, or all the rest."""

    def write(self, name: str, data: bytes, offset: int = 0) -> None:
        """Write at `offset`, creating the file if needed and never shortening it."""

    def rename(self, old: str, new: str) -> None: ...

    def remove(self, name: str) -> None:
        """Remove a file if it is there."""

    def sync(self, name: str) -> None: ...

    def sync_names(self) -> None: ...

    def sync_many(self, paths: Collection[str]) -> None:
        """Make these files' bytes, and the names in these subdirectories, durable. Skips what is gone."""


def write_anew(disk: Disk, name: str, data: bytes, *, sync: bool) -> None:
    """An error leaves no file, so that a part of one does not take the last of a full disk."""
    disk.remove(name)
    try:
        disk.write(name, data)
        if sync:
            disk.sync(name)
    except OSError:
        disk.remove(name)
        raise


def replace_file(disk: Disk, name: str, data: bytes) -> None:
    """Durably put `data` under `name`. A crash leaves the old bytes or the new."""
    write_anew(disk, temporary := name + ".tmp", data, sync=True)
    disk.rename(temporary, name)
    disk.sync_names()


def sync_together(
    fd: int, paths: Collection[T], sync_one: Callable[[T], None], sync_file_system: SyncFileSystem | None
) -> None:
    """Make `paths` durable: with one wait if the file system of `fd` can do that, and else one by one."""
    if len(paths) <= _FEW or sync_file_system is None or not sync_file_system(fd):
        for path in paths:
            sync_one(path)


def write_all(fd: int, data: bytes, offset: int) -> None:
    done = os.pwrite(fd, data, offset)
    while done < len(data):
        done += os.pwrite(fd, memoryview(data)[done:], offset + done)


class _Opened:
    def __init__(self, path: str, flags: int) -> None:
        self._fd = os.open(path, flags, 0o600)

    def __enter__(self) -> int:
        return self._fd

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)


class RealDisk:
    """A `Disk` that only its owner can read. Safe to use from several threads."""

    def __init__(self, path: str | os.PathLike[str], sync_file_system: SyncFileSystem | None = None) -> None:
        """Without `sync_file_system`, `sync_many` syncs each file, which is as safe but slower."""
        self.path = os.fspath(path)
        self._sync_file_system = sync_file_system

    def sub(self, name: str, sync: bool = True) -> Self:
        with contextlib.suppress(FileExistsError):
            os.mkdir(self._at(name), 0o700)
            if sync:
                self.sync_names()
        return type(self)(self._at(name), self._sync_file_system)

    def names(self) -> list[str]:
        return sorted(os.listdir(self.path))

    def size(self, name: str) -> int:
        return os.stat(self._at(name)).st_size

    def read(self, name: str, offset: int = 0, length: int | None = None) -> bytes:
        with _Opened(self._at(name), os.O_RDONLY) as fd:
            return os.pread(fd, max(0, os.fstat(fd).st_size - offset) if length is None else length, offset)

    def write(self, name: str, data: bytes, offset: int = 0) -> None:
        with _Opened(self._at(name), os.O_WRONLY | os.O_CREAT) as fd:
            write_all(fd, data, offset)

    def rename(self, old: str, new: str) -> None:
        os.rename(self._at(old), self._at(new))

    def remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._at(name))

    def sync(self, name: str) -> None:
        with _Opened(self._at(name), os.O_RDONLY) as fd:
            os.fdatasync(fd)

    def sync_names(self) -> None:
        with _Opened(self.path, os.O_RDONLY) as fd:
            os.fsync(fd)

    def sync_many(self, paths: Collection[str]) -> None:
        with _Opened(self.path, os.O_RDONLY) as fd:
            sync_together(fd, paths, self._sync_if_there, self._sync_file_system)

    def _sync_if_there(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), _Opened(self._at(path), os.O_RDONLY) as fd:
            os.fsync(fd)

    def _at(self, name: str) -> str:
        return f"{self.path}/{name}"
