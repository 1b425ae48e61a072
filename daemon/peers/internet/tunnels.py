"""The daemon's side of the iroh helper."""

import contextlib
import importlib.util
import itertools
import logging
import socket
import weakref
from collections.abc import Callable, Iterator

import trio

from ramet.daemon.engine.signal import Signal
from ramet.daemon.peers.internet import messages
from ramet.daemon.peers.transport.addresses import MeetingPoint
from ramet.daemon.peers.transport.tls import Tunnel
from ramet.daemon.platform.services.helper_process import keep_running

HELPER = "ramet.daemon.peers.internet.helper"
_LINGER = 15
"""Seconds that the helper outlasts its use, in which a last message or a notice of removal gets out."""
_SILENCE = 6 * messages.HEARTBEAT

logger = logging.getLogger(__name__)


class Tunnels:
    """Runs the helper while it has a use, and trades meeting points with it for sockets.

    The helper gets no key of a device or space, and sees only TLS. If it fails, every tunnel ends as a
    broken connection would, and it is started again.
    """

    def __init__(
        self,
        relay: str | None,
        on_accepted: Callable[[trio.socket.SocketType, Tunnel], None],
        on_online: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        """Without `relay`, iroh's public ones are used."""
        self.online = False
        self.problem: str | None = None
        self.changed = Signal()
        self.relay = relay
        self._on_accepted = on_accepted
        self._on_online = on_online
        self._on_change = on_change
        self._points: set[MeetingPoint] = set()
        self._users = 0
        self._wake = Signal()
        self._channel: socket.socket | None = None
        self._numbers = itertools.count(1)
        self._open: weakref.WeakValueDictionary[int, Tunnel] = weakref.WeakValueDictionary()

    @property
    def is_needed(self) -> bool:
        return bool(self._points or self._users)

    def listen_at(self, points: set[MeetingPoint]) -> None:
        if points != self._points:
            self._points = points
            self._wake.fire()

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside, the helper runs even with nothing to listen for."""
        self._users += 1
        self._wake.fire()
        try:
            yield
        finally:
            self._users -= 1
            self._wake.fire()

    async def dial(self, point: MeetingPoint) -> tuple[trio.socket.SocketType, Tunnel]:
        """Returns as soon as the helper runs. If nobody listens there, the socket ends a little later."""
        while self._channel is None:
            await self.changed.wait_past(self.changed.count)
        number = next(self._numbers)
        ours, theirs = socket.socketpair()
        with ours, theirs:
            messages.send(self._channel, messages.DIAL, number, point.secret, attached=theirs)
            return self._take(number, point, ours)

    async def run(self) -> None:
        if importlib.util.find_spec("iroh") is None:
            self._set_state(False, "the Python package iroh is missing; it needs x86-64 or ARM64, and glibc")
            return
        while True:
            await self._wait_until_needed(True)
            async with trio.open_nursery() as nursery:
                arguments = [self.relay] if self.relay else []
                nursery.start_soon(keep_running, HELPER, arguments, self._attend, self._failed)
                while not nursery.cancel_scope.cancel_called:
                    await self._wait_until_needed(False)
                    with trio.move_on_after(_LINGER) as lingering:
                        await self._wait_until_needed(True)
                    if lingering.cancelled_caught:
                        nursery.cancel_scope.cancel()
            self._set_state(False, None)

    async def _wait_until_needed(self, needed: bool) -> None:
        while self.is_needed != needed:
            await self._wake.wait_past(self._wake.count)

    async def _attend(self, channel: trio.socket.SocketType) -> None:
        # Trio's sockets have no `send_fds`, so this uses a plain one.
        with socket.fromfd(channel.fileno(), channel.family, channel.type) as plain:
            plain.setblocking(False)
            try:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._send_points, plain)
                    await self._read(plain)
                    nursery.cancel_scope.cancel()
            finally:
                self._channel = None

    async def _send_points(self, channel: socket.socket) -> None:
        while True:
            seen = self._wake.count
            try:
                messages.send(channel, messages.LISTEN, [point.secret for point in self._points])
            except BlockingIOError:
                await trio.lowlevel.wait_writable(channel)
            else:
                await self._wake.wait_past(seen)

    async def _read(self, channel: socket.socket) -> None:
        """Returns if the helper hangs."""
        while True:
            with trio.move_on_after(_SILENCE) as waiting:
                await trio.lowlevel.wait_readable(channel)
            if waiting.cancelled_caught:
                return
            message, attached = messages.receive(channel)
            match message:
                case [messages.ACCEPTED, number, secret] if attached:
                    self._on_accepted(*self._take(number, MeetingPoint(secret), attached))
                case [messages.PATH, number, relayed] if tunnel := self._open.get(number):
                    tunnel.relayed = relayed
                    self._on_change()
                case [messages.STATE, online, problem]:
                    self._channel = channel
                    self._set_state(online, problem)
                    self.changed.fire()

    def _take(
        self, number: int, point: MeetingPoint, end: socket.socket
    ) -> tuple[trio.socket.SocketType, Tunnel]:
        tunnel = self._open[number] = Tunnel(point)
        return trio.socket.socket(fileno=end.detach()), tunnel

    def _failed(self, cause: str) -> None:
        logger.warning("the process that runs iroh failed, and will be started again: %s", cause)
        self._set_state(False, f"the process that runs iroh failed: {cause}")

    def _set_state(self, online: bool, problem: str | None) -> None:
        if (online, problem) != (self.online, self.problem):
            came_online = online and not self.online
            self.online, self.problem = online, problem
            self.changed.fire()
            self._on_change()
            if came_online:
                self._on_online()
