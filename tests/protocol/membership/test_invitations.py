import os

import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.engine.stored.trust import Trust
from ramet.protocol.membership import card_of
from ramet.protocol.membership.member import Member
from ramet.protocol.membership.paper import admit_by_invitation, admit_by_phrase
from ramet.protocol.membership.statement import (
    INVITATION_TERM,
    RECEIVE_ONLY_TERM,
    Admission,
    Grant,
    Removal,
    Seat,
    Vouch,
    parse,
    sign,
)
from ramet.storage.crypto.keys import Identity
from ramet.storage.crypto.phrase import identity_of, invitation_of, new_code
from ramet.storage.errors import DamagedError
from tests.protocol.membership.party import Party, gossip, group
from tests.sim.disk import FakeDisk

ROLES = pytest.mark.parametrize("receive_only", [False, True])


def invite(party, receive_only=False):
    code = invitation_of(new_code())
    party.trust.invite(card_of(code, "?", paper=True), receive_only, 1000, "usb")
    return code


def join(name, code, statements, now=0):
    party = Party(name)
    party.disk = FakeDisk()
    statements = admit_by_invitation(list(statements), code, party.card, now)
    party.trust = Trust.open(party.disk, party.identity, statements)
    party.trust.attach(party, is_newcomer=False)
    return party


def holds_present_key(code, party):
    key = party.trust.sealing_key()
    return key.id in Member(code, list(map(parse, party.trust.statements()))).keyring.keys


@ROLES
def test_a_code_admits_one_device_and_is_then_worth_nothing(receive_only):
    a, c = group("ac")
    code = invite(a, receive_only)
    before = list(a.trust.statements())
    b = join("b", code, before)
    assert b.trust.receives_only == receive_only and b.trust.key(a.trust.sealing_key().id)
    with pytest.raises(RametError, match="was used"):
        join("d", code, b.trust.statements())
    gossip(b, c)
    gossip(a, b, c)
    assert a.members == b.members == c.members == "abc" and a.trust.digest() == b.trust.digest()
    assert b.can_read(a) and not holds_present_key(code, a) and not a.trust.has_phrase()

    a.remove(b)
    again = join("e", code, before)  # From a copy that it kept.
    gossip(a, c)
    gossip(a, c, again)
    assert a.members == c.members == "ac" and not again.can_read(a)


def test_of_two_uses_that_arrive_together_one_counts():
    a, c = group("ac")
    code = invite(a, receive_only=True)
    first, second = (join(name, code, a.trust.statements()) for name in "bd")
    a.trust.receive([*first.trust.statements(), *second.trust.statements()])
    gossip(a, c, first, second)
    assert a.members == c.members == "abc" and not second.can_read(a)


def test_an_invitation_goes_with_its_maker():
    a, b = group("ab")
    code = invite(b)
    gossip(a, b)
    a.remove(b)
    a.hear(join("d", code, b.trust.statements()))
    assert a.members == "a" and not holds_present_key(code, a)


def test_a_code_expires_and_is_no_phrase():
    (a,) = group("a")
    code = invite(a)
    with pytest.raises(RametError, match="has expired"):
        join("b", code, a.trust.statements(), now=1001)
    a.trust.remove(code.public_key)
    with pytest.raises(RametError, match="is an invitation"):
        a.trust.admit(a.trust.roster.cards[code.public_key])
    with pytest.raises(RametError, match="not a current phrase"):
        admit_by_phrase(a.trust.statements(), code, a.card)
    words = new_code()
    assert identity_of(words).public_key != invitation_of(words).public_key


@ROLES
def test_an_invitation_can_sign_nothing_else(receive_only):
    (a,) = group("a")
    code, other = invite(a, receive_only), Identity(os.urandom(32))
    term, other_term = (RECEIVE_ONLY_TERM, 0) if receive_only else (0, RECEIVE_ONLY_TERM)
    assert a.trust.signer(code.tag + bytes(8), 1) is None
    for body in (
        Admission(card_of(other, "other role"), other_term),
        Admission(card_of(other, "phrase", paper=True), term),
        Admission(card_of(code, "itself"), term),
        Admission(card_of(other, "invitation", paper=True), INVITATION_TERM, None, 1, "usb"),
        Removal(Seat(a.key, 0), {}, []),
        Grant(bytes(8), {}, []),
        Vouch({}),
    ):
        with pytest.raises(DamagedError):
            sign(code, INVITATION_TERM + receive_only, a.trust.space_id, body)
