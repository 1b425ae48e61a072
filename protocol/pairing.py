"""SPAKE2 over a code, bound to both devices' keys, with key confirmation. Messages in, messages out.

The joiner confirms first. Until then it has learnt nothing about the code, so only a confirmation counts as
a guess, and junk cannot use an invitation up.
"""

import hmac
from typing import Any, NamedTuple

from ramet.crdt.errors import RametError
from ramet.protocol.pairing_code import WORD_COUNT, Code, random_word
from ramet.protocol.wire import ProtocolError, fields, pack, unpack
from ramet.storage.crypto.keys import Identity, derive, verify

LIFETIME = 600
MAX_GUESSES = 3
"""For each code on the inviter, and for each `join` on the joiner."""
MAX_OPEN = WORD_COUNT // 8
DRY_RUN = pack("dry run")
"""Sent before the card. Questions about the space take the place of the admission."""
REFUSAL = pack([])
"""The one answer to a code that is wrong, used or expired."""


class WrongCodeError(RametError):
    def __init__(self) -> None:
        super().__init__("the code is wrong, used or expired; check it, or get a new one with `ramet invite`")


class Offer(NamedTuple):
    """What a code is for, told only to a joiner that has proved it."""

    space_id: bytes
    name: str
    kind: str
    inviter_key: bytes
    """The inviter's real key. Until this message it has shown only a temporary one."""


class Invitation:
    """One open code, with its offer, its expiry and the guesses made at it."""

    def __init__(self, code: Code, offer: Offer, expires: float, receive_only: bool) -> None:
        self.code = code
        self.offer = offer
        self.expires = expires
        self.receive_only = receive_only
        self.guesses_left = MAX_GUESSES
        self.reserved_for: bytes | None = None
        """The key of the device that has shown its card for it."""


class Invitations:
    """The open ones. They are never stored, so they end with the daemon."""

    def __init__(self, temporary_tag: bytes) -> None:
        self._tag = temporary_tag
        self._open: dict[int, Invitation] = {}

    def issue(self, offer: Offer, now: float, receive_only: bool = False) -> Code:
        """Past MAX_OPEN, the oldest lapses."""
        if len(self._open) >= MAX_OPEN:
            del self._open[next(iter(self._open))]
        while (slot := random_word()) in self._open:
            pass
        self._open[slot] = Invitation(Code.new(self._tag, slot), offer, now + LIFETIME, receive_only)
        return self._open[slot].code

    def find(self, slot: int, now: float) -> Invitation:
        invitation = self._open.get(slot)
        if invitation is None or now >= invitation.expires or not invitation.guesses_left:
            raise WrongCodeError
        return invitation

    def open_codes(self, now: float) -> list[Code]:
        """Oldest first."""
        return [each.code for each in self._open.values() if now < each.expires and each.guesses_left]

    def any_open(self, now: float) -> bool:
        return bool(self.open_codes(now))

    def use(self, invitation: Invitation) -> None:
        del self._open[invitation.code.slot]

    def withdraw(self, space_id: bytes) -> None:
        self._open = {slot: each for slot, each in self._open.items() if each.offer.space_id != space_id}


def claim_exchange(identity: Identity, joiner_key: bytes, inviter_key: bytes) -> bytes:
    """A joiner pairs under a temporary key. This says that its real one is behind that exchange."""
    return pack([identity.sign("joins as", joiner_key + inviter_key)])


def check_claim(real_key: bytes, joiner_key: bytes, inviter_key: bytes, message: bytes) -> None:
    if not verify(real_key, "joins as", joiner_key + inviter_key, *fields(unpack(message), bytes)):
        raise ProtocolError("the joiner sent a card that is not its own")


class _Exchange:
    """One side's SPAKE2 state, shared by `Joiner` and `Inviter`."""

    def __init__(self, code: Code, joiner_key: bytes, inviter_key: bytes, joining: bool) -> None:
        from spake2 import SPAKE2_A, SPAKE2_B

        self._spake = (SPAKE2_A if joining else SPAKE2_B)(str(code).encode(), joiner_key, inviter_key)
        self.share: bytes = self._spake.start()

    def proofs(self, their_share: bytes) -> tuple[bytes, bytes]:
        """The joiner's and the inviter's."""
        try:
            key = self._spake.finish(their_share)
        except Exception:  # The library has no common base class for a share that is not a group element.
            raise ProtocolError("the peer sent a malformed pairing message") from None
        return derive(key, "joiner confirms"), derive(key, "inviter confirms")


def _reply(message: bytes, *kinds: type) -> list[Any]:
    if message == REFUSAL:
        raise WrongCodeError
    return fields(unpack(message), *kinds)


class Joiner:
    """Send `request`; answer the reply with `confirm`; read the last message with `offer`."""

    def __init__(self, code: Code, own_key: bytes, inviter_key: bytes) -> None:
        self._exchange = _Exchange(code, own_key, inviter_key, joining=True)
        self.request = pack([code.slot, self._exchange.share])

    def confirm(self, message: bytes) -> bytes:
        """Sending the result gives whoever is at the other end one guess."""
        proof, self._expected = self._exchange.proofs(*_reply(message, bytes))
        return pack([proof])

    def offer(self, message: bytes) -> Offer:
        proof, *offer = _reply(message, bytes, bytes, str, str, bytes)
        if not hmac.compare_digest(proof, self._expected):
            raise WrongCodeError
        return Offer(*offer)


class Inviter:
    """Send `reply`; answer the next message with `confirm`. On WrongCodeError, send REFUSAL."""

    def __init__(
        self, invitations: Invitations, own_key: bytes, joiner_key: bytes, request: bytes, now: float
    ):
        slot, share = fields(unpack(request), int, bytes)
        self._invitations = invitations
        self._invitation = invitations.find(slot, now)
        self.receive_only = self._invitation.receive_only
        exchange = _Exchange(self._invitation.code, joiner_key, own_key, joining=False)
        self._expected, self._proof = exchange.proofs(share)
        self._confirmed = False
        self.reply = pack([exchange.share])

    def confirm(self, message: bytes, now: float) -> bytes:
        (proof,) = fields(unpack(message), bytes)
        self._check_open(now)
        if not hmac.compare_digest(proof, self._expected):
            self._invitation.guesses_left -= 1
            raise WrongCodeError
        self._confirmed = True
        return pack([self._proof, *self._invitation.offer])

    def reserve(self, device_key: bytes, now: float) -> Offer:
        """Keep the code for this device alone, so that even after a dry run it has served only one."""
        assert self._confirmed
        self._check_open(now)
        if self._invitation.reserved_for not in (None, device_key):
            raise WrongCodeError
        self._invitation.reserved_for = device_key
        return self._invitation.offer

    def redeem(self, now: float) -> Offer:
        """Use the code up, once the joiner has accepted the offer."""
        assert self._confirmed
        self._check_open(now)
        self._invitations.use(self._invitation)
        return self._invitation.offer

    def _check_open(self, now: float) -> None:
        # Another connection may have used the code, or its last guess, since this one began.
        if self._invitations.find(self._invitation.code.slot, now) is not self._invitation:
            raise WrongCodeError
