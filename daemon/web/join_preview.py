"""Joining with a look first: what would be added, merged and sent, and what this device is to leave out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from ramet.crdt.errors import RametError
from ramet.daemon.client.wording import JOIN_OUTCOMES
from ramet.daemon.web.pages import client_of, form, go_to, render, whole_path

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.spaces import SpaceOptions


async def join_preview(request: Request) -> Response:
    client, given = client_of(request), await form(request)
    values: dict[str, Any] = {"given": given, "outcomes": JOIN_OUTCOMES}
    if request.method == "POST":
        try:
            is_dry_run = given.get("do") != "join"
            code, at = given.get("code", ""), given.get("at")
            values["plan"] = await client.pair(code=code, at=at, options=_options(given), dry_run=is_dry_run)
            if not is_dry_run:
                return go_to("")
        except RametError as error:
            values["error"] = str(error)
    html = render("join_preview.html", status=await client.status(), **values)
    return HTMLResponse(html, 400 if "error" in values else 200)


def _options(given: dict[str, str]) -> SpaceOptions:
    options: SpaceOptions = {}
    if "folder" in given:
        options["path"] = whole_path(given["folder"])
    if rules := [line for line in given.get("ignore", "").splitlines() if line.strip()]:
        options["ignore"] = rules
    return options


ROUTES = [Route("/join-preview", join_preview, methods=["GET", "POST"])]
