"""The tasks that keep one space going. A failure in one is shown and retried, and stops nothing else."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable

import trio

from ramet.daemon.control.messages import first_leaf, is_bug
from ramet.daemon.engine.kind import Peers
from ramet.daemon.engine.pace import give_way
from ramet.daemon.engine.space import Space
from ramet.daemon.platform.memory import trim_heap
from ramet.storage.errors import DamagedError

logger = logging.getLogger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 60.0
_SEEN_DELAY, _SEEN_PAUSE, _SEEN_IDLE = 1, 5, 300


class SpaceTasks:
    """Owns a space's tasks (its kind, timers, blob syncs and remotes), and closes the space after them."""

    def __init__(self, space: Space, peers: Peers) -> None:
        self._peers = peers
        self._space = space
        self._scope = trio.CancelScope()
        self._ended = trio.Event()
        self._remotes_wanted = trio.Event()

    async def run(self) -> None:
        try:
            with self._scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(
                        self._run_with_retries, "syncing", lambda: self._space.kind.serve(self._peers)
                    )
                    nursery.start_soon(self._run_with_retries, "upkeep", self._run_timers)
                    nursery.start_soon(self._run_with_retries, "storing blobs", self._sync_blobs)
                    nursery.start_soon(self._keep_last_seen)
                    if not self._space.settings.get("remotes"):
                        await self._remotes_wanted.wait()
                    await self._run_with_retries("syncing remotes", self._serve_remotes)
        finally:
            self._space.links.store_last_seen(exactly=True)
            try:
                self._space.close()
            except (OSError, DamagedError) as error:
                logger.warning(
                    "no snapshot was saved, so the next start takes longer: %s", type(error).__name__
                )
            self._ended.set()

    def start_remotes(self) -> None:
        self._remotes_wanted.set()

    async def end(self) -> None:
        self._scope.cancel()
        await self._ended.wait()

    async def _run_with_retries(self, what: str, work: Callable[[], Awaitable[None]]) -> None:
        pause = _FIRST_PAUSE
        while True:
            began = trio.current_time()
            try:
                await work()
                return
            except Exception as error:
                if is_bug(error):
                    logger.exception("%s failed", what)
                cause = first_leaf(error)
                self._space.problems[what] = (
                    f"{what} failed: {str(cause) or type(cause).__name__}; trying again"
                )
                self._space.gossiped.fire()
            pause = (
                min(pause * 2, _LONGEST_PAUSE) if trio.current_time() - began < pause + 1 else _FIRST_PAUSE
            )
            await trio.sleep(pause)
            self._space.problems.pop(what, None)

    async def _run_timers(self) -> None:
        space = self._space
        while True:
            space.tick()
            if space.upkeep.working:
                while space.upkeep.working:
                    await give_way()
                    space.tick()
                trim_heap()
            with trio.CancelScope() as timer:  # One for many waits, since making it costs more than a tick.
                while not space.upkeep.working:
                    timer.deadline = trio.current_time() + space.deadline() - space.clock.monotonic()
                    await space.gossiped.wait_past(space.gossiped.count)
                    space.tick()

    async def _sync_blobs(self) -> None:
        space = self._space
        while True:
            while not space.downloads.unsynced:
                await space.downloads.arrivals.wait_past(space.downloads.arrivals.count)
            await space.downloads.gather()
            arrivals = space.downloads.arrivals.count
            await trio.to_thread.run_sync(space.blobs.sync)
            space.downloads.note_synced(arrivals)

    async def _keep_last_seen(self) -> None:
        """So that a crash, too, leaves a recent record of the peers."""
        space, linked = self._space, 0
        while True:
            await trio.sleep(_SEEN_DELAY)
            seen, before, linked = space.gossiped.count, linked, len(space.gossip.links)
            if space.links.store_last_seen(exactly=linked < before):
                await trio.sleep(_SEEN_PAUSE)
            with trio.move_on_after(_SEEN_IDLE):
                await space.gossiped.wait_past(seen)

    async def _serve_remotes(self) -> None:
        from ramet.daemon.remotes.remote_set import serve_remotes

        await serve_remotes(self._space)
