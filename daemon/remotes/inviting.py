"""Control methods that open and cancel invitations through a remote."""

import contextlib
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.invitations import add_invitation, end_invitations, invitations_of
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.remotes.remote_set import remotes_of
from ramet.daemon.remotes.syncing import chosen_remotes, flush, problems_after, sync_each

_DAY = 86400
_MOST_DAYS = 90


async def invite(
    spaces: Spaces,
    *,
    emit: Emit,
    space: str | None = None,
    name: str | None = None,
    seconds: int = 7 * _DAY,
    receive_only: bool = False,
) -> dict[str, Any]:
    """Returns once the remote has the space and the invitation, so that this device may be turned off."""
    found = spaces.find(space)
    found.trust.refuse_if_receive_only()
    found.refuse_if_paused()
    if receive_only:
        found.kind.require_receive_only_support()
    if not 0 < seconds <= _MOST_DAYS * _DAY:
        raise RametError(f"an invitation lasts from a second to {_MOST_DAYS} days; choose a time within that")
    scheduled, *others = chosen_remotes(found, name)
    if others:
        raise RametError(f"say which remote: {', '.join(remotes_of(found).names())}")
    unrecorded = await flush(found)
    await sync_each(found, scheduled.name, emit)
    if scheduled.error is not None:
        raise RametError(f"no invitation was made, since {scheduled.error}")
    key, code = add_invitation(found, scheduled.name, seconds, receive_only)
    try:
        async with scheduled.turn() as remote:
            await remote.members.publish()
    except BaseException:
        with contextlib.suppress(RametError, OSError):  # Nobody has seen the code.
            end_invitations(found, [key])
        raise
    return {
        "space": found.name,
        "name": scheduled.name,
        "url": scheduled.remote.url,
        "invitation": found.trust.name_of(key),
        "code": code,
        "seconds": seconds,
        "problems": problems_after(found, [scheduled], unrecorded),
    }


async def cancel_invitations(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    """The remotes are read first, since a device may have joined, and then told."""
    found = spaces.find(space)
    found.trust.refuse_if_receive_only()
    was_open, members = [each.key for each in invitations_of(found)], set(found.trust.roster.members)
    remotes = list(remotes_of(found).by_name.values()) if was_open else []
    for scheduled in remotes:
        with contextlib.suppress(RametError, OSError):
            await scheduled.look()
    unused = list(filter(found.trust.is_member, was_open))
    end_invitations(found, unused)
    problems = []
    for scheduled in remotes:
        try:
            async with scheduled.turn() as remote:
                await remote.look()
                await remote.members.publish()
        except (RametError, OSError) as error:
            problems.append(f"remote {scheduled.name}: a code still opens it until it is synced; {error}")
    roster = found.trust.roster
    joined = [key for key in roster.members.keys() - members if not roster.cards[key].paper]
    return {
        "space": found.name,
        "cancelled": [found.trust.name_of(key) for key in unused],
        "joined": sorted(map(found.trust.name_of, joined)),
        "problems": problems,
    }


METHODS: dict[str, Method] = {"remote.invite": invite, "remote.cancel_invitations": cancel_invitations}
