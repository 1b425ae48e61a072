"""Moves a folder to another file system, while programs may still be writing in it."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from ramet.daemon.platform.files import has_writers
from ramet.daemon.platform.syncing import sync_file_system

_Stamp = tuple[int, int, int, int, int]
_PIECE = 1 << 20


class TreeCopy:
    """Owns the copy of one folder, and remembers each original as it was when it was copied.

    It overwrites only its own copies, and removes only originals that are still as they were copied.
    """

    def __init__(self, source: Path, target: Path) -> None:
        self._source = source
        self._target = target
        self._copied: dict[Path, _Stamp] = {}

    def update(self, but: Path | None = None) -> None:
        """Copy what is new or has changed since the last call, and make the copy durable."""
        present = {path: stamp for path, stamp in self._walk(Path()) if path != but}
        for path in sorted(self._copied, reverse=True):
            if present.get(path) != self._copied[path]:
                _remove(self._target / path, self._copied.pop(path))
        for path in sorted(present.keys() - self._copied):
            with contextlib.suppress(FileNotFoundError):  # It has just gone.
                self._copy(path, present[path])
        for path in sorted(filter(lambda each: stat.S_ISDIR(present[each][0]), self._copied), reverse=True):
            _copy_attributes(self._source / path, self._target / path)
        _copy_attributes(self._source, self._target)
        if not _with_open(self._target, sync_file_system):
            copies = (
                self._target / path for path, stamp in self._copied.items() if not stat.S_ISLNK(stamp[0])
            )
            for path in (*copies, self._target, self._target.parent):
                _with_open(path, os.fsync)

    def remove_copy(self) -> None:
        for path in sorted(self._copied, reverse=True):
            with contextlib.suppress(OSError):
                _remove(self._target / path, self._copied[path])

    def remove_originals(self) -> list[Path]:
        """Returns the files that stay: they changed meanwhile, are open for writing or cannot be removed."""
        for path in sorted(self._copied, reverse=True):
            with contextlib.suppress(OSError):
                original, stamp = self._source / path, self._copied[path]
                is_open = stat.S_ISREG(stamp[0]) and _with_open(original, has_writers)
                if not is_open and _stamp(original.lstat()) == stamp:
                    _remove(original, stamp)
        left = [path for path, stamp in self._walk(Path()) if not stat.S_ISDIR(stamp[0])]
        with contextlib.suppress(OSError):  # It may be a mount point.
            self._source.rmdir()
        return left

    def _walk(self, folder: Path) -> Iterator[tuple[Path, _Stamp]]:
        for name in os.listdir(self._source / folder):
            path = folder / name
            with contextlib.suppress(FileNotFoundError):
                yield path, (stamp := _stamp((self._source / path).lstat()))
                if stat.S_ISDIR(stamp[0]):
                    if os.path.ismount(self._source / path):
                        raise OSError(errno.EBUSY, "a file system is mounted there", str(self._source / path))
                    yield from self._walk(path)

    def _copy(self, path: Path, stamp: _Stamp) -> None:
        source, target, mode = self._source / path, self._target / path, stamp[0]
        if stat.S_ISDIR(mode):
            target.mkdir(0o700)
        elif stat.S_ISLNK(mode):
            target.symlink_to(os.readlink(source))
        elif stat.S_ISREG(mode):
            # Fails if this file system takes the name for another that is there.
            target.touch(0o600, exist_ok=False)
        else:
            return
        self._copied[path] = stamp
        if stat.S_ISREG(mode):
            shutil.copyfile(source, target)
            _copy_attributes(source, target)


def finish_cut_files(source: Path, target: Path, paths: list[bytes]) -> None:
    """Complete each file of the user's own copy that is only the start of its original, which is still there.

    Otherwise a copy that was interrupted would count as an edit that removes the rest.
    """
    for path in map(os.fsdecode, paths):
        original, copy = source / path, target / path
        try:
            whole, part = original.lstat(), copy.lstat()
        except OSError:
            continue
        if stat.S_ISREG(whole.st_mode) and stat.S_ISREG(part.st_mode) and part.st_size < whole.st_size:
            _append_the_rest(original, copy)


def _append_the_rest(original: Path, copy: Path) -> None:
    with original.open("rb") as whole, copy.open("rb") as part:
        while piece := part.read(_PIECE):
            if piece != whole.read(len(piece)):
                return
        with copy.open("ab") as rest:
            shutil.copyfileobj(whole, rest)
    _with_open(copy, os.fsync)


def _stamp(found: os.stat_result) -> _Stamp:
    if stat.S_ISDIR(found.st_mode):
        return stat.S_IFDIR, 0, 0, 0, 0
    return found.st_mode, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


def _with_open(path: Path, how: Callable[[int], bool | None]) -> bool | None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return how(descriptor)
    finally:
        os.close(descriptor)


def _remove(path: Path, stamp: _Stamp) -> None:
    path.rmdir() if stat.S_ISDIR(stamp[0]) else path.unlink()


def _copy_attributes(source: Path, target: Path) -> None:
    with contextlib.suppress(OSError):  # Some file systems keep no modes.
        shutil.copystat(source, target)
