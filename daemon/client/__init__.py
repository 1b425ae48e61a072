"""The Python client of the control socket: `Client` blocks, and `AsyncClient` is for Trio.

    Client().status()["spaces"]
    Client().photos.list(space="family")["items"]
    async with AsyncClient().subscribe.events() as statuses:
        async for status in statuses: ...

Each call has a connection of its own, so a client holds nothing, can be shared between threads or tasks, and
outlives a restart of the daemon. Giving up on a call cancels it. Failures are RametError.
"""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import AsyncGenerator, Generator, Iterator
from typing import TYPE_CHECKING, Any

from ramet.crdt.errors import RametError
from ramet.daemon.client.binding import Async, Blocking, Mode, OnEvent
from ramet.daemon.client.methods.top_level import Methods
from ramet.daemon.client.paths import with_plain_paths
from ramet.daemon.control import rpc
from ramet.daemon.control.home import Home

if TYPE_CHECKING:
    import trio

_READ_SIZE = 2**18
_MAX_IDLE = 16


class NotRunningError(RametError):
    """Nothing is listening on the control socket."""


class DisconnectedError(RametError):
    """The daemon went away in the middle of a call."""


class _Call:
    """One request and what comes back, with no I/O."""

    def __init__(self, method: str, arguments: dict[str, Any]) -> None:
        if "on_event" in arguments:
            raise TypeError("`events` yields the events, so it takes no `on_event`")
        try:
            self.request = rpc.encode([rpc.REQUEST, 0, method, [with_plain_paths(method, arguments)]])
        except OverflowError:
            raise RametError("a number does not fit in 64 bits; give a smaller one") from None
        self.done = False
        self.result: Any = None
        self._decoder = rpc.Decoder(bounded=False)

    def events_in(self, data: bytes) -> Iterator[Any]:
        if not data:
            raise DisconnectedError("the daemon stopped before it answered; see `ramet status`")
        for message in self._decoder.feed(data):
            match message:
                case [rpc.NOTIFICATION, "event", [_, event]]:
                    yield event
                case [rpc.RESPONSE, _, None, result]:
                    self.done, self.result = True, result
                case [rpc.RESPONSE, _, error, _] | [rpc.NOTIFICATION, "error", [error]]:
                    raise RametError(error)


@contextlib.contextmanager
def _address(home: Home) -> Iterator[str]:
    try:
        with home.short_path(home.socket_path.name) as address:
            yield address
    except (FileNotFoundError, ConnectionRefusedError):
        raise NotRunningError(
            f"no daemon is running in {home.state_dir}; start one with `ramet run`, `ramet share DIR` "
            "or `ramet service install`"
        ) from None


class _BaseClient(Methods[Mode]):
    def __init__(self, home: Home | str | os.PathLike[str] | None = None) -> None:
        """`home` is a directory, as in RAMET_HOME. By default it is the one that the command would use."""
        self.home = home if isinstance(home, Home) else Home.at(home) if home else Home.locate()

    def _resolve(self, name: str) -> tuple[Any, str]:
        return self, name


class Client(_BaseClient[Blocking]):
    """Calls one device's daemon, and blocks until it answers. It never starts a daemon."""

    silence_limit: float | None = None
    """Seconds after which a daemon that says nothing gives TimeoutError."""

    def call(self, method: str, /, on_event: OnEvent[Any] | None = None, **arguments: Any) -> Any:
        """The method's result. `on_event` gets what it reports on the way, such as progress."""
        call = _Call(method, arguments)
        with contextlib.closing(self._run(call)) as events:
            for event in events:
                if on_event:
                    on_event(event)
        return call.result

    def events(self, method: str, /, **arguments: Any) -> Generator[Any, None, None]:
        """The method's events, until it returns or the generator is closed."""
        return self._run(_Call(method, arguments))

    def _run(self, call: _Call) -> Generator[Any, None, None]:
        with socket.socket(socket.AF_UNIX) as connection:
            with _address(self.home) as address:
                connection.connect(address)
            connection.settimeout(self.silence_limit)
            with contextlib.suppress(ConnectionError):  # The daemon may have sent a refusal and closed.
                connection.sendall(call.request)
            while not call.done:
                data = b""
                with contextlib.suppress(ConnectionError):
                    data = connection.recv(_READ_SIZE)
                yield from call.events_in(data)


class AsyncClient(_BaseClient[Async]):
    """`Client` for Trio. Cancelling a task cancels its call in the daemon."""

    async def call(self, method: str, /, on_event: OnEvent[Any] | None = None, **arguments: Any) -> Any:
        """The method's result. `on_event` gets what it reports on the way, such as progress."""
        call = _Call(method, arguments)
        async with contextlib.aclosing(self._run(call)) as events:
            async for event in events:
                if on_event:
                    on_event(event)
        return call.result

    def events(self, method: str, /, **arguments: Any) -> contextlib.aclosing[AsyncGenerator[Any, None]]:
        """For `async with`: the method's events, until it returns or the block ends."""
        return contextlib.aclosing(self._run(_Call(method, arguments)))

    async def _run(self, call: _Call) -> AsyncGenerator[Any, None]:
        import trio  # Imported here, because the command line must start without it.

        stream = await self._connect()
        try:
            with contextlib.suppress(trio.BrokenResourceError):
                await stream.send_all(call.request)
            while not call.done:
                data = b""
                with contextlib.suppress(ConnectionError):
                    data = await stream.socket.recv(_READ_SIZE)
                for event in call.events_in(data):
                    yield event
        finally:
            self._release(stream, call.done)

    async def _connect(self) -> trio.SocketStream:
        import trio

        with contextlib.ExitStack() as on_failure:
            connection = on_failure.enter_context(trio.socket.socket(socket.AF_UNIX))
            with _address(self.home) as address:
                await connection.connect(address)
            on_failure.pop_all()
        return trio.SocketStream(connection)

    def _release(self, stream: trio.SocketStream, is_clean: bool) -> None:
        stream.socket.close()


class ReusingClient(AsyncClient):
    """Keeps its connections for later calls. It is for the daemon's own processes, which end with it."""

    def __init__(self, home: str) -> None:
        super().__init__(home)
        self._idle: list[trio.SocketStream] = []

    async def _connect(self) -> trio.SocketStream:
        return self._idle.pop() if self._idle else await super()._connect()

    def _release(self, stream: trio.SocketStream, is_clean: bool) -> None:
        if is_clean and len(self._idle) < _MAX_IDLE:
            self._idle.append(stream)
        else:
            super()._release(stream, is_clean)
