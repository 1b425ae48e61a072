"""Log work goes last, so that a flood of records does not delay a note."""

import trio
from trio._core import wait_all_tasks_blocked  # public in trio.testing, which would load pytest

_LONGEST_WAIT = 0.02
_turn = trio.lowlevel.RunVar[trio.Lock | None]("logs turn", None)


async def give_way() -> None:
    """Return when no other task has work to do, or after a short while. Callers go one at a time.

    A plain checkpoint would put one step of ours between every two of another task's.
    """
    if (turn := _turn.get()) is None:
        _turn.set(turn := trio.Lock())
    async with turn:
        with trio.move_on_after(_LONGEST_WAIT):
            await wait_all_tasks_blocked()
