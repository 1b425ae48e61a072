"""Gives a new row of front matter the indentation that another device gave its like. YAML needs them even."""

from itertools import accumulate

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines, has_trace_of
from ramet.crdt.format.page.ops.payload import INDENT_WAS
from ramet.crdt.format.page.render.rows import Row
from ramet.crdt.format.page.syntax.text import body_of, indent_of

_MAX_PASSED = 200


def evenly_indented(lines: Lines, rows: list[Row], unsettled: list[Change]) -> list[Row]:
    """The rows of YAML front matter, fitted. Each that needs no change is the same object."""
    notes: dict[Change, dict[int, str]] = {}
    for change, line, key in lines.sets if unsettled else ():
        if key.startswith(INDENT_WAS) and change.by_structure and change in unsettled:
            notes.setdefault(change, {})[lines.line_of(line)] = key.removeprefix(INDENT_WAS)
    for change, widths in notes.items():
        rows = _fitted(lines, rows, change, widths)
    return _under_own_keys(lines, rows) if notes else rows


def _under_own_keys(lines: Lines, rows: list[Row]) -> list[Row]:
    """Rows that were added at one place were ordered by unlike indentations. The deeper must come first."""
    depths, depth = [], 0
    for row in reversed(rows):
        if body_of(row.text)[:1] not in b"#":  # A blank row or a comment goes with the next.
            depth = _depth(indent_of(row.text), row)
        depths.append(depth)
    placed: list[tuple[int, Row]] = []
    for row, depth in zip(rows, reversed(depths), strict=True):
        place = len(placed)
        for at in reversed(range(len(placed))[-_MAX_PASSED:]) if row.line else ():
            other_depth, other = placed[at]
            if not other.line or not _are_added_apart(lines, row.line, other.line):
                break
            place = at if other_depth < depth else place
        placed.insert(place, (depth, row if place == len(placed) else row._replace(settled=True)))
    return [row for _, row in placed]


def _are_added_apart(lines: Lines, one: int, other: int) -> bool:
    return not any(lines.known_version(lines.writers[a], b) for a, b in ((one, other), (other, one)))


def _depth(indent: bytes, row: Row) -> int:
    """An item is under a key that is level with it."""
    return 2 * len(indent) + _is_item(row)


def _fitted(lines: Lines, rows: list[Row], change: Change, widths: dict[int, str]) -> list[Row]:
    """`widths` has the former length of each indentation that the op changed."""
    keys = list(accumulate(row.text[:1] not in b" \t#" and not _is_item(row) for row in rows))
    indents: dict[tuple[int, str, bool], bytes] = {}
    for key, row in zip(keys, rows, strict=True):
        if row.line in widths:
            indents.setdefault((key, widths[row.line], _is_item(row)), indent_of(row.text))
    result, top, new = [], 0, None
    for key, row in zip(keys, rows, strict=True):
        is_apart = row.line and lines.known_version(change, row.line) is None
        if not is_apart or any(lines.writers[head].saw(change) for head in lines.heads(row.line)):
            result.append(row)
            new = None
            continue
        # An Indent of its parent may have shifted it part of the way.
        was_shifted = has_trace_of(change, lines.shifted.get(row.line))
        written = lines.first_indent(row.line) if was_shifted else indent_of(row.text)
        if (depth := _depth(written, row)) <= top or new is None:
            top, new = depth, indents.get((key, str(len(written)), _is_item(row)))
        text = row.text if new is None else new + written[top // 2 :] + body_of(row.text)
        result.append(row if text == row.text else row._replace(text=text, settled=True))
    return result


def _is_item(row: Row) -> bool:
    return body_of(row.text).startswith(b"- ")
