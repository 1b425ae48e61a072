"""The process that runs iroh, whose binding needs asyncio. Its argument, if any, is the URL of the relay."""

import asyncio
import contextlib
import functools
import itertools
import socket
import sys
from collections.abc import Iterator

import iroh

from ramet.daemon.peers.internet import messages, relays
from ramet.daemon.peers.internet.pump import pump
from ramet.daemon.platform.network.rust_buffers import speed_up_binding
from ramet.daemon.platform.services.helper_process import attach_to_daemon

_CHECK = 2
"""Seconds between looks at whether the relay is still there, or is back."""
_ONLINE_SECONDS = 8
_CONNECT_SECONDS = 8
_GOODBYE_SECONDS = 0.2
"""For telling peers that the daemon has closed its sockets. Else they would wait for it to fall silent."""
_MAX_ACCEPTED = 16
"""Connections at one meeting point. It limits what a relay, or whoever guesses a point, can make us hold."""
_RECEIVE_WINDOW = 2 << 20


class Helper:
    """Listens at the meeting points that the daemon names, dials others, and gives it a socket for each.

    It checks nobody: the daemon's own handshake runs over each socket.
    """

    def __init__(self, channel: socket.socket, relay: relays.Relays, tasks: asyncio.TaskGroup) -> None:
        self._channel = channel
        self._relay = relay
        self._tasks = tasks
        self._wanted: set[str] = set()
        self._listening: dict[str, set[asyncio.Task[None]]] = {}
        """The connections at each point."""
        self._online: set[str] = set()
        self._problem: str | None = None
        self._probing = asyncio.Lock()
        self._numbers = itertools.count(-1, -1)

    async def run(self) -> None:
        asyncio.get_running_loop().add_reader(self._channel, self._obey)
        while True:
            self._report()
            await asyncio.sleep(messages.HEARTBEAT)

    def _obey(self) -> None:
        try:
            message, attached = messages.receive(self._channel)
        except ConnectionError:
            asyncio.get_running_loop().remove_reader(self._channel)
        else:
            match message:
                case [messages.LISTEN, secrets]:
                    self._wanted = set(secrets)
                    for secret in self._wanted - self._listening.keys():
                        self._listening[secret] = set()
                        self._tasks.create_task(self._keep_listening(secret))
                case [messages.DIAL, number, secret] if attached:
                    self._tasks.create_task(self._dial(number, secret, attached))

    def _tell(self, *message: object, attached: socket.socket | None = None) -> None:
        with contextlib.suppress(ConnectionError):  # The daemon has gone, and this process is about to.
            messages.send(self._channel, *message, attached=attached)

    def _report(self) -> None:
        self._tell(messages.STATE, bool(self._online), None if self._online else self._problem)

    def _note(self, problem: str | None) -> None:
        if problem != self._problem:
            self._problem = problem
            self._report()

    async def _find_relay(self) -> str | None:
        try:
            return await self._relay.find()
        except relays.UnreachableError as error:
            self._note(str(error))
            raise

    async def _dial(self, number: int, secret: str, end: socket.socket) -> None:
        # A new endpoint each time has no stale connection to the relay, and shares no key with a clone.
        with end, contextlib.suppress(relays.UnreachableError, iroh.IrohError, TimeoutError):
            url = await self._find_relay()
            if not self._listening:
                self._note(None)
            endpoint = await relays.bind(url)
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    connection = await endpoint.connect(relays.address_of(secret, url), relays.ALPN)
                    stream = await connection.open_bi()
                with _limited(connection):
                    await pump(end, connection, stream, functools.partial(self._tell, messages.PATH, number))
            finally:
                end.close()
                await endpoint.close()

    async def _keep_listening(self, secret: str) -> None:
        """An endpoint that has lost its relay is replaced, since iroh alone may wait 30 s to try again."""
        while secret in self._wanted:
            async with self._probing:
                try:
                    url = await self._find_relay()
                except relays.UnreachableError:
                    await asyncio.sleep(_CHECK)
                    continue
            endpoint = await relays.bind(url, secret)
            accepting = self._tasks.create_task(self._accept(endpoint, secret))
            try:
                await self._wait_until_useless(endpoint, secret)
            finally:
                accepting.cancel()
                await endpoint.close()
        del self._listening[secret]

    async def _wait_until_useless(self, endpoint: iroh.Endpoint, secret: str) -> None:
        connections, patience = self._listening[secret], _ONLINE_SECONDS
        while secret in self._wanted or connections:
            try:
                await asyncio.wait_for(endpoint.online(), patience)
            except TimeoutError:
                self._online.discard(secret)
                self._note(f"cannot reach {self._relay}: no answer from an iroh relay, or a bad certificate")
                if not connections:
                    return
            else:
                if secret not in self._online:
                    self._online.add(secret)
                    self._problem = None
                    self._report()
                patience = _CHECK
                await asyncio.sleep(_CHECK)
        self._online.discard(secret)

    async def _accept(self, endpoint: iroh.Endpoint, secret: str) -> None:
        connections = self._listening[secret]
        while incoming := await endpoint.accept_next():
            if len(connections) < _MAX_ACCEPTED:
                connections.add(task := self._tasks.create_task(self._answer(incoming, secret)))
                task.add_done_callback(connections.discard)
            else:
                await incoming.refuse()

    async def _answer(self, incoming: iroh.Incoming, secret: str) -> None:
        with contextlib.suppress(iroh.IrohError, OSError):
            connection = await asyncio.wait_for((await incoming.accept()).connect(), _CONNECT_SECONDS)
            with _limited(connection):
                stream = await asyncio.wait_for(connection.accept_bi(), _CONNECT_SECONDS)
                number = next(self._numbers)
                ours, theirs = socket.socketpair()
                with ours:
                    with theirs:
                        self._tell(messages.ACCEPTED, number, secret, attached=theirs)
                    ours.setblocking(False)
                    await pump(ours, connection, stream, functools.partial(self._tell, messages.PATH, number))


@contextlib.contextmanager
def _limited(connection: iroh.Connection) -> Iterator[None]:
    """Bound what the other end can make this one buffer, and close the connection afterwards."""
    connection.set_receive_window(_RECEIVE_WINDOW)
    try:
        yield
    finally:
        connection.close(0, b"")


async def _main(channel: socket.socket, relay: relays.Relays) -> None:
    if relay.hosts:
        asyncio.get_running_loop().set_default_executor(relay.hosts.outside)  # Names are looked up there.
    async with asyncio.TaskGroup() as tasks:
        await Helper(channel, relay, tasks).run()


if __name__ == "__main__":
    speed_up_binding(iroh.iroh_ffi)
    chosen = relays.Relays(sys.argv[1] if sys.argv[1:] else None)
    asyncio.run(_main(attach_to_daemon(_GOODBYE_SECONDS), chosen))
