"""Control methods for remotes."""

import contextlib
import re
from pathlib import Path
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.invitations import end_invitations, invitations_of
from ramet.daemon.engine.phrases import add_own_phrase, add_phrase
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.remotes.last_copies import guarding_last_copies, out_of_reach
from ramet.daemon.remotes.places import checked_access, keep_apart, whole_url
from ramet.daemon.remotes.remote_set import remotes_of
from ramet.daemon.remotes.scheduled_remote import ScheduledRemote, shortfall
from ramet.daemon.remotes.syncing import (
    chosen_remotes,
    flush_and_push,
    problems_after,
    showing_progress,
    sync_each,
)
from ramet.daemon.remotes.verify import verify
from ramet.storage.remotes.backend import OPERATIONS, RemoteError
from ramet.storage.remotes.directory import make_directory
from ramet.storage.remotes.location import (
    is_directory,
    is_same_place,
)


async def add(
    spaces: Spaces,
    device: LocalDevice,
    *,
    name: str,
    url: str,
    space: str | None = None,
    access: dict[str, str] | None = None,
    force: bool = False,
) -> dict[str, Any]:
    """Returns before the first sync, so that nothing stands between making a phrase and showing it."""
    found, url = spaces.find(space), whole_url(url)
    found.refuse_if_paused()
    if not re.fullmatch(r"\w[\w.-]{0,62}", name):
        raise RametError(f"{name!r} cannot name a remote; use up to 63 letters, digits, dots and dashes")
    remotes = remotes_of(found)
    for other in remotes.by_name.values():
        is_again = (other.name, other.remote.url) == (name, url)
        if not is_again and (other.name == name or is_same_place(other.remote.url, url)):
            raise RametError(f"the remote {other.name} is already {other.remote.url}; remove it first")
    if is_directory(url):
        if Path(url).resolve().is_relative_to(device.state_dir.resolve()):
            raise RametError(
                f"{url} is inside ramet's own state, and would be lost with it; choose another place"
            )
        keep_apart(url, [each.settings.get("path") for each in spaces.values()])
        await trio.to_thread.run_sync(make_directory, url, abandon_on_cancel=True)
    scheduled = ScheduledRemote(found, name, url, checked_access(url, access))
    # If the place does not work, report that before anything else.
    await scheduled.remote.store.names(OPERATIONS)
    result: dict[str, Any] = {"space": found.name, "name": name, "url": url, "phrase": None}
    others = [scheduled.remote, *remotes.all_but(name)]
    async with guarding_last_copies(remotes, None if force else remotes.by_name.get(name), others):
        await scheduled.remote.attach()
        lacking = await out_of_reach(found, found.kind.current_among(list(found.kind.live_blobs())), others)
        async with scheduled.turn() as remote:
            await remotes.add(scheduled)
            spaces.start_remotes(found)
            result["shared_phrase"] = add_own_phrase(found, list(spaces.values()), device)
            if not found.trust.has_phrase() and not found.trust.receives_only:
                result["phrase"] = add_phrase(found)[1]
            if result["phrase"] or result["shared_phrase"]:
                with contextlib.suppress(RemoteError):  # The first sync tries again.
                    await remote.members.publish()
    problems = [f"remote {name}: {shortfall(len(lacking))}"] if lacking else []
    return {**result, "missing_blobs": len(lacking), "problems": problems}


async def remove(
    spaces: Spaces, *, name: str, space: str | None = None, force: bool = False
) -> dict[str, Any]:
    """What the remote holds stays there."""
    found = spaces.find(space)
    (scheduled,) = chosen_remotes(found, name)
    remotes = remotes_of(found)
    async with guarding_last_copies(remotes, None if force else scheduled, remotes.all_but(name)):
        await remotes.remove(name)
    # No later sync would end them.
    through_it = (found.identity.public_key, name)
    end_invitations(
        found, [each.key for each in invitations_of(found) if (each.inviter, each.remote) == through_it]
    )
    return {"space": found.name, "name": name, "url": scheduled.remote.url}


async def list_remotes(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    found = spaces.find(space)
    remotes = [{**each.status(), "problems": each.problems()} for each in remotes_of(found).by_name.values()]
    return {"space": found.name, "remotes": remotes}


async def sync(
    spaces: Spaces, *, emit: Emit, space: str | None = None, name: str | None = None
) -> dict[str, Any]:
    """One remote that fails does not stop the others."""
    found = spaces.find(space)
    found.refuse_if_paused()
    chosen = chosen_remotes(found, name)
    before = [each.remote.moved() for each in chosen]
    unrecorded = await flush_and_push(found, chosen)
    await sync_each(found, name, emit)
    return {
        "space": found.name,
        "remotes": [
            {
                **scheduled.status(),
                **{key: count - was[key] for key, count in scheduled.remote.moved().items()},
            }
            for scheduled, was in zip(chosen, before, strict=True)
        ],
        "problems": problems_after(found, chosen, unrecorded),
    }


async def verify_remotes(
    spaces: Spaces, *, emit: Emit, space: str | None = None, name: str | None = None, repair: bool = False
) -> dict[str, Any]:
    found = spaces.find(space)
    result: dict[str, Any] = {"space": found.name, "problems": [], "repaired": []}
    result |= {"missing_blobs": 0, "missing_old_versions": 0}
    for scheduled in chosen_remotes(found, name):
        async with showing_progress(scheduled, emit):
            try:
                async with scheduled.turn() as remote:
                    problems, repaired = await verify(remote, repair)
            except RametError as error:
                problems, repaired = [str(error)], []
        owed = len(scheduled.remote.blobs.owed())
        result["missing_blobs"] += owed
        result["missing_old_versions"] += len(scheduled.remote.blobs.absent) - owed
        result["problems"] += [f"remote {scheduled.name}: {each}" for each in problems]
        result["repaired"] += [f"remote {scheduled.name}: {each}" for each in repaired]
    return result


METHODS: dict[str, Method] = {
    "remote.add": add,
    "remote.remove": remove,
    "remote.list": list_remotes,
    "remote.sync": sync,
    "remote.verify": verify_remotes,
}
