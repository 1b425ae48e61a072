import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.engine.stored.trust import Trust
from ramet.protocol.membership.member import RemovedError
from ramet.protocol.membership.names import device_id, find_device
from ramet.protocol.membership.paper import admit_by_phrase
from ramet.protocol.membership.statement import Admission, Grant, Heard, Removal, Seat, id_of
from tests.protocol.membership.party import Party, gossip, group
from tests.sim.disk import FakeDisk


def agree(members, *parties):
    gossip(*parties)
    for party in parties:
        party.trust.sealing_key()
    gossip(*parties)
    assert {party.members for party in parties} == {members}
    assert len({party.trust.digest() for party in parties}) == 1
    assert all(one.can_read(other) for one in parties for other in parties)


def shut_out(outsider, *parties):
    """Even with every statement in hand."""
    for party in parties:
        party.trust.sealing_key()
        outsider.hear(party)
    assert not any(outsider.can_read(party) or party.trust.is_member(outsider.key) for party in parties)


def test_a_removal_reaches_a_device_that_was_away_and_turns_the_key():
    a, b, c = group("abc")
    old = a.trust.sealing_key()
    a.remove(c)
    assert b.trust.sealing_key() == old != a.trust.sealing_key()
    agree("ab", a, b)
    shut_out(c, a, b)
    assert b.trust.key(old.id) == old
    with pytest.raises(RemovedError, match="device readmit"):
        c.trust.sealing_key()


def test_the_first_device_can_be_removed_and_those_it_admitted_stay():
    c, a, b = group("cab")
    a.remove(c)
    agree("ab", a, b)
    shut_out(c, a, b)
    agree("abd", a, b, Party("d", b))


def test_frames_count_up_to_what_some_member_had_before_it_heard():
    a, b, c = group("abc")
    a.vector, b.vector = {c.writer: 3, b.writer: 9}, {c.writer: 5}
    a.remove(c)
    assert [a.trust.signer(c.writer, seq) for seq in (3, 4)] == [c.key, None]
    agree("ab", a, b)
    for party in (a, b, Party("d", a)):
        assert [party.trust.signer(c.writer, seq) for seq in (5, 6)] == [c.key, None]
        assert party.trust.signer(c.identity.tag + b"new run!", 1) is None


@pytest.mark.parametrize("is_held", [True, False])
def test_once_the_voucher_is_removed_too_its_frames_count_if_a_member_holds_them(is_held):
    a, b, c = group("abc")
    b.vector = {c.writer: 5}
    b.remove(c)
    a.hear(b)
    a.vector = {c.writer: 5} if is_held else {}
    a.remove(b)
    assert a.members == "a" and a.trust.signer(c.writer, 5) == (c.key if is_held else None)
    a.trust.admit(b.card)
    assert a.trust.signer(c.writer, 5) == c.key


@pytest.mark.parametrize("cover", ["heard", "removal"])
def test_a_removal_that_was_signed_beforehand_and_kept_back_is_void(cover):
    a, b, c = group("abc")
    puppet = Party("p", c)
    author, seat = (c, Seat(c.key, 0)) if cover == "heard" else (puppet, Seat(puppet.key, 0))
    kept_back = author.forge(Removal(Seat(b.key, 0), {}, []))
    naming = c.forge((Heard if cover == "heard" else Removal)(seat, {}, [id_of(kept_back)]))
    a.trust.receive([*c.trust.statements(), naming])
    a.remove(c)
    gossip(a, b)
    assert not a.trust.receive([kept_back]) and not b.trust.receive([kept_back])
    assert a.trust.is_member(b.key)


def test_a_removed_device_cannot_vouch_for_itself():
    a, b, c = group("abc")
    a.remove(c)
    b.hear(a)
    assert not b.trust.receive([c.forge(Heard(Seat(c.key, 0), {c.writer: 99}, []))])
    assert b.trust.signer(c.writer, 1) is None


def test_a_space_key_that_the_removed_device_brings_is_not_sealed_under():
    a, b, c = group("abc")
    a.remove(c)
    grant = c.trust._member.keyring.mint()._replace(excluded=[Seat(c.key, 0)])
    b.trust.receive([c.forge(grant)])
    agree("ab", a, b)
    assert grant.key_id not in {a.trust.sealing_key().id, b.trust.sealing_key().id}
    assert a.trust.key(grant.key_id) == b.trust.key(grant.key_id) is not None


@pytest.mark.parametrize("b_hears_first", [True, False])
def test_a_device_key_that_the_removed_device_brings_stays_out(b_hears_first):
    a, b, c = group("abc")
    a.remove(c)
    puppet = Party("p", c)
    if b_hears_first:
        b.hear(a)
    b.hear(puppet)
    agree("ab", a, b)
    shut_out(puppet, a, b)


def test_a_removed_device_cannot_readmit_itself():
    a, b, c = group("abc")
    a.remove(c)
    b.trust.receive([c.forge(Admission(c.card, 1))])
    agree("ab", a, b)
    shut_out(c, a, b)


def test_a_story_with_invented_witnesses_is_not_stored():
    a, b, c = group("abc")
    a.remove(c)
    b.hear(a)
    puppet = Party("p", c)
    puppet.remove(a), puppet.remove(b)
    c.hear(puppet)
    assert not a.hear(c) and not b.hear(c)
    agree("ab", a, b)


def test_a_backdated_removal_of_a_third_device_is_void():
    a, b, c, d = group("abcd")
    a.remove(c)
    c.remove(d)
    d.hear(c)
    b.hear(a), b.hear(c)
    agree("abd", a, b, d)
    shut_out(c, a, b, d)


def test_removals_made_apart_both_hold_and_need_a_third_key():
    a, b, c, d = group("abcd")
    a.remove(c), b.remove(d)
    c.hear(b), d.hear(a)
    agree("ab", a, b)
    shut_out(c, a, b), shut_out(d, a, b)


@pytest.mark.parametrize("order", ["ac", "ca"])
@pytest.mark.parametrize("names", ["abc", "cab", "bac"])
def test_two_that_remove_each_other_are_both_out_until_a_member_readmits(names, order):
    parties = dict(zip(names, group(names), strict=True))
    a, b, c = map(parties.get, "abc")
    a.remove(c), c.remove(a)
    for name in order:
        b.trust.receive(parties[name].trust.notices(b.key))
    assert b.members == "b"
    shut_out(a, b), shut_out(c, b)
    assert a.members == c.members == "b"
    b.trust.admit(a.card)
    agree("ab", a, b)
    shut_out(c, a, b)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_backdated_removal_that_disowns_everyone_costs_only_the_remover(order):
    a, b, c = group("abc")
    a.remove(c)
    news = [a.trust.statements(), [c.forge(Removal(Seat(a.key, 0), {}, []))]]
    for index in order:
        b.trust.receive(news[index])
    assert b.members == "b"


def test_a_readmitted_device_cannot_be_put_out_again_by_the_one_it_removed():
    a, b, c = group("abc")
    a.remove(c), c.remove(a)
    b.hear(a), b.hear(c)
    b.trust.admit(a.card)
    assert not b.trust.receive([c.forge(Removal(Seat(a.key, 1), {}, []))])
    agree("ab", a, b)


def test_a_removal_cannot_dodge_the_answer_by_naming_a_later_term():
    a, b, c = group("abc")
    b.trust.receive([c.forge(Removal(Seat(a.key, 1), {}, []))])
    a.remove(c)
    agree("ab", a, b)


def test_a_device_that_gave_itself_a_second_seat_loses_both():
    a, c = group("ac")
    a.trust.receive([c.forge(Admission(c.card, 5))])
    a.remove(c)
    assert a.members == "a"


def test_members_agree_on_whom_a_mutually_removed_device_admitted():
    a, b, c, d = group("abcd")
    a.remove(c), c.remove(a)
    Party("n", a)
    both = a.trust.statements() + c.trust.statements()
    b.trust.receive(both)
    d.trust.receive(a.trust.notices(d.key) + c.trust.notices(d.key))
    agree("bdn", b, d)


def test_the_last_device_does_not_put_itself_out_on_the_word_of_the_removed():
    a, c = group("ac")
    a.remove(c), c.remove(a)
    a.hear(c)
    assert a.members == "a"


def test_a_phrase_readmits_and_the_earlier_edits_of_both_count():
    a, c, paper = group("acp")
    a.vector, c.vector = {c.writer: 2}, {a.writer: 7}
    a.remove(c), c.remove(a)
    both = a.trust.statements() + c.trust.statements()
    a.trust.receive(admit_by_phrase(both, paper.identity, a.card))
    assert a.members == "ap" and a.trust.signer(c.writer, 2) == c.key
    shut_out(c, a)


def test_three_that_remove_each_other_in_a_ring_are_all_out():
    d, a, b, c = group("dabc")
    a.remove(b), b.remove(c), c.remove(a)
    d.trust.receive([raw for party in (a, b, c) for raw in party.trust.statements()])
    assert d.members == "d"


def test_readmission_brings_back_frames_and_keys_but_no_void_statement():
    a, b, c = group("abc")
    a.remove(c)
    meanwhile = a.trust.sealing_key()
    c.remove(b)
    a.trust.admit(c.card)
    agree("abc", a, b, c)
    assert a.trust.signer(c.writer, 99) == c.key and c.trust.key(meanwhile.id) == meanwhile


def test_a_joiner_gets_a_key_that_was_minted_while_it_was_admitted():
    a, b, c = group("abc")
    a.remove(c)
    d = Party("d", b)
    assert not d.can_read(a)
    agree("abd", a, b, d)
    assert len(d.trust.keys()) == len(a.trust.keys()) == 2


def test_a_key_that_arrives_before_its_removal_is_not_passed_to_the_removed():
    a, b, c = group("abc")
    a.remove(c)
    b.trust.receive(a.trust.statements()[-1:])
    c.hear(b)
    assert b.can_read(a) and not c.can_read(a)


def test_a_rubbish_wrap_is_made_good_once_its_author_is_removed():
    a, c = group("ac")
    newcomer = Party("n")
    key = a.trust.sealing_key()
    lies = [Admission(newcomer.card, 0), Grant(key.id, {newcomer.identity.tag: bytes(80)}, None)]
    a.trust.receive([c.forge(lie) for lie in lies])
    a.remove(c)
    joined = Trust.open(FakeDisk(), newcomer.identity, a.trust.statements())
    assert joined.key(key.id) == key


def test_who_has_heard_is_known_to_the_remover():
    a, b, c, d = group("abcd")
    a.remove(c)
    gossip(a, b)
    assert a.trust.roster.heard_by[Seat(c.key, 0)] == {a.key, b.key}


def test_a_device_cannot_remove_itself_or_a_stranger():
    (a,) = group("a")
    for key, message in ((a.key, "cannot remove itself"), (bytes(32), "not a member")):
        with pytest.raises(RametError, match=message):
            a.trust.remove(key)


def test_devices_of_one_name_can_be_told_apart():
    a, *twins = group(["a", "laptop", "laptop"])
    labels = [a.trust.name_of(twin.writer) for twin in twins]
    assert labels == [f"laptop~{device_id(twin.key)[:6]}" for twin in twins]
    for twin, label in zip(twins, labels, strict=True):
        assert (
            find_device(a.trust.roster, label) == find_device(a.trust.roster, device_id(twin.key)) == twin.key
        )
    with pytest.raises(RametError, match="more than one device is called 'laptop'"):
        find_device(a.trust.roster, "laptop")
    a.remove(twins[0])
    assert [a.trust.name_of(twin.key) for twin in twins] == [labels[0], "laptop"]


def test_a_members_credentials_admit_it_where_it_is_unknown():
    a, b = group("ab")
    grandchild = Party("d", Party("c", b))
    assert a.trust.receive(grandchild.trust.credentials()) and a.members == "abcd"
