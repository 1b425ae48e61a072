import os
import socket

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.peers.links import connections, session
from ramet.daemon.peers.links.connections import greeting_from
from ramet.daemon.peers.links.dialler import Route
from ramet.daemon.peers.transport import tls
from ramet.protocol import handshake
from tests.daemon.peers.hosts import until
from tests.daemon.peers.proxy import Proxy


def remove(remover, removed, space=None):
    space = space or remover.space
    space.trust.remove(removed.key)
    space.trust_changed()


def only_session(host, other):
    (found,) = host.network.sessions(other.key)
    return found


async def test_spaces_share_one_connection_and_others_stay_private(lan):
    a, b = await lan.sharing()
    second, private = a.found("second", "ticker"), a.found("private")
    at_b = await b.join(a, second)
    a.write(b"t", "second", second)
    a.write(b"t", "private", private)
    await until(lambda: b.read(b"t", at_b) == "second")
    assert len(only_session(a, b).linked()) == 2
    assert b.read(b"t") is None and not private.linked()


async def test_both_come_back_on_their_ports_and_find_each_other(lan):
    a, b = await lan.sharing()
    addresses = a.address, b.address
    for host in (a, b):
        await host.stop()
    for host in (b, a):
        await host.start()
    assert (a.address, b.address) == addresses
    await until(lambda: a.linked(b) and b.linked(a))


async def test_a_device_whose_port_was_taken_moves_and_is_remembered_there(lan):
    a, b = await lan.sharing()
    await b.stop()
    with socket.create_server(b.network.local.bound):
        await b.start()
        await until(lambda: a.linked(b) and b.network.local.bound in a.network.book.of(b.key))
    await a.stop()
    await a.start()
    assert b.network.local.bound in a.network.book.of(b.key)


async def test_reconnecting_writes_no_addresses_and_none_are_readable(lan):
    a, b = await lan.sharing()
    file = a.home.state_dir / "addresses"
    for _ in range(2):
        before = file.read_bytes()
        await b.stop()
        await a.stop()
        await b.start()
        await a.start()
        await until(lambda: a.linked(b) and only_session(a, b).claimed)
    assert file.read_bytes() == before and b"127.0.0.1" not in before


async def test_simultaneous_dials_leave_one_connection(lan, nursery):
    a, b = await lan.sharing()
    for round in range(10):
        old = {only_session(a, b), only_session(b, a)}
        for each in old:
            each.close()
        # The daemons dial again by themselves, so a look may never find them without a session.
        await until(lambda: old.isdisjoint([*a.network.sessions(), *b.network.sessions()]))  # noqa: B023
        for one, other in [(a, b), (b, a)] * 2:
            nursery.start_soon(one.network.connections.dial, Route(other.key, other.network.local.bound))
        a.write(b"round", round)
        await until(lambda: b.read(b"round") == round and a.linked(b) and b.linked(a))  # noqa: B023
        await until(lambda: only_session(a, b).rank == only_session(b, a).rank)


async def test_third_devices_learn_each_others_addresses(lan):
    a, b, c = await lan.sharing("abc")
    await until(lambda: b.linked(c) and c.linked(b))
    await a.stop()
    c.write(b"t", "direct")
    await until(lambda: b.read(b"t") == "direct")


async def test_a_device_that_was_away_hears_who_moved_meanwhile(lan):
    a, b, c = await lan.sharing("abc")
    await until(lambda: b.linked(c))
    await c.stop()
    await b.stop()
    with socket.create_server(b.network.local.bound):
        await b.start()
    await until(lambda: a.linked(b))
    await b.stop()
    await c.start()
    await until(lambda: b.network.local.bound in c.network.book.of(b.key))


async def test_a_newcomer_shows_its_admission_to_a_member_that_was_away(lan):
    a, b = await lan.sharing()
    await b.stop()
    c = await lan.start("c")
    await c.join(a)
    await until(lambda: b.network.local.bound in c.network.book.of(b.key))
    await a.stop()
    c.write(b"t", "from c")
    await b.start()
    await until(lambda: b.read(b"t") == "from c")


async def test_clones_sync_through_a_third_device_and_with_each_other(lan):
    a, b = await lan.sharing()
    twin = await lan.clone(b, "twin")
    assert twin.key == b.key
    b.write(b"b", 1)
    twin.write(b"twin", 2)
    await until(lambda: all(host.read(b"b") == 1 and host.read(b"twin") == 2 for host in (a, b, twin)))
    await until(lambda: b.linked(twin) and a.linked(b) and a.linked(twin))
    await a.stop()
    twin.write(b"twin", 3)
    await until(lambda: b.read(b"twin") == 3)


async def test_a_link_that_stalls_silently_is_replaced(lan, nursery, monkeypatch):
    monkeypatch.setattr(connections, "BEAT", 0.2)
    a, b = await lan.start("a"), await lan.start("b")
    a.found()
    proxy = await Proxy(a.network.port).start(nursery)
    await b.join(a, at=proxy.address)
    proxy.stall()
    a.write(b"t", "through")
    await until(lambda: b.read(b"t") == "through")


async def test_an_idle_link_stays_up(lan, monkeypatch):
    monkeypatch.setattr(connections, "BEAT", 0.05)
    a, b = await lan.sharing()
    before = only_session(a, b)
    await trio.sleep(0.5)
    assert only_session(a, b) is before


async def test_removal_closes_the_connection_and_tells_the_removed(lan):
    a, b = await lan.sharing()
    remove(a, b)
    a.write(b"secret", "after")
    await until(lambda: b.space.removed and not a.network.sessions() and not b.network.sessions())
    assert b.read(b"secret") is None


async def test_removal_from_one_space_leaves_the_others_linked(lan):
    a, b = await lan.sharing()
    second = a.found("second")
    at_b = await b.join(a, second)
    remove(a, b)
    await until(lambda: b.space.removed)
    a.write(b"t", 1, second)
    await until(lambda: b.read(b"t", at_b) == 1)
    assert only_session(a, b).linked() == [second]


async def test_a_device_removed_while_away_learns_it_and_nothing_else(lan):
    a, b = await lan.sharing()
    await b.stop()
    remove(a, b)
    a.write(b"secret", "after")
    await b.start()
    await until(lambda: b.space.removed)
    assert b.read(b"secret") is None and not a.space.linked()


async def test_a_readmitted_device_is_told_and_catches_up(lan):
    a, b = await lan.sharing()
    remove(a, b)
    await until(lambda: b.space.removed and not a.network.sessions())
    a.write(b"meanwhile", 1)
    a.space.trust.admit(a.space.trust.roster.cards[b.key])
    a.space.trust_changed()
    await until(lambda: b.read(b"meanwhile") == 1)


async def test_a_peer_that_left_is_named_in_status(lan, monkeypatch):
    monkeypatch.setattr(connections, "BEAT", 0.05)
    monkeypatch.setattr(session, "_RETRY", 0.05)
    a, b = await lan.sharing()
    await b.daemon.spaces.leave(b.space)
    await until(lambda: a.problems() == ["not syncing with b: it does not share this space any more"])
    await b.join(a)
    assert a.problems() == []


async def test_a_link_that_fails_comes_back_and_spares_the_other_spaces(lan, monkeypatch):
    monkeypatch.setattr(connections, "BEAT", 0.05)
    monkeypatch.setattr(session, "_RETRY", 0.05)
    a, b = await lan.sharing()
    await b.join(a, a.found("second"))
    before = only_session(b, a)

    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(b.space.replica, "receive", full)
        a.write(b"t", 1)
        await until(lambda: any("No space left" in problem for problem in b.problems()))
    await until(lambda: b.read(b"t") == 1 and not b.problems())
    assert only_session(b, a) is before


async def test_a_member_that_speaks_version_1_is_named_for_an_upgrade(lan, monkeypatch):
    a, b = await lan.sharing()
    await b.stop()
    with monkeypatch.context() as patch:
        patch.setattr(handshake, "VERSION", 1)
        socket = await tls.connect(a.network.local.bound, b.network.local.dialler_context)
        with socket:
            await socket.handshake()
            greeting = await greeting_from(socket, a.key)
            hello = greeting.hello(b.daemon.device.identity, b.network.local.new_endpoint(), handshake.SYNC)
            patch.undo()
            await socket.send_message(hello)
            (problem,) = await until(a.problems)
    assert problem.startswith("b speaks version 1") and problem.endswith("upgrade ramet on b")
    await b.start()
    await until(lambda: a.linked(b) and not a.problems())


async def test_questions_get_answers_refusals_and_an_error_when_the_link_goes(lan, nursery):
    a, b = await lan.sharing()
    large = os.urandom(5 << 20)
    assert await a.network.ask(a.space, b.key, large) == [a.key, large]
    with pytest.raises(RametError, match="no, thank you"):
        await a.network.ask(a.space, b.key, "refuse")
    nursery.start_soon(b.stop)
    with pytest.raises(RametError, match="b is not connected"):
        await a.network.ask(a.space, b.key, "ponder")
