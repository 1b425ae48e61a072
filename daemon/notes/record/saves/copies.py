"""Holds back files that are copies of known ones, until it is clear what the copying is part of."""

import math
from collections.abc import Callable
from itertools import islice

from ramet.crdt.author.notes import recognise
from ramet.daemon.notes.content.reader import Reading
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.timing import GRACE

_LONGEST_WAIT = 600.0


class Copies:
    """A copy may be half of a move, or part of a restore whose marker has yet to come or came already.

    Copies wait together until none has come for a grace, however long the copying takes.
    """

    def __init__(
        self,
        now: Callable[[], float],
        ledger: Ledger,
        log: LogView,
        doubts: Doubts,
        held_changes: HeldChanges,
        scanner: Scanner,
    ) -> None:
        self._now = now
        self._ledger = ledger
        self._log = log
        self._doubts = doubts
        self._held_changes = held_changes
        self._scanner = scanner
        self._waiting: set[bytes] = set()
        self._began = self._ends = -math.inf

    def still_waits(self, path: bytes) -> bool:
        """Ask before reading a file, so that a large one is not read at each turn."""
        if path in self._waiting and self._now() < self._ends and not self._ledger.is_ahead_of_folder:
            self._scanner.deferred[path] = self._ends
            return True
        self._waiting.discard(path)
        return False

    def holds_back(self, path: bytes, reading: Reading) -> bool:
        found, record = reading.stat, self._ledger.get(path)
        if not found.size or path in self._held_changes.released:
            return False
        if record and record.hash == reading.content.hash:
            if found.is_backdated and self._now() < self._ends:
                self._note_copying()  # Most files of a backup are as they were.
            return False
        is_in_doubt = record.unsure if record else self._doubts.covers(path)
        if found.is_backdated and not is_in_doubt and self._doubts.may_be_restoring:
            self._doubts.restore_goes_on = True
            return True
        if path in self._scanner.overdue or self._ledger.is_ahead_of_folder:
            return False
        if not self._is_copy(path, reading):
            return False
        self._note_copying()
        self._waiting.add(path)
        self._scanner.deferred[path] = self._now() + GRACE
        return True

    def _note_copying(self) -> None:
        if (now := self._now()) >= self._ends:
            self._began, self._waiting = now, set()
        self._ends = min(now + GRACE, self._began + _LONGEST_WAIT)

    def _is_copy(self, path: bytes, reading: Reading) -> bool:
        if not reading.stat.is_backdated and path in self._ledger:
            return False
        originals = list(islice(self._ledger.with_hash(reading.content.hash), 32))
        if reading.stat.is_backdated:
            return bool(originals or recognise.match(self._log.state, path, reading.content.hash))
        return any(
            name_of(each.path) == name_of(path) or each.stat.mtime_ns == reading.stat.mtime_ns
            for each in originals
        )
