"""Keeps a new paragraph apart from its neighbours, when a peer deleted the blank line on one side of it.

The paragraph came with a blank line on its other side, which would now stand next to another. That one
changes sides.
"""

from collections.abc import Container
from itertools import groupby, islice

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.render.rows import Row
from ramet.crdt.format.page.syntax.shape import BLANK
from ramet.crdt.format.page.syntax.text import SPACE

_MAX_HIDDEN = 200


def reparted(
    lines: Lines, slots: list[int], rows: list[bytes], unsettled: list[Change], merged: Container[int]
) -> dict[int, list[Row]]:
    """The rows that some lines show in place of their own. Those in `merged` are left alone."""
    changes = {change for change in unsettled if change.by_structure}
    if not changes or changes.isdisjoint(change for change, _ in lines.deletions):
        return {}

    def is_text(at: int) -> bool:
        return 0 <= at < len(rows) and bool(rows[at].strip(SPACE))

    def adder(at: int) -> Change | None:
        return writer if (writer := lines.writers[slots[at]]) in changes else None

    shown: dict[int, list[Row]] = {}
    for change, group in groupby(range(len(slots)), adder):
        run = list(group)
        first, last = run[0], run[-1]
        if not change or is_text(first) == is_text(last):
            continue
        text, blank, step = (first, last, -1) if is_text(first) else (last, first, 1)
        line = slots[text]
        is_plain = all(slots[at] not in merged and len(lines.heads(slots[at])) == 1 for at in (text, blank))
        if is_plain and is_text(text + step) and not is_text(blank - step) and _lost_blank(lines, line, step):
            own = Row(rows[text], line, False, settled=True)
            shown[line] = [own, Row(rows[blank], 0, False, settled=True)][::step]
            shown[slots[blank]] = []
    return shown


def _lost_blank(lines: Lines, line: int, step: int) -> bool:
    """Whether the line's author had a blank line above it (-1) or below it (1), which a peer deleted."""
    change, beside = lines.writers[line], lines.order.before if step < 0 else lines.order.after
    near = next((slot for slot in islice(beside(line), _MAX_HIDDEN) if lines.showed(change, slot)), 0)
    is_deleted = near in lines.deleted and not lines.heads(near) and lines.deleted[near].concurrent(change)
    return is_deleted and lines.deleted[near].by_structure and lines.newest_shape(near).kind == BLANK
