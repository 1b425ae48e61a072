"""Takes out of the folder what the log has deleted or purged."""

import errno

from ramet.crdt.format.notes.entry import key_of
from ramet.daemon.notes.disk.folder import Folder
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import LEFTOVER, Record
from ramet.daemon.notes.record.saves.displaced import Displaced
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PURGED, PathProblems
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.notes.write.guard import NotYetError, WriteGuard


class Remover:
    """Decides whether a file or folder may go. A file then goes through `Displaced.discard`."""

    def __init__(
        self,
        folder: Folder,
        ledger: Ledger,
        log: LogView,
        ignore: Ignore,
        write_queue: WriteQueue,
        problems: PathProblems,
        held_changes: HeldChanges,
        scanner: Scanner,
        displaced: Displaced,
        guard: WriteGuard,
    ) -> None:
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._ignore = ignore
        self._write_queue = write_queue
        self._problems = problems
        self._held_changes = held_changes
        self._scanner = scanner
        self._displaced = displaced
        self._guard = guard

    def remove(self, record: Record) -> None:
        if self._guard.cautious:
            raise NotYetError
        self._guard.require_unchanged(record)
        self._guard.require_known(record)
        self._guard.require_closed(record)
        if record.stat.is_file:
            self._displaced.discard(record)
        elif not self._remove_folder(record):
            return
        self._ledger.drop(record.path)
        self._write_queue.written(record, None)
        self._write_queue.add_vacated(record.path)

    def remove_purged(self, record: Record) -> None:
        """Unlink a version that the purge had seen. Any other stays on this disk, and is never sent."""
        purges = self._log.state.purges
        if self._guard.cautious:
            raise NotYetError
        if self._held_changes.need_confirmation and record.path in self._held_changes.waiting:
            self._held_changes.release([record.path])  # Nothing is left that `restore` could write back.
            self._scanner.hint(record.path)
        is_known = all(map(purges.was_seen, filter(None, (record.version, record.tail))))
        if self._guard.is_ignored(record):
            is_own = purges.was_ordered_by(self._log.own_tag, key_of(record.version))
            goes = is_known and not is_own and self._folder.stat(record.path) == record.stat
        else:
            self._guard.require_unchanged(record)
            if not (goes := is_known):
                self._problems.unwritable[record.path] = PURGED
                return
        if goes:
            self._displaced.discard(record, purged=True)
            self._write_queue.written(record, None)
        self._ledger.drop(record.path)
        self._write_queue.add_vacated(record.path)

    def _remove_folder(self, record: Record) -> bool:
        children = self._ledger.children(record.path)
        inside = filter(None, map(self._ledger.get, children))
        if any(child.version != LEFTOVER and not self._guard.is_ignored(child) for child in inside):
            raise NotYetError
        try:
            if not children and not self._ignore.excludes(record.path, is_folder=True):
                self._folder.remove_folder(record.path)
                return True
        except OSError as error:
            if error.errno != errno.ENOTEMPTY:
                raise
        if record.version != LEFTOVER:
            self._ledger.put(record._replace(version=LEFTOVER))
        if self._log.state.entry(record.path):
            self._problems.obstructed.add(record.path)
        return False
