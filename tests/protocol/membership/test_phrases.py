"""A phrase goes with any device that it was typed on."""

import os
from unittest import mock

import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.engine.stored.trust import Trust
from ramet.protocol.membership import card_of
from ramet.protocol.membership.member import Member
from ramet.protocol.membership.paper import admit_by_phrase
from ramet.protocol.membership.statement import Grant, Removal, Seat, parse
from ramet.storage.crypto.keys import Identity
from tests.protocol.membership.party import Party, gossip, group
from tests.sim.disk import FakeDisk


def make_phrase(party, name):
    phrase = Identity(os.urandom(32))
    party.trust.admit(card_of(phrase, name, paper=True))
    return phrase


def recovered(name, phrase, source):
    party = Party(name)
    party.disk = FakeDisk()
    statements = admit_by_phrase(source.trust.statements(), phrase, party.card)
    party.trust = Trust.open(party.disk, party.identity, statements)
    party.trust.attach(party, is_newcomer=False)
    return party


def type_on(party, phrase, subject):
    party.trust.receive(admit_by_phrase(party.trust.statements(), phrase, subject.card, party.key))


def reads(phrase, party):
    key = party.trust.sealing_key()
    return key.id in Member(phrase, list(map(parse, party.trust.statements()))).keyring.keys


def test_the_phrase_of_a_recovered_device_is_never_given_the_next_key():
    (a,) = group("a")
    used, spare = make_phrase(a, "P"), make_phrase(a, "Q")
    d, e = recovered("d", used, a), recovered("e", used, a)
    gossip(a, d, e)
    before = len(a.trust.statements())
    a.remove(d)
    gossip(a, e)
    assert a.members == e.members == "Qae" and reads(spare, a) and not reads(used, a) and not reads(used, e)
    grants = [each.body for each in map(parse, a.trust.statements()[before:]) if type(each.body) is Grant]
    assert grants and not any(used.tag in grant.wraps for grant in grants)
    with pytest.raises(RametError, match="not a current phrase"):
        recovered("x", used, a)


def test_every_phrase_typed_there_goes_whomever_it_admitted():
    a, b, d = group("abd")
    phrases = [make_phrase(a, name) for name in "PQRS"]
    a.remove(b), a.remove(d)
    d.hear(a)
    for phrase, subject in zip(phrases, [d, b, a], strict=False):
        type_on(d, phrase, subject)
    gossip(a, b, d)
    assert a.members == "PQRSabd"
    a.remove(d)
    assert a.members == "Sab" and [reads(each, a) for each in phrases] == [False, False, False, True]


def test_a_phrase_that_was_typed_apart_from_the_removal_goes_once_that_is_known():
    a, b, d = group("abd")
    phrase = make_phrase(a, "P")
    gossip(a, b, d)
    type_on(d, phrase, d)
    b.hear(d)
    a.remove(d)
    assert reads(phrase, a)
    gossip(a, b)
    assert a.members == b.members == "ab" and not reads(phrase, a) and not reads(phrase, b)


def test_an_upgrade_revokes_the_phrase_of_a_device_that_was_removed_before():
    (a,) = group("a")
    phrase = make_phrase(a, "P")
    a.hear(d := recovered("d", phrase, a))
    with mock.patch.object(Member, "settle"):
        a.trust.receive([a.forge(Removal(Seat(d.key, 0), {}, []))])
    assert reads(phrase, a)
    assert a.trust.settle() and not reads(phrase, a)


def test_a_phrase_stays_if_it_was_only_made_there_or_is_readmitted_on_purpose():
    (a,) = group("a")
    phrase = make_phrase(a, "P")
    d, e = recovered("d", phrase, a), recovered("e", phrase, a)
    gossip(a, d, e)
    d.remove(a)
    assert d.members == "Pde"
    d.remove(e)
    d.trust.admit(card_of(phrase, "P", paper=True))
    assert d.members == "Pd" and reads(phrase, d)
