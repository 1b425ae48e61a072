import itertools
import random
from collections import Counter, deque

import pytest

from ramet.protocol.gossip.messages import Receipts, decode
from tests.daemon.engine.sync.test_gossip import devices
from tests.rig import link, run_once, settle, unlink


def mesh(count):
    group = devices(count)
    for device in group:
        device.clock = group[0].clock
        device.restart()
    for pair in itertools.combinations(group, 2):
        link(*pair)
    settle(*group)
    for device in group:
        device.sent.clear()
    return group


def all_in_sync(group):
    return all(each.space.links.in_sync(to) for each in group for to in each.space.gossip.links.values())


def test_an_edit_costs_three_messages_for_each_peer_and_all_know_of_it_at_once():
    group = mesh(7)
    for author in group[:3]:
        author.write(b"x", author.name)
        for device in group * 2:
            run_once(device)
        assert all_in_sync(group)
    settle(*group)
    kinds = Counter(type(decode(message)).__name__ for device in group for message in device.sent)
    assert kinds == {"Update": 3 * 2 * 6, "Receipts": 3 * 6}


def test_a_member_is_not_believed_about_the_frames_of_another():
    a, b, c, *_ = group = mesh(5)
    a.write(b"x", 1)
    for device in group:
        run_once(device)
    (message,) = a.space.links.poll(b.id)
    assert type(decode(message)) is Receipts
    b.space.links.on_message(c.id, message)
    assert sum(map(b.space.links.in_sync, b.space.gossip.links.values())) == 1
    b.space.links.on_message(a.id, message)
    assert all_in_sync([b])


def test_an_update_that_receipts_overtook_is_no_sign_of_another_state():
    a, b, c, *_ = group = mesh(5)
    c.space.announce_blobs()
    (overtaken,) = c.space.links.poll(b.id)
    settle(*group)
    a.write(b"x", 1)
    settle(*group)
    b.space.links.on_message(c.id, overtaken)
    assert not b.space.links.diverged_peers()
    settle(*group)
    assert all_in_sync(group)


@pytest.mark.parametrize("seed", range(12))
def test_slow_links_and_lost_receipts_mislead_nobody(seed):
    rng, group = random.Random(seed), mesh(6)
    wires = {pair: deque() for pair in itertools.permutations(group, 2)}
    speeds = {pair: rng.choice([0.02, 0.5, 1, 1, 1, 1]) for pair in wires}

    def turn(is_calm):
        group[0].clock.advance(0.2 if is_calm else rng.choice([0.001, 0.01]))
        for (one, other), wire in wires.items():
            one.space.tick()
            wire += one.space.links.poll(other.id)
            while wire and (is_calm or rng.random() < speeds[one, other]):
                message = wire.popleft()
                if type(decode(message)) is not Receipts or rng.random() < 0.8:
                    other.space.links.on_message(one.id, message)
                assert not other.space.links.diverged_peers()
                believed = other.space.gossip.links[one.id].vector or {}
                assert all(one.space.replica.vector.get(w, 0) >= seq for w, seq in believed.items())

    for number in range(8):
        rng.choice(group).write(b"x", number)
        if rng.random() < 0.2:
            rng.choice(group).space.announce_blobs()
        if rng.random() < 0.1:
            unlink(*(pair := rng.sample(group, 2)))
            link(*pair)
            wires[tuple(pair)].clear(), wires[tuple(pair[::-1])].clear()
        for _ in range(rng.choice([1, 4, 20])):
            turn(is_calm=False)
    for _ in range(12):
        turn(is_calm=True)
    assert all_in_sync(group)
    assert not any(one.space.links.poll(other.id) or wire for (one, other), wire in wires.items())
