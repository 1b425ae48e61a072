"""Control methods that create, watch, wait for and leave spaces of any kind."""

import math
from collections.abc import Callable
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.vector import Vector
from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.engine.sync_status import holds, links_of, why_stuck
from ramet.daemon.host.running_spaces import RunningSpaces

_EVENT_PAUSE = 0.1
_PROBLEM_PAUSE = 3
_STUCK_TIMEOUT = 10
"""A device tries again every few seconds, so a cause that was just removed is gone by then."""


class _Stuck(str):
    """An obstacle that lasts until someone acts, so `wait` does not wait for it without end."""


async def status(read_status: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    return read_status()


async def subscribe(spaces: Spaces, read_status: Callable[[], dict[str, Any]], *, emit: Emit) -> None:
    last = None
    while True:
        seen, current = spaces.changed.count, read_status()
        if current != last:
            await emit(current)
            last = current
        await trio.sleep(_EVENT_PAUSE)
        if not any(space["busy"] for space in current["spaces"]):  # Progress fires no signal.
            with trio.move_on_after(_PROBLEM_PAUSE):  # Nor does every problem that comes or goes.
                await spaces.changed.wait_past(seen)


async def create(
    spaces: Spaces, *, kind: str, name: str, options: dict[str, Any] | None = None
) -> dict[str, Any]:
    return {"space": spaces.create(kind, name, options or {}).name}


async def leave(spaces: RunningSpaces, *, space: str | None = None, force: bool = False) -> dict[str, Any]:
    found = spaces.find(space)
    if found.settings.get("remotes") and not force:
        from ramet.daemon.remotes.last_copies import check_leaving

        await check_leaving(found)
    kept = await spaces.leave(found)
    return {"space": found.name, "kept": str(kept) if kept else found.settings.get("path")}


async def pause(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    return _set_paused(spaces, space, True)


async def resume(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    return _set_paused(spaces, space, False)


def _set_paused(spaces: Spaces, name: str | None, paused: bool) -> dict[str, Any]:
    chosen = spaces.chosen(name) or [spaces.find(None)]
    for each in chosen:
        each.set_paused(paused)
    return {"spaces": sorted(each.name for each in chosen)}


async def stop(stop_soon: Callable[[], None]) -> dict[str, Any]:
    stop_soon()
    return {}


async def wait(
    spaces: Spaces,
    *,
    space: str | None = None,
    local: bool = False,
    peer: str | None = None,
    timeout: float | None = None,
    paths: list[str] | None = None,
) -> dict[str, Any]:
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

    with trio.move_on_after(float("inf") if timeout is None else max(timeout, _EVENT_PAUSE)):
        for each in chosen:
            await _wait_for(each, local, peer, until_clear)
        for each, path in located:
            if reason := each.kind.why_left_out(path):
                raise RametError(reason)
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
    if not local:
        recorded = dict(space.replica.vector)
        await until_clear(space, lambda: _obstacle(space, peer, recorded))
        if loss := space.kind.take_loss():
            raise RametError(f"{space.name}: {loss}")


def _obstacle(space: Space, peer: str | None, recorded: Vector) -> str | None:
    space.refuse_if_paused()
    if space.removed:
        raise RametError(
            f"this device was removed from {space.name}, so no peer takes its changes; see `ramet status`"
        )
    keys = _keys_named(space, peer) if peer else [card.key for card in space.trust.members()]
    links = [(key, link) for key in keys for link in links_of(space, key)]
    if links and (reason := space.stuck_reason()):
        return _Stuck(f"{space.name} is not in sync: {reason}")
    # With no peer named, one that is away does not matter as long as another is here.
    for key in [key for key, _ in links] or keys:
        if reason := why_stuck(space, key):
            stuck = f"{space.trust.name_of(key)} is not in sync: {reason}"
            return _Stuck(stuck) if links else f"{stuck}; it is not connected now"
    if not links:
        return f"{peer} is not connected" if peer else f"no other device of {space.name} is connected"
    for key, link in links:
        if link.too_new:
            return _Stuck(f"cannot read all that {space.trust.name_of(key)} sends: {link.too_new}")
        if not holds(space, link, recorded):
            return f"{space.trust.name_of(key)} does not hold all of {space.name} yet"
    return f"{space.name} is still busy here" if space.busy() else None


def _keys_named(space: Space, name: str) -> list[bytes]:
    return [
        card.key
        for card in space.trust.members()
        if name in (card.name, space.trust.name_of(card.key))
        and not card.paper
        and (card.key != space.identity.public_key or links_of(space, card.key))
    ]


METHODS: dict[str, Method] = {
    "status": status,
    "subscribe": subscribe,
    "create": create,
    "leave": leave,
    "pause": pause,
    "resume": resume,
    "stop": stop,
    "wait": wait,
}
