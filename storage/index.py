"""Which frames the log holds, and where. Packed arrays keep it small and quick to load."""

import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from ramet.crdt.clock import Writer
from ramet.crdt.vector import Vector

Range: TypeAlias = tuple[Writer, int, int]
"""A writer's frames from one sequence number to another, both included."""


class Entry(NamedTuple):
    """Entries sort into an order in which every frame follows all that its author had seen."""

    clock: int
    writer: Writer
    seq: int
    position: int
    length: int


class _Run:
    """One writer's frames, by rising sequence number."""

    __slots__ = ("clocks", "lengths", "positions", "seqs")

    def __init__(self, packed: Iterable[bytes] = (b"",) * 4) -> None:
        self.seqs, self.clocks, self.positions, self.lengths = map(array, "IQQI", packed)

    @property
    def columns(self) -> "tuple[array[int], ...]":
        return self.seqs, self.clocks, self.positions, self.lengths

    def span(self, low: int, high: int) -> range:
        return range(bisect_left(self.seqs, low), bisect_right(self.seqs, high))


_NO_RUN = _Run()


class FrameIndex:
    def __init__(self) -> None:
        self._runs: dict[Writer, _Run] = {}
        self.floors: Vector = {}
        """Frames at or below these are gone for good, and are not taken again."""
        self.count = 0
        self.bytes = 0

    def add(self, entry: Entry) -> None:
        """Note a frame, or the new place of one."""
        run = self._runs.get(entry.writer) or self._runs.setdefault(entry.writer, _Run())
        span = run.span(entry.seq, entry.seq)
        if span:
            run.positions[span.start] = entry.position
            return
        for column, value in zip(run.columns, (entry.seq, entry.clock, *entry[3:]), strict=True):
            column.insert(span.start, value)
        self.count += 1
        self.bytes += entry.length

    def get(self, writer: Writer, seq: int) -> Entry | None:
        return next(self._entries(writer, seq, seq), None)

    def lacks(self, writer: Writer, seq: int) -> bool:
        return seq > self.floors.get(writer, 0) and not self._runs.get(writer, _NO_RUN).span(seq, seq)

    def holds_all(self, writer: Writer, seqs: range) -> bool:
        return len(self._runs.get(writer, _NO_RUN).span(seqs[0], seqs[-1])) == len(seqs)

    def raise_floors(self, floors: Mapping[Writer, int]) -> None:
        for writer, floor in floors.items():
            if floor <= self.floors.get(writer, 0):
                continue
            self.floors[writer] = floor
            run = self._runs.get(writer, _NO_RUN)
            dropped = bisect_right(run.seqs, floor)
            self.count -= dropped
            self.bytes -= sum(run.lengths[:dropped])
            for column in run.columns:
                del column[:dropped]
            if not run.seqs:
                self._runs.pop(writer, None)

    def tops(self) -> Vector:
        return {writer: run.seqs[-1] for writer, run in self._runs.items()}

    def held(self, writer: Writer) -> list[tuple[int, int]]:
        seqs = self._runs.get(writer, _NO_RUN).seqs
        ranges, start = [], 0
        while start < len(seqs):
            # Within an unbroken stretch, sequence number minus index is constant.
            end = bisect_right(range(len(seqs)), seqs[start] - start, start, key=lambda i: seqs[i] - i)
            ranges.append((seqs[start], seqs[end - 1]))
            start = end
        return ranges

    def missing(self, vector: Mapping[Writer, int]) -> list[Range]:
        """The frames up to `vector` that are neither held nor below a floor."""
        ranges = []
        for writer, top in vector.items():
            wanted = self.floors.get(writer, 0) + 1
            for low, high in [*self.held(writer), (top + 1, top)]:
                if wanted < low and wanted <= top:
                    ranges.append((writer, wanted, min(low - 1, top)))
                wanted = max(wanted, high + 1)
        return ranges

    def in_order(self, ranges: Iterable[Range]) -> Iterator[Entry]:
        """The index must not change while this is being read."""
        return heapq.merge(*(self._entries(*each) for each in ranges))

    def everything(self) -> Iterator[Entry]:
        return self.in_order((writer, 0, top) for writer, top in self.tops().items())

    def dump(self) -> list[Any]:
        return [
            self.floors,
            {w: [column.tobytes() for column in run.columns] for w, run in self._runs.items()},
        ]

    def load(self, dumped: list[Any]) -> None:
        self.floors = dict(dumped[0])
        self._runs = {writer: _Run(packed) for writer, packed in dumped[1].items()}
        self.count = sum(len(run.seqs) for run in self._runs.values())
        self.bytes = sum(sum(run.lengths) for run in self._runs.values())

    def _entries(self, writer: Writer, low: int, high: int) -> Iterator[Entry]:
        run = self._runs.get(writer, _NO_RUN)
        for at in run.span(low, high):
            yield Entry(run.clocks[at], writer, run.seqs[at], run.positions[at], run.lengths[at])
