"""Matches a save's rows with each region as a single row, so that no row is paired across its edge."""

from bisect import bisect_left
from itertools import chain, compress, filterfalse

from ramet.crdt.author.page.match import Match
from ramet.crdt.author.page.parts import LONG_PAGE, Part, match, match_parts
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.stretches import Stretch, around
from ramet.crdt.author.page.structure.moves import regrafted, under_new_headings
from ramet.crdt.author.page.structure.regions import Region, may_have_regions, regions
from ramet.crdt.author.page.syntax.choice import Syntax
from ramet.crdt.format.page.syntax.shape import BLANK_DEPTH
from ramet.crdt.format.page.syntax.text import body_of, indent_of
from ramet.crdt.numbers import numbers

_CONTEXT = 5


def match_by_structure(old: list[bytes], new: list[bytes], syntax: Syntax) -> tuple[Match, list[Region]]:
    found = match(old, new, syntax)
    if not found.moved and _may_move_in_place(old, new, found, syntax):
        found = _with_moves_in_place(old, new, found, syntax)
    if not may_have_regions(old, new, found.head, found.tail):
        return found, []
    olds = around(range(found.head, len(old) - found.tail), [each.olds for each in found.stretches])
    changed = regions(old, new, found.source, olds, _windows(new, found), syntax)
    if not changed:
        return found, []
    found = _match_collapsed(old, new, found, changed, syntax)
    whole = [each for each in changed if found.source[each.news.start] == each.olds.start]
    for region in whole:
        _pair_rows(region, found)
    return found, whole


def _may_move_in_place(old: list[bytes], new: list[bytes], found: Match, syntax: Syntax) -> bool:
    """False for most saves: those that only remove rows, or write one row of text."""
    size = len(new) - found.head - found.tail
    if size != 1:
        return size > 1
    i, depth = found.source[found.head], syntax.depth(new[found.head])
    return depth < BLANK_DEPTH if i == NEW else depth != syntax.depth(old[i])


def _windows(new: list[bytes], found: Match) -> list[range]:
    return around(range(found.head, len(new) - found.tail), [each.news for each in found.stretches])


def _with_moves_in_place(old: list[bytes], new: list[bytes], found: Match, syntax: Syntax) -> Match:
    windows = _windows(new, found)
    moved = {j for window in windows for j in regrafted(old, new, found.source, window, syntax)}
    moved = moved or {j for window in windows for j in under_new_headings(new, found.source, window, syntax)}
    if not moved:
        return found
    stretches = [each for each in found.stretches if moved.isdisjoint(each.news)]
    return found._replace(moved=moved, tail=min(found.tail, len(new) - 1 - max(moved)), stretches=stretches)


def _match_collapsed(
    old: list[bytes], new: list[bytes], found: Match, changed: list[Region], syntax: Syntax
) -> Match:
    """Match again the rows around the regions. Of each region, only the first row takes part."""
    old_rows, new_rows = (
        {i for each in changed for i in each.olds},
        {j for each in changed for j in each.news},
    )
    source = found.source.copy()
    unpaired = new_rows.union(compress(numbers(0, len(new)), map({NEW, *old_rows}.__contains__, source)))
    for j in unpaired:
        source[j] = NEW
    ranges = _surroundings(len(old), source, unpaired | found.moved, changed)
    olds, news = (set(chain.from_iterable(side)) for side in zip(*ranges, strict=True))
    old_order, new_order = sorted(olds), sorted(news)
    stretches = [
        each
        for each in found.stretches
        if not (_has_any(each.olds, old_order) or _has_any(each.news, new_order))
    ]
    # A row that moved into one of these parts from another, or the reverse, stays as it was paired.
    crossing = {j: i for j in found.moved if (i := source[j]) != NEW and (i in olds) != (j in news)}
    old_rows = old_rows.difference(each.olds.start for each in changed).union(crossing.values())
    new_rows = new_rows.difference(each.news.start for each in changed).union(crossing)
    parts = [
        Part([*filterfalse(old_rows.__contains__, left)], [*filterfalse(new_rows.__contains__, right)])
        for left, right in ranges
    ]
    has_first = ranges[0].olds.start == ranges[0].news.start == 0
    has_last = ranges[-1].olds.stop == len(old) and ranges[-1].news.stop == len(new)
    parts = [Part([], [])] * (not has_first) + parts + [Part([], [])] * (not has_last)
    short = match_parts(*_named(old, new, changed), parts, source, syntax)
    head = min(found.head, short.head if has_first else min(each.start for each in ranges[0]))
    return Match(
        source,
        short.moved | {j for j in found.moved if source[j] != NEW and (j not in news or j in crossing)},
        min(head, *(each.olds.start for each in changed), *(each.news.start for each in changed)),
        min(
            found.tail,
            short.tail if has_last else min(len(old) - ranges[-1].olds.stop, len(new) - ranges[-1].news.stop),
            *(min(len(old) - each.olds.stop, len(new) - each.news.stop) for each in changed),
        ),
        {j: by for j, by in found.slide_offsets.items() if j not in news} | short.slide_offsets,
        stretches,
    )


def _has_any(run: range, in_order: list[int]) -> bool:
    return bisect_left(in_order, run.start) < bisect_left(in_order, run.stop)


def _surroundings(size: int, source: list[int], loose: set[int], changed: list[Region]) -> list[Stretch]:
    """In a long page, the rows from a few pairs above each region to a few below.

    `size` counts old rows. The `loose` new rows are unpaired or moved.
    """
    if size <= LONG_PAGE:
        return [Stretch(range(size), range(len(source)))]
    stays = [True] * len(source)
    for j in loose:
        stays[j] = False
    olds = [-1, *compress(source, stays), size]
    news = [-1, *compress(numbers(0, len(source)), stays), len(source)]
    places = {
        bisect_left(side, run.start)
        for each in changed
        for side, run in ((olds, each.olds), (news, each.news))
    }
    ends: list[int] = []
    for place in sorted(places):
        first, last = max(place - 1 - _CONTEXT, 0), min(place + _CONTEXT, len(news) - 1)
        if ends and first < ends[-1]:
            ends[-1] = last
        else:
            ends += first, last
    return [
        Stretch(range(olds[first] + 1, olds[last]), range(news[first] + 1, news[last]))
        for first, last in zip(ends[::2], ends[1::2], strict=True)
    ]


def _named(old: list[bytes], new: list[bytes], changed: list[Region]) -> tuple[list[bytes], list[bytes]]:
    """Both texts, with one name in place of the first row of each region."""
    old, new = old.copy(), new.copy()
    for at, region in enumerate(changed):
        i, j = region.olds.start, region.news.start
        # The row keeps its start, which tells what it owns. UTF-8 never has the byte that makes it unique.
        name = body_of(old[i])[:20] + b" x\xf5%d" % at
        old[i], new[j] = indent_of(old[i]) + name, indent_of(new[j]) + name
    return old, new


def _pair_rows(region: Region, found: Match) -> None:
    """Pair a region's rows in order."""
    source, size = found.source, min(len(region.olds), len(region.news))
    source[region.news.start : region.news.start + size] = region.olds[:size]
    if size > 1:  # The last rows pair, so that what a peer adds after the region stays after it.
        source[region.news[size - 1]] = NEW
        source[region.news[-1]] = region.olds[-1]
    if region.news.start in found.moved:
        found.moved.update(j for j in region.news if source[j] != NEW)
