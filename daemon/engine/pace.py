"""Long work is done in slices, so that a flood of records or a long command does not delay a note.

A `Slice` is the one time budget. Code that cannot await loops over `Slice.steps` and then returns to its
caller. Async code calls `breathe`, which gives way to other tasks whenever a slice is over.
"""

import time
from collections.abc import Callable, Iterator

import trio

from ramet.storage.steps import Steps, T

SLICE_SECONDS = 0.005
FOLDER_SLICE_SECONDS = 0.015
"""Work on a notes folder gets longer slices, since a slice may end in a commit or a sync to disk."""
_LONGEST_WAIT = 0.02


class Slice:
    """The time that long work may hold the event loop, from now. `now` may be a simulator's clock."""

    __slots__ = "_end", "_now"

    def __init__(self, now: Callable[[], float], seconds: float = SLICE_SECONDS) -> None:
        self._now = now
        self._end = now() + seconds

    def is_over(self) -> bool:
        return self._now() >= self._end

    def steps(self, most: int) -> Iterator[None]:
        """Yields at least once, and until time is up. `most` ends the slice on a clock that stands still."""
        for _ in range(most):
            yield
            if self.is_over():
                return


# All async callers share one slice, so that many of them together hold the loop no longer than one.
_shared_slice = Slice(time.monotonic, 0)
_turn = trio.lowlevel.RunVar[trio.Lock | None]("turn to give way", None)


class _Watch(trio.abc.Instrument):
    """Notices a step of any task but the one that made it."""

    def __init__(self) -> None:
        self._watcher = trio.lowlevel.current_task()
        self.others_ran = True

    def before_task_step(self, task: trio.lowlevel.Task) -> None:
        self.others_ran |= task is not self._watcher


async def give_way() -> None:
    """Return when no other task has work to do, or after a short while. Callers go one at a time.

    A plain checkpoint would put one step of ours between every two of another task's.
    `trio.testing` has a wait for this, but importing it loads pytest.
    """
    if (turn := _turn.get()) is None:
        _turn.set(turn := trio.Lock())
    async with turn:
        watch = _Watch()
        trio.lowlevel.add_instrument(watch)
        try:
            with trio.move_on_after(_LONGEST_WAIT):
                while watch.others_ran:
                    watch.others_ran = False
                    # Trio runs a round's tasks in any order, so it takes two to span a whole round.
                    await trio.lowlevel.checkpoint()
                    await trio.lowlevel.checkpoint()
        finally:
            trio.lowlevel.remove_instrument(watch)


def slice_is_over() -> bool:
    """Whether `breathe` would give way. For async code that cannot await just now, as inside a commit."""
    return _shared_slice.is_over()


async def breathe() -> None:
    """Call at each step of a long loop. It gives way every few milliseconds, and is otherwise nearly free."""
    global _shared_slice
    if _shared_slice.is_over():
        await give_way()
        _shared_slice = Slice(time.monotonic)


async def in_slices(steps: Steps[T]) -> T:
    """Like `finish`, but it breathes between steps."""
    try:
        while True:
            next(steps)
            if _shared_slice.is_over():
                await breathe()
    except StopIteration as end:
        result: T = end.value
        return result
