"""The statements of one space, and what follows from them, indexed for constant-time questions."""

import hashlib
import itertools
from collections.abc import Iterable

from ramet.crdt.clock import Writer
from ramet.crdt.vector import Vector, advance
from ramet.protocol.membership.card import Card
from ramet.protocol.membership.statement import (
    ID_SIZE,
    RECEIVE_ONLY_TERM,
    Admission,
    Founding,
    Grant,
    Heard,
    Removal,
    Seat,
    Statement,
    Typed,
    Unknown,
    Vouch,
)
from ramet.protocol.membership.verdict import judge, removals_in
from ramet.storage.crypto.keys import tag_of


class Roster:
    """Owns a space's stored statements, and answers who is a member and which statements count.

    Every answer depends only on the set of statements, not on their order. Adding one costs a pass over all
    of them only in a dispute.
    """

    def __init__(self, statements: Iterable[Statement]) -> None:
        self.statements: dict[bytes, Statement] = {}
        self.rulings = 0
        """Goes up whenever seats may have left or returned."""
        self._authors: set[Seat] = set()
        self._targets: set[Seat] = set()
        self._signed_for: dict[bytes, set[Seat]] = {}
        self.vouches_by_hash = False
        """False for as long as only release 0.1.0 has vouched, by number."""
        for statement in statements:
            self._store(statement)
        self._judge()

    def add(self, statements: Iterable[Statement]) -> None:
        disputed = False
        for statement in statements:
            disputed = disputed or not self._is_routine(statement)
            self._store(statement)
            if not disputed:
                if isinstance(statement.body, Admission):
                    self.seats.add(statement.body.seat)
                self.sound.add(statement.id)
                self._index(statement)
        if disputed:
            self._judge()

    def counts(self, statement_id: bytes) -> bool:
        return statement_id in self.sound or statement_id in self.removals

    def digest(self) -> bytes:
        """Covers the sound statements and the seats that are in.

        Disputed removals are left out, since members may hold different ones.
        """
        return self._digest.to_bytes(ID_SIZE)

    def is_marked(self, writer: Writer, seq: int, hashed: bytes | None) -> bool:
        return hashed is not None and any(each.get(seq) == hashed for _, each in self.marks.get(writer, ()))

    def next_mark(self, writer: Writer, seq: int) -> int | None:
        return min((at for _, each in self.marks.get(writer, ()) for at in each if at >= seq), default=None)

    def phrases_typed_on(self, key: bytes) -> set[Seat]:
        """The phrases that this device has seen. One that admitted it counts as typed there."""
        signers = () if self.is_phrase(key) else self._signed_for.get(key, ())
        return {seat for seat in signers if self.is_phrase(seat.key)}

    def is_phrase(self, key: bytes) -> bool:
        return key in self.cards and self.cards[key].paper and key not in self.invitations

    def receives_only(self, key: bytes) -> bool:
        return key in self.members and self.members[key].receives_only

    def may_write(self, key: bytes | None) -> bool:
        return key in self.members and self.members[key].may_write

    def exposed_phrases(self) -> set[Seat]:
        """The phrases that were typed on a device that has since been removed or made receive-only."""
        former = {seat.key for seat in self.out if not self.may_write(seat.key)}
        return {seat for key in former for seat in self.phrases_typed_on(key)}

    def seats_that_outlived_a_removal(self) -> set[Seat]:
        """Seats from a change of role that was made unaware of the device's removal."""
        changes = [
            (each.author.key, Seat(each.body.card.key, each.body.follows), each.body.seat)
            for each in self.statements.values()
            if isinstance(each.body, Admission) and each.body.follows is not None and each.id in self.sound
        ]
        replaced = {(author, old) for author, old, _ in changes}
        removals = removals_in(self.statements[i] for i in self.removals & self.sound)
        ended = {body.seat for each, body in removals if (each.author.key, body.seat) not in replaced}
        while later := {new for _, old, new in changes if old in ended} - ended:
            ended |= later
        return ended & self.seats

    def fresh_term(self, key: bytes, receive_only: bool = False) -> int:
        terms = itertools.count(RECEIVE_ONLY_TERM if receive_only else 0)
        return next(term for term in terms if self._is_fresh(Seat(key, term)))

    def _is_fresh(self, seat: Seat) -> bool:
        return seat not in self.admissions and seat not in self._authors and seat not in self._targets

    def _store(self, statement: Statement) -> None:
        self.statements[statement.id] = statement
        self._authors.add(statement.author)
        match statement.body:
            case Removal(seat=seat):
                self._targets.add(seat)
            case Admission(card=Card(key=key)) | Typed(key=key):
                self._signed_for.setdefault(key, set()).add(statement.author)
            case Vouch():
                self.vouches_by_hash = True

    def _is_routine(self, statement: Statement) -> bool:
        """Whether the statement is sound, and cannot change the verdict on any other."""
        if statement.author not in self.seats:
            return False
        match statement.body:
            case Grant() | Vouch() | Typed() | Unknown():
                return True
            case Heard(accepted=accepted):
                return self.sound.issuperset(accepted)
            case Admission(card=card) as admission:
                return card.key not in self.cards and self._is_fresh(admission.seat)
        return False

    def _judge(self) -> None:
        self.seats, self.sound, self.removals = judge(self.statements)
        self.rulings += 1
        self.members: dict[bytes, Seat] = {}
        """Each member's latest seat, or its latest that may write if it has one."""
        self.member_tags: set[bytes] = set()
        self.writing_tags: set[bytes] = set()
        """The tags of the members whose frames count without a mark."""
        self.out: set[Seat] = set()
        self.cards: dict[bytes, Card] = {}
        self.admissions: dict[Seat, Statement] = {}
        self.invitations: dict[bytes, Seat] = {}
        """The seat of each invitation, whether it is in or out."""
        self._card_terms: dict[bytes, int] = {}
        self.keys_by_tag: dict[bytes, bytes] = {}
        self.keys_by_name: dict[str, set[bytes]] = {}
        self.marks: dict[Writer, list[tuple[bytes, dict[int, bytes]]]] = {}
        """For each writer, the members that vouch for it, each with its hashes by number."""
        self.last_marks: Vector = {}
        self.numbered_frames: Vector = {}
        """The frames that release 0.1.0 vouched for, by number and without hashes."""
        self.removers: dict[bytes, set[bytes]] = {}
        """For each removed device's tag, the keys of those that removed it."""
        self.vouched_statements: set[bytes] = set()
        """The statements that a present member vouches for directly."""
        self.heard_by: dict[Seat, set[bytes]] = {}
        self.unknown_authors: set[bytes] = set()
        """Members that wrote a statement of an unknown type. It stops mattering once they are removed."""
        self._digest = 0
        for statement in self.statements.values():
            self._index(statement)

    def _index(self, statement: Statement) -> None:
        body = statement.body
        if isinstance(body, Founding):
            self._index_seat(statement.author, body.card, statement)
        elif isinstance(body, Admission):
            self._index_seat(body.seat, body.card, statement)
        elif isinstance(body, Unknown) and statement.author in self.seats:
            self.unknown_authors.add(statement.author.key)
        if not self.counts(statement.id):
            return
        if statement.id in self.sound:
            self._digest ^= int.from_bytes(statement.id)
        if isinstance(body, Vouch) and self._is_in(statement.author):
            for writer in body.marks:
                hashes = body.hashes(writer)
                self.marks.setdefault(writer, []).append((statement.author.key, hashes))
                advance(self.last_marks, {writer: max(hashes)})
        if isinstance(body, Removal):
            self.removers.setdefault(tag_of(body.seat.key), set()).add(statement.author.key)
        if isinstance(body, Removal | Heard):
            if statement.author.key != body.seat.key:
                advance(self.numbered_frames, body.frames)
            self.heard_by.setdefault(body.seat, set()).add(statement.author.key)
            if statement.author in self.seats:
                self.vouched_statements.update(body.accepted)

    def _is_in(self, author: Seat) -> bool:
        """Whether the author's device may write, on that seat or another."""
        return author in self.seats or any(s.key == author.key and s.may_write for s in self.seats)

    def _index_seat(self, seat: Seat, card: Card, admission: Statement) -> None:
        if seat in self.seats and seat not in self.admissions:
            self._digest ^= int.from_bytes(hashlib.sha256(seat.key + seat.term.to_bytes(4)).digest())
        self.admissions.setdefault(seat, admission)
        if seat.is_invitation:
            self.invitations[seat.key] = seat
        self.keys_by_tag[tag_of(seat.key)] = seat.key
        known = self.cards.get(seat.key)
        latest = self._card_terms.get(seat.key, -1)
        if known is None or (seat.term, card) > (latest, known):
            if known is not None:
                self.keys_by_name[known.name].remove(seat.key)
            self.keys_by_name.setdefault(card.name, set()).add(seat.key)
            self.cards[seat.key], self._card_terms[seat.key] = card, seat.term
        if seat in self.seats:
            rivals = seat, self.members.get(seat.key, seat)
            self.members[seat.key] = max(rivals, key=lambda each: (each.may_write, each.term))
            self.member_tags.add(tag_of(seat.key))
            if seat.may_write:
                self.writing_tags.add(tag_of(seat.key))
        else:
            self.out.add(seat)
