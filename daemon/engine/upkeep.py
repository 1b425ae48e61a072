"""What a space does for itself: healing, snapshots, reclaiming space and compaction."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from ramet.crdt.errors import RametError
from ramet.storage.compaction import Fold, oldest_arrival, plan_fold
from ramet.storage.errors import DamagedError

if TYPE_CHECKING:
    from ramet.daemon.engine.space import Space

logger = logging.getLogger(__name__)

_SNAPSHOT_WORK = 1000
_SNAPSHOT_LULL = 0.5
_FIRST_FOLD_CHECK, _FOLD_CHECK = 60.0, 3600.0
_LONGEST_FOLD_DELAY = 3.5 * 86400
_RETRY = 30.0
_LEAST_RECLAIM = 64 << 10
_REPLAY_PAUSE = 3600.0


class Upkeep:
    def __init__(self, space: Space) -> None:
        self._space = space
        now = space.clock.monotonic()
        self._last_change = now
        self._fold_check = now + _FIRST_FOLD_CHECK
        self._retry_at: float | None = None
        self._replay_allowed = now
        self._reclaimed_after = -1

    def note_change(self) -> None:
        self._last_change = self._space.clock.monotonic()

    def deadline(self) -> float:
        if self._retry_at is not None:
            return self._retry_at
        if self._space.replica.unsaved_work >= _SNAPSHOT_WORK:
            return min(self._fold_check, self._last_change + _SNAPSHOT_LULL)
        return self._fold_check

    def tick(self) -> None:
        space, now = self._space, self._space.clock.monotonic()
        if self._retry_at is not None and now < self._retry_at:
            return
        try:
            self._heal(now)
            if now >= self._fold_check:
                self._fold_check = now + _FOLD_CHECK
                self._fold_if_due()
            self._reclaim()
            self._snapshot_if_due(now)
        except (OSError, DamagedError) as error:
            self._retry_at = now + (0.1 if isinstance(error, DamagedError) else _RETRY)
            space.problems["upkeep"] = f"the state directory cannot be kept up: {error}; trying again shortly"
        else:
            self._retry_at = None
            space.problems.pop("upkeep", None)

    def compact(self, keep_seconds: float, dry_run: bool = False) -> Fold:
        """Fold the history that has been here for longer than `keep_seconds`."""
        space = self._space
        if space.joining or not space.replica.whole:
            raise RametError(f"{space.name} is still short of history; compact it once it has caught up")
        fold = plan_fold(space.replica, space.clock.wall() - keep_seconds)
        if fold.gains and not dry_run:
            space.commit_base(fold)
            self._reclaim()
        return fold

    def _heal(self, now: float) -> None:
        space = self._space
        if space.replica.needs_replay:
            space.replay()
        elif now >= self._replay_allowed and (peers := space.diverged_peers()):
            # Either side may be the wrong one, so both replay. A difference that outlives it stays reported.
            self._replay_allowed = now + _REPLAY_PAUSE
            before = space.digest()
            space.replay()
            if space.digest() != before:
                space.note_repair(f"the state differed from that of {peers[0]}, and was rebuilt from the log")
                space.replica.save_snapshot()

    def _fold_if_due(self) -> None:
        space, replica = self._space, self._space.replica
        if space.kind.windowed or space.joining or not replica.whole or space.busy() or space.removed:
            return
        # Each device waits a different time, so that usually one folds and the others get its base.
        delay = min(space.retention / 10, _LONGEST_FOLD_DELAY) * (1 + space.identity.tag[0] / 256)
        now, oldest = space.clock.wall(), oldest_arrival(replica)
        ripe = oldest is not None and oldest < now - space.retention - delay
        if len(replica.checkout.bases) > 1 or (ripe and abs(now - space.record.folded_at) >= delay):
            self.compact(space.retention)
            space.update_record(folded_at=now)

    def _reclaim(self) -> None:
        space, replica = self._space, self._space.replica
        if replica.log.damaged and replica.whole and space.compared:
            space.note_repair(
                "; ".join(replica.log.damaged.values()) + "; what was missing has been fetched again"
            )
            replica.reclaim(forget_damage=True)
        elif space.kind.windowed:
            if replica.reclaimable_bytes > max(_LEAST_RECLAIM, replica.log.record_bytes * 3 // 2):
                replica.reclaim()
        elif replica.floors and self._reclaimed_after != replica.replays:
            if replica.reclaimable_bytes > 0:
                replica.reclaim()
            self._reclaimed_after = replica.replays

    def _snapshot_if_due(self, now: float) -> None:
        space, replica = self._space, self._space.replica
        if replica.unsaved_work < _SNAPSHOT_WORK:
            return
        # A snapshot's size grows with the log, so under steady load they come ever further apart.
        if replica.unsaved_work > 200 * _SNAPSHOT_WORK + replica.log.index.count:
            replica.save_snapshot()
        elif now >= self._last_change + _SNAPSHOT_LULL:
            if space.kind.busy() or space.gossip.wanting:
                self._last_change = now
            else:
                replica.save_snapshot()
