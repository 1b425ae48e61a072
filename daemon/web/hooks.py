"""This device's hooks, and its switch for desktop notifications.

The page's address stays in a browser's history, and may be forwarded. So unless `ramet web` was told
otherwise, it sets no program to run, and only writes the command that would.
"""

import os
import shlex
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ramet.crdt.errors import RametError
from ramet.daemon.client.wording import hook_command, hook_occasion, notifications_state
from ramet.daemon.control.text import quoted
from ramet.daemon.web.pages import client_of, device_page, form, go_to, number

_EVENTS = {
    "arrived": "Changes arrive",
    "hold": "A mass change is held",
    "review": "A merge needs review",
    "problem": "A problem lasts",
}


async def hooks(request: Request, **values: Any) -> Response:
    client = client_of(request)
    notifications = await client.notifications()
    values |= {"notifications": notifications, "state": notifications_state(notifications), "events": _EVENTS}
    values["allows_hooks"] = request.app.state.allows_hooks
    listed = [(each, hook_occasion(each), hook_command(each)) for each in (await client.hook.list())["hooks"]]
    return await device_page(request, "hooks.html", hooks=listed, **values)


async def change(request: Request) -> Response:
    client, given = client_of(request), await form(request)
    try:
        match given.get("do"):
            case "on" | "off" as switch:
                await client.notifications(on=switch == "on")
            case "notify":
                await client.notifications(test=True)
                return await hooks(request, report="Sent a test notification.")
            case "test":
                await client.hook.test(name=given.get("hook", ""))
                return await hooks(request, report=f"The hook {given['hook']} ran, and succeeded.")
            case "remove":
                await client.hook.remove(name=given.get("hook", ""))
            case _:
                hook: dict[str, Any] = {
                    "name": given.get("name", ""),
                    "events": [event for event in _EVENTS if event in given],
                    "command": _words(given.get("command", "")),
                    "null": "null" in given,
                    "timeout": number(given.get("timeout", "60")),
                    "space": given.get("only"),
                }
                if not hook["events"]:
                    raise RametError("choose one or more of these events")
                if not request.app.state.allows_hooks:
                    return await hooks(request, to_run=_add_command(**hook), given=given)
                await client.hook.add(**hook)
    except RametError as error:
        return await hooks(request, error=str(error), given=given)
    return go_to("hooks")


def _add_command(
    name: str, events: list[str], command: list[str], null: bool, timeout: int, space: str | None
) -> str:
    options = [f"--on={','.join(events)}", f"--timeout={timeout}"]
    options += [f"--space={space}"] * bool(space) + ["--null"] * null
    return " ".join(map(quoted, ["ramet", "hook", "add", name, *options, "--", *command]))


def _words(command: str) -> list[str]:
    try:
        return [os.path.expanduser(word) if word.startswith("~/") else word for word in shlex.split(command)]
    except ValueError:
        raise RametError("the command has a quote or a backslash that nothing ends; correct it") from None


ROUTES = [Route("/hooks", hooks), Route("/hooks", change, methods=["POST"])]
