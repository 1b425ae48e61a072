"""Runs the notes engine under Trio: its steps, its jobs in threads, and the watcher's events."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.engine.kind import Peers
from ramet.daemon.engine.pace import Slice
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.jobs import Job
from ramet.daemon.notes.engine import Engine
from ramet.daemon.platform.memory import trim_heap
from ramet.daemon.platform.watching import Watcher
from ramet.storage.garbage_collector import collect_young

_SCAN_EVERY = 600.0
"""inotify tells nothing of writes through a memory map, another hard link or another NFS client."""
_SCAN_EVERY_UNWATCHED = 5.0
_BULK = 500
_STEPS_PER_COLLECTION = 8
_TURNS_BETWEEN_STEPS = 8
"""Other tasks need several turns of the event loop to do as much as one step of ours."""
_WHILE_GREETING = 0.02
"""The first peer's handshake has many round trips, and each would wait for a whole step."""


class Driver:
    """Owns the watcher and the tasks that call `Engine.step` when it is due and run the engine's jobs.

    A job that has begun always finishes, even on cancellation. The driver decides nothing about files.
    """

    def __init__(self, space: Space, engine: Engine, root: Path) -> None:
        self._space = space
        self._engine = engine
        self._root = root
        self._watcher: Watcher | None = None
        self._woken = Signal()
        self._stepped = Signal()
        self._rest_timer: trio.CancelScope | None = None
        """Set while `_drive` rests and has not been asked to go on."""
        self._trimmed_at = -_BULK
        self._is_closed = False
        self._failure: Exception | None = None

    async def serve(self, peers: Peers) -> None:
        engine = self._engine
        with contextlib.closing(Watcher(os.fsencode(self._root))) as watcher:
            self._watcher, engine.scanner.watch = watcher, watcher.watch
            engine.reads.watcher = watcher
            engine.resume()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._follow_events, watcher)
                nursery.start_soon(self._follow_log)
                nursery.start_soon(self._rescan_now_and_then, watcher)
                try:
                    await self._drive(nursery, peers)
                finally:
                    self._engine.jobs.stopping = True

    def react(self) -> None:
        """Do what is due in the caller's task. `_drive` is woken only if work remains, as that takes time."""
        if (timer := self._rest_timer) is None:
            return
        self._rest_timer, delay = None, self._delay()
        turn = Slice(self._space.clock.monotonic)
        try:
            if delay <= 0:
                self._step()
                delay = self._delay()
            # As after a write, to check the replaced file.
            if delay <= 0 and not self._engine.has_work and not turn.is_over():
                self._step()
                delay = self._delay()
        except Exception as error:  # `_drive` raises it, so that it does not end the caller's task.
            self._failure = error
        if delay <= 0 or self._engine.jobs.waiting or self._has_done_bulk_work():
            self._woken.fire()
        else:
            self._rest_timer, timer.deadline = timer, trio.current_time() + delay
            self._stepped.fire()

    def _delay(self) -> float:
        return self._engine.deadline() - self._space.clock.monotonic()

    def _has_done_bulk_work(self) -> bool:
        return self._engine.ledger.revision >= self._trimmed_at + _BULK and not self._engine.busy()

    async def _drive(self, nursery: trio.Nursery, peers: Peers) -> None:
        turns = 0
        while True:
            if failure := self._failure:
                self._failure = None
                raise failure
            while self._engine.jobs.waiting:
                nursery.start_soon(self._run, self._engine.jobs.waiting.popleft())
            if (delay := self._delay()) > 0:
                if self._has_done_bulk_work():
                    self._trimmed_at = self._engine.ledger.revision
                    nursery.start_soon(self._trim_after_bulk_work)
                await self._rest(delay)
                turns = 0
            elif turns:
                if peers.is_greeting and not self._space.gossip.links:
                    await trio.sleep(_WHILE_GREETING)
                for _ in range(turns):
                    await trio.lowlevel.checkpoint()
                turns = 0
            else:
                self._step()
                if self._engine.steps % _STEPS_PER_COLLECTION == 0:
                    collect_young()
                turns = _TURNS_BETWEEN_STEPS

    async def _rest(self, delay: float) -> None:
        self._stepped.fire()
        try:
            with trio.move_on_at(trio.current_time() + delay) as self._rest_timer:
                await self._woken.wait_past(self._woken.count)
        finally:
            self._rest_timer = None

    def _step(self) -> None:
        self._take_events()
        self._engine.step()
        self._stepped.fire()

    async def _run(self, job: Job) -> None:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(job.run)
        self._engine.jobs.finished.append(job)
        self._woken.fire()

    async def _follow_events(self, watcher: Watcher) -> None:
        while True:
            await watcher.wait()
            self._take_events()
            self.react()

    async def _follow_log(self) -> None:
        seen, role = self._space.changed.count, self._role()
        while True:
            seen = await self._space.changed.wait_past(seen)
            if role != (role := self._role()) and not self._space.removed:
                self._engine.resume()
            if self._engine.has_work or self._engine.fault:
                self._woken.fire()
            if self._space.downloads.flowing:  # Each finished download is a change; take them in batches.
                await self._space.downloads.gather()

    def _role(self) -> tuple[bool, bool]:
        return self._space.removed, self._space.trust.receives_only

    async def _rescan_now_and_then(self, watcher: Watcher) -> None:
        last = trio.current_time()
        while True:
            await trio.sleep(_SCAN_EVERY_UNWATCHED)
            if (watcher.incomplete or trio.current_time() > last + _SCAN_EVERY) and not self._engine.has_work:
                last = trio.current_time()
                self._engine.hint(b"")
            self._engine.poke()
            self._woken.fire()

    async def _trim_after_bulk_work(self) -> None:
        for _ in range(10):  # Sending, the checkpoint and the snapshot follow the last record.
            await trio.sleep(1)
            trim_heap()

    def _take_events(self) -> None:
        for path, change in self._watcher.read() if self._watcher else ():
            self._engine.hint(path, change)

    def close(self) -> None:
        self._is_closed = True
        self._stepped.fire()
        self._engine.close()

    # For those who wait for the engine.

    @property
    def sees_all_changes(self) -> bool:
        return self._watcher is not None and not self._watcher.incomplete

    def problems(self) -> list[str]:
        if self._watcher and self._watcher.incomplete:
            return [
                f"inotify's limits are used up, so changes are found every {_SCAN_EVERY_UNWATCHED:.0f} s; "
                "raise fs.inotify.max_user_watches and max_user_instances with sysctl"
            ]
        return []

    def wake(self) -> None:
        self._woken.fire()

    async def wait_until(self, is_done: Callable[[], bool], rescan: bool) -> None:
        """Raises RametError if the folder is unusable, or the space is closed meanwhile."""
        self._take_events()
        steps = self._engine.steps
        self._engine.hurry(rescan)
        self._woken.fire()
        while self._engine.steps == steps:
            await self.next_step(check=False)
        while not is_done() or self._engine.fault:
            await self.next_step()

    async def next_step(self, check: bool = True) -> None:
        if self._is_closed:
            raise RametError(f"this device has stopped syncing {self._space.name}")
        if check and self._engine.fault:
            raise RametError(self._engine.fault)
        if self._space.replica.needs_replay:
            await self._space.upkeep.rebuilt()  # No step is taken meanwhile, and it may fail.
        else:
            await self._stepped.wait_past(self._stepped.count)
