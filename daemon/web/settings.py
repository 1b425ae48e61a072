"""A space's settings on this device: pause, ignore rules, local changes, folder, roles and the phrase."""

import contextlib
import hashlib
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ramet.crdt.errors import RametError
from ramet.daemon.client.wording import moved_folder
from ramet.daemon.control.text import count
from ramet.daemon.web.pages import client_of, form, go_to, page, query, whole_path

_CHANGES_SHOWN = 200

_Action = Callable[[Request, dict[str, str]], Awaitable[dict[str, Any] | None]]
"""Carries out a form. It returns values to show once, or None to show the page as it is then."""


async def settings(request: Request, **values: Any) -> Response:
    client, name = client_of(request), query(request).get("space")
    space = next((each for each in (await client.status())["spaces"] if each["name"] == name), None)
    if space:
        values["devices"] = (await client.device.list(space=name))["devices"]
    if space and space["kind"] == "notes":
        values["ignored"] = await client.ignore.list(space=name)
    if space and space.get("local_changes"):
        with contextlib.suppress(RametError):  # The folder may be away, and this is the page to move it.
            changes = (await client.local.list(space=name))["changes"]
            values |= {
                "changes": changes[:_CHANGES_SHOWN],
                "total": len(changes),
                "seen": _fingerprint(changes),
            }
    return await page(request, "settings.html", **{"given": {}, **values})


async def change(request: Request) -> Response:
    """A failure shows the page again, with what was typed."""
    given = await form(request)
    if (action := _ACTIONS.get(given.get("do", ""))) is None:
        raise RametError("that is no setting; go back and try again")
    try:
        values = await action(request, given)
    except RametError as error:
        response = await settings(request, error=str(error), given=given)
        response.status_code = 400
        return response
    return await settings(request, **values) if values else go_to("settings", space=given.get("space"))


async def _pause(request: Request, given: dict[str, str]) -> None:
    await client_of(request).pause(space=given.get("space", ""))


async def _resume(request: Request, given: dict[str, str]) -> None:
    await client_of(request).resume(space=given.get("space", ""))


async def _ignore(request: Request, given: dict[str, str]) -> None:
    await client_of(request).ignore.add(space=given.get("space"), rules=[given.get("rule", "")])


async def _stop_ignoring(request: Request, given: dict[str, str]) -> None:
    await client_of(request).ignore.remove(space=given.get("space"), rules=[given.get("old_rule", "")])


async def _revert(request: Request, given: dict[str, str]) -> dict[str, Any]:
    paths = await _shown_paths(request, given)
    result = await client_of(request).local.revert(space=given.get("space"), paths=paths)
    aside = f" Your versions are in {result['set_aside']}." if result["set_aside"] else ""
    return {"report": f"Reverted {count(len(result['changes']), 'change')}.{aside}"}


async def _keep(request: Request, given: dict[str, str]) -> dict[str, Any]:
    paths = await _shown_paths(request, given)
    result = await client_of(request).local.keep(space=given.get("space"), paths=paths)
    return {"report": f"Kept {count(len(result['changes']), 'change')}. This device now ignores those paths."}


async def _shown_paths(request: Request, given: dict[str, str]) -> list[str] | None:
    """One path, or None for all if the list is still as the page showed it."""
    if "path" in given:
        return [given["path"]]
    changes = (await client_of(request).local.list(space=given.get("space")))["changes"]
    if given.get("seen") != _fingerprint(changes):
        raise RametError("the list of local changes is no longer as it was shown; look at it again")
    return None


def _fingerprint(changes: object) -> str:
    return hashlib.sha256(ascii(changes).encode()).hexdigest()[:16]


async def _move(request: Request, given: dict[str, str]) -> dict[str, Any]:
    path = whole_path(given.get("folder", ""))
    result = await client_of(request).move(space=given.get("space"), path=path, merge="merge" in given)
    return {"error" if result["left_behind"] else "report": moved_folder(result)}


async def _set_role(request: Request, given: dict[str, str]) -> dict[str, Any] | None:
    result = await client_of(request).device.set_role(
        space=given.get("space"), device=given.get("device", ""), receive_only="receive_only" in given
    )
    if revoked := ", ".join(result["revoked_phrases"]):
        return {"error": f"{revoked} was typed on {result['name']}, so it is revoked; make a new phrase."}
    return None


async def _phrase(request: Request, given: dict[str, str]) -> dict[str, Any]:
    existing = given.pop("words", "") if given["do"] == "existing-phrase" else None
    return {"phrase": await client_of(request).phrase_for_all(existing=existing)}


_ACTIONS: dict[str, _Action] = {
    "pause": _pause,
    "resume": _resume,
    "ignore": _ignore,
    "stop-ignoring": _stop_ignoring,
    "revert": _revert,
    "keep": _keep,
    "move": _move,
    "role": _set_role,
    "new-phrase": _phrase,
    "existing-phrase": _phrase,
}

ROUTES = [
    Route("/settings", settings),
    Route("/settings", change, methods=["POST"]),
]
