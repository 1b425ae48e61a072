"""How alike two texts are, to follow a file that was both renamed and edited."""

import heapq
import zlib
from collections import Counter

READ_LIMIT = 4 << 20
"""Larger files are not read to tell what they are."""
_SAMPLE_SIZE = 1 << 18
_SKETCH_SIZE = 16


def resemble(one: bytes | None, other: bytes | None) -> bool:
    """Whether most of their words are shared, or one is the other with no more than a few times as much."""
    if not one or not other:
        return False
    ours, theirs = _words(one), _words(other)
    shared = (ours & theirs).total()
    fewer, more = sorted((ours.total(), theirs.total()))
    return shared * 10 > 3 * (fewer + more) or (shared == fewer and 0 < more <= 4 * shared)


def _words(text: bytes) -> Counter[bytes]:
    """Without bullets and rules, which any two notes share."""
    return Counter(word for word in text[:_SAMPLE_SIZE].split() if word.strip(b"-*+#>|"))


def sketch(text: bytes) -> list[int]:
    """Texts that resemble each other very likely share some of these."""
    return heapq.nsmallest(_SKETCH_SIZE, map(zlib.crc32, _words(text)))
