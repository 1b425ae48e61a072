"""The phones of a space: adding, listing and removing them."""

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ramet.daemon.client.phone_setup import certificate_url, login_code
from ramet.daemon.web.pages import client_of, form, go_to, page, query


async def phones(request: Request) -> Response:
    client, added = client_of(request), {}
    if request.method == "POST":
        given = await form(request)
        new = await client.phone.add(
            space=given.get("space"), name=given.get("name", ""), listen=given.get("listen")
        )
        code = login_code(new).svg_inline(scale=5, light="#fff", title="The address, user and password")
        added = {"added": new, "code": Markup(code), "certificate_url": certificate_url(new)}
    listed = await client.phone.list(space=query(request).get("space"))
    return await page(request, "phones.html", phones=listed["phones"], **added)


async def remove(request: Request) -> Response:
    given = await form(request)
    await client_of(request).phone.remove(space=given.get("space"), name=given.get("name", ""))
    return go_to("phones", space=given.get("space"))


ROUTES = [
    Route("/phones", phones, methods=["GET", "POST"]),
    Route("/remove-phone", remove, methods=["POST"]),
]
