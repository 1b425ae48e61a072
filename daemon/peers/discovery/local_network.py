"""Devices on the local network, as mDNS tells of them. It says where to dial, and grants nothing."""

from __future__ import annotations

import itertools
import logging
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.peers.discovery.announcement import (
    LIFETIME,
    Audience,
    Record,
    audience_of,
    open_slots,
    reader_for,
    seal_slots,
)
from ramet.daemon.peers.transport.addresses import MAX_ADDRESSES, Address
from ramet.daemon.peers.transport.interfaces import own_addresses
from ramet.protocol.pairing_code import route_of
from ramet.storage.crypto.keys import Identity

if TYPE_CHECKING:
    from ramet.daemon.peers.discovery.mdns import Responder

_INVITATION_CHECK = 5
_MAX_FOUND = 512

logger = logging.getLogger(__name__)


class Discovery:
    """Announces this device by mDNS, and keeps the records that other devices announce.

    Its results are only addresses to try: the handshake decides who is there. A failure of mDNS becomes one
    of `problems`, and never stops syncing.
    """

    def __init__(
        self,
        identity: Identity,
        spaces: Spaces,
        inviting_tag: Callable[[], bytes | None],
        may_run_first_release: Callable[[], set[bytes]],
        on_change: Callable[[], None],
    ) -> None:
        self.wanted = trio.Event()
        """Set it to start. Until then zeroconf is not loaded, and nothing is announced."""
        self.changed = Signal()
        self.problems: list[str] = []
        self._identity = identity
        self._spaces = spaces
        self._inviting_tag = inviting_tag
        self._may_run_first_release = may_run_first_release
        self._heard_first_release: set[bytes] = set()
        """The members that announced themselves on this network as 0.1.0 does."""
        self._on_change = on_change
        self._wake = Signal()
        self._announced: tuple[Audience, bytes | None] | None = None
        self._responder: Responder | None = None
        self._name = ""
        self._found: dict[str, tuple[Record, bytes, list[Address]]] = {}

    def addresses_of(self, tag: bytes) -> list[Address]:
        return [each for _, found, addresses in self._found.values() if found == tag for each in addresses]

    def inviters(self, route: int) -> list[Address]:
        records = (record for record, _, _ in self._found.values())
        fitting = (record for record in records if record.tag and route_of(record.tag) == route)
        return [each for record in fitting for each in record.addresses]

    def renew(self) -> None:
        """Announce and ask afresh, under another name."""
        self._announced = None
        self._heard_first_release = set()
        self._wake.fire()

    def reconsider(self) -> None:
        """Announce again if the members, keys or invitations have changed."""
        self._wake.fire()

    async def run(self, bound: Address) -> None:
        await self.wanted.wait()
        expires = 0.0
        try:
            while True:
                seen, tag = self._wake.count, self._open_tag()
                audience = audience_of(space.trust for space in self._spaces.values())
                if self._announced != (audience, tag) or trio.current_time() >= expires:
                    self._announced, expires = (audience, tag), trio.current_time() + LIFETIME
                    await self._announce(bound, audience, tag)
                with trio.move_on_at(expires if tag is None else trio.current_time() + _INVITATION_CHECK):
                    await self._wake.wait_past(seen)
        finally:
            if self._responder:
                with trio.CancelScope(shield=True):
                    await trio.to_thread.run_sync(self._responder.close)

    def _open_tag(self) -> bytes | None:
        """The tag to announce unsealed, if any.

        Release 0.1.0 can only find a device by its real tag, so that is announced while such a member is
        near.
        """
        is_sought = self._heard_first_release & self._may_run_first_release()
        return self._inviting_tag() or (self._identity.tag if is_sought else None)

    async def _announce(self, bound: Address, audience: Audience, tag: bytes | None) -> None:
        self._name = name = f"ramet-{os.urandom(8).hex()}"
        self._found = {}
        token = trio.lowlevel.current_trio_token()

        def replace() -> None:
            from ramet.daemon.peers.discovery.mdns import Responder

            # A new responder, since the old one's questions would list what it had heard elsewhere.
            if old := self._responder:
                self._responder = None
                old.close(silently=True)
            addresses = own_addresses(bound)[:MAX_ADDRESSES]
            slots = seal_slots(name, self._identity.tag, addresses, audience)
            self._responder = Responder(bound, lambda record: token.run_sync_soon(self._note, name, record))
            self._responder.announce(Record(name, slots, tag, addresses if tag else []))

        try:
            await trio.to_thread.run_sync(replace)
            self.problems = []
        except Exception as error:  # Syncing by known addresses must outlive any failure here.
            logger.warning("mDNS failed: %r", error)
            self.problems = [f"mDNS does not work here ({error}); pair with --at, or set mdns = false"]

    def _note(self, heard_as: str, record: Record) -> None:
        if heard_as != self._name:
            return
        self._found.pop(record.name, None)
        if record.slots:
            keys = (key for space in self._spaces.values() for key in reversed(space.trust.keys()))
            readers = itertools.chain([self._identity], map(reader_for, keys))
            self._found[record.name] = record, *open_slots(record.name, record.slots, readers)
        elif record.tag:  # Release 0.1.0 seals nothing.
            self._found[record.name] = record, record.tag, record.addresses
            self._heard_first_release |= {record.tag} & self._may_run_first_release()
            self.reconsider()
        if len(self._found) > _MAX_FOUND:
            del self._found[next(iter(self._found))]
        self.changed.fire()
        self._on_change()
