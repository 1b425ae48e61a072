"""What one device knows of one peer, and still owes it."""

import contextlib
from collections.abc import Callable

from ramet.crdt.clock import Writer
from ramet.crdt.vector import Vector
from ramet.protocol.gossip.messages import BUSY, HOLDING, PAUSED, Condition, Message
from ramet.storage.errors import NewerFormatError
from ramet.storage.log.index import Range


class Link:
    """The gossip state that `Node` keeps for one peer."""

    def __init__(self, tag: bytes, greeted_with: Vector) -> None:
        self.tag = tag
        """What the peer's writers start with."""
        self.queue: list[Message] = []

        # The peer, as it last described itself.
        self.greeted_with: Vector | None = greeted_with
        self.vector: Vector | None = None
        self.condition: Condition = BUSY
        self.extras = 0
        self.updates = 0
        self.clock_origin = 0.0
        """Its wall clock less our monotonic one, which stays right when our wall clock is set."""

        self.hearsay: Vector = {}
        """The entries of `vector` that only an author's Receipts have given."""

        self.too_new: str | None = None
        """Why something that it sent cannot be read here before an upgrade."""

        # What we may want from it.
        self.offered: dict[Writer, None] = {}
        """Writers of which it has frames that we lack."""
        self.offered_since = 0.0
        self.exhausted: Vector = {}
        """The peer was asked, and has nothing for us up to here. Other peers are still asked."""
        self.asked: list[Range] | None = None
        self.asked_at = 0.0

        # What it has been told. Nothing goes out until its Hello has come.
        self.listening = False
        self.statements_sent = 0
        self.its_statements: set[bytes] = set()
        self.untold: dict[Writer, None] = {}
        self.unspoken: dict[Writer, None] = {}
        """Writers of whose news an author's Receipts should have told it."""
        self.told: tuple[Condition, int] | None = None
        self.told_at = float("-inf")
        self.news_since: float | None = None
        self.owes_receipt = False
        self.wants: list[Range] | None = None
        self.pushed: Vector = {}
        self.outbox: list[bytes] = []
        self.outbox_bytes = 0
        self.was_hurried = False
        """Frames went without our condition, which waits for the receipt so as not to disturb the peer."""

        self.due: float | None = None
        """When something held back should go."""

    @property
    def reason(self) -> str | None:
        """Why the peer is stuck, in its own words."""
        return self.condition if type(self.condition) is str and not self.is_holding else None

    @property
    def is_holding(self) -> bool:
        return self.condition == HOLDING

    @property
    def is_settled(self) -> bool:
        """Whether the peer is idle, and has applied all that it holds."""
        return type(self.condition) is bytes or self.is_holding

    @property
    def is_paused(self) -> bool:
        return self.condition == PAUSED

    def hand_over(
        self, items: list[bytes], check: Callable[[bytes], object], take: Callable[[list[bytes]], object]
    ) -> bool:
        """Give `take` what the peer sent, less any that `check` finds too new. Returns what `take` does."""
        try:
            return bool(take(items))
        except NewerFormatError as error:
            # The link stays up, so that our edits still go out, but the peer never counts as idle again.
            self.too_new, self.condition = str(error), BUSY
        readable = []
        for item in items:
            with contextlib.suppress(NewerFormatError):
                check(item)
                readable.append(item)
        return 0 < len(readable) < len(items) and self.hand_over(readable, check, take)

    def take_outbox(self) -> list[bytes]:
        frames, self.outbox, self.outbox_bytes = self.outbox, [], 0
        return frames

    def speak_up(self) -> None:
        """Tell the peer after all what was left to Receipts."""
        self.untold |= self.unspoken
        self.unspoken = {}

    def forget_refusals(self) -> None:
        """Ask again for what this peer did not have. An answer still on its way is outdated too."""
        self.exhausted = {}
        if self.asked is not None:
            self.asked = []
