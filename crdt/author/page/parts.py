"""Matches two texts by the parts of them that differ. One row, a seam, stands for all between two parts."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from ramet.crdt.author.page.align import common_ends
from ramet.crdt.author.page.match import Match, Matcher
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.stretches import Stretch, around, equal_stretches
from ramet.crdt.author.page.structure.moves import MAX_TANGLE
from ramet.crdt.author.page.syntax.choice import MARKDOWN, Syntax
from ramet.crdt.format.page.syntax.shape import BLANK_DEPTH
from ramet.crdt.numbers import numbers

LONG_PAGE = 300
_FEW_ROWS = 30
"""Matching this many rows takes about as long as looking for stretches to leave out."""
_SEAM = b"- \xf6%d"
"""UTF-8 never has this byte. As a bullet, a seam keeps a property below it from a block above it."""


class Part(NamedTuple):
    olds: Sequence[int]
    news: Sequence[int]


def match(old: list[bytes], new: list[bytes], syntax: Syntax = MARKDOWN) -> Match:
    ends = common_ends(old, new)
    stretches = equal_stretches(old, new, *ends) if len(old) - sum(ends) > _FEW_ROWS else []
    if stretches and len(old) > LONG_PAGE:
        found = _match_around(old, new, ends, stretches, syntax)
        if refiled := _under_other_owners(new, found, syntax):
            return _match_around(old, new, ends, [each for each in stretches if each not in refiled], syntax)
        return found
    # In a short page, what moved is judged among all the rows. Parts are tried only where that costs little.
    rest = max(len(old), len(new)) - sum(ends) - sum(len(each.olds) for each in stretches)
    if (
        stretches
        and rest <= _FEW_ROWS
        and not (found := _match_around(old, new, ends, stretches, syntax)).moved
    ):
        return found
    return Matcher(old, new, ends, [], syntax).run()


def _parts_around(old: list[bytes], new: list[bytes], stretches: Sequence[Stretch]) -> list[Stretch]:
    olds = around(range(len(old)), [each.olds for each in stretches])
    return list(map(Stretch, olds, around(range(len(new)), [each.news for each in stretches])))


def match_parts(
    old: list[bytes],
    new: list[bytes],
    parts: Sequence[Part | Stretch],
    source: list[int],
    syntax: Syntax,
    ends: tuple[int, int] | None = None,
) -> Match:
    """Match the rows of the parts, and put their sources into `source`.

    The result's `head` counts rows of the first part, and its `tail` rows of the last. So do the
    `common_ends`, which a caller that knows them gives as `ends`.
    """
    short_old, short_new, olds, news, seams = list[bytes](), list[bytes](), list[int](), list[int](), []
    for number, (left, right) in enumerate(parts):
        if number:
            seams.append((len(olds), len(news)))
            for rows, indexes in (short_old, olds), (short_new, news):
                rows.append(_SEAM % number)
                indexes.append(NEW)
        short_old += _taken(old, left)
        short_new += _taken(new, right)
        olds += _listed(left)
        news += _listed(right)
    short = Matcher(short_old, short_new, ends or common_ends(short_old, short_new), seams, syntax).run()
    middle = [NEW if i == NEW else olds[i] for i in short.source[short.head : len(news) - short.tail]]
    sources = olds[: short.head] + middle + olds[len(olds) - short.tail :]
    start = 0
    for _, right in parts:
        found = sources[start : start + len(right)]
        if isinstance(right, range):
            source[right.start : right.stop] = found
        else:
            for j, i in zip(right, found, strict=True):
                source[j] = i
        start += len(right) + 1
    head, tail = min(short.head, *map(len, parts[0])), min(short.tail, *map(len, parts[-1]))
    offsets = {news[j]: by for j, by in short.slide_offsets.items()}
    return Match(source, {news[j] for j in short.moved}, head, tail, offsets)


def _listed(indexes: Sequence[int]) -> Sequence[int]:
    return numbers(indexes.start, indexes.stop) if isinstance(indexes, range) else indexes


def _taken(rows: list[bytes], indexes: Sequence[int]) -> list[bytes]:
    return rows[indexes.start : indexes.stop] if isinstance(indexes, range) else [rows[at] for at in indexes]


def _match_around(
    old: list[bytes], new: list[bytes], ends: tuple[int, int], stretches: list[Stretch], syntax: Syntax
) -> Match:
    source = [NEW] * len(new)
    for olds, news in stretches:
        source[news.start : news.stop] = numbers(olds.start, olds.stop)
    found = match_parts(old, new, _parts_around(old, new, stretches), source, syntax, ends)
    return found._replace(stretches=stretches)


def _under_other_owners(new: list[bytes], found: Match, syntax: Syntax) -> set[Stretch]:
    """The stretches that an owner of theirs seems to have crossed. More likely they moved, as cards do."""
    old_starts, new_starts = ([each[side].start for each in found.stretches] for side in (0, 1))
    crossed: dict[range, list[int]] = {}
    for j in found.moved:
        ends = sorted((bisect_left(old_starts, found.source[j]), bisect_left(new_starts, j)))
        if ends[0] < ends[1] and abs(j - found.source[j]) <= MAX_TANGLE and syntax.is_owner(new[j]):
            crossed.setdefault(range(*ends), []).append(syntax.depth(new[j]))
    refiled = set[Stretch]()
    for span, depths in crossed.items():
        depth, stretches = min(depths), found.stretches[span.start : span.stop]
        rows = chain.from_iterable(new[each.news.start : each.news.stop] for each in stretches)
        if all(each > depth or each == BLANK_DEPTH for each in map(syntax.depth, rows)):
            refiled.update(stretches)
    return refiled
