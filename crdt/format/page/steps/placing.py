"""Where new or moved lines go, among lines that their author never saw."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, pairwise
from typing import TypeAlias

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.steps.callout_titles import starts_block, title_start
from ramet.crdt.format.page.syntax.org import drawers
from ramet.crdt.format.page.syntax.shape import (
    BARE,
    BLANK,
    BLANK_DEPTH,
    BULLET,
    FIELD,
    HEADING,
    QUOTED,
    RULE,
    TEXT_DEPTH,
    Shape,
    depth_of,
    fenced_blocks,
    front_matter_size,
    quoted_width,
    width_of,
)
from ramet.crdt.format.page.syntax.titles import titles
from ramet.crdt.rga import HEAD

# A line's level is its depth, or far more if nothing may come between it and the line before it.
# Properties and continuation lines are attached. Code and front matter are enclosed.
_ATTACHED = 1 << 24
_ENCLOSED = 1 << 28

_MAX_HIDDEN = 200
_MAX_RUNS = 20
_MAX_LINES = 500
_MAX_HEADER_SLOTS = 2000

_Priority: TypeAlias = tuple[bool, int, int]


def unseen_mover(lines: Lines, change: Change, line: int) -> Change | None:
    """The op that last moved the line, or None if there is none or `change` saw it."""
    trace = lines.moved.get(line)
    return trace.change if trace and not change.saw(trace.change) else None


def is_in_place(lines: Lines, change: Change, line: int, same_mover: Change | None) -> bool:
    """Whether the author of `change` had the line, and no unseen op but `same_mover` has moved it."""
    return lines.showed(change, line) and unseen_mover(lines, change, line) in (None, same_mover)


def is_unseen_marker(lines: Lines, change: Change, slot: int) -> bool:
    """Only rule set 2 treats these specially."""
    return change.by_structure and lines.is_marker(slot) and not change.saw(lines.writers[slot])


def unseen_neighbours(lines: Lines, change: Change, anchor: int, slots: Iterable[int]) -> Iterator[int]:
    """The slots next to `anchor` that the author of `change` did not have there.

    `slots` lead away from the anchor. The walk stops at the first line that is in place.
    """
    same_mover = unseen_mover(lines, change, anchor)
    hidden = 0
    for slot in slots:
        if is_in_place(lines, change, slot, same_mover):
            return
        hidden = hidden + 1 if lines.rows[slot] is None else 0
        if hidden > _MAX_HIDDEN:
            return
        yield slot


def competing_lines(
    lines: Lines, change: Change, anchor: int, run: Sequence[int], unbounded: bool
) -> tuple[list[int], bool]:
    """The slots that concurrent ops put after `anchor`, and False if there were too many to list.

    Lines put after those count too. The list ends at a line that was put after something further up, since
    otherwise devices that hold different ops would disagree on the order of the lines that they share.
    """
    found: list[int] = []
    passed = {anchor}
    runs = 0
    for slot in unseen_neighbours(lines, change, anchor, lines.order.after(anchor)):
        origin = lines.origin(slot)
        # The author had the moved block here, so what follows its marker comes later.
        is_left = is_unseen_marker(lines, change, slot)
        if is_left and unseen_mover(lines, change, slot) in (None, unseen_mover(lines, change, anchor)):
            break
        if lines.heads(slot):
            if origin not in passed and not (origin in lines.moved and lines.moved[origin].marker in passed):
                break
            if not runs and _levels(lines, [slot], False)[0] > min(_levels(lines, run, False)):
                unbounded = True
            runs += origin == anchor or not runs
            if not unbounded and (runs > _MAX_RUNS or len(found) > _MAX_LINES + 2 * len(run)):
                return found, False
        elif origin not in passed and lines.known_version(change, slot) is None and not lines.is_marker(slot):
            break
        found.append(slot)
        passed.add(slot)
    return found, True


def arrange(
    lines: Lines, change: Change, anchor: int, run: Sequence[int], unbounded: bool, added_depth: int = 0
) -> list[tuple[int, int, int]]:
    """Decide where `run` goes among competing lines. Returns parts: start, stop, and the slot to follow.

    Each side's lines must stay under their own heading and parent. Beyond that, runs stay whole, and the
    older comes first. `added_depth` is how much deeper the run is about to be indented.
    """
    found, complete = competing_lines(lines, change, anchor, run, unbounded)
    moving = set(run)
    others = [slot for slot in found if lines.rows[slot] is not None and slot not in moving]
    if not others or not complete or _replaces(lines, change, anchor, others[0]):
        return [(0, len(run), anchor)]
    # A new title stays with the quote below. Only that quote's new first rows come between them.
    below = next(filter(lines.heads, islice(lines.order.after(found[-1]), _MAX_HIDDEN)), HEAD)
    if (start := title_start(lines, others, below)) is not None:
        if starts_block(lines, change, run, below):
            return [(0, len(run), others[-1])]
        others = others[:start]
    elif (start := title_start(lines, run, below)) is not None:
        if starts_block(lines, lines.writers[others[-1]], others, below):
            return [(0, len(run), anchor)]
        parts = _by_level(lines, change, anchor, run[:start], others, added_depth) if start else []
        is_last = any(after == others[-1] for _, _, after in parts)
        return [*parts, (start, len(run), run[start - 1] if is_last else others[-1])]
    return _by_level(lines, change, anchor, run, others, added_depth) if others else [(0, len(run), anchor)]


def _by_level(
    lines: Lines, change: Change, anchor: int, run: Sequence[int], others: list[int], added_depth: int
) -> list[tuple[int, int, int]]:
    if change.by_structure and _is_in_front_matter(lines, anchor):
        own, theirs = _key_levels(lines, run, added_depth), _key_levels(lines, others, 0)
    else:
        own = [level + added_depth for level in _levels(lines, run, anchor == HEAD, change)]
        theirs = _levels(lines, others, anchor == HEAD)
    starts = [0]
    for index, level in enumerate(own):
        if level < own[starts[-1]]:
            starts.append(index)
    yielding = _first_to_yield(lines, anchor, others, theirs, own[0], _priority(lines, anchor, run, own))
    parts, passed = [], 0
    for start, stop in pairwise([*starts, len(run)]):
        limit = len(others) if start else yielding
        while passed < limit and theirs[passed] >= own[start]:
            anchor = others[passed]
            passed += 1
        parts.append((start, stop, anchor))
        anchor = run[stop - 1]
    return parts


def _first_to_yield(
    lines: Lines, anchor: int, others: list[int], levels: list[int], level: int, priority: _Priority
) -> int:
    """The index in `others` of the first run that is at `level` and has a lower priority."""
    start = 0
    for _, group in groupby(
        others, lambda slot: lines.moved[slot].change if slot in lines.moved else lines.writers[slot]
    ):
        run = list(group)
        competes = levels[start] == level and (not start or lines.origin(run[0]) == anchor)
        if competes and _priority(lines, anchor, run, levels[start : start + len(run)]) < priority:
            break
        start += len(run)
    return start


def _priority(lines: Lines, anchor: int, run: Sequence[int], levels: list[int]) -> _Priority:
    """Orders the runs that were put at one place: the highest comes first.

    A run that opens a section goes last. Then the lower slide offset wins. Then a row stays with the table or
    quote above it, a bullet with its list, and paragraphs keep a blank line between them.
    """
    above, first = lines.newest_shape(anchor), lines.newest_shape(run[0])
    if above.kind == BLANK:
        attachment = int(lines.newest_shape(run[-1]).kind == BLANK)
    else:
        goes_on = first.marks == above.marks > 0 and not first.opens
        attachment = {BLANK: 0, BULLET: 2}.get(first.kind, 1) + 2 * goes_on
    return min(levels) == levels[0], -lines.slide_offsets.get(run[0], 0), attachment


def _replaces(lines: Lines, change: Change, anchor: int, other: int) -> bool:
    """Whether the run takes the place of its anchor, which `other` was only meant to follow."""
    enders = lines.ended.get(lines.known_version(change, anchor) or HEAD, ())
    return change in enders and not any(map(lines.writers[other].saw, enders)) and not lines.is_marker(anchor)


def _is_in_front_matter(lines: Lines, anchor: int) -> bool:
    is_open = is_inside = False
    for slot in islice(lines.order.after(HEAD), _MAX_HEADER_SLOTS):
        if lines.heads(slot) and lines.newest_shape(slot).kind == RULE:
            if is_open:
                return is_inside
            is_open = True
        elif lines.heads(slot) and not is_open:
            break
        is_inside |= is_open and slot == anchor
    return False


def _key_levels(lines: Lines, run: Sequence[int], added_depth: int) -> list[int]:
    """In front matter only indentation counts, and an item is under a key that is level with it."""
    levels, level = [], 2 * TEXT_DEPTH
    for line in reversed(run):
        if line in lines.continuing and line not in lines.moved:
            level = _ENCLOSED
        elif (kind := lines.newest_shape(line).kind) != BLANK:
            level = 2 * (TEXT_DEPTH + width_of(lines.indent(line)) + added_depth) + (kind == BULLET)
        levels.append(level)
    return levels[::-1]


def _placed_shape(lines: Lines, line: int, mover: Change | None) -> Shape:
    """Under rule set 2, a moved heading or quoted item has the level that its mover gave it."""
    trace = lines.moved.get(line)
    for change in mover, trace and trace.change:
        if change and change.by_structure and (version := lines.known_version(change, line)):
            later = (head for head in lines.heads(line) if lines.writers[head].saw(change))
            shape = lines.line_shape(line, next(later, version))
            if shape.kind == HEADING or shape.level >= QUOTED:
                return shape
    return lines.newest_shape(line)


def _levels(lines: Lines, run: Sequence[int], at_top: bool, mover: Change | None = None) -> list[int]:
    shapes = [_placed_shape(lines, line, mover) for line in run]
    levels = []
    for line, shape in zip(run, shapes, strict=True):
        indent = lines.indent(line)
        is_owner = shape.kind in (BULLET, HEADING) and shape.level < QUOTED
        attached = shape.kind == FIELD or (bool(indent) and not is_owner)
        closeness = shape.level if shape.kind == FIELD and BARE < shape.level < QUOTED else attached
        closeness += bool(quoted_width(shape)) and shape.kind != BULLET
        levels.append(depth_of(indent, shape) + _ATTACHED * closeness)
        if line in lines.continuing and line not in lines.moved:
            levels[-1] = _ENCLOSED
    for first, last, depth in titles(shapes):
        if lines.writers[run[last]].by_structure and not lines.indent(run[first]) + lines.indent(run[last]):
            levels[last], levels[first] = _ENCLOSED, depth
    for block in *fenced_blocks(shapes), *drawers(shapes):
        levels[block.start + 1 : block.stop] = [_ENCLOSED] * (len(block) - 1)
    header = front_matter_size(shapes) if at_top else 0
    levels[:header] = [_ENCLOSED] * header
    only_blanks = all(shape.kind == BLANK for shape in shapes)
    following = BLANK_DEPTH if only_blanks and lines.slide_offsets.get(run[0], 0) >= 0 else _ENCLOSED
    for index in reversed(range(len(run))):
        if shapes[index].kind == BLANK:
            levels[index] = following
        following = levels[index]
    return levels
