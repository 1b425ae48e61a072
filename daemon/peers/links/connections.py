"""This device's connections: one for each run of each peer, whoever dialled."""

from __future__ import annotations

import contextlib
import logging
import math
import os
from collections.abc import Callable, Iterator, Mapping

import trio

from ramet.daemon.control.messages import first_leaf, is_bug
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.peers.discovery.address_book import REACHED, AddressBook
from ramet.daemon.peers.links.dialler import Route
from ramet.daemon.peers.links.session import Session, SessionOwner
from ramet.daemon.peers.pairing.inviting import Inviting
from ramet.daemon.peers.transport import tls
from ramet.daemon.peers.transport.addresses import Address
from ramet.daemon.peers.transport.local_end import LocalEnd
from ramet.protocol.handshake import INSTANCE_SIZE, PAIR, SYNC, Challenge, Endpoint, Greeting, VersionError
from ramet.protocol.knock import ELSEWHERE, answer_knock, check_answer, knock
from ramet.protocol.wire import ProtocolError

BEAT = 3
HANDSHAKE_SECONDS = 6
_TUNNEL_SECONDS = 10
"""A dial through a relay gets this much longer."""
_MAX_CLONES = 4

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def contained() -> Iterator[None]:
    """Swallow any error, and log it if it is a bug, so that one connection cannot stop the others."""
    try:
        yield
    except* Exception as group:
        if is_bug(group):
            logger.error("a connection failed", exc_info=group)


async def greeting_from(socket: tls.TlsSocket, key: bytes) -> Greeting:
    """Raises ProtocolError if another device answers."""
    if (
        temporary_key := socket.peer_key()
    ) != key:  # Release 0.1.0 shows its real key and needs no knock. So may a device that once ran it.
        await socket.send_message(knock(key, temporary_key))
        await socket.receive_message()  # Skip the first greeting, which is meant for joiners.
        check_answer(key, temporary_key, await socket.receive_message())
    return Greeting(key, await socket.receive_message())


async def _challenge(socket: tls.TlsSocket, me: Endpoint) -> tuple[Challenge, bytes]:
    challenge = Challenge(me)
    await socket.send_message(challenge.greeting)
    return challenge, await socket.receive_message()


class Connections:
    """Runs the handshake of every connection, dialled or accepted, and owns the sessions that result.

    If two connections reach the same run of a peer, both ends keep the same one: the later.
    So TCP is dialled beside a tunnel and replaces it, and a tunnel replaces TCP that has fallen silent.
    The failure of one connection never reaches the others.
    """

    def __init__(
        self,
        device: LocalDevice,
        spaces: Spaces,
        local: LocalEnd,
        book: AddressBook,
        inviting: Inviting,
        sought: Mapping[bytes, bool],
        owner: SessionOwner,
    ) -> None:
        self._identity = device.identity
        self._clock = device.clock
        self._spaces = spaces
        self._local = local
        self._book = book
        self._inviting = inviting
        self._sought = sought
        self._owner = owner
        self.mismatches: dict[bytes, VersionError] = {}
        """The handshake error of each member whose protocol version is too old."""
        self._sessions: dict[bytes, dict[bytes, Session]] = {}
        self._opened = Signal()

    def sessions(self, key: bytes | None = None) -> list[Session]:
        runs = self._sessions.values() if key is None else [self._sessions.get(key, {})]
        return [session for each in runs for session in each.values()]

    async def keep_alive(self) -> None:
        while True:
            if not self._sessions:
                await self._opened.wait_past(self._opened.count)
            # Pings are aligned to the wall clock, so that a device wakes once for all its peers.
            await trio.sleep(1.5 * BEAT - (self._clock.wall() + BEAT / 2) % BEAT)
            for session in self.sessions():
                session.beat()
            if self._local.open_tunnel and any(session.is_quiet for session in self.sessions()):
                # Try the relay before giving up on it, unless the ping was only a little late.
                await trio.sleep(BEAT / 3)
                self._owner.session_quiet()

    async def dial(self, route: Route) -> None:
        """Returns when the attempt has failed, or the connection that it made has ended."""
        patience = HANDSHAKE_SECONDS + (0 if isinstance(route.address, Address) else _TUNNEL_SECONDS)
        with contained(), trio.move_on_after(patience) as scope:
            route.led_nowhere, route.attempt = False, scope
            with await self._local.connect(route.address) as socket, self._noting_versions():
                await socket.handshake()
                try:
                    greeting, me = await greeting_from(socket, route.key), self._local.new_endpoint()
                except ProtocolError:
                    route.led_nowhere = True
                    return
                hello = greeting.hello(self._identity, me, SYNC)
                try:
                    peer = greeting.listener()
                except VersionError:
                    await socket.send_message(hello)
                    raise
                route.leads_to = peer.id
                if peer.id == self._local.id:
                    return
                if isinstance(route.address, Address):
                    self._book.add(route.key, REACHED, [route.address])
                rival = self._sessions.get(peer.key, {}).get(peer.id)
                if rival and not rival.is_quiet and (socket.tunnel or not rival.tunnel):
                    return
                await socket.send_message(hello)
                scope.deadline, route.attempt = math.inf, None
                session = Session(self._spaces, self._owner, socket, me, peer)
                try:
                    await self._run_session(session)
                finally:
                    route.led_nowhere = session.refused

    async def answer(
        self, accepted: trio.socket.SocketType, on_trusted: Callable[[], object], tunnel: tls.Tunnel | None
    ) -> None:
        with contained(), self._noting_versions():
            shown = self._inviting.shown_identity(to_relay=bool(tunnel))
            with tls.TlsSocket(accepted, tls.listener_context(shown), tunnel) as socket:
                me = self._local.new_endpoint()
                if shown.public_key != me.key:
                    me = Endpoint(shown.public_key, os.urandom(INSTANCE_SIZE), 0, me.port)
                with trio.move_on_after(HANDSHAKE_SECONDS) as scope:
                    await socket.handshake()
                    challenge, reply = await _challenge(socket, me)
                    if answer := answer_knock(self._identity, shown.public_key, reply):
                        await socket.send_message(answer)
                        if answer == ELSEWHERE:
                            return
                        challenge, reply = await _challenge(socket, me := self._local.new_endpoint())
                    peer, intent = challenge.check(reply)
                if scope.cancelled_caught:
                    return
                if intent == PAIR:
                    await self._inviting.receive(socket, me.key, peer, on_trusted)
                elif me.key == self._identity.public_key:
                    await self._run_session(Session(self._spaces, self._owner, socket, me, peer, on_trusted))

    async def _run_session(self, session: Session) -> None:
        key, peer_id = session.peer.key, session.peer.id
        runs = self._sessions.setdefault(key, {})
        if (rival := runs.get(peer_id)) and rival.rank > session.rank:
            return
        if rival or len(runs) >= _MAX_CLONES:
            runs.pop(peer_id if rival else next(iter(runs))).close()
        runs[peer_id] = session
        self.mismatches.pop(key, None)
        self._opened.fire()
        began = trio.current_time()
        try:
            await session.run()
        except* ProtocolError as group:
            if session.has_linked:
                logger.warning("dropped the connection with %s: %s", session.address, first_leaf(group))
        finally:
            if runs.get(peer_id) is session:
                del runs[peer_id]
                if not runs:
                    del self._sessions[key]
            self._owner.session_ended(session, trio.current_time() - began)

    @contextlib.contextmanager
    def _noting_versions(self) -> Iterator[None]:
        try:
            yield
        except VersionError as error:
            if self._sought.get(error.key):
                self.mismatches[error.key] = error
                self._book.set_release(error.key, None)
                self._spaces.changed.fire()
