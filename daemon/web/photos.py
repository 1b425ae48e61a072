"""The photo grid, its viewer and the trash. The grid itself is drawn by static/photos.js."""

import re
from collections.abc import AsyncIterator
from typing import Any

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from ramet.crdt.errors import RametError
from ramet.daemon.client.wording import emptied_trash
from ramet.daemon.control.rpc import MAX_REQUEST
from ramet.daemon.web.pages import client_of, encoded, form, json_response, number, page, query

_CHUNK = 2**20


async def _call(request: Request, method: str, **arguments: Any) -> Any:
    return await client_of(request).call(f"photos.{method}", space=query(request).get("space"), **arguments)


async def grid(request: Request) -> Response:
    return await page(request, "photos.html", albums=await _call(request, "albums"))


async def items(request: Request) -> Response:
    asked = query(request)
    view = {"album": asked.get("album"), "group": asked.get("group"), "trash": "trash" in asked}
    window = {"offset": number(asked.get("offset", "0")), "limit": number(asked.get("limit", ""))}
    return json_response(await _call(request, "list", **view, **window, after=asked.get("after")))


async def picture(request: Request) -> Response:
    """Always a JPEG that the daemon drew, and never the file's own bytes."""
    asked = query(request)
    jpeg = await _call(request, "render" if "large" in asked else "thumbnail", id=asked.get("id"))
    return Response(jpeg, 200 if jpeg else 404, media_type="image/jpeg")


async def original(request: Request) -> Response:
    item = await _call(request, "show", id=query(request).get("id"))
    size, start, end = item["size"], 0, item["size"]
    # An attachment, so that a browser plays or saves it, and never runs it as part of the page.
    name = encoded(name=item["file_name"]).removeprefix("name=").replace("+", "%20")
    headers = {"Accept-Ranges": "bytes", "Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    if wanted := re.fullmatch("bytes=([0-9]{1,18})-([0-9]{0,18})", request.headers.get("range", "")):
        start, end = int(wanted[1]), min(int(wanted[2] or size) + 1, size)
        if start >= end:
            return Response(None, 416, {"Content-Range": f"bytes */{size}"})
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"

    async def read(offset: int) -> bytes:
        data: bytes = await _call(
            request, "read", id=item["id"], offset=offset, length=min(_CHUNK, end - offset)
        )
        return data

    first = await read(start)  # Read before the headers go out, so that a failure can be reported.

    async def chunks() -> AsyncIterator[bytes]:
        yield first
        for offset in range(start + _CHUNK, end, _CHUNK):
            yield await read(offset)

    headers["Content-Length"] = str(end - start)
    media_type = "video/mp4" if item["type"] == "video" else "application/octet-stream"
    return StreamingResponse(chunks(), 206 if wanted else 200, headers, media_type)


async def move(request: Request) -> Response:
    asked = query(request)
    return json_response(
        await _call(request, "restore" if "trash" in asked else "trash", ids=[asked.get("id")])
    )


async def empty_trash(request: Request) -> Response:
    """Delete only the items that the page listed, since others may have reached the trash meanwhile."""
    ids = (await form(request, MAX_REQUEST)).get("ids", "").split()
    if not ids:
        raise RametError("nothing was deleted, because no item was named; reload the page")
    return json_response({"report": emptied_trash(await _call(request, "empty_trash", ids=ids))})


ROUTES = [
    Route("/photos", grid),
    Route("/photo-items", items),
    Route("/photo-picture", picture),
    Route("/photo-original", original),
    Route("/photo-move", move, methods=["POST"]),
    Route("/empty-trash", empty_trash, methods=["POST"]),
]
