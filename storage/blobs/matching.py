"""Finds the parts of one version of a file in another, wherever an insert or a deletion has moved them.

An outline cuts a chunk into segments at places that its content chooses, and gives each one's length and
short hash. A match is only a guess: the caller checks the whole chunk against its SHA-256.
"""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ramet.storage.blobs.content import CHUNK_SIZE, digest
from ramet.storage.errors import DamagedError

_MIN_SEGMENT, _USUAL_SEGMENT, _MAX_SEGMENT = 4 << 10, 16 << 10, 64 << 10
_MAX_SEGMENTS = CHUNK_SIZE // _MIN_SEGMENT
_HASH_SIZE = 8
_ENTRY = struct.Struct(f">I{_HASH_SIZE}s")
_FEW_MISSES = 2
_REACHES = (3, 16, 128)
"""How many chunks past the last match each widening of a search covers."""
_MAX_INDEXED = 256
"""Chunks. It bounds the memory that a search takes."""


class Segment(NamedTuple):
    start: int
    length: int
    hash: bytes


def _short_hash(data: bytes | memoryview) -> bytes:
    return digest(data)[:_HASH_SIZE]


def outline_of(chunk: bytes) -> list[Segment]:
    from pyfastcdc import FastCDC

    cuts = FastCDC(_USUAL_SEGMENT, min_size=_MIN_SEGMENT, max_size=_MAX_SEGMENT).cut_buf(chunk)
    return [Segment(cut.offset, cut.length, _short_hash(cut.data)) for cut in cuts]


def pack_outline(outline: list[Segment]) -> bytes:
    return b"".join(_ENTRY.pack(segment.length, segment.hash) for segment in outline)


def unpack_outline(data: bytes, chunk_size: int) -> list[Segment]:
    if len(data) % _ENTRY.size or len(data) > _MAX_SEGMENTS * _ENTRY.size:
        raise DamagedError("the outline of a chunk is cut short, or too long")
    outline, start = [], 0
    for length, short_hash in _ENTRY.iter_unpack(data):
        outline.append(Segment(start, length, short_hash))
        start += length
    if start != chunk_size or not all(segment.length for segment in outline):
        raise DamagedError("the outline of a chunk does not add up to the chunk")
    return outline


class Matcher:
    """Searches a file that is here for the bytes of another version, which are asked for in their order.

    It remembers how far the last match had moved, so unchanged stretches need no search. It reads the file
    through `read(offset, length)` and holds none of it, only an index of a bounded part.
    """

    def __init__(self, read: Callable[[int, int], bytes], size: int, other_size: int) -> None:
        self.read = read
        self._size = size
        self._shift_at_end = size - other_size
        self._shift = 0
        self._last_match = 0
        self._index: dict[bytes, int] = {}
        self._indexed: set[int] = set()

    def guess(self, position: int, length: int, full_hash: bytes) -> tuple[int, bytes] | None:
        """The offset and bytes of what the other version has at `position`, if it moved as the last did."""
        offset = position + self._shift
        if not self._fits(offset, length) or digest(data := self.read(offset, length)) != full_hash:
            return None
        self._last_match = offset + length
        return offset, data

    def locate(self, position: int, outline: list[Segment]) -> dict[Segment, int]:
        """The offset of each segment that is here. The chunk starts at `position` in the other version."""
        found: dict[Segment, int] = {}
        self._match(position, outline, found)
        for reach in _REACHES:
            if len(outline) - len(found) <= _FEW_MISSES or (found and reach != _REACHES[0]):
                break
            if self._extend_index(reach):
                self._match(position, outline, found)
        if found:
            last = max(found)
            self._shift, self._last_match = found[last] - position - last.start, found[last] + last.length
        return found

    def _match(self, position: int, outline: list[Segment], found: dict[Segment, int]) -> None:
        """Segments at a chunk's edges are cut differently here, and are found from their neighbours."""
        shift = self._shift
        for segments in (outline, reversed(outline)):
            for segment in segments:
                expected = position + segment.start
                if segment not in found:
                    for offset in self._candidates(segment, expected, shift):
                        if _short_hash(self.read(offset, segment.length)) == segment.hash:
                            found[segment] = offset
                            break
                if segment in found:
                    shift = found[segment] - expected
            if not found:
                return

    def _candidates(self, segment: Segment, expected: int, shift: int) -> Iterator[int]:
        offsets = expected + shift, self._index.get(segment.hash, -1), expected + self._shift_at_end
        return (offset for offset in dict.fromkeys(offsets) if self._fits(offset, segment.length))

    def _fits(self, offset: int, length: int) -> bool:
        return 0 <= offset <= self._size - length

    def _extend_index(self, reach: int) -> bool:
        """Returns whether it has grown."""
        if len(self._indexed) > _MAX_INDEXED:
            self._index, self._indexed = {}, set()
        first = max(0, self._last_match // CHUNK_SIZE - 1)
        near = range(first, min(first + 1 + reach, -(-self._size // CHUNK_SIZE)))
        fresh = [index for index in near if index not in self._indexed]
        for start in (index * CHUNK_SIZE for index in fresh):
            chunk = self.read(start, min(CHUNK_SIZE, self._size - start))
            self._index.update((segment.hash, start + segment.start) for segment in outline_of(chunk))
        self._indexed.update(fresh)
        return bool(fresh)
