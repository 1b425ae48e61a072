"""Puts WsgiDAV together, with the few answers in which the door departs from it."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote
from wsgiref.types import StartResponse, WSGIApplication

from wsgidav import util
from wsgidav.dav_provider import DAVProvider
from wsgidav.error_printer import ErrorPrinter
from wsgidav.request_resolver import RequestResolver
from wsgidav.wsgidav_app import WsgiDAVApp

from ramet.daemon.client import Client
from ramet.daemon.webdav.resources import File, Folder, Request

_BLOCK_SIZE = 1 << 18
_FOLDER_PAGE = b"This is a WebDAV folder of ramet. Give its address to your app.\n"


def dav_app(client: Client) -> WSGIApplication:
    app: WSGIApplication = WsgiDAVApp(
        {
            "provider_mapping": {"/": _Provider(client)},
            "middleware_stack": [ErrorPrinter, RequestResolver],
            "lock_storage": None,
            "block_size": _BLOCK_SIZE,
            "suppress_version_info": True,
            "logging": {"enable": False},
            "verbose": 0,
        }
    )
    return app


class _Provider(DAVProvider):  # type: ignore[misc]
    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client

    def get_resource_inst(self, path: str | None, environ: dict[str, Any]) -> File | Folder | None:
        if path == "/":
            return Folder(path, environ)
        if not path or (item := environ["ramet.request"].item(path)) is None:
            return None
        return Folder(path.rstrip("/") + "/", environ) if item["size"] is None else File(path, environ, item)

    def custom_request_handler(
        self, environ: dict[str, Any], start_response: StartResponse, default_handler: WSGIApplication
    ) -> Iterable[bytes]:
        request = environ["ramet.request"] = Request(self._client, environ["ramet.login"])
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        # The times that a phone is shown are not those of its clock, so only ETags can be conditions.
        for name in "HTTP_IF_MODIFIED_SINCE", "HTTP_IF_UNMODIFIED_SINCE":
            environ.pop(name, None)
        if method in ("GET", "HEAD"):
            items = request.items(path, 0, looks=True)
            if path == "/" or (items and items[0]["size"] is None):
                length = str(len(_FOLDER_PAGE))
                start_response("200 OK", [("Content-Type", "text/plain"), ("Content-Length", length)])
                return [_FOLDER_PAGE]
        elif _matches_the_basis(request, environ):
            del environ["HTTP_IF_MATCH"]  # What came since is merged, and no reason to refuse.
        if method == "COPY" and (item := request.item(path)) and item["size"] is None:
            environ["PATH_INFO"] += "/"  # WsgiDAV cuts this off the paths of what the folder holds.
        is_new = method in ("MOVE", "COPY") and not request.item(unquote(environ.get("HTTP_DESTINATION", "")))

        def start_amended(status: str, headers: list[tuple[str, str]], _: Any = None, /) -> Any:
            if method == "PUT" and "HTTP_X_OC_MTIME" in environ:
                headers.append(("X-OC-MTime", "accepted"))
            return start_response("201 Created" if is_new and status.startswith("204") else status, headers)

        return default_handler(environ, start_amended)


def _matches_the_basis(request: Request, environ: dict[str, Any]) -> bool:
    item = request.item(environ["PATH_INFO"]) if "HTTP_IF_MATCH" in environ else None
    return bool(
        item and item["basis"] and item["basis"] in util.parse_if_match_header(environ["HTTP_IF_MATCH"])
    )
