"""Control methods that enter a space through a remote: with a recovery phrase, or an invitation's code."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.remotes.last_copies import out_of_reach
from ramet.daemon.remotes.objects.threads import TrioThreads
from ramet.daemon.remotes.places import checked_access, keep_apart, whole_url
from ramet.daemon.remotes.recover import WRONG_CODE, WRONG_PHRASE, read_statements
from ramet.daemon.remotes.remote_set import remotes_of
from ramet.daemon.remotes.scheduled_remote import ScheduledRemote, attachments
from ramet.daemon.remotes.syncing import (
    problems_after,
    sync_one,
)
from ramet.protocol.membership import card_of
from ramet.protocol.membership.paper import admit_by_invitation, admit_by_phrase
from ramet.storage.crypto.keys import Identity
from ramet.storage.crypto.phrase import identity_of, invitation_of
from ramet.storage.remotes.backend import Access
from ramet.storage.remotes.location import (
    is_directory,
    open_backend,
)


class _Credential(NamedTuple):
    """What a phrase or a code stands for."""

    identity: Identity
    admit: Callable[[list[bytes]], list[bytes]]
    if_locked: str


async def recover(
    spaces: Spaces,
    device: LocalDevice,
    *,
    emit: Emit,
    url: str,
    phrase: str,
    options: dict[str, Any] | None = None,
    access: dict[str, str] | None = None,
) -> dict[str, Any]:
    paper, card = identity_of(phrase), card_of(device.identity, device.name)
    admit = partial(admit_by_phrase, phrase=paper, card=card)
    return await _enter(spaces, emit, url, access, options or {}, _Credential(paper, admit, WRONG_PHRASE))


async def join(
    spaces: Spaces,
    device: LocalDevice,
    *,
    emit: Emit,
    url: str,
    code: str,
    options: dict[str, Any] | None = None,
    access: dict[str, str] | None = None,
) -> dict[str, Any]:
    paper, card = invitation_of(code), card_of(device.identity, device.name)
    admit = partial(admit_by_invitation, invitation=paper, card=card, now=device.clock.wall())
    return await _enter(spaces, emit, url, access, options or {}, _Credential(paper, admit, WRONG_CODE))


async def _enter(
    spaces: Spaces, emit: Emit, url: str, access: Access | None, options: dict[str, Any], words: _Credential
) -> dict[str, Any]:
    """Nothing is written, here or there, until the words have opened the remote."""
    url = whole_url(url)
    access = checked_access(url, access)
    if is_directory(url):
        keep_apart(url, [options.get("path")])
    backend = open_backend(url, access)
    statements = await read_statements(url, backend, TrioThreads(), words.identity, words.if_locked)
    space = spaces.join(words.admit(statements), options)
    scheduled = ScheduledRemote(space, "origin", url, access)
    await remotes_of(space).add(scheduled)
    spaces.start_remotes(space)
    await sync_one(scheduled, emit)
    if space.joining:
        if scheduled.error is not None:
            raise RametError(f"{scheduled.error}. The daemon goes on trying; see `ramet status`")
        space.caught_up()  # The space had no frames.
    return {"space": space.name, "kind": space.kind_name, **await _outcome_of_recovery(scheduled)}


async def _outcome_of_recovery(scheduled: ScheduledRemote) -> dict[str, Any]:
    remote, space = scheduled.remote, scheduled.remote.space
    # A budget leaves originals unfetched, so what the remote lacks counts even if it is not wanted here.
    await remote.blobs.survey()
    missing = set(await out_of_reach(space, space.kind.current_among(remote.blobs.absent), []))
    missing.update(ref for ref in space.downloads.wanted() if not space.downloads.under_way(ref))
    problems = problems_after(space, [scheduled])
    if len(missing) > len(remote.blobs.missing):
        advice = "another device or remote may have a copy"
        problems.append(f"{attachments(len(missing))} did not come from the remote; {advice}")
    # Frames reach a remote before their blobs.
    has_op_files = remote.listing.files or remote.listing.damaged or remote.listing.locked
    if is_gutted := not has_op_files and bool(await remote.blobs.stems_now()):
        problems.append(f"{remote.url} has blobs, but its operations folder is empty; try another remote")
    is_partial = is_gutted or missing or remote.listing.damaged or remote.unfetched() or space.stuck_reason()
    return {"complete": not is_partial, "missing_blobs": len(missing), "problems": problems}


METHODS: dict[str, Method] = {"recover": recover, "remote.join": join}
