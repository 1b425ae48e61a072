"""Control methods that create, watch, pause and leave spaces of any kind."""

from collections.abc import Callable
from typing import Any

import trio

from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.engine.sync_status import is_busy
from ramet.daemon.host.running_spaces import RunningSpaces

_EVENT_PAUSE = 0.1
_PROBLEM_PAUSE = 3


async def status(read_status: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    return read_status()


async def subscribe(spaces: Spaces, read_status: Callable[[], dict[str, Any]], *, emit: Emit) -> None:
    """The end of a space's work cuts a pause short, since `join` and `recover` wait for it."""
    last, due = None, trio.current_time()
    while True:
        seen, current, now = spaces.changed.count, read_status(), trio.current_time()
        # The pause after a short one makes up for it.
        working = list(filter(_is_working, spaces.values())) if now >= due else []
        due = max(due, now) + _EVENT_PAUSE
        if current != last:
            await emit(current)
            last = current
        with trio.move_on_at(due) as pause:
            await _wait_until_one_rests(spaces, working)
        # Progress fires no signal, nor does every problem that comes or goes.
        if pause.cancelled_caught and not any(space["busy"] for space in current["spaces"]):
            with trio.move_on_after(_PROBLEM_PAUSE):
                await spaces.changed.wait_past(seen)


async def _wait_until_one_rests(spaces: Spaces, working: list[Space]) -> None:
    if not working:
        await trio.sleep_forever()
    while all(map(_is_working, working)):
        await spaces.changed.wait_past(spaces.changed.count)


def _is_working(space: Space) -> bool:
    return space.joining or is_busy(space)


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


METHODS: dict[str, Method] = {
    "status": status,
    "subscribe": subscribe,
    "create": create,
    "leave": leave,
    "pause": pause,
    "resume": resume,
    "stop": stop,
}
