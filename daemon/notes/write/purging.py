"""Removes a purged file from this device and its remotes, and then tells the others that it has."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ramet.crdt.format.notes.entry import FILE
from ramet.crdt.format.notes.names import readable
from ramet.crdt.format.notes.purges import tag_of_author
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.upkeep.chore import Chore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.marker import Marker
from ramet.daemon.notes.tracking.checkpoints import Checkpoints
from ramet.daemon.notes.tracking.log_view import LogView

_WAIT_FOR_BASE = 20.0
"""The device that purges sends a base. Others wait up to twice this long for it, then make their own."""
_PAUSE, _EAGER_FOR = 0.1, 10.0
"""After any progress it looks often for a while. Then the engine's look every few seconds is enough."""
_RETRY = 5.0
_WORKING = "it is still at work"
_BLOBS_WAIT = f"{_WORKING}, or a program there keeps a replaced file open"
_HANDLED = "purges"
"""The ledger's count of finished purges. A restored state may hold a file that the log calls purged."""


class Purging:
    """The writer clears the folder. This sees to the log, checkpoints, blobs, ledger and remotes."""

    def __init__(
        self,
        space: Space,
        now: Callable[[], float],
        ledger: Ledger,
        log: LogView,
        marker: Marker,
        checkpoints: Checkpoints,
        drop_unused_blobs: Callable[[], bool],
    ) -> None:
        """`drop_unused_blobs` returns False if that is not safe to do yet."""
        self._space = space
        self._now = now
        self._ledger = ledger
        self._log = log
        self._marker = marker
        self._checkpoints = checkpoints
        self._drop_unused_blobs = drop_unused_blobs
        self._has_dropped_blobs = self._has_scrubbed = False
        self._situation: object = None
        self._eager_until = -math.inf
        self._erase_at = math.inf
        self._erasing: Chore[Any] | None = None
        self.due = math.inf
        self.obstacle = _WORKING
        """What keeps this device from finishing."""

    @property
    def is_unfinished(self) -> bool:
        state, handled = self._log.state, self._ledger.facts.get(_HANDLED, 0)
        seen = state.purges.seen
        return bool(seen and self._owed()) or state.holds_purged_ops or handled != len(seen)

    @property
    def has_just_begun(self) -> bool:
        return self._now() < self._eager_until

    def step(self) -> None:
        self.due = math.inf
        if not self.is_unfinished or self._space.removed:
            return
        state, space, now = self._log.state, self._space, self._now()
        if (situation := (len(state.purges.seen), state.holds_purged_ops)) != self._situation:
            self._situation, self._eager_until = situation, now + _EAGER_FOR
            self._has_dropped_blobs = self._has_scrubbed = False
        obstacle = self._clear_log() or self._checkpoints.obstacle
        obstacle = obstacle or self._clear_blobs() or self._clear_ledger() or self._on_remote()
        self.obstacle = obstacle or _WORKING
        self._ledger.note(_HANDLED, 0 if obstacle else len(state.purges.seen))
        if obstacle:
            self.due = now + _PAUSE if now < self._eager_until else self._erase_at
            return
        self._situation = None
        if owed := self._owed():
            with self._log.recording() as draft:
                draft.report_purged(owed)
        space.changed.fire()

    def _owed(self) -> list[bytes]:
        """The purges that this device has yet to report. A receive-only one can report none."""
        return [] if self._log.receives_only else self._log.state.purges.owed_by(self._space.identity.tag)

    def _clear_log(self) -> str | None:
        state, space, now = self._log.state, self._space, self._now()
        if not state.holds_purged_ops:
            self._erase_at, self._erasing = math.inf, None
            if not space.knows_all_history:
                return space.upgrade_advice() or "its log is damaged; see `ramet doctor`"
            return space.problems.get("upkeep", _WORKING) if space.replica.reclaimable_bytes > 0 else None
        if self._erasing is None and self._erase_at == math.inf:
            is_own = space.identity.tag in map(tag_of_author, state.purges.seen)
            self._erase_at = now + (0 if is_own else _WAIT_FOR_BASE * (1 + space.identity.tag[0] / 256))
        elif self._erasing and self._erasing.has_ended:  # It failed, or more ops have come since.
            self._erasing, self._erase_at = None, now + _RETRY
        if advice := space.upgrade_advice():
            self._erase_at = math.inf
            return advice
        if now >= self._erase_at:
            erase = partial(space.upkeep.compacting, 0, erased=frozenset(state.purges.topics))
            self._erasing, self._erase_at = space.upkeep.order(erase), math.inf
        return space.problems.get("upkeep", _WORKING)

    def _clear_blobs(self) -> str | None:
        self._has_dropped_blobs = self._has_dropped_blobs or self._drop_unused_blobs()
        return None if self._has_dropped_blobs else _BLOBS_WAIT

    def _clear_ledger(self) -> str | None:
        ledger, topics = self._ledger, self._log.state.purges.topics
        left = next((record for topic in topics for record in ledger.sharing_key(FILE + topic)), None)
        if left:
            self._has_scrubbed = False
            return f"{readable(left.path)} is still in its folder"
        if not self._has_scrubbed:
            self._has_scrubbed = True
            ledger.scrub()
            self._marker.hurry()
        return _WORKING if ledger.is_scrubbing else None

    def _on_remote(self) -> str | None:
        remotes = self._space.remotes
        for name in self._space.settings.get("remotes", ()):
            remote = remotes.by_name.get(name) if remotes else None
            if not (remote and remote.is_compacted()):
                cause = f" ({remote.error})" if remote and remote.error else ""
                return f"its remote {name} still holds the file{cause}"
        return None
