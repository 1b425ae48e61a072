"""A version vector in constant size. Two devices then trade only the entries of buckets that differ."""

import hashlib
from collections.abc import Mapping

from ramet.crdt.clock import Writer
from ramet.crdt.vector import Vector

BUCKETS = 32
ALL_BUCKETS = (1 << BUCKETS) - 1
_HASH_SIZE = 8
EMPTY_SUMMARY = bytes(BUCKETS * _HASH_SIZE)


def _bucket_of(writer: Writer) -> int:
    return writer[-1] % BUCKETS


def summarise(vector: Mapping[Writer, int]) -> bytes:
    buckets: list[list[bytes]] = [[] for _ in range(BUCKETS)]
    for writer in sorted(vector):
        buckets[_bucket_of(writer)].append(writer + vector[writer].to_bytes(4))
    hashes = (hashlib.sha256(b"".join(each)).digest() if each else EMPTY_SUMMARY for each in buckets)
    return b"".join(each[:_HASH_SIZE] for each in hashes)


def differing(ours: bytes, theirs: bytes) -> int:
    """A bit for each bucket in which two summaries differ."""
    spans = (slice(bucket * _HASH_SIZE, (bucket + 1) * _HASH_SIZE) for bucket in range(BUCKETS))
    return sum(1 << bucket for bucket, span in enumerate(spans) if ours[span] != theirs[span])


def entries_in(vector: Mapping[Writer, int], buckets: int) -> Vector:
    return {writer: seq for writer, seq in vector.items() if buckets >> _bucket_of(writer) & 1}
