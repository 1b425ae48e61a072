"""Control methods for a space's members: devices and recovery phrases."""

import itertools
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.control.table import Method
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.standing import links_of
from ramet.daemon.host import Daemon
from ramet.protocol.membership import card_of
from ramet.protocol.membership.member import admit_by_phrase
from ramet.protocol.membership.names import device_id, find_device
from ramet.protocol.membership.statement import Admission, Seat
from ramet.storage.phrase import identity_of, new_phrase


async def list_devices(daemon: Daemon, *, space: str | None = None) -> dict[str, Any]:
    found = daemon.find(space)
    devices = [_describe(found, key) for key in found.trust.roster.cards]
    devices.sort(key=lambda device: (not device["member"], device["phrase"], device["name"]))
    return {"space": found.name, "devices": devices}


async def remove_device(daemon: Daemon, *, device: str, space: str | None = None) -> dict[str, Any]:
    """`admitted` are the members that it had let in. They stay, and deserve a second look."""
    found = daemon.find(space)
    trust = found.trust
    key = find_device(trust.roster, device)
    if trust.is_member(key):
        if found.joining:
            raise RametError(
                f"{found.name} is still short of history, which a removal now could disown; wait for the sync"
            )
        trust.remove(key, found.replica.vector)
        found.trust_changed()
    admitted = [
        trust.name_of(seat.key)
        for seat in trust.roster.members.values()
        if seat.key not in (key, found.identity.public_key) and _admitter(found, seat) == key
    ]
    advice = {"admitted": sorted(admitted), "has_remotes": bool(found.settings.get("remotes"))}
    return {"space": found.name, **_describe(found, key), **advice}


async def readmit_device(
    daemon: Daemon, *, device: str, space: str | None = None, phrase: str | None = None
) -> dict[str, Any]:
    found = daemon.find(space)
    trust = found.trust
    card = trust.roster.cards[find_device(trust.roster, device)]
    if phrase is None:
        trust.admit(card)
    else:
        statements = admit_by_phrase(trust.statements(), identity_of(phrase), card)
        trust.receive(statements, found.replica.vector)
    found.trust_changed()
    return {"space": found.name, **_describe(found, card.key)}


async def make_phrase(daemon: Daemon, *, space: str | None = None) -> dict[str, Any]:
    """The phrase is in the result and nowhere else."""
    found = daemon.find(space)
    trust, phrase = found.trust, new_phrase()
    names = (f"phrase-{number}" for number in itertools.count(1))
    name = next(name for name in names if name not in trust.roster.keys_by_name)
    trust.admit(card_of(identity_of(phrase), name, paper=True))
    found.trust_changed()
    return {"space": found.name, "name": name, "phrase": phrase}


def _describe(space: Space, key: bytes) -> dict[str, Any]:
    trust = space.trust
    roster, is_member = trust.roster, trust.is_member(key)
    seat = roster.members.get(key) or max(seat for seat in roster.out if seat.key == key)
    admitter, heard = _admitter(space, seat), roster.heard_by.get(seat, set())
    unaware = [] if is_member else [c.key for c in trust.members() if not c.paper and c.key not in heard]
    return {
        "name": trust.name_of(key),
        "id": device_id(key),
        "phrase": roster.cards[key].paper,
        "this_device": key == space.identity.public_key,
        "member": is_member,
        "connected": bool(links_of(space, key)),
        "admitted_by": admitter and trust.name_of(admitter),
        "not_heard": sorted(map(trust.name_of, unaware)),
    }


def _admitter(space: Space, seat: Seat) -> bytes | None:
    statement = space.trust.roster.admissions[seat]
    return statement.author.key if isinstance(statement.body, Admission) else None


METHODS: dict[str, Method] = {
    "device.list": list_devices,
    "device.remove": remove_device,
    "device.readmit": readmit_device,
    "phrase": make_phrase,
}
