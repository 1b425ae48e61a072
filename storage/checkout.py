"""The state that a log's frames add up to, and the index from topics to frames that it reads through."""

import struct
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

from ramet.crdt.clock import Dot, Writer
from ramet.crdt.state import Op, ReadTopic, State
from ramet.crdt.vector import Vector, advance, covers
from ramet.storage.errors import DamagedError
from ramet.storage.frame import Frame
from ramet.storage.index import Entry
from ramet.storage.log import Log

_FRAME_REF = struct.Struct(">II")  # index into the list of writers, sequence number
_BATCH_BYTES = 4 << 20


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
    return follows and (header.is_base or covers(vector, frame.links))


def one_per_dot(ops: Iterable[Op]) -> list[Op]:
    """In dot order. Bases made apart share dots: given in their writers' order, the first counts."""
    first: dict[Dot, Op] = {}
    for op in ops:
        first.setdefault(op.dot, op)
    return sorted(first.values(), key=attrgetter("dot"))


class Checkout:
    def __init__(self, log: Log, rules: Rules) -> None:
        self._log = log
        self._rules = rules
        self.vector: Vector = {}
        self.heads: Vector = {}
        """The frames that no other links to or follows."""
        self.bases: list[Writer] = []
        self.parked: list[Entry] = []
        """Held, and not counted, because damage took a frame that they need."""
        self.latest_clock = 0
        self.op_count = 0
        """How many ops a newcomer would have to apply."""
        self._topics: dict[bytes, bytes] = {}
        self._writers: dict[Writer, int] = {}
        self._writer_list: list[Writer] = []
        self.state = rules.new_state(self.read_topic)

    def replay(self, upto: Mapping[Writer, int] | None = None) -> None:
        """Fill an empty checkout from the log, whose floors this raises to what its bases cover."""
        index = self._log.index
        covered = {writer: self._cover_of(writer) for writer in sorted(self._log.base_writers)}
        for cover in covered.values():
            index.raise_floors(cover or {})
        self._log.base_writers -= index.floors.keys()
        self.vector = dict(index.floors)
        self.bases = [w for w, cover in covered.items() if cover is not None and w not in index.floors]
        folded: list[Op] = []
        for writer in self.bases:
            for seq in self._log.frame(writer, 1).header.commit_seqs:
                frame = self._log.frame(writer, seq)
                self._count(frame)
                self._index_topics(frame)
                folded += frame.ops
        if folded:
            self.state.apply(one_per_dot(folded))
        rest = (e for e in index.everything() if e.writer not in self.bases)
        if upto is not None:
            rest = (e for e in rest if e.seq <= upto.get(e.writer, 0))
        self.take(rest if self._rules.causal else sorted(rest, key=attrgetter("position")))

    def take(self, entries: Iterable[Entry], opened: Iterable[Frame] = ()) -> bool:
        """Count frames that the log now holds, and apply each commit that they complete.

        Returns True if they complete a base. That changes old ops, so it needs a replay.
        """
        at_hand = {(frame.header.writer, frame.header.seq): frame for frame in opened}
        if self.parked:
            entries, self.parked = sorted([*self.parked, *entries]), []
        batch: list[Frame] = []
        size, new_base = 0, False
        done: set[tuple[Writer, int]] = set()
        for entry in entries:
            frame = self._ready_frame(entry, at_hand)
            if frame is None:
                self.parked.append(entry)
                continue
            self._count(frame)
            seqs = frame.header.commit_seqs
            if len(seqs) > 1:
                whole = self._log.index.holds_all(entry.writer, seqs) and (entry.writer, seqs[0]) not in done
                if not whole or (self._rules.causal and entry.seq != seqs[-1]):
                    continue
                done.add((entry.writer, seqs[0]))
            if frame.header.is_base:
                new_base = True
                continue
            for seq in seqs:
                part = frame if seq == entry.seq else at_hand.get((entry.writer, seq))
                batch.append(part or self._log.frame(entry.writer, seq))
                size += batch[-1].size + 1024
            if size >= _BATCH_BYTES:
                self._apply(batch)
                batch, size = [], 0
        self._apply(batch)
        return new_base

    def topic_frames(self, topic: bytes) -> list[tuple[Writer, int]]:
        refs = _FRAME_REF.iter_unpack(self._topics.get(topic, b""))
        return [(self._writer_list[writer], seq) for writer, seq in refs]

    def read_topic(self, topic: bytes) -> list[Op]:
        frames = (self._log.frame(*frame) for frame in self.topic_frames(topic))
        return one_per_dot(op for frame in frames for op in frame.ops if op.topic == topic)

    def dump(self) -> list[Any]:
        counted = [self.vector, self.heads, self.bases, self.parked, self.latest_clock, self.op_count]
        return [*counted, self._topics, self._writer_list, self.state.dump()]

    def load(self, dumped: list[Any]) -> None:
        self.vector, self.heads, self.bases, parked, self.latest_clock, self.op_count = dumped[:6]
        self._topics, self._writer_list, state = dumped[6:]
        self._writers = {writer: number for number, writer in enumerate(self._writer_list)}
        self.parked = [Entry(*entry) for entry in parked]
        self.state.load(state)

    def _ready_frame(self, entry: Entry, at_hand: dict[tuple[Writer, int], Frame]) -> Frame | None:
        if self._rules.causal and self.vector.get(entry.writer, 0) != entry.seq - 1:
            return None
        try:
            frame = at_hand.get((entry.writer, entry.seq)) or self._log.frame(entry.writer, entry.seq)
        except DamagedError:
            return None
        return frame if not self._rules.causal or is_ready(frame, self.vector) else None

    def _cover_of(self, writer: Writer) -> Vector | None:
        """None unless the base is all here and readable: nothing goes on the word of a part of one."""
        if self._log.index.get(writer, 1) is None:
            return None
        try:
            first = self._log.frame(writer, 1)
            for seq in first.header.commit_seqs[1:]:
                self._log.frame(writer, seq)
        except DamagedError:
            return None
        return first.links

    def _count(self, frame: Frame) -> None:
        header = frame.header
        advance(self.vector, {header.writer: header.seq})
        self.latest_clock = max(self.latest_clock, header.clock + header.op_count)
        self.op_count += header.op_count
        if self._rules.causal:
            for writer, seq in frame.links.items():
                if self.heads.get(writer, seq + 1) <= seq:
                    del self.heads[writer]
            self.heads[header.writer] = header.seq

    def _apply(self, frames: list[Frame]) -> None:
        for frame in frames:
            self._index_topics(frame)
        if ops := [op for frame in frames for op in frame.ops]:
            self.state.apply(ops)

    def _index_topics(self, frame: Frame) -> None:
        if self._rules.windowed:
            return
        writer = frame.header.writer
        if writer not in self._writers:
            self._writers[writer] = len(self._writer_list)
            self._writer_list.append(writer)
        ref = _FRAME_REF.pack(self._writers[writer], frame.header.seq)
        for topic in dict.fromkeys(op.topic for op in frame.ops):
            self._topics[topic] = self._topics.get(topic, b"") + ref
