"""Builds the chunks of a changed file from its older version here, so that only the change is fetched."""

from ramet.protocol.requests import Detail
from ramet.storage.blobs.content import CHUNK_SIZE, BlobRef, OlderVersion, chunk_hash, chunk_matches
from ramet.storage.blobs.matching import Matcher, Segment, unpack_outline
from ramet.storage.errors import DamagedError

_PATIENCE = 8
"""After this many chunks in a row with nothing in common, only one in so many is searched for."""


class Patcher:
    """Each call returns a chunk that matches the manifest, or what to ask the peer for next.

    Whatever goes wrong with a chunk, here or in an answer, it asks for that chunk whole.
    """

    def __init__(self, ref: BlobRef, manifest: bytes, older: OlderVersion) -> None:
        self._ref = ref
        self._manifest = manifest
        self._older = older
        self._matcher = Matcher(self._read, older.size, ref.size)
        self._plans: dict[int, tuple[list[Segment], dict[Segment, int]]] = {}
        self._misses = 0

    def begin(self, index: int) -> bytes | int | Detail:
        expected = chunk_hash(self._manifest, index)
        if guessed := self._matcher.guess(index * CHUNK_SIZE, self._ref.chunk_size(index), expected):
            self._misses = 0
            return guessed[1]
        return Detail(index) if self._misses < _PATIENCE or index % _PATIENCE == 0 else index

    def take(self, asked: Detail, answer: bytes) -> bytes | int | Detail:
        if asked.spans:
            is_whole = len(answer) == sum(length for _, length in asked.spans)
            return self._assemble(asked.chunk, answer if is_whole else b"")
        return self._plan(asked.chunk, answer)

    def _plan(self, index: int, packed_outline: bytes) -> bytes | int | Detail:
        try:
            outline = unpack_outline(packed_outline, self._ref.chunk_size(index))
        except DamagedError:  # A peer that knows no outlines sends an empty one.
            outline = []
        found = self._matcher.locate(index * CHUNK_SIZE, outline)
        self._misses = 0 if found else self._misses + 1
        if not found:
            return index
        self._plans[index] = outline, found
        spans = tuple((segment.start, segment.length) for segment in outline if segment not in found)
        return Detail(index, spans) if spans else self._assemble(index, b"")

    def _assemble(self, index: int, fetched: bytes) -> bytes | int:
        outline, found = self._plans.pop(index)
        parts, used = [], 0
        for segment in outline:
            if segment in found:
                parts.append(self._read(found[segment], segment.length))
            else:
                parts.append(fetched[used : used + segment.length])
                used += segment.length
        chunk = b"".join(parts)
        is_right = len(chunk) == self._ref.chunk_size(index) and chunk_matches(self._manifest, index, chunk)
        return chunk if is_right else index

    def _read(self, offset: int, length: int) -> bytes:
        try:
            return self._older.read(offset, length)
        except OSError:
            return b""
