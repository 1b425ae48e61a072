"""Keeping Python's cycle collector from holding up the work."""

import contextlib
import gc
from collections.abc import Iterator

_YOUNG_PER_FULL = 350


def collect_rarely() -> None:
    """Reference counts free nearly all. The young generations stay small, since collecting stops the loop."""
    gc.set_threshold(20_000, 2, _YOUNG_PER_FULL)


def collect_young() -> None:
    """Call often in bulk work. Python counts objects made less those freed, so it misses that work which
    replaces them has piled up young ones, and then collects a great many at once.
    """
    gc.collect(1)
    first, second, full = gc.get_threshold()
    # This call must not bring a full collection nearer.
    gc.set_threshold(first, second, min(full + 1, gc.get_count()[2] + _YOUNG_PER_FULL))


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Bulk decoding makes many objects and no cycles, so looking for cycles meanwhile is wasted."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def room_for(objects: int) -> Iterator[None]:
    """Put off collecting, for work that holds so many objects and then frees them. The block may await."""
    gc.set_threshold(gc.get_threshold()[0] + objects)
    try:
        yield
    finally:
        gc.set_threshold(gc.get_threshold()[0] - objects)
