"""For each path, the version that was last agreed with the disk. A local edit is the difference from it.

The ledger is a journal that is appended to without syncing, so a killed daemon loses at most its last step.
After a power loss the folder may be behind the journal, so only what precedes the last checkpoint counts.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

from ramet.crdt.format.notes.entry import Version, key_of
from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.notes.ledger.paths import Paths
from ramet.daemon.notes.ledger.records import Record, pack, unpack
from ramet.daemon.notes.ledger.table import RecordTable
from ramet.storage.errors import NewerFormatError
from ramet.storage.files.private import Journal, parsing

FORMAT = 2
"""Raising it drops every older ledger. A new kind of item needs only the state's format to rise."""
_FORMAT, _BOOT, _SET, _FACT, _TURN, _BEGUN, _SETTLED, _CLOSED, _MOVE, _SET_ALL = range(10)
_SLACK = 1000
_LATELY_VACATED = 512


class Ledger:
    """Owns the record of each path, a few named facts, and the journal that keeps both.

    A record says which version the bytes on disk were when they were last read or written. After a power
    loss, records that may be ahead of the folder are dropped, and their paths listed in `forgotten`.

    It reads neither the folder nor the log. A record of new ops must be put within `LogView.recording`,
    which takes it back if the commit fails.
    """

    def __init__(self, journal: Journal, boot_id: bytes) -> None:
        self._journal = journal
        self._boot_id = boot_id
        self._table = table = RecordTable()
        self.get, self.children, self.with_hash = table.get, table.children, table.with_hash
        self.paths_under, self.folders_under = table.paths_under, table.folders_under
        self.count_files_under, self.recovered = table.count_files_under, table.recovered
        self.packed = table.packed
        self._unwritten: list[Any] = [[_BOOT, boot_id]]
        self._undo: list[list[Any]] | None = None
        """The journal items that would take back the changes of a transaction."""
        self._written = 0
        self.revision = 0
        self.facts: dict[str, Any] = {}
        self.turn = 0
        self.expected_turns: tuple[int, float] = (0, 0)
        """The lowest and highest turn that the marker can hold, unless a backup was restored."""
        self.unsettled: dict[bytes, None] = {}
        """Paths whose records may be ahead of what the folder has made durable."""
        self._unsettled_by_moves = Paths()
        """More of them. These take a large folder's paths far sooner."""
        self.forgotten: list[bytes] = []
        """Paths whose latest records a power loss has made void."""
        self._vacated: dict[bytes, bytes | None] = {}
        self.was_closed = False
        self.is_open = False
        self.is_scrubbing = False
        with parsing("ledger"):
            self._needs_rewrite = self._load(journal.read())

    @property
    def file_count(self) -> int:
        return self._table.count - len(self._table.folders)

    @property
    def is_ahead_of_folder(self) -> bool:
        """The folder was put back to an earlier time, so a name that differs there is old, and no rename."""
        return bool(self.facts.get("rewound"))

    def __contains__(self, path: bytes) -> bool:
        return path in self._table

    def has_folder_above(self, path: bytes) -> bool:
        folder = parent_of(path)
        record = self.get(folder)
        return not folder or (record is not None and record.stat.is_folder)

    def paths(self) -> list[bytes]:
        return [path for path, _ in self._table.items()]

    def records(self) -> Iterator[Record]:
        """No record may be changed while this is iterated."""
        return (unpack(*each) for each in self._table.items())

    def folders_by_inode(self) -> dict[int, bytes]:
        return {record.stat.inode: path for path, record in self._table.folders.items() if record.stat.inode}

    def subtree(self, path: bytes) -> list[Record]:
        """The record at `path` and all beneath it, parents first."""
        return list(filter(None, map(self.get, self.paths_under(path))))

    def end_of_subtree(self, path: bytes, most: int) -> list[Record]:
        """The last records of `subtree`. No other record is beneath any of them."""
        paths: list[bytes] = []
        for folder in reversed(self.folders_under(path)):
            if len(paths := self.children(folder)[-most:] + paths) >= most:
                break
        return list(filter(None, map(self.get, [path, *paths][-most:])))

    def sharing_key(self, version: Version) -> list[Record]:
        return list(self._table.with_key(key_of(version)))

    def put(self, record: Record) -> None:
        self._change(record.path, record)

    def drop(self, path: bytes) -> None:
        self._change(path, None)
        self._note_vacated(path)

    def move(self, old: bytes, new: bytes, former: Paths | None = None) -> Paths:
        """Move a record with all beneath it, and return their new paths. `former` spares listing them."""
        moved = (former or self.paths_under(old)).moved(old, new)
        self._apply(item := [_MOVE, old, new])
        self._unwritten.append(item)
        if new in self._table.folders:  # An old buffer may have been saved there just before the move.
            for path in [each for each in self._vacated if each.startswith(old + b"/")]:
                self._note_vacated(new + path[len(old) :])
        self._note_vacated(old, new)
        self.unsettled[old] = None
        self._unsettled_by_moves.add(moved)
        self.revision += 1
        return moved

    def was_vacated(self, path: bytes) -> bool:
        """Whether something has lately left this path, alone or with its folder. A restart forgets that."""
        above = path
        while above := parent_of(above):
            if new := self._vacated.get(above):
                moved = new + path[len(above) :]
                if moved in self or moved in self._vacated:
                    return True
        return path in self._vacated

    def was_namesake_vacated(self, path: bytes, folded: Callable[[bytes], str]) -> bool:
        """The same for another spelling of the path, unless what left it only took this spelling."""
        name = folded(path)
        return any(moved_to != path and folded(each) == name for each, moved_to in self._vacated.items())

    def _note_vacated(self, path: bytes, moved_to: bytes | None = None) -> None:
        self._vacated[path] = moved_to
        if len(self._vacated) > 2 * _LATELY_VACATED:
            self._vacated = dict(list(self._vacated.items())[-_LATELY_VACATED:])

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
        self._undo, kept = [], len(self._unwritten)
        try:
            yield
        except BaseException:
            self._take_back()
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

    def begin_checkpoint(self) -> Paths:
        """Returns the paths to make durable before `end_checkpoint`."""
        self._unwritten.append([_BEGUN])
        (paths := self._unsettled_by_moves).add(self.unsettled)
        self.unsettled, self._unsettled_by_moves = {}, Paths()
        return paths

    def end_checkpoint(self) -> None:
        self._unwritten.append([_SETTLED])
        self.save(sync=True)
        is_long = self._written > self._table.count * 3 // 2 + _SLACK
        if not self.unsettled and (is_long or self.is_scrubbing):
            self._rewrite()
            self.is_scrubbing = False

    def scrub(self) -> None:
        """Have a checkpoint rewrite the journal, which still names every path that it ever had."""
        self.is_scrubbing, self.unsettled[b""] = True, None

    def close(self) -> None:
        self._unwritten.append([_CLOSED])
        self.save(sync=True)

    def _rewrite(self) -> None:
        self._journal.rewrite(
            [
                [_FORMAT, FORMAT],
                [_BOOT, self._boot_id],
                *([_FACT, *fact] for fact in self.facts.items()),
                *([_SET_ALL, *each] for each in self._table.by_folder()),
                [_TURN, self.turn],
                [_BEGUN],
                [_SETTLED],
            ]
        )
        self._unwritten, self._needs_rewrite, self._written = [], False, self._table.count

    def _load(self, items: list[Any]) -> bool:
        """Returns whether the journal must be replaced."""
        if not items or items[0][1] < FORMAT:  # Without a ledger, files are recognised by their bytes.
            return True
        if items[0][1] > FORMAT:
            raise NewerFormatError("a later ramet wrote the record of this folder; upgrade this device")
        boot_id, begun, settled, changes = b"", (0, 0), (0, 0), []
        for item in items:
            if item[0] in (_SET, _MOVE):
                changes.append(item)
            elif item[0] == _SET_ALL:
                changes += ([_SET, item[1] + name, packed] for name, packed in item[2].items())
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
        for item in changes[: settled[0]]:
            self._apply(item)
        doubtful: list[bytes] = []
        self._undo = []
        for item in changes[settled[0] :]:
            doubtful += self.paths_under(item[1]) if item[0] == _MOVE else [item[1]]
            self._apply(item)
            doubtful += self.paths_under(item[2]) if item[0] == _MOVE else ()
        closed = items[-1][0] == _CLOSED
        self.expected_turns = self.turn, self.turn + (not closed)
        if boot_id == self._boot_id:
            self.unsettled = dict.fromkeys(doubtful)
        else:
            self.forgotten = doubtful
            self.note("rebooted", "cleanly" if closed else "abruptly")
            self._take_back()
            if doubtful or not closed:
                self.turn, self.expected_turns = settled[1], (settled[1], math.inf)
        self._undo = None
        self.was_closed = closed and not self.forgotten
        self._written = len(changes) + sum(item[0] not in (_SET, _MOVE) for item in items)
        return bool(self.forgotten)

    def _change(self, path: bytes, record: Record | None) -> None:
        self._apply(item := [_SET, path, pack(record) if record else None], record)
        self._unwritten.append(item)
        self.unsettled[path] = None
        self.revision += 1

    def _apply(self, item: list[Any], record: Record | None = None) -> None:
        """Change the table as a journal item says. `record` spares unpacking."""
        kind, path, value = item
        if kind == _SET:
            undo = [[_SET, path, self._table.set(path, value, record)]]
        else:
            undo = [*([_SET, *each] for each in self._table.move(path, value)), [_MOVE, value, path]]
        if self._undo is not None:
            self._undo += undo

    def _take_back(self) -> None:
        undo, self._undo = self._undo or [], None
        for item in reversed(undo):
            self._apply(item)
