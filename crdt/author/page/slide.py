"""Repeated lines let an added or removed run lie in several places. This chooses the one a person meant."""

from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

from ramet.crdt.format.page.syntax.shape import BLANK, BLANK_DEPTH, FENCE, depth_of, shape_of
from ramet.crdt.format.page.syntax.text import body_of, indent_of

NEW: Final = -1
_MAX_SLIDE = 50

Depth: TypeAlias = Callable[[bytes], int]


class Side(NamedTuple):
    rows: list[bytes]
    partners: list[int]
    """For each row, the other side's row that it is, or NEW."""


class Slid(NamedTuple):
    """An added or removed run that could lie in several places, and that was put at `start`."""

    start: int
    distance: int
    """How many rows it was moved from where the match had it."""
    slide_offset: int
    """How many rows further down a plain diff would have put it. This orders concurrent inserts.

    A plain diff puts a run next to the save's other changes, or else as low as it can go.
    """


def slide(own: Side, other: Side, window: range, depth: Depth) -> list[Slid]:
    """Move each unpaired run of `own` to its best place. Returns the runs that had a choice."""
    runs, start = [], window.start
    for stop, partner in enumerate([*own.partners[window.start : window.stop], 0], window.start):
        if partner != NEW:
            if (
                start < stop
                and _may_slide(own.rows, start, stop)
                and (slid := _slide_run(own, other, start, stop, depth))
            ):
                runs.append(slid)
            start = stop + 1
    return runs


def _may_slide(rows: list[bytes], start: int, stop: int) -> bool:
    return rows[start - 1] == rows[stop - 1] or (stop < len(rows) and rows[start] == rows[stop])


def _slide_run(own: Side, other: Side, start: int, stop: int, depth: Depth) -> Slid | None:
    rows, partners = own
    before = partners[start - 1] if start else -1
    after = partners[stop] if stop < len(rows) else len(other.rows)
    if after != before + 1 or (start and before == NEW) or partners[start:stop].count(NEW) < stop - start:
        return None

    def unchanged(at: int, partner: int) -> bool:
        return 0 <= at < len(rows) and partners[at] == partner != NEW and rows[at] == other.rows[partner]

    up = down = 0
    while (
        up < _MAX_SLIDE
        and unchanged(start - up - 1, before - up)
        and rows[start - up - 1] == rows[stop - up - 1]
    ):
        up += 1
    while (
        down < _MAX_SLIDE and unchanged(stop + down, after + down) and rows[start + down] == rows[stop + down]
    ):
        down += 1
    if not up and not down:
        return None

    choices = range(down, -up - 1, -1)
    shift = min(choices, key=lambda by: _position_cost(rows[start + by], rows[stop + by - 1]))
    if shift > -up and _ends_section(rows, range(start + shift, stop + shift), depth):
        shift -= 1
    change_above = start > up and not unchanged(start - up - 1, before - up)
    change_below = stop + down < len(rows) and not unchanged(stop + down, after + down)
    for by in range(-up, down):
        at = start + by if by < shift else stop + by
        partners[at], other.partners[after + by] = after + by, at
    partners[start + shift : stop + shift] = [NEW] * (stop - start)
    return Slid(start + shift, abs(shift), (-up if change_above and not change_below else down) - shift)


def _ends_section(rows: list[bytes], run: range, depth: Depth) -> bool:
    """Such a run takes the blank row above it, since a section that moves to the end loses the one below."""
    if run.stop == len(rows) or rows[run[-1]].strip() or not rows[run.start].strip():
        return False
    return depth(rows[run.stop]) < min(depth(rows[run.start]), BLANK_DEPTH)


def _position_cost(first: bytes, last: bytes) -> tuple[bool, int, bool, bool]:
    """Lowest for a run that is a whole block, with the blank line that ends it."""
    shape = shape_of(body_of(first))
    return shape.kind == BLANK, depth_of(indent_of(first), shape), bool(last.strip()), shape.kind != FENCE
