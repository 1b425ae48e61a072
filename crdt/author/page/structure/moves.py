"""Of rows that changed their order, chooses those that a person moved: a card, and not its lane's heading."""

from collections.abc import Iterator
from itertools import accumulate, compress, count, pairwise, repeat, takewhile
from operator import ne, sub

from ramet.crdt.author.page.align import Pairs, heaviest_rising, longest_rising
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.structure.owners import owners_above, owners_in
from ramet.crdt.author.page.syntax.choice import Syntax
from ramet.crdt.format.page.syntax.shape import BLANK_DEPTH, TEXT_DEPTH
from ramet.crdt.format.page.syntax.text import has_writing
from ramet.crdt.format.page.syntax.values import header_size

_BLANK, _WITH_NEW_OWNER, _WITH_SAME_OWNER = 1, 10, 100_000
_MAX_ITEMS = 50
MAX_TANGLE = 600
"""Among more rows than this, the fewest count as moved."""


def moved_in(old: list[bytes], new: list[bytes], tangle: Pairs, syntax: Syntax) -> set[int]:
    """The fewest new rows that leave the rest in order, counting first the rows that kept their owners."""
    kept = longest_rising(tangle)
    if len(tangle) <= MAX_TANGLE:
        weights = _weights(old, new, tangle, syntax)
        kept = max(kept, heaviest_rising(tangle, weights), key=lambda run: sum([weights[i] for i, _ in run]))
    return {j for _, j in set(tangle).difference(kept)}


def regrafted(
    old: list[bytes], new: list[bytes], source: list[int], window: range, syntax: Syntax
) -> Iterator[int]:
    """The rows of each item that was nested or outdented in place, with all that it owns.

    They count as moved, so that an item which a peer adds beside them changes no owner.
    """
    j = max(window.start, header_size(new), 1)
    while j < window.stop:
        i, stop = source[j], j + 1
        if i > 0 and source[j - 1] == i - 1 and old[i] != new[j] and old[i - 1] == new[j - 1]:
            was, now = syntax.depth(old[i]), syntax.depth(new[j])
            if was != now and syntax.is_owner(old[i]) and syntax.is_owner(new[j]):
                size = _size(new, j, syntax)
                stop = j + size
                is_whole = size == _size(old, i, syntax) and source[j:stop] == list(range(i, i + size))
                # If the next item changed too, this is a new style of indentation.
                is_alone = stop == len(new) or (source[stop] == i + size and new[stop] == old[i + size])
                if is_whole and is_alone and syntax.depth(new[j - 1]) >= min(was, now):
                    yield from range(j, stop)
        j = stop


def under_new_headings(new: list[bytes], source: list[int], window: range, syntax: Syntax) -> Iterator[int]:
    """The rows of each short list that a new heading took from its section, as when a card is archived.

    They count as moved, so that an item which a peer adds to that list stays in its section.
    """
    starts = [j for j in window if source[j] == NEW and j + 1 < len(new) and source[j + 1] != NEW]
    for last in starts if len(starts) <= _MAX_ITEMS else ():
        added = list(takewhile(lambda j: source[j] == NEW, range(last, -1, -1)))
        if (level := min(syntax.depth(new[j]) for j in added)) >= BLANK_DEPTH:
            continue
        if syntax.depth(new[last + 1]) != TEXT_DEPTH or not syntax.is_owner(new[last + 1]):
            continue
        above = (syntax.depth(new[j]) for j in reversed(range(added[-1])[-MAX_TANGLE:]))
        if next((each for each in above if each < BLANK_DEPTH), 0) < level:
            continue
        stop, shift = last + 1, source[last + 1] - last - 1
        while stop < min(len(new), last + _MAX_ITEMS) and source[stop] == stop + shift:
            if (depth := syntax.depth(new[stop])) < TEXT_DEPTH:
                break
            if depth == TEXT_DEPTH and not syntax.is_owner(new[stop]):
                break
            stop += 1
        if stop == len(new) or syntax.depth(new[stop]) < TEXT_DEPTH:
            yield from range(last + 1, stop)


def refiled_items(
    old: list[bytes], new: list[bytes], source: list[int], run: range, syntax: Syntax
) -> list[range]:
    """A moved run, cut into its items if they got another owner. A peer's new item between them stays."""
    depths = {j: depth for j in run if (depth := syntax.depth(new[j])) != BLANK_DEPTH}
    top = min(depths.values(), default=0)
    starts = [j for j, depth in depths.items() if depth == top]
    if not 1 < len(starts) <= _MAX_ITEMS or source[run.start] == NEW:
        return [run]
    was, now = (
        next(owners_above(rows, [at], syntax), None)
        for rows, at in ((old, source[starts[0]]), (new, starts[0]))
    )
    if was == (None if now is None else source[now]) or not all(syntax.is_owner(new[j]) for j in starts):
        return [run]
    return [range(*ends) for ends in pairwise([run.start, *starts[1:], run.stop])]


def _size(rows: list[bytes], start: int, syntax: Syntax) -> int:
    """How many rows an item has, up to the last with text that it owns."""
    depth, last = syntax.depth(rows[start]), start
    for at in range(start + 1, len(rows)):
        if (own := syntax.depth(rows[at])) != BLANK_DEPTH:
            if own <= depth:
                break
            last = at
    return last + 1 - start


def tangles(places: list[int]) -> Iterator[slice]:
    """The shortest runs of distinct numbers that are out of order among themselves, and with no other."""
    if places == (in_order := sorted(places)):
        return
    # The first numbers are the lowest only where they add up to as little as those do.
    inside = list(compress(count(), accumulate(map(sub, places, in_order))))
    cuts = compress(count(1), map(ne, map(sub, inside[1:], inside), repeat(1)))
    for first, stop in pairwise([0, *cuts, len(inside)]):
        yield slice(inside[first], inside[stop - 1] + 2)


def _weights(old: list[bytes], new: list[bytes], pairs: Pairs, syntax: Syntax) -> dict[int, int]:
    targets = dict(pairs)
    sources = {j: i for i, j in pairs}
    old_owners = owners_in(old, range(pairs[0][0], pairs[-1][0] + 1), syntax)
    new_owners = owners_in(new, range(min(sources), max(sources) + 1), syntax)
    weights: dict[int, int] = {}
    for i, j in pairs:
        if not has_writing(old[i]):
            weights[i] = _BLANK
            continue
        was, now = old_owners.get(i, -1), new_owners.get(j, -1)
        # An owner that was itself added or removed says nothing about the row.
        are_known = (was < 0 or was in targets) and (now < 0 or now in sources)
        left = weights.get(was) == _WITH_NEW_OWNER or (are_known and targets.get(was, -1) != now)
        left = left or (was < 0 and now < 0 and syntax.depth(old[i]) != syntax.depth(new[j]))
        weights[i] = _WITH_NEW_OWNER if left else _WITH_SAME_OWNER
    return weights
