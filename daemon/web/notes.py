"""The history of a notes space: its versions, and restoring or undoing them."""

import hashlib
import time
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ramet.crdt.errors import RametError
from ramet.daemon.notes.history.when import format_time, parse_time
from ramet.daemon.web.pages import client_of, form, go_to, number, page, query

_VERSIONS_SHOWN = 25
_NEWEST_GUARDED = 200


async def history(request: Request) -> Response:
    asked, client = query(request), client_of(request)
    limit = number(asked.get("limit", str(_VERSIONS_SHOWN)))
    where: dict[str, Any] = {"space": asked.get("space"), "path": asked.get("path", ".")}
    only: dict[str, Any] = {"name": asked.get("name"), "search": asked.get("search")}
    only["deleted"] = "deleted" in asked
    seen = await _fingerprint(request, where)  # Taken first, so it covers no version that is not shown.
    found = await client.call("history", limit=limit, words=True, **where, **only)
    is_recovered = not found["folder"] and found["path"].startswith("Recovered/")
    items = await client.review(space=where["space"], paths=[where["path"]]) if is_recovered else []
    recovered = next((item for item in items if item["kind"] == "recovered"), None)
    only = {key: value for key, value in only.items() if value}
    return await page(
        request, "history.html", found=found, limit=limit, seen=seen, only=only, recovered=recovered
    )


async def _fingerprint(request: Request, where: dict[str, Any]) -> str | None:
    """A hash of all of a file's version ids, since a peer's version can arrive in the middle of the list."""
    client = client_of(request)
    if (await client.call("history", limit=1, **where))["folder"]:
        return None
    return _hash(
        [version["id"] for version in (await client.call("history", limit=None, **where))["versions"]]
    )


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


async def restore(request: Request) -> Response:
    given = await form(request)
    where: dict[str, Any] = {"space": given.get("space"), "path": given.get("path")}
    restoring = partial(client_of(request).call, "restore", version=given.get("version"), **where)
    # Unlike `history`, this waits until even a save that shrank the file is recorded.
    await restoring(dry_run=True)
    if given.get("seen", "") != await _fingerprint(request, where):
        return go_to("history", outcome="stale", **where)
    return _show_outcome(await restoring(), "restored")


async def undo(request: Request) -> Response:
    given = await form(request)
    where: dict[str, Any] = {"space": given.get("space"), "path": given.get("path", ".")}
    client = client_of(request)
    return _show_outcome(await client.call("restore", undo=given.get("change", ""), **where), "undone")


def _show_outcome(result: dict[str, Any], outcome: str) -> Response:
    """Goes to the history of what was changed, under the name that it has now."""
    changes = result["changes"]
    if result["unavailable"]:
        raise RametError(f"{result['unavailable'][0]} is not kept here or on a connected device")
    path = changes[0]["path"] if changes else result["path"]
    outcome = "same" if not changes else "beside" if result["kept"] else outcome
    return go_to("history", space=result["space"], path=path, outcome=outcome)


async def _plan(request: Request, given: dict[str, str]) -> tuple[dict[str, Any], dict[str, Any], str]:
    """The arguments of a folder's restore, what it would do, and a hash of that and of the newest changes."""
    client = client_of(request)
    where: dict[str, Any] = {"space": given.get("space"), "path": given.get("path", ".")}
    arguments = dict(where)
    arguments |= {"at": parse_time(given.get("at", ""), time.time()), "delete_newer": "delete_newer" in given}
    planned = await client.call("restore", dry_run=True, **arguments)
    newest = (await client.call("history", limit=_NEWEST_GUARDED, **where))["versions"]
    return arguments, planned, _hash([planned["changes"], [version["id"] for version in newest]])


async def preview_folder(request: Request) -> Response:
    arguments, planned, seen = await _plan(request, query(request))
    at = arguments["at"]
    return await page(
        request, "rewind.html", result=planned, at=f"@{at:.6f}", when=format_time(at), seen=seen
    )


async def restore_folder(request: Request) -> Response:
    arguments, _, seen = await _plan(request, given := await form(request))
    if given.pop("seen", "") != seen:
        return go_to("rewind", **given | {"outcome": "stale"})
    result = await client_of(request).call("restore", **arguments)
    counts = {"made": len(result["changes"]), "missing": len(result["unavailable"])}
    return go_to("history", space=result["space"], path=result["path"], outcome="rewound", **counts)


ROUTES = [
    Route("/history", history),
    Route("/restore", restore, methods=["POST"]),
    Route("/undo", undo, methods=["POST"]),
    Route("/rewind", preview_folder),
    Route("/rewind", restore_folder, methods=["POST"]),
]
