"""Which statements a device stores.

A stolen device can sign anything and invent witnesses for it. Within the bare set, its story and the true
one look alike. So once a device has heard that a seat is out, it takes no more of that seat's statements
unless a member names them itself. A name in the seat's own statement is not enough: it may have kept that one
back, to use once it is out.
"""

from collections import Counter
from collections.abc import Iterable

from ramet.protocol.membership.roster import Roster
from ramet.protocol.membership.statement import Admission, Heard, Removal, Seat, Statement
from ramet.protocol.membership.verdict import removals_in

MAX_APPEALS = 8
MAX_WAITING = 1024
MAX_WAITING_BYTES = 4 << 20


def _is_borne_out(roster: Roster, statement: Statement) -> bool:
    """Whether it is a removal that a sound statement names, of a seat that a member says is out."""
    body = statement.body
    return (
        isinstance(body, Removal)
        and body.seat in roster.seats
        and not roster.members.keys().isdisjoint(roster.heard_by.get(body.seat, ()))
        and any(statement.id in getattr(roster.statements[i].body, "accepted", ()) for i in roster.sound)
    )


class Gate:
    """Filters incoming statements. Refused ones wait in memory, since what justifies them may arrive next."""

    def __init__(self, own_key: bytes) -> None:
        self._own_key = own_key
        self._waiting: dict[bytes, Statement] = {}

    def select(self, roster: Roster, offered: Iterable[Statement]) -> list[Statement]:
        """The statements to store, from `offered` and the waiting ones. None is in `roster` yet."""
        for statement in offered:
            self._waiting[statement.id] = statement
        self._waiting = {i: each for i, each in self._waiting.items() if i not in roster.statements}
        by_author: dict[Seat, list[Statement]] = {}
        for statement in self._waiting.values():
            by_author.setdefault(statement.author, []).append(statement)

        taken: dict[bytes, Statement] = {}
        queue = [
            each
            for each in self._waiting.values()
            if each.author in roster.seats
            or each.id in roster.vouched_statements
            or _is_borne_out(roster, each)
        ]
        trusted = set(roster.seats)
        for statement in queue:
            if statement.id in taken:
                continue
            taken[statement.id] = statement
            body = statement.body
            if isinstance(body, Removal | Heard) and statement.author in trusted:
                queue += [self._waiting[i] for i in body.accepted if i in self._waiting]
            elif isinstance(body, Admission) and roster.out.isdisjoint([statement.author, body.seat]):
                trusted.add(body.seat)
                queue += by_author.pop(body.seat, ())
        for statement in self._waiting.values():
            if statement.id not in taken and self._is_appeal(roster, statement, taken.values()):
                taken[statement.id] = statement
        self._trim(taken)
        return list(taken.values())

    def accusers(self, seat: Seat) -> set[bytes]:
        """The keys of the devices that say `seat` is out, and were not believed."""
        refused = self._waiting.values()
        return {s.author.key for s in refused if isinstance(s.body, Removal | Heard) and s.body.seat == seat}

    def _is_appeal(self, roster: Roster, statement: Statement, taken: Iterable[Statement]) -> bool:
        """Whether to store this as a removed seat's removal of the seat that removed it."""
        body = statement.body
        if not isinstance(body, Removal) or statement.author in roster.seats:
            return False
        known = [*roster.statements.values(), *taken]
        pairs = Counter((each.author, removal.seat) for each, removal in removals_in(known))
        if not pairs[body.seat, statement.author] or pairs[statement.author, body.seat] >= MAX_APPEALS:
            return False
        # A device does not put itself out on the word of one that it removed: there may be nobody left.
        return (
            body.seat.key != self._own_key
            or body.seat in roster.heard_by
            or any(isinstance(each.body, Heard) and each.body.seat == body.seat for each in known)
        )

    def _trim(self, taken: dict[bytes, Statement]) -> None:
        kept: list[Statement] = []
        size = 0
        for statement in reversed(self._waiting.values()):
            if statement.id not in taken:
                size += len(statement.raw)
                if size > MAX_WAITING_BYTES or len(kept) == MAX_WAITING:
                    break
                kept.append(statement)
        self._waiting = {statement.id: statement for statement in reversed(kept)}
