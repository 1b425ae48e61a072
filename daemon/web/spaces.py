"""The overview of devices and spaces, invitations, joining, and the op list."""

from __future__ import annotations

from typing import TYPE_CHECKING

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from ramet.daemon.client.wording import join_command
from ramet.daemon.web.pages import client_of, follow, form, go_to, number, page, query, render, whole_path

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.spaces import Op, SpaceOptions


_OPS_SHOWN, _MAX_OPS_SHOWN = 200, 12_800


async def overview(request: Request) -> Response:
    return await page(request, "overview.html")


async def live_status(socket: WebSocket) -> None:
    async def feed() -> None:
        async with client_of(socket).subscribe.events() as statuses:
            async for status in statuses:
                await socket.send_json({"html": render("_spaces.html", status=status)})

    await follow(socket, feed)


async def invite(request: Request) -> Response:
    client = client_of(request)
    invited = await client.invite(space=query(request).get("space"))
    command = join_command(invited, await client.status())
    return await page(request, "invite.html", invited=invited, command=command)


async def join(request: Request) -> Response:
    given = await form(request)
    options: SpaceOptions = {}
    if "folder" in given:
        options["path"] = whole_path(given["folder"])
    await client_of(request).pair(code=given.get("code", ""), at=given.get("at"), options=options)
    return go_to("")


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
    Route("/join", join, methods=["POST"]),
    Route("/ops", ops),
]
