"""Puts files and folders where the log has them, by moving them or by making them."""

from ramet.crdt.format.notes.entry import Entry, key_of
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import is_within, parent_of
from ramet.daemon.notes.disk.modes import without
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import LEFTOVER, NO_FILE, Record, parked_path
from ramet.daemon.notes.privacy.to_disk import as_made
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.notes.write.guard import NameRefusedError, NotYetError, WriteGuard
from ramet.daemon.notes.write.ignored_files import excluded_parent, move_would_expose
from ramet.daemon.notes.write.installer import Installer, restamped


class Placer:
    def __init__(
        self,
        folder: ExactFolder,
        ledger: Ledger,
        log: LogView,
        ignore: Ignore,
        write_queue: WriteQueue,
        held_changes: HeldChanges,
        scanner: Scanner,
        installer: Installer,
        guard: WriteGuard,
    ) -> None:
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._ignore = ignore
        self._write_queue = write_queue
        self._held_changes = held_changes
        self._scanner = scanner
        self._installer = installer
        self._guard = guard

    def bring(self, entry: Entry) -> None:
        for record in self._ledger.sharing_key(entry.version):
            if not self._guard.is_ignored(record) and (
                self._guard.cautious or self._log.target_of(record) == entry
            ):
                self.move(record, entry)
                return
        self._guard.require_holdable(entry)
        if needed := excluded_parent(self._ledger, self._log, self._ignore, entry.path):
            self.bring(needed)
        if self._log.awaits_upgrade(key_of(entry.version)) or not self._has_parent(entry.path):
            raise NotYetError
        # The parent may have been deleted, and while history is missing nothing records that.
        if (above := parent_of(entry.path)) in self._scanner.queue and (parent := self._ledger.get(above)):
            self._guard.require_unchanged(parent)
        if leaving := self._leaving_namesake(entry.path):
            self._guard.require_unchanged(leaving)
            self._rename(leaving, parked_path(leaving))  # It may be waiting to move into this very folder.
        self._guard.require_no_namesake(entry)
        found = self._folder.stat(entry.path)
        if found and not (found.is_folder and entry.is_folder):
            raise self._guard.obstructed(entry.path)
        if not entry.is_folder:
            self._installer.stage(entry, None)
            return
        if found is None:
            self._folder.make_folder(entry.path, without(0o777, entry.closed))
        if there := found or self._folder.stat(entry.path):
            record = Record(entry.path, entry.version, there, self._folder.generation(entry.path))
            if found:
                self._scanner.hint(entry.path)  # Its privacy is not recorded yet.
            self._write_queue.note_and_add(record if found else as_made(self._folder, record, entry.closed))

    def move(self, record: Record, target: Entry) -> None:
        if self._guard.cautious:
            raise NotYetError
        self._guard.require_unchanged(record)
        try:
            self._move(record, target)
        except NameRefusedError:
            # It stays under its old name, unless another file needs that, and still follows its edits.
            if self._log.state.entry(record.path) and record.path != parked_path(record):
                self._rename(record, parked_path(record))
                return
            if record.hash != target.hash and record.path not in self._installer.paths:
                self._guard.require_known(record)
                self._installer.stage(target._replace(path=record.path), record)
            raise

    def _move(self, record: Record, target: Entry) -> None:
        self._guard.require_holdable(target)
        if needed := excluded_parent(self._ledger, self._log, self._ignore, target.path):
            self.bring(needed)
        if not self._has_parent(target.path):
            if not self._log.state.entry(record.path):
                raise NotYetError
            self._rename(record, parked_path(record))  # The folder that it waits for may need its name.
            return
        if is_within(target.path, record.path):
            self._rename(record, parked_path(record))  # Nothing can be moved into itself.
            return
        if occupant := self._ledger.get(target.path) or self._leaving_namesake(target.path):
            if not self._log.target_of(occupant) and not is_within(record.path, occupant.path):
                self._write_queue.add(occupant.path)
                if occupant.stat.is_file or not self._ledger.children(occupant.path):
                    raise NotYetError  # It is about to be removed.
            self._guard.require_unchanged(occupant)
            self._rename(occupant, parked_path(occupant))
            if is_within(record.path, occupant.path):
                return
        elif self._folder.stat(target.path):
            raise self._guard.obstructed(target.path)
        self._guard.require_no_namesake(target)
        self._rename(record, target.path)

    def _leaving_namesake(self, path: bytes) -> Record | None:
        """What has another spelling of `path` on disk, and another name in the log."""
        namesake = self._folder.namesake(path)
        record = self._ledger.get(namesake) if namesake else None
        target = self._log.target_of(record) if record else None
        return record if target and target.path != namesake else None

    def _rename(self, record: Record, path: bytes) -> None:
        former_paths = self._ledger.paths_under(record.path)
        if self._held_changes.has_any(former_paths):
            raise NotYetError
        if record.stat.is_folder and move_would_expose(self._folder, self._ignore, record.path, path):
            self._leave_behind(record, path, is_parking=path == parked_path(record))
            self._scanner.hint(path)
            return
        self._guard.require_closed(record)
        self._folder.rename(record.path, path)
        moved = self._ledger.move(record.path, path, former_paths)
        if record.stat.is_file:
            # An editor may have a buffer of that name. Reads under the old one say nothing of that.
            earlier = tuple(dict.fromkeys((NO_FILE, *record.earlier)))
            self._ledger.put(
                restamped(self._folder, record._replace(path=path, earlier=earlier, was_touched=True))
            )
        else:
            self._scanner.hint(path)
        self._write_queue.add_vacated(record.path)
        self._write_queue.moved(former_paths, moved)

    def _has_parent(self, path: bytes) -> bool:
        """Whether the folder on disk above `path` is the one that the state has there."""
        folder = parent_of(path)
        if not folder:
            return True
        record = self._ledger.get(folder)
        if record is None or folder in self._held_changes:
            return False
        if self._log.state.projection.folders.get(folder) == record.version:
            return True
        target = self._log.target_of(record)
        return target is not None and target.path == folder and target.is_folder

    def _leave_behind(self, folder: Record, path: bytes, is_parking: bool) -> None:
        """Make a new folder, not a rename. Ignored files stay behind, and the others move one by one."""
        if is_parking:
            raise OSError(0, "it must make way, and holds files that are ignored only under this name")
        self._folder.make_folder(path, folder.stat.mode & 0o777)
        if found := self._folder.stat(path):
            made = Record(path, folder.version, found, self._folder.generation(path))
            self._write_queue.note_and_add(as_made(self._folder, made, folder.closed))
            self._ledger.put(folder._replace(version=LEFTOVER))
            self._write_queue.add_all(self._ledger.paths_under(folder.path))
