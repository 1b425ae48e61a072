"""Keeps the process of one door running, and tells it whom to let in."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgpack
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import explain
from ramet.daemon.engine.signal import Signal
from ramet.daemon.peers.transport.addresses import Address
from ramet.daemon.peers.transport.interfaces import listen
from ramet.daemon.platform.services.helper_process import keep_running, send_descriptor

_RETRY_AFTER = 3.0
_LOOK_EVERY = 60.0
"""For a new address, or a renewed certificate."""
_START_TIMEOUT = 60.0


class DoorProcess:
    """Owns the listening socket, so that a phone only waits while the process starts again.

    `orders` gives the logins and the certificate. It is asked again after `refresh`, and now and then.
    """

    def __init__(
        self,
        address: Address,
        listening: socket.socket | None,
        orders: Callable[[], dict[str, Any]],
        on_problem: Callable[[], None],
    ) -> None:
        self._address = address
        self._listening = listening
        self._orders = orders
        self._on_problem = on_problem
        self._scope = trio.CancelScope()
        self._ended = trio.Event()
        self._wanted, self._news = Signal(), Signal()
        self._applied = -1
        self.problem: str | None = None

    async def run(self, state_dir: Path, uploads: Path) -> None:
        try:
            with self._scope, await self._listen():
                arguments = str(state_dir), str(uploads)
                await keep_running("ramet.daemon.webdav.server", arguments, self._attend, self._report)
        finally:
            self._ended.set()

    async def stop(self) -> None:
        self._scope.cancel()
        await self._ended.wait()

    async def refresh(self) -> None:
        """Return once the door answers by the present orders. Raises RametError if it cannot."""
        self._wanted.fire()
        wanted, seen = self._wanted.count, self._news.count
        with trio.move_on_after(_START_TIMEOUT):
            while self._applied < wanted:
                seen = await self._news.wait_past(seen)
                if self.problem:
                    raise RametError(self.problem)
            return
        raise RametError(f"the door on {self._address} does not start; see the daemon's log")

    async def _listen(self) -> socket.socket:
        while self._listening is None:
            try:
                self._listening = listen(self._address, 0)
            except RametError as error:
                self._report(str(error).partition(";")[0])
                await trio.sleep(_RETRY_AFTER)
        return self._listening

    async def _attend(self, channel: trio.socket.SocketType) -> None:
        assert self._listening
        await send_descriptor(channel, self._listening.fileno())
        sent = None
        while True:
            wanted = self._wanted.count
            try:
                orders = self._orders()
            except (RametError, OSError) as error:
                self._report(explain(error))
            else:
                if orders != sent:
                    await channel.send(msgpack.packb(sent := orders))
                    if not await channel.recv(1):
                        return
                self._applied = wanted
                self._report(None)
            with trio.move_on_after(_RETRY_AFTER if self.problem else _LOOK_EVERY):
                await self._wanted.wait_past(wanted)

    def _report(self, cause: str | None) -> None:
        problem = cause and f"the door for phones on {self._address} is not working: {cause}"
        if problem != self.problem:
            self.problem = problem
            self._on_problem()
        self._news.fire()
