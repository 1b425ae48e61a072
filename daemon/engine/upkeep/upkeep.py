"""What a space does for itself: healing, snapshots, reclaiming space and compaction."""

import contextlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.engine.pace import Slice
from ramet.daemon.engine.stored.local_space import LocalSpace
from ramet.daemon.engine.sync.links import Links
from ramet.daemon.engine.upkeep.chore import Chore
from ramet.daemon.engine.wrong_clocks import runs_ahead
from ramet.storage.errors import DamagedError
from ramet.storage.log.staging import Spool
from ramet.storage.replica.compaction import Fold, base_arrivals, oldest_arrival, plan_fold
from ramet.storage.steps import Steps, T

_SNAPSHOT_WORK = 1000
_SNAPSHOT_LULL = 0.5
_FIRST_FOLD_CHECK, _FOLD_CHECK = 60.0, 3600.0
_LONGEST_FOLD_DELAY = 1.75 * 86400
_FIRST_RETRY, _RETRY = 0.1, 30.0
_LEAST_RECLAIM = 64 << 10
_REPLAY_PAUSE = 3600.0
_CACHE_LULL = 5.0


class Upkeep:
    """Owns the queue of long work on the log. It runs one chore at a time, a slice at each `tick`.

    Commits and arrivals go on between slices. A chore starts over if the log is rebuilt under it,
    and after a disk error the work is tried again later. Nothing here needs an event loop but `run`.
    """

    steps_per_tick = 1_000_000
    """A simulator lowers this, since its clock stands still during work."""

    def __init__(
        self,
        space: LocalSpace,
        links: Links,
        *,
        busy: Callable[[], bool],
        rebuild: Callable[[], None],
        rebuilt: Callable[[], None],
        settle_trust: Callable[[], None],
    ) -> None:
        self._space = space
        self._links = links
        self._space_is_busy = busy
        self._rebuild_at_once = rebuild
        self._after_rebuild = rebuilt
        self._settle_trust = settle_trust
        now = space.clock.monotonic()
        self._last_change = now
        self._fold_check = now + _FIRST_FOLD_CHECK
        self._retry_at: float | None = None
        self._replay_allowed = now
        self._reclaimed_after = -1
        self._reclaimed_at: dict[int, int] = {}
        self._retry_pause = _FIRST_RETRY
        self._has_tidied = self._copies_checked = self._is_closed = False
        self._readers = 0
        self._chore: Chore[Any] | None = None
        self._orders: deque[Chore[Any]] = deque()
        self._generation = space.replica.generation

    @property
    def working(self) -> bool:
        """Whether `tick` should be called again at once."""
        pending = self._chore or self._orders or self._space.replica.needs_rebuild
        return bool(pending) and not self._is_paused()

    @contextlib.contextmanager
    def segments_kept(self) -> Iterator[None]:
        """Keep every segment of the log on disk during the block, so that an audit can read them."""
        self._readers += 1
        try:
            yield
        finally:
            self._readers -= 1
            self._space.settled()

    def note_change(self) -> None:
        self._last_change = self._space.clock.monotonic()

    def deadline(self) -> float:
        if self.working:
            return self._space.clock.monotonic()
        if self._retry_at is not None:
            return self._retry_at
        if self._snapshot_is_stale():
            return min(self._fold_check, self._last_change + _SNAPSHOT_LULL)
        if self._space.replica.log.has_cached:
            return min(self._fold_check, self._last_change + _CACHE_LULL)
        return self._fold_check

    def tick(self) -> None:
        space, now = self._space, self._space.clock.monotonic()
        if self._is_paused():
            return
        try:
            self._work(now)
        except (OSError, DamagedError) as error:
            if isinstance(error, OSError):
                self._fail_orders(error)  # The disk may never recover, and callers are waiting.
            self._retry_at = now + self._retry_pause
            self._retry_pause = min(self._retry_pause * 4, _RETRY)
            space.problems["upkeep"] = f"the state directory cannot be kept up: {error}; trying again shortly"
        else:
            self._retry_at = None
            if self._chore is None:
                self._retry_pause = _FIRST_RETRY
                space.problems.pop("upkeep", None)
        finally:
            self._generation = space.replica.generation

    def order(self, start: Callable[[], Steps[T]]) -> Chore[T]:
        """Have work done in its turn. It starts again if the log is rebuilt under it."""
        self._orders.append(chore := Chore(start))
        self._retry_at = None
        self._space.settled()
        if self._is_closed:
            self.close()
        return chore

    async def run(self, start: Callable[[], Steps[T]]) -> T:
        return await self.order(start).outcome()

    async def rebuilt(self) -> None:
        """Return once the state has all that the log holds."""
        if self._space.replica.needs_rebuild:
            await self.run(self._rebuilding)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._drop_chore()
        self._is_closed = True
        self._fail_orders(RametError(f"this device has stopped syncing {self._space.name}"))

    def compacting(
        self, keep_seconds: float, dry_run: bool = False, erased: Collection[bytes] = ()
    ) -> Steps[Fold]:
        """Fold the history that has been here for over `keep_seconds`, or only drop the `erased` topics."""
        space, replica = self._space, self._space.replica
        space.trust.refuse_if_receive_only()
        yield from self._rebuilding()
        if self._short_of_history():
            raise RametError(f"{space.name} is still short of history; compact it once it has caught up")
        if advice := space.upgrade_advice():
            raise RametError(f"{space.name} cannot be compacted here: {advice}")
        spool = Spool(replica.log.disk)
        keep = (lambda entries: None) if dry_run else spool.add
        fold = yield from plan_fold(replica, space.clock.wall() - keep_seconds, keep, erased)
        if fold.gains and not dry_run:
            yield from replica.commit_base(spool.parts(), spool.count, fold.cover)
            yield from self._rebuilding()
        if not dry_run:  # Even with no gain: an earlier try may have been cut off after making the base.
            yield from self.reclaiming()
        spool.remove()
        return fold

    def _fail_orders(self, error: Exception) -> None:
        while self._orders:
            self._orders.pop().fail(error)

    def _is_paused(self) -> bool:
        """Whether to wait out the pause after an error. A rebuild or new damage ends the pause."""
        is_early = self._retry_at is not None and self._space.clock.monotonic() < self._retry_at
        return is_early and self._generation == self._space.replica.generation

    def _work(self, now: float) -> None:
        space = self._space
        time_slice = Slice(space.clock.monotonic)
        if self._generation != space.replica.generation:
            self._drop_chore()
        if not self._has_tidied:
            self._has_tidied = True
            space.replica.log.segments.remove_leftovers()
        while chore := self._chore or self._next_chore(now):
            self._chore = chore
            try:
                if not chore.advance(time_slice, self.steps_per_tick):
                    return
            except Exception as error:
                self._drop_chore()
                if type(error) is not RametError:  # A plain refusal goes to the chore's caller alone.
                    raise
            self._drop_chore()
        if not self._copies_checked:
            space.mend_copies()
            self._settle_trust()
            self._copies_checked = True
        if now >= self._last_change + _CACHE_LULL and space.replica.log.has_cached:
            space.replica.log.drop_cache()

    def _drop_chore(self) -> None:
        if (chore := self._chore) is not None:
            self._chore = None
            chore.rewind()
            if chore.has_ended and chore in self._orders:
                self._orders.remove(chore)
            self._space.replica.log.segments.remove_leftovers()

    def _next_chore(self, now: float) -> Chore[Any] | None:
        space = self._space
        if space.replica.needs_rebuild:
            return Chore(self._rebuilding)
        if now >= self._replay_allowed and (peers := self._links.diverged_peers()):
            self._replay_allowed = now + _REPLAY_PAUSE
            return Chore(lambda: self._healing(peers[0]))
        if now >= self._fold_check:
            self._fold_check = now + _FOLD_CHECK
            self._fold_if_due()
        if self._orders:
            return self._orders[0]
        if self._reclaim_is_due():
            return Chore(self.reclaiming)
        return Chore(space.replica.saving_snapshot) if self._snapshot_is_due(now) else None

    def _rebuilding(self) -> Steps[None]:
        space = self._space
        if space.kind.windowed:
            # Old frames could not be dropped during a rebuild in steps, and the window keeps it short.
            self._rebuild_at_once()
        elif space.replica.needs_rebuild:
            yield from space.replica.rebuilding()
            self._after_rebuild()

    def _healing(self, peer: str) -> Steps[None]:
        """Replay the log, as the peer does too, since either may be wrong. `status` shows what remains."""
        space, replica = self._space, self._space.replica
        before, replica.outdated = replica.state, True
        yield from self._rebuilding()
        # If the replay met damage, the state lacks frames for now, and that is reported as such.
        if replica.whole and replica.state.digest() != before.digest():
            space.note_repair(f"the state differed from that of {peer}, and was rebuilt from the log")
            replica.save_snapshot()

    def _fold_if_due(self) -> None:
        """History folds some days after it is seen to be due, so a clock that jumps ahead costs none."""
        space, replica = self._space, self._space.replica
        if space.kind.windowed or self._short_of_history() or self._space_is_busy() or space.removed:
            return
        if space.upgrade_advice() or space.trust.receives_only:
            return
        now, noted_at = space.clock.wall(), space.record.fold_noted_at
        oldest = oldest_arrival(replica)
        ripe = len(replica.checkout.bases) > 1 or (oldest is not None and oldest < now - space.retention)
        if not ripe or runs_ahead(space, self._links.gossip):
            if noted_at:
                space.update_record(fold_noted_at=0.0)
        elif not 0 < noted_at <= now:
            space.update_record(fold_noted_at=now)
        else:
            # Each device waits a different time, so that usually one folds and the others get its base.
            delay = min(space.retention / 20, _LONGEST_FOLD_DELAY) * (1 + space.identity.tag[0] / 256)
            if not any(now - delay < since <= now for since in (noted_at, *base_arrivals(replica))):
                space.update_record(fold_noted_at=0.0)  # First, in case the fold is what kills the daemon.
                self.order(lambda: self.compacting(space.clock.wall() - noted_at + space.retention))

    def _short_of_history(self) -> bool:
        replica = self._space.replica
        return self._space.joining or (bool(replica.log.damaged) and not replica.whole)

    def _is_healed(self) -> bool:
        replica = self._space.replica
        return (
            bool(replica.log.damaged)
            and not replica.log.unreadable
            and replica.whole
            and self._space.compared
        )

    def _reclaim_is_due(self) -> bool:
        replica = self._space.replica
        if self._readers:
            return False
        if self._is_healed():
            return True
        has_dead_text = bool(replica.floors) or replica.log.has_frames_left_out
        if self._space.kind.windowed:
            least = max(_LEAST_RECLAIM, replica.log.record_bytes * 3 // 2)
            return replica.reclaimable_bytes > least and self._reclaimed_at != replica.log.segments.sizes
        return has_dead_text and self._reclaimed_after != replica.replays and replica.reclaimable_bytes > 0

    def reclaiming(self, however_little: bool = False) -> Steps[None]:
        if self._readers or not (however_little or self._reclaim_is_due()):
            return
        replica, is_healed = self._space.replica, self._is_healed()
        causes = "; ".join(replica.log.damaged.values())
        for _ in replica.reclaiming(forget_damage=is_healed):
            yield
            if self._readers:
                return
        self._reclaimed_after, self._reclaimed_at = replica.replays, dict(replica.log.segments.sizes)
        if is_healed:
            self._space.note_repair(f"{causes}; what was missing has been fetched again")

    def _snapshot_is_stale(self) -> bool:
        """A snapshot's size grows with the log, so a longer log needs more new work to earn one."""
        replica = self._space.replica
        enough = max(_SNAPSHOT_WORK, replica.replay_work // 50)
        return replica.unsaved_work >= enough or replica.snapshot_fault is not None

    def _snapshot_is_due(self, now: float) -> bool:
        space, replica = self._space, self._space.replica
        if not self._snapshot_is_stale():
            return False
        if replica.unsaved_work > 200 * _SNAPSHOT_WORK + replica.log.index.count:
            return True
        if now >= self._last_change + _SNAPSHOT_LULL and (space.kind.busy() or self._links.gossip.wanting):
            self._last_change = now
        return now >= self._last_change + _SNAPSHOT_LULL
