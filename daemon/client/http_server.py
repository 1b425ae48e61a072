"""Hypercorn on Trio, for the clients of the socket that serve HTTP: the local page and the door."""

import contextlib

import hypercorn.trio.run
import trio
from hypercorn.events import Event
from hypercorn.trio import serve
from hypercorn.trio.tcp_server import TCPServer

__all__ = ["Connection", "serve"]


class Connection(TCPServer):
    """Hypercorn closes a stream without its send lock. A send in that moment would end the whole server."""

    async def protocol_send(self, event: Event) -> None:
        with contextlib.suppress(trio.BusyResourceError):
            await super().protocol_send(event)


vars(hypercorn.trio.run)["TCPServer"] = Connection
