"""Which frames the log holds, and where. Compressed blocks keep it small and quick to load."""

import heapq
import math
import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import zstandard

from ramet.crdt.clock import Writer
from ramet.crdt.vector import Vector

Range: TypeAlias = tuple[Writer, int, int]
"""A writer's frames from one sequence number to another, both included."""

_ROW = struct.Struct("<IQQ")  # length, position, clock
_LENGTH_SIZE = 4
# A block has the rows of this many sequence numbers, with all their first bytes first, and so on.
# Neighbours differ in few bytes, so that compresses to about a quarter.
_BLOCK = 128
_MOST_OPEN = 64


class Entry(NamedTuple):
    """Entries sort into an order in which every frame follows all that its author had seen."""

    clock: int
    writer: Writer
    seq: int
    position: int
    length: int


class FrameIndex:
    """Maps each writer and sequence number to the frame's place in the segments.

    It does no I/O, and can be rebuilt by scanning the log.
    """

    def __init__(self) -> None:
        self._edges: dict[Writer, list[int]] = {}
        """For each unbroken stretch, its first sequence number and the one after its last."""
        self._earliest: dict[Writer, int] = {}
        """A clock that none of the writer's frames is below."""
        self._packed: dict[Writer, dict[int, bytes]] = {}
        self._open: dict[tuple[Writer, int], bytearray] = {}
        """The blocks that have changed since they were packed."""
        self._last_unpacked = b"", b""
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._decompressor = zstandard.ZstdDecompressor()
        self.floors: Vector = {}
        """Frames at or below these are gone for good, and are not taken again."""
        self.count = 0
        self.bytes = 0

    def add(self, entry: Entry) -> None:
        """Note a frame, or the new place of one."""
        clock, writer, seq, position, length = entry
        if seq <= self.floors.get(writer, 0):
            return
        if clock < self._earliest.get(writer, math.inf):
            self._earliest[writer] = clock
        edges = self._edges.setdefault(writer, [])
        if (at := bisect_right(edges, seq)) % 2 == 0:
            if at and edges[at - 1] == seq:
                edges[at - 1] += 1
            else:
                edges[at:at] = seq, seq + 1
                at += 2
            if at < len(edges) and edges[at] == seq + 1:
                del edges[at - 1 : at + 1]
            self.count += 1
            self.bytes += length
        number, row = divmod(seq, _BLOCK)
        if (block := self._open.get((writer, number))) is None:
            if len(self._open) >= _MOST_OPEN:
                self._pack()
            block = self._open[writer, number] = bytearray(self._block(writer, number))
        block[row::_BLOCK] = _ROW.pack(length, position, clock)

    def get(self, writer: Writer, seq: int) -> Entry | None:
        if bisect_right(self._edges.get(writer, ()), seq) % 2 == 0:
            return None
        length, position, clock = _ROW.unpack(self._block(writer, seq // _BLOCK)[seq % _BLOCK :: _BLOCK])
        return Entry(clock, writer, seq, position, length)

    def lacks(self, writer: Writer, seq: int) -> bool:
        return bisect_right(self._edges.get(writer, ()), seq) % 2 == 0 and seq > self.floors.get(writer, 0)

    def holds_all(self, writer: Writer, seqs: range) -> bool:
        edges = self._edges.get(writer, [])
        at = bisect_right(edges, seqs[0])
        return at % 2 == 1 and seqs[-1] < edges[at]

    def raise_floors(self, floors: Mapping[Writer, int]) -> None:
        for writer, floor in floors.items():
            if floor > self.floors.get(writer, 0):
                self.floors[writer] = floor
                if writer in self._edges:
                    self._drop(writer, floor)

    def tops(self) -> Vector:
        return {writer: edges[-1] - 1 for writer, edges in self._edges.items()}

    def held(self, writer: Writer) -> list[tuple[int, int]]:
        edges = self._edges.get(writer, [])
        return [(edges[at], edges[at + 1] - 1) for at in range(0, len(edges), 2)]

    def missing(self, vector: Mapping[Writer, int]) -> list[Range]:
        """The frames up to `vector` that are neither held nor below a floor."""
        ranges = []
        for writer, top in vector.items():
            wanted = self.floors.get(writer, 0) + 1
            for low, high in self.held(writer) if writer in self._edges else ():
                if wanted < low and wanted <= top:
                    ranges.append((writer, wanted, min(low - 1, top)))
                wanted = high + 1
            if wanted <= top:
                ranges.append((writer, wanted, top))
        return ranges

    def in_order(self, ranges: Iterable[Range]) -> Iterator[Entry]:
        """Frames that come, go or move while this is being read may show as they were."""
        earliest = self._earliest
        return self._merged(sorted((earliest[each[0]], each) for each in ranges if each[0] in earliest))

    def everything(self) -> Iterator[Entry]:
        return self.in_order((writer, 0, top) for writer, top in self.tops().items())

    def copy(self) -> "FrameIndex":
        other = FrameIndex()
        other.load(self.dump())
        return other

    def dump(self) -> list[Any]:
        self._pack()
        writers = {w: [edges, self._earliest[w], self._packed[w]] for w, edges in self._edges.items()}
        return [self.floors, writers, self.count, self.bytes]

    def load(self, dumped: list[Any]) -> None:
        floors, writers, self.count, self.bytes = dumped
        self.floors = dict(floors)
        for writer, (edges, earliest, packed) in writers.items():
            self._edges[writer], self._earliest[writer], self._packed[writer] = (
                list(edges),
                earliest,
                dict(packed),
            )

    def _merged(self, ranges: list[tuple[int, Range]]) -> Iterator[Entry]:
        """Few writers wrote at the same time, so a range is opened only once its turn may have come."""
        heap: list[tuple[Entry, int, Iterator[Entry]]] = []
        for number, (earliest, each) in enumerate([*ranges, (math.inf, None)]):
            while heap and heap[0][0].clock < earliest:
                entry, tie, rest = heapq.heappop(heap)
                yield entry
                until = min(earliest, heap[0][0].clock) if heap else earliest
                for entry in rest:
                    if entry.clock >= until:
                        heapq.heappush(heap, (entry, tie, rest))
                        break
                    yield entry
            if each and (first := next(rest := self._entries(*each), None)):
                heapq.heappush(heap, (first, number, rest))

    def _entries(self, writer: Writer, low: int, high: int) -> Iterator[Entry]:
        for number, rows in self._rows(writer, low, high):
            block, first = self._block(writer, number), number * _BLOCK
            for row in rows:
                length, position, clock = _ROW.unpack(block[row::_BLOCK])
                if length:  # Calling the class would take as long again.
                    yield tuple.__new__(Entry, (clock, writer, first + row, position, length))

    def _rows(self, writer: Writer, low: int, high: int) -> Iterator[tuple[int, range]]:
        """The held frames of a range, by block."""
        for first, last in self.held(writer):
            first, last = max(first, low), min(last, high)
            while first <= last:
                number, row = divmod(first, _BLOCK)
                yield number, (rows := range(row, min(_BLOCK, row + last - first + 1)))
                first += len(rows)

    def _drop(self, writer: Writer, floor: int) -> None:
        dropped = list(self._rows(writer, 0, floor))
        for number, rows in dropped:
            block = self._block(writer, number)
            self.count -= len(rows)
            for byte in range(_LENGTH_SIZE):
                self.bytes -= sum(block[byte * _BLOCK + rows.start : byte * _BLOCK + rows.stop]) << 8 * byte
        edges, packed = self._edges[writer], self._packed.get(writer, {})
        at = bisect_right(edges, floor + 1)
        edges[:at] = [floor + 1] * (at % 2)
        for number, _ in dropped:
            if not edges or number < edges[0] // _BLOCK:
                packed.pop(number, None)
                self._open.pop((writer, number), None)
        if not edges:
            del self._edges[writer], self._earliest[writer]
            self._packed.pop(writer, None)

    def _block(self, writer: Writer, number: int) -> bytes | bytearray:
        if (block := self._open.get((writer, number))) is not None:
            return block
        if (packed := self._packed.get(writer, {}).get(number)) is None:
            return bytes(_BLOCK * _ROW.size)
        if packed is not self._last_unpacked[0]:
            self._last_unpacked = packed, self._decompressor.decompress(packed)
        return self._last_unpacked[1]

    def _pack(self) -> None:
        for (writer, number), block in self._open.items():
            # Copied, since the compressor's result keeps the room that the worst case would have needed.
            self._packed.setdefault(writer, {})[number] = bytes(memoryview(self._compressor.compress(block)))
        self._open = {}
