"""Common subsequences in near-linear time, whatever the input."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, compress, count
from operator import eq, ne
from typing import Literal, TypeAlias

from ramet.crdt.format.page.steps.equal_lines import numbered

Pairs: TypeAlias = list[tuple[int, int]]

_MAX_ROUNDS = 6
_SMALL_TABLE = 2500
_CHUNK_OF_BYTES, _CHUNK = 2048, 128
"""Comparing slices of this many items is far faster than comparing each item."""


def common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items are equal at the start, and then how many at the end."""
    shorter = min(len(old), len(new))
    chunk = _CHUNK_OF_BYTES if isinstance(old, bytes) else _CHUNK
    if shorter < chunk and isinstance(old, bytes) and isinstance(new, bytes):
        head = shorter - _differing_size(old[:shorter], new[:shorter], "big") if old[:1] == new[:1] else 0
        if old[-1:] != new[-1:]:
            return head, 0
        rest = shorter - head
        return head, rest - _differing_size(old[len(old) - rest :], new[len(new) - rest :], "little")
    if shorter < chunk:
        head = next(compress(count(), map(ne, old, new)), shorter)
        return head, next(
            compress(range(shorter - head), map(ne, reversed(old), reversed(new))), shorter - head
        )
    head = tail = 0
    chunks = (32 * chunk, chunk) if isinstance(old, bytes) else (chunk,)
    for size in chunks:
        while head + size <= shorter and old[head : head + size] == new[head : head + size]:
            head += size
    size = min(chunk - 1, shorter - head)
    head += common_ends(old[head : head + size], new[head : head + size])[0]

    def ends(size: int) -> list[Sequence[object]]:
        return [side[len(side) - tail - size : len(side) - tail] for side in (old, new)]

    for size in chunks:
        while head + tail + size <= shorter and eq(*ends(size)):
            tail += size
    left, right = ends(min(chunk - 1, shorter - head - tail))
    return head, tail + common_ends(left[::-1], right[::-1])[0]


def _differing_size(one: bytes, other: bytes, order: Literal["big", "little"]) -> int:
    """As numbers, two texts of one size differ only from their first unequal byte on."""
    return ((int.from_bytes(one, order) ^ int.from_bytes(other, order)).bit_length() + 7) // 8


def longest_rising(pairs: Pairs) -> Pairs:
    """Of pairs sorted by their first item, the most that also rise in their second."""
    values = [value for _, value in pairs]
    if values == sorted(values):
        return pairs
    tops, ends, links = [min(values) - 1], [-1], []
    for index, value in enumerate(values):
        if value > tops[-1]:  # As most do, so it needs no search.
            links.append(ends[-1])
            tops.append(value)
            ends.append(index)
        else:
            pile = bisect_left(tops, value)
            links.append(ends[pile - 1])
            tops[pile], ends[pile] = value, index
    return _linked(pairs, links, ends[-1])


def heaviest_rising(pairs: Pairs, weights: dict[int, int]) -> Pairs:
    """As `longest_rising`, but each pair counts for the weight of its first item."""
    ranks = {value: rank for rank, value in enumerate(sorted(value for _, value in pairs), 1)}
    tree = [(0, -1)] * (len(pairs) + 1)  # A Fenwick tree of the best weight and last pair, by rank.
    links, top = [], (0, -1)
    for index, (key, value) in enumerate(pairs):
        best, at = (0, -1), ranks[value]
        while at:
            best, at = max(best, tree[at]), at & at - 1
        links.append(best[1])
        best, at = (best[0] + weights[key], index), ranks[value]
        top = max(top, best)
        while at < len(tree):
            tree[at] = max(tree[at], best)
            at += at & -at
    return _linked(pairs, links, top[1])


def _linked(pairs: Pairs, links: list[int], index: int) -> Pairs:
    chosen = []
    while index >= 0:
        chosen.append(pairs[index])
        index = links[index]
    return chosen[::-1]


def gaps(pairs: Iterable[tuple[int, int]], old: range, new: range) -> Iterator[tuple[range, range]]:
    """What lies between rising pairs, where either side has anything."""
    old_at, new_at = old.start, new.start
    for i, j in chain(pairs, [(old.stop, new.stop)]):
        if i > old_at or j > new_at:
            yield range(old_at, i), range(new_at, j)
        old_at, new_at = i + 1, j + 1


def unique_pairs(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    """The items that each side has once."""
    news = _places(new)
    return [(i, j) for item, i in _places(old).items() if i >= 0 and (j := news.get(item, -1)) >= 0]


def _places(items: Sequence[Hashable]) -> dict[Hashable, int]:
    """Where each item is, or -1 if it repeats."""
    places: dict[Hashable, int] = {}
    for at, item in enumerate(items):
        places[item] = -1 if item in places else at
    return places


def align(old: Sequence[Hashable], new: Sequence[Hashable], rounds: int = _MAX_ROUNDS) -> Pairs:
    """Rising pairs of equal items: a patience diff, with bounded work where nothing is unique."""
    head, tail = common_ends(old, new)
    olds, news = old[head : len(old) - tail], new[head : len(new) - tail]
    middle: Pairs = []
    if olds and news and not set(olds).isdisjoint(news):
        if rounds and (anchors := longest_rising(unique_pairs(olds, news))):
            for left, right in gaps(anchors, range(len(olds)), range(len(news))):
                if left and right:
                    inner = align(olds[left.start : left.stop], news[right.start : right.stop], rounds - 1)
                    middle += [(left.start + i, right.start + j) for i, j in inner]
            middle = sorted(middle + anchors)
        elif len(olds) * len(news) <= _SMALL_TABLE:
            from difflib import SequenceMatcher  # Few saves get here, so a start does not load it.

            blocks = SequenceMatcher(None, olds, news, autojunk=False).get_matching_blocks()
            middle = [(i + k, j + k) for i, j, size in blocks for k in range(size)]
        else:
            middle = longest_rising(unique_pairs(numbered(olds), numbered(news)))
    return [
        *zip(range(head), range(head), strict=True),
        *[(head + i, head + j) for i, j in middle],
        *zip(range(len(old) - tail, len(old)), range(len(new) - tail, len(new)), strict=True),
    ]
