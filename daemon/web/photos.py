"""The photo library's page and its calls. The scripts in static/photos/ draw it."""

import json
import re
import shlex
from collections.abc import AsyncIterator
from typing import Any

from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from ramet.crdt.errors import RametError
from ramet.daemon.client.wording import emptied_trash
from ramet.daemon.control.rpc import MAX_REQUEST
from ramet.daemon.web.pages import HERE, client_of, encoded, form, json_response, number, page, query

_CHUNK = 2**20
_FILTERS = ("search", "since", "until", "kind", "camera", "rating", "favorite", "place")
_TILE_KEYS = ("id", "name", "date", "type", "thumbnail", "live", "duration", "favorite")
_CHANGES = ("trash", "restore", "edit", "rename", "album.create", "album.add", "album.remove")
_COMPRESSED = [Middleware(GZipMiddleware, compresslevel=3)]


async def _call(request: Request, method: str, /, **arguments: Any) -> Any:
    arguments["space"] = query(request).get("space")
    return await client_of(request).call(f"photos.{method}", **arguments)


def _signed(text: str) -> int:
    return -number(text[1:]) if text.startswith("-") else number(text)


async def grid(request: Request) -> Response:
    return await page(
        request,
        "photos.html",
        albums=await _call(request, "albums"),
        filters=[name for name in _FILTERS if name in query(request)],
        shell_name=shlex.quote(query(request).get("space", "")),
        scripts=sorted(path.name for path in (HERE / "static/photos").glob("*.js")),
    )


async def items(request: Request) -> Response:
    asked = query(request)
    wanted: dict[str, Any] = {
        **{key: asked.get(key) for key in ("album", "group", "after", "at", "anchor", *_FILTERS)},
        **{key: key in asked for key in ("trash", "favorite", "months")},
        **{key: _signed(asked[key]) for key in ("rating", "offset") if key in asked},
    }
    found = await _call(request, "list", **wanted, limit=number(asked.get("limit", "")))
    found["items"] = [{key: item[key] for key in _TILE_KEYS} for item in found["items"]]
    return json_response(found)


async def version(request: Request) -> Response:
    return json_response({"version": (await _call(request, "list", limit=0))["version"]})


async def albums(request: Request) -> Response:
    return json_response(await _call(request, "albums"))


async def details(request: Request) -> Response:
    return json_response(await _call(request, "show", id=query(request).get("id")))


async def picture(request: Request) -> Response:
    """Always a JPEG that the daemon drew, and never the file's own bytes."""
    asked = query(request)
    jpeg = await _call(request, "render" if "large" in asked else "thumbnail", id=asked.get("id"))
    return Response(jpeg, 200 if jpeg else 404, media_type="image/jpeg")


async def _file(request: Request) -> dict[str, Any]:
    """The item, or with `live` its moving part, and where `photos.read` finds the bytes."""
    item: dict[str, Any] = await _call(request, "show", id=query(request).get("id"))
    if "live" not in query(request):
        return {**item, "offset": 0}
    if not item["live_video"]:
        raise RametError("this photo has no moving part")
    return {**item["live_video"], "type": "video", "file_name": f"{item['name']}.mp4"}


async def check(request: Request) -> Response:
    """Fails with the reason why an original cannot be shown, which a browser hides from its scripts."""
    file = await _file(request)
    if file["type"] == "video":
        await _call(request, "read", id=file["id"], offset=file["offset"], length=1)
    else:
        await _call(request, "render", id=file["id"], strict=True)
    return json_response({"codec": file["codec"]})


async def original(request: Request) -> Response:
    file = await _file(request)
    size, start, end = file["size"], 0, file["size"]
    # An attachment, so that a browser plays or saves it, and never runs it as part of the page.
    name = encoded(name=file["file_name"]).removeprefix("name=").replace("+", "%20")
    headers = {"Accept-Ranges": "bytes", "Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    if wanted := re.fullmatch("bytes=([0-9]{1,18})-([0-9]{0,18})", request.headers.get("range", "")):
        start, end = int(wanted[1]), min(int(wanted[2] or size) + 1, size)
        if start >= end:
            return Response(None, 416, {"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"

    async def read(offset: int) -> bytes:
        data: bytes = await _call(
            request, "read", id=file["id"], offset=file["offset"] + offset, length=min(_CHUNK, end - offset)
        )
        return data

    first = await read(start)  # Read before the headers go out, so that a failure can be reported.

    async def chunks() -> AsyncIterator[bytes]:
        yield first
        for offset in range(start + _CHUNK, end, _CHUNK):
            yield await read(offset)

    headers["Content-Length"] = str(end - start)
    media_type = "video/mp4" if file["type"] == "video" else "application/octet-stream"
    return StreamingResponse(chunks(), 206 if wanted else 200, headers, media_type)


async def _posted(request: Request) -> dict[str, Any]:
    """The arguments of a method, which the daemon checks."""
    try:
        return {**json.loads((await form(request, MAX_REQUEST))["arguments"])}
    except (KeyError, TypeError, ValueError):
        raise RametError("nothing was changed, because the request was malformed; reload the page") from None


async def change(request: Request) -> Response:
    if (method := query(request).get("method", "")) not in _CHANGES:
        raise RametError("the page cannot make that change; reload it")
    return json_response(await _call(request, method, **await _posted(request)))


async def empty_trash(request: Request) -> Response:
    """Delete only the items that the page listed, since others may have reached the trash meanwhile."""
    if not (ids := (await _posted(request)).get("ids")):
        raise RametError("nothing was deleted, because no item was named; reload the page")
    return json_response({"report": emptied_trash(await _call(request, "empty_trash", ids=ids))})


ROUTES = [
    Route("/photos", grid),
    Route("/photo-items", items, middleware=_COMPRESSED),
    Route("/photo-albums", albums, middleware=_COMPRESSED),
    Route("/photo-version", version),
    Route("/photo-details", details),
    Route("/photo-picture", picture),
    Route("/photo-check", check),
    Route("/photo-original", original),
    Route("/photo-change", change, methods=["POST"]),
    Route("/empty-trash", empty_trash, methods=["POST"]),
]
