"""Control methods for hooks and desktop notifications."""

import os
from collections.abc import Callable
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Method
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.events.events import Events
from ramet.daemon.events.hooks import Hook, checked_hook
from ramet.daemon.events.listener import blank_event
from ramet.daemon.events.notifications import show
from ramet.daemon.platform.services.desktop import session_bus


async def add(
    open_events: Callable[[], Events],
    spaces: Spaces,
    *,
    name: str,
    events: list[str],
    command: list[str],
    null: bool = False,
    timeout: float = 60,
    space: str | None = None,
) -> dict[str, Any]:
    only = None if space is None else spaces.find(space).id
    hook = Hook(name, list(dict.fromkeys(events)), [*map(os.fsencode, command)], only, null, timeout)
    open_events().add(checked_hook(hook, spaces.values()))
    return await list_hooks(open_events, spaces)


async def remove(open_events: Callable[[], Events], spaces: Spaces, *, name: str) -> dict[str, Any]:
    open_events().remove(_named(open_events(), name).name)
    return await list_hooks(open_events, spaces)


async def list_hooks(open_events: Callable[[], Events], spaces: Spaces) -> dict[str, Any]:
    events, names = open_events(), {space.id: space.name for space in spaces.values()}
    return {
        "hooks": [
            hook._asdict()
            | {
                "command": [*map(os.fsdecode, hook.command)],
                "space": hook.space and names.get(hook.space, "a space that was left"),
                "problems": events.problems_of(hook.name),
            }
            for hook in events.hooks.values()
        ]
    }


async def test(open_events: Callable[[], Events], spaces: Spaces, *, name: str) -> dict[str, Any]:
    events = open_events()
    hook = _named(events, name)
    space = spaces.get(hook.space) if hook.space else next(iter(spaces.values()), None)
    for event in hook.events:
        try:
            await events.run(hook, blank_event(event, space))
        except RametError as error:
            raise RametError(f"the hook {name} failed on {event}: {error}") from None
    return await list_hooks(open_events, spaces)


async def notifications(
    open_events: Callable[[], Events], *, on: bool | None = None, test: bool = False
) -> dict[str, Any]:
    if on is not None:
        open_events().set_notifies(on)
    if test:
        await show("ramet: notifications work", "This is a test.")
    return {"on": open_events().notifies, "desktop": session_bus() is not None}


def _named(events: Events, name: str) -> Hook:
    if name not in events.hooks:
        raise RametError(
            f"there is no hook named {name!r}; this device has {', '.join(events.hooks) or 'none'}"
        )
    return events.hooks[name]


METHODS: dict[str, Method] = {
    "hook.add": add,
    "hook.remove": remove,
    "hook.list": list_hooks,
    "hook.test": test,
    "notifications": notifications,
}
