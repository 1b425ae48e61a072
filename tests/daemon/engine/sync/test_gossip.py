import functools
import itertools
import os

import pytest

from ramet.daemon.engine.sync_status import status_of
from ramet.protocol.gossip.messages import BUSY, Update, decode
from ramet.protocol.wire import ProtocolError
from tests.rig import CausalKind, Device, link, meet, run_once, settle

KINDS = ["causal", "unordered", "windowed"]


def devices(count, kind="causal"):
    first = Device("a").found(kind)
    group = [first, *(Device(name).join(first) for name in "bcdefgh"[: count - 1])]
    for other in group[1:]:
        meet(first, other)
    return group


def frames_sent(*group):
    updates = [decode(message) for device in group for message in device.sent]
    return [frame for update in updates if isinstance(update, Update) for frame in update.frames]


@pytest.mark.parametrize("kind", KINDS)
def test_writes_made_apart_reach_both_and_outlast_a_restart(kind):
    a, b = devices(2, kind)
    a.write(b"x", "from a")
    b.write(b"y", "from b")
    meet(a, b)
    assert a.values == b.start().values == b.restart().values == {b"x": "from a", b"y": "from b"}


def test_a_new_frame_is_pushed_in_the_first_message():
    a, b = devices(2)
    link(a, b)
    settle(a, b)
    a.sent.clear()
    a.write(b"x", "now")
    run_once(a)
    assert b.values == {b"x": "now"} and len(a.sent) == 1


def write_in_a_hurry(author, others):
    """Returns the messages that left during the commit, by peer. The state did not have the op by then."""
    early = {}

    def send(peer, poll):
        (segment,) = author.space.replica.log.disk.files.values()
        assert b"x" not in author.values and segment.durable and not segment.unsynced
        early[peer] = poll(peer.id)

    for other in others:
        link(author, other)
        author.space.links.senders[other.id] = functools.partial(send, other)
    settle(author, *others)
    author.sent.clear()
    with author.space.commit(hurry=True) as mint:
        mint(b"x", "now")
    return early


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_hurried_frame_claims_nothing_and_the_digest_follows_once(is_answered):
    a, b = devices(2)
    (message,) = write_in_a_hurry(a, [b])[b]
    assert decode(message).condition == BUSY and not run_once(a)
    b.space.links.on_message(a.id, message)
    assert b.values == {b"x": "now"} and not b.space.links.in_sync(b.space.gossip.links[a.id])
    if is_answered:
        run_once(b)
    else:
        a.clock.advance(0.03)
    run_once(a)
    assert b.space.links.in_sync(b.space.gossip.links[a.id])
    settle(a, b)
    assert len(a.sent) == 1 and not frames_sent(a)


def test_an_author_with_many_links_sends_one_message_to_each():
    a, *others = devices(5)
    assert not any(write_in_a_hurry(a, others).values())
    run_once(a)
    assert len(a.sent) == 4 and all(other.values == {b"x": "now"} for other in others)


@pytest.mark.parametrize("kind", KINDS)
def test_frames_are_relayed_along_a_chain(kind):
    group = devices(5, kind)
    for pair in itertools.pairwise(group):
        link(*pair)
    settle(*group)
    group[0].write(b"x", 1)
    group[-1].write(b"y", 2)
    settle(*group)
    for device in group:
        assert device.values == {b"x": 1, b"y": 2}
        assert all(peer["in_sync"] == peer["connected"] for peer in status_of(device.space)["peers"])


def test_a_frame_reaches_each_device_of_a_full_mesh_once():
    group = devices(7)
    for pair in itertools.combinations(group, 2):
        link(*pair)
    settle(*group)
    for device in group:
        device.write(device.name.encode(), "hello")
    settle(*group)
    assert all(len(device.values) == 7 for device in group)
    assert len(frames_sent(*group)) == 7 * 6


def test_a_frame_waits_for_the_one_that_it_builds_on():
    a, b, c = devices(3)
    c.space.receive_statements(a.space.trust.statements())
    a.write(b"x", "first")
    meet(a, b)
    b.write(b"x", "second")
    first, second = b.space.replica.frames(c.space.replica.missing(b.space.replica.vector))
    assert c.space.receive([second]) == [second] and c.values == {}
    assert c.space.receive([second, first]) == []
    assert c.space.replica.state.applied == ["first", "second"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_commit_of_many_frames_applies_only_when_whole(kind):
    a, b = devices(2, kind)
    with a.space.commit() as mint:
        for number in range(30):
            mint(b"%d" % number, os.urandom(40_000))
    *early, last = a.space.replica.frames(b.space.replica.missing(a.space.replica.vector))
    assert len(early) > 5 and b.space.receive(early) == []
    assert b.values == b.start().values == {}
    b.space.receive([last])
    assert b.values == a.values and len(b.space.replica.state.applied) == 30


def test_a_reconnect_with_nothing_to_say_is_small_after_a_thousand_runs():
    a, b = devices(2)
    for run in range(1000):
        a.restart().write(b"x", run)
    meet(a, b)
    assert len(b.space.replica.vector) == 1000
    a.sent.clear(), b.sent.clear()
    meet(a.restart(), b.restart())
    assert sum(map(len, a.sent + b.sent)) < 1000


def test_a_clone_and_its_original_never_share_a_sequence_number():
    a, b = devices(2)
    a.write(b"old", 0)
    clone = Device("a", a.disk.copy(), identity=a.identity, make_kind=a.make_kind).start()
    a.write(b"x", 1)
    clone.write(b"y", 2)
    for pair in [(a, b), (clone, b), (a, b)]:
        meet(*pair)
    assert a.values == clone.values == {b"old": 0, b"x": 1, b"y": 2}


@pytest.mark.parametrize("skew", [-26 * 365 * 86400, 365 * 86400])
def test_an_edit_made_after_seeing_another_supersedes_it_whatever_the_clocks(skew):
    a, b = devices(2)
    a.clock.offset += skew
    for turn, (writer, other) in enumerate([(a, b), (b, a), (a, b)]):
        writer.start().write(b"x", turn)
        meet(writer, other)
        assert a.values == b.values == {b"x": turn}


def test_a_small_window_does_not_trim_a_big_one():
    a, small, big = devices(3, "windowed")
    for number in range(10):
        a.write(b"%d" % number, number)
    meet(a, small)
    (writer,) = a.space.replica.vector
    small.space.replica.raise_floors({writer: 7})
    meet(small, big)
    assert big.space.replica.held(writer) == [(8, 10)]
    meet(a, big)
    meet(big, small)
    assert big.space.replica.held(writer) == [(1, 10)]
    assert small.space.replica.held(writer) == [(8, 10)]


def test_a_forged_frame_is_refused_and_nothing_is_stored():
    a, b = devices(2)
    link(a, b)
    settle(a, b)
    a.write(b"x", "true")
    (message,) = a.space.links.poll(b.id)
    (frame,) = decode(message).frames
    with pytest.raises(ProtocolError, match="forged"):
        b.space.links.on_message(a.id, message.replace(frame, frame[:-1] + bytes([frame[-1] ^ 1])))
    assert b.space.replica.vector == {}


def test_a_peer_that_never_answers_holds_nobody_up():
    a, mute, c = devices(3)
    a.write(b"x", 1)
    meet(a, mute)
    link(mute, c)
    while c.space.gossip.links[mute.id].asked is None:
        run_once(mute), run_once(c)
    link(a, c)
    settle(a, c)
    assert c.values == {b"x": 1} and c.space.links.in_sync(c.space.gossip.links[a.id])


def test_the_same_ops_with_another_state_are_noticed_and_healed():
    a, b = devices(2)
    a.write(b"x", "right")
    meet(a, b)
    b.space.replica.state.values[b"x"][1] = "wrong"
    meet(a, b.restart())
    assert b.values == b.start().values == {b"x": "right"}
    assert not a.space.repairs


@pytest.mark.parametrize("honest", [True, False])
def test_a_newcomer_sees_a_snapshot_first_and_checks_it_against_the_ops(monkeypatch, honest):
    monkeypatch.setattr(CausalKind, "preview_pays", lambda kind, ops: ops >= 5)
    a = Device("a").found()
    for number in range(6):
        a.write(b"x", number)
    if not honest:
        a.space.replica.state.values[b"x"][1] = "wrong"
    b = Device("b").join(a)
    link(a, b)
    run_once(b), run_once(a)
    assert b.space.kind.previewed.values[b"x"][1] == (5 if honest else "wrong") and b.values == {}
    a.write(b"y", "later")
    settle(a, b)
    assert b.space.kind.previewed is None and b.values == a.values == {b"x": 5, b"y": "later"}
    assert any("snapshot disagreed" in repair for repair in b.space.repairs) != honest


def test_a_newcomer_is_joining_until_a_peer_with_history_has_no_more():
    a = Device("a").found()
    a.write(b"x", 1)
    b, c = Device("b").join(a), Device("c").join(a)
    b.space.receive_statements(a.space.trust.statements())
    meet(b, c)
    assert b.start().space.joining and c.space.joining
    meet(a, b)
    assert not b.start().space.joining


@pytest.mark.parametrize(("ops", "previewed"), [(9_000, False), (11_000, True)])
def test_a_snapshot_goes_by_the_ops_to_apply_however_few_frames_hold_them(ops, previewed):
    a = Device("a").found("unordered")
    with a.space.commit() as mint:
        for number in range(ops):
            mint(b"x", number)
    b = Device("b").join(a.restart())
    link(a, b)
    run_once(b), run_once(a)
    assert (b.space.kind.previewed is not None) == previewed
