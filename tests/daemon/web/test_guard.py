from urllib.parse import urlsplit

from starlette.responses import PlainTextResponse

from ramet.daemon.web.guard import Guard


async def test_the_address_that_starts_a_browser_works_once():
    guard, sent = Guard(PlainTextResponse("inside"), 8420), []

    async def send(message):
        sent.append(message)

    address = urlsplit(guard.one_time_url())
    scope = {"type": "http", "method": "GET", "path": address.path, "headers": [(b"host", b"127.0.0.1:8420")]}
    for _ in range(2):
        await guard(scope, None, send)
    first, second = [message for message in sent if "status" in message]
    assert (dict(first["headers"])[b"location"].decode(), second["status"]) == (urlsplit(guard.url).path, 403)
