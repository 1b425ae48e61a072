"""Blocking calls, on Trio's worker threads."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

import trio

from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space

T = TypeVar("T")
R = TypeVar("R")


class TrioThreads:
    """The daemon's `Threads`. The simulator has its own."""

    async def finish(self, call: Callable[[], R]) -> R:
        return await trio.to_thread.run_sync(call)

    async def beside(self, call: Callable[[], R], other: Callable[[], Awaitable[T]]) -> tuple[R, T]:
        finished: list[R] = []
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(trio.to_thread.run_sync, lambda: finished.append(call()))
                result = await other()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return finished.pop(), result

    async def pause(self) -> None:
        await breathe()

    async def rebuilt(self, space: Space) -> None:
        await space.upkeep.rebuilt()

    async def each(self, call: Callable[[T], R], items: Sequence[T], at_once: int) -> list[R]:
        """Raises the first failure by itself, once the calls under way have ended."""
        results: dict[int, R] = {}
        failures: list[Exception] = []
        queue = list(enumerate(items))[::-1]

        def drain() -> None:
            while queue and not failures:
                try:
                    index, item = queue.pop()
                except IndexError:
                    return
                results[index] = call(item)

        # A stalled server must not use up the threads that the rest of the daemon shares.
        limiter = trio.CapacityLimiter(max(at_once, 1))

        async def worker() -> None:
            try:
                await trio.to_thread.run_sync(drain, abandon_on_cancel=True, limiter=limiter)
            except Exception as error:
                failures.append(error)

        try:
            async with trio.open_nursery() as nursery:
                for _ in range(min(at_once, len(items))):
                    nursery.start_soon(worker)
        finally:
            queue.clear()
        if failures:
            raise failures[0]
        return [results[index] for index in range(len(items))]
