"""Pairing and links through a helper that stands in for iroh, so no relay and no network is needed."""

import math
import os
import random
import signal
from pathlib import Path

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.peers import methods
from ramet.daemon.peers.discovery.address_book import REACHED
from ramet.daemon.peers.internet import tunnels
from ramet.daemon.peers.internet.meeting_points import MemberPoints, for_code
from ramet.daemon.peers.links import connections, session
from ramet.daemon.peers.pairing import joining
from ramet.daemon.peers.transport import tls
from ramet.protocol.handshake import Challenge, Endpoint
from ramet.protocol.pairing import MAX_GUESSES, REFUSAL, check_claim, claim_exchange
from ramet.protocol.pairing_code import Code
from ramet.protocol.wire import ProtocolError
from ramet.storage.crypto.keys import Identity
from tests.daemon.peers.hosts import until
from tests.daemon.peers.pairing.test_pairing import mistyped


@pytest.fixture
def relay(tmp_path, monkeypatch):
    monkeypatch.setattr(tunnels, "HELPER", "stand_in")
    monkeypatch.setattr(joining, "_SEARCH_SECONDS", 60)
    monkeypatch.setattr(joining, "_REDIAL_SECONDS", 0.2)
    monkeypatch.setattr(joining, "_GRACE_SECONDS", 0.3)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=":")
    (tmp_path / "relay").mkdir()
    return tmp_path / "relay"


def turn_on(relay, *hosts):
    for host in hosts:
        host.network.set_internet(True, str(relay))
    return hosts


def helpers(relay):
    def runs_there(process):
        try:
            return os.fsencode(relay) in (process / "cmdline").read_bytes().split(b"\0")
        except OSError:
            return False

    return [int(each.name) for each in Path("/proc").glob("[0-9]*") if runs_there(each)]


def ways(*hosts):
    spaces = (space for host in hosts for space in host.daemon.status()["spaces"])
    return [peer["connection"] for space in spaces for peer in space["peers"]]


async def part(*hosts):
    """Restart them with no address of each other."""
    for host in hosts:
        await host.stop()
    for host in hosts:
        (host.home.state_dir / "addresses").unlink(missing_ok=True)
        await host.start()


async def invited(lan, relay):
    a, b = turn_on(relay, await lan.start("a"), await lan.start("b"))
    a.found()
    return a, b, (await a.invoke(methods.invite))["code"]


async def connect_to(relay, point):
    with trio.socket.socket(trio.socket.AF_UNIX) as raw:
        folder = os.open(relay, os.O_RDONLY)
        await raw.connect(f"/proc/self/fd/{folder}/{point.secret}")
        os.close(folder)
        return raw.dup()


async def test_a_code_pairs_through_the_relay_and_tcp_takes_over_in_a_transfer(lan, relay):
    a, b, code = await invited(lan, relay)
    with pytest.raises(RametError, match="this device made that code"):
        await a.pair(code, None)
    await b.pair(code, None)
    await until(lambda: ways(a, b) == ["relayed"] * 2)
    refs = a.put(*(random.Random(n).randbytes(1 << 18) for n in range(40)))
    await until(lambda: b.space.kind.arrived)
    b.network.book.add(a.key, REACHED, [a.network.local.bound])
    b.network.dialler.look_again()
    for n in range(20):
        b.write(b"%d" % n, n)
        await trio.sleep(0.002)
    await until(lambda: ways(a, b) == ["local"] * 2 and all(map(b.space.blobs.has, refs)))
    await until(lambda: all(a.read(b"%d" % n) == n for n in range(20)))
    assert len(a.network.sessions()) == len(b.network.sessions()) == 1


async def test_guesses_are_counted_over_both_ways_in_and_junk_is_no_guess(lan, relay):
    a, b, code = await invited(lan, relay)
    point = for_code(Code.parse(code))
    assert point == for_code(Code.parse(mistyped(code)))
    await until((relay / point.secret).exists)
    for junk in [b"", b"GET / HTTP/1.1\r\n\r\n", bytes(5000)] * 2:
        with await connect_to(relay, point) as raw:
            await raw.send(junk)
    (invitation,) = a.network.inviting._invitations._open.values()
    for spent, at in enumerate([None, None, a.address], 1):
        with pytest.raises(RametError, match="wrong, used or expired"):
            await b.pair(mistyped(code), at)
        assert invitation.guesses_left == MAX_GUESSES - spent
    assert not a.network.inviting.open_codes()


async def test_a_relay_that_takes_either_side_learns_no_device_key(lan, relay, monkeypatch):
    a, b, code = await invited(lan, relay)
    # A device that once ran 0.1.0 shows its real key on the local network.
    monkeypatch.setattr(a.network.inviting, "_temporary", a.daemon.device.identity)
    point = for_code(Code.parse(code))
    await until((relay / point.secret).exists)
    with tls.TlsSocket(await connect_to(relay, point), tls.dialler_context(), tls.Tunnel(point)) as socket:
        await socket.handshake()
        assert socket.peer_key() != a.key and a.key not in await socket.receive_message()

    async def pose_as_inviter(listener):
        impostor = Identity(bytes(32))
        raw, _ = await listener.accept()
        with tls.TlsSocket(raw, tls.listener_context(impostor), tls.Tunnel(point)) as socket:
            await socket.handshake()
            challenge = Challenge(Endpoint(impostor.public_key, bytes(8), 0, 1))
            await socket.send_message(challenge.greeting)
            heard.extend([await socket.receive_message(), await socket.receive_message()])
            await socket.send_message(REFUSAL)

    heard = []
    monkeypatch.chdir(relay)
    os.unlink(point.secret)
    with trio.socket.socket(trio.socket.AF_UNIX) as listener:
        await listener.bind(point.secret)
        listener.listen()
        lan.nursery.start_soon(pose_as_inviter, listener)
        with pytest.raises(RametError, match="wrong, used or expired"):
            await b.pair(code, None)
    assert len(heard) == 2 and not any(b.key in message for message in heard)


def test_a_joiner_cannot_hand_in_the_card_of_another_device():
    joiner, other, keys = Identity(bytes(32)), Identity(b"o" * 32), (b"j" * 32, b"i" * 32)
    check_claim(joiner.public_key, *keys, claim_exchange(joiner, *keys))
    for claim in claim_exchange(joiner, *keys), claim_exchange(other, b"k" * 32, keys[1]):
        with pytest.raises(ProtocolError):
            check_claim(other.public_key, *keys, claim)


async def test_devices_paired_earlier_meet_and_outlive_their_helpers_until_it_is_turned_off(lan, relay):
    a, b = await lan.sharing()
    await part(a, b)
    turn_on(relay, a, b)
    await until(lambda: ways(a, b) == ["relayed"] * 2)
    killed = helpers(relay)
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    await until(lambda: "ended by signal 9" in str(a.daemon.status()["problems"]))
    a.write(b"later", 1)
    await until(lambda: b.read(b"later") == 1 and not a.daemon.status()["problems"])
    assert len(killed) == len(helpers(relay)) == 2
    for host in a, b:
        host.network.set_internet(False, None)
    await until(lambda: not helpers(relay) and ways(a, b) == [None] * 2)


async def test_a_tunnel_replaces_tcp_that_has_fallen_silent_before_it_is_given_up(lan, relay, monkeypatch):
    monkeypatch.setattr(connections, "BEAT", 0.3)
    monkeypatch.setattr(session, "_SILENT_BEATS", math.inf)
    a, b = turn_on(relay, *await lan.sharing())
    for host in a, b:
        monkeypatch.setattr(host.network, "addresses_of", lambda key: [])
        for each in host.network.sessions():
            monkeypatch.setattr(each._connection._tls, "send_nowait", lambda data: data[:0])
    a.write(b"lost on the way", 1)
    await until(lambda: b.read(b"lost on the way") == 1 and ways(a, b) == ["relayed"] * 2)


async def test_a_member_is_met_that_was_admitted_meanwhile(lan, relay):
    a, b = await lan.sharing()
    await until(lambda: not b.space.joining)
    await a.stop()
    c = await lan.start("c")
    await c.join(b)
    await until(lambda: not c.space.joining)
    await b.stop()
    turn_on(relay, await a.start(), c)
    await until(lambda: a.linked(c))


async def test_a_removed_device_knows_no_point_and_one_that_missed_the_removal_does(lan, relay):
    a, b, c = await lan.sharing("abc")
    await until(lambda: b.linked(c))
    known = {host: MemberPoints(host.daemon.device.identity, host.daemon.spaces) for host in (b, c)}
    a.space.trust.remove(c.key)
    own = MemberPoints(a.daemon.device.identity, a.daemon.spaces).own
    assert known[b].of_pair[a.key] in own
    assert not own & {*known[c].of_pair.values(), *known[c].of_space.values()}


async def test_the_helper_runs_only_while_needed_and_is_replaced_if_it_hangs(lan, relay, monkeypatch):
    monkeypatch.setattr(tunnels, "_LINGER", 0)
    (a,) = turn_on(relay, await lan.start("a"))
    a.found()
    await trio.sleep(0.2)
    assert not helpers(relay)
    await a.invoke(methods.invite)
    (first,) = await until(lambda: helpers(relay))
    monkeypatch.setattr(tunnels, "_SILENCE", 0.1)  # The stand-in has no heartbeat.
    await a.invoke(methods.invite)
    await until(lambda: set(helpers(relay)) - {first})
    await a.daemon.spaces.leave(a.space)
    await until(lambda: not helpers(relay) and not a.daemon.status()["problems"])
