"""Reads the files that the scanner found changed, and records each or holds it back."""

from collections.abc import Callable
from contextlib import closing

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.forms import MAX_INLINE_SIZE, MAX_TEXT_SIZE
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.format.notes.content import Content
from ramet.crdt.format.notes.entry import key_of
from ramet.daemon.notes.content.reader import ChangingError, Reader, Reading
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import Stat, name_of
from ramet.daemon.notes.disk.jobs import reason
from ramet.daemon.notes.ignore.defaults import looks_temporary
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.privacy.from_disk import PrivacyRecorder
from ramet.daemon.notes.record.basis.basis import Sure, Unknown, listed
from ramet.daemon.notes.record.basis.finder import BasisFinder
from ramet.daemon.notes.record.saves.appends import LateAppend, late_append, put_in_order
from ramet.daemon.notes.record.saves.copies import Copies
from ramet.daemon.notes.record.saves.default_settings import is_default
from ramet.daemon.notes.record.saves.displaced import Displaced
from ramet.daemon.notes.record.saves.rewrites import Rewrites
from ramet.daemon.notes.record.saves.saves import Finding, Saves, purged_topic
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.likeness import resemble
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import UNPLACED, PathProblems
from ramet.daemon.notes.tracking.reads import Reads
from ramet.daemon.notes.tracking.timing import GRACE, time_slice
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.platform.watching import Change

_COMMIT_SIZE = 512 << 10
"""Commits are kept small, so that they stream to peers while the scan goes on."""
_PAUSE_IN_GROWTH_NS = 60 * 10**9


def _keeps_growing(record: Record | None, found: Stat) -> bool:
    """As a log does. To keep each of its versions would fill the disk."""
    if record is None or record.stat.inode != found.inode or record.stat.size >= found.size:
        return False
    return found.mtime_ns - record.stat.mtime_ns < _PAUSE_IN_GROWTH_NS


class FileRecorder:
    def __init__(
        self,
        now: Callable[[], float],
        ledger: Ledger,
        log: LogView,
        write_queue: WriteQueue,
        problems: PathProblems,
        doubts: Doubts,
        folder: ExactFolder,
        privacy_recorder: PrivacyRecorder,
        reader: Reader,
        held_changes: HeldChanges,
        scanner: Scanner,
        reads: Reads,
        copies: Copies,
        basis_finder: BasisFinder,
        rewrites: Rewrites,
        saves: Saves,
        displaced: Displaced,
    ) -> None:
        self._now = now
        self._ledger = ledger
        self._log = log
        self._write_queue = write_queue
        self._problems = problems
        self._doubts = doubts
        self._folder = folder
        self._privacy_recorder = privacy_recorder
        self._reader = reader
        self._held_changes = held_changes
        self._scanner = scanner
        self._reads = reads
        self._copies = copies
        self._basis_finder = basis_finder
        self._rewrites = rewrites
        self._saves = saves
        self._displaced = displaced
        self.has_scanned = False
        """The first scan of this run has been recorded."""
        self.done = 0
        """Files recorded in the present scan, for progress."""
        self.findings: dict[Finding, list[bytes]] = {}
        """How the files that the first scan found in doubt compare with the history."""

    def record(self, files: dict[bytes, Stat]) -> None:
        """Takes as many from the end of `files` as fit one step and one commit."""
        size, appends = 0, list[LateAppend]()
        self._reader.never_merged.refresh()
        with self._log.recording() as draft:
            for _ in time_slice(self._now, 1024):
                if not files or size >= _COMMIT_SIZE:
                    break
                path, found = files.popitem()
                try:
                    if reading := self._read(path, found):
                        record = self._ledger.get(path)
                        saved = self._record(draft, path, record, reading)
                        if append := late_append(self._log, record, saved, reading.content):
                            appends.append(append)
                        size += len(reading.content.data or b"")
                except ChangingError:
                    self._scanner.hint(path, Change.WRITING)
                except FileNotFoundError:
                    self._scanner.hint(path)
                except (OSError, RefusedError) as error:
                    self._problems.unrecorded[path] = f"it cannot be recorded ({reason(error)})"
                    self._held_changes.clear(path)
        for append in appends:
            put_in_order(self._log, append)

    def _read(self, path: bytes, found: Stat) -> Reading | None:
        scanner, name = self._scanner, name_of(path)
        if path in scanner.deferred or not self._ledger.has_folder_above(path):
            return None
        if self._copies.still_waits(path):
            return None
        is_new = self.has_scanned and path not in self._ledger
        if is_new and path not in scanner.overdue and looks_temporary(name):
            scanner.deferred[path] = self._now() + GRACE
            return None
        if is_new and path not in scanner.overdue and not found.size:
            # In a folder that is new too, no event has told us that it is still open.
            with closing(self._folder.open(path)) as file:
                if file.has_writers():
                    raise ChangingError
        is_edit, record = self._may_be_edited_text(path, found), self._ledger.get(path)
        with self._reads.own_read(path, record):
            reading = self._reader.read(
                path, path, found, self._wake, False, is_edit, not _keeps_growing(record, found)
            )
        if reading and self.has_scanned and self._copies.holds_back(path, reading):
            return None
        if reading and self._displaced.has_news(path):
            self._wake(path)  # What was written to the displaced copy is older, so it goes first.
            return None
        return reading

    def _may_be_edited_text(self, path: bytes, found: Stat) -> bool:
        record = self._ledger.get(path) if MAX_INLINE_SIZE < found.size <= MAX_TEXT_SIZE else None
        if record is None or not record.stat.is_file or record.stat.same_but_for_ctime(found):
            return False
        return self._log.has_room_for_text(record.version)

    def _may_be_cut_by_power_loss(self, record: Record, content: Content) -> bool:
        """A power loss empties or cuts files that were just saved, and someone may have typed on since."""
        rebooted = self._ledger.facts.get("rebooted")
        if rebooted != "abruptly":
            return bool(rebooted) and not content.size
        text = self._log.state.read(record.version)
        if text is None or content.data is None:
            return content.size < record.stat.size
        return text.startswith(content.data) or not resemble(text, content.data)

    def _purged_topic(self, path: bytes, record: Record | None, content: Content) -> bytes | None:
        """The purged file that these new bytes belong to, if any."""
        if record and content.hash == record.hash:
            return None
        if record and self._log.is_purged(record):
            return key_of(record.version)
        is_in_doubt = record.unsure if record else self._doubts.covers(path)
        # After a mere crash, what is at another file's path is that file.
        if not is_in_doubt or (self._ledger.facts.get("acquainted") and self._log.state.entry(path)):
            return None
        return purged_topic(self._log.state, path, content)

    def _wake(self, path: bytes) -> None:
        self._scanner.hint(path, Change.WRITTEN)

    def _record(self, draft: Draft, path: bytes, record: Record | None, reading: Reading) -> Record | None:
        """Returns the new record, or None if the file must wait."""
        held_changes, content = self._held_changes, reading.content
        if record and record.stat.is_folder:
            return None
        if content.executable and not self._folder.abilities.keeps_modes:
            known = record or self._log.state.entry(path)
            reading = reading._replace(content=content._replace(executable=bool(known and known.executable)))
        if topic := self._purged_topic(path, record, content):
            held_changes.clear(path)
            updated = self._saves.withhold(path, topic, reading)
        elif record:
            changed = content.hash != record.hash
            harm = held_changes.harm_in(record, reading.stat, content.hash, content.data) if changed else None
            if changed and not record.unsure and self._may_be_cut_by_power_loss(record, content):
                self._ledger.put(record := record._replace(unsure=True))
            if harm and path not in held_changes.released:
                held_changes.add(record, harm)
                return None
            basis = self._rewrites.known_basis(record, reading)
            basis = basis or self._basis_finder.basis_of(record, reading, path)
            if self._rewrites.must_wait(draft, record, reading, basis):
                return None
            held_changes.clear(path)
            if self._ledger.facts.get("rebooted") == "abruptly":
                basis = listed(basis)  # Its writer may have seen only what the power cut left of the file.
            updated, _ = self._saves.record(draft, path, record, reading, basis)
        elif self._doubts.covers(path):
            if self._saves.is_unplaceable(path, content.hash):
                self._doubts.unplaced[path] = None
                self._problems.skipped[path] = UNPLACED
                return None
            basis = Unknown(is_default=is_default(self._folder, self._ledger, path, reading.stat))
            updated, finding = self._saves.record(draft, path, None, reading, basis)
            updated = self._doubts.with_arrivals(updated)
            if finding and finding is not Finding.SAME and not self.has_scanned:
                self.findings.setdefault(finding, []).append(path)
        else:
            updated, _ = self._saves.record(draft, path, None, reading, Sure(NO_FILE))
        updated = self._privacy_recorder.record(draft, record, updated, content.closed)
        self.done += 1
        if updated != record:
            self._write_queue.note_and_add(updated)
        if record and record.unsure and key_of(record.version) != key_of(updated.version):
            self._write_queue.add_all(each.path for each in self._log.state.entries_of(record.version))
        return updated
