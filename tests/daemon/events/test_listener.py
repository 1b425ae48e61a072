"""What is told, when, and how often, on a clock that jumps ahead."""

import types

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.engine.kind import Arrival
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.events import notifications
from ramet.daemon.events.listener import EVENTS, Listener, Sources
from tests.rig import Device


class OneSpace(Spaces):
    settings_for = kind_named = create = join = start_remotes = None


@pytest.fixture
def world():
    """A space whose `problems` and review `items` the test sets."""
    space, spaces = Device("a").found(settings={"path": "/notes"}).space, OneSpace()
    spaces._open[space.id] = space
    world = types.SimpleNamespace(problems=[], items={}, space=space, spaces=spaces)
    space.kind.items_to_review = lambda: world.items
    sources = Sources(spaces, lambda each: world.problems if each else [], space.private)
    world.listen = lambda: Listener(sources, "test", EVENTS, None)
    return world


async def told(listener, seconds):
    events = []
    with trio.move_on_after(seconds):
        while True:
            async with listener.next_event() as event:
                events.append(event)
    return events


async def test_a_problem_is_told_once_it_lasts_and_not_again_until_it_has_been_gone_a_while(
    world, autojump_clock
):
    listener = world.listen()
    for _ in range(5):
        world.problems = ["it comes and goes"]
        assert await told(listener, 40) == []
        world.problems = []
        assert await told(listener, 20) == []
    world.problems = ["it lacks 1 change; act", "a mass change is held: of 20 files"]
    assert [each["problems"] for each in await told(listener, 80)] == [["it lacks 1 change; act"]]
    world.problems = ["it lacks 1,200 changes; act"]
    assert await told(listener, 1000) == []
    for gap, again in (100, 0), (400, 1):
        world.problems = []
        await told(listener, gap)
        world.problems = ["it lacks 2 changes; act"]
        assert len(await told(listener, 100)) == again


async def test_a_restart_repeats_nothing_though_things_are_found_again_late(world, autojump_clock):
    world.problems, world.items = ["broken"], {b"1": b"a.md"}
    assert [each["event"] for each in await told(world.listen(), 80)] == ["review", "problem"]
    world.problems, world.items = [], {}
    listener = world.listen()
    assert await told(listener, 30) == []
    world.problems, world.items = ["broken"], {b"1": b"a.md", b"2": b"b.md"}
    assert [each["paths"] for each in await told(listener, 1000)] == [["/notes/b.md"]]


async def test_arrivals_are_gathered_and_outlast_a_stop(world, autojump_clock):
    listener = world.listen()
    swap = [(b"a", True, False), (b"parked", False, True), (b"parked", True, False), (b"b", False, True)]
    for arrival in swap:
        world.spaces.arrival_listeners[0](world.space, Arrival(*arrival))
    with trio.move_on_after(5):
        async with listener.next_event():
            await trio.sleep_forever()
    listener.close()
    (event,) = await told(world.listen(), 100)
    assert (event["paths"], event["deleted"]) == (["/notes/a", "/notes/b"], ["/notes/a"])
    assert await told(world.listen(), 100) == []


async def test_the_desktop_is_not_flooded_and_misses_nothing_before_its_service_is_up(
    world, autojump_clock, monkeypatch
):
    titles, up_at = [], trio.current_time() + 20

    async def show(title, body, replaces):
        if trio.current_time() < up_at:
            raise RametError("no service")
        assert replaces == len(titles)
        titles.append(title)
        return len(titles)

    monkeypatch.setattr(notifications, "show", show)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(notifications.keep_notifying, world.listen())
        for number in range(100):
            world.items[b"%d" % number] = b"a.md"
            world.spaces.changed.fire()
            await trio.sleep(1)
        await trio.sleep(600)
        nursery.cancel_scope.cancel()
    assert len(titles) == 6 and sum(int(title.split()[1]) for title in titles) == 100
