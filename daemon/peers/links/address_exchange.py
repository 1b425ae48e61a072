"""Members tell each other where they, and the rest of a space, can be dialled, and their release."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from ramet.daemon.engine.space import Space
from ramet.daemon.peers.discovery.address_book import CLAIMED, HEARD, SEEN, AddressBook
from ramet.daemon.peers.links.session import Session
from ramet.daemon.peers.transport.addresses import Address, decode_from, encode_for
from ramet.daemon.peers.transport.local_end import LocalEnd
from ramet.daemon.release import RELEASE
from ramet.protocol.requests import ADDRESSES
from ramet.protocol.wire import fields, plain_text, unpack
from ramet.storage.crypto.keys import tag_of

_MAX_ENTRIES = 512
_MAX_RELEASE = 40


class AddressExchange:
    """Fills the address book from what linked peers say, and tells them what they may have missed.

    A peer is told of, and believed about, only the members of a space that it shares with this device.
    """

    def __init__(
        self,
        local: LocalEnd,
        book: AddressBook,
        sessions_of: Callable[[bytes], list[Session]],
        on_new_address: Callable[[], None],
        on_new_release: Callable[[], None],
    ) -> None:
        self._local = local
        self._book = book
        self._sessions_of = sessions_of
        self._on_new_address = on_new_address
        self._on_new_release = on_new_release
        self._owed: defaultdict[bytes, set[bytes]] = defaultdict(set)
        """For each member, the devices whose addresses changed while it was not linked."""

    def introduce(self, session: Session, space: Space) -> None:
        """A link has come up. A peer at a new address is told of everyone, its own clones included."""
        key = session.peer.key
        seen = [] if session.tunnel else [Address(session.address.host, session.peer.port)]
        news = self._book.add(key, SEEN, seen)
        members = [card.key for card in space.trust.members()]
        if not news and not session.tunnel:
            members = [each for each in members if each in self._owed[key]]
        self._owed[key].difference_update(members)
        others = (card.key for card in space.trust.members() if not card.paper)
        known = {key, self._local.key, *self._book.releases}
        self._tell(session, space, members, asking=[each for each in others if each not in known])
        if news:
            self._spread(session, space, [key])

    def moved(self, sessions: list[Session]) -> None:
        """This device's own addresses have changed."""
        for session in sessions:
            for space in session.linked():
                self._tell(session, space, [])

    def hear(self, session: Session, space: Space, message: bytes) -> None:
        claimed, others, release, releases = fields(unpack(message), list, list, str, list)
        members = {tag_of(card.key): card.key for card in space.trust.members()}
        pairs = (fields(each, bytes, str) for each in releases)
        told = {members[tag]: its_release for tag, its_release in pairs if tag in members}
        upgraded = self._hear_releases(session, space, release, told)
        session.claimed = decode_from(session.address, claimed)
        if (news := self._book.add(session.peer.key, CLAIMED, session.claimed)) or upgraded:
            self._spread(session, space, list({session.peer.key, *upgraded}))
        for tag, encoded in (fields(each, bytes, list) for each in others):
            if tag in members:
                addresses = decode_from(session.address, encoded)
                addresses = [each for each in addresses if each not in self._local.addresses]
                news |= self._book.add(members[tag], HEARD, addresses)
        self._book.save()
        if news:
            self._on_new_address()

    def _hear_releases(self, session: Session, space: Space, own: str, told: dict[bytes, str]) -> list[bytes]:
        """An empty release is a question, which this answers. Returns the devices whose release is news."""
        known = self._book.releases
        if asked := [key for key, release in told.items() if not release and key in known]:
            self._tell(session, space, asked)
        fresh = {
            key: each for key, each in told.items() if each and key not in known and key != self._local.key
        }
        fresh[session.peer.key] = own
        upgraded = [key for key in fresh if self._book.set_release(key, plain_text(fresh[key], _MAX_RELEASE))]
        if upgraded:
            self._on_new_release()
        return upgraded

    def _spread(self, source: Session, space: Space, keys: list[bytes]) -> None:
        """Tell the other members about these devices. A second-hand address is no cause, or it could loop."""
        for card in space.trust.members():
            linked = [session for session in self._sessions_of(card.key) if space in session.linked()]
            if not linked:
                self._owed[card.key].update(keys)
            for session in linked:
                if session is not source:
                    self._tell(session, space, keys)

    def _tell(self, session: Session, space: Space, keys: list[bytes], asking: Iterable[bytes] = ()) -> None:
        entries = ([tag_of(key), encode_for(session.address, self._book.of(key))] for key in keys)
        others = [entry for entry in entries if entry[1]][:_MAX_ENTRIES]
        own = encode_for(session.address, self._local.addresses)
        releases = [[tag_of(key), self._book.releases[key]] for key in keys if key in self._book.releases]
        releases += ([tag_of(key), ""] for key in asking)
        session.tell(ADDRESSES, space, [own, others, RELEASE, releases[:_MAX_ENTRIES]])
