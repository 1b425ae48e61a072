"""The inviter's side of pairing."""

from __future__ import annotations

import os
from collections.abc import Callable

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import explain
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.peers.transport.tls import TlsSocket
from ramet.daemon.platform.machine import seconds_since_boot
from ramet.protocol.handshake import Endpoint
from ramet.protocol.membership import Card, card_from
from ramet.protocol.pairing import (
    DRY_RUN,
    LIFETIME,
    REFUSAL,
    Invitations,
    Inviter,
    Offer,
    WrongCodeError,
    check_claim,
)
from ramet.protocol.pairing_code import Code
from ramet.protocol.wire import ProtocolError, pack, unpack
from ramet.storage.crypto.keys import SECRET_SIZE, Identity

PAIRING_SECONDS = 30


class Inviting:
    """Owns the open codes and the temporary key that they name, and admits a joiner that proves one.

    Codes are kept only in memory, and each admits one device.
    """

    def __init__(
        self, identity: Identity, spaces: Spaces, new_temporary_identity: Callable[[], Identity]
    ) -> None:
        self._identity = identity
        self._spaces = spaces
        self._new_temporary_identity = new_temporary_identity
        self._renew()

    def tag(self) -> bytes | None:
        """The tag of the temporary key that the open codes name, or None if no code is open."""
        return self._temporary.tag if self._invitations.any_open(seconds_since_boot()) else None

    def open_codes(self) -> list[Code]:
        return self._invitations.open_codes(seconds_since_boot())

    def shown_identity(self, to_relay: bool = False) -> Identity:
        """The key to show whoever connects. Through a relay it is never the real one."""
        shown = self._temporary if self.tag() else self._new_temporary_identity()
        return Identity(os.urandom(SECRET_SIZE)) if to_relay and shown is self._identity else shown

    def withdraw(self, space_id: bytes) -> None:
        self._invitations.withdraw(space_id)

    def invite(self, space: Space, receive_only: bool = False) -> str:
        space.trust.refuse_if_receive_only()
        space.refuse_if_paused()
        if receive_only:
            space.kind.require_receive_only_support()
        if not space.trust.is_member(self._identity.public_key):
            raise RametError(f"this device was removed from {space.name!r}; run `ramet invite` on a member")
        if self.tag() is None:
            self._renew()
        offer = Offer(space.id, space.name, space.kind_name, self._identity.public_key)
        return str(self._invitations.issue(offer, seconds_since_boot(), receive_only))

    async def receive(
        self, socket: TlsSocket, shown_key: bytes, joiner: Endpoint, on_trusted: Callable[[], object]
    ) -> None:
        from ramet.daemon.peers.pairing.dry_run import answer_dry_run

        with trio.move_on_after(PAIRING_SECONDS) as scope:
            try:
                request = await socket.receive_message()
                inviter = Inviter(self._invitations, shown_key, joiner.key, request, seconds_since_boot())
                await socket.send_message(inviter.reply)
                await socket.send_message(
                    inviter.confirm(await socket.receive_message(), seconds_since_boot())
                )
                on_trusted()
                is_dry_run = (message := await socket.receive_message()) == DRY_RUN
                card = card_from(unpack(await socket.receive_message() if is_dry_run else message))
                check_claim(card.key, joiner.key, shown_key, await socket.receive_message())
                if card.paper:
                    raise ProtocolError("the joiner sent the card of a recovery phrase")
                offer = inviter.reserve(card.key, seconds_since_boot())
                if is_dry_run:
                    scope.relative_deadline = LIFETIME
                    await answer_dry_run(socket, self._spaces[offer.space_id], inviter.receive_only)
                else:
                    inviter.redeem(seconds_since_boot())
                    await socket.send_message(self._admit(offer, card, inviter.receive_only))
            except WrongCodeError:
                await socket.send_message(REFUSAL)

    def _renew(self) -> None:
        self._temporary = self._new_temporary_identity()
        self._invitations = Invitations(self._temporary.tag)

    def _admit(self, offer: Offer, card: Card, receive_only: bool) -> bytes:
        space = self._spaces[offer.space_id]
        try:
            space.trust.admit(card, receive_only)
            if receive_only:  # It may be a member already.
                space.trust.change_role(card.key, receive_only)
        except (RametError, OSError) as error:
            return pack(explain(error))
        space.trust_changed()
        return pack(space.trust.statements())
