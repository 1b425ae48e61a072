"""Members tell each other where they, and the rest of a space, can be dialled."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ramet.daemon.engine.space import Space
from ramet.daemon.peers.address_book import CLAIMED, HEARD, SEEN
from ramet.daemon.peers.addresses import Address, decode_from, encode_for
from ramet.protocol.handshake import fields
from ramet.protocol.requests import ADDRESSES
from ramet.protocol.wire import pack, unpack
from ramet.storage.keys import tag_of

if TYPE_CHECKING:
    from ramet.daemon.peers.network import Network
    from ramet.daemon.peers.session import Session

# Bytes about third devices. A peer that was known at this address gets only a sample, a new one each time.
_FOR_NEWS, _FOR_RECONNECT = 8192, 160


class Directory:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._book = network.book

    def introduce(self, session: Session, space: Space) -> None:
        """A link has come up."""
        key = session.peer.key
        # The peer's own key is among them, for the sake of its clones.
        members = [card.key for card in space.trust.members() if card.key != self._network.key]
        members.sort(key=lambda _: os.urandom(4))
        news = self._book.add(key, SEEN, [Address(session.address.host, session.peer.port)])
        self._tell(session, space, members, _FOR_NEWS if news else _FOR_RECONNECT)
        if news:
            self._spread(session, space)

    def moved(self) -> None:
        """This device's own addresses have changed."""
        for session in self._network.sessions():
            for space in session.linked():
                self._tell(session, space, [])

    def hear(self, session: Session, space: Space, message: bytes) -> None:
        claimed, others = fields(unpack(message), list, list)
        session.claimed = decode_from(session.address, claimed)
        if news := self._book.add(session.peer.key, CLAIMED, session.claimed):
            self._spread(session, space)
        members = {tag_of(card.key): card.key for card in space.trust.members()}
        for tag, encoded in (fields(each, bytes, list) for each in others):
            if tag in members:
                addresses = decode_from(session.address, encoded)
                addresses = [each for each in addresses if each not in self._network.addresses]
                news |= self._book.add(members[tag], HEARD, addresses)
        self._book.save()
        if news:
            self._network.dialler.look_again()

    def _spread(self, source: Session, space: Space) -> None:
        """Only what was learnt first-hand is passed on at once, so that rumours do not echo."""
        for session in self._network.sessions():
            if session is not source and space in session.linked():
                self._tell(session, space, [source.peer.key])

    def _tell(self, session: Session, space: Space, keys: list[bytes], room: int = _FOR_NEWS) -> None:
        others = []
        for key in keys:
            entry = [tag_of(key), encode_for(session.address, self._book.of(key))]
            if (room := room - len(pack(entry))) < 0:
                break
            if entry[1]:
                others.append(entry)
        session.tell(ADDRESSES, space, [encode_for(session.address, self._network.addresses), others])
