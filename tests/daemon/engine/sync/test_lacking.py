"""What each peer lacks, when it was last seen, and the warning for changes that have no copy."""

from types import SimpleNamespace

import pytest

from ramet.daemon.client.wording import peer_lag
from ramet.daemon.engine.sync_status import status_of
from tests.daemon.engine.sync.test_gossip import KINDS, devices
from tests.daemon.notes.desks import Desk, connect
from tests.rig import Device, compact, link, meet, settle

DAY = 86400


def peer(device, name="b"):
    (found,) = [each for each in status_of(device.space)["peers"] if each["name"] == name]
    return found


def problems(device):
    return status_of(device.space)["problems"]


def restart(device):
    device.space.links.store_last_seen(exactly=True)
    return device.restart()


@pytest.mark.parametrize("kind", KINDS)
def test_an_absent_peer_keeps_its_time_and_count_across_a_restart(kind):
    a, b = devices(2, kind)
    parted = peer(a)["last_seen"]
    assert peer(a)["lacks"] == 0 and parted == pytest.approx(a.clock.wall(), abs=60)
    a.clock.advance(3600)
    for number in range(3):
        a.write(b"x", number)
    assert (peer(restart(a))["lacks"], peer(a)["last_seen"]) == (3, parted)
    meet(a, b)
    assert peer(a)["lacks"] == 0 and peer(a)["last_seen"] >= parted + 3600


def test_each_change_of_a_commit_counts_and_compaction_adds_none():
    a, b = devices(2)
    with a.space.commit() as mint:
        for number in range(40):
            mint(b"x", number)
    assert peer(a)["lacks"] == status_of(a.space)["only_here"] == 40
    meet(a, b)
    a.clock.advance(DAY)
    compact(a.space, 0)
    a.clock.advance(2 * DAY)
    assert a.space.replica.checkout.bases and peer(a)["lacks"] == 0 and problems(a) == []


def test_a_long_backlog_is_counted_whole():
    a, _ = devices(2)
    for number in range(300):
        a.write(b"x", number)
    assert peer(a)["lacks"] == 300


def test_a_peer_has_its_own_changes_that_came_by_another_way():
    a, b, c = devices(3)
    b.write(b"x", "from b")
    meet(b, c)
    meet(a, c)
    a.clock.advance(2 * DAY)
    assert a.values == {b"x": "from b"} and peer(a)["lacks"] == 0 and problems(a) == []


def test_a_peer_has_what_its_own_changes_followed():
    a, b, c = devices(3)
    for number in range(5):
        a.write(b"x", number)
    meet(a, c)
    c.write(b"y", "from c")
    meet(c, b)
    for number in range(3):
        b.write(b"z", number)
    meet(b, c)
    a.write(b"x", "not passed on")
    meet(a, c)
    assert peer(a)["lacks"] == peer(restart(a))["lacks"] == 1
    assert peer_lag(peer(a)).startswith("lacks at most 1 change, last seen")


def test_a_link_that_fell_silent_was_last_seen_when_it_spoke():
    a, b = devices(2)
    link(a, b)
    settle(a, b)
    spoke = a.clock.wall()
    a.clock.advance(8 * 3600)
    a.space.links.down(a.space.linked()[0], silent_for=8 * 3600)
    assert peer(a)["last_seen"] == spoke


@pytest.mark.parametrize("kind", KINDS)
def test_changes_with_no_copy_for_a_day_are_a_problem_until_any_peer_has_them(kind):
    a, b, _ = devices(3, kind)
    a.clock.advance(5 * DAY)
    a.write(b"x", "old")
    a.clock.advance(DAY - 60)
    a.write(b"y", "new")
    assert problems(restart(a)) == []
    a.clock.advance(120)
    assert problems(a)[0].startswith("only this device has 2 changes, the oldest for 1 day;")
    b.clock.advance(a.clock.wall() - b.clock.wall())
    meet(a, b)
    assert problems(restart(a)) == [] and peer(a, "c")["lacks"] == 2


async def test_a_peer_that_ignores_an_attachment_is_no_copy_of_it(tmp_path):
    a = Desk(tmp_path, "a")
    b, c = (Desk(tmp_path, name, a.clock) for name in "bc")
    connect(a, b, c)
    b.space.change_settings(ignore=["*.mov"])
    b.engine.hint(b"")
    for name in "trip.mov", "map.bin":
        a.write(name, name.encode() + bytes(50_000))
    a.run(3)
    meet(a, b)
    a.space.kind._left_out._peers = SimpleNamespace(ask=b.space.kind.answer)
    await a.space.kind.ask_what_is_left_out(b.identity.public_key)
    assert problems(a) == [] and status_of(a.space)["only_here"] == 1
    a.clock.advance(DAY)
    restart(a)
    a.run(3)
    (warning,) = problems(a)
    assert warning.startswith("only this device is known to have trip.mov, ignored on b;")
    meet(a, c)
    assert problems(a) == []
    for desk in a, b, c:
        desk.unwatch()


def test_a_space_with_no_other_device_is_told_how_to_get_a_copy():
    a = Device("a").found()
    a.write(b"x", 1)
    a.clock.advance(DAY + 1)
    assert "`ramet invite " in problems(a)[0]


def test_a_lost_record_gives_no_count_and_no_false_alarm():
    a, b = devices(2)
    a.write(b"x", 1)
    meet(a, b)
    a.clock.advance(2 * DAY)
    a.space.private.write("last-seen", "not a record")
    assert (peer(a.restart())["lacks"], peer(a)["last_seen"], problems(a)) == (None, None, [])
