"""Accepts connections from other devices."""

import collections
import contextlib
import socket
from collections.abc import Awaitable, Callable

import trio

from ramet.daemon.peers.transport.tls import Tunnel

MAX_STRANGERS = 64
_PAUSE_AFTER_ERROR = 0.1

Handler = Callable[[trio.socket.SocketType, Callable[[], object], Tunnel | None], Awaitable[None]]
"""Gets the socket, its tunnel if it has one, and a function to call once the peer is known to be a member."""


class Listener:
    """Owns the listening socket, and runs the handler for each connection.

    A stranger is a connection whose peer has not yet proved to be a member. At most `MAX_STRANGERS` are kept,
    so a flood cannot use up memory or descriptors. A member's connection is never dropped to make room.
    """

    def __init__(self, listening: socket.socket, handler: Handler) -> None:
        self._socket = trio.socket.from_stdlib_socket(listening)
        self._handler = handler
        self._nursery: trio.Nursery | None = None
        self._strangers: dict[trio.CancelScope, str] = {}

    @property
    def has_strangers(self) -> bool:
        return bool(self._strangers)

    async def run(self) -> None:
        with self._socket:
            async with trio.open_nursery() as self._nursery:
                while True:
                    try:
                        accepted, (host, *_) = await self._socket.accept()
                    except OSError:  # Out of descriptors, or the peer has already gone.
                        await trio.sleep(_PAUSE_AFTER_ERROR)
                        continue
                    self._admit(accepted, host, None)

    def accept_tunnel(self, accepted: trio.socket.SocketType, tunnel: Tunnel) -> None:
        self._admit(accepted, tunnel.point.secret, tunnel)

    def _admit(self, accepted: trio.socket.SocketType, origin: str, tunnel: Tunnel | None) -> None:
        assert self._nursery
        if len(self._strangers) >= MAX_STRANGERS:
            self._make_room()
        scope = trio.CancelScope()
        self._strangers[scope] = origin
        self._nursery.start_soon(self._handle, accepted, scope, tunnel)

    def _make_room(self) -> None:
        """Drop the oldest stranger of the busiest address, so that a flood cannot shut out other devices."""
        ((busiest, _),) = collections.Counter(self._strangers.values()).most_common(1)
        oldest = next(scope for scope, host in self._strangers.items() if host == busiest)
        del self._strangers[oldest]
        oldest.cancel()

    async def _handle(
        self, accepted: trio.socket.SocketType, scope: trio.CancelScope, tunnel: Tunnel | None
    ) -> None:
        with accepted, scope, contextlib.ExitStack() as stack:
            stack.callback(self._strangers.pop, scope, None)
            await self._handler(accepted, stack.close, tunnel)
