"""The joiner's side of pairing: find the device that made a code, prove the code, and take up the space."""

from __future__ import annotations

import os
import ssl
from collections.abc import Callable
from typing import Any, TypeAlias

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import first_leaf
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.peers.discovery.local_network import Discovery
from ramet.daemon.peers.pairing.dry_run import dry_run
from ramet.daemon.peers.pairing.inviting import PAIRING_SECONDS, Inviting
from ramet.daemon.peers.transport import tls
from ramet.daemon.peers.transport.addresses import Address
from ramet.daemon.peers.transport.local_end import LocalEnd
from ramet.protocol.handshake import PAIR, Greeting
from ramet.protocol.membership import card_of, describe_space
from ramet.protocol.pairing import LIFETIME, MAX_GUESSES, REFUSAL, Joiner, Offer, WrongCodeError
from ramet.protocol.pairing_code import Code, route_of
from ramet.protocol.requests import read_statements
from ramet.protocol.streams import LARGE_MESSAGE
from ramet.protocol.wire import ProtocolError, pack, unpack
from ramet.storage.crypto.keys import tag_of

_SEARCH_SECONDS = 15
_CONNECT_SECONDS = 10
_GRACE_SECONDS = 1

Outcome: TypeAlias = Space | dict[str, Any]
"""The space that was joined, or the report of a dry run."""


class _ElsewhereError(RametError):
    """The inviter is not at this address. It may be at another."""


def _reason(error: BaseException) -> str:
    if isinstance(error, ssl.SSLError):
        return "what answers there is not ramet"
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return getattr(error, "strerror", None) or str(error)


class Joining:
    """One attempt to join a space with one code.

    It may try many addresses, but proves the code to one device at a time, and MAX_GUESSES times at most.
    """

    def __init__(
        self,
        device: LocalDevice,
        spaces: Spaces,
        local: LocalEnd,
        inviting: Inviting,
        on_joined: Callable[[bytes, Address], None],
        code: Code,
        options: dict[str, Any],
    ) -> None:
        """`on_joined` is given the inviter's key, and the address at which it answered."""
        self._device = device
        self._spaces = spaces
        self._local = local
        self._inviting = inviting
        self._on_joined = on_joined
        self._code = code
        self._options = options
        self._turn = trio.Lock()
        self._refusers: set[bytes] = set()
        self._guesses = 0
        self.is_dry_run = False

    async def at(self, address: Address) -> Outcome:
        try:
            with trio.fail_after(_CONNECT_SECONDS) as scope:
                with await tls.connect(address, self._local.dialler_context) as socket:
                    await socket.handshake()
                    key = socket.peer_key()
                    if route_of(tag_of(key)) != self._code.route:
                        raise _ElsewhereError(
                            f"the code is wrong, used or expired, or the device at {address} "
                            "did not make it; check both, or get a new one with `ramet invite`"
                        )
                    scope.relative_deadline = LIFETIME if self.is_dry_run else PAIRING_SECONDS
                    async with self._turn:
                        return await self._pair(socket, key, address)
        except (OSError, trio.TooSlowError, ProtocolError) as error:
            cause = first_leaf(error.__cause__ or error)
            reason = "no answer" if isinstance(error, trio.TooSlowError) else _reason(cause)
            raise _ElsewhereError(
                f"could not pair with {address}: {reason}; check that `ramet status` on the other device "
                "shows that port, and that no firewall blocks it"
            ) from None

    async def nearby(self, discovery: Discovery) -> Outcome:
        """Try every device that discovery finds and the code's first word fits."""
        discovery.wanted.set()
        discovery.renew()
        outcome: Outcome | RametError = RametError(
            "no device on this network has that code; check that it is right, unused and under 10 minutes "
            "old, or give the other device's address with --at HOST:PORT (`ramet status` there shows it)"
        )

        async def attempt(address: Address) -> None:
            nonlocal outcome
            try:
                outcome = await self.at(address)
            except WrongCodeError as error:
                # Another device's code may start with the same word.
                outcome = error
                search.deadline = min(search.deadline, trio.current_time() + _GRACE_SECONDS)
                return
            except _ElsewhereError as error:
                outcome = outcome if isinstance(outcome, WrongCodeError) else error
                return
            except RametError as error:
                outcome = error
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            tried = set()
            with trio.move_on_after(_SEARCH_SECONDS) as search:
                while True:
                    for address in discovery.inviters(self._code.route):
                        if address not in tried:
                            tried.add(address)
                            nursery.start_soon(attempt, address)
                    await discovery.changed.wait_past(discovery.changed.count)
            # Only an exchange that is under way is worth waiting for.
            async with self._turn:
                nursery.cancel_scope.cancel()
        if isinstance(outcome, RametError):
            raise outcome
        return outcome

    async def _pair(self, socket: tls.TlsSocket, key: bytes, address: Address) -> Outcome:
        device = self._device
        # An attempt at another address may have just succeeded.
        await trio.lowlevel.checkpoint_if_cancelled()
        # A device has many addresses, and a mistyped code must use up only one of its guesses.
        if key in self._refusers or self._guesses >= MAX_GUESSES:
            raise WrongCodeError
        greeting = Greeting(key, await socket.receive_message())
        await socket.send_message(greeting.hello(device.identity, self._local.new_endpoint(), PAIR))
        if greeting.listener().key == self._inviting.shown_identity().public_key:
            raise RametError("this device made that code; run `ramet join` on the other one")
        joiner = Joiner(self._code, device.identity.public_key, key)
        await socket.send_message(joiner.request)
        try:
            confirmation = joiner.confirm(await socket.receive_message())
            self._guesses += 1
            await socket.send_message(confirmation)
            offer = joiner.offer(await socket.receive_message())
        except WrongCodeError:
            self._refusers.add(key)
            raise
        self._check(offer)
        if self.is_dry_run:
            return await dry_run(socket, self._spaces, offer, self._options)
        await socket.send_message(pack(list(card_of(device.identity, device.name))))
        statements = self._statements_in(await socket.receive_message(LARGE_MESSAGE), offer)
        if space := self._spaces.get(offer.space_id):
            space.receive_statements(statements)
        else:
            space = self._spaces.join(statements, self._options)
        self._on_joined(offer.inviter_key, address)
        return space

    def _check(self, offer: Offer) -> None:
        """Refuse now whatever would be refused after the code is used up."""
        space = self._spaces.get(offer.space_id)
        if space is None:
            self._spaces.settings_for(offer.kind, self._options, joining=True)
        elif (path := self._options.get("path")) and os.path.realpath(path) != space.settings.get("path"):
            raise RametError(
                f"this device already has the space {space.name!r}, kept elsewhere; "
                f"leave out the folder, or run `ramet leave` for it first"
            )

    def _statements_in(self, message: bytes, offer: Offer) -> list[bytes]:
        if message == REFUSAL:
            raise WrongCodeError
        if isinstance(reason := unpack(message), str):
            raise RametError(f"the other device could not admit this one: {reason}")
        statements = read_statements(message)
        if describe_space(statements)[0] != offer.space_id:
            raise ProtocolError("the peer sent another space than it offered")
        return statements
