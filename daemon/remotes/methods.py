"""Control methods for remotes, and for recovering from one."""

import contextlib
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.phrases import add_own_phrase, add_phrase
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.remotes.last_copies import guarding_last_copies, out_of_reach
from ramet.daemon.remotes.objects.threads import TrioThreads
from ramet.daemon.remotes.recover import read_statements
from ramet.daemon.remotes.remote import Remote
from ramet.daemon.remotes.remote_set import remotes_of
from ramet.daemon.remotes.scheduled_remote import ScheduledRemote, attachments, shortfall
from ramet.daemon.remotes.verify import verify
from ramet.protocol.membership import card_of
from ramet.protocol.membership.member import admit_by_phrase
from ramet.storage.crypto.phrase import identity_of
from ramet.storage.remotes.backend import OPERATIONS, Access, RemoteError
from ramet.storage.remotes.directory import make_directory
from ramet.storage.remotes.location import (
    FILE_SETTINGS,
    check_access,
    is_directory,
    is_same_place,
    normal_url,
    open_backend,
)

_ROUNDS = 4
_PROGRESS_PAUSE = 0.2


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
    found, url = spaces.find(space), _whole_url(url)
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
        _keep_apart(url, [each.settings.get("path") for each in spaces.values()])
        await trio.to_thread.run_sync(make_directory, url, abandon_on_cancel=True)
    scheduled = ScheduledRemote(found, name, url, _access_for(url, access))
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
    (scheduled,) = _chosen(found, name)
    remotes = remotes_of(found)
    async with guarding_last_copies(remotes, None if force else scheduled, remotes.all_but(name)):
        await remotes.remove(name)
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
    chosen = _chosen(found, name)
    before = [each.remote.moved() for each in chosen]
    unrecorded = await _flush(found)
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
        "problems": _problems(found, chosen, unrecorded),
    }


async def _tell_nobody(event: Any) -> None:
    pass


async def sync_each(
    space: Space, name: str | None = None, emit: Emit = _tell_nobody
) -> list[ScheduledRemote]:
    """Sync one remote or all, and return them. Each has its failure in `error`."""
    chosen = _chosen(space, name)
    for scheduled in chosen:
        scheduled.remote.blobs.distrust()  # Success is a claim about what is there now.
        await _sync(scheduled, emit)
    # Sync again, so that each remote gets what was fetched from the later ones.
    for scheduled in chosen[:-1]:
        if scheduled.error is None and await scheduled.has_work():
            await _sync(scheduled, emit)
    return chosen


async def verify_remotes(
    spaces: Spaces, *, emit: Emit, space: str | None = None, name: str | None = None, repair: bool = False
) -> dict[str, Any]:
    found = spaces.find(space)
    result: dict[str, Any] = {"space": found.name, "problems": [], "repaired": []}
    result |= {"missing_blobs": 0, "missing_old_versions": 0}
    for scheduled in _chosen(found, name):
        async with _showing_progress(scheduled, emit):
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
    """Nothing is written, here or there, until the phrase has opened the remote."""
    url, paper, options = _whole_url(url), identity_of(phrase), options or {}
    access = _access_for(url, access)
    if is_directory(url):
        _keep_apart(url, [options.get("path")])
    statements = await read_statements(url, open_backend(url, access), TrioThreads(), paper)
    statements = admit_by_phrase(statements, paper, card_of(device.identity, device.name))
    space = spaces.join(statements, options)
    scheduled = ScheduledRemote(space, "origin", url, access)
    await remotes_of(space).add(scheduled)
    spaces.start_remotes(space)
    await _sync(scheduled, emit)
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
    problems = _problems(space, [scheduled])
    if len(missing) > len(remote.blobs.missing):
        advice = "another device or remote may have a copy"
        problems.append(f"{attachments(len(missing))} did not come from the remote; {advice}")
    # Frames reach a remote before their blobs.
    has_op_files = remote.listing.files or remote.listing.damaged or remote.listing.locked
    if is_gutted := not has_op_files and bool(await remote.blobs.stems_now()):
        problems.append(f"{remote.url} has blobs, but its operations folder is empty; try another remote")
    is_partial = is_gutted or missing or remote.listing.damaged or remote.unfetched() or space.stuck_reason()
    return {"complete": not is_partial, "missing_blobs": len(missing), "problems": problems}


def _problems(space: Space, synced: list[ScheduledRemote], unrecorded: str | None = None) -> list[str]:
    """A device that is stuck may not have recorded, or written, all that the sync was meant for."""
    problems = [problem for scheduled in synced for problem in scheduled.problems()]
    if reason := space.stuck_reason() or unrecorded:
        problems.append(f"{space.name} is not in sync: {reason}")
    if loss := space.kind.take_loss():
        problems.append(f"{space.name}: {loss}")
    return problems


async def _sync(scheduled: ScheduledRemote, emit: Emit) -> None:
    """Leaves a failure in `scheduled.error`."""
    space = scheduled.remote.space
    flushed = _intake_of(scheduled.remote)
    async with _showing_progress(scheduled, emit):
        for _ in range(_ROUNDS):
            moved = scheduled.remote.moved()
            with contextlib.suppress(RametError):
                async with scheduled.turn() as remote:
                    await remote.sync(eager=True)
            # What was fetched may call for blobs, or let a newcomer record files of its own.
            if (intake := _intake_of(scheduled.remote)) != flushed:
                flushed = intake
                await _flush(space)
            if scheduled.error is not None and moved == scheduled.remote.moved():
                break
            if not await scheduled.has_work():
                break
        await trio.to_thread.run_sync(space.blobs.sync)


def _intake_of(remote: Remote) -> tuple[int, int, bool]:
    return remote.fetch.taken, remote.blobs.download.taken, remote.space.joining


async def _flush(space: Space) -> str | None:
    """Returns why it failed. A folder that is away is no reason to hold back what is recorded."""
    try:
        if not space.joining:
            await space.kind.flush()
    except RametError as error:
        return str(error)
    return None


@contextlib.asynccontextmanager
async def _showing_progress(scheduled: ScheduledRemote, emit: Emit) -> AsyncIterator[None]:
    async def show(remote: Remote, start: int) -> None:
        while True:
            await trio.sleep(_PROGRESS_PAUSE)
            await emit({"what": f"{scheduled.name}: frames and blobs", "done": _work_of(remote) - start})

    async with trio.open_nursery() as nursery:
        nursery.start_soon(show, scheduled.remote, _work_of(scheduled.remote))
        yield
        nursery.cancel_scope.cancel()


def _work_of(remote: Remote) -> int:
    return sum(remote.moved().values()) + remote.blobs.download.checked


def _chosen(space: Space, name: str | None) -> list[ScheduledRemote]:
    scheduled = remotes_of(space).by_name
    if not scheduled:
        raise RametError(f"{space.name} has no remote on this device; add one with `ramet remote add`")
    if name is not None and name not in scheduled:
        raise RametError(f"{space.name} has no remote named {name!r}; it has {', '.join(scheduled)}")
    return [scheduled[name]] if name else list(scheduled.values())


def _whole_url(given: str) -> str:
    url = normal_url(given)
    if "://" not in given:
        _require_whole_path(given)
    return url


def _require_whole_path(path: str) -> None:
    """The daemon's working directory is not the caller's, so a relative path would mean another place."""
    if not path.startswith(("/", "~/")):
        raise RametError(f"{path!r} is not a whole path; give one that starts with a slash")


def _access_for(url: str, given: Access | None) -> Access:
    """Only what the caller gave: the daemon's own variables may be for another service, or another user."""
    access = given if given and not is_directory(url) else {}
    for setting in access.keys() & FILE_SETTINGS:
        _require_whole_path(access[setting])
    check_access(url, access)
    return access


def _keep_apart(directory: str, folders: list[str | None]) -> None:
    """A remote inside a synced folder would be synced to itself without end."""
    for folder in filter(None, folders):
        if Path(directory).resolve().is_relative_to(Path(folder).resolve()):
            raise RametError(f"{directory} is inside the synced folder {folder}; choose a place outside it")


METHODS: dict[str, Method] = {
    "remote.add": add,
    "remote.remove": remove,
    "remote.list": list_remotes,
    "remote.sync": sync,
    "remote.verify": verify_remotes,
    "recover": recover,
}
