"""All that happens to a request before WsgiDAV gets it: the login, the limits, and taking in the body."""

import contextlib
import io
import secrets
import shutil
from collections.abc import AsyncIterator, Iterable
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlsplit
from wsgiref.types import WSGIApplication

import trio
from starlette.types import Receive, Scope, Send

from ramet.crdt.errors import RametError
from ramet.daemon.client import Client, ReusingClient
from ramet.daemon.client.phone_setup import CERTIFICATE_PATH
from ramet.daemon.control.refusal import refusal, status_and_reason
from ramet.daemon.control.text import size
from ramet.daemon.webdav.listing import propfind
from ramet.daemon.webdav.logins import Logins
from ramet.daemon.webdav.provider import dav_app

MAX_UPLOAD = 16 << 30
MAX_XML = 256 << 10
_SPARE_ROOM = 64 << 20
_SILENCE = 120.0
_SAFETY = {
    "content-security-policy": "default-src 'none'; sandbox",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


class Gate:
    """An ASGI app. A request gets a thread only once its password is right and all of its body is here.

    So a cut upload reaches nothing, and a slow or unknown client holds up no phone.
    """

    def __init__(self, state_dir: str, uploads: Path) -> None:
        self._dav = dav_app(Client(state_dir))
        self._client = ReusingClient(state_dir)
        self._uploads = uploads
        self.logins = Logins()
        self.certificate = b""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
        if scope["type"] != "http":
            return
        upload = self._uploads / secrets.token_hex(8)
        try:
            if (scope["method"], scope["path"]) == ("GET", CERTIFICATE_PATH) and self.certificate:
                await _answer(send, HTTPStatus.OK, self.certificate, "application/x-x509-ca-cert")
                return
            environ = await self._admit(scope, receive, upload)
            if scope["method"] == "PROPFIND":
                listing = await propfind(self._client, environ)
                await _answer(send, HTTPStatus.MULTI_STATUS, listing, "application/xml; charset=utf-8")
            else:
                await _run_in_thread(self._dav, environ, receive, send)
        except RametError as error:
            status, reason = status_and_reason(error)
            await _answer(send, status, f"{reason}\n".encode(), "text/plain; charset=utf-8")
        finally:
            if scope["method"] == "PUT":
                upload.unlink(missing_ok=True)

    async def _admit(self, scope: Scope, receive: Receive, upload: Path) -> dict[str, Any]:
        """The WSGI environment."""
        environ: dict[str, Any] = {"HTTP_HOST": ""} | {
            f"HTTP_{name.decode('latin-1').upper().replace('-', '_')}": value.decode("latin-1")
            for name, value in scope["headers"]
        }
        address = (scope["client"] or [""])[0]
        login = await self.logins.check(address, environ.pop("HTTP_AUTHORIZATION", ""))
        path = _canonical(scope["raw_path"].decode("latin-1"))
        if "HTTP_DESTINATION" in environ:
            environ["HTTP_DESTINATION"] = _destination(environ, is_proxied=scope["scheme"] == "http")
        length, body = int(environ.get("HTTP_CONTENT_LENGTH", 0)), b""
        if scope["method"] == "PUT":
            await self._take_upload(_body(receive, length, MAX_UPLOAD), length, upload)
        else:
            body = b"".join([part async for part in _body(receive, length, MAX_XML)])
        return environ | {
            "REQUEST_METHOD": scope["method"],
            "SCRIPT_NAME": "",
            "PATH_INFO": path,
            "CONTENT_LENGTH": str(len(body)),
            "wsgi.input": io.BytesIO(body),
            "wsgi.url_scheme": scope["scheme"],
            "wsgidav.auth.user_name": login.user,
            "wsgidav.all_input_read": 1,
            "ramet.login": login,
            "ramet.upload": upload,
        }

    async def _take_upload(self, parts: AsyncIterator[bytes], length: int, upload: Path) -> None:
        no_room = refusal(HTTPStatus.INSUFFICIENT_STORAGE, "the computer has no room for that file")
        try:
            room = (shutil.disk_usage(self._uploads).free - _SPARE_ROOM) // 2  # It is copied from there.
            if room < length <= MAX_UPLOAD:
                raise no_room
            with upload.open("xb") as file:
                async for part in parts:
                    file.write(part)
                    if file.tell() > room:
                        raise no_room
        except OSError:
            raise no_room from None


def _canonical(target: str) -> str:
    """The path with every name percent-encoded in one way, so that WsgiDAV only ever sees ASCII."""
    try:
        path = target.partition("?")[0] if target.startswith("/") else urlsplit(target).path
    except ValueError:
        raise refusal(HTTPStatus.BAD_REQUEST, "that is not an address") from None
    names = [unquote_to_bytes(name.encode("latin-1")) for name in path.split("/") if name]
    if "#" in target or any(name in (b".", b"..") or b"/" in name or b"\0" in name for name in names):
        raise refusal(
            HTTPStatus.BAD_REQUEST, "a path has no fragment, and no name in it is . or .. or has a /"
        )
    return "/" + "/".join(quote(name, safe="") for name in names)


def _destination(environ: dict[str, Any], is_proxied: bool) -> str:
    """Behind a proxy, the door does not know the name that the phone calls it by."""
    target = environ["HTTP_DESTINATION"]
    path = _canonical(target)
    if not (is_proxied or target.startswith("/") or "HTTP_X_FORWARDED_HOST" in environ):
        host, own = (
            each.lower().removesuffix(":443") for each in (urlsplit(target).netloc, environ["HTTP_HOST"])
        )
        if host.rpartition("@")[2] not in ("", own):
            raise refusal(HTTPStatus.BAD_GATEWAY, "the destination is on another server")
    return quote(path)  # WsgiDAV decodes it once more.


async def _body(receive: Receive, length: int, most: int) -> AsyncIterator[bytes]:
    received = 0
    while max(received, length) <= most:
        message: Any = {}
        with trio.move_on_after(_SILENCE):
            message = await receive()
        if message.get("type") != "http.request":
            raise refusal(HTTPStatus.BAD_REQUEST, "the request was cut short, so nothing was changed")
        received += len(message["body"])
        yield message["body"]
        if not message["more_body"] and received <= most:
            return
    raise refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the limit for that request is {size(most)}")


async def _answer(send: Send, status: HTTPStatus, body: bytes, content_type: str) -> None:
    headers = [("content-type", content_type), ("content-length", str(len(body)))]
    if status == HTTPStatus.UNAUTHORIZED:
        headers.append(("www-authenticate", 'Basic realm="ramet"'))
    await send(_start(status, headers))
    await send({"type": "http.response.body", "body": body})


def _start(status: int, headers: Iterable[tuple[str, str]]) -> dict[str, Any]:
    every = {name.lower(): value for name, value in headers if name != "Date"} | _SAFETY
    encoded = [(name.encode(), value.encode("latin-1")) for name, value in every.items()]
    return {"type": "http.response.start", "status": int(status), "headers": encoded}


async def _run_in_thread(app: WSGIApplication, environ: dict[str, Any], receive: Receive, send: Send) -> None:
    """The next part of the answer is made only while the client is there, so a cut fetch is not counted."""
    starts: list[dict[str, Any]] = []

    def start_response(status: str, headers: list[tuple[str, str]], _: Any = None, /) -> Any:
        starts.append(_start(int(status[:3]), headers))

    async def cancel_on_disconnect() -> None:
        await receive()
        nursery.cancel_scope.cancel()

    parts = iter(app(environ, start_response))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(cancel_on_disconnect)
        with contextlib.suppress(RametError):  # In mid-answer, all that can be done is to cut it short.
            while (part := await trio.to_thread.run_sync(next, parts, None)) is not None:
                if starts:
                    await send(starts.pop())
                await send({"type": "http.response.body", "body": part, "more_body": True})
            await send({"type": "http.response.body"})
        nursery.cancel_scope.cancel()
