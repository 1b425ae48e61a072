"""Finds the lines of an insert that another device also inserted at that place, so that they show once."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.syntax.org import drawers
from ramet.crdt.format.page.syntax.shape import (
    BARE,
    BLANK,
    BULLET,
    FIELD,
    HEADING,
    PUNCTUATION,
    RULE,
    TEXT,
    TEXT_DEPTH,
    UNFILLED,
    Shape,
    depth_of,
    fenced_blocks,
    front_matter_size,
)

_WEAK = (BLANK, PUNCTUATION)
_CAPTION_DEPTH = 7


class _Run(NamedTuple):
    shapes: list[Shape]
    scopes: list[Hashable]
    """For each line, what it is nested under. None for a weak line: a blank, or only punctuation."""


class _Context(NamedTuple):
    """What both sides of a comparison share, so that equal lines get equal scopes."""

    names: dict[Hashable, int]
    """Numbers for scopes, the same on both sides."""
    prompts: set[int]
    """Labels that some line leaves unfilled, as in `Mood:`. Filling one in keeps its scope."""
    captions: set[int]
    """Plain lines that both sides have, such as a template's "**Morning**". They act as headings."""
    by_structure: bool


def pair_equal_lines(
    lines: Lines, change: Change, mine: Sequence[int], theirs: list[int], whole: bool, at_top: bool
) -> dict[int, int]:
    """Maps lines of `mine` to lines of `theirs`. `whole` says that `mine` is an entire page."""
    by_structure = change.by_structure
    # One text has another shape under each rule set, and must pair all the same.
    known = {lines.digest(line): lines.shape(line) for line in theirs}
    sides = [
        (mine, [known.get(lines.digest(line)) or lines.shape(line) for line in mine]),
        (theirs, [_first_shape(lines, change, line) for line in theirs]),
        (theirs, list(map(lines.newest_shape, theirs))),
    ]
    prompts = {
        shape.label
        for _, shapes in sides
        for shape in shapes
        if shape.level == UNFILLED and shape.kind != HEADING
    }
    own_texts, their_texts = (
        {_name(shape, prompts) for _, shapes in side for shape in shapes if shape.kind == TEXT}
        for side in (sides[:1], sides[1:])
    )
    context = _Context({}, prompts, own_texts & their_texts, by_structure)
    own, born, edited = (_run(lines, slots, shapes, context, at_top) for slots, shapes in sides)
    pairs: dict[int, int] = {}
    _pair_equal(own, edited, pairs)
    _pair_equal(own, born, pairs)
    _pair_labels(own, born, pairs)
    if whole:
        deleted = lines.deleted if by_structure else ()  # One may show only because it owns a new line.
        gone = {at for at, line in enumerate(theirs) if not lines.heads(line) or line in deleted}
        _pair_placeholders(own, edited, pairs, gone)
    if not whole and not _start_alike(own, pairs, at_top) and not _one_holds_other(own, edited, pairs):
        pairs = _shared_ends(lines, own, theirs, pairs, by_structure)
    elif own.shapes[-1].kind == BLANK:
        pairs[len(mine)] = len(theirs)
    _pair_weak(own, born, pairs)
    pairs.pop(len(mine), None)
    return {mine[index]: theirs[other] for index, other in sorted(pairs.items())}


def _first_shape(lines: Lines, change: Change, line: int) -> Shape:
    """If the author last knew the line in another wording, its first one is a new line, and no match."""
    known = lines.known_version(change, line) if change.by_structure else None
    is_reworded = known is not None and lines.digest(known) != lines.digest(line)
    return lines.newest_shape(line) if is_reworded else lines.shape(line)


def _name(shape: Shape, prompts: set[int]) -> int:
    return shape.label if shape.label in prompts else shape.plain


def _run(lines: Lines, slots: Sequence[int], shapes: list[Shape], context: _Context, at_top: bool) -> _Run:
    names, prompts, captions, by_structure = context
    header = front_matter_size(shapes) if at_top else 0
    blocks = {block.start: block for block in fenced_blocks(shapes)}
    scopes: list[Hashable] = []
    above: list[tuple[float, int]] = []
    while (index := len(scopes)) < len(shapes):
        shape = shapes[index]
        if index < header and shape.kind == RULE:
            above.clear()
            scopes.append(("front matter", index > 0))
            continue
        if shape.kind in _WEAK:
            if shape.kind == BLANK and above and above[-1][0] % 1 and index >= header:
                above.pop()
            scopes.append(None)
            continue
        depth: float = depth_of(lines.indent(slots[index]), shape)
        name = _name(shape, prompts)
        if shape.kind == TEXT and depth == TEXT_DEPTH and index >= header and name in captions:
            depth = _CAPTION_DEPTH
        # A label such as "Shopping:" holds the bullets that follow at its own indentation.
        while above and above[-1][0] >= depth - (0 if shape.kind == BULLET else 0.5):
            above.pop()
        scope = above[-1][1] if above else -1 - (index < header)
        if block := blocks.get(index):
            code = names.setdefault((scope, *(shapes[at].plain for at in block)), len(names))
            scopes += [(code, at - index) for at in block]
            continue
        scopes.append(scope)
        if shape.kind == TEXT and shape.label in prompts and depth != _CAPTION_DEPTH:
            depth -= 0.5
        # A title that differs must not keep the sections below it apart.
        if depth > 1 and not (
            by_structure and index >= header and _is_in_item(lines, slots[index], shape, depth)
        ):
            above.append((depth, names.setdefault((scope, name), len(names))))
    return _Run(shapes, scopes)


def _is_in_item(lines: Lines, line: int, shape: Shape, depth: float) -> bool:
    """Whether it is a property or a further line of a list item, whose children are not nested under it."""
    return shape.kind != BULLET and bool(lines.indent(line)) and not depth % 1


def _unpaired(run: _Run, taken: set[int], by_label: bool) -> dict[Hashable, int]:
    keys = {
        index: (scope, shape.label if by_label else shape.plain)
        for index, (shape, scope) in enumerate(zip(*run, strict=True))
        if scope is not None and index not in taken and (shape.label or not by_label)
    }
    return dict(zip(numbered(keys.values()), keys, strict=True))


def _pair_equal(own: _Run, other: _Run, pairs: dict[int, int]) -> None:
    offered = _unpaired(other, set(pairs.values()), by_label=False)
    pairs.update(
        (index, offered[key]) for key, index in _unpaired(own, set(pairs), False).items() if key in offered
    )


def _pair_labels(own: _Run, other: _Run, pairs: dict[int, int]) -> None:
    """Pair an unfilled label with its filled form, such as `Mood:` with `Mood: good`."""
    offered = _unpaired(other, set(pairs.values()), by_label=True)
    for key, index in _unpaired(own, set(pairs), by_label=True).items():
        if key in offered and UNFILLED in (own.shapes[index].level, other.shapes[offered[key]].level):
            pairs[index] = offered[key]


def _pair_placeholders(own: _Run, other: _Run, pairs: dict[int, int], dead: set[int]) -> None:
    """Pair a template's empty bullet with the first bullet that the other side wrote there."""

    def bullets(run: _Run, taken: set[int]) -> dict[Hashable, int]:
        free = [at for at, shape in enumerate(run.shapes) if shape.kind == BULLET and at not in taken]
        return dict(zip(numbered(run.scopes[at] for at in free), free, strict=True))

    offered = bullets(other, {*pairs.values(), *dead})
    for key, index in bullets(own, set(pairs)).items():
        if key in offered and BARE in (own.shapes[index].level, other.shapes[offered[key]].level):
            pairs[index] = offered[key]


def _pair_weak(own: _Run, other: _Run, pairs: dict[int, int]) -> None:
    """Pair equal blank or punctuation lines that are next to a pair. They say too little to pair alone."""
    taken = set(pairs.values())
    if not any(scope is not None for scope in own.scopes + other.scopes):
        pairs.setdefault(len(own.shapes), len(other.shapes))
    for step in -1, 1:
        for index, partner in sorted(pairs.items()):
            while 0 <= (index := index + step) < len(own.shapes) and 0 <= (partner := partner + step) < len(
                other.shapes
            ):
                shape = own.shapes[index]
                if index in pairs or partner in taken or shape != other.shapes[partner]:
                    break
                if own.scopes[index] is not None or other.scopes[partner] is not None:
                    break
                if (
                    step == 1
                    and shape.kind == BLANK
                    and not _both_start_lists(own, index + 1, other, partner + 1)
                ):
                    break
                pairs[index] = partner
                taken.add(partner)


def _both_start_lists(own: _Run, index: int, other: _Run, partner: int) -> bool:
    following = own.shapes[index : index + 1] + other.shapes[partner : partner + 1]
    return [shape.kind for shape in following] == [BULLET, BULLET]


def _start_alike(own: _Run, pairs: dict[int, int], at_top: bool) -> bool:
    """Whether both added a page's header, or both start from the same heading, as a template does."""
    first = next((index for index, scope in enumerate(own.scopes) if scope is not None), None)
    if first is None:
        return False
    kind = own.shapes[first].kind
    return (at_top and kind == FIELD) or (first in pairs and (kind == HEADING or (at_top and kind == RULE)))


def _one_holds_other(own: _Run, other: _Run, pairs: dict[int, int]) -> bool:
    """Whether every line of one side is paired, weak lines apart."""
    return bool(pairs) and any(len(pairs) >= len(run.scopes) - run.scopes.count(None) for run in (own, other))


def _shared_ends(
    lines: Lines, own: _Run, theirs: list[int], pairs: dict[int, int], by_structure: bool
) -> dict[int, int]:
    """Keep only the pairs at the start of both runs and, if there are any, those at the end.

    Two different runs may share a line by chance, so only runs that begin alike count as the same change.
    """
    kept: dict[int, int] = {}
    for index, scope in enumerate(own.scopes):
        if scope is None:
            continue
        if index not in pairs:
            break
        start = pairs[index] - index
        if not kept and start > 0 and lines.writers[theirs[start - 1]] is lines.writers[theirs[start]]:
            break
        kept[index] = pairs[index]
    for drawer in (closed := list(drawers(own.shapes))):
        if drawer.start in kept and drawer[-1] in pairs:  # It can take the rows of both.
            kept |= {index: pairs[index] for index in drawer if index in pairs}
    shared = [*kept]
    while shared and by_structure and (own.shapes[shared[-1]].opens or own.shapes[shared[-1]].kind == RULE):
        shared.pop()
    if len(shared) < len(kept):  # Two blocks that only open alike stay two, with any that may hold them.
        depth = max(own.shapes[[*kept][len(shared)]].marks, 1)
        outer = {index for index in shared if own.shapes[index].opens and own.shapes[index].marks < depth}
        stop = min(outer - {drawer.start for drawer in closed}, default=len(own.shapes))
        return {index: kept[index] for index in shared if index < stop}
    index, partner = len(own.scopes) - 1, len(theirs) - 1
    while kept and pairs.get(index) == partner:
        kept[index] = partner
        index, partner = index - 1, partner - 1
    return kept


def numbered(items: Iterable[Hashable]) -> list[tuple[Hashable, int]]:
    """Each item with the count of its appearances so far, which makes it unique."""
    counts: dict[Hashable, int] = {}
    result = []
    for item in items:
        counts[item] = seen = counts.get(item, 0) + 1
        result.append((item, seen))
    return result
