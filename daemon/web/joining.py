"""Joining a space, at once or after a look at what would be added, merged and sent."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ramet.crdt.errors import RametError
from ramet.daemon.client import AsyncClient
from ramet.daemon.client.wording import JOIN_OUTCOMES
from ramet.daemon.web.pages import client_of, device_page, form, go_to, whole_path

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.spaces import SpaceOptions


class Joins:
    """A code works once, so a form that is sent again gets the outcome of the first."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client
        self._turns: defaultdict[str, trio.Lock] = defaultdict(trio.Lock)
        self._joined: dict[str, str] = {}

    async def join(self, given: dict[str, str]) -> None:
        code, options = given.get("code", ""), _options(given)
        request = ascii((code, options))
        async with self._turns[request]:
            spaces = [space["name"] for space in (await self._client.status())["spaces"]]
            if self._joined.get(request) not in spaces:
                paired = await self._client.pair(code=code, at=given.get("at"), options=options)
                self._joined[request] = paired["space"]


async def join_preview(request: Request) -> Response:
    given = await form(request)
    values: dict[str, Any] = {"given": given, "outcomes": JOIN_OUTCOMES}
    if request.method == "POST":
        try:
            if given.get("do") == "join":
                await request.app.state.joins.join(given)
                return go_to("")
            values["plan"] = await client_of(request).pair(
                code=given.get("code", ""), at=given.get("at"), options=_options(given), dry_run=True
            )
        except RametError as error:
            values["error"] = str(error)
    return await device_page(request, "join_preview.html", **values)


def _options(given: dict[str, str]) -> SpaceOptions:
    options: SpaceOptions = {}
    if "folder" in given:
        options["path"] = whole_path(given["folder"])
    if rules := [line for line in given.get("ignore", "").splitlines() if line.strip()]:
        options["ignore"] = rules
    return options


ROUTES = [Route("/join-preview", join_preview, methods=["GET", "POST"])]
