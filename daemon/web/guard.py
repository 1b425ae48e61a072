"""Lets in only requests that hold the token and come from the page itself.

The token is the first part of every path. A cookie would also be sent to whatever else listens on
loopback, since cookies do not tell ports apart.
"""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?"
"""With any port, since an SSH forward may use another. It is the name that shuts out DNS rebinding."""
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Cache-Control": "no-store",  # The browser's cache is not encrypted.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Wraps the whole app, and owns the token. A request with the wrong token, host or origin gets 403."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app = app
        self._origin = f"http://127.0.0.1:{port}"
        self._token = secrets.token_urlsafe(24)
        self._ticket = ""
        self.url = f"{self._origin}/{self._token}/"

    def one_time_url(self) -> str:
        """An address that works once, because every user of the machine can read a browser's command line."""
        self._ticket = secrets.token_urlsafe(24)
        return f"{self._origin}/{self._ticket}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        else:
            await self._choose(scope)({**scope, "root_path": f"/{self._token}"}, receive, send_with_headers)

    def _choose(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        own_origin = f"http://{headers.get('host')}"
        only_reads = scope.get("method") in ("GET", "HEAD")
        origin = headers.get("origin", own_origin if only_reads else "")
        offered = scope["path"].removeprefix("/").partition("/")[0].encode(errors="replace")
        if re.fullmatch(_LOOPBACK, headers.get("host", "")) and origin == own_origin:
            if secrets.compare_digest(offered, self._token.encode()):
                return self._app
            if only_reads and self._ticket and secrets.compare_digest(offered, self._ticket.encode()):
                self._ticket = ""
                return RedirectResponse(f"/{self._token}/", 303)
        return PlainTextResponse("Open the address that `ramet web` printed.", 403)
