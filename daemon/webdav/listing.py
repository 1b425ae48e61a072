"""Answers PROPFIND. A phone lists every folder at every sync, so this takes no thread and builds no tree."""

import functools
import io
from email.utils import formatdate
from http import HTTPStatus
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

from wsgidav import util
from wsgidav.dav_error import DAVError

from ramet.daemon.client import AsyncClient
from ramet.daemon.control.refusal import refusal
from ramet.daemon.control.shapes.phones import DoorItem
from ramet.daemon.control.text import safe
from ramet.daemon.webdav.logins import Login
from ramet.daemon.webdav.resources import CONTENT_TYPE

_DEPTHS = {"0": 0, "1": 1, "infinity": 1000}
_MAX_PROPERTIES, _MAX_NAMES_SIZE = 100, 4096
"""The answer repeats their names for every file."""
_REMEMBERED_ITEMS = 1 << 15
# Templates for `str.format`.
_OF_BOTH = {"displayname": "{name}", "getlastmodified": "{time}"}
_OF_FOLDERS = _OF_BOTH | {"resourcetype": "<D:collection/>"}
_OF_FILES = _OF_BOTH | {
    "resourcetype": "",
    "getcontentlength": "{size}",
    "getetag": '"{etag}"',
    "getcontenttype": CONTENT_TYPE,
}


async def propfind(client: AsyncClient, environ: dict[str, Any]) -> bytes:
    login: Login = environ["ramet.login"]
    depth = _DEPTHS.get(environ.get("HTTP_DEPTH", "infinity").lower())
    if depth is None:
        raise refusal(HTTPStatus.BAD_REQUEST, "the depth is 0, 1 or infinity")
    of_folder, of_file = _templates(environ["wsgi.input"].getvalue())
    parts = ['<?xml version="1.0" encoding="utf-8"?>\n<D:multistatus xmlns:D="DAV:">']
    path = login.within_space(environ["PATH_INFO"])
    if environ["PATH_INFO"] == "/":
        parts.append(of_folder.format(href="/", name="", time=formatdate(0, usegmt=True)))
        path, depth = b"", depth - 1
    items: list[DoorItem] = []
    if depth >= 0 and path is not None:
        relists = environ.get("HTTP_USER_AGENT", "").startswith("rclone")
        items = await client.door.list(phone=login.phone, path=path, depth=depth, looks=True, relists=relists)
    if depth >= 0 and not items:
        raise refusal(HTTPStatus.NOT_FOUND, f"nothing is there; the space is the folder /{login.folder}/")
    for item in items:
        template = of_folder if item["size"] is None else of_file
        parts.append(
            _response(template, login.folder, item["path"], item["size"], item["time"], item["etag"])
        )
    return "".join([*parts, "</D:multistatus>"]).encode()


@functools.lru_cache(maxsize=_REMEMBERED_ITEMS)
def _response(template: str, top: str, path: bytes, size: int | None, time: int, etag: str) -> str:
    href = f"/{top}/{quote(path)}" + "/" * (size is None and path != b"")
    # XML cannot carry every character that a name can.
    name = safe(path.rpartition(b"/")[2].decode(errors="replace")).replace("\ufffe", "").replace("\uffff", "")
    date = formatdate(time, usegmt=True)
    return template.format(href=href, name=escape(name) or top, time=date, size=size, etag=etag)


@functools.lru_cache(maxsize=16)
def _templates(body: bytes) -> tuple[str, str]:
    """For a folder and for a file."""
    try:
        asked = util.parse_xml_body(
            {"CONTENT_LENGTH": str(len(body)), "wsgi.input": io.BytesIO(body)}, allow_empty=True
        )
    except DAVError:
        raise refusal(HTTPStatus.BAD_REQUEST, "the body is not plain XML") from None
    if asked is not None and (asked.tag != "{DAV:}propfind" or not len(asked)):
        raise refusal(HTTPStatus.BAD_REQUEST, "the body is no propfind")
    return _template(_OF_FOLDERS, asked), _template(_OF_FILES, asked)


def _template(known: dict[str, str], asked: Any) -> str:
    named = None if asked is None else asked.find("{DAV:}prop")
    if asked is not None and asked.find("{DAV:}propname") is not None:
        known = dict.fromkeys(known, "")
    tags = [f"{{DAV:}}{name}" for name in known]
    if named is not None:
        tags = [each.tag for each in named[: _MAX_PROPERTIES + 1] if isinstance(each.tag, str)]
        if len(named) > _MAX_PROPERTIES or sum(map(len, tags)) > _MAX_NAMES_SIZE:
            reason = f"ask for at most {_MAX_PROPERTIES} properties, of {_MAX_NAMES_SIZE:,} characters in all"
            raise refusal(HTTPStatus.BAD_REQUEST, reason)
    found = missing = ""
    for namespace, name in map(util.split_namespace, tags):
        if namespace == "DAV:" and name in known:
            found += f"<D:{name}>{known[name]}</D:{name}>"
        else:
            missing += f"<{name} xmlns={quoteattr(namespace)}/>".replace("{", "{{").replace("}", "}}")
    groups = "".join(
        f"<D:propstat><D:prop>{properties}</D:prop><D:status>HTTP/1.1 {status}</D:status></D:propstat>"
        for properties, status in ((found, "200 OK"), (missing, "404 Not Found"))
        if properties
    )
    return f"<D:response><D:href>{{href}}</D:href>{groups}</D:response>"
