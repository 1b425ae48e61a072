"""Matches a save's rows with each region as a single row, so that no row is paired across its edge."""

from ramet.crdt.author.page.match import Match, match
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.stretches import around
from ramet.crdt.author.page.structure.moves import regrafted, under_new_headings
from ramet.crdt.author.page.structure.regions import Region, may_have_regions, regions
from ramet.crdt.author.page.syntax.choice import Syntax
from ramet.crdt.format.page.syntax.text import body_of, indent_of


def match_by_structure(old: list[bytes], new: list[bytes], syntax: Syntax) -> tuple[Match, list[Region]]:
    found = match(old, new, syntax)
    window = range(0) if found.moved or found.stretches else range(found.head, len(new) - found.tail)
    moved = set(regrafted(old, new, found.source, window, syntax))
    if moved := moved or set(under_new_headings(new, found.source, window, syntax)):
        found = found._replace(moved=moved, tail=min(found.tail, len(new) - 1 - max(moved)))
    if not may_have_regions(old, new, found.head, found.tail):
        return found, []
    olds = around(range(found.head, len(old) - found.tail), [each.olds for each in found.stretches])
    news = around(range(found.head, len(new) - found.tail), [each.news for each in found.stretches])
    changed = regions(old, new, found.source, olds, news, syntax)
    return _match_collapsed(old, new, changed, syntax) if changed else (found, [])


def _match_collapsed(
    old: list[bytes], new: list[bytes], changed: list[Region], syntax: Syntax
) -> tuple[Match, list[Region]]:
    # The row keeps its start, which tells what it owns. UTF-8 never has the byte that makes it unique.
    names = [body_of(old[each.olds.start])[:20] + b" x\xf5%d" % at for at, each in enumerate(changed)]
    short_old, olds = _collapsed(old, [each.olds for each in changed], names)
    short_new, news = _collapsed(new, [each.news for each in changed], names)
    short = match(short_old, short_new, syntax)
    source, moved = [NEW] * len(new), {news[j] for j in short.moved}
    for j, i in zip(news, short.source, strict=True):
        source[j] = NEW if i == NEW else olds[i]
    head = min(
        olds[short.head] if short.head < len(olds) else len(old), *(each.olds.start for each in changed)
    )
    tail = len(old) - olds[-short.tail] if short.tail else 0
    whole = [each for each in changed if source[each.news.start] == each.olds.start]
    for region in whole:
        count = min(len(region.olds), len(region.news))
        source[region.news.start : region.news.start + count] = region.olds[:count]
        if count > 1:  # The last rows pair, so that what a peer adds after the region stays after it.
            source[region.news[count - 1]] = NEW
            source[region.news[-1]] = region.olds[-1]
        if region.news.start in moved:
            moved.update(j for j in region.news if source[j] != NEW)
    head = min(head, *(each.news.start for each in changed))
    tail = min(tail, *(min(len(old) - each.olds.stop, len(new) - each.news.stop) for each in changed))
    return Match(source, moved, head, tail, {news[j]: by for j, by in short.slide_offsets.items()}), whole


def _collapsed(rows: list[bytes], runs: list[range], names: list[bytes]) -> tuple[list[bytes], list[int]]:
    """The rows with a name in place of each run, and the index that each had."""
    named = rows.copy()
    for run, name in zip(runs, names, strict=True):
        named[run.start] = indent_of(rows[run.start]) + name
    holes = sorted((run[1:] for run in runs), key=lambda run: run.start)
    indexes = [index for part in around(range(len(rows)), holes) for index in part]
    return [named[index] for index in indexes], indexes
