"""What a space does for itself: healing, snapshots, reclaiming space and compaction."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ramet.crdt.errors import RametError
from ramet.daemon.engine.wrong_clocks import runs_ahead
from ramet.storage.compaction import Fold, base_arrivals, oldest_arrival, plan_fold
from ramet.storage.errors import DamagedError
from ramet.storage.replica import collector_paused

if TYPE_CHECKING:
    from ramet.daemon.engine.space import Space

_SNAPSHOT_WORK = 1000
_SNAPSHOT_LULL = 0.5
_FIRST_FOLD_CHECK, _FOLD_CHECK = 60.0, 3600.0
_LONGEST_FOLD_DELAY = 1.75 * 86400
_FIRST_RETRY, _RETRY = 0.1, 30.0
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
        self._retry_pause = _FIRST_RETRY
        self._copies_checked = False
        self._readers = 0

    @contextlib.contextmanager
    def segments_kept(self) -> Iterator[None]:
        """No segment goes meanwhile, so that a thread can read them."""
        self._readers += 1
        try:
            yield
        finally:
            self._readers -= 1
            self._space.settled()

    def note_change(self) -> None:
        self._last_change = self._space.clock.monotonic()

    def deadline(self) -> float:
        if self._retry_at is not None:
            return self._retry_at
        if self._snapshot_is_stale():
            return min(self._fold_check, self._last_change + _SNAPSHOT_LULL)
        return self._fold_check

    def tick(self) -> None:
        space, now = self._space, self._space.clock.monotonic()
        if self._retry_at is not None and now < self._retry_at:
            return
        try:
            self._heal(now)
            if not self._copies_checked:
                space.mend_copies()
                self._copies_checked = True
            if now >= self._fold_check:
                self._fold_check = now + _FOLD_CHECK
                self._fold_if_due()
            self._reclaim()
            self._snapshot_if_due(now)
        except (OSError, DamagedError) as error:
            self._retry_at = now + self._retry_pause
            self._retry_pause = min(self._retry_pause * 4, _RETRY)
            space.problems["upkeep"] = f"the state directory cannot be kept up: {error}; trying again shortly"
        else:
            self._retry_at, self._retry_pause = None, _FIRST_RETRY
            space.problems.pop("upkeep", None)

    def compact(self, keep_seconds: float, dry_run: bool = False) -> Fold:
        """Fold the history that has been here for longer than `keep_seconds`."""
        space = self._space
        if self._short_of_history():
            raise RametError(f"{space.name} is still short of history; compact it once it has caught up")
        with collector_paused():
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
        """History folds some days after it is seen to be due, so a clock that jumps ahead costs none."""
        space, replica = self._space, self._space.replica
        if space.kind.windowed or self._short_of_history() or space.busy() or space.removed:
            return
        now, noted_at = space.clock.wall(), space.record.fold_noted_at
        oldest = oldest_arrival(replica)
        ripe = len(replica.checkout.bases) > 1 or (oldest is not None and oldest < now - space.retention)
        if not ripe or runs_ahead(space):
            if noted_at:
                space.update_record(fold_noted_at=0.0)
        elif not 0 < noted_at <= now:
            space.update_record(fold_noted_at=now)
        else:
            # Each device waits a different time, so that usually one folds and the others get its base.
            delay = min(space.retention / 20, _LONGEST_FOLD_DELAY) * (1 + space.identity.tag[0] / 256)
            if not any(now - delay < since <= now for since in (noted_at, *base_arrivals(replica))):
                space.update_record(fold_noted_at=0.0)  # First, in case the fold is what kills the daemon.
                self.compact(now - noted_at + space.retention)

    def _short_of_history(self) -> bool:
        replica = self._space.replica
        return self._space.joining or (bool(replica.log.damaged) and not replica.whole)

    def _reclaim(self) -> None:
        space, replica = self._space, self._space.replica
        if self._readers:
            return
        if replica.log.damaged and not replica.log.unreadable and replica.whole and space.compared:
            causes = "; ".join(replica.log.damaged.values())
            replica.reclaim(forget_damage=True)
            space.note_repair(f"{causes}; what was missing has been fetched again")
        elif space.kind.windowed:
            if replica.reclaimable_bytes > max(_LEAST_RECLAIM, replica.log.record_bytes * 3 // 2):
                replica.reclaim()
        elif replica.floors and self._reclaimed_after != replica.replays:
            if replica.reclaimable_bytes > 0:
                replica.reclaim()
            self._reclaimed_after = replica.replays

    def _snapshot_is_stale(self) -> bool:
        """A snapshot's size grows with the log, so they come ever further apart."""
        replica = self._space.replica
        enough = max(_SNAPSHOT_WORK, replica.replay_work // 50)
        return replica.unsaved_work >= enough or replica.snapshot_fault is not None

    def _snapshot_if_due(self, now: float) -> None:
        space, replica = self._space, self._space.replica
        if not self._snapshot_is_stale():
            return
        if replica.unsaved_work > 200 * _SNAPSHOT_WORK + replica.log.index.count:
            replica.save_snapshot()
        elif now >= self._last_change + _SNAPSHOT_LULL:
            if space.kind.busy() or space.gossip.wanting:
                self._last_change = now
            else:
                replica.save_snapshot()
