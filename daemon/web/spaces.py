"""The overview of devices and spaces, sharing, joining, remotes, and the op list."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from ramet.crdt.errors import RametError
from ramet.daemon.client.sharing import name_after, shared_as
from ramet.daemon.client.wording import join_command
from ramet.daemon.web.pages import (
    client_of,
    device_page,
    encoded,
    follow,
    form,
    number,
    page,
    query,
    render,
    whole_path,
)

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.spaces import Op


_OPS_SHOWN, _MAX_OPS_SHOWN = 200, 12_800


async def overview(request: Request, **values: Any) -> Response:
    return await device_page(request, "overview.html", **values)


async def live_status(socket: WebSocket) -> None:
    async def feed() -> None:
        async with client_of(socket).subscribe.events() as statuses:
            async for status in statuses:
                await socket.send_json({"html": render("_spaces.html", status=status)})

    await follow(socket, feed)


async def invite(request: Request, receive_only: bool = False) -> Response:
    client = client_of(request)
    invited = await client.invite(space=query(request).get("space"), receive_only=receive_only)
    command = join_command(invited, await client.status())
    return await page(request, "invite.html", invited=invited, command=command, receive_only=receive_only)


async def share(request: Request) -> Response:
    client, given = client_of(request), await form(request)
    try:
        folder = whole_path(given.get("folder", ""))
        async with request.app.state.sharing:  # A form that is sent twice finds the folder shared.
            if not (name := shared_as(await client.status(), folder, given.get("name"))):
                name = given.get("name") or name_after(folder)
                await client.create(kind="notes", name=name, options={"path": folder})
    except RametError as error:
        return await overview(request, failed="share", error=str(error), given=given)
    return RedirectResponse(f"./invite?{encoded(space=name)}#", 307)


async def join(request: Request) -> Response:
    given = await form(request)
    try:
        await request.app.state.joins.join(given)
    except RametError as error:
        return await overview(request, failed="join", error=str(error), given=given)
    return RedirectResponse("./#", 303)  # An empty fragment, or the form's would stay.


async def sync_remote(request: Request) -> Response:
    asked = query(request)
    try:
        result = await client_of(request).remote.sync(space=asked.get("space"), name=asked.get("remote"))
        if result["problems"]:
            raise RametError("; ".join(result["problems"]))
    except RametError as error:
        return await overview(request, failed="sync", error=str(error))
    names = ", ".join(each["name"] for each in result["remotes"])
    return await overview(request, report=f"Synced {result['space']} with {names}.")


async def ops(request: Request) -> Response:
    asked = query(request)
    last = min(number(asked.get("last", str(_OPS_SHOWN))), _MAX_OPS_SHOWN)
    found: list[Op] = []
    await client_of(request).ops(on_event=found.extend, space=asked.get("space"), last=last)
    more = last * 4 if len(found) == last < _MAX_OPS_SHOWN else None
    return await page(request, "ops.html", ops=found[::-1], more=more)


ROUTES = [
    Route("/", overview),
    WebSocketRoute("/live-status", live_status),
    Route("/invite", invite, methods=["POST"]),
    Route("/invite-receive-only", partial(invite, receive_only=True), methods=["POST"]),
    WebSocketRoute("/pulse", follow),
    Route("/share", share, methods=["POST"]),
    Route("/sync-remote", sync_remote, methods=["POST"]),
    Route("/join", join, methods=["POST"]),
    Route("/ops", ops),
]
