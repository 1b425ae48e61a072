"""Invitations: members on paper that may admit one device, and are then removed."""

from ramet.protocol.membership.roster import Roster
from ramet.protocol.membership.statement import Admission, Seat, Statement


def uses_of(roster: Roster, invitation: Seat) -> list[Statement]:
    """The admissions that it signed, in the order that they were stored."""
    signed = (each for each in roster.statements.values() if each.author == invitation)
    return [each for each in signed if isinstance(each.body, Admission)]


def spent_invitations(roster: Roster) -> set[Seat]:
    """Those that must be removed: they were used, or their maker, who saw the code, is out."""
    return {
        seat
        for seat in roster.seats.intersection(roster.invitations.values())
        if roster.admissions[seat].author not in roster.seats or uses_of(roster, seat)
    }
