"""The state that a log's frames add up to."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from itertools import filterfalse, takewhile
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, runtime_checkable

from ramet.crdt.clock import Dot, Writer, writer_of
from ramet.crdt.state import FIRST_RULES, BareOp, Op, ReadTopic, State
from ramet.crdt.vector import Vector, covers
from ramet.storage.errors import DamagedError
from ramet.storage.log.frame import MAX_SEQ, Frame, header_of
from ramet.storage.log.index import Entry, FrameIndex, Range
from ramet.storage.log.log import Log
from ramet.storage.log.segments import ReadAhead
from ramet.storage.replica.topics import Topics, one_per_dot
from ramet.storage.steps import Steps

_BATCH_BYTES, _STEP_BYTES = 4 << 20, 128 << 10  # Ops applied at once: normally, and in a replay.
_FRAME_BYTES = 1024  # What a frame costs beyond its body.


@runtime_checkable
class _LazyState(Protocol):
    """A state that defers work until it is read."""

    def settle(self, limit: int) -> bool: ...


@runtime_checkable
class _LargeState(Protocol):
    def dump_in_pieces(self) -> Iterator[bytes]:
        """The `dump` of the moment of this call, though ops are applied between two pieces."""


class Rules(NamedTuple):
    new_state: Callable[[ReadTopic], State]
    causal: bool
    """A frame waits for those that it links to. Otherwise frames count in any order, with gaps."""
    windowed: bool
    """Old frames are dropped locally. There are no bases and no topics."""


def is_ready(frame: Frame, vector: Mapping[Writer, int]) -> bool:
    """Whether a causal kind that has `vector` can take the frame next."""
    header = frame.header
    follows = vector.get(header.writer, 0) == header.seq - 1
    return follows and (not frame.links or header.is_base or covers(vector, frame.links))


class Checkout:
    """Owns the state, and the vector of the frames that have been applied to it.

    A commit is applied whole or not at all. It reads the log, and writes no frame.
    """

    def __init__(self, log: Log, rules: Rules) -> None:
        self._log = log
        self._rules = rules
        self._empty()

    def _empty(self) -> None:
        self.vector: Vector = {}
        self.floors: Vector = {}
        """After a replay, the log's floors, raised to what its bases cover."""
        self.heads: Vector = {}
        """What the next commit links to: frames that, with all that they build on, give the state."""
        self.bases: list[Writer] = []
        self.parked: list[Range] = []
        """Frames that are held but not applied, because damage took a frame that they need."""
        self.latest_clock = 0
        self.op_count = 0
        """How many ops a newcomer would have to apply."""
        self.unknown: dict[bytes, set[Writer]] = {}
        """The topics with ops that only a later release understands, and who wrote those."""
        self.topics = Topics(self._log)
        self.state = self._rules.new_state(self.read_topic)

    @property
    def progress(self) -> tuple[int, int]:
        """Roughly how many of the log's frames are applied, and how many it has."""
        total = self._log.index.count
        floors = self.floors or self._log.index.floors
        return min(max(0, sum(self.vector.values()) - sum(floors.values())), total), total

    def read_topic(self, topic: bytes) -> list[Op]:
        return self.readable(self.topics.read(topic))

    def read_topic_from(self, topic: bytes, first: Dot) -> list[Op]:
        return self.readable(self.topics.read_from(topic, first))

    def readable(self, ops: list[Op]) -> list[Op]:
        """The ops as the state may see them: one that it does not understand loses its body."""
        if not self.unknown:
            return ops
        return [op if self.state.understands(op) else op._replace(body=None, rules=FIRST_RULES) for op in ops]

    def replaying(self, upto: Mapping[Writer, int] | None = None) -> Steps[None]:
        """Fill an empty checkout from the log. Without `upto`, that includes what comes meanwhile."""
        unreadable: set[Writer] = set()
        while not (yield from self._trying_replay(upto, unreadable)):
            self._empty()

    def follow_on(self, earlier: "Checkout") -> None:
        """If the bases brought nothing new, link past them, so that no edit waits for a peer to fetch one."""
        self.latest_clock = max(self.latest_clock, earlier.latest_clock)
        folded = {writer: seq for writer, seq in self.vector.items() if writer not in self.bases}
        if self._log is earlier._log and covers(earlier.vector, folded):
            self.heads = earlier.heads

    def settling(self) -> Steps[None]:
        """Do the work that the state has put off."""
        if isinstance(state := self.state, _LazyState):
            while state.settle(1):
                yield

    def taking(self, entries: Iterable[Entry], opened: Iterable[Frame] = ()) -> Steps[bool]:
        """Count frames that the log now holds, and apply each commit that they complete.

        Returns True if the rest needs a replay: they complete a base, which changes old ops, or they
        close a gap with a great deal behind it.
        """
        return self._taking(entries, self._log.index, opened, live=True)

    def topic_frames(self, topic: bytes) -> list[tuple[Writer, int]]:
        """The frames with the topic's ops, and those of any topic with the same checksum."""
        return self.topics.frames(topic)

    def skim(self) -> Iterator[list[BareOp]]:
        """Every op of a causal kind that is applied now, each after those that it builds on. See `Log.skim`.

        Ops that are not `readable` keep their bodies, and those that several bases have come more than once.
        """
        log, ranges = self._log, []
        for writer, top in self.vector.items():
            is_unused_base = writer in log.base_writers and writer not in self.bases
            if not is_unused_base and (last := log.index.get(writer, top)):
                header = header_of(log.record(last).payload)
                is_whole = header.part + 1 == header.parts
                ranges.append((writer, 0, top if is_whole else top - header.part - 1))
        return log.skim(ranges)

    def dumping(self) -> Steps[list[Any]]:
        """All as it is at the first step. Ops may be applied between steps."""
        counted = [self.vector, self.heads, self.bases, self.parked, self.latest_clock, self.op_count]
        dumped, state, pieces = deepcopy([*counted, self.topics.dump()]), self.state, []
        if not isinstance(state, _LargeState):
            return [*dumped, state.dump()]
        for piece in state.dump_in_pieces():
            pieces.append(piece)
            yield
        return [*dumped, b"".join(filter(None, pieces))]

    def load(self, dumped: list[Any]) -> None:
        self.vector, self.heads, self.bases, parked, self.latest_clock, self.op_count, topics, state = dumped
        self.parked = [(writer, low, high) for writer, low, high in parked]
        self.topics.load(topics)
        self.state.load(state)

    def _trying_replay(self, upto: Mapping[Writer, int] | None, unreadable: set[Writer]) -> Steps[bool]:
        """False if it must start again, because a base came or proved to be unreadable."""
        live = self._log.index
        held = live.copy()
        whole = {w: self._cover_of(w) for w in sorted(self._log.base_writers - unreadable)}
        covered = {writer: cover for writer, cover in whole.items() if cover is not None}
        for writer, cover in covered.items():
            if writer not in live.floors and not any(writer in other for other in covered.values()):
                self.bases.append(writer)
                held.raise_floors(cover)
        self.floors, self.vector = held.floors, dict(held.floors)
        for writer in self.bases:
            try:
                yield from self._applying_base(writer)
            except DamagedError:
                unreadable.add(writer)
                return False
        tops = held.tops() if upto is None else upto
        entries = held.in_order((w, 0, top) for w, top in tops.items() if w not in self.bases)
        yield from self._taking(self._in_turn(entries), held)
        yield from self.settling()
        while upto is None and (news := list(live.in_order(held.missing(live.tops())))):
            for entry in news:
                held.add(entry)
            if (yield from self._taking(self._in_turn(news), held)):
                return False
            yield from self.settling()
        return True

    def _in_turn(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        return entries if self._rules.causal else sorted(entries, key=attrgetter("position"))

    def _applying_base(self, writer: Writer) -> Steps[None]:
        """A base's ops are grouped by topic. Skip any op that an earlier base has supplied."""
        topic: bytes | None = None
        supplied: set[Dot] = set()
        for frame in self._log.frames((writer, seq) for seq in self._log.frame(writer, 1).header.commit_seqs):
            ops = frame.ops
            if writer != self.bases[0]:
                ops = []
                for op in frame.ops:
                    if op.topic != topic:
                        topic, supplied = op.topic, {each.dot for each in self.topics.read(op.topic)}
                    if op.dot not in supplied:
                        ops.append(op)
            self._count(frame, as_head=True)
            self.topics.add(frame)
            if ops:
                self._hand_over(one_per_dot(ops))
            yield

    def _taking(
        self, entries: Iterable[Entry], held: FrameIndex, opened: Iterable[Frame] = (), live: bool = False
    ) -> Steps[bool]:
        at_hand = {(frame.header.writer, frame.header.seq): frame for frame in opened}
        stuck: set[Writer] = set()
        if was_parked := bool(self.parked):
            entries = self._with_parked(entries, held, stuck)
        batch: list[Frame] = []
        size, unparked, needs_replay, ahead = 0, 0, False, ReadAhead()
        done: set[tuple[Writer, int]] = set()
        for entry in entries:
            yield
            frame = at_hand.get((entry.writer, entry.seq))
            is_backlog = live and was_parked and frame is None
            is_put_off = is_backlog and unparked >= _STEP_BYTES
            if is_put_off or (frame := self._if_ready(entry, frame, ahead)) is None:
                needs_replay |= is_put_off
                self._park(entry, stuck)
                continue
            unparked += is_backlog * (frame.size + _FRAME_BYTES)
            header = frame.header
            if header.parts == 1 or self._completes_commit(frame, held, done):
                if header.is_base:
                    needs_replay = True
                    # Frames that link to it may build on ops that only the base has.
                    if self._rules.causal and not covers(self.vector, self._cover_of(entry.writer) or {}):
                        continue
                else:
                    for seq in header.commit_seqs:
                        part = frame if seq == entry.seq else at_hand.get((entry.writer, seq))
                        batch.append(part or self._log.frame(entry.writer, seq))
                        size += batch[-1].size + _FRAME_BYTES
            self._count(frame, as_head=not header.is_base)
            if size >= (_BATCH_BYTES if live else _STEP_BYTES):
                self._apply(batch)
                batch, size = [], 0
        self._apply(batch)
        return needs_replay

    def _completes_commit(self, frame: Frame, held: FrameIndex, done: set[tuple[Writer, int]]) -> bool:
        """True for only one frame of each commit, even if all of them were held from the start."""
        writer, seqs = frame.header.writer, frame.header.commit_seqs
        if self._rules.causal and frame.header.seq != seqs[-1]:
            self._log.remember(frame)
            return False
        if not held.holds_all(writer, seqs) or (writer, seqs[0]) in done:
            return False
        done.add((writer, seqs[0]))
        return True

    def _park(self, entry: Entry, stuck: set[Writer]) -> None:
        if not self._rules.causal:
            self.parked.append((entry.writer, entry.seq, entry.seq))
        elif entry.writer not in stuck:
            stuck.add(entry.writer)
            self.parked.append((entry.writer, self.vector.get(entry.writer, 0) + 1, MAX_SEQ))

    def _with_parked(self, entries: Iterable[Entry], held: FrameIndex, stuck: set[Writer]) -> Iterator[Entry]:
        """`entries` and the parked frames. A writer's parked frames stop once it is `stuck` again."""
        ranges, self.parked = self.parked, []
        included = {writer for writer, _, _ in ranges if self._rules.causal}
        again = (takewhile(lambda entry: entry.writer not in stuck, held.in_order([each])) for each in ranges)
        return heapq.merge(sorted(entry for entry in entries if entry.writer not in included), *again)

    def _if_ready(self, entry: Entry, frame: Frame | None, ahead: ReadAhead) -> Frame | None:
        if self._rules.causal and self.vector.get(entry.writer, 0) != entry.seq - 1:
            return None
        try:
            frame = frame or self._log.open(entry, ahead)
        except DamagedError:
            return None
        return frame if not self._rules.causal or is_ready(frame, self.vector) else None

    def _cover_of(self, writer: Writer) -> Vector | None:
        """The frames that a base replaces, or None if only part of it is here, since a part cannot replace
        them.
        """
        if self._log.index.get(writer, 1) is None:
            return None
        try:
            first = self._log.frame(writer, 1)
        except DamagedError:
            return None
        return first.links if self._log.index.holds_all(writer, first.header.commit_seqs) else None

    def _count(self, frame: Frame, as_head: bool) -> None:
        header = frame.header
        if header.seq > self.vector.get(header.writer, 0):
            self.vector[header.writer] = header.seq
        self.latest_clock = max(self.latest_clock, header.clock + header.op_count)
        self.op_count += header.op_count
        if as_head and self._rules.causal:
            for writer, seq in frame.links.items():
                if self.heads.get(writer, seq + 1) <= seq:
                    del self.heads[writer]
            self.heads[header.writer] = header.seq

    def _apply(self, frames: list[Frame]) -> None:
        if not self._rules.windowed:
            for frame in frames:
                self.topics.add(frame)
        if ops := [op for frame in frames for op in frame.ops]:
            self._hand_over(ops)

    def _hand_over(self, ops: list[Op]) -> None:
        for op in filterfalse(self.state.understands, ops):
            self.unknown.setdefault(op.topic, set()).add(writer_of(op.dot))
        self.state.apply(self.readable(ops))
