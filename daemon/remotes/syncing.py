"""Syncing for a command that waits: until nothing is left to do, and with progress."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Emit
from ramet.daemon.engine.space import Space
from ramet.daemon.remotes.remote import Remote
from ramet.daemon.remotes.remote_set import remotes_of
from ramet.daemon.remotes.scheduled_remote import ScheduledRemote
from ramet.storage.remotes.op_files import MAX_FILE_BYTES

_ROUNDS = 4
_PROGRESS_PAUSE, _LOOK_PAUSE = 0.2, 0.02
_WORTH_A_PUSH = MAX_FILE_BYTES // 2
"""Smaller op files would be merged, and so sent twice."""


async def _tell_nobody(event: Any) -> None:
    pass


async def sync_each(
    space: Space, name: str | None = None, emit: Emit = _tell_nobody
) -> list[ScheduledRemote]:
    """Sync one remote or all, and return them. Each has its failure in `error`."""
    chosen = chosen_remotes(space, name)
    for scheduled in chosen:
        scheduled.remote.blobs.distrust()  # Success is a claim about what is there now.
        await sync_one(scheduled, emit)
    # Sync again, so that each remote gets what was fetched from the later ones.
    for scheduled in chosen[:-1]:
        if scheduled.error is None and await scheduled.has_work():
            await sync_one(scheduled, emit)
    return chosen


def problems_after(space: Space, synced: list[ScheduledRemote], unrecorded: str | None = None) -> list[str]:
    """A device that is stuck may not have recorded, or written, all that the sync was meant for."""
    problems = [problem for scheduled in synced for problem in scheduled.problems()]
    if reason := space.stuck_reason() or unrecorded:
        problems.append(f"{space.name} is not in sync: {reason}")
    if loss := space.kind.take_loss():
        problems.append(f"{space.name}: {loss}")
    return problems


async def sync_one(scheduled: ScheduledRemote, emit: Emit) -> None:
    """Leaves a failure in `scheduled.error`."""
    space = scheduled.remote.space
    flushed = _intake_of(scheduled.remote)
    async with showing_progress(scheduled, emit):
        for _ in range(_ROUNDS):
            moved = scheduled.remote.moved()
            with contextlib.suppress(RametError):
                await scheduled.sync(eager=True)
            # What was fetched may call for blobs, or let a newcomer record files of its own.
            if (intake := _intake_of(scheduled.remote)) != flushed:
                flushed = intake
                await flush(space, rescan=False)  # The command, or a newcomer's start, has scanned.
            if scheduled.error is not None and moved == scheduled.remote.moved():
                break
            if not await scheduled.has_work():
                break
        await trio.to_thread.run_sync(space.blobs.sync)


def _intake_of(remote: Remote) -> tuple[int, int, bool]:
    return remote.fetch.taken, remote.blobs.download.taken, remote.space.joining


async def flush_and_push(space: Space, remotes: list[ScheduledRemote]) -> str | None:
    """`flush`, while the remotes already take what it has recorded. Sync them afterwards, for the rest."""
    flushed, log = trio.Event(), space.replica.log

    async def push_early(scheduled: ScheduledRemote, pushed_size: int) -> None:
        while not flushed.is_set():
            with trio.move_on_after(_LOOK_PAUSE):
                await flushed.wait()
            if log.record_bytes >= pushed_size + _WORTH_A_PUSH and not flushed.is_set():
                pushed_size = log.record_bytes
                try:
                    await scheduled.sync()
                except (RametError, OSError):
                    return  # The sync that follows reports it.

    async with trio.open_nursery() as nursery:
        for scheduled in remotes:
            nursery.start_soon(push_early, scheduled, log.record_bytes)
        unrecorded = await flush(space)
        flushed.set()
        intake = [_intake_of(each.remote) for each in remotes]
    if intake != [_intake_of(each.remote) for each in remotes]:  # A push also fetches, and one ended later.
        await flush(space, rescan=False)
    return unrecorded


async def flush(space: Space, rescan: bool = True) -> str | None:
    """Returns why it failed. A folder that is away is no reason to hold back what is recorded."""
    try:
        if not space.joining:
            await space.kind.flush(rescan)
    except RametError as error:
        return str(error)
    return None


@contextlib.asynccontextmanager
async def showing_progress(scheduled: ScheduledRemote, emit: Emit) -> AsyncIterator[None]:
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


def chosen_remotes(space: Space, name: str | None) -> list[ScheduledRemote]:
    scheduled = remotes_of(space).by_name
    if not scheduled:
        raise RametError(f"{space.name} has no remote on this device; add one with `ramet remote add`")
    if name is not None and name not in scheduled:
        raise RametError(f"{space.name} has no remote named {name!r}; it has {', '.join(scheduled)}")
    return [scheduled[name]] if name else list(scheduled.values())
