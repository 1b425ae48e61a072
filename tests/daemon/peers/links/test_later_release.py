"""Real connections to a device that speaks a later version of the protocol."""

import os

import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.cli.spaces.status import _describe
from ramet.daemon.host.methods.wait import wait
from ramet.daemon.release import RELEASE
from ramet.protocol import requests
from ramet.protocol.wire import pack
from tests.daemon.peers.hosts import until
from tests.daemon.peers.later_release import signed_later, speak_later
from tests.daemon.peers.links.test_bad_peers import STRANGER, answers, connected, still_syncs


def peers(host):
    return {peer["name"]: peer for peer in host.daemon.status()["spaces"][0]["peers"]}


async def test_a_later_release_pairs_and_syncs_over_one_connection(lan, monkeypatch):
    speak_later(monkeypatch)
    a, b = await lan.sharing()
    await still_syncs(a, b)
    sessions = a.network.sessions()
    await still_syncs(b, a)
    (ref,) = a.put(os.urandom(3 << 20))
    await until(lambda: b.space.blobs.has(ref))
    assert (await a.network.ask(a.space, b.key, "question"))[:2] == [a.key, "question"]
    await until(lambda: peers(a)["b"]["in_sync"] and peers(b)["a"]["in_sync"])
    assert a.network.sessions() == sessions and not a.problems() and not b.problems()
    assert peers(a)["b"]["release"] == "9.0 [2J"

    # History that it has to ask for, and a removal with its new key.
    c = await lan.start("c")
    await c.join(a)
    await until(lambda: c.read(b"t") == a.read(b"t"))
    a.space.trust.remove(b.key)
    a.space.trust_changed()
    await still_syncs(a, c)
    await until(lambda: b.space.removed)


async def test_unknown_purposes_and_requests_are_refused_singly(lan):
    a, b = await lan.sharing()
    ref = a.space.blobs.put_bytes(b"content", "file")
    async with connected(a, b.daemon.device.identity) as connection:
        assert await answers(connection, pack([99, a.space.id]), b"\xc1") == ([], requests.UNKNOWN_PURPOSE)
        blobs = connection.open(3)
        unknown, known = pack({"later": 1}), requests.request_for([(ref, -3), (ref, 0)])
        blobs.send(pack([requests.BLOBS, a.space.id]), unknown, known)
        assert [await blobs.receive(), await blobs.receive()] == [b"", b"content"]


async def test_an_unknown_statement_is_stored_and_passed_on(lan):
    a, b, c = await lan.sharing("abc")
    await c.stop()
    raw = signed_later(a.daemon.device.identity, 0, a.space.id, "rename", "other name")
    a.space.receive_statements([raw])
    await until(lambda: raw in b.space.trust.statements())
    await a.stop()
    await b.stop()
    await b.start(b.network.port)
    await c.start(c.network.port)
    await until(lambda: c.space.trust.unknown_authors() == ["a"])
    await still_syncs(b, c)
    c.space.trust.remove(a.key)
    assert raw in c.space.trust.statements() and not c.space.trust.unknown_authors()


@pytest.mark.parametrize("what", ["frame", "statement"])
async def test_what_is_too_new_to_read_is_named_on_both_devices_and_the_link_stays(lan, what):
    a, b = await lan.sharing()
    await still_syncs(a, b)
    (link,) = a.space.gossip.links.values()
    if what == "frame":
        link.outbox.append(b"\x7f" + bytes(200))
    else:
        a.space.trust.statements().append(b"\x7f" + bytes(200))
    await still_syncs(a, b)
    (problem,) = await until(b.problems)
    assert problem.startswith("cannot read all that a sends: ") and problem.endswith("upgrade this device")
    assert "upgrade" in await until(lambda: link.reason)
    await still_syncs(b, a)
    assert list(a.space.gossip.links.values()) == [link]
    assert not peers(a)["b"]["in_sync"] and not peers(b)["a"]["in_sync"]
    with pytest.raises(RametError, match="upgrade this device"):
        await b.invoke(wait, timeout=0)


async def test_a_peers_release_is_remembered_and_told_to_no_stranger(lan):
    a, b = await lan.sharing()
    await until(lambda: peers(a)["b"]["release"] == RELEASE)
    await b.stop()
    await a.stop()
    await a.start()
    first, *_, last = _describe(a.daemon.status())
    assert first.startswith(f"a, ramet {RELEASE}, listening on ")
    assert last.split()[:5] == ["b", "not", "connected", "ramet", RELEASE]
    async with connected(a, STRANGER) as connection:
        assert await answers(connection, pack([requests.ADDRESSES, a.space.id])) == ([], requests.NOT_SHARED)
        assert not connection.offered
