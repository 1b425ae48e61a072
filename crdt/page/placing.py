"""Where new or moved lines go, among lines that their author never saw."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from ramet.crdt.page.history import Change
from ramet.crdt.page.lines import Lines
from ramet.crdt.page.shape import (
    BLANK,
    BLANK_DEPTH,
    BULLET,
    FIELD,
    HEADING,
    depth_of,
    fenced_blocks,
    front_matter_size,
)
from ramet.crdt.rga import HEAD

# Levels extend depths, for lines that must not be parted from the line before them.
_ATTACHED = 1 << 24
_ENCLOSED = 1 << 28

_MAX_HIDDEN = 200
_NEARBY = 50


def mover(lines: Lines, change: Change, line: int) -> Change | None:
    """The op that last moved the line, unless `change` knew of it."""
    trace = lines.moved.get(line)
    return trace.change if trace and not change.saw(trace.change) else None


def stood(lines: Lines, change: Change, line: int, together: Change | None) -> bool:
    """Whether the author of `change` saw the line, and nobody but `together` has moved it since."""
    return lines.showed(change, line) and mover(lines, change, line) in (None, together)


def strangers(lines: Lines, change: Change, anchor: int, slots: Iterable[int]) -> Iterator[int]:
    """The leading `slots`, up to a line that the author of `change` had next to `anchor`."""
    together = mover(lines, change, anchor)
    hidden = 0
    for slot in slots:
        if stood(lines, change, slot, together):
            return
        hidden = hidden + 1 if lines.rows[slot] is None else 0
        if hidden > _MAX_HIDDEN:
            return
        yield slot


def rivals(
    lines: Lines, change: Change, anchor: int, run: Sequence[int], unbounded: bool
) -> tuple[list[int], bool]:
    """The lines that others put straight after `anchor`, and whether that is all of them."""
    ahead = strangers(lines, change, anchor, lines.order.after(anchor))
    found: list[int] = []
    for first in ahead:
        found.append(first)
        if lines.rows[first] is not None:
            break
    else:
        return found, True
    # Lines whose author did not know the anchor were put after something else, and stay behind our run.
    placer = mover(lines, change, first) or lines.writers[first]
    if anchor != HEAD and lines.known_version(placer, anchor) is None and not lines.is_marker(anchor):
        return [], True
    if unbounded or _levels(lines, [first], False)[0] > min(_levels(lines, run, False)):
        return [*found, *ahead], True
    found += islice(ahead, _NEARBY + 2 * len(run))
    return found, next(ahead, None) is None


def arrange(
    lines: Lines, change: Change, anchor: int, run: Sequence[int], unbounded: bool, sinking: int = 0
) -> list[tuple[int, int, int]]:
    """Parts of `run`, as start, stop and the slot to put them after.

    Each side's lines must stay under their own heading and parent. Beyond that, runs stay whole, and the
    older comes first. `sinking` is how much deeper the run is about to be indented.
    """
    found, complete = rivals(lines, change, anchor, run, unbounded)
    moving = set(run)
    others = [slot for slot in found if lines.rows[slot] is not None and slot not in moving]
    if not others or not complete or _replaces(lines, change, anchor, others[0]):
        return [(0, len(run), anchor)]
    own = [level + sinking for level in _levels(lines, run, anchor == HEAD)]
    theirs = _levels(lines, others, anchor == HEAD)
    starts = [0]
    for index, level in enumerate(own):
        if level < own[starts[-1]]:
            starts.append(index)
    if len(starts) == 1 and (min(theirs) < own[0] or _goes_first(lines, anchor, run, others)):
        passed = next((index for index, level in enumerate(theirs) if level <= own[0]), len(theirs))
        return [(0, len(run), others[passed - 1] if passed else anchor)]
    parts, passed = [], 0
    for start, stop in zip(starts, [*starts[1:], len(run)], strict=True):
        while passed < len(others) and theirs[passed] >= own[start]:
            anchor = others[passed]
            passed += 1
        parts.append((start, stop, anchor))
        anchor = run[stop - 1]
    return parts


def _replaces(lines: Lines, change: Change, anchor: int, other: int) -> bool:
    """Whether the run takes the place of its anchor, which `other` was only meant to follow."""
    enders = lines.ended.get(lines.known_version(change, anchor) or HEAD, ())
    return change in enders and not any(map(lines.writers[other].saw, enders)) and not lines.is_marker(anchor)


def _goes_first(lines: Lines, anchor: int, run: Sequence[int], others: list[int]) -> bool:
    """By lean. Then a bullet belongs to the list above, and paragraphs need a blank between them."""

    def urge(slots: Sequence[int]) -> tuple[int, int]:
        lean = lines.leans.get(slots[0], 0)
        if lines.newest_shape(anchor).kind == BLANK:
            return -lean, lines.newest_shape(slots[-1]).kind == BLANK
        return -lean, {BLANK: 0, BULLET: 2}.get(lines.newest_shape(slots[0]).kind, 1)

    return urge(run) > urge(others)


def _levels(lines: Lines, run: Sequence[int], at_top: bool) -> list[int]:
    shapes = [lines.newest_shape(line) for line in run]
    levels = []
    for line, shape in zip(run, shapes, strict=True):
        indent = lines.indent(line)
        attached = shape.kind == FIELD or (bool(indent) and shape.kind not in (BULLET, HEADING))
        levels.append(depth_of(indent, shape) + _ATTACHED * attached)
    for block in fenced_blocks(shapes):
        levels[block.start + 1 : block.stop] = [_ENCLOSED] * (len(block) - 1)
    header = front_matter_size(shapes) if at_top else 0
    levels[:header] = [_ENCLOSED] * header
    only_blanks = all(shape.kind == BLANK for shape in shapes)
    following = BLANK_DEPTH if only_blanks and lines.leans.get(run[0], 0) >= 0 else _ENCLOSED
    for index in reversed(range(len(run))):
        if shapes[index].kind == BLANK:
            levels[index] = following
        following = levels[index]
    return levels
