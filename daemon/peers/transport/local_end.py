"""This device's end of its connections."""

import functools
import itertools
import os
import ssl
from collections.abc import Awaitable, Callable

import trio

from ramet.daemon.peers.transport import tls
from ramet.daemon.peers.transport.addresses import Address, MeetingPoint
from ramet.protocol.handshake import INSTANCE_SIZE, Endpoint

OpenTunnel = Callable[[MeetingPoint], Awaitable[tuple[trio.socket.SocketType, tls.Tunnel]]]


class LocalEnd:
    """Who this run of the daemon is to its peers, and where they can reach it."""

    def __init__(self, key: bytes, bound: Address) -> None:
        self.key = key
        self.instance = os.urandom(INSTANCE_SIZE)
        """Tells this run from earlier ones, and from a clone that has the same key."""
        self.id = key + self.instance
        self.bound = bound
        """The listening socket's address. Its port may be 0 until the socket is open."""
        self.addresses: list[Address] = []
        """The addresses that peers can dial."""
        self.open_tunnel: OpenTunnel | None = None
        """Set while the internet setting is on."""
        self._serials = itertools.count()

    def new_endpoint(self) -> Endpoint:
        return Endpoint(self.key, self.instance, next(self._serials), self.bound.port)

    async def connect(self, place: Address | MeetingPoint) -> tls.TlsSocket:
        """The TLS handshake comes next."""
        if isinstance(place, Address):
            return await tls.connect(place, self.dialler_context)
        if self.open_tunnel is None:
            raise ConnectionAbortedError("the internet setting was turned off")
        raw, tunnel = await self.open_tunnel(place)
        return tls.TlsSocket(raw, self.dialler_context, tunnel)

    @functools.cached_property
    def dialler_context(self) -> ssl.SSLContext:
        return tls.dialler_context()
