"""How long the notes engine waits for a save to end, and how long it works at a stretch."""

from collections.abc import Callable, Iterator

from ramet.daemon.engine.pace import FOLDER_SLICE_SECONDS, Slice

GRACE = 2.5
"""Seconds in which a file that vanished or was cut short may turn out to have been saved."""
STEPS_AT_ONCE = 4096


def time_slice(now: Callable[[], float], most: int) -> Iterator[None]:
    """Yields until this step has had its share of the event loop."""
    return Slice(now, FOLDER_SLICE_SECONDS).steps(most)


def exhausts(now: Callable[[], float], steps: Iterator[None]) -> bool:
    """Take a slice's worth of steps. Returns whether they were the last."""
    return any(next(steps, True) for _ in time_slice(now, STEPS_AT_ONCE))
