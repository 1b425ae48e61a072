"""Common subsequences in near-linear time, whatever the input."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, compress, count
from operator import eq, ne
from typing import TypeAlias

from ramet.crdt.format.page.steps.equal_lines import numbered

Pairs: TypeAlias = list[tuple[int, int]]
Change: TypeAlias = tuple[int, int, int, int]
"""The start and stop of some old items, and of the new ones in their place."""

_MAX_ROUNDS = 6
_SMALL_TABLE = 2500
_CHUNK_OF_BYTES, _CHUNK = 2048, 128
"""Comparing slices of this many items is far faster than comparing each item."""
_number = int.from_bytes


def common_ends(old: Sequence[object], new: Sequence[object]) -> tuple[int, int]:
    """How many items are equal at the start, and then how many at the end."""
    shorter = len(old) if len(old) < len(new) else len(new)
    if type(old) is not bytes or type(new) is not bytes:
        if shorter >= _CHUNK:
            return _common_chunks(old, new, shorter, (_CHUNK,))
        head = next(compress(count(), map(ne, old, new)), shorter) if shorter and old[0] == new[0] else 0
        if head == shorter or old[-1] != new[-1]:
            return head, 0
        rest = shorter - head
        return head, next(compress(range(rest), map(ne, reversed(old), reversed(new))), rest)
    if shorter >= _CHUNK_OF_BYTES:
        return _common_chunks(old, new, shorter, (32 * _CHUNK_OF_BYTES, _CHUNK_OF_BYTES))
    # As numbers, two texts of one size differ only from their first unequal byte on.
    head = 0
    if shorter and old[0] == new[0]:
        head = shorter - ((_number(old[:shorter]) ^ _number(new[:shorter])).bit_length() + 7) // 8
    if not (rest := shorter - head) or old[-1] != new[-1]:
        return head, 0
    differing = _number(old[-rest:], "little") ^ _number(new[-rest:], "little")
    return head, rest - (differing.bit_length() + 7) // 8


def _common_chunks(
    old: Sequence[object], new: Sequence[object], shorter: int, chunks: tuple[int, ...]
) -> tuple[int, int]:
    head = tail = 0
    for size in chunks:
        while head + size <= shorter and old[head : head + size] == new[head : head + size]:
            head += size
    size = min(chunks[-1] - 1, shorter - head)
    head += common_ends(old[head : head + size], new[head : head + size])[0]

    def ends(size: int) -> list[Sequence[object]]:
        return [side[len(side) - tail - size : len(side) - tail] for side in (old, new)]

    for size in chunks:
        while head + tail + size <= shorter and eq(*ends(size)):
            tail += size
    left, right = ends(min(chunks[-1] - 1, shorter - head - tail))
    return head, tail + common_ends(left[::-1], right[::-1])[0]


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
    # The last pair of the best run that ends at or below each value. All three lists rise.
    values, totals, ends, links = [-1], [0], [-1], []
    for index, (key, value) in enumerate(pairs):
        at = bisect_right(values, value)
        total = totals[at - 1] + weights[key]
        links.append(ends[at - 1])
        beaten = slice(at, bisect_right(totals, total, at))
        values[beaten], totals[beaten], ends[beaten] = (value,), (total,), (index,)
    return _linked(pairs, links, ends[-1])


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


def align(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    """Rising pairs of equal items."""
    return pairs_around(changes_between(old, new), len(old))


def pairs_around(changes: list[Change], size: int) -> Pairs:
    """The items that the changes leave alone. `size` counts the old ones."""
    pairs: Pairs = []
    i = j = 0
    for start, stop, _, new_stop in changes:
        pairs += enumerate(range(j, j + start - i), i)
        i, j = stop, new_stop
    pairs += enumerate(range(j, j + size - i), i)
    return pairs


def changes_between(
    old: Sequence[Hashable], new: Sequence[Hashable], i: int = 0, j: int = 0, rounds: int = _MAX_ROUNDS
) -> list[Change]:
    """A patience diff, with bounded work where nothing is unique. The items count from `i` and `j`."""
    head, tail = common_ends(old, new)
    if head or tail:
        old, new, i, j = old[head : len(old) - tail], new[head : len(new) - tail], i + head, j + head
    if set(old).isdisjoint(new):
        return [(i, i + len(old), j, j + len(new))] if old or new else []
    if not (rounds and (anchors := longest_rising(unique_pairs(old, new)))):
        is_small, rounds = len(old) * len(new) <= _SMALL_TABLE, 0
        anchors = (
            _longest_runs(old, new)
            if is_small
            else longest_rising(unique_pairs(numbered(old), numbered(new)))
        )
    changes: list[Change] = []
    start = new_start = 0
    for stop, new_stop in *anchors, (len(old), len(new)):
        if stop > start or new_stop > new_start:
            olds, news = old[start:stop], new[new_start:new_stop]
            if rounds and not set(olds).isdisjoint(news):
                changes += changes_between(olds, news, i + start, j + new_start, rounds - 1)
            else:
                changes.append((i + start, i + stop, j + new_start, j + new_stop))
        start, new_start = stop + 1, new_stop + 1
    return changes


def _longest_runs(old: Sequence[Hashable], new: Sequence[Hashable]) -> Pairs:
    from difflib import SequenceMatcher

    runs = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return [(i + step, j + step) for i, j, size in runs for step in range(size)]
