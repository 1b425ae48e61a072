"""One device's part in a space's membership: what it stores, and what it must sign in answer."""

import os
from collections.abc import Iterable, Iterator

from ramet.crdt.clock import Writer
from ramet.crdt.errors import RametError
from ramet.protocol.membership.card import Card, card_of, check_name
from ramet.protocol.membership.gate import Gate
from ramet.protocol.membership.invitations import spent_invitations, uses_of
from ramet.protocol.membership.keyring import Keyring
from ramet.protocol.membership.roster import Roster
from ramet.protocol.membership.statement import (
    INVITATION_TERM,
    NONCE_SIZE,
    Admission,
    Body,
    Founding,
    Grant,
    Heard,
    Removal,
    Seat,
    Statement,
    Typed,
    Vouch,
    id_of,
    parse,
    sign,
)
from ramet.protocol.membership.verdict import removals_in
from ramet.protocol.membership.vouchers import Held, forked_writers, vouchers_owed
from ramet.storage.crypto.keys import Identity, SpaceKey
from ramet.storage.errors import DamagedError


class RemovedError(RametError):
    """This device is no longer a member, so what it signs would count for nothing."""


class ReceiveOnlyError(RametError):
    """This device may only receive, so its peers would refuse what it signs."""

    def __init__(self, space_name: str) -> None:
        super().__init__(
            f"this device is receive-only in {space_name!r}, so it can change nothing there; "
            "do that on another device, or lift the limit there with `ramet device read-write`"
        )


def found(identity: Identity, device_name: str, space_name: str, kind: str) -> Statement:
    check_name(space_name)
    founding = Founding(card_of(identity, device_name), space_name, kind, os.urandom(NONCE_SIZE))
    return sign(identity, 0, b"", founding)


class Member:
    """Owns this device's roster and keys for one space, and signs the statements that changes call for.

    It does no I/O. `log` only grows, and the caller must make its new entries durable before acting on any
    answer.
    """

    def __init__(self, identity: Identity, stored: list[Statement]) -> None:
        """`stored` starts with the founding."""
        if not stored or not isinstance(stored[0].body, Founding):
            raise DamagedError("the list of this space's members is damaged; leave the space and join again")
        self.identity = identity
        self.space_id = stored[0].id
        self.founding = stored[0].body
        self.log = [statement.raw for statement in stored]
        self.roster = Roster(stored)
        self.keyring = Keyring(identity, self.space_id, self.roster)
        self.held: Held | None = None
        """The frames in the log. While it is None, no frame is vouched for and no phrase is revoked unasked.
        """
        self.is_newcomer = False
        self.forked: set[Writer] = set()
        self._gate = Gate(identity.public_key)

    @property
    def goes_by_numbers(self) -> bool:
        """Whether a former member's frames count by number, without hashes.

        That is so only while a newcomer fetches a history that release 0.1.0 left.
        """
        return self.is_newcomer and not self.roster.vouches_by_hash

    def rivals(self) -> set[bytes]:
        """Receive-only members that claim to have ended this device's seat. Neither believes the other."""
        seat = self.roster.members.get(self.identity.public_key)
        return set(filter(self.roster.receives_only, self._gate.accusers(seat))) if seat else set()

    def receive(self, raws: Iterable[bytes]) -> None:
        """Take statements from outside. If one is invalid, none is taken."""
        roster = self.roster
        offered = [parse(raw) for raw in raws if id_of(raw) not in roster.statements]
        if any(statement.space_id != self.space_id for statement in offered):
            raise DamagedError("a membership statement belongs to another space")
        while taken := self._gate.select(roster, offered):
            self._extend(taken)

    def adopt_keys(self, raws: Iterable[bytes]) -> None:
        """Keep the keys in statements that `receive` refused, so that what they sealed can be read."""
        roster = self.roster
        if roster.may_write(self.identity.public_key):
            for body in [parse(raw).body for raw in raws if id_of(raw) not in roster.statements]:
                if isinstance(body, Grant) and (adoption := self.keyring.adoption_of(body)):
                    self._add([self._sign(adoption)])

    def admit(self, card: Card, receive_only: bool = False) -> None:
        """A present member keeps its role."""
        self._seat()
        if not card.is_genuine():
            raise DamagedError(f"the card of {card.name!r} was not signed by that device")
        if card.key in self.roster.invitations:
            raise RametError(f"{card.name} is an invitation; make a new one with `ramet invite --remote`")
        if card.key not in self.roster.members:
            admission = Admission(card, self.roster.fresh_term(card.key, receive_only))
            self._extend([self._sign(admission)])

    def invite(self, card: Card, receive_only: bool, expires: int, remote: str) -> None:
        """Admit an invitation, whose code can then admit one device."""
        self._extend([self._sign(Admission(card, INVITATION_TERM + receive_only, None, expires, remote))])

    def use_invitation(self, card: Card) -> None:
        """For an invitation. A present member gets a further seat, so that the use shows."""
        term = self.roster.fresh_term(card.key, self._seat().invites_to_receive)
        self._add([self._sign(Admission(card, term))])
        self._add([self._sign(grant) for grant in self.keyring.owed()])

    def change_role(self, key: bytes, receive_only: bool) -> None:
        """Move a member to a new seat. The old one ends as in a removal, and so do phrases typed there."""
        roster = self.roster
        self._seat()
        if key == self.identity.public_key and receive_only:
            raise RametError(
                "a device cannot limit itself, since its peers enforce that; do it on another one"
            )
        if key not in roster.members or roster.cards[key].paper:
            raise RametError("that is not a device of this space; `ramet device list` shows which are")
        if roster.receives_only(key) != receive_only:
            term, former = roster.fresh_term(key, receive_only), roster.members[key]
            phrases = roster.phrases_typed_on(key) if receive_only else set()
            admission = self._sign(Admission(roster.cards[key], term, former.term))
            self._end_seats([admission, *self._removals(self._seats_of({key}) | phrases)])

    def note_typed_on(self, key: bytes) -> None:
        """For a phrase: it is revoked if that device is ever out."""
        if self._seat() not in self.roster.phrases_typed_on(key):
            self._add([self._sign(Typed(key))])

    def remove(self, key: bytes) -> None:
        """Remove a device and the phrases that were typed on it, then rotate the key."""
        roster = self.roster
        if key == self.identity.public_key:
            raise RametError("a device cannot remove itself; remove it from another one")
        if key not in roster.members:
            raise RametError("that device is not a member; `ramet device list` shows who is")
        phrases = {seat.key for seat in roster.phrases_typed_on(key)}
        self._end_seats(self._removals(self._seats_of({key, *phrases})))

    def _end_seats(self, statements: list[Statement]) -> None:
        self._extend(statements)
        if not self.roster.may_write(self.identity.public_key):
            raise RametError(
                "this device's own membership rests on a removal by that one; remove it from another device"
            )
        self.sealing_key()

    def settle(self) -> None:
        """Sign what is owed for the frames held here, and for the seats that must go with a removed one."""
        roster, own_key = self.roster, self.identity.public_key
        if self.held is None or self.goes_by_numbers or own_key not in roster.members:
            return
        if roster.receives_only(own_key):
            self.forked = forked_writers(roster, self.held, own_key)
            return
        doomed = self._seats_of({seat.key for seat in roster.exposed_phrases() & roster.seats})
        doomed |= {seat for seat in roster.seats_that_outlived_a_removal() if seat.key != own_key}
        if doomed:
            self._extend(self._removals(doomed))
        else:
            self.forked = forked_writers(roster, self.held, own_key)
            self._add([self._sign(each) for each in vouchers_owed(roster, self.held, self.forked)])

    def sealing_key(self) -> SpaceKey:
        """A receive-only device seals only what it relays to a remote, and cannot mint a key for that."""
        if self.keyring.sealing is None or self.identity.public_key not in self.roster.members:
            self._seat()
            self._add([self._sign(self.keyring.mint())])
        assert self.keyring.sealing is not None
        return self.keyring.sealing

    def _seats_of(self, keys: set[bytes]) -> set[Seat]:
        return {seat for seat in self.roster.seats if seat.key in keys}

    def _removals(self, seats: set[Seat]) -> list[Statement]:
        roster = self.roster
        # An invitation is good for one device, so its removal disowns any further one.
        surplus = {each.id for seat in seats if seat.is_invitation for each in uses_of(roster, seat)[1:]}
        sound = [each for each in roster.statements.values() if each.id in roster.sound]
        sound = [each for each in sound if each.id not in surplus]
        return [
            self._sign(Removal(seat, {}, [each.id for each in sound if each.author.key == seat.key]))
            for seat in sorted(seats & roster.seats)
        ]

    def _extend(self, statements: list[Statement]) -> None:
        roster, own_key = self.roster, self.identity.public_key
        # A ruling replaces these sets, so they keep telling what was known before the news.
        was_out, was_sound, rulings = roster.out, roster.sound, roster.rulings
        self._add(statements)
        if roster.rulings != rulings:
            was_sound = was_sound - {statement.id for statement in statements}
            told = was_out | {r.seat for each, r in removals_in(statements) if each.author.key == own_key}
            # Vouching can itself change who is out, this device included.
            while roster.may_write(own_key) and (seats := self._unacknowledged(told)):
                self._add([self._sign(self._heard(seat, was_sound)) for seat in seats])
                told = told.union(seats)
        if roster.rulings != rulings or any(isinstance(each.body, Typed) for each in statements):
            self.settle()
        elif self.held and any(isinstance(each.body, Vouch) for each in statements):
            # Do not vouch in reply, or two devices that are catching up would trade marks for every batch.
            self.forked = forked_writers(roster, self.held, own_key)
        if roster.may_write(own_key) and (spent := spent_invitations(roster)):
            self._extend(self._removals(spent))
            if roster.may_write(own_key):
                self.sealing_key()
        if roster.may_write(own_key):
            self._add([self._sign(grant) for grant in self.keyring.owed()])

    def _unacknowledged(self, told: set[Seat]) -> list[Seat]:
        """Seats that are newly out, or with a statement here that no member names any more."""
        roster, own_key = self.roster, self.identity.public_key
        # Only the present seat counts: others may ignore what this device signed on an earlier one.
        own = (each.body for each in roster.statements.values() if each.author == roster.members[own_key])
        acknowledged = [body for body in own if isinstance(body, Removal | Heard)]
        heard = told & {body.seat for body in acknowledged}
        unheard = {seat for seat in roster.out - heard if seat.key != own_key}
        unnamed = {roster.statements[i].author for i in roster.sound - roster.vouched_statements}
        named_here = {i for body in acknowledged for i in body.accepted}
        unnamed |= {each.author for each in self._admissions_in_force() if each.id not in named_here}
        return sorted(unheard | (unnamed - roster.seats))

    def _heard(self, seat: Seat, was_sound: set[bytes]) -> Heard:
        """Vouch for the removals that put `seat` out, and for what was accepted here and no member names."""
        roster = self.roster
        removals = list(removals_in(roster.statements.values()))
        # Other devices accept an undecided removal only if a member names it. A mutual removal is accepted
        # without that, and is not named, so as not to take a side.
        rivals = {removal.seat for each, removal in removals if each.author == seat}
        causes = [
            each.id
            for each, removal in removals
            if removal.seat == seat
            and (each.id in roster.sound or (each.id in roster.removals and each.author not in rivals))
        ]
        accepted = [
            each.id
            for each in roster.statements.values()
            if each.author == seat
            and each.id not in roster.vouched_statements
            and (each.id in roster.sound or self._relies_on(each, was_sound))
        ]
        admissions = [each.id for each in self._admissions_in_force() if each.author == seat]
        return Heard(seat, {}, list(dict.fromkeys([*causes, *accepted, *admissions])))

    def _admissions_in_force(self) -> Iterator[Statement]:
        """The admissions of present members.

        Each member vouches for these itself, since another's word may depend on the very admission that a
        peer lacks.
        """
        for each in self.roster.statements.values():
            if isinstance(each.body, Admission) and each.body.seat in self.roster.seats:
                yield each

    def _relies_on(self, statement: Statement, was_sound: set[bytes]) -> bool:
        body = statement.body
        return statement.id in was_sound and not (isinstance(body, Removal) and body.seat == self._seat())

    def _add(self, statements: list[Statement]) -> None:
        statements = [each for each in statements if each.id not in self.roster.statements]
        self.log += [statement.raw for statement in statements]
        self.roster.add(statements)
        self.keyring.update(statements)

    def _sign(self, body: Body) -> Statement:
        return sign(self.identity, self._seat().term, self.space_id, body)

    def _seat(self) -> Seat:
        seat = self.roster.members.get(self.identity.public_key)
        if seat is None:
            raise RemovedError(
                f"this device is not a member of {self.founding.name!r} any more, so nothing new is synced; "
                "run `ramet device readmit` on a member, or `ramet leave` here"
            )
        if seat.receives_only:
            raise ReceiveOnlyError(self.founding.name)
        return seat
