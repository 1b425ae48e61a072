"""The secrets under which devices listen on a relay. Both ends work them out, so nothing is looked up."""

import functools

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.peers.transport.addresses import MeetingPoint
from ramet.protocol.membership import Card
from ramet.protocol.pairing_code import Code
from ramet.storage.crypto.keys import Identity, derive


def for_code(code: Code) -> MeetingPoint:
    """Made from the public words alone, so that a relay has nothing to test guesses at the others against."""
    return _point(b"code", code.route.to_bytes(2) + code.slot.to_bytes(2))


class MemberPoints:
    """Where this device listens for the members of its spaces, and where it dials each.

    Each pair of members has two points that no third device can work out, whatever keys either has missed.
    Each space has one more under its current key, for a member that the listener has not heard of yet.
    """

    def __init__(self, identity: Identity, spaces: Spaces) -> None:
        self.own: set[MeetingPoint] = set()
        self.of_pair: dict[bytes, MeetingPoint] = {}
        self.of_space: dict[bytes, MeetingPoint] = {}
        own_key = identity.public_key
        for trust in (space.trust for space in spaces.values()):
            space_key = trust.safe_key() if trust.is_member(own_key) else None
            for card in trust.members():
                if card.paper or card.key == own_key:
                    continue
                if shared := _shared_secret(identity, card):
                    self.own.add(_point(shared, own_key))
                    self.of_pair[card.key] = _point(shared, card.key)
                if space_key:
                    self.own.add(_point(space_key.secret, own_key))
                    self.of_space.setdefault(card.key, _point(space_key.secret, card.key))


def _point(secret: bytes, listener: bytes) -> MeetingPoint:
    return MeetingPoint(derive(secret, "meeting point", listener).hex())


@functools.lru_cache(1024)
def _shared_secret(identity: Identity, card: Card) -> bytes | None:
    try:
        return identity.exchange_key.exchange(X25519PublicKey.from_public_bytes(card.exchange_key))
    except ValueError:  # A point of low order.
        return None
