"""A space's links to its peers. Each is an ordered, reliable channel of gossip messages."""

from collections.abc import Callable
from typing import TypeAlias

from ramet.daemon.engine.stored.local_space import LocalSpace
from ramet.daemon.engine.sync.downloads import Downloads
from ramet.daemon.engine.sync.last_seen import LastSeen
from ramet.protocol.gossip.holder import Holder
from ramet.protocol.gossip.link import Link
from ramet.protocol.gossip.messages import WAITING
from ramet.protocol.gossip.node import Node
from ramet.protocol.wire import ProtocolError
from ramet.storage.crypto.keys import tag_of
from ramet.storage.errors import DamagedError

KEY_SIZE = 32

Poll: TypeAlias = Callable[[bytes], list[bytes]]


class Links:
    """Owns the gossip node, and says how each linked peer compares with this device.

    It opens no connection: the network, or a simulator, calls `up`, `on_message`, `poll` and `down`.
    A peer is named by its device key, followed by anything that tells two runs of one key apart.
    """

    def __init__(
        self, space: LocalSpace, holder: Holder, downloads: Downloads, after_message: Callable[[], None]
    ) -> None:
        self._space = space
        self._holder = holder
        self._downloads = downloads
        self._after_message = after_message
        self.gossip = Node(holder, space.clock.monotonic, space.clock.wall)
        self.senders: dict[bytes, Callable[[Poll], object]] = {}
        """For each linked peer, a function that sends what a poll gives, if its stream has room."""
        self.last_reasons: dict[bytes, str] = {}
        """By device key: why it was stuck when its link ended, since being stuck can be what ends it."""
        self.last_seen = LastSeen(space.private, space.clock.wall)

    def up(self, peer: bytes) -> None:
        self.gossip.link_up(peer, tag_of(peer[:KEY_SIZE]))
        self._downloads.stalled = False
        self._space.gossiped.fire()

    def down(self, peer: bytes, silent_for: float = 0) -> None:
        self._note_seen(peer, self._space.clock.wall() - silent_for)
        if (link := self.gossip.links.get(peer)) and link.reason:
            self.last_reasons[peer[:KEY_SIZE]] = link.reason
        self.gossip.link_down(peer)
        self.senders.pop(peer, None)
        self._space.gossiped.fire()

    def store_last_seen(self, *, exactly: bool) -> bool:
        """Returns whether there was news."""
        for peer in self.gossip.links:
            self._note_seen(peer, self._space.clock.wall())
        return self.last_seen.store(exactly=exactly)

    def _note_seen(self, peer: bytes, time: float) -> None:
        if (link := self.gossip.links.get(peer)) and link.vector is not None:
            self.last_seen.note(peer[:KEY_SIZE], time, link.vector)

    def on_message(self, peer: bytes, data: bytes) -> None:
        """Any exception means that the link must be dropped: the next one starts from what is durable."""
        if peer not in self.gossip.links:
            raise ProtocolError("the peer is no longer a member of this space")
        try:
            self.gossip.receive(peer, data)
        except DamagedError as error:
            raise ProtocolError(str(error)) from None
        except OSError as error:
            self._space.problems["log"] = (
                f"what peers send cannot be stored: {error.strerror}; check the state's disk"
            )
            raise
        finally:
            self._space.gossiped.fire()
        if "log" in self._space.problems and not self.gossip.wanting and self.has_all_of_a_peer():
            del self._space.problems["log"]
        if self.last_reasons and (link := self.gossip.links.get(peer)) and link.is_settled:
            self.last_reasons.pop(peer[:KEY_SIZE], None)
        self._after_message()

    def poll(self, peer: bytes) -> list[bytes]:
        """Messages to send. Call it whenever `gossiped` fires, and until it returns nothing."""
        if (link := self.gossip.links.get(peer)) is None or self._space.replica.needs_replay:
            return []
        due = link.due
        try:
            return self.gossip.poll(peer)
        except DamagedError:
            self._space.replica.needs_replay = True
            self._space.gossiped.fire()
            return []
        finally:
            if link.due is not None and (due is None or link.due < due):
                self._space.gossiped.fire()  # Whoever runs `tick` must hear of the earlier deadline.

    def send_now(self) -> None:
        """Send to every peer at once, without waiting for the tasks of the links to be scheduled."""
        for send in list(self.senders.values()):
            send(self.poll)

    def hurry(self, frames: list[bytes]) -> None:
        """Send frames that were just authored and are durable, ahead of all other work on them."""
        self.gossip.authored(frames)
        for send in self.senders.values():
            send(self.gossip.poll_hurriedly)

    def blob_version(self, peer: bytes) -> object:
        """A value that changes whenever the peer may have gained blobs."""
        link = self.gossip.links.get(peer)
        return None if link is None else (link.extras, link.updates, self._space.paused)

    def has_all_of_a_peer(self) -> bool:
        """Whether an idle peer has nothing that we lack. A newcomer needs one that has its own history."""
        return not self._space.paused and any(
            (
                type(link.condition) in (bytes, str)
                or (link.condition == WAITING and not self._space.record.newcomer)
            )
            and not (link.offered or link.is_paused)
            for link in self.gossip.links.values()
        )

    def in_sync(self, link: Link) -> bool:
        return self._comparable(link) and link.condition == self._holder.condition()

    def diverged_peers(self) -> list[str]:
        """The names of the peers that hold the same ops as we do, but have a different state."""
        links = [
            (peer, link)
            for peer, link in self.gossip.links.items()
            if self._comparable(link) and not (link.told and link.told[0] == link.condition)
        ]
        if not links or type(ours := self._holder.condition()) is not bytes:
            return []
        return [self._space.trust.name_of(peer[:KEY_SIZE]) for peer, link in links if link.condition != ours]

    def _comparable(self, link: Link) -> bool:
        return (
            type(link.condition) is bytes
            and not (self.gossip.wanting or self._space.paused)
            and link.vector == self._space.replica.vector
        )
