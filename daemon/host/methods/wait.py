"""The control method that waits until changes are recorded, and held elsewhere."""

import contextlib
import math
from collections.abc import Callable
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.vector import Vector
from ramet.daemon.control.method import Method
from ramet.daemon.engine.kind import LeftOutFile
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.engine.sync_status import (
    describe_files_only_here,
    files_only_here,
    holds,
    links_of,
    other_devices,
    why_stuck,
)
from ramet.daemon.notes.disk.folder import is_within

_LEAST_TIMEOUT = 0.1
_STUCK_TIMEOUT = 10
"""A device tries again every few seconds, so a cause that was just removed is gone by then."""
_PEERS_FIRST = 3
"""For this long after a start, a peer that is about to connect is not taken to be away."""
_REMOTE_RETRY = 3


class _Stuck(str):
    """An obstacle that lasts until someone acts, so `wait` does not wait for it without end."""


async def wait(
    spaces: Spaces,
    *,
    space: str | None = None,
    local: bool = False,
    peer: str | None = None,
    timeout: float | None = None,
    paths: list[str] | None = None,
) -> dict[str, Any]:
    deadline = trio.current_time() + (math.inf if timeout is None else max(timeout, _LEAST_TIMEOUT))
    with trio.move_on_at(deadline):
        await spaces.wait_opened()
    if spaces.opening:
        raise RametError("timed out: the daemon is still reading its history; see `ramet status`")
    located = [spaces.locate(path, space) for path in paths or ()]
    chosen = list(dict.fromkeys(each for each, _ in located)) or spaces.chosen(space) or [spaces.find(None)]
    if peer is not None:
        chosen = [each for each in chosen if _keys_named(each, peer)]
        if not chosen:
            raise RametError(f"no other device is named {peer!r}; `ramet status` lists them")
    obstacle: str | None = "changes are still being recorded"

    async def until_clear(each: Space, find_obstacle: Callable[[], str | None]) -> None:
        nonlocal obstacle
        give_up_at = math.inf
        while (obstacle := find_obstacle()) is not None:
            patience = math.inf
            if isinstance(obstacle, _Stuck) and timeout is None:
                give_up_at = min(give_up_at, trio.current_time() + _STUCK_TIMEOUT)
                if (patience := give_up_at - trio.current_time()) <= 0:
                    raise RametError(obstacle)
            with trio.move_on_after(patience):
                await spaces.changed.wait_past(spaces.changed.count)
            if each.id not in spaces:
                raise RametError(f"this device has left {each.name}")

    with trio.move_on_at(deadline):
        for each in chosen:
            await _wait_for(each, local, peer, until_clear)
        for each, path in located:
            if reason := each.kind.why_left_out(path):
                raise RametError(reason)
        for each in chosen if peer is None and not local else ():
            obstacle = f"it is not known yet whether all attachments of {each.name} have a copy"
            await _require_copies(each, [path for owner, path in located if owner is each] or [b""])
        return {"spaces": [each.name for each in chosen]}
    raise RametError(f"timed out: {obstacle or 'changes are still being recorded'}; see `ramet status`")


async def _wait_for(space: Space, local: bool, peer: str | None, until_clear: Callable[..., Any]) -> None:
    waiting = f"{space.name} is still waiting for its history from another device"
    if space.joining or not local:
        space.refuse_if_paused()
    await until_clear(space, lambda: waiting if space.joining and not space.kind.windowed else None)
    await space.kind.flush()
    if reason := space.kind.unrecorded_reason():
        raise RametError(f"{space.name}: {reason}")
    if local:
        return
    recorded = dict(space.replica.vector)
    remotes = _RemoteWait(space) if peer is None and space.settings.get("remotes") else None
    try:
        async with trio.open_nursery() as nursery:
            if remotes:
                nursery.start_soon(remotes.sync_while_peers_are_away)
            await until_clear(space, lambda: _obstacle(space, peer, recorded, remotes))
            nursery.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    if loss := space.kind.take_loss():
        raise RametError(f"{space.name}: {loss}")


async def _require_copies(space: Space, under: list[bytes]) -> None:
    """A peer that holds every op may still ignore an attachment."""

    def with_no_copy() -> list[LeftOutFile]:
        return [file for file in files_only_here(space) if any(is_within(file.path, top) for top in under)]

    for key in _syncing_devices(space):
        await space.kind.ask_what_is_left_out(key)
    if with_no_copy() and space.settings.get("remotes"):
        from ramet.daemon.remotes.syncing import sync_each

        await sync_each(space)
    if files := with_no_copy():
        raise RametError(
            f"{space.name}: {describe_files_only_here(space, files)}, or give --peer to wait for the rest"
        )


def _syncing_devices(space: Space) -> list[bytes]:
    """Those that are connected and not paused."""
    return [key for key in other_devices(space) if any(not link.is_paused for link in links_of(space, key))]


class _RemoteWait:
    """With no peer syncing, the remotes stand in: every one that answers, and at least one."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.obstacle: str | None = (
            f"no other device of {space.name} is connected, and no remote has synced yet"
        )

    async def sync_while_peers_are_away(self) -> None:
        from ramet.daemon.remotes.syncing import sync_each

        space = self._space
        if other_devices(space):
            await trio.sleep(max(0, space.opened_at + _PEERS_FIRST - space.clock.monotonic()))
        while self.obstacle:
            while _syncing_devices(space):
                await space.gossiped.wait_past(space.gossiped.count)
            with contextlib.suppress(RametError):  # The last remote has just been removed.
                synced = await sync_each(space)
                answered = [each for each in synced if each.error is None]
                problems = "; ".join(problem for each in answered or synced for problem in each.problems())
                if problems and other_devices(space):  # One of them may yet connect.
                    self.obstacle = f"no other device of {space.name} is connected, and {problems}"
                else:
                    self.obstacle = _Stuck(f"{space.name}: {problems}") if problems else None
            space.gossiped.fire()
            await trio.sleep(_REMOTE_RETRY)


def _obstacle(space: Space, peer: str | None, recorded: Vector, remotes: _RemoteWait | None) -> str | None:
    space.refuse_if_paused()
    if space.removed:
        raise RametError(
            f"this device was removed from {space.name}, so no peer takes its changes; see `ramet status`"
        )
    keys = _keys_named(space, peer) if peer else other_devices(space)
    links = [(key, link) for key in keys for link in links_of(space, key)]
    if remotes or not all(link.is_paused for _, link in links):  # A paused device counts as away.
        links = [(key, link) for key, link in links if not link.is_paused]
    if not links and remotes and remotes.obstacle:
        return remotes.obstacle
    if (links or remotes) and (reason := space.stuck_reason()):
        return _Stuck(f"{space.name} is not in sync: {reason}")
    # With no peer named, one that is away does not matter as long as another, or a remote, is here.
    for key in [key for key, _ in links] if links or remotes else keys:
        if reason := why_stuck(space, key):
            stuck = f"{space.trust.name_of(key)} is not in sync: {reason}"
            return _Stuck(stuck) if links else f"{stuck}; it is not connected now"
    if not (links or remotes):
        return f"{peer} is not connected" if peer else f"no other device of {space.name} is connected"
    for key, link in links:
        if link.too_new:
            return _Stuck(f"cannot read all that {space.trust.name_of(key)} sends: {link.too_new}")
        if not holds(space, link, recorded):
            return f"{space.trust.name_of(key)} does not hold all of {space.name} yet"
    return f"{space.name} is still busy here" if space.busy() else None


def _keys_named(space: Space, name: str) -> list[bytes]:
    named = {card.key for card in space.trust.members() if name in (card.name, space.trust.name_of(card.key))}
    return [key for key in other_devices(space) if key in named]


METHODS: dict[str, Method] = {"wait": wait}
