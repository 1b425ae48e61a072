"""What waits for a person in a notes space: the review list, and a held mass change."""

from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ramet.crdt.errors import RametError
from ramet.daemon.client.wording import REVIEW_KINDS, settled_item
from ramet.daemon.web.pages import client_of, form, go_to, number, page, query

_ITEMS_SHOWN = 100


async def review(request: Request) -> Response:
    asked = query(request)
    items = await client_of(request).review(space=asked.get("space"), words=True)
    limit = number(asked.get("limit", str(_ITEMS_SHOWN)))
    report = settled_item(asked["was"], asked.get("now")) if "was" in asked else None
    return await page(request, "review.html", items=items, limit=limit, kinds=REVIEW_KINDS, report=report)


async def dismiss(request: Request) -> Response:
    given = await form(request)
    await client_of(request).call("review.dismiss", space=given.get("space"), ids=[given.get("id")])
    return go_to("review", space=given.get("space"))


async def settle(request: Request) -> Response:
    given = await form(request)
    choice: dict[str, Any] = {"text": given.get("text", "")}
    if "keep" in given:
        choice = {"keep": number(given["keep"])}
    elif "action" in given:
        choice = {"action": given["action"], "token": given.get("token")}
    settled = await client_of(request).review.settle(
        space=given.get("space"), id=given.get("id", ""), **choice
    )
    return go_to("review", space=settled["space"], was=settled["item"]["path"], now=settled["path"])


async def held(request: Request) -> Response:
    asked, client = query(request), client_of(request)
    found = await client.held(space=asked.get("space"))
    opened = (
        await client.held(space=asked.get("space"), path=asked["path"], words=True)
        if "path" in asked
        else None
    )
    limit = number(asked.get("limit", str(_ITEMS_SHOWN)))
    return await page(request, "held.html", found=found, opened=opened, limit=limit)


async def answer_hold(request: Request) -> Response:
    given, client = await form(request), client_of(request)
    space, token = given.get("space"), given.get("token", "")
    if (await client.held(space=space))["token"] != token:
        return go_to("held", space=space, outcome="stale")
    if given.get("answer") == "confirm":
        await client.confirm(space=space, token=token)
    elif given.get("answer") == "undo":
        await client.restore(space=space, path=".")
    else:
        raise RametError("choose whether to send the change or undo it")
    return go_to("held", space=space, outcome=given["answer"])


ROUTES = [
    Route("/review", review),
    Route("/dismiss", dismiss, methods=["POST"]),
    Route("/settle", settle, methods=["POST"]),
    Route("/held", held),
    Route("/held", answer_hold, methods=["POST"]),
]
