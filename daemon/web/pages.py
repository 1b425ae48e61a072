"""What every route uses: the daemon, the templates, and live connections."""

import contextlib
import json
import os
import re
from collections.abc import Awaitable, Callable
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

import jinja2
import trio
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.websockets import WebSocket, WebSocketDisconnect

from ramet.crdt.errors import RametError
from ramet.daemon.client import AsyncClient, DisconnectedError, NotRunningError
from ramet.daemon.client.wording import peer_lag, peer_state, remote_lag, remote_state
from ramet.daemon.control.text import count, safe, size
from ramet.daemon.web.direction import direction, split_json

HERE = Path(__file__).parent

_MAX_FORM = 2**20
_PULSE = 2
_LOST = NotRunningError, DisconnectedError


def _escape_raw_bytes(value: Any) -> Any:
    """Write the bytes of a name that are not UTF-8 as escapes, because a page cannot carry them."""
    if type(value) is not str or value.isascii():
        return value
    return re.sub("[\ud800-\udfff]", lambda match: safe(match[0]), value)


def _local_time(moment: str | float, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    """`moment` is in ISO 8601, or in seconds since 1970."""
    try:
        when = datetime.fromisoformat(moment) if isinstance(moment, str) else datetime.fromtimestamp(moment)
        return when.astimezone().strftime(pattern)
    except (ValueError, OverflowError):
        return str(moment)  # It came from a clock that is far off.


def _brief(value: Any, length: int = 600) -> str:
    """Any data as text of a bounded length."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=bytes.hex)
    return text[:length] + "…" * (len(text) > length)


def encoded(**values: Any) -> str:
    """A query string. File names keep their bytes."""
    given = {key: value for key, value in values.items() if value not in (None, "")}
    return urlencode(given, errors="surrogateescape")


def _decoded(data: bytes) -> dict[str, str]:
    return dict(parse_qsl(data.decode(errors="surrogateescape"), errors="surrogateescape"))


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(HERE / "templates"),
    autoescape=True,
    finalize=_escape_raw_bytes,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(brief=_brief, count=count, size=size, local_time=_local_time, peer_state=peer_state)
_templates.filters.update(direction=direction, split_json=split_json)
_templates.filters.update(peer_lag=peer_lag, remote_state=remote_state, remote_lag=remote_lag)
_templates.globals.update(encoded=encoded)


def client_of(connection: HTTPConnection) -> AsyncClient:
    client: AsyncClient = connection.app.state.client
    return client


def query(connection: HTTPConnection) -> dict[str, str]:
    """The query's parameters, without those that are empty."""
    return _decoded(connection.scope["query_string"])


async def form(request: Request, most: int = _MAX_FORM) -> dict[str, str]:
    """The query and the posted form, together."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise RametError("that form is too large; send less at once")
    return query(request) | _decoded(bytes(body))


def number(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise RametError(f"{text[:40]!r} is not a number; go back and try again")
    return int(text)


def whole_path(text: str) -> str:
    """A folder as the user typed it. The daemon has another working directory, so it cannot be relative."""
    if not os.path.isabs(path := os.path.expanduser(text)):
        raise RametError("give the folder's whole path, such as ~/notes")
    return path


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(values)


async def page(request: Request, template: str, **values: Any) -> Response:
    """A whole page. `space` is the status of the one that the query names."""
    status, asked = await client_of(request).status(), query(request)
    space = next((each for each in status["spaces"] if each["name"] == asked.get("space")), None)
    if space is None:
        raise RametError("this device has no such space; choose one from the overview")
    here = request.url.path.rpartition("/")[2]
    return HTMLResponse(render(template, status=status, space=space, asked=asked, here=here, **values))


async def device_page(request: Request, template: str, **values: Any) -> Response:
    """A page of no one space. It is shown without a daemon too, so that a form keeps what was typed."""
    status = None
    with contextlib.suppress(*_LOST):
        status = await client_of(request).status()
    html = render(template, **{"status": status, "given": {}, **values})
    return HTMLResponse(html, 400 if "error" in values else 200)


def json_response(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")  # ASCII, so any name fits


def go_to(path: str, /, **values: Any) -> Response:
    return RedirectResponse(f"./{path}?{encoded(**values)}", 303)


async def show_error(request: Request, error: Exception) -> Response:
    if request.headers.get("accept") == "application/json":
        return json_response({"error": str(error)}, 400)
    may_reload = isinstance(error, _LOST) and request.method == "GET"
    return HTMLResponse(render("error.html", message=str(error), may_reload=may_reload), 400)


async def follow(socket: WebSocket, *feeds: Callable[[], Awaitable[None]]) -> None:
    """Run `feeds`, which send `{"html": ...}` messages, until one ends or the page goes away.

    An empty message follows each answer of the daemon to a regular call. So the page can tell a daemon
    that has no news from one that hangs, or from a connection that has stalled.
    """

    async def pulse() -> None:
        await client_of(socket).status()
        for feed in feeds:
            nursery.start_soon(run, feed)
        while True:
            await socket.send_json({})
            await trio.sleep(_PULSE)
            await client_of(socket).status()

    async def run(feed: Callable[[], Awaitable[None]]) -> None:
        with contextlib.suppress(WebSocketDisconnect):
            try:
                await feed()
            except _LOST:
                await socket.send_json({"stopped": True})
            except RametError as error:
                await socket.send_json({"error": safe(str(error))})
        nursery.cancel_scope.cancel()

    await socket.accept()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(run, pulse)
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass
        nursery.cancel_scope.cancel()
