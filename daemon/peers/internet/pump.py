"""In the helper: carries the bytes of one socket over one iroh stream."""

import asyncio
import contextlib
import socket
from collections.abc import Callable

import iroh

CHUNK = 256 << 10
_FLUSH_SECONDS = 5
_PATH_CHECK = 1


async def pump(
    end: socket.socket, connection: iroh.Connection, stream: iroh.BiStream, on_path: Callable[[bool], None]
) -> None:
    """Returns once the daemon has closed `end`, and what it sent has arrived. `on_path` gets `relayed`."""
    async with asyncio.TaskGroup() as tasks:
        others = [
            tasks.create_task(_receive(stream.recv(), end)),
            tasks.create_task(_watch_path(connection, on_path)),
        ]
        await _send(end, stream.send())
        for task in others:
            task.cancel()


async def _send(end: socket.socket, stream: iroh.SendStream) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(iroh.IrohError, TimeoutError):
        with contextlib.suppress(ConnectionError):
            while data := await loop.sock_recv(end, CHUNK):
                await stream.write_all(data)
        await stream.finish()
        await asyncio.wait_for(stream.stopped(), _FLUSH_SECONDS)


async def _receive(stream: iroh.RecvStream, end: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(iroh.IrohError, OSError):
        while data := await stream.read(CHUNK):
            await loop.sock_sendall(end, data)
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_WR)


async def _watch_path(connection: iroh.Connection, on_path: Callable[[bool], None]) -> None:
    relayed = True
    while True:
        if relayed != (relayed := not any(path.is_selected and path.is_ip for path in connection.paths())):
            on_path(relayed)
        await asyncio.sleep(_PATH_CHECK)
