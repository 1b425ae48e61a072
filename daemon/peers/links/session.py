"""An authenticated connection. This is the only place that decides what a peer may do."""

from __future__ import annotations

import contextlib
import logging
import math
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Protocol

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import explain, first_leaf, is_bug
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.peers.blobs.download import Downloaders
from ramet.daemon.peers.blobs.upload import Uploader
from ramet.daemon.peers.links.link import Link
from ramet.daemon.peers.transport.addresses import Address
from ramet.daemon.peers.transport.connection import Channel, ChannelEndedError, Connection
from ramet.daemon.peers.transport.tls import TlsSocket
from ramet.protocol import requests
from ramet.protocol.handshake import Endpoint, rank
from ramet.protocol.requests import ACCEPTED, SHOW_ADMISSION, read_opening, read_statements
from ramet.protocol.streams import LARGE_MESSAGE, SMALL_MESSAGE, Limits
from ramet.protocol.wire import ProtocolError, pack

STRANGER = Limits(streams=32, buffered=2 * SMALL_MESSAGE, frames=1024)
MEMBER = Limits(streams=1024, buffered=128 << 20)
_UNLINKED_SECONDS = 10
"""Seconds that a connection may last without a link."""
_CLOSING_SECONDS = 1
_RETRY = 5
_SILENT_BEATS = 2

logger = logging.getLogger(__name__)


class SessionOwner(Protocol):
    """Keeps what outlives a session, and is told what happens to each."""

    def linked(self, session: Session, space: Space) -> None: ...

    def addresses_received(self, session: Session, space: Space, message: bytes) -> None: ...

    def link_failed(self, space: Space, key: bytes, cause: str) -> None: ...

    def session_quiet(self) -> None: ...

    def session_ended(self, session: Session, lasted: float) -> None: ...

    def downloaders_of(self, space: Space) -> Downloaders: ...


class _SharedSpace:
    """This session's part in one space: everything done for it is cancelled together."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.scopes: set[trio.CancelScope] = set()
        self.gossip: trio.CancelScope | None = None
        self.link: Link | None = None
        self.serving_blobs: trio.CancelScope | None = None
        self.not_before = 0.0
        self.refused_at: bytes | None = None
        """The membership digest at which the peer last said no."""

    def end_gossip(self) -> None:
        if self.gossip:
            self.gossip.cancel()
        link, self.link, self.gossip = self.link, None, None
        if link:
            link.close()

    def close(self) -> None:
        for scope in self.scopes:
            scope.cancel()
        self.end_gossip()


class Session:
    """Owns one authenticated connection, and a link over it for each space that both ends are members of.

    A stream is served only while `allows` holds for its space. A stranger is not told which spaces are here.
    """

    def __init__(
        self,
        spaces: Spaces,
        owner: SessionOwner,
        tls: TlsSocket,
        me: Endpoint,
        peer: Endpoint,
        on_trusted: Callable[[], object] = lambda: None,
    ) -> None:
        """`on_trusted` is called whenever a link comes up."""
        self._on_trusted = on_trusted
        self.peer = peer
        self.rank = rank(me, peer)
        self.address = tls.address
        self.own_host = tls.own_host
        self.dialled = tls.dialled
        self.tunnel = tls.tunnel
        self.claimed: list[Address] = []
        """The addresses that the peer says are its own."""
        self.has_linked = False
        self.refused = False
        """The peer has turned down a space, and accepted none."""
        self._owner = owner
        self._spaces = spaces
        self._own_key = me.key
        self._connection = Connection(tls, STRANGER, self._on_opened)
        self._shares: dict[bytes, _SharedSpace] = {}
        self._notified: set[bytes] = set()
        self.removal_delivered = False
        """Whether the peer, a former member, has been given the notice of its removal."""
        self._scope = trio.CancelScope(relative_deadline=_UNLINKED_SECONDS)
        self._nursery: trio.Nursery | None = None
        self._silent_beats = 0

    async def run(self) -> None:
        with self._scope:
            async with trio.open_nursery() as self._nursery:
                try:
                    self._nursery.start_soon(self._connection.write_forever)
                    self.refresh()
                    await self._connection.read_forever()
                finally:
                    self.close()

    def close(self) -> None:
        """Its links are down when this returns."""
        self._nursery = None
        self._scope.cancel()
        while self._shares:
            self._shares.popitem()[1].close()

    def allows(self, space: Space) -> bool:
        trust = space.trust
        ours = self._spaces.get(space.id) is space and trust.is_member(self._own_key)
        return ours and trust.is_member(self.peer.key)

    @property
    def is_quiet(self) -> bool:
        """A ping is overdue, so the connection may be dead."""
        return self._silent_beats > 0 and not self._connection.heard

    def linked(self) -> list[Space]:
        return [share.space for share in self._shares.values() if share.link]

    def open(self, purpose: int, space: Space, priority: int, limit: int = SMALL_MESSAGE) -> Channel:
        channel = self._connection.open(priority, limit)
        channel.send(requests.opening(purpose, space.id))
        return channel

    def tell(self, purpose: int, space: Space, value: Any) -> None:
        """Send a message that has no answer."""
        self._connection.open(requests.URGENT).finish(requests.opening(purpose, space.id), pack(value))

    @contextlib.contextmanager
    def within(self, space: Space) -> Iterator[trio.CancelScope]:
        """Cancelled when the peer may no longer take part in the space, or the connection ends."""
        scopes = self._share(space).scopes
        with trio.CancelScope() as scope:
            scopes.add(scope)
            try:
                yield scope
            finally:
                scopes.remove(scope)

    def beat(self) -> None:
        """Ping the peer, or close the session if it has been silent for too long.

        Silence is counted in beats, not seconds, so that a stall of this process is not blamed on the peer.
        """
        connection = self._connection
        self._silent_beats = 0 if connection.heard else self._silent_beats + 1
        connection.heard = False
        if self._silent_beats >= _SILENT_BEATS:
            self.close()
            return
        connection.streams.ping()
        connection.flush()
        if any(share.not_before for share in self._shares.values()):
            self.refresh()

    def refresh(self) -> None:
        """Bring the links in line with the spaces and their members."""
        if self._nursery is None:
            return
        for space_id, share in list(self._shares.items()):
            if not self.allows(share.space):
                self._notified.discard(space_id)
                self._shares.pop(space_id).close()
        for space in self._spaces.values():
            if self.allows(space):
                share = self._share(space)
                if share.not_before <= trio.current_time():
                    share.not_before = 0
                    if not share.gossip and share.refused_at != space.trust.digest():
                        share.gossip = trio.CancelScope()
                        self._spawn(self._offer, share, share.gossip)
            elif space.trust.owes_notice(self.peer.key) and space.id not in self._notified:
                self._notified.add(space.id)
                self._spawn(self._give_notice, space)
        self._connection.streams.limits = MEMBER if self._shares else STRANGER
        self._set_deadline()

    def _share(self, space: Space) -> _SharedSpace:
        if space.id not in self._shares:
            self._shares[space.id] = _SharedSpace(space)
        return self._shares[space.id]

    def _set_deadline(self) -> None:
        if any(share.link or share.not_before for share in self._shares.values()):
            self._scope.deadline = math.inf
        elif self._scope.deadline == math.inf:
            self._scope.relative_deadline = _UNLINKED_SECONDS if self._shares else _CLOSING_SECONDS

    def _spawn(self, task: Callable[..., Awaitable[None]], *arguments: object) -> None:
        if self._nursery:
            self._nursery.start_soon(task, *arguments)

    def _on_opened(self, channel: Channel) -> None:
        # A stream that is reset at once escapes the limit on streams, but its task lives a while.
        if self._nursery and len(self._nursery.child_tasks) > 2 * MEMBER.streams:
            raise ProtocolError("the peer opens streams faster than they can be served")
        self._spawn(self._accept, channel)

    async def _give_notice(self, space: Space) -> None:
        with self.open(requests.NOTICE, space, requests.URGENT) as channel:
            channel.send(pack(space.trust.notices(self.peer.key)))
            with contextlib.suppress(ChannelEndedError):
                await channel.receive()
        self.removal_delivered = True

    async def _accept(self, channel: Channel) -> None:
        with channel, contextlib.suppress(ChannelEndedError):
            purpose, space_id = read_opening(await channel.receive())
            # If the peer has just refused an offer of ours, let that task finish first.
            await trio.lowlevel.checkpoint()
            space = self._spaces.get(space_id)
            if purpose == requests.NOTICE or (
                purpose == requests.GOSSIP and not (space and self.allows(space))
            ):
                # Asked of everyone, so that the answer does not tell a stranger which spaces are here.
                if purpose == requests.GOSSIP:
                    channel.send(SHOW_ADMISSION)
                statements = read_statements(await channel.receive())
                if space := self._spaces.get(space_id):
                    with contextlib.suppress(RametError, OSError):
                        space.receive_statements(statements)
            if space is None or not self.allows(space) or self._nursery is None:
                channel.reset(requests.NOT_SHARED)
                return
            self._connection.streams.limits = MEMBER
            with self.within(space) as scope:
                await self._serve(purpose, self._share(space), channel, scope)

    async def _serve(
        self, purpose: int, share: _SharedSpace, channel: Channel, scope: trio.CancelScope
    ) -> None:
        space = share.space
        from ramet.daemon.peers.links.questions import answer_question

        if purpose == requests.GOSSIP:
            # When both ends offer a space at once, both keep the dialler's stream.
            if share.gossip and self.dialled:
                channel.reset(requests.DUPLICATE)
                return
            share.end_gossip()
            share.gossip = scope
            channel.stream.limit = LARGE_MESSAGE
            channel.send(ACCEPTED)
            with self._gossiping(share, scope, channel):
                await self._link(share, channel)
        elif purpose == requests.BLOBS:
            if share.serving_blobs:
                share.serving_blobs.cancel()
            share.serving_blobs = scope
            await Uploader(space, channel).run()
        elif purpose == requests.ADDRESSES:
            self._owner.addresses_received(self, space, await channel.receive())
        elif purpose == requests.ASK:
            await answer_question(space, self.peer.key, channel)
        elif purpose != requests.NOTICE:
            channel.reset(requests.UNKNOWN_PURPOSE)

    async def _offer(self, share: _SharedSpace, scope: trio.CancelScope) -> None:
        space = share.space
        with scope:
            await trio.lowlevel.checkpoint_if_cancelled()
            priority = requests.RECORDS if space.kind.windowed else requests.EDITS
            channel = self.open(requests.GOSSIP, space, priority, LARGE_MESSAGE)
            with channel, self._gossiping(share, scope, channel):
                if (answer := await channel.receive()) == SHOW_ADMISSION:
                    # It may not have heard of this device's admission, or of its own readmission.
                    chains = space.trust.credentials() + space.trust.credentials(self.peer.key)
                    channel.send(pack(list(dict.fromkeys(chains))))
                    answer = await channel.receive()
                if answer != ACCEPTED:
                    raise ProtocolError("the peer neither accepted a space nor refused it")
                await self._link(share, channel)

    async def _link(self, share: _SharedSpace, channel: Channel) -> None:
        space = share.space
        link = share.link = Link(space, self.peer.id, channel)
        share.refused_at, share.not_before, self.has_linked = None, 0, True
        self.refused = False
        self._on_trusted()
        self._set_deadline()
        self._owner.linked(self, space)
        with self.open(requests.BLOBS, space, requests.BULK, LARGE_MESSAGE) as blobs:
            await link.run(self._owner.downloaders_of(space), blobs)

    @contextlib.contextmanager
    def _gossiping(self, share: _SharedSpace, scope: trio.CancelScope, channel: Channel) -> Iterator[None]:
        """A link that fails takes neither the connection nor the other spaces with it."""
        try:
            yield
        except* ChannelEndedError as group:
            ended = first_leaf(group)
            code = ended.code if isinstance(ended, ChannelEndedError) else None
            if code == requests.FAILED:
                self._owner.link_failed(share.space, self.peer.key, "see `ramet status` there for the cause")
            elif code == requests.NOT_SHARED and not share.link:
                share.refused_at = share.space.trust.digest()
                self.refused = not self.has_linked
                self._owner.link_failed(share.space, self.peer.key, "it does not share this space any more")
        except* Exception as group:
            channel.reset(requests.FAILED)
            self._owner.link_failed(share.space, self.peer.key, explain(group))
            if is_bug(group):
                logger.error("a link failed", exc_info=group)
        finally:
            if share.gossip is scope:
                share.end_gossip()
                if share.refused_at != share.space.trust.digest():
                    share.not_before = trio.current_time() + _RETRY
                self._set_deadline()
