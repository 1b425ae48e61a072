"""What the members on paper sign when their words are typed: recovery phrases and invitations."""

from ramet.crdt.errors import RametError
from ramet.protocol.membership.card import Card
from ramet.protocol.membership.invitations import spent_invitations
from ramet.protocol.membership.member import Member
from ramet.protocol.membership.statement import Admission, founding_in
from ramet.storage.crypto.keys import Identity

NEW_CODE = "get a new one with `ramet invite --remote`"


def admit_by_phrase(
    statements: list[bytes], phrase: Identity, card: Card, typed_on: bytes | None = None
) -> list[bytes]:
    """`statements`, and those by which the phrase lets `card` read and write.

    `typed_on` is the key of the device that was given the phrase, if that is another.
    """
    member = _phrase_as_member(statements, phrase)
    member.admit(card)
    if member.roster.receives_only(card.key):
        member.change_role(card.key, receive_only=False)
    member.note_typed_on(typed_on or card.key)
    return member.log


def note_phrase_typed(statements: list[bytes], phrase: Identity, typed_on: bytes) -> list[bytes]:
    """`statements`, and the one by which the phrase says that it was typed on that device."""
    member = _phrase_as_member(statements, phrase)
    member.note_typed_on(typed_on)
    return member.log


def admit_by_invitation(statements: list[bytes], invitation: Identity, card: Card, now: float) -> list[bytes]:
    """`statements`, and those by which the invitation lets `card` in. The first that may then removes it."""
    member = _as_member(statements, invitation)
    roster = member.roster
    seat = roster.members.get(invitation.public_key)
    if seat is None or seat in spent_invitations(roster):
        raise RametError(f"that code was used or cancelled, or has expired; {NEW_CODE}")
    terms = roster.admissions[seat].body
    if not isinstance(terms, Admission) or now > (terms.expires or 0):
        raise RametError(f"that code has expired, by this device's clock; {NEW_CODE}")
    if seat.invites_to_receive and roster.may_write(card.key):
        raise RametError(
            "that code is for a receive-only device, and this one is still a member that may write; "
            "run `ramet device receive-only` for it on another device, and try again"
        )
    member.use_invitation(card)
    return member.log


def _phrase_as_member(statements: list[bytes], phrase: Identity) -> Member:
    member = _as_member(statements, phrase)
    if phrase.public_key not in member.roster.members:
        raise RametError(f"this is not a current phrase of {member.founding.name!r}; try another phrase")
    return member


def _as_member(statements: list[bytes], identity: Identity) -> Member:
    member = Member(identity, [founding_in(statements)])
    member.receive(statements)
    return member
