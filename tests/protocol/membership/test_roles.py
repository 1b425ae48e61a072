"""Receive-only seats: they get every key, and nothing that they sign counts."""

import itertools
import os

import pytest

from ramet.crdt.errors import RametError
from ramet.protocol.membership import card_of
from ramet.protocol.membership.paper import admit_by_phrase
from ramet.protocol.membership.statement import RECEIVE_ONLY_TERM, Admission, Removal, Seat, parse
from ramet.protocol.wire import pack
from ramet.storage.crypto.keys import Identity
from ramet.storage.errors import DamagedError
from tests.protocol.membership.party import gossip, group


def test_it_reads_on_through_key_turns_until_it_is_removed():
    a, b, r = group("abr")
    a.trust.change_role(r.key, True)
    a.remove(b)
    gossip(a, r)
    assert r.trust.receives_only and r.can_read(a) and r.trust.digest() == a.trust.digest()
    assert a.trust.signer(r.writer, 1) is None
    a.remove(r)
    gossip(a, r)
    assert a.members == "a" and not r.can_read(a)


def test_nothing_that_it_signs_on_any_seat_admits_or_lifts():
    a, b, r = group("abr")
    a.trust.change_role(r.key, True)
    gossip(a, b, r)
    stranger = card_of(Identity(os.urandom(32)), "s")
    for act in (
        lambda: r.trust.admit(stranger),
        lambda: r.trust.change_role(r.key, False),
        lambda: r.remove(b),
    ):
        with pytest.raises(RametError, match="receive-only"):
            act()
    for body in (
        Admission(stranger, 0),
        Admission(r.card, 1, RECEIVE_ONLY_TERM),
        Removal(Seat(b.key, 0), {}, []),
    ):
        for term in (0, 1):
            b.trust.receive([r.forge(body, term)])
    signed = b"\2" + pack([a.trust.space_id, [r.key, RECEIVE_ONLY_TERM], "admit", stranger, 0])
    with pytest.raises(DamagedError):
        b.trust.receive([signed + r.identity.sign("statement", signed)])
    gossip(a, b)
    assert a.members == b.members == "abr" and b.trust.roster.receives_only(r.key)


@pytest.mark.parametrize("changes", [[True], [True, False], [True, False, True]])
def test_a_removal_beats_changes_of_role_that_were_made_unaware_of_it(changes):
    for order in itertools.permutations(range(3)):
        *parties, r = a, b, _, _ = group("abcr")
        a.remove(r)
        for receive_only in changes:
            b.trust.change_role(r.key, receive_only)
        gossip(*(parties[index] for index in order), r)
        assert {party.members for party in parties} == {"abc"}
        assert not any(map(r.can_read, parties))


def test_two_devices_may_set_the_same_limit_apart():
    a, b, r = group("abr")
    for party in (a, b):
        party.trust.change_role(r.key, True)
    gossip(a, b, r)
    assert a.members == "abr" and r.trust.receives_only and r.can_read(a) and r.can_read(b)


def test_two_devices_that_limit_each_other_say_so_unless_a_third_settles_it():
    a, b, c = group("abc")
    a.trust.change_role(b.key, True)
    b.trust.change_role(a.key, True)
    gossip(a, b)
    assert (a.trust.rivals(), b.trust.rivals()) == (["b"], ["a"])
    gossip(a, b, c)
    assert not any(each.trust.roster.may_write(each.key) or each.trust.rivals() for each in (a, b))
    c.trust.admit(a.card)
    c.trust.sealing_key()
    gossip(a, b, c)
    assert a.trust.digest() == b.trust.digest() == c.trust.digest() and a.can_read(c) and b.can_read(c)


def test_a_phrase_lifts_the_limit_unless_the_device_had_seen_it():
    a, r = group("ar")
    seen, unseen = Identity(os.urandom(32)), Identity(os.urandom(32))
    for phrase in (seen, unseen):
        a.trust.admit(card_of(phrase, "p", paper=True))
    a.trust.receive(admit_by_phrase(a.trust.statements(), seen, r.card))
    a.trust.change_role(r.key, True)
    gossip(a, r)
    with pytest.raises(RametError, match="not a current phrase"):
        admit_by_phrase(r.trust.statements(), seen, r.card)
    r.trust.receive(admit_by_phrase(r.trust.statements(), unseen, r.card))
    gossip(a, r)
    assert a.trust.roster.may_write(r.key) and a.can_read(r)


def test_the_bytes_of_an_admission_with_a_role():
    a, r = group("ar")
    plain, limited = a.forge(Admission(r.card, 0)), a.forge(Admission(r.card, RECEIVE_ONLY_TERM, 0))
    assert (plain[0], plain[:-64].endswith(r.card.proof + b"\0")) == (1, True)
    assert (limited[0], limited[-70:-64].hex()) == (2, "ce8000000000")
    assert parse(limited).body.seat.receives_only
