"""One device's side of gossip: messages in, messages out, no I/O.

An author pushes its new frames to its peers at once. Everyone else only says what it holds, and whoever lacks
something asks one peer for it. A frame therefore reaches each device once, however many links there are.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from ramet.crdt.clock import Writer, device_tag
from ramet.crdt.vector import Vector, advance
from ramet.protocol.gossip import summary
from ramet.protocol.gossip.holder import Holder
from ramet.protocol.gossip.link import Link
from ramet.protocol.gossip.messages import (
    ANSWER_END,
    ANSWER_PART,
    BUSY,
    HOLDING,
    PAUSED,
    UNASKED,
    Condition,
    Hello,
    Holdings,
    Receipts,
    Snapshot,
    Statements,
    Update,
    Want,
    decode,
    encode,
)
from ramet.protocol.gossip.receipts import ReceiptRound, check_hearsay, take_receipts
from ramet.protocol.membership.statement import parse
from ramet.protocol.wire import ProtocolError
from ramet.storage.log.frame import header_of, tops_of
from ramet.storage.log.index import Range

BATCH_BYTES = 512 << 10
BATCH_FRAMES = 500
_OUTBOX_BYTES = 2 << 20  # A peer that falls further behind asks for the rest at its own pace.
_AUTHOR_FIRST = 1.0  # How long to expect a frame from its author before asking a relay.
_ANSWER_PATIENCE = 3.0  # How long a slow peer may keep us from asking another.
_ANSWER_LIMIT = 10.0  # How long it may keep us from calling ourselves settled.
_RECEIPT_DELAY = 0.025  # A receipt waits this long for the work to end, and is then one message, not two.
_MOST_LINKS_TO_HURRY = 3  # Hurrying costs each link one more message.
_PAUSE_PER_LINK = 0.02  # The more peers, the less often each hears what we got from the others.
_PAUSE_FOR_PREVIEW = 0.5  # Between batches of history, while a newcomer fetches its files.
_TOO_OLD = "it cannot read what a newer ramet wrote; upgrade ramet there"


class Node:
    """Decides what one space says to each linked peer, and which peer it asks for missing frames.

    It owns the links' state and does no I/O: call `receive` with each message, and send what `poll` returns.
    It asks one peer at a time, unless that one is slow.
    """

    def __init__(self, holder: Holder, monotonic: Callable[[], float], wall: Callable[[], float]) -> None:
        self._holder = holder
        self._now = monotonic
        self._wall = wall
        self.links: dict[bytes, Link] = {}
        self._linked_tags: Counter[bytes] = Counter()
        self._offering: set[Link] = set()
        self._asking: Link | None = None
        self._extras = 0
        self._sent_snapshot: set[bytes] = set()
        self._round = ReceiptRound()
        self.paused = False

    @property
    def wanting(self) -> bool:
        """Whether a peer has frames that we lack."""
        return bool(self._offering)

    def clocks_ahead(self) -> dict[bytes, float]:
        """How far each linked device's wall clock is ahead of ours, by its tag."""
        ours = self._wall() - self._now()
        return {link.tag: link.clock_origin - ours for link in self.links.values() if link.listening}

    def link_up(self, peer: bytes, tag: bytes) -> None:
        self.link_down(peer)
        vector = dict(self._holder.vector())
        link = self.links[peer] = Link(tag, vector)
        link.queue.append(
            Hello(summary.summarise(vector), self._holder.trust_digest(), max(0, int(self._wall())))
        )
        self._linked_tags[tag] += 1

    def link_down(self, peer: bytes) -> None:
        if (link := self.links.pop(peer, None)) is not None:
            self._linked_tags[link.tag] -= 1
            self._offering.discard(link)
            if self._asking is link:
                self._asking = None

    def deadline(self) -> float | None:
        return min((link.due for link in self.links.values() if link.due is not None), default=None)

    def release_due(self) -> bool:
        """Whether a link has reached its deadline, and so should be polled."""
        now = self._now()
        due = [link for link in self.links.values() if link.due is not None and link.due <= now]
        for link in due:
            link.due = None
        return bool(due)

    # News from the holder.

    def authored(self, frames: list[bytes]) -> None:
        first, size = header_of(frames[0]), sum(map(len, frames))
        self._round.authored(first.writer, len(self.links), self._now() + self._pause() / 2)
        for link in self.links.values():
            link.untold[first.writer] = None
            if link.vector is None or not link.listening or link.outbox_bytes + size > _OUTBOX_BYTES:
                continue
            if self.paused or link.is_paused:
                continue
            if max(link.pushed.get(first.writer, 0), link.vector.get(first.writer, 0)) == first.seq - 1:
                link.outbox += frames
                link.outbox_bytes += size
                link.pushed[first.writer] = first.seq + len(frames) - 1

    def gained(self, writers: Iterable[Writer]) -> None:
        news = dict.fromkeys(writers)
        for link in self.links.values():
            link.untold |= news
        for link in list(self._offering):
            self._missing_from(link)

    def gained_extras(self) -> None:
        self._extras += 1

    def replayed(self) -> None:
        """The vector may have jumped, or fallen back after damage."""
        for link in self.links.values():
            if link.listening:
                self._tell_holdings(link, summary.ALL_BUCKETS)
        self.ask_afresh()

    def set_paused(self, paused: bool) -> None:
        """Each link starts over, since frames that were on their way are not taken."""
        self.paused = paused
        self.replayed()

    def ask_afresh(self) -> None:
        """Ask all peers again, because frames that were refused before may be accepted now."""
        for link in self.links.values():
            link.forget_refusals()
            self._consider(link, link.vector or ())

    # Messages in.

    def receive(self, peer: bytes, data: bytes) -> None:
        link = self.links[peer]
        match decode(data):
            case None:
                pass
            case Hello() as hello if not link.listening:
                self._on_hello(peer, link, hello)
            case Holdings(buckets, entries):
                shared = summary.entries_in(link.greeted_with or {}, ~buckets)
                link.vector, link.greeted_with = shared | entries, None
                link.condition, link.pushed = BUSY, {}
                link.hearsay = {}
                link.speak_up()
                link.forget_refusals()
                self._consider(link, link.vector)
            case Update() as update if link.vector is not None:
                self._on_update(link, link.vector, update)
            case Receipts() as receipts:
                take_receipts(receipts, link, self.links, self._holder.vector(), self._condition())
            case Want(ranges) if link.listening:
                link.wants = ranges
            case Statements(statements):
                link.its_statements = set(statements)
                link.hand_over(statements, parse, self._holder.take_statements)
            case Snapshot() as snapshot:
                self._holder.take_snapshot(snapshot, link.tag)
            case message:
                raise ProtocolError(f"the peer sent {type(message).__name__} out of turn")

    def _on_hello(self, peer: bytes, link: Link, hello: Hello) -> None:
        link.listening, link.clock_origin = True, hello.wall - self._now()
        if hello.trust_digest == self._holder.trust_digest():
            link.statements_sent = len(self._holder.statements())
        # Once only: if making or loading it takes so long that the link drops, history must still follow.
        is_new = hello.summary == summary.EMPTY_SUMMARY and peer not in self._sent_snapshot
        if is_new and (snapshot := self._holder.snapshot_for_newcomer()):
            self._sent_snapshot.add(peer)
            link.queue.append(snapshot)
        self._tell_holdings(link, summary.differing(summary.summarise(self._holder.vector()), hello.summary))

    def _on_update(self, link: Link, vector: Vector, update: Update) -> None:
        shown = tops_of(update.frames)
        advance(shown, update.entries)
        condition = check_hearsay(link, vector, shown, update.condition)
        advance(vector, shown)
        link.condition = BUSY if link.too_new else condition
        link.updates += bool(shown)
        link.owes_receipt |= bool(update.frames)
        link.was_hurried = False
        frames = [] if self.paused else update.frames
        progressed = bool(frames) and link.hand_over(frames, header_of, self._holder.take_frames)
        if update.answer != UNASKED and link.asked is not None:
            if update.answer == ANSWER_END or not progressed:
                advance(link.exhausted, {writer: high for writer, _, high in link.asked})
            if update.answer == ANSWER_END and not (link.too_new or self.paused):
                self._holder.pass_over({writer: high for writer, _, high in link.asked})
            link.asked = None
            if self._asking is link:
                self._asking = None
        reopened = []
        if update.extras != link.extras:
            link.extras, reopened, link.exhausted = update.extras, list(link.exhausted), {}
        self._consider(link, [*shown, *reopened])

    def _consider(self, link: Link, writers: Iterable[Writer]) -> None:
        if not link.offered:
            link.offered_since = self._now()
        link.offered |= dict.fromkeys(writers)
        self._missing_from(link)

    def _missing_from(self, link: Link) -> list[Range]:
        theirs = {} if self.paused or link.is_paused else link.vector or {}
        ranges = [
            (writer, max(low, link.exhausted.get(writer, 0) + 1), high)
            for writer, low, high in self._holder.missing({w: theirs.get(w, 0) for w in link.offered})
            if high > link.exhausted.get(writer, 0)
        ]
        link.offered = dict.fromkeys(writer for writer, _, _ in ranges)
        stalled = link.asked is not None and self._now() >= link.asked_at + _ANSWER_LIMIT
        (self._offering.add if ranges and not stalled else self._offering.discard)(link)
        return ranges

    # Messages out.

    def poll(self, peer: bytes) -> list[bytes]:
        link = self.links[peer]
        link.due = None
        if (due := self._round.due) is not None:
            is_due = self._reached(link, due)
            self._round.end_if_ready(self.links, self._holder.vector(), self._condition(), is_due)
        if link.listening:
            # Each is queued as it is made: reading frames for the update can fail.
            link.queue += filter(None, [self._want_from(link)])
            link.queue += filter(None, [self._update_for(link)])
        # Statements go ahead of the frames that need their keys.
        queued, link.queue = link.queue, []
        hello = [message for message in queued if type(message) is Hello]
        messages = [*hello, self._statements_for(link), *queued[len(hello) :]]
        return [encode(message) for message in messages if message is not None]

    def poll_hurriedly(self, peer: bytes) -> list[bytes]:
        """Only the frames just authored, which the holder need not have applied. `poll` tells the rest."""
        link = self.links[peer]
        is_next = not link.queue and link.statements_sent == len(self._holder.statements())
        if not (link.outbox and is_next and len(self.links) <= _MOST_LINKS_TO_HURRY):
            return []
        update = self._update(link, link.take_outbox(), BUSY, UNASKED)
        link.was_hurried = True
        return [encode(update)]

    def _tell_holdings(self, link: Link, buckets: int) -> None:
        link.queue.append(Holdings(buckets, summary.entries_in(self._holder.vector(), buckets)))
        link.untold, link.told, link.outbox, link.outbox_bytes = {}, None, [], 0

    def _statements_for(self, link: Link) -> Statements | None:
        statements = self._holder.statements()
        if not link.listening or link.statements_sent == len(statements):
            return None
        unsent = [each for each in statements[link.statements_sent :] if each not in link.its_statements]
        link.statements_sent, link.its_statements = len(statements), set()
        return Statements(unsent) if unsent else None

    def _condition(self, too_old: bool = False) -> Condition:
        condition = PAUSED if self.paused else _TOO_OLD if too_old else self._holder.condition()
        # Wanting frames makes us busy, unless we are stuck: those may be the frames that we cannot store.
        return BUSY if self.wanting and (type(condition) is not str or condition == HOLDING) else condition

    def _pause(self) -> float:
        return _PAUSE_PER_LINK * (len(self.links) - 1)

    def _update_for(self, link: Link) -> Update | None:
        only_owes_condition = link.was_hurried and link.wants is None and not link.outbox
        if only_owes_condition and not self._reached(link, link.told_at + _RECEIPT_DELAY):
            return None
        condition = self._condition(too_old=bool(link.too_new))
        if link.wants is not None:
            frames, answer = ([], ANSWER_PART) if self.paused else self._batch(link.wants)
            link.wants = None
        elif link.outbox:
            frames, answer = link.take_outbox(), UNASKED
        elif self._time_to_tell(link, condition):
            frames, answer = [], UNASKED
        else:
            return None
        return self._update(link, frames, condition, answer)

    def _update(self, link: Link, frames: list[bytes], condition: Condition, answer: int) -> Update:
        vector, shown = self._holder.vector(), tops_of(frames)
        entries = {w: vector[w] for w in link.untold if vector.get(w, 0) > shown.get(w, 0)}
        link.untold, link.told, link.told_at = {}, (condition, self._extras), self._now()
        link.owes_receipt, link.was_hurried, link.news_since = False, False, None
        return Update(frames, entries, condition, self._extras, answer)

    def _batch(self, ranges: list[Range]) -> tuple[list[bytes], int]:
        frames: list[bytes] = []
        size = 0
        for frame in self._holder.frames(ranges):
            if frames and (size + len(frame) > BATCH_BYTES or len(frames) == BATCH_FRAMES):
                return frames, ANSWER_PART
            frames.append(frame)
            size += len(frame)
        return frames, ANSWER_END

    def _time_to_tell(self, link: Link, condition: Condition) -> bool:
        if link.told is None:
            return True
        if not link.untold and link.told == (condition, self._extras):
            link.news_since = None
            return False
        if link.news_since is None:
            link.news_since = self._now()
        due, pause = float("-inf"), self._pause()
        if not link.owes_receipt:
            due = link.told_at + pause
            # With many peers, telling at once would delay the frames that are still on their way.
            if link.untold:
                due = max(due, link.news_since + pause - _PAUSE_PER_LINK)
        if condition == BUSY:
            due = max(due, link.news_since + _RECEIPT_DELAY)
        return self._reached(link, due)

    def _want_from(self, link: Link) -> Want | None:
        if not link.offered or not (ranges := self._missing_from(link)):
            return None
        if link.asked is not None:
            self._reached(link, link.asked_at + _ANSWER_LIMIT)
            return None
        due = float("-inf") if self._asking is None else self._asking.asked_at + _ANSWER_PATIENCE
        if all(device_tag(w) != link.tag and self._linked_tags[device_tag(w)] for w in link.offered):
            due = max(due, link.offered_since + _AUTHOR_FIRST)
        if self._holder.is_filling_from_preview():
            due = max(due, link.asked_at + _PAUSE_FOR_PREVIEW)
        if not self._reached(link, due):
            return None
        ranges = self._holder.needed_first(ranges)
        link.asked, link.asked_at, self._asking = ranges, self._now(), link
        return Want(ranges)

    def _reached(self, link: Link, due: float) -> bool:
        if self._now() >= due:
            return True
        link.due = due if link.due is None else min(link.due, due)
        return False
