"""The two places where columns are built: in the daemon, and in a child process that leaves it free."""

import contextlib
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from functools import partial
from typing import TypeAlias

import msgpack
import trio

from ramet.daemon.engine.pace import breathe, in_slices
from ramet.daemon.logs.reading import worker
from ramet.daemon.logs.reading.columns import VERSION, Columns, build_columns
from ramet.daemon.logs.store.batches import StoredBatch

Builder: TypeAlias = Callable[[Iterable[StoredBatch | None]], Awaitable[Columns]]
"""It reads the batches one at a time, and lets other tasks run in between."""

_COMMAND = [sys.executable, "-P", "-m", worker.__name__, str(VERSION)]
_READ_SIZE = 1 << 20


class ChildFailedError(Exception):
    """The child process could not start, or has ended."""


async def build_here(batches: Iterable[StoredBatch | None]) -> Columns:
    return await in_slices(build_columns(batches))


@contextlib.asynccontextmanager
async def child_builder() -> AsyncIterator[Builder]:
    """For one caller at a time. The child also exits by itself if the daemon is killed."""
    ours, theirs = socket.socketpair()
    with trio.socket.from_stdlib_socket(ours) as channel:
        try:
            with theirs:
                child = await trio.lowlevel.open_process(
                    _COMMAND, stdin=theirs.fileno(), stderr=subprocess.DEVNULL, start_new_session=True
                )
        except OSError as error:
            raise ChildFailedError from error
        try:
            yield partial(_build_over, trio.SocketStream(channel))
        except trio.BrokenResourceError as error:
            raise ChildFailedError from error
        finally:
            child.kill()
            with trio.CancelScope(shield=True):
                await child.wait()


async def _build_over(stream: trio.SocketStream, batches: Iterable[StoredBatch | None]) -> Columns:
    for batch in batches:
        await stream.send_all(msgpack.packb(batch))
        await breathe()
    await stream.send_all(msgpack.packb(worker.END_OF_PART))
    answer = msgpack.Unpacker()
    while data := await stream.receive_some(_READ_SIZE):
        answer.feed(data)
        for fields in answer:
            return Columns(*fields)
    raise ChildFailedError
