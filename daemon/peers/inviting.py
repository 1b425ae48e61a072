"""The inviter's side of pairing."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import explain
from ramet.daemon.engine.space import Space
from ramet.daemon.peers.tls import TlsSocket
from ramet.protocol.handshake import Endpoint
from ramet.protocol.membership import Card, card_from
from ramet.protocol.pairing import REFUSAL, Invitations, Inviter, Offer, WrongCodeError
from ramet.protocol.wire import ProtocolError, pack, unpack

if TYPE_CHECKING:
    from ramet.daemon.host import Daemon

PAIRING_SECONDS = 30


def _now() -> float:
    """Goes on counting while the machine sleeps, and does not jump with the date."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Inviting:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._invitations = Invitations(daemon.identity.tag)
        self.withdraw = self._invitations.withdraw

    def invite(self, space: Space) -> str:
        if not space.trust.is_member(self._daemon.identity.public_key):
            raise RametError(f"this device was removed from {space.name!r}; run `ramet invite` on a member")
        return str(self._invitations.issue(Offer(space.id, space.name, space.kind_name), _now()))

    async def receive(self, socket: TlsSocket, joiner: Endpoint, welcome: Callable[[], object]) -> None:
        own_key = self._daemon.identity.public_key
        with trio.move_on_after(PAIRING_SECONDS):
            try:
                request = await socket.receive_message()
                inviter = Inviter(self._invitations, own_key, joiner.key, request, _now())
                await socket.send_message(inviter.reply)
                await socket.send_message(inviter.confirm(await socket.receive_message(), _now()))
                welcome()
                card = card_from(unpack(await socket.receive_message()))
                if card.key != joiner.key or card.paper:
                    raise ProtocolError("the joiner sent a card that is not its own")
                await socket.send_message(self._admit(inviter.redeem(_now()), card))
            except WrongCodeError:
                await socket.send_message(REFUSAL)

    def _admit(self, offer: Offer, card: Card) -> bytes:
        space = self._daemon.spaces[offer.space_id]
        try:
            space.trust.admit(card)
        except (RametError, OSError) as error:
            return pack(explain(error))
        space.trust_changed()
        return pack(space.trust.statements())
