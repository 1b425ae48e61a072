"""Finds the new rows that are edits of old ones, comparing only a few likely pairs for each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, product, repeat
from typing import NamedTuple

from ramet.crdt.author.page.words import LineSample, likeness

_ALL_PAIRS = 100
_RARE = 3
_MAX_CANDIDATES = 4
_LIKE_IN_PLACE = 0.5
_LIKE_ELSEWHERE = 0.72


class Unpaired(NamedTuple):
    sample: LineSample
    key: bytes | None
    """The key, if the row gives a key a value."""
    in_header: bool


def rank_alike(
    olds: dict[int, Unpaired], news: dict[int, Unpaired], places: Iterable[tuple[list[int], list[int]]]
) -> list[tuple[int, int]]:
    """Pairs that may be edits, best first. Each of `places` has old rows and the new ones now there."""
    old_places: dict[int, set[int]] = defaultdict(set)
    new_places: dict[int, set[int]] = defaultdict(set)
    candidates: set[tuple[int, int]] = set()
    for number, (left, right) in enumerate(places):
        left, right = [i for i in left if i in olds], [j for j in right if j in news]
        for rows, found in (left, old_places), (right, new_places):
            for row in rows:
                found[row].add(number)
        small = len(left) * len(right) <= _ALL_PAIRS
        candidates.update(product(left, right) if small else zip(left, right, strict=False))
    if len(candidates) < len(olds) * len(news):
        candidates.update(_sharing_rare_words(olds, news))
    scored = []
    for i, j in candidates:
        old, new = olds[i], news[j]
        if (score := likeness(old.sample, new.sample)) < _LIKE_IN_PLACE and not old.key:
            continue
        in_place = not old_places[i].isdisjoint(new_places[j])
        if old.key and new.key:
            score = 1 + score if old.key == new.key and (in_place or new.in_header) else 0
        if score >= (_LIKE_IN_PLACE if in_place else _LIKE_ELSEWHERE):
            scored.append((-score - 0.1 * in_place, i, j))
    return [(i, j) for _, i, j in sorted(scored)]


def _sharing_rare_words(olds: dict[int, Unpaired], news: dict[int, Unpaired]) -> Iterator[tuple[int, int]]:
    holders = defaultdict(list)
    for i, old in olds.items():
        for word in old.sample.words:
            holders[word].append(i)
    rare = {word: rows for word, rows in holders.items() if len(rows) <= _RARE}
    for j, new in news.items():
        votes = sorted(chain.from_iterable(map(rare.__getitem__, rare.keys() & new.sample.words)))
        if len(rows := set(votes)) > _MAX_CANDIDATES:
            rows = {i for i, _ in Counter(votes).most_common(_MAX_CANDIDATES)}
        yield from zip(rows, repeat(j))
