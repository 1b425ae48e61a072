"""When a subscriber hears of a change, by a clock that jumps."""

import itertools
from types import SimpleNamespace

import pytest
import trio

from ramet.daemon.host.methods.spaces import subscribe
from tests.rig import Device


@pytest.fixture
async def watched(nursery):
    """A function that sets whether a space is busy, and the time and `busy` of each event. It starts busy."""
    space, events, numbers = Device("a").found().space, [], itertools.count()
    spaces = SimpleNamespace(values=lambda: [space], changed=space.gossiped)

    def set_busy(busy):
        space.kind.busy = lambda: busy
        space.settled()

    def read_status():
        return {"spaces": [{"busy": space.busy()}], "progress": next(numbers)}

    async def emit(status):
        events.append((round(trio.current_time(), 3), status["spaces"][0]["busy"]))

    set_busy(True)
    nursery.start_soon(lambda: subscribe(spaces, read_status, emit=emit))
    return set_busy, events


async def test_the_end_of_work_is_told_at_once(watched, autojump_clock):
    set_busy, events = watched
    await trio.sleep(0.13)
    set_busy(False)
    await trio.sleep(1)
    assert events == [(0, True), (0.1, True), (0.13, False)]


async def test_work_that_keeps_starting_and_ending_brings_ten_events_a_second(watched, autojump_clock):
    set_busy, events = watched
    for step in range(3000):
        set_busy(step % 3 > 0)
        await trio.sleep(0.001)
    assert 29 <= len(events) <= 32
