"""Invitations through a remote. Each is a member on paper until it has admitted one device."""

import itertools
from typing import NamedTuple

from ramet.daemon.engine.space import Space
from ramet.protocol.membership import card_of
from ramet.protocol.membership.statement import Admission
from ramet.storage.crypto.phrase import invitation_of, new_code

_GRACE = 30 * 86400
"""How long after its expiry an invitation is left for its maker to end."""


class OpenInvitation(NamedTuple):
    key: bytes
    inviter: bytes
    receive_only: bool
    expires: int
    remote: str
    """What the inviter calls the remote."""


def invitations_of(space: Space) -> list[OpenInvitation]:
    roster, found = space.trust.roster, []
    for seat in roster.invitations.values():
        statement = roster.admissions[seat]
        if seat in roster.seats and isinstance(body := statement.body, Admission):
            terms = seat.invites_to_receive, body.expires or 0, body.remote or ""
            found.append(OpenInvitation(seat.key, statement.author.key, *terms))
    return found


def add_invitation(space: Space, remote: str, seconds: int, receive_only: bool) -> tuple[bytes, str]:
    """Returns its key and its code. The code is stored nowhere."""
    names = (f"invite-{number}" for number in itertools.count(1))
    name, code = next(name for name in names if name not in space.trust.roster.keys_by_name), new_code()
    card = card_of(invitation_of(code), name, paper=True)
    space.trust.invite(card, receive_only, int(space.clock.wall()) + seconds, remote)
    space.trust_changed()
    return card.key, code


def end_invitations(space: Space, keys: list[bytes]) -> None:
    for key in keys:
        if space.trust.is_member(key):
            space.trust.remove(key)
            space.trust_changed()


def expired_invitations(space: Space, remote: str, read_at: float) -> list[bytes]:
    """Those to end, now that `remote` has been read.

    Ending one unread would shut out a device that had joined in time, so at first only its maker does it.
    """
    own = space.identity.public_key
    return [
        each.key
        for each in invitations_of(space)
        if read_at > each.expires + (0 if (each.inviter, each.remote) == (own, remote) else _GRACE)
        and space.trust.roster.may_write(own)
    ]
