import os
import random
from unittest import mock

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ramet.crdt.errors import RametError
from ramet.protocol.membership.roster import Roster
from ramet.protocol.membership.statement import Admission, Heard, Removal, Seat, Vouch, id_of, parse
from ramet.protocol.membership.verdict import judge
from tests.protocol.membership.party import Party, group

EXAMPLES = int(os.environ.get("RAMET_MEMBERSHIP_EXAMPLES", 50))
quick = settings(
    max_examples=EXAMPLES, deadline=None, derandomize=True, phases=[Phase.explicit, Phase.generate]
)
_ACTS = ["hear", "hear", "hear", "glimpse", "write", "remove", "admit", "readmit", "forge", "role"]
histories = st.lists(
    st.tuples(st.sampled_from(_ACTS), st.integers(0, 7), st.integers(0, 7)), min_size=8, max_size=30
)
# b removes a twice. The second removal leaves out b's own admission, and d never gets the first.
DISOWNING = [
    *[("remove", 5, 0), ("forge", 6, 5), ("hear", 3, 0), ("readmit", 6, 2)],
    *[("remove", 5, 0), ("glimpse", 6, 2), ("forge", 5, 0), ("hear", 3, 7)],
]
# Such a removal reaches only c, and the others know its author to be out already.
DISOWNING_UNSEEN = [
    *[("admit", 0, 3), ("remove", 3, 6), ("forge", 4, 0), ("readmit", 7, 0), ("forge", 6, 0)],
    *[("forge", 7, 3), ("hear", 6, 3), ("hear", 7, 4), ("forge", 4, 7), ("hear", 4, 1), ("forge", 4, 3)],
    *[("hear", 2, 7), ("glimpse", 2, 0), ("readmit", 2, 6), ("remove", 4, 3), ("remove", 3, 3)],
    *[("admit", 0, 2), ("forge", 1, 0), ("admit", 3, 3)],
]
# a readmits c, unaware that c has removed it. Only c's new seat can tell a so.
READMITTED_RIVAL = [
    *[("remove", 0, 5), ("admit", 6, 6), ("remove", 5, 3)],
    *[("remove", 5, 2), ("remove", 7, 5), ("readmit", 5, 7)],
]
ADMISSION_NAMED_BY_ITS_OWN_SEAT = [
    *[("admit", 1, 6), ("admit", 4, 1), ("remove", 0, 2)],
    *[("remove", 2, 1), ("hear", 1, 2), ("remove", 5, 4)],
]
ADMISSION_FROM_AN_EARLIER_SEAT = [
    *[("remove", 2, 1), ("admit", 4, 2), ("remove", 1, 7)],
    *[("readmit", 1, 7), ("readmit", 2, 6), ("remove", 3, 5)],
]


def play(history, rng, forging=True):
    with mock.patch.object(os, "urandom", rng.randbytes):
        parties = group("abcd")
        for act, first, second in history:
            one, other = parties[first % len(parties)], parties[second % len(parties)]
            is_in = one.trust.roster.may_write(one.key)
            if act == "hear":
                one.hear(other)
            elif act == "glimpse":
                one.trust.receive(rng.sample(other.trust.statements(), 2))
            elif act == "write" and one.trust.roster.may_write(other.key):
                one.vector[other.writer] = one.vector.get(other.writer, 0) + 1
            elif act == "remove" and is_in and one is not other and one.trust.is_member(other.key):
                try:
                    one.remove(other)
                except RametError as error:
                    assert "own membership rests on" in str(error)
            elif act == "role" and is_in and one is not other and one.trust.is_member(other.key):
                try:
                    one.trust.change_role(other.key, not one.trust.roster.receives_only(other.key))
                except RametError as error:
                    assert "own membership rests on" in str(error)
            elif act == "admit" and is_in:
                parties.append(Party("n", one))
            elif act == "readmit" and is_in:
                one.trust.admit(other.card)
            elif act == "forge" and forging and one is not other:
                seat = Seat(other.key, rng.randrange(2))
                named = [id_of(raw) for raw in one.trust.statements() if rng.random() < 0.5]
                bodies = [Removal(seat, {}, named), Heard(seat, {other.writer: 9}, named)]
                body = rng.choice(
                    [*bodies, Vouch.of([(other.writer, 9, bytes(16))]), Admission(other.card, seat.term)]
                )
                rng.choice(parties).trust.receive([one.forge(body, rng.randrange(2))])
    return parties


def answers(roster):
    counting = set(filter(roster.counts, roster.statements))
    facts = roster.members, roster.out, roster.cards, roster.last_marks, roster.heard_by
    return counting, roster.digest(), facts


@quick
@given(histories, st.integers())
def test_the_outcome_depends_on_the_set_of_statements_alone(history, seed):
    rng = random.Random(seed)
    parties = play(history, rng)
    everything = [parse(raw) for raw in dict.fromkeys(r for p in parties for r in p.trust.statements())]
    expected = answers(Roster(everything))
    for shuffled in (everything, rng.sample(everything, len(everything)), everything[::-1]):
        roster = Roster([])
        for statement in shuffled:
            roster.add([statement])
            assert (roster.seats, roster.sound, roster.removals) == judge(roster.statements)
        assert answers(roster) == expected
    for party in parties:
        assert answers(party.reopened().roster) == answers(party.trust.roster)


@quick
@given(histories, st.integers(), st.booleans())
@example([("remove", 2, 1), ("remove", 1, 2), ("remove", 3, 2), ("remove", 3, 1), ("remove", 0, 1)], 0, False)
@example([("admit", 3, 0), ("admit", 0, 0), ("remove", 5, 0), ("remove", 2, 0), ("remove", 0, 5)], 0, False)
@example(READMITTED_RIVAL, 258, False)
@example(ADMISSION_NAMED_BY_ITS_OWN_SEAT, 132, False)
@example(ADMISSION_FROM_AN_EARLIER_SEAT, 444, False)
@example(DISOWNING, 199, True)
@example(DISOWNING_UNSEEN, -6050, True)
def test_those_who_remain_agree_and_those_who_are_out_cannot_read(history, seed, forging):
    parties = play(history, random.Random(seed), forging)

    def trusts(one, other):
        return one.trust.is_member(one.key) and one.trust.is_member(other.key)

    for _ in range(30):
        for party in parties:
            if party.trust.roster.may_write(party.key):
                party.trust.sealing_key()
        if not sum(one.hear(other) for one in parties for other in parties):
            break
    else:
        raise AssertionError("the statements never stop")
    for one in filter(lambda party: trusts(party, party), parties):
        # A receive-only device drops the frames that do not count.
        assert one.trust.receives_only or all(one.trust.signer(*each) for each in one.vector.items())
        for other in parties:
            if one.trust.rivals() and other.trust.rivals():
                continue  # They have limited each other, and `status` says so on both.
            if trusts(one, other) and trusts(other, one):
                assert one.trust.digest() == other.trust.digest()
                assert one.trust.roster.members == other.trust.roster.members
                assert one.trust.roster.last_marks == other.trust.roster.last_marks
                assert one.trust.receives_only or other.can_read(one)
            elif not trusts(one, other) and not one.trust.receives_only:
                assert not other.can_read(one)
