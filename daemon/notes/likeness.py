"""How alike two texts are: to follow a file that was renamed and edited, and to spot a stale buffer."""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ramet.crdt.notes.entry import Version

_SAMPLE_SIZE = 1 << 18
_SKETCH_SIZE = 16


def resemble(one: bytes | None, other: bytes | None) -> bool:
    """Whether most of their words are shared, or one is the other with no more than a few times as much."""
    if not one or not other:
        return False
    ours, theirs = Counter(one[:_SAMPLE_SIZE].split()), Counter(other[:_SAMPLE_SIZE].split())
    shared = (ours & theirs).total()
    fewer, more = sorted((ours.total(), theirs.total()))
    return shared * 10 > 3 * (fewer + more) or (shared == fewer and 0 < more <= 4 * shared)


def sketch(text: bytes) -> list[int]:
    """Texts that resemble each other very likely share some of these."""
    return heapq.nsmallest(_SKETCH_SIZE, map(zlib.crc32, set(text[:_SAMPLE_SIZE].split())))


class _Difference(NamedTuple):
    gone_lines: Counter[bytes]
    new_lines: Counter[bytes]
    gone: Counter[bytes]
    new: Counter[bytes]

    @property
    def size(self) -> int:
        return self.gone.total() + self.new.total()


def _lines(text: bytes) -> Counter[bytes]:
    return Counter(text.splitlines())


def _difference(before: Counter[bytes], after: Counter[bytes]) -> _Difference:
    gone_lines, new_lines = before - after, after - before
    gone, new = (Counter(b" ".join(lines.elements()).split()) for lines in (gone_lines, new_lines))
    return _Difference(gone_lines, new_lines, gone - new, new - gone)


def edited_version(
    data: bytes, current: Version, earlier: Sequence[Version], read: Callable[[Version], bytes | None]
) -> Version:
    """Which version a save was made from: the one on disk, or one that an editor had loaded earlier."""
    text = read(current)
    if text is None:
        return current
    saved, present = _lines(data), _lines(text)
    from_current = _difference(present, saved)
    if not from_current.new:
        return current  # Only a removal.
    oldest = _lines(read(earlier[0]) or b"")
    if all(line in oldest for line in from_current.gone_lines):
        earlier = list(dict.fromkeys((earlier[0], earlier[-1])))  # No line of a peer's is at stake.
    best, distance = current, from_current.size
    for version in reversed(earlier):
        if (text := read(version)) is None:
            continue
        lines = _lines(text)
        own = _difference(lines, saved)
        if own.size == 0 and text.split() == data.split():
            return current  # The buffer has no change of its own, so this undoes the peer's on purpose.
        if own.size < distance and _bears_the_mark(lines, present, own):
            best, distance = version, own.size
    return best


def _bears_the_mark(old: Counter[bytes], present: Counter[bytes], own: _Difference) -> bool:
    """Rules out a save that is closer to the old text only because it rewrites what the peer rewrote."""
    peers = _difference(old, present)
    if peers.new_lines.total() > peers.gone_lines.total():
        return not old or own.gone_lines != old or not peers.gone
    return not peers.gone or bool(peers.gone - own.gone)
