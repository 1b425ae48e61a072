"""Evidence of whether any program has read a file since a peer's change was written to it."""

import contextlib
import enum
from collections.abc import Iterator
from typing import Protocol

from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.format.notes.entry import key_of
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import Stat
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.platform.watching import WATCHED_FILES

_TIME_TO_NOTICE_NS = 3 * 10**9
_PART_OF_A_SAVE_NS = 10**9
_END_OF_TIME_NS = 2**63


class Seen(enum.Enum):
    NO = enum.auto()
    """Nothing read it, so no buffer holds what arrived."""
    BRIEFLY = enum.auto()
    """A script read it, or an editor as part of saving, or the save came too soon for a person."""
    AT_LEISURE = enum.auto()
    """It was read well before the save: by an editor that reloaded, or by an indexer."""
    UNKNOWN = enum.auto()


class ReadWatcher(Protocol):
    def watch_first_read(self, path: bytes, key: int, read_ns: int = 0) -> None: ...

    def unwatch_if_unread(self, key: int) -> bool: ...

    def first_read_ns(self, key: int) -> int | None: ...


def time_on_disk_ns(arrived: Stat, saved: Stat) -> int:
    """0 if that is not known."""
    return saved.ctime_ns - arrived.ctime_ns if arrived.ctime_ns else 0


def could_be_noticed(arrived: Stat, saved: Stat) -> bool:
    return time_on_disk_ns(arrived, saved) >= _TIME_TO_NOTICE_NS


class Reads:
    """Has two witnesses, and believes either one that tells of a read.

    The access time outlasts the daemon, but not a save by rename, and `noatime` turns it off.
    A watch on the file has neither limit, but only the latest arrivals have one.
    """

    def __init__(self, folder: ExactFolder) -> None:
        self._folder = folder
        self.watcher: ReadWatcher | None = None

    def expect(self, path: bytes, record: Record) -> None:
        """Call before the file gets a name that programs know."""
        if self.watcher:
            self.watcher.watch_first_read(path, self._key(record))

    def resume(self, arrivals: list[Record]) -> None:
        """After a start: hand what the access time tells of unchanged files to a watch, which goes on."""
        for record in sorted(arrivals, key=lambda each: each.stat.ctime_ns)[-WATCHED_FILES:]:
            path, found, key = record.path, record.stat, self._key(record)
            if self.watcher and path != IGNORE_FILE and self.watcher.first_read_ns(key) is None:
                self.watcher.watch_first_read(path, key)  # First, so that no read falls in between.
                accessed = self._by_access_time(path, record, found._replace(ctime_ns=_END_OF_TIME_NS))
                if accessed is None:
                    self.watcher.unwatch_if_unread(key)
                elif accessed:
                    self.watcher.watch_first_read(path, key, accessed)

    @contextlib.contextmanager
    def own_read(self, path: bytes, record: Record | None) -> Iterator[None]:
        """A watch cannot tell who reads, so it is lifted while we do."""
        was_watched = record and self._lift_watch(path, record)
        try:
            yield
        finally:
            if record and was_watched:
                self.expect(path, record)

    def is_unread(self, record: Record) -> bool:
        """For a file that has left the disk, so that only a watch can tell."""
        return bool(
            self.watcher and not record.was_touched and self.watcher.first_read_ns(self._key(record)) == 0
        )

    def end_if_unread(self, record: Record) -> bool:
        """For a file that was just replaced: whether it surely is in no buffer."""
        if not self.watcher or not record.earlier or record.was_touched or not record.stat.size:
            return False
        return self.watcher.unwatch_if_unread(self._key(record))

    def _key(self, record: Record) -> int:
        """The inode number alone will not do: the next arrival may get it before a save has been judged."""
        is_stable = self._folder.abilities.stable_inodes  # Else a new modification time changes it.
        return hash((record.stat.inode if is_stable else key_of(record.version), record.hash))

    def _lift_watch(self, path: bytes, record: Record) -> bool:
        """It stays if a save has put another file at `path`, since reads of that one show no arrival."""
        if not self.watcher or self.watcher.first_read_ns(self._key(record)) != 0:
            return False
        found = self._folder.stat(path)
        is_there = found is not None and found.inode == record.stat.inode
        return is_there and self.watcher.unwatch_if_unread(self._key(record))

    def before_save(self, path: bytes, record: Record, saved: Stat) -> Seen:
        """`record` is the file as we wrote it, and `saved` is what is at `path` now."""
        arrived = record.stat
        watched = self.watcher.first_read_ns(self._key(record)) if self.watcher else None
        times = [each for each in (watched, self._by_access_time(path, record, saved)) if each is not None]
        if not any(times):
            return Seen.NO if times else Seen.UNKNOWN
        is_apart = saved.ctime_ns - min(filter(None, times)) >= _PART_OF_A_SAVE_NS
        return Seen.AT_LEISURE if is_apart and could_be_noticed(arrived, saved) else Seen.BRIEFLY

    def _by_access_time(self, path: bytes, record: Record, saved: Stat) -> int | None:
        """0 for no read. We set both times alike, so that even `relatime` notes the first one."""
        arrived, accessed = record.stat, None
        # A file that is deleted and made again may get the same inode number.
        if saved.inode == arrived.inode and self._folder.generation(path) == record.generation:
            with contextlib.suppress(OSError):
                accessed = self._folder.last_read_ns(path)
        # An earlier time was rounded down, as on FAT. A read after the save hides any before it.
        if accessed is None or not (
            accessed == arrived.mtime_ns or arrived.mtime_ns < accessed <= saved.ctime_ns
        ):
            return None
        if accessed != arrived.mtime_ns:
            return accessed
        return (
            None if accessed == arrived.ctime_ns else 0
        )  # With coarse times, a read in that tick is hidden.
