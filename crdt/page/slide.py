"""Repeated lines let an added or removed run lie in several places. This chooses the one a person meant."""

from itertools import groupby
from typing import Final, NamedTuple

from ramet.crdt.page.shape import BLANK, FENCE, depth_of, shape_of
from ramet.crdt.page.text import body_of, indent_of

NEW: Final = -1
MAX_SLIDE: Final = 50


class Side(NamedTuple):
    rows: list[bytes]
    partners: list[int]
    """For each row, the other side's row that it is, or NEW."""


def slide(own: Side, other: Side, window: range) -> int:
    """Settle the unpaired runs of `own`. Returns how far outside `window` that may have changed pairs."""
    runs = [list(run) for lone, run in groupby(window, lambda at: own.partners[at] == NEW) if lone]
    return max((_slide_run(own, other, run[0], run[-1] + 1) for run in runs), default=0)


def _slide_run(own: Side, other: Side, start: int, stop: int) -> int:
    rows, partners = own
    before = partners[start - 1] if start else -1
    after = partners[stop] if stop < len(rows) else len(other.rows)
    if after != before + 1 or (start and before == NEW) or partners[start:stop].count(NEW) < stop - start:
        return 0

    def unchanged(at: int, partner: int) -> bool:
        return 0 <= at < len(rows) and partners[at] == partner != NEW and rows[at] == other.rows[partner]

    up = down = 0
    while (
        up < MAX_SLIDE
        and unchanged(start - up - 1, before - up)
        and rows[start - up - 1] == rows[stop - up - 1]
    ):
        up += 1
    while (
        down < MAX_SLIDE and unchanged(stop + down, after + down) and rows[start + down] == rows[stop + down]
    ):
        down += 1
    if not up and not down:
        return 0

    def awkwardness(by: int) -> tuple[bool, int, bool, bool, bool]:
        """Best is a whole block with the blank line that ends it, next to the save's other changes."""
        first, last = rows[start + by], rows[stop + by - 1]
        shape = shape_of(body_of(first))
        above = start + by == 0 or by > -up or unchanged(start - up - 1, before - up)
        below = stop + by == len(rows) or by < down or unchanged(stop + down, after + down)
        depth = depth_of(indent_of(first), shape)
        return shape.kind == BLANK, depth, bool(last.strip()), shape.kind != FENCE, above and below

    shift = min(range(down, -up - 1, -1), key=awkwardness)
    for by in range(-up, down):
        at = start + by if by < shift else stop + by
        partners[at], other.partners[after + by] = after + by, at
    partners[start + shift : stop + shift] = [NEW] * (stop - start)
    return abs(shift)
