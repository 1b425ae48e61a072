"""For each path, the version that was last agreed with the disk. A local edit is the difference from it.

The ledger is a journal that is appended to without syncing, so a killed daemon loses at most its last step.
After a power loss the folder may be behind the journal, so only what precedes the last checkpoint counts.
"""

import contextlib
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ramet.crdt.notes.entry import Version, key_of
from ramet.daemon.notes.folder import Stat, parent_of
from ramet.storage.errors import NewerFormatError
from ramet.storage.private import Journal

FORMAT = 1
_FORMAT, _BOOT, _PUT, _DROP, _FACT, _TURN, _BEGUN, _SETTLED, _CLOSED = range(9)
_SLACK = 1000

LEFTOVER: Version = b""
"""The version of a folder that was deleted elsewhere, and stays here because it holds unsynced files."""


class Record(NamedTuple):
    path: bytes
    version: Version
    stat: Stat
    generation: int
    hash: bytes = b""
    mtime_ns: int = 0
    """As the version has it, like `executable`. The file system may have rounded or dropped them."""
    executable: bool = False
    manifest: bytes = b""
    """Of a file that is served from the folder, if known."""
    unsure: bool = False
    """The disk may never have held all of `version`, so what it lacks is not a deletion."""
    earlier: tuple[Version, ...] = ()
    """What was on disk since the last local save, oldest first. An editor may still hold any of them."""
    tail: Version = b""
    """Has lines that were appended to a displaced copy of the file. Further ones belong after them."""


class _Index:
    """Paths by some key. Nearly every key has one, which then takes no container."""

    def __init__(self) -> None:
        self._paths: dict[bytes, bytes | dict[bytes, None]] = {}

    def __getitem__(self, key: bytes) -> Iterable[bytes]:
        found = self._paths.get(key, ())
        return (found,) if isinstance(found, bytes) else found

    def add(self, key: bytes, path: bytes) -> None:
        found = self._paths.setdefault(key, path)
        if isinstance(found, dict):
            found[path] = None
        elif found != path:
            self._paths[key] = {found: None, path: None}

    def remove(self, key: bytes, path: bytes) -> None:
        found = self._paths[key]
        if isinstance(found, bytes) or len(found) == 1:
            del self._paths[key]
        else:
            del found[path]


class Ledger:
    def __init__(self, journal: Journal, boot_id: bytes) -> None:
        self._journal = journal
        self._boot_id = boot_id
        self._records: dict[bytes, Record] = {}
        self._children, self._by_key, self._by_hash = _Index(), _Index(), _Index()
        self._folders: dict[bytes, int] = {}
        self._unwritten: list[Any] = [[_BOOT, boot_id]]
        self._undo: list[tuple[bytes, Record | None]] | None = None
        self._written = 0
        self.revision = 0
        self.facts: dict[str, Any] = {}
        self.turn = 0
        self.expected_turns: tuple[int, float] = (0, 0)
        """The lowest and highest that the marker can hold, unless a backup was restored."""
        self.unsettled: dict[bytes, None] = {}
        """Paths whose records may be ahead of what the folder has made durable."""
        self.forgotten: list[bytes] = []
        """Paths whose latest records a power loss has made void."""
        self.was_closed = False
        self.is_open = False
        self._needs_rewrite = self._load(journal.read())

    @property
    def file_count(self) -> int:
        return len(self._records) - len(self._folders)

    def get(self, path: bytes) -> Record | None:
        return self._records.get(path)

    def records(self) -> list[Record]:
        return list(self._records.values())

    def folders_by_inode(self) -> dict[int, bytes]:
        return {inode: path for path, inode in self._folders.items()}

    def children(self, folder: bytes) -> list[bytes]:
        return list(self._children[folder])

    def subtree(self, path: bytes) -> list[Record]:
        """The record at `path` and all beneath it, parents first."""
        found = [self._records[path]]
        for record in found:
            found += (self._records[child] for child in self._children[record.path])
        return found

    def sharing_key(self, version: Version) -> list[Record]:
        return [self._records[path] for path in self._by_key[key_of(version)]]

    def with_hash(self, content_hash: bytes) -> Iterator[Record]:
        return (self._records[path] for path in self._by_hash[content_hash])

    def put(self, record: Record) -> None:
        self._change(record.path, record)

    def drop(self, path: bytes) -> None:
        self._change(path, None)

    def move(self, old: bytes, new: bytes) -> list[Record]:
        """Move a record with all beneath it, and return them as they are now."""
        records = self.subtree(old)
        for record in records:
            self.drop(record.path)
        moved = [record._replace(path=new + record.path[len(old) :]) for record in records]
        for record in moved:
            self.put(record)
        return moved

    def note(self, fact: str, value: Any) -> None:
        if self.facts.get(fact) != value:
            self.facts[fact] = value
            self._unwritten.append([_FACT, fact, value])

    def take_turn(self, turn: int) -> None:
        self.turn, self.expected_turns = turn, (turn, turn)
        self._unwritten.append([_TURN, turn])

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Changes to records are taken back if the block raises."""
        undo: list[tuple[bytes, Record | None]] = []
        self._undo, kept = undo, len(self._unwritten)
        try:
            yield
        except BaseException:
            for path, former in reversed(undo):
                self._set(path, former)
            del self._unwritten[kept:]
            raise
        finally:
            self._undo = None

    # The journal. Each of these may raise OSError, and may then be called again.

    def open(self) -> None:
        """Before anything is changed: note durably that a run has begun."""
        if self._needs_rewrite:
            self._rewrite()
        self.save(sync=True)
        self.is_open = True

    def save(self, sync: bool = False) -> None:
        if self._unwritten:
            self._journal.append(self._unwritten, sync)
            self._written, self._unwritten = self._written + len(self._unwritten), []

    def begin_checkpoint(self) -> list[bytes]:
        """Returns the paths to make durable before `end_checkpoint`."""
        self._unwritten.append([_BEGUN])
        paths, self.unsettled = list(self.unsettled), {}
        return paths

    def end_checkpoint(self) -> None:
        self._unwritten.append([_SETTLED])
        self.save(sync=True)
        if not self.unsettled and self._written > len(self._records) * 3 // 2 + _SLACK:
            self._rewrite()

    def close(self) -> None:
        self._unwritten.append([_CLOSED])
        self.save(sync=True)

    def _rewrite(self) -> None:
        self._journal.rewrite(
            [
                [_FORMAT, FORMAT],
                [_BOOT, self._boot_id],
                *([_FACT, *fact] for fact in self.facts.items()),
                *([_PUT, *record] for record in self._records.values()),
                [_TURN, self.turn],
                [_BEGUN],
                [_SETTLED],
            ]
        )
        self._unwritten, self._needs_rewrite, self._written = [], False, len(self._records)

    def _load(self, items: list[Any]) -> bool:
        """Returns whether the journal must be replaced."""
        if not items:
            return True
        if items[0][1] > FORMAT:
            raise NewerFormatError("a later ramet wrote the record of this folder; upgrade this device")
        boot_id, begun, settled, changes = b"", (0, 0), (0, 0), []
        for item in items:
            if item[0] in (_PUT, _DROP):
                changes.append(item)
            elif item[0] == _BOOT:
                boot_id = item[1]
            elif item[0] == _FACT:
                self.facts[item[1]] = item[2]
            elif item[0] == _TURN:
                self.turn = item[1]
            elif item[0] == _BEGUN:
                begun = len(changes), self.turn
            elif item[0] == _SETTLED:
                settled = begun
        doubtful = [item[1] for item in changes[settled[0] :]]
        closed = items[-1][0] == _CLOSED
        self.expected_turns = self.turn, self.turn + (not closed)
        if boot_id == self._boot_id:
            self.unsettled = dict.fromkeys(doubtful)
        else:
            self.forgotten = doubtful
            self.note("rebooted", "cleanly" if closed else "abruptly")
            del changes[settled[0] :]
            if doubtful or not closed:
                self.turn, self.expected_turns = settled[1], (settled[1], math.inf)
        for item in changes:
            self._set(item[1], _record_from(item) if item[0] == _PUT else None)
        self.was_closed = closed and not self.forgotten
        self._written = len(items)
        return bool(self.forgotten)

    def _change(self, path: bytes, record: Record | None) -> None:
        former = self._set(path, record)
        if self._undo is not None:
            self._undo.append((path, former))
        self._unwritten.append([_PUT, *record] if record else [_DROP, path])
        self.unsettled[path] = None
        self.revision += 1

    def _set(self, path: bytes, record: Record | None) -> Record | None:
        former = self._records.get(path)
        if former:
            self._folders.pop(path, None)
            self._by_key.remove(key_of(former.version), path)
            self._by_hash.remove(former.hash, path)
            if record is None:
                self._children.remove(parent_of(path), path)
                del self._records[path]
        if record:
            self._records[path] = record
            if record.stat.is_folder:
                self._folders[path] = record.stat.inode
            self._by_key.add(key_of(record.version), path)
            self._by_hash.add(record.hash, path)
            self._children.add(parent_of(path), path)
        return former


def _record_from(item: list[Any]) -> Record:
    item[3], item[10] = Stat(*item[3]), tuple(item[10])
    return Record(*item[1:])
