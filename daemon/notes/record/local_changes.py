"""What a receive-only device does in place of recording: it lists how its folder differs from the space."""

import contextlib
import enum
import time
from collections.abc import Callable

from ramet.crdt.author.notes import recognise
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import Version
from ramet.crdt.format.notes.names import join, readable
from ramet.daemon.notes.content.reader import ChangingError, Reader, Reading
from ramet.daemon.notes.disk import databases
from ramet.daemon.notes.disk.folder import OWN_FOLDER, Folder, Stat, is_within, name_of, parent_of
from ramet.daemon.notes.disk.jobs import reason
from ramet.daemon.notes.disk.modes import shut_out
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.privacy.root import RootPrivacy
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PathProblems
from ramet.daemon.notes.tracking.timing import time_slice
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.platform.watching import Change

_COMPARED = "compared"
"""The ledger's note that the files from before the join have been compared with the history."""


class LocalChange(enum.Enum):
    ADDED = "added"
    CHANGED = "changed"
    DELETED = "deleted"


class LocalChanges:
    """Owns the list of paths that were changed on a receive-only device. It makes no op.

    Such a path keeps its old record, so the writer leaves it alone, and the recorder finds it if the limit is
    lifted. A deletion stays in `HeldChanges`, which is not asked to release it.
    """

    def __init__(
        self,
        now: Callable[[], float],
        folder: Folder,
        ledger: Ledger,
        log: LogView,
        ignore: Ignore,
        write_queue: WriteQueue,
        problems: PathProblems,
        doubts: Doubts,
        root_privacy: RootPrivacy,
        reader: Reader,
        held_changes: HeldChanges,
        scanner: Scanner,
    ) -> None:
        self._now = now
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._ignore = ignore
        self._write_queue = write_queue
        self._problems = problems
        self._doubts = doubts
        self._root_privacy = root_privacy
        self._reader = reader
        self._held_changes = held_changes
        self._scanner = scanner
        self._files: dict[bytes, Reading] = {}
        self._folders: set[bytes] = set()
        self._retyped: set[bytes] = set()
        """Files that have become folders, and the reverse. The scanner takes each for a deletion."""
        self._has_scanned = False

    def all(self, under: bytes = b"") -> dict[bytes, LocalChange]:
        """Files and folders, with parents first."""
        if not self._log.receives_only:
            return {}
        changes = dict.fromkeys(self._held_changes.deleted(), LocalChange.DELETED)
        for path in (*self._folders, *self._files, *(self._retyped & changes.keys())):
            changes[path] = LocalChange.CHANGED if self._log.state.entry(path) else LocalChange.ADDED
        return {path: changes[path] for path in sorted(changes) if is_within(path, under)}

    def listed(self, under: bytes = b"") -> dict[bytes, LocalChange]:
        """As `all`, without the folders that a change beneath them implies."""
        changes = self.all(under)
        parents = set(map(parent_of, changes)) - self._retyped
        return {path: change for path, change in changes.items() if path not in parents}

    def step(self) -> None:
        """Takes the place of `Recorder.step`."""
        scanner = self._scanner
        self._ledger.note("held", False)
        self._ledger.note("acquainted", False)  # So that unknown files only add, once they may be recorded.
        self._held_changes.released.clear()
        scanner.run_timers()
        self._has_scanned |= bool(scanner.queue)
        scanner.step()
        if scanner.queue or scanner.expects_hints:
            return
        for _ in time_slice(self._now, 1024):
            if not (scanner.folders or scanner.files or scanner.modes):
                break
            self._take_next()
        if not (scanner.folders or scanner.files or self._reader.pending):
            self._conclude()

    def revert(self, under: list[bytes]) -> bytes | None:
        """Have the space's versions written. Returns where the local files went, if there were any."""
        changes = {path: change for each in under for path, change in self.all(each).items()}
        aside = join(OWN_FOLDER, b"reverted/" + time.strftime("%Y-%m-%d %H.%M.%S").encode())
        while self._folder.stat(aside):
            aside += b"+"
        try:
            for path in changes.keys() & self._files:
                try:
                    databases.require_closed(self._folder, path)
                except OSError as error:
                    raise RametError(
                        f"nothing was reverted, as {readable(path)} is in use; close it"
                    ) from error
            for path in sorted(changes, reverse=True):
                self._revert(path, aside)
            return aside if self._folder.stat(aside) else None
        finally:
            self._folder.release()

    def _take_next(self) -> None:
        scanner = self._scanner
        if scanner.folders:
            for path in sorted(scanner.folders):
                self._take_folder(path, scanner.folders.pop(path))
            return
        path, found = scanner.files.popitem() if scanner.files else (scanner.modes.popitem()[0], None)
        try:
            self._take_file(path, found) if found else self._take_mode(path)
        except ChangingError:
            scanner.hint(path, Change.WRITING)
        except FileNotFoundError:
            scanner.hint(path)
        except OSError as error:
            self._problems.unrecorded[path] = f"it cannot be read ({reason(error)})"

    def _take_folder(self, path: bytes, found: Stat) -> None:
        record, entry = self._ledger.get(path), self._log.state.entry(path)
        if record:
            self._write_queue.note_and_add(record._replace(stat=found))
        elif entry and entry.is_folder and self._ledger.has_folder_above(path):
            self._write_queue.note_and_add(Record(path, entry.version, found, self._folder.generation(path)))
        elif not self._ignore.excludes(path, is_folder=True):
            self._folders.add(path)

    def _take_file(self, path: bytes, found: Stat) -> None:
        reading = self._files.get(path)
        if reading is None or reading.stat != found:  # The writer hints at a changed file again and again.
            reading = self._reader.read(path, name_of(path), found, self._wake, keep=False)
        if reading is None:
            return
        self._held_changes.clear(path)
        before, content = self._ledger.get(path), reading.content
        version = self._version_of(path, before, content.hash)
        if version is None:
            self._files[path] = reading._replace(content=content._replace(data=None))
            return
        self._files.pop(path, None)
        same = before if before and before.version == version else None
        record = same or Record(path, version, found, 0, content.hash, content.mtime_ns, content.executable)
        record = record._replace(
            stat=reading.stat, generation=self._folder.generation(path), manifest=reading.manifest
        )
        if (record := _with_privacy(record, content.closed)) != before:
            self._write_queue.note_and_add(record)

    def _version_of(self, path: bytes, record: Record | None, content_hash: bytes) -> Version | None:
        """The version that these bytes are, unless they are a change."""
        state = self._log.state
        if record and record.hash == content_hash:
            return record.version
        if not self._ledger.has_folder_above(path):
            return None
        if (entry := state.entry(path)) and entry.hash == content_hash and not entry.is_folder:
            return entry.version
        is_in_doubt = (record and record.unsure) or path in self._doubts.without_record
        if is_in_doubt or not self._ledger.facts.get(_COMPARED):
            version = recognise.match(state, path, content_hash)
            if version and (held := state.content(version)) and held.hash == content_hash:
                return version  # An old copy, which history can give back.
        return None

    def _take_mode(self, path: bytes) -> None:
        record = self._ledger.get(path) if path else self._root_privacy.record()
        if record and (found := self._folder.stat(path)):
            record = record if record.stat.is_file else record._replace(stat=found)
            self._root_privacy.keep(_with_privacy(record, shut_out(self._folder, path, found)))
            self._write_queue.add(path)

    def _conclude(self) -> None:
        scanner = self._scanner
        for record in filter(None, map(self._ledger.get, self._held_changes.deleted())):
            if record.unsure or self._log.target_of(record) is None:
                self._forget(record.path)  # It may never have been here, or a peer has deleted it too.
        if self._has_scanned:
            self._has_scanned = scanner.unmatched = False
            for left_over in (scanner.edits, scanner.replaced, scanner.overdue):
                left_over.clear()
            self._files = {path: each for path, each in self._files.items() if self._is_here(path, False)}
            self._folders = {p for p in self._folders if p not in self._ledger and self._is_here(p, True)}
            deleted = filter(None, map(self._ledger.get, self._held_changes.deleted()))
            self._retyped = {each.path for each in deleted if self._is_here(each.path, each.stat.is_file)}
            self._doubts.without_record.clear()
            self._ledger.note(_COMPARED, True)
            self._ledger.note("rebooted", None)
            self._ledger.note("rewound", None)

    def _is_here(self, path: bytes, is_folder: bool) -> bool:
        with contextlib.suppress(OSError):
            found = self._folder.stat(path)
            return bool(found and found.is_folder == is_folder) and not self._ignore.covers(path, is_folder)
        return False

    def _revert(self, path: bytes, aside: bytes) -> None:
        folder = self._folder
        if path in self._folders:
            with contextlib.suppress(OSError):  # It holds ignored files, or changes that are to stay.
                folder.remove_folder(path)
        elif folder.stat(path):
            target, above = join(aside, path), b""
            for name in parent_of(target).split(b"/"):
                with contextlib.suppress(FileExistsError):
                    folder.make_folder(above := join(above, name), 0o700)
            folder.rename(path, target)
        while path and (path not in self._folders or not folder.stat(path)):
            self._forget(path)
            self._scanner.hint(path)
            path = parent_of(path)
            if path not in self._held_changes:  # A deleted folder must come back for a file in it.
                break

    def _forget(self, path: bytes) -> None:
        self._held_changes.clear(path)
        self._files.pop(path, None)
        self._folders.discard(path)
        if path in self._ledger:
            if target := self._log.target_of(self._ledger.subtree(path)[0]):
                self._write_queue.add(target.path)
            self._ledger.drop(path)
        self._write_queue.add_vacated(path)

    def _wake(self, path: bytes) -> None:
        self._scanner.hint(path, Change.WRITTEN)


def _with_privacy(record: Record, shut: int) -> Record:
    """What is open here and closed in the state is no longer agreed, so the writer closes it again."""
    return record if record.shut == shut else record._replace(closed=record.closed & shut, shut=shut)
