"""The paths whose bytes may be any version, as after a join, a restored backup or a power cut."""

import math
from collections.abc import Callable, Iterable

from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.tracking.log_view import LogView

_LONGEST_PAUSE_IN_A_RESTORE = 60.0


class Doubts:
    """What a file in doubt lacks never counts as deleted.

    A path with a record carries its doubt in `Record.unsure`. This class keeps those without one.
    """

    def __init__(self, now: Callable[[], float], ledger: Ledger, log: LogView) -> None:
        self._now = now
        self._ledger = ledger
        self._log = log
        self.without_record: set[bytes] = set()
        """Paths where a file may be one that the state already has."""
        self._dropped: dict[bytes, Record] = {}
        self.unplaced: dict[bytes, None] = {}
        """Paths in doubt that were left unrecorded until an upgrade, and that the ledger has yet to note."""
        self.restore_goes_on = False
        """More of a backup has come, so the next step must doubt the whole folder again."""
        self._restoring_until = -math.inf

    def note_restore(self) -> None:
        self.restore_goes_on, self._restoring_until = False, self._now() + _LONGEST_PAUSE_IN_A_RESTORE

    @property
    def may_be_restoring(self) -> bool:
        return self._now() < self._restoring_until

    def add(self, paths: list[bytes]) -> None:
        """What is at these paths may be any version, so nothing that it lacks counts as deleted."""
        for path in paths:
            record = self._ledger.get(path)
            if record is None:
                self.without_record.add(path)
            elif not record.unsure:
                self._ledger.put(record._replace(unsure=True))

    def drop(self, record: Record) -> None:
        """Have a file recorded anew, since the log lacks its version."""
        self._ledger.drop(record.path)
        self.without_record.add(record.path)
        self._dropped[record.path] = record

    def with_arrivals(self, record: Record) -> Record:
        """For a file that was recorded anew: its editor may still not have seen what arrived in it."""
        old = self._dropped.pop(record.path, None)
        if not old or old.hash != record.hash:
            return record
        return record._replace(earlier=old.earlier, past_arrivals=old.past_arrivals)

    def add_after_power_cut(self, path: bytes) -> None:
        """Doubt a vanished file: a power cut may have lost it, or emptied it before someone removed it."""
        if self._ledger.facts.get("rebooted") == "abruptly":
            self.add([path])

    def covers(self, path: bytes) -> bool:
        facts = self._ledger.facts
        return (
            path in self.without_record
            or not facts.get("acquainted")
            or facts.get("rebooted") == "abruptly"  # The ledger may have lost a file that we wrote.
            or path in (facts.get("unplaced") or ())
        )

    def end(self, unread: Iterable[bytes] = ()) -> None:
        """All on disk has been looked at. What is `unread`, or waits for an upgrade, stays in doubt."""
        remaining = {path for path in unread if path not in self._ledger and self.covers(path)}
        if not self._log.has_unknown_ops:
            self._ledger.note("unplaced", None)
        elif self.unplaced:
            self._ledger.note("unplaced", (self._ledger.facts.get("unplaced") or {}) | self.unplaced)
        self.unplaced.clear()
        self.without_record = remaining
        self._dropped.clear()
        self._ledger.note("acquainted", True)
