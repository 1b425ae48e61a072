"""One device's part in a space's membership: what it stores, and what it must sign in answer."""

import os
from collections.abc import Iterable, Mapping

from ramet.crdt.clock import Writer, device_tag
from ramet.crdt.errors import RametError
from ramet.crdt.vector import Vector
from ramet.protocol.membership.card import Card, card_of, check_name
from ramet.protocol.membership.gate import Gate
from ramet.protocol.membership.keyring import Keyring
from ramet.protocol.membership.roster import Roster
from ramet.protocol.membership.statement import (
    NONCE_SIZE,
    Admission,
    Body,
    Founding,
    Heard,
    Removal,
    Seat,
    Statement,
    founding_in,
    id_of,
    parse,
    sign,
)
from ramet.protocol.membership.verdict import removals_in
from ramet.storage.errors import DamagedError
from ramet.storage.keys import Identity, SpaceKey, tag_of


class RemovedError(RametError):
    """This device is no longer a member, so what it signs would count for nothing."""


def found(identity: Identity, device_name: str, space_name: str, kind: str) -> Statement:
    check_name(space_name)
    founding = Founding(card_of(identity, device_name), space_name, kind, os.urandom(NONCE_SIZE))
    return sign(identity, 0, b"", founding)


class Member:
    """`log` only grows. The caller makes its new entries durable before acting on any answer."""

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
        self._gate = Gate(identity.public_key)

    def receive(self, raws: Iterable[bytes], vector: Mapping[Writer, int]) -> None:
        """`vector` names the frames that this device has accepted. A bad statement refuses them all."""
        roster = self.roster
        offered = [parse(raw) for raw in raws if id_of(raw) not in roster.statements]
        if any(statement.space_id != self.space_id for statement in offered):
            raise DamagedError("a membership statement belongs to another space")
        while taken := self._gate.select(roster, offered):
            self._extend(taken, vector)

    def admit(self, card: Card) -> None:
        self._seat()
        if not card.is_genuine():
            raise DamagedError(f"the card of {card.name!r} was not signed by that device")
        if card.key not in self.roster.members:
            admission = Admission(card, self.roster.fresh_term(card.key))
            self._extend([self._sign(admission)], {})

    def remove(self, key: bytes, vector: Mapping[Writer, int]) -> None:
        roster = self.roster
        if key == self.identity.public_key:
            raise RametError("a device cannot remove itself; remove it from another one")
        if key not in roster.members:
            raise RametError("that device is not a member; `ramet device list` shows who is")
        accepted = [
            i for i, each in roster.statements.items() if each.author.key == key and i in roster.sound
        ]
        seats = sorted(seat for seat in roster.seats if seat.key == key)
        self._extend([self._sign(Removal(seat, _part_of(vector, key), accepted)) for seat in seats], vector)
        if self.identity.public_key not in roster.members:
            raise RametError(
                "this device's own membership rests on a removal by that one; remove it from another device"
            )
        self.sealing_key()

    def sealing_key(self) -> SpaceKey:
        self._seat()
        if self.keyring.sealing is None:
            self._add([self._sign(self.keyring.mint())])
        assert self.keyring.sealing is not None
        return self.keyring.sealing

    def _extend(self, statements: list[Statement], vector: Mapping[Writer, int]) -> None:
        roster, own_key = self.roster, self.identity.public_key
        # A ruling replaces these sets, so they keep telling what was known before the news.
        was_out, was_sound, rulings = roster.out, roster.sound, roster.rulings
        self._add(statements)
        if roster.rulings != rulings:
            was_sound = was_sound - {statement.id for statement in statements}
            told = was_out | {r.seat for each, r in removals_in(statements) if each.author.key == own_key}
            # Vouching can itself change who is out, this device included.
            while own_key in roster.members and (seats := self._unacknowledged(told, vector)):
                self._add([self._sign(self._heard(seat, was_sound, vector)) for seat in seats])
                told = told.union(seats)
        if own_key in roster.members:
            self._add([self._sign(grant) for grant in self.keyring.owed()])

    def _unacknowledged(self, told: set[Seat], vector: Mapping[Writer, int]) -> list[Seat]:
        """Seats that are newly out, or whose frames here have lost their voucher."""
        roster, own_key = self.roster, self.identity.public_key
        others = (seat for seat in sorted(roster.out) if seat.key != own_key)
        unvouched = {
            device_tag(writer) for writer, seq in vector.items() if seq and not roster.signer(writer, seq)
        }
        return [
            seat
            for seat in others
            if seat not in told
            or own_key not in roster.heard_by.get(seat, ())
            or tag_of(seat.key) in unvouched
        ]

    def _heard(self, seat: Seat, was_sound: set[bytes], vector: Mapping[Writer, int]) -> Heard:
        """Vouch for the removals that put `seat` out, and for what was accepted here but not by them."""
        roster = self.roster
        causes = {
            statement.id: removal
            for statement, removal in removals_in(roster.statements.values())
            if removal.seat == seat and statement.id in roster.sound
        }
        implied = {i for removal in causes.values() for i in removal.accepted}
        accepted = [
            each.id
            for each in roster.statements.values()
            if each.author == seat and each.id not in implied and self._relies_on(each, was_sound)
        ]
        frames = {
            writer: seq
            for writer, seq in _part_of(vector, seat.key).items()
            if all(seq > removal.frames.get(writer, 0) for removal in causes.values())
        }
        return Heard(seat, frames, [*causes, *accepted])

    def _relies_on(self, statement: Statement, was_sound: set[bytes]) -> bool:
        body = statement.body
        if isinstance(body, Admission) and body.seat in self.roster.seats:
            return True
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
        return seat


def admit_by_phrase(statements: list[bytes], phrase: Identity, card: Card) -> list[bytes]:
    """`statements`, and those by which the phrase admits `card` and gives it the keys."""
    member = Member(phrase, [founding_in(statements)])
    member.receive(statements, {})
    if phrase.public_key not in member.roster.members:
        raise RametError(f"this is not a current phrase of {member.founding.name!r}; try another phrase")
    member.admit(card)
    return member.log


def _part_of(vector: Mapping[Writer, int], key: bytes) -> Vector:
    tag = tag_of(key)
    return {writer: seq for writer, seq in vector.items() if device_tag(writer) == tag}
