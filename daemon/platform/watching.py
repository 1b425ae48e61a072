"""Hints about a tree of directories, from inotify. The caller must still look at the disk."""

import contextlib
import enum
import errno
import os
import time
from typing import NamedTuple

import trio
from inotify_simple import INotify, flags


class Change(enum.Enum):
    WRITING = enum.auto()
    """A file was made or written to, and is not closed yet."""
    WRITTEN = enum.auto()
    """A file that was open for writing was closed."""
    OTHER = enum.auto()
    """A name came or went, or attributes changed. For a directory, anything beneath it may differ."""


class Hint(NamedTuple):
    path: bytes
    """Relative to the root. Empty when the root itself changed, or when events were lost."""
    change: Change


# Plain integers: arithmetic on the enum is several times slower.
_WRITING = int(flags.CREATE | flags.MODIFY)
_WRITTEN = int(flags.CLOSE_WRITE)
_IS_DIRECTORY = int(flags.ISDIR)
_MOVED_FROM = int(flags.MOVED_FROM)
_WATCH_ENDED = int(flags.IGNORED)
_OVERFLOW = int(flags.Q_OVERFLOW)
_MASK = (
    _WRITING
    | _WRITTEN
    | _MOVED_FROM
    | int(flags.MOVED_TO | flags.DELETE | flags.ATTRIB | flags.DELETE_SELF | flags.MOVE_SELF)
    | int(flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)
)
_READ = int(flags.ACCESS)
_FIRST_USE = int(flags.ACCESS | flags.MODIFY | flags.ONESHOT | flags.DONT_FOLLOW)
WATCHED_FILES = 512


class Watcher:
    """Call `watch` on each directory just before listing it, so that no change falls between the two."""

    def __init__(self, root: bytes) -> None:
        self._root = root
        self._paths: dict[int, bytes] = {}
        self._unread: dict[int, int] = {}  # The key of each file's watch.
        self._first_reads: dict[int, tuple[int, int]] = {}  # The watch and the time, by key. Oldest first.
        self.incomplete = False
        """The system's limits left some directory unwatched. Poll; watching the root again resets this."""
        try:
            self._inotify: INotify | None = INotify()
        except OSError:
            self._inotify, self.incomplete = None, True

    def watch(self, path: bytes) -> None:
        if self._inotify is None:
            return
        if not path:
            self.incomplete = False
        try:
            self._paths[self._inotify.add_watch(self._root + b"/" + path, _MASK)] = path
        except OSError as error:
            # A directory that is gone or unreadable shows up as such in the listing.
            self.incomplete |= error.errno in (errno.ENOSPC, errno.ENOMEM, errno.ENAMETOOLONG)

    def watch_first_read(self, path: bytes, key: int, read_ns: int = 0) -> None:
        """Follow one file, under any name, until it is first read or written. That gives no hint.

        With `read_ns`, it is known to have been read then, and needs no watch.
        """
        if self._inotify is None or self.incomplete:
            return
        self._forget_file(key)
        if read_ns:
            self._first_reads[key] = 0, read_ns
            return
        with contextlib.suppress(OSError):
            watch = self._inotify.add_watch(self._root + b"/" + path, _FIRST_USE)
            self._unread[watch], self._first_reads[key] = key, (watch, 0)

    def unwatch_if_unread(self, key: int) -> bool:
        """Returns whether it did. A read that `read` has yet to learn of counts too."""
        watch, _ = self._first_reads.get(key, (0, 0))
        if self._inotify is None or watch not in self._unread:
            return False
        try:
            self._inotify.rm_watch(watch)
        except OSError:  # It has ended itself, and its event is waiting.
            return False
        del self._unread[watch], self._first_reads[key]
        return True

    def first_read_ns(self, key: int) -> int | None:
        """When `read` learned of it. 0 if nothing read the file before it changed, and None if unwatched."""
        return self._first_reads[key][1] if key in self._first_reads else None

    async def wait(self) -> None:
        """Return once `read` may have something."""
        if self._inotify is None:
            await trio.sleep_forever()
        else:
            await trio.lowlevel.wait_readable(self._inotify)

    def read(self) -> list[Hint]:
        """Everything that has happened so far. Never blocks."""
        hints = []
        for watch, mask, _, name in self._inotify.read(timeout=0) if self._inotify else ():
            folder = self._paths.get(watch)
            if mask & _OVERFLOW:
                hints.append(Hint(b"", Change.OTHER))
                for key in list(self._unread.values()):
                    self._forget_file(key)
            elif watch in self._unread:
                key = self._unread.pop(watch)
                self._first_reads[key] = watch, time.time_ns() if mask & _READ else 0
            elif mask & _WATCH_ENDED:
                self._paths.pop(watch, None)
            elif folder is not None and (name or not folder):  # The parent reports on a subdirectory.
                path = folder + b"/" + os.fsencode(name) if folder else os.fsencode(name)
                if mask & _IS_DIRECTORY and mask & _MOVED_FROM:
                    self._forget(path)
                hints.append(Hint(path, _change(mask)))
        while len(self._first_reads) > WATCHED_FILES:  # Only now, so that no arrival waits for it.
            self._forget_file(next(iter(self._first_reads)))
        return hints

    def close(self) -> None:
        if self._inotify is not None:
            self._inotify.close()
            self._inotify = None

    def _forget_file(self, key: int) -> None:
        watch, _ = self._first_reads.pop(key, (0, 0))
        if self._unread.pop(watch, None) is not None and self._inotify:
            with contextlib.suppress(OSError):
                self._inotify.rm_watch(watch)

    def _forget(self, moved: bytes) -> None:
        assert self._inotify is not None
        beneath = moved + b"/"
        for watch, path in list(self._paths.items()):
            if path == moved or path.startswith(beneath):
                del self._paths[watch]
                with contextlib.suppress(OSError):
                    self._inotify.rm_watch(watch)


def _change(mask: int) -> Change:
    if mask & _WRITTEN:
        return Change.WRITTEN
    return Change.WRITING if mask & _WRITING and not mask & _IS_DIRECTORY else Change.OTHER
