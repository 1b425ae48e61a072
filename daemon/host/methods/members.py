"""Control methods for a space's members: devices and recovery phrases."""

import contextlib
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Method
from ramet.daemon.engine.invitations import invitations_of
from ramet.daemon.engine.phrases import add_phrase, share_phrase
from ramet.daemon.engine.remote import RemoteView
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.engine.sync_status import links_of, phrase_advice
from ramet.protocol.membership.names import device_id, find_device
from ramet.protocol.membership.paper import admit_by_phrase
from ramet.protocol.membership.statement import Admission, Seat
from ramet.storage.crypto import phrase as phrases

_REMOTE_TIMEOUT = 10
"""Seconds. A removal must not wait long for a remote that is slow or away."""


async def list_devices(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    found = spaces.find(space)
    roster, name_of = found.trust.roster, found.trust.name_of
    devices = [_describe(found, key) for key in roster.cards if key not in roster.invitations]
    devices.sort(key=lambda device: (not device["member"], device["phrase"], device["name"]))
    invitations = [
        {
            "name": name_of(each.key),
            "id": device_id(each.key),
            "admitted_by": name_of(each.inviter),
            "receive_only": each.receive_only,
            "expires": each.expires,
        }
        for each in invitations_of(found)
    ]
    return {"space": found.name, "devices": devices, "invitations": invitations}


async def remove_device(
    spaces: Spaces, *, device: str, space: str | None = None, new_phrase: bool = False
) -> dict[str, Any]:
    """`admitted` lists the members that it, or a phrase removed with it, let in: the user should check."""
    found = spaces.find(space)
    trust = found.trust
    trust.refuse_if_receive_only()
    key = find_device(trust.roster, device)
    may_have_news = _may_have_written(found, key) or key in trust.roster.invitations
    unread = await _read_remotes(found) if may_have_news else []
    if trust.is_member(key):
        _require_all_history(found)
        trust.remove(key)
        found.trust_changed()
    revoked = {seat.key for seat in trust.roster.phrases_typed_on(key) if not trust.is_member(seat.key)}
    admitted = [
        trust.name_of(seat.key)
        for seat in trust.roster.members.values()
        if seat.key != found.identity.public_key and _admitter(found, seat) in {key, *revoked}
    ]
    phrase = add_phrase(found)[1] if new_phrase else None
    return {
        "space": found.name,
        **_describe(found, key),
        "admitted": sorted(admitted),
        "has_remotes": bool(found.settings.get("remotes")),
        "unread_remotes": unread,
        "revoked_phrases": sorted(map(trust.name_of, revoked)),
        "has_phrase": trust.has_phrase(),
        "new_phrase": phrase,
        "phrase_advice": phrase_advice(found),
    }


async def readmit_device(
    spaces: Spaces, *, device: str, space: str | None = None, phrase: str | None = None
) -> dict[str, Any]:
    found = spaces.find(space)
    trust = found.trust
    card = trust.roster.cards[find_device(trust.roster, device)]
    if phrase is None:
        seats = [seat for seat in trust.roster.admissions if seat.key == card.key]
        trust.admit(card, receive_only=seats[-1].receives_only)
    else:
        statements = admit_by_phrase(
            trust.statements(), phrases.identity_of(phrase), card, found.identity.public_key
        )
        trust.receive(statements)
    found.trust_changed()
    return {"space": found.name, **_describe(found, card.key)}


async def set_role(
    spaces: Spaces, *, device: str, receive_only: bool, space: str | None = None
) -> dict[str, Any]:
    found = spaces.find(space)
    trust = found.trust
    trust.refuse_if_receive_only()
    key = find_device(trust.roster, device)
    unread = []
    if receive_only:
        found.kind.require_receive_only_support()
        unread = await _read_remotes(found) if _may_have_written(found, key) else []
        _require_all_history(found)
    phrases = {seat.key for seat in trust.roster.phrases_typed_on(key) if trust.is_member(seat.key)}
    trust.change_role(key, receive_only)
    found.trust_changed()
    revoked = sorted(trust.name_of(each) for each in phrases if not trust.is_member(each))
    return {
        "space": found.name,
        **_describe(found, key),
        "unread_remotes": unread,
        "revoked_phrases": revoked,
    }


async def make_phrase(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    """The phrase is in the result and nowhere else."""
    found = spaces.find(space)
    name, phrase = add_phrase(found)
    return {"space": found.name, "name": name, "phrase": phrase}


async def phrase_for_all(
    spaces: Spaces, device: LocalDevice, *, existing: str | None = None
) -> dict[str, Any]:
    every = sorted(spaces.chosen(None) or [spaces.find(None)], key=lambda each: each.name)
    name, phrase, skipped = share_phrase(every, device, existing)
    covered = [each.name for each in every if each.name not in skipped]
    return {"name": name, "phrase": phrase, "spaces": covered, "skipped": skipped}


def _require_all_history(space: Space) -> None:
    if space.joining:
        raise RametError(
            f"{space.name} is still short of history, which a removal now could disown; wait for the sync"
        )


def _may_have_written(space: Space, key: bytes) -> bool:
    return space.trust.roster.may_write(key) and not space.trust.roster.is_phrase(key)


async def _read_remotes(space: Space) -> list[str]:
    """A lost device's last edits may lie only on a remote. Returns those that were not read in time."""
    remotes = space.remotes.by_name if space.remotes else {}
    unread = set(remotes)

    async def read(remote: RemoteView) -> None:
        with contextlib.suppress(RametError, OSError):
            await remote.look()
            unread.remove(remote.name)

    with trio.move_on_after(_REMOTE_TIMEOUT):
        async with trio.open_nursery() as nursery:
            for remote in remotes.values():
                nursery.start_soon(read, remote)
    return sorted(unread)


def _describe(space: Space, key: bytes) -> dict[str, Any]:
    trust = space.trust
    roster, is_member = trust.roster, trust.is_member(key)
    seat = roster.members.get(key) or max(seat for seat in roster.out if seat.key == key)
    admitter = _admitter(space, seat)
    ended = [each for each in roster.out if each.key == key and not roster.may_write(key)]
    writers = [each for each in roster.members if _may_have_written(space, each)]
    unaware = {each for each in writers for old in ended if each not in roster.heard_by.get(old, ())}
    return {
        "name": trust.name_of(key),
        "id": device_id(key),
        "phrase": roster.cards[key].paper,
        "this_device": key == space.identity.public_key,
        "member": is_member,
        "receive_only": roster.receives_only(key),
        "connected": bool(links_of(space, key)),
        "admitted_by": admitter and trust.name_of(admitter),
        "not_heard": sorted(map(trust.name_of, unaware)),
    }


def _admitter(space: Space, seat: Seat) -> bytes | None:
    """For a device that joined by an invitation, the one that made it."""
    statement = space.trust.roster.admissions[seat]
    if statement.author.is_invitation:
        statement = space.trust.roster.admissions.get(statement.author, statement)
    return statement.author.key if isinstance(statement.body, Admission) else None


METHODS: dict[str, Method] = {
    "device.list": list_devices,
    "device.remove": remove_device,
    "device.readmit": readmit_device,
    "device.set_role": set_role,
    "phrase": make_phrase,
    "phrase_for_all": phrase_for_all,
}
