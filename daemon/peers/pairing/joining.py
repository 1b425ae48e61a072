"""The joiner's side of pairing: find the device that made a code, prove the code, and take up the space."""

from __future__ import annotations

import os
import ssl
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import first_leaf
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.peers.discovery.local_network import Discovery
from ramet.daemon.peers.pairing.dry_run import dry_run
from ramet.daemon.peers.pairing.inviting import PAIRING_SECONDS, Inviting
from ramet.daemon.peers.transport import tls
from ramet.daemon.peers.transport.addresses import Address, MeetingPoint
from ramet.daemon.peers.transport.local_end import LocalEnd
from ramet.protocol.handshake import INSTANCE_SIZE, PAIR, Endpoint, Greeting
from ramet.protocol.membership import card_of, describe_space
from ramet.protocol.pairing import (
    DRY_RUN,
    LIFETIME,
    MAX_GUESSES,
    REFUSAL,
    Joiner,
    Offer,
    WrongCodeError,
    claim_exchange,
)
from ramet.protocol.pairing_code import Code, route_of
from ramet.protocol.requests import read_statements
from ramet.protocol.streams import LARGE_MESSAGE
from ramet.protocol.wire import ProtocolError, pack, unpack
from ramet.storage.crypto.keys import SECRET_SIZE, Identity, tag_of

if TYPE_CHECKING:
    from ramet.daemon.peers.internet.reach import Reach

_SEARCH_SECONDS = 15
_CONNECT_SECONDS = 10
_GRACE_SECONDS = 1
_REDIAL_SECONDS = 3
_TURN_INTERNET_ON = "if the other device is on another network, run `ramet internet on` on both"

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


def _not_found(internet: Reach | None) -> RametError:
    check = "check that it is right, unused and under 10 minutes old"
    use_at = "give the other device's address with --at HOST:PORT (`ramet status` there shows it)"
    if internet is None:
        return RametError(
            f"no device on this network has that code; {check}, or {use_at}; {_TURN_INTERNET_ON}"
        )
    if problem := internet.tunnels.problem:
        return RametError(f"found no device with that code, and {problem}; mend that, or {use_at}")
    return RametError(
        f"no device on this network or the relay has that code; {check}, "
        "and that `ramet internet` shows the same relay on both devices"
    )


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
        on_joined: Callable[[bytes, Address | MeetingPoint], None],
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
        self._refusers: set[object] = set()
        self._guesses = 0
        self.is_dry_run = False

    async def at(self, address: Address | MeetingPoint) -> Outcome:
        try:
            with trio.fail_after(_CONNECT_SECONDS) as scope:
                with await self._local.connect(address) as socket:
                    await socket.handshake()
                    key = socket.peer_key()
                    if not socket.tunnel and route_of(tag_of(key)) != self._code.route:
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
                "shows that port, and that no firewall blocks it; "
                + ("or leave out --at, to use the relay" if self._local.open_tunnel else _TURN_INTERNET_ON)
            ) from None

    async def search(self, discovery: Discovery | None, internet: Reach | None) -> Outcome:
        """Try every nearby device that the code's first word fits, and the code's meeting point."""
        outcome: Outcome | RametError | None = None

        async def attempt(address: Address | MeetingPoint) -> None:
            nonlocal outcome
            try:
                outcome = await self.at(address)
            except WrongCodeError as error:
                # Another device's code may start with the same word.
                outcome = error
                search.deadline = min(search.deadline, trio.current_time() + _GRACE_SECONDS)
                return
            except _ElsewhereError as error:
                if isinstance(address, Address) and not isinstance(outcome, WrongCodeError):
                    outcome = error
                return
            except RametError as error:
                outcome = error
            nursery.cancel_scope.cancel()

        async def look_nearby(discovery: Discovery) -> None:
            discovery.wanted.set()
            discovery.renew()
            tried = set()
            while True:
                for address in discovery.inviters(self._code.route):
                    if address not in tried:
                        tried.add(address)
                        nursery.start_soon(attempt, address)
                await discovery.changed.wait_past(discovery.changed.count)

        async def look_on_relay(internet: Reach) -> None:
            while True:
                nursery.start_soon(attempt, internet.point_of(self._code))
                await trio.sleep(_REDIAL_SECONDS)

        async with trio.open_nursery() as nursery:
            with trio.move_on_after(_SEARCH_SECONDS) as search:
                async with trio.open_nursery() as lookers:
                    if discovery:
                        lookers.start_soon(look_nearby, discovery)
                    if internet:
                        lookers.start_soon(look_on_relay, internet)
            # Only an exchange that is under way is worth waiting for.
            async with self._turn:
                nursery.cancel_scope.cancel()
        if outcome is None or isinstance(outcome, _ElsewhereError) and internet:
            raise _not_found(internet)
        if isinstance(outcome, RametError):
            raise outcome
        return outcome

    async def _pair(self, socket: tls.TlsSocket, key: bytes, address: Address | MeetingPoint) -> Outcome:
        device = self._device
        # An attempt at another address may have just succeeded.
        await trio.lowlevel.checkpoint_if_cancelled()
        # A device has many addresses, and a mistyped code must use up only one of its guesses.
        refuser = address if socket.tunnel else key  # A meeting point has one device, whatever key it shows.
        if {key, refuser} & self._refusers or self._guesses >= MAX_GUESSES:
            raise WrongCodeError
        greeting = Greeting(key, await socket.receive_message())
        # Anyone can answer at an address or a meeting point, so the real key waits until the code is proved.
        temporary = Identity(os.urandom(SECRET_SIZE))
        me = Endpoint(temporary.public_key, os.urandom(INSTANCE_SIZE), 0, self._local.bound.port)
        await socket.send_message(greeting.hello(temporary, me, PAIR))
        is_own = greeting.listener().key == self._inviting.shown_identity().public_key
        if is_own or self._code in self._inviting.open_codes():
            raise RametError("this device made that code; run `ramet join` on the other one")
        joiner = Joiner(self._code, me.key, key)
        await socket.send_message(joiner.request)
        try:
            confirmation = joiner.confirm(await socket.receive_message())
            self._guesses += 1
            await socket.send_message(confirmation)
            offer = joiner.offer(await socket.receive_message())
        except WrongCodeError:
            self._refusers |= {key, refuser}
            raise
        self._check(offer)
        if self.is_dry_run:
            await socket.send_message(DRY_RUN)
        await socket.send_message(pack(list(card_of(device.identity, device.name))))
        await socket.send_message(claim_exchange(device.identity, me.key, key))
        if self.is_dry_run:
            return await dry_run(socket, self._spaces, offer, self._options)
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
