"""From the folder to the log. Folders come first, then renames, then content, and deletions last."""

import math
from collections.abc import Callable, Generator

from ramet.daemon.notes.content.reader import Reader
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.privacy.from_disk import PrivacyRecorder
from ramet.daemon.notes.record.layout.layout import Layout
from ramet.daemon.notes.record.saves.files import FileRecorder
from ramet.daemon.notes.record.saves.rewrites import Rewrites
from ramet.daemon.notes.scan.by_words import Moves
from ramet.daemon.notes.scan.held_changes import Harm, HeldChanges
from ramet.daemon.notes.scan.renames import Renames
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.timing import time_slice
from ramet.daemon.notes.tracking.urgency import Urgency
from ramet.daemon.platform.watching import Change


class Recorder:
    """Owns the order in which changes on disk become ops: folders, modes, renames, content, deletions.

    Renames are looked for only once the scan is complete, so that a move is not taken for a deletion. A
    change that destroys something is recorded only after `HeldChanges` has released it.

    It changes none of the user's files. `Layout` and `FileRecorder` make the ops.
    """

    def __init__(
        self,
        now: Callable[[], float],
        ledger: Ledger,
        doubts: Doubts,
        urgency: Urgency,
        privacy_recorder: PrivacyRecorder,
        reader: Reader,
        held_changes: HeldChanges,
        scanner: Scanner,
        renames: Renames,
        layout: Layout,
        rewrites: Rewrites,
        file_recorder: FileRecorder,
    ) -> None:
        self._now = now
        self._ledger = ledger
        self._doubts = doubts
        self._urgency = urgency
        self._privacy_recorder = privacy_recorder
        self._reader = reader
        self._held_changes = held_changes
        self._scanner = scanner
        self._renames = renames
        self._layout = layout
        self._rewrites = rewrites
        self._file_recorder = file_recorder
        self._search: Generator[None, None, Moves] | None = None

    @property
    def has_work(self) -> bool:
        scanner = self._scanner
        if scanner.queue or scanner.folders or scanner.modes or scanner.files or self._search:
            return True
        return Harm.DELETED in self._held_changes.released.values()

    @property
    def is_searching(self) -> bool:
        """Whether a search for renames is under way. The ledger must not change until it ends."""
        return self._search is not None

    def deadline(self) -> float:
        judging = math.inf if self._reader.pending else self._held_changes.deadline()
        return min(self._scanner.deadline(), judging)

    def start_over(self) -> None:
        self._search = None
        self._rewrites.start_over()
        self._scanner.start_over()

    def step(self) -> None:
        scanner = self._scanner
        if self._search is None:
            scanner.run_timers()
            scanner.step()
            self._hurry_edits()
            if scanner.queue or scanner.expects_hints:
                return
            if scanner.folders:
                self._layout.record_folders()
                return
            if scanner.modes:
                self._privacy_recorder.record_all(scanner.modes)
                return
            if scanner.unmatched:
                scanner.unmatched, self._search = False, self._renames.find()
        if self._search is not None and not self._follow_renames(self._search):
            return
        if scanner.files:
            self._file_recorder.record(scanner.files)
        elif Harm.DELETED in self._held_changes.released.values():
            self._layout.record_deletions()
        if not self.has_work:
            self._rewrites.move_on()
        if not self.has_work and not self._reader.pending:
            self._conclude()

    def look_again(self, released: list[bytes]) -> None:
        for path in released:
            # One that is open again is looked at when that save ends.
            if (
                self._held_changes.released.get(path) is not Harm.DELETED
                and path not in self._scanner.writing
            ):
                self._scanner.hint(path, Change.WRITTEN)

    def _hurry_edits(self) -> None:
        """Put edits by hand first. One written in place is no rename, so it need not wait for the scan."""
        scanner = self._scanner
        if not scanner.edits:
            return
        urgent = [path for path in self._urgency.among(scanner.edits) if path in scanner.files]
        scanner.edits = {}
        for path in urgent:
            scanner.files[path] = scanner.files.pop(path)
        if (
            self._file_recorder.has_scanned
            and (scanner.queue or scanner.folders)
            and not scanner.expects_hints
        ):
            in_place = {path: scanner.files.pop(path) for path in urgent if path not in scanner.replaced}
            if in_place:
                self._file_recorder.record(in_place)
                scanner.files |= in_place

    def _conclude(self) -> None:
        self._file_recorder.has_scanned, self._file_recorder.done = True, 0
        self._scanner.overdue.clear()
        self._scanner.files.clear()  # Already empty, but this frees its table.
        self._doubts.end(unread=(*self._scanner.writing, *self._scanner.deferred))
        self._layout.end_deletions()
        if not self._scanner.deferred:
            self._ledger.note("rebooted", None)
            self._ledger.note("rewound", None)
        self.look_again(self._held_changes.judge())

    def _follow_renames(self, search: Generator[None, None, Moves]) -> bool:
        try:
            for _ in time_slice(self._now, 4096):
                next(search)
        except StopIteration as end:
            self._search = None
            if end.value or self._scanner.links:
                self._layout.record_moves(end.value)
            return True
        return False
