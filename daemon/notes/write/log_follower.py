"""Finds the paths that new ops have changed, and hands them to the writer."""

from collections.abc import Callable
from itertools import chain

from ramet.daemon.engine.space import Space
from ramet.daemon.notes.content.attachments import Attachments
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.timing import time_slice
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.notes.write.writer import Writer

_PATHS_AT_ONCE = 512


class LogFollower:
    def __init__(
        self,
        space: Space,
        now: Callable[[], float],
        ledger: Ledger,
        log: LogView,
        write_queue: WriteQueue,
        doubts: Doubts,
        attachments: Attachments,
        writer: Writer,
    ) -> None:
        self._space = space
        self._now = now
        self._ledger = ledger
        self._log = log
        self._write_queue = write_queue
        self._doubts = doubts
        self._attachments = attachments
        self._writer = writer
        self._changes_seen = -1
        self.must_compare = True
        """The whole state is to be compared with the whole ledger, as after a replay."""
        self.has_compared = False
        self.is_behind = False
        """Some changed paths have yet to reach the writer, which should not act on a part of them."""

    @property
    def has_work(self) -> bool:
        return self.must_compare or self._changes_seen != self._space.changed.count

    def step(self) -> None:
        """Does a slice of the work. The writer is told only once the state has settled."""
        changes = self._space.changed.count
        if changes == self._changes_seen and not self.must_compare:
            return
        self.is_behind = all(self._advance() for _ in time_slice(self._now, 1024))
        if self.is_behind:
            return
        self._changes_seen = changes
        if self.must_compare:
            self._compare()

    def _advance(self) -> bool:
        """Returns True if more may remain."""
        state = self._log.state
        # A merge that uses up the slice leaves the writing to the next step, but not twice in a row.
        if state.unsettled and (state.settle(1) or not self.is_behind):
            return True
        self._writer.note_changes(paths := state.drain_changes(_PATHS_AT_ONCE))
        return len(paths) == _PATHS_AT_ONCE

    def _compare(self) -> None:
        ledger = self._ledger
        shown = self._log.state.projection
        has_history = shown.files or shown.folders or self._log.state.purges.topics
        is_first_run = "acquainted" not in ledger.facts  # A restored state may be empty too.
        if is_first_run and not (has_history or self._space.joining or self._log.has_unknown_ops):
            ledger.note("acquainted", True)
        differing = [
            r.path
            for r in ledger.records()
            if r.unsure or not shown.shows(r.path, r.version, r.hash, r.closed)
        ]
        differing += (path for path in chain(shown.folders, shown.files) if path not in ledger)
        self._write_queue.add_all((b"", *differing, *self._attachments.missing_paths()))
        if not self.has_compared and not ledger.was_closed:
            # The last run may have been stopped between a commit or a write and its note in the ledger.
            self._doubts.add(differing + ledger.forgotten)
        self.has_compared, self.must_compare = True, False
