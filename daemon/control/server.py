"""Listens on the control socket and answers the owner's calls."""

from __future__ import annotations

import contextlib
import logging
import os
import socket
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

import trio

from ramet.daemon.control import rpc
from ramet.daemon.control.arguments import bind_arguments, parts_for
from ramet.daemon.control.home import Home
from ramet.daemon.control.messages import explain, is_bug
from ramet.daemon.control.method import Emit, Method, caller
from ramet.daemon.platform.network.sockets import peer_process
from ramet.daemon.platform.services.systemd import inherited_socket

MAX_CALLS = 64

log = logging.getLogger(__name__)


async def serve_control(
    home: Home,
    find_method: Callable[[str], Method],
    parts: Mapping[str, object],
    *,
    wait_ready: Callable[[str], Awaitable[None]] | None = None,
    task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED,
) -> None:
    """Serve until cancelled. The caller holds the home's lock, so any socket file there is stale.

    `wait_ready` is given each method's name, and returns once the daemon can answer it.
    """

    async def call(name: str, params: object, emit: Emit) -> Any:
        method = find_method(name)
        arguments = bind_arguments(name, method, params, emit)
        if wait_ready:
            await wait_ready(name)
        return await method(*(parts[each] for each in parts_for(method)), **arguments)

    async def serve_client(stream: trio.SocketStream) -> None:
        pid, uid = peer_process(stream)
        if uid == os.geteuid():
            caller.set(pid)
            await _Connection(call, stream).run()

    with _listening_socket(home) as listening:
        listener = trio.SocketListener(trio.socket.from_stdlib_socket(listening))
        task_status.started()
        await trio.serve_listeners(serve_client, [listener])


@contextlib.contextmanager
def _listening_socket(home: Home) -> Iterator[socket.socket]:
    # Made under another name, so that whoever sees the file finds it private and listening.
    draft = home.socket_path.with_suffix(".new")
    draft.unlink(missing_ok=True)
    if inherited := inherited_socket():
        # The link outlives this process, so that the next call has systemd start another.
        if os.path.realpath(inherited.getsockname()) != os.path.realpath(home.socket_path):
            draft.symlink_to(inherited.getsockname())
            draft.rename(home.socket_path)
        with inherited:
            yield inherited
        return
    with socket.socket(socket.AF_UNIX) as listening:
        with home.short_path(draft.name) as address:
            listening.bind(address)
        draft.chmod(0o600)
        listening.listen(128)
        draft.rename(home.socket_path)
        try:
            yield listening
        finally:
            home.socket_path.unlink(missing_ok=True)


class _Connection:
    """Each call is a task of its own. A client that does not read holds up only its own calls."""

    def __init__(
        self, call: Callable[[str, object, Emit], Awaitable[Any]], stream: trio.SocketStream
    ) -> None:
        self._call = call
        self._stream = stream
        self._calls: dict[int, trio.CancelScope] = {}
        # One task writes, so that a cancelled call cannot leave half a message on the wire.
        self._outgoing, self._to_write = trio.open_memory_channel[bytes](0)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._write, nursery.cancel_scope)
            decoder = rpc.Decoder(bounded=True)
            with contextlib.suppress(trio.BrokenResourceError):
                try:
                    async for data in self._stream:
                        for message in decoder.feed(data):
                            await self._dispatch(message, nursery)
                except rpc.MalformedError as error:
                    with trio.move_on_after(1):
                        await self._send([rpc.NOTIFICATION, "error", [str(error)]])
                        await self._outgoing.send(b"")  # Returns once the error has been written.
            nursery.cancel_scope.cancel()

    async def _write(self, connection: trio.CancelScope) -> None:
        with contextlib.suppress(trio.BrokenResourceError):
            async for data in self._to_write:
                await self._stream.send_all(data)
        connection.cancel()

    async def _send(self, message: list[Any]) -> None:
        await self._outgoing.send(rpc.encode(message))

    async def _dispatch(self, message: list[Any], nursery: trio.Nursery) -> None:
        match message:
            case [rpc.REQUEST, int(call), str(name), params] if call not in self._calls:
                if len(self._calls) >= MAX_CALLS:
                    refusal = f"{MAX_CALLS} calls are under way on this connection; wait for one to end"
                    await self._send([rpc.RESPONSE, call, refusal, None])
                    return
                self._calls[call] = trio.CancelScope()
                nursery.start_soon(self._answer, call, name, params)
            case [rpc.NOTIFICATION, "cancel", [int(call)]]:
                if call in self._calls:
                    self._calls[call].cancel()
            case [rpc.NOTIFICATION, _, _]:
                pass  # Some RPC libraries send a greeting of their own.
            case _:
                raise rpc.MalformedError(
                    "a request is [0, id, method, params], with an id that is not in use"
                )

    async def _answer(self, call: int, name: str, params: object) -> None:
        async def emit(event: Any) -> None:
            await self._send([rpc.NOTIFICATION, "event", [call, event]])

        answer = rpc.encode([rpc.RESPONSE, call, "cancelled", None])
        with self._calls[call]:
            try:
                result = await self._call(name, params, emit)
                answer = rpc.encode([rpc.RESPONSE, call, None, result])
            except Exception as error:
                if is_bug(error):
                    log.exception("the control method %s failed", name)
                answer = rpc.encode([rpc.RESPONSE, call, explain(error), None])
        await self._outgoing.send(answer)
        del self._calls[call]
