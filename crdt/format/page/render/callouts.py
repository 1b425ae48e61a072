"""Finds the lines that one device added above a block while another gave that block a callout's title."""

from collections.abc import Iterator
from itertools import takewhile

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import QUOTE_WAS
from ramet.crdt.format.page.syntax.quotes import CALLOUT, quote_depth, split_lead
from ramet.crdt.format.page.syntax.shape import HEADING, shape_of
from ramet.crdt.format.page.syntax.text import BRACKET, body_of

_MAX_ADDED = 500


def misplaced_at_titles(lines: Lines, slots: list[int], rows: list[bytes]) -> Iterator[int]:
    """The lines that a title cuts off from their block, or that stand between a title and its block."""
    for at, row in enumerate(rows):
        if BRACKET in row and slots[at] and CALLOUT.match(row):
            yield from _at_title(lines, slots, rows, at)


def _at_title(lines: Lines, slots: list[int], rows: list[bytes], at: int) -> Iterator[int]:
    depth, title, above = quote_depth(rows[at]), lines.writers[slots[at]], slots[at - 1] if at else 0
    if above and quote_depth(rows[at - 1]) >= depth:
        # A title counts only in a quote's first row, so this stays listed for as long as it stands.
        if any(_came_apart(lines, above, op) for op in lines.wording_ops(slots[at])):
            yield above
        return

    def is_stray(index: int) -> bool:
        line = slots[index]
        if not _came_apart(lines, line, title) or lines.showed(_placer(lines, line), slots[at]):
            return False
        return not any(op.saw(title) for op in lines.wording_ops(line))

    def is_added(index: int) -> bool:
        is_own = lines.writers[slots[index]] is title and quote_depth(rows[index]) >= depth
        return is_own or _came_apart(lines, slots[index], title)

    added = list(takewhile(is_added, range(at + 1, len(rows))[:_MAX_ADDED]))
    block = at + 1 + len(added)
    is_quoted = block < len(rows) and slots[block] and quote_depth(rows[block]) >= depth
    if not (is_quoted and title.saw(lines.writers[slots[block]])):
        return  # The callout is all new.
    if above and is_stray(at - 1) and _is_text(rows[at - 1]):
        # Unless the block was quoted meanwhile, the row above was never part of it.
        below = range(block, len(rows))[:_MAX_ADDED]
        quoted = {slots[index] for index in takewhile(lambda index: quote_depth(rows[index]) >= depth, below)}
        quoters = _ops_that_quoted(lines, quoted - {0}, quote_depth(rows[at - 1]))
        if any(op is title or _came_apart(lines, above, op) for op in quoters):
            yield above
    outside = [index for index in added if quote_depth(rows[index]) < depth and is_stray(index)]
    yield from [slots[index] for index in outside if _has_text(rows[index])][:1]


def _ops_that_quoted(lines: Lines, block: set[int], depth: int) -> Iterator[Change]:
    """The ops that gave more marks to a line of the block which had at most `depth`."""
    keys = {f"{QUOTE_WAS}{each}" for each in range(depth + 1)}
    yield from (op for op, line, key in lines.sets if key in keys and lines.line_of(line) in block)
    for line in block:  # Rule set 1 does not say so, so any of its edits may have.
        edits = (op for op in lines.wording_ops(line) if op is not lines.writers[line])
        yield from (op for op in edits if not op.by_structure)


def _placer(lines: Lines, line: int) -> Change:
    """The op that put the line where it is."""
    return lines.moved[line].change if line in lines.moved else lines.writers[line]


def _came_apart(lines: Lines, line: int, change: Change) -> bool:
    return bool(line) and _placer(lines, line).concurrent(change)


def _has_text(row: bytes) -> bool:
    return bool(split_lead(row)[2].strip())


def _is_text(row: bytes) -> bool:
    return _has_text(row) and shape_of(body_of(row)).kind != HEADING
