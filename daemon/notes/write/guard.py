"""The checks that come before any change to the folder."""

from ramet.crdt.format.notes.entry import Entry, key_of
from ramet.crdt.format.notes.names import readable
from ramet.daemon.notes.disk import databases
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import name_of, parent_of
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import LEFTOVER, Record
from ramet.daemon.notes.record.layout.parents import Parents
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PathProblems


class NotYetError(Exception):
    """Something else must happen first: a save be recorded, a folder be made, a name be freed."""


class NameRefusedError(Exception):
    """This file system cannot hold an entry's name, at all or beside one that it has."""

    def __init__(self, entry: Entry, cause: str) -> None:
        super().__init__(cause)
        self.entry = entry


class WriteGuard:
    """Each `require_` method raises NotYetError unless the writer may go on."""

    def __init__(
        self,
        folder: ExactFolder,
        ledger: Ledger,
        log: LogView,
        ignore: Ignore,
        problems: PathProblems,
        doubts: Doubts,
        held_changes: HeldChanges,
        scanner: Scanner,
        parents: Parents,
    ) -> None:
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._ignore = ignore
        self._problems = problems
        self._doubts = doubts
        self._held_changes = held_changes
        self._scanner = scanner
        self._parents = parents
        self.cautious = False
        """History may be missing, so nothing is recorded, moved or removed."""

    def is_ignored(self, record: Record) -> bool:
        return self._ignore.covers(record.path, record.stat.is_folder)

    def require_unchanged(self, record: Record) -> None:
        if record.path in self._held_changes or self._log.awaits_upgrade(key_of(record.version)):
            raise NotYetError
        found = self._folder.stat(record.path)
        if not found or (found != record.stat if record.stat.is_file else found.inode != record.stat.inode):
            self._scanner.hint(record.path)
            raise NotYetError

    def require_closed(self, record: Record) -> None:
        """Raises OSError while a program has a database open there."""
        if record.stat.is_file:
            databases.require_closed(self._folder, record.path)

    def require_known(self, record: Record) -> None:
        """What the log lacks, after damage or a restore from a backup, must be recorded again."""
        if record.version == LEFTOVER or self._log.state.knows(record.version):
            return
        if self.cautious:
            raise NotYetError
        if record.stat.is_folder and not self._log.receives_only:
            with self._log.recording() as draft:
                self._parents.folder_version(draft, record)
        else:
            self._doubts.drop(record)
            self._scanner.hint(record.path)
        raise NotYetError

    def require_holdable(self, entry: Entry) -> None:
        """Raises NameRefusedError if this file system can never have the entry's path."""
        abilities = self._folder.abilities
        if cause := abilities.refusal(name_of(entry.path)):
            raise NameRefusedError(entry, f"{cause}; rename it on another device")
        if cause := self._problems.unheld.get(parent_of(entry.path)):
            raise NameRefusedError(entry, cause)

    def require_no_namesake(self, entry: Entry) -> None:
        """Raises NameRefusedError if this file system takes the entry's name for one that it has."""
        if not self._folder.is_taken(entry.path):
            return
        if namesake := self._folder.namesake(entry.path):
            names = " from ".join(readable(name_of(path)) for path in (entry.path, namesake))
            raise NameRefusedError(entry, f"this file system cannot tell {names}; rename one of them")
        raise OSError(0, "this file system takes its name for another")  # Or still caches one that has gone.

    def obstructed(self, path: bytes) -> NotYetError:
        self._problems.obstructed.add(path)
        self._scanner.hint(path)
        return NotYetError()
