"""Devices on the local network, as mDNS tells of them. It says where to dial, and grants nothing."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from ramet.daemon.engine.signal import Signal
from ramet.daemon.peers.addresses import Address

if TYPE_CHECKING:
    from ramet.daemon.peers.mdns import Responder

_MAX_FOUND = 512

logger = logging.getLogger(__name__)


class Discovery:
    def __init__(self, tag: bytes, instance: bytes, on_change: Callable[[], None]) -> None:
        self.wanted = trio.Event()
        """Set it to start. Until then zeroconf is not loaded, and nothing is announced."""
        self.changed = Signal()
        self.stale = Signal()
        """Fire it to announce and ask afresh."""
        self.problems: list[str] = []
        self._tag = tag
        self._instance = instance
        self._on_change = on_change
        self._found: dict[str, tuple[bytes, list[Address]]] = {}

    def find(self, fits: Callable[[bytes], bool]) -> list[Address]:
        """The addresses announced under device tags that fit."""
        return [address for tag, addresses in self._found.values() if fits(tag) for address in addresses]

    async def run(self, bound: Address) -> None:
        await self.wanted.wait()
        token = trio.lowlevel.current_trio_token()
        responder: Responder | None = None

        def announce() -> None:
            nonlocal responder
            from ramet.daemon.peers.mdns import Responder

            responder = responder or Responder(
                self._tag, self._instance, bound, lambda *news: token.run_sync_soon(self._note, *news)
            )
            responder.announce()

        try:
            while True:
                seen = self.stale.count
                try:
                    await trio.to_thread.run_sync(announce)
                    self.problems = []
                except Exception as error:  # Syncing by known addresses must outlive any failure here.
                    logger.warning("mDNS failed: %r", error)
                    self.problems = [
                        f"mDNS does not work here ({error}); pair with --at, or set mdns = false"
                    ]
                await self.stale.wait_past(seen)
        finally:
            if responder:
                with trio.CancelScope(shield=True):
                    await trio.to_thread.run_sync(responder.close)

    def _note(self, name: str, tag: bytes, addresses: list[Address]) -> None:
        self._found.pop(name, None)
        if addresses:
            self._found[name] = tag, addresses
            if len(self._found) > _MAX_FOUND:
                del self._found[next(iter(self._found))]
        self.changed.fire()
        self._on_change()
