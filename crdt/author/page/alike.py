"""Finds the new rows that are edits of old ones, comparing only a few likely pairs for each."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from ramet.crdt.author.page.align import Pairs
from ramet.crdt.author.page.words import LineSample, likeness

_ALL_PAIRS = 100
_RARE = 3
_MAX_CANDIDATES = 4
_LIKE_IN_PLACE = 0.5
_LIKE_ELSEWHERE = 0.72


class Unpaired(NamedTuple):
    samples: dict[int, LineSample]
    keys: dict[int, bytes]
    """For the rows that give a key a value."""
    header: int = 0
    """How many rows the front matter has."""


def rank_alike(olds: Unpaired, news: Unpaired, places: Iterable[tuple[list[int], list[int]]]) -> Pairs:
    """Pairs that may be edits, best first. Each of `places` has old rows and the new ones now there."""
    (old_samples, old_keys, _), (new_samples, new_keys, header) = olds, news
    places_of: dict[int, list[set[int]]] = defaultdict(list)
    nearby: Pairs = []
    for left, right in places:
        left, right = [i for i in left if i in old_samples], [j for j in right if j in new_samples]
        if len(left) * len(right) <= _ALL_PAIRS:
            nearby += product(left, right)
            continue
        nearby += zip(left, right, strict=False)
        rows = set(right)
        for i in left:
            places_of[i].append(rows)
    # These keep their order, since a long page is read far faster in order than at random.
    candidates, others = dict.fromkeys(nearby), []
    if len(candidates) < len(old_samples) * len(new_samples):
        others = [pair for pair in _sharing_rare_words(old_samples, new_samples) if pair not in candidates]
    scored = []
    for pairs, are_in_place in (candidates, True), (others, False):
        for i, j in pairs:
            has_keys = i in old_keys and j in new_keys
            if has_keys and old_keys[i] != new_keys[j]:
                continue
            score = likeness(old_samples[i], new_samples[j], 0 if has_keys else _LIKE_IN_PLACE)
            if score < _LIKE_IN_PLACE and not has_keys:
                continue
            in_place = are_in_place or any(j in rows for rows in places_of[i])
            if (in_place or j < header) if has_keys else (in_place or score >= _LIKE_ELSEWHERE):
                scored.append((-(has_keys + score) - 0.1 * in_place, i, j))
    return [(i, j) for _, i, j in sorted(scored)]


def _sharing_rare_words(olds: dict[int, LineSample], news: dict[int, LineSample]) -> Pairs:
    holders = defaultdict(list)
    for i, old in olds.items():
        for word in old.words:
            holders[word].append(i)
    rare = {word: rows for word, rows in holders.items() if len(rows) <= _RARE}
    pairs = []
    for j, new in news.items():
        votes: dict[int, int] = {}
        for word in new.words:
            if word in rare:
                for i in rare[word]:
                    votes[i] = votes.get(i, 0) + 1
        is_many = len(votes) > _MAX_CANDIDATES
        for i in (
            sorted(sorted(votes), key=votes.__getitem__, reverse=True)[:_MAX_CANDIDATES] if is_many else votes
        ):
            pairs.append((i, j))
    return pairs
