"""Records changes to where things are: new folders, moves and deletions."""

import contextlib
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.format.notes.entry import Version, key_of
from ramet.crdt.format.notes.names import join
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import Stat, is_within, name_of
from ramet.daemon.notes.disk.modes import shut_out
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import LEFTOVER, Record, parked_path
from ramet.daemon.notes.privacy.from_disk import PrivacyRecorder
from ramet.daemon.notes.record.layout.ignored_files import MovesOutOfSight, Spared
from ramet.daemon.notes.record.layout.parents import Parents
from ramet.daemon.notes.scan.by_words import Moves
from ramet.daemon.notes.scan.folder_renames import FolderRenames
from ramet.daemon.notes.scan.held_changes import Harm, HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PathProblems
from ramet.daemon.notes.tracking.timing import time_slice
from ramet.daemon.notes.tracking.write_queue import WriteQueue

if TYPE_CHECKING:
    from ramet.crdt.author.notes.former_paths import FormerPaths

_SAMPLED = 16
_DELETED_AT_ONCE = 500


class Layout:
    """Makes the ops for new folders, moves and deletions, and changes the ledger to match."""

    def __init__(
        self,
        now: Callable[[], float],
        folder: ExactFolder,
        ledger: Ledger,
        log: LogView,
        ignore: Ignore,
        write_queue: WriteQueue,
        problems: PathProblems,
        doubts: Doubts,
        privacy_recorder: PrivacyRecorder,
        held_changes: HeldChanges,
        scanner: Scanner,
        parents: Parents,
    ) -> None:
        self._now = now
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._ignore = ignore
        self._write_queue = write_queue
        self._problems = problems
        self._doubts = doubts
        self._privacy_recorder = privacy_recorder
        self._held_changes = held_changes
        self._scanner = scanner
        self._parents = parents
        self._parked: set[Version] = set()
        self._former_paths: FormerPaths | None = None
        self._out_of_sight = MovesOutOfSight(now, folder, ignore, ledger, held_changes, doubts)
        self._begun_deletions: dict[Record, Spared] = {}
        """For a folder whose deletion takes several steps, the paths that it spares."""
        self._folder_renames = FolderRenames(self._ledger)

    def record_folders(self) -> None:
        folders = self._scanner.folders
        arrivals = {found.inode: path for path, found in folders.items()}
        known = self._ledger.folders_by_inode()
        # Moves can depend on each other, so they share a commit.
        has_moves = not known.keys().isdisjoint(arrivals)
        paths = sorted(folders)
        with self._log.recording() as draft:
            for path in paths if has_moves else paths[:512]:
                found = folders.pop(path)
                try:
                    if self._ledger.has_folder_above(path):
                        self._record_folder(draft, path, found, known, arrivals)
                except RefusedError as error:
                    self._problems.skipped[path] = str(error)
        self._former_paths = None

    def record_moves(self, moves: Moves) -> None:
        is_restored = self._ledger.is_ahead_of_folder
        old = {
            path: origin
            for path, origin in moves.items()
            if origin.path == path or (is_restored and self._is_old_name(origin, path))
        }
        self._note_old_names(old)
        moves = {path: origin for path, origin in moves.items() if path not in old}
        leaving = {origin.path for origin in moves.values()}
        with self._log.recording() as draft:
            for path in moves:
                if path not in leaving and (occupant := self._ledger.get(path)):
                    self._doubts.add_after_power_cut(path)
                    self._delete(draft, occupant)
            versions = {path: self._move(draft, origin, path) for path, origin in moves.items()}
            for origin in moves.values():
                self._vacate(origin.path)
                self._scanner.hint(origin.path)  # A folder may have been waiting for the name.
            for path, origin in moves.items():
                self._held_changes.clear(path)
                self._folder_renames.note_move(origin.path, path)
                self._write_queue.note_and_add(origin._replace(path=path, version=versions[path]))
            self._follow_linked_folders(draft)
        self._former_paths = None

    def record_deletions(self) -> None:
        released = self._held_changes.released
        if not self._out_of_sight.search():
            return
        deleted = Harm.DELETED
        paths = [record.path for record in self._begun_deletions if released.get(record.path) is deleted]
        self._begun_deletions = self._begun_deletions if paths else {}
        paths = paths or sorted(path for path, harm in released.items() if harm is deleted)
        with self._log.recording() as draft:
            for _, path in zip(time_slice(self._now, 1024), paths, strict=False):
                if released.pop(path, None) and (record := self._ledger.get(path)):
                    if not self._is_gone(record):
                        self._begun_deletions = {}
                        self._held_changes.clear_all(self._ledger.paths_under(path))
                    elif (successor := self._folder_renames.renamed_to(record)) and not self._is_gone(
                        successor
                    ):
                        self._dissolve(draft, record, successor.path)
                        self._move(draft, record, successor.path, always=True)
                    elif not self._delete(draft, record, _DELETED_AT_ONCE):
                        released[path] = Harm.DELETED
                        break
                    self._scanner.hint(path)
        if not self._begun_deletions:
            self._out_of_sight.searched_for &= released.keys()

    def end_deletions(self) -> None:
        """Call when none is left, so that a search which was cut short is never taken up again."""
        self._out_of_sight.forget()
        self._begun_deletions = {}

    def _follow_linked_folders(self, draft: Draft) -> None:
        """A folder whose files have all moved, with a link left in its place, has moved too."""
        renames = self._folder_renames
        for record in filter(None, map(self._ledger.get, sorted(self._scanner.links))):
            if not renames.files_in(record.path) and (successor := renames.renamed_to(record)):
                self._dissolve(draft, record, successor.path)
                self._move(draft, record, successor.path, always=True)

    def _note_old_names(self, moves: Moves) -> None:
        """Only the ledger follows a restored file, so the writer gives it its present name again."""
        for path, origin in moves.items():
            for record in self._ledger.sharing_key(origin.version):
                if record.path not in moves and record.unsure and self._is_gone(record):
                    self._vacate(record.path)
            self._held_changes.clear(path)
        for path, origin in moves.items():
            self._write_queue.note_and_add(origin._replace(path=path, unsure=True))

    def _dissolve(self, draft: Draft, folder: Record, successor: bytes) -> None:
        """Delete what did not come along. The folder then joins its successor, with what peers added."""
        for child in filter(None, map(self._ledger.get, self._ledger.children(folder.path))):
            namesake = self._ledger.get(join(successor, name_of(child.path)))
            if namesake and namesake.stat.is_folder and child.stat.is_folder:
                self._dissolve(draft, child, namesake.path)
            else:
                self._delete(draft, child)
        self._vacate(folder.path)

    def _is_gone(self, record: Record) -> bool:
        try:
            found = self._folder.stat(record.path)
        except OSError:
            return False
        return found is None or (found.is_file if record.stat.is_folder else found.is_folder)

    def _record_folder(
        self, draft: Draft, path: bytes, found: Stat, known: dict[int, bytes], arrivals: dict[int, bytes]
    ) -> None:
        here = self._ledger.get(path)
        if here and (here.stat.inode == found.inode or not here.stat.is_folder):
            return
        if here and (elsewhere := arrivals.get(here.stat.inode)) and self._is_same_folder(here, elsewhere):
            self._move_folder(draft, here, parked_path(here), known, in_passing=True)
            here = None
        origin = self._ledger.get(known.get(found.inode, b""))
        if not here and origin and not is_within(path, origin.path) and self._is_same_folder(origin, path):
            self._move_folder(draft, origin, path, known, in_passing=False)
            return
        if here:
            version = here.version
        elif self._is_restored_late(path):
            self._doubts.restore_goes_on = True
            return
        elif self._doubts.covers(path) and not self._log.state.entry(path) and self._may_be_old(path):
            version = LEFTOVER  # Perhaps deleted or renamed since. It is made if something new is in it.
        elif self._ignore.excludes(path, is_folder=True) and not self._log.state.entry(path):
            version = LEFTOVER  # Its name stays private unless an exception lets something in it out.
        else:
            version = draft.create_folder(self._parents.parent_version(draft, path), name_of(path))
        record = Record(path, version, found, self._folder.generation(path))
        self._write_queue.note_and_add(
            self._privacy_recorder.record(draft, here, record, shut_out(self._folder, path, found))
        )

    def _is_restored_late(self, path: bytes) -> bool:
        if not self._doubts.may_be_restoring or self._doubts.covers(path) or self._log.state.entry(path):
            return False
        return bool(self._former().folders_at(path))

    def _may_be_old(self, path: bytes) -> bool:
        if self._names(path):
            return True
        return self._ledger.is_ahead_of_folder and bool(self._former().folders_at(path))

    def _is_old_name(self, origin: Record, path: bytes) -> bool:
        """In a restored folder, only a name that the history never gave it shows a rename."""
        if origin.stat.is_folder:
            return bool(self._former().folders_at(path))
        if origin.path == path or not self._log.state.knows(origin.version):
            return True
        self._former().add_file(topic := key_of(origin.version))
        return topic in self._former().files_at(path)

    def _former(self) -> "FormerPaths":
        from ramet.crdt.author.notes.former_paths import FormerPaths

        self._former_paths = self._former_paths or FormerPaths(self._log.state)
        return self._former_paths

    def _is_same_folder(self, record: Record, path: bytes) -> bool:
        """Whether the folder at `path`, which has the record's inode number, is the recorded one."""
        with contextlib.suppress(OSError):
            found = self._folder.stat(record.path)
            if found and found.inode == record.stat.inode:
                return False
        if record.generation:
            return record.generation == self._folder.generation(path)
        before = {name_of(child) for child in self._ledger.children(record.path)}
        is_alike = 2 * len(before.intersection(self._names(path))) >= len(before)
        return is_alike and not self._is_back_in_place(record)

    def _is_back_in_place(self, folder: Record) -> bool:
        """A restore makes every folder anew, and may give its number to another with the same names in it."""
        files = [each for each in self._ledger.end_of_subtree(folder.path, _SAMPLED) if each.stat.is_file]
        with contextlib.suppress(OSError):
            return bool(files) and all(
                (found := self._folder.stat(each.path))
                and (found.size, found.mtime_ns) == (each.stat.size, each.stat.mtime_ns)
                for each in files
            )
        return False

    def _names(self, path: bytes) -> list[bytes]:
        with contextlib.suppress(OSError):
            return self._folder.names(path)
        return []

    def _move_folder(
        self, draft: Draft, origin: Record, path: bytes, known: dict[int, bytes], in_passing: bool
    ) -> None:
        version = self._move(draft, origin, path, always=in_passing or origin.version in self._parked)
        self._parked = self._parked | {origin.version} if in_passing else self._parked - {origin.version}
        self._folder_renames.note_move(origin.path, path, self._folder_renames.files_in(origin.path))
        ledger, former_paths = self._ledger, self._ledger.paths_under(origin.path)
        for folder in ledger.folders_under(origin.path):
            self._folder_renames.forget(folder)
        self._write_queue.add_vacated(origin.path)
        self._write_queue.add_all(former_paths)
        self._write_queue.add_all(ledger.move(origin.path, path, former_paths))
        if moved := ledger.get(path):
            ledger.put(moved._replace(version=version))
        for record in sorted(ledger.recovered()):
            if record.path != path and is_within(record.path, path):
                ledger.put(record._replace(version=self._move(draft, record, record.path)))
        for record in filter(None, map(ledger.get, ledger.folders_under(path))):
            known[record.stat.inode] = record.path
        self._scanner.note_folder_move(former_paths, path)

    def _move(self, draft: Draft, origin: Record, path: bytes, always: bool = False) -> Version:
        if origin.version == LEFTOVER or not self._log.state.knows(origin.version):
            return origin.version
        if self._ledger.is_ahead_of_folder and (
            path == parked_path(origin) or self._is_old_name(origin, path)
        ):
            return origin.version
        if not always:
            target = self._log.target_of(origin)
            if path == parked_path(origin) or (target and target.path == path != origin.path):
                return origin.version  # We moved it ourselves, and were stopped before we noted that.
        try:
            return draft.move(origin.version, self._parents.parent_version(draft, path), name_of(path))
        except RefusedError as error:
            self._problems.skipped[path] = str(error)
            return origin.version

    def _delete(self, draft: Draft, record: Record, most: int = sys.maxsize) -> bool:
        """Returns False if a folder needs more commits. Peers show its files until the last of them.

        A record that is unsure is only dropped from the ledger, so that its file is written again.
        """
        sparing = self._begun_deletions.pop(record, None) or Spared(
            self._log, self._ignore, self._folder.abilities, self._ledger, record
        )
        while not sparing.search(self._now):
            if most < sys.maxsize:
                self._begun_deletions = {record: sparing}
                return False
        records = self._ledger.end_of_subtree(record.path, most)
        state, spared = self._log.state, sparing.paths
        if not (is_last := not records or records[0].path == record.path):
            self._begun_deletions = {record: sparing}
            self._folder_renames.forget(record.path)  # With fewer files left, it might pass for renamed.

        def is_sure(each: Record) -> bool:
            return (
                bool(each.version) and not (each.unsure or each.path in spared) and state.knows(each.version)
            )

        sure = [each.version for each in records if is_sure(each)]
        for each in records if (to_recover := self._held_changes.to_recover) else ():
            if each.path in to_recover and is_sure(each) and (content := state.content(each.version)):
                draft.set_aside(each.version, content)
        if record.stat.is_folder and is_sure(record):
            draft.delete_with_folder(sure)
            if is_last:
                draft.delete_folder(record.version, ())
        elif is_sure(record) or record.version == LEFTOVER or (spared and not record.unsure):
            for version in reversed(sure):
                draft.delete(version)
        for each in records:
            self._vacate(each.path)
            for entry in state.entries_of(each.version) if each.unsure and each.version else ():
                self._write_queue.add(entry.path)
        return is_last

    def _vacate(self, path: bytes) -> None:
        self._ledger.drop(path)
        self._folder_renames.forget(path)
        self._held_changes.clear(path)
        self._write_queue.add_vacated(path)
