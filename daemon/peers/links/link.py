"""One space shared with one peer, over one connection: its gossip, and the blobs fetched beside it."""

import trio

from ramet.daemon.engine.pace import Slice, give_way
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.sync.links import Poll
from ramet.daemon.peers.blobs.download import Downloader, Downloaders
from ramet.daemon.peers.transport.connection import Channel

# The space is polled for more once only this many bytes are unsent, so that the connection stays busy.
_UNSENT = 64 << 10


class Link:
    """Carries one space's gossip to and from one peer, and runs the downloader for that peer.

    The space counts the peer as linked from construction until `close`.
    """

    def __init__(self, space: Space, peer: bytes, gossip: Channel) -> None:
        self._space = space
        self._peer = peer
        self._gossip = gossip
        self._has_news = self._may_go_unanswered = False
        space.links.up(peer)
        space.links.senders[peer] = self._send

    def close(self) -> None:
        """The caller cancels `run` in the same step."""
        self._space.links.down(self._peer, self._gossip.silent_for())

    async def run(self, downloaders: Downloaders, blobs: Channel) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._give)
            nursery.start_soon(Downloader(downloaders, self._peer, blobs).run)
            await self._take()

    async def _take(self) -> None:
        if not self._space.kind.windowed:
            self._gossip.take_at_once = self._take_one
        while True:
            message = await self._gossip.receive()
            if self._space.kind.windowed:
                await give_way()
                await trio.lowlevel.checkpoint_if_cancelled()
            self._take_one(message)
            if self._gossip.inbox:
                await trio.lowlevel.checkpoint()

    def _take_one(self, message: bytes) -> None:
        changed = self._space.changed
        before, turn = changed.count, Slice(self._space.clock.monotonic)
        self._space.links.on_message(self._peer, message)
        self._has_news |= changed.count != before
        self._may_go_unanswered = not self._has_news
        if self._has_news and not self._gossip.inbox:
            self._has_news = False
            if not turn.is_over():  # Otherwise other tasks go first, and the change itself wakes the kind.
                self._space.kind.react()

    async def _give(self) -> None:
        gossiped = self._space.gossiped
        while True:
            await trio.lowlevel.checkpoint_if_cancelled()
            seen = gossiped.count
            if self._send(self._space.links.poll):
                await self._gossip.wait_sent(leaving=_UNSENT)
                await trio.lowlevel.checkpoint()
                continue
            if self._may_go_unanswered:
                self._may_go_unanswered = False
                self._gossip.leave_unanswered()
            await gossiped.wait_past(seen)

    def _send(self, poll: Poll) -> bool:
        """Returns whether there may be more."""
        if self._gossip.stream.unsent > _UNSENT:
            return True
        if messages := poll(self._peer):
            self._gossip.send(*messages)
            self._may_go_unanswered = False
        return bool(messages)
