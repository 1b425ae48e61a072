"""Responds when the marker shows that the folder, or the state, was restored from a backup."""

import math

from ramet.daemon.engine.space import Space
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.marker import FolderMatch, Marker
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.timing import GRACE
from ramet.daemon.notes.write.log_follower import LogFollower

_WAIT_FOR_HISTORY = 10.0
"""Seconds for which a restored state waits for its peers to send what it has lost."""


class FolderCheck:
    def __init__(
        self, space: Space, ledger: Ledger, marker: Marker, doubts: Doubts, follower: LogFollower
    ) -> None:
        self._space = space
        self._ledger = ledger
        self._marker = marker
        self._doubts = doubts
        self._follower = follower
        self._paused_until = self._history_until = -math.inf
        self._must_save = False

    def verify(self, now: float, is_first_step: bool) -> FolderMatch:
        """Call before a step touches the folder. Raises UnavailableError."""
        if not self._ledger.is_open and self._follower.has_compared:
            self._ledger.open()
        match = self._marker.verify()
        if match is not FolderMatch.NEWER and self._doubts.restore_goes_on:
            match = FolderMatch.OLDER
        if match is FolderMatch.OLDER:
            self._doubts.note_restore()
        if match in (FolderMatch.OLDER, FolderMatch.NEWER):
            self.doubt_everything(is_older=match is FolderMatch.OLDER)
            self._must_save = True
            if not is_first_step:
                self._paused_until = now + GRACE  # The restore may still be going on.
            if match is FolderMatch.NEWER and len(self._space.trust.members()) > 1:
                self._history_until = now + _WAIT_FOR_HISTORY
        if self._must_save:  # Until the doubts are durable, only the old marker tells of the restore.
            self._ledger.save(sync=True)
            self._must_save = False
        return match

    def must_wait(self, now: float) -> bool:
        """Whether the folder or the history may still be incomplete, so that a difference means nothing."""
        if now < self._paused_until:
            return True
        if now >= self._history_until or self._space.compared:
            self._history_until = -math.inf
        return now < self._history_until or not self._follower.has_compared

    def doubt_everything(self, is_older: bool = True) -> None:
        self._ledger.note("rewound", is_older)
        self._ledger.note("acquainted", False)
        self._doubts.add(self._ledger.paths())
        self._follower.must_compare = True
