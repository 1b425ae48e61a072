"""Which frames hold each topic's ops. It keeps no object for a topic, and four bytes for a frame."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any
from zlib import crc32

from ramet.crdt.clock import Dot, Writer
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.storage.log.frame import Frame
from ramet.storage.log.log import Log
from ramet.storage.steps import Steps

_BUCKETS = 256
# A frame is named by the number of its page, which is so many sequence numbers of one writer, and its row.
_PAGE = 1024
_OP_WEIGHT = 700  # Roughly the memory of a decoded op, beyond its bytes.
_BATCH_WEIGHT = 4 << 20


def one_per_dot(ops: Iterable[Op]) -> list[Op]:
    """In dot order. Bases made apart share dots: given in their writers' order, the first counts."""
    first: dict[Dot, Op] = {}
    for op in ops:
        first.setdefault(op.dot, op)
    return sorted(first.values(), key=attrgetter("dot"))


class _Bucket:
    """Rising keys, and for each the weight of its ops and the count of its refs, which lie end to end."""

    __slots__ = ("counts", "keys", "refs", "weights")

    def __init__(self, packed: Iterable[bytes] = (b"",) * 4) -> None:
        self.keys, self.weights, self.counts, self.refs = map(array, "IQII", packed)

    def add(self, key: int, ref: int, weight: int) -> None:
        at = bisect_left(self.keys, key)
        if at == len(self.keys) or self.keys[at] != key:
            self.keys.insert(at, key)
            self.weights.insert(at, 0)
            self.counts.insert(at, 0)
        self.refs.insert(sum(self.counts[: at + 1]), ref)
        self.counts[at] += 1
        self.weights[at] += weight

    def refs_of(self, key: int) -> "array[int]":
        at = bisect_left(self.keys, key)
        start = sum(self.counts[:at])
        return self.refs[start : start + self.counts[at] if key in self.keys[at : at + 1] else start]

    def dump(self) -> list[bytes]:
        return [column.tobytes() for column in (self.keys, self.weights, self.counts, self.refs)]


class Topics:
    """A topic goes by its key, which is its CRC-32. The rare ones that share a key share their frames."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._buckets: dict[int, _Bucket] = defaultdict(_Bucket)
        self._pages: list[tuple[Writer, int]] = []
        self._page_numbers: dict[tuple[Writer, int], int] = {}

    def add(self, frame: Frame) -> None:
        row = frame.header.seq % _PAGE
        page = frame.header.writer, frame.header.seq - row
        if (number := self._page_numbers.setdefault(page, len(self._pages))) == len(self._pages):
            self._pages.append(page)
        keys = {crc32(op.topic) for op in frame.ops}
        for key in keys:
            weight = (frame.size + _OP_WEIGHT * len(frame.ops)) // len(keys)
            self._buckets[key % _BUCKETS].add(key, number * _PAGE + row, weight)

    def frames(self, topic: bytes) -> list[tuple[Writer, int]]:
        return self._named(self._refs(crc32(topic)))

    def read(self, topic: bytes) -> list[Op]:
        frames = self._log.frames(self.frames(topic))
        return one_per_dot(op for frame in frames for op in frame.ops if op.topic == topic)

    def read_from(self, topic: bytes, first: Dot) -> list[Op]:
        """The op `first`, and those above it that came after it. That includes all that build on it."""
        ops: list[Op] = []
        for ref in reversed(self._refs(crc32(topic))):
            found = [op for op in self._log.frame(*self._named([ref])[0]).ops if op.topic == topic]
            ops += (op for op in found if op.dot >= first)
            if any(op.dot == first for op in found):
                break
        return one_per_dot(reversed(ops))

    def batches(self) -> Iterator[Steps[dict[bytes, list[Op]]]]:
        """Every topic's ops, the main one's first, a few megabytes at a time.

        Topics go in the order in which they began, so that those that share frames mostly share a batch.
        """
        ranked = []
        for bucket in self._buckets.values():
            start = 0
            for key, weight, count in zip(bucket.keys, bucket.weights, bucket.counts, strict=True):
                ranked.append((-1 if key == crc32(MAIN_TOPIC) else bucket.refs[start], key, weight))
                start += count
        keys: list[int] = []
        total = 0
        for _, key, weight in sorted(ranked):
            if keys and total + weight > _BATCH_WEIGHT:
                yield self._reading(keys)
                keys, total = [], 0
            keys.append(key)
            total += weight
        yield self._reading(keys)

    def dump(self) -> list[Any]:
        return [self._pages, {number: bucket.dump() for number, bucket in self._buckets.items()}]

    def load(self, dumped: list[Any]) -> None:
        pages, buckets = dumped
        self._pages = [(writer, seq) for writer, seq in pages]
        self._page_numbers = {page: number for number, page in enumerate(self._pages)}
        while buckets:
            number, packed = buckets.popitem()
            self._buckets[number] = _Bucket(packed)

    def _reading(self, keys: list[int]) -> Steps[dict[bytes, list[Op]]]:
        wanted = set(keys)
        ops: dict[bytes, list[Op]] = defaultdict(list)
        # Bases were added first, in their writers' order, and sorting keeps that.
        for frame in self._log.frames(self._named(sorted({ref for key in keys for ref in self._refs(key)}))):
            for op in frame.ops:
                if crc32(op.topic) in wanted:
                    ops[op.topic].append(op)
            yield
        return ops

    def _refs(self, key: int) -> Sequence[int]:
        bucket = self._buckets.get(key % _BUCKETS)
        return bucket.refs_of(key) if bucket else ()

    def _named(self, refs: Iterable[int]) -> list[tuple[Writer, int]]:
        pages = self._pages
        return [((page := pages[ref // _PAGE])[0], page[1] + ref % _PAGE) for ref in refs]
