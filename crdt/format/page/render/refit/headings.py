"""Keeps a heading under the parent that its author chose, when another device changed levels around it.

An item in a quote is fitted likewise, since its indentation is part of its text, as a heading's marks are.
"""

from collections.abc import Iterator

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines, has_trace_of
from ramet.crdt.format.page.ops.payload import ORG
from ramet.crdt.format.page.render.refit.sheet import Note, Sheet
from ramet.crdt.format.page.syntax.quotes import split_lead
from ramet.crdt.format.page.syntax.text import body_of

_DEEPEST_IN_MARKDOWN, _DEEPEST_IN_ORG, _DEEPEST_IN_QUOTE = 6, 100, 400


def fit_moved_headings(sheet: Sheet, notes: list[Note]) -> None:
    """A moved heading has the level that its mover gave it."""
    for note in notes:
        top, now = sheet.slots[note.row], _level(sheet, note, note.row)
        for index, level in _levels_from(sheet, note) if now not in (0, note.number) else ():
            trace = sheet.lines.moved.get(line := sheet.slots[index])
            if level and (not trace or trace.change is not note.change or (line != top and level <= now)):
                break
            _shift(sheet, note, index, level, note.number - now)


def fit_headings(sheet: Sheet, notes: list[Note]) -> None:
    """A heading that was put under another changes level with it."""
    lines = sheet.lines
    for note in notes:
        now = _level(sheet, note, note.row)
        has_moved = has_trace_of(note.change, lines.moved.get(sheet.slots[note.row]))
        along = set[int]()
        for index, level in _levels_from(sheet, note) if now else ():
            line = sheet.slots[index]
            if not has_moved or not line or index == note.row or _went_along(lines, line, note.change, along):
                along.add(line)
            if level and index > note.row:
                is_apart = sheet.is_apart(index, note.change) and not _moved_together(sheet, note, line)
                if level <= (note.number if is_apart else now) or (is_apart and line not in along):
                    break
                _shift(sheet, note, index, level, (now - note.number) * is_apart)


def _went_along(lines: Lines, line: int, change: Change, along: set[int]) -> bool:
    """Whether the op's Move was the last to take the line, or it was put after a line that went along."""
    origin = lines.origin(line)
    slots = (line, origin) if origin and lines.is_marker(origin) else (line,)
    return origin in along or any(
        slot in lines.moved and lines.moved[slot].change is change for slot in slots
    )


def _moved_together(sheet: Sheet, note: Note, line: int) -> bool:
    """Whether a peer moved the line along with the note's, and the note's op has given both their levels."""
    lines = sheet.lines
    traces = lines.moved.get(line), lines.moved.get(sheet.slots[note.row])
    is_known = lines.known_version(note.change, line) is not None
    return (
        is_known and traces[0] is not None and traces[1] is not None and traces[0].change is traces[1].change
    )


def _levels_from(sheet: Sheet, note: Note) -> Iterator[tuple[int, int]]:
    """Each row from the note's on, with its level, or 0 if it is no heading."""
    in_code = False
    for index in range(note.row, len(sheet.rows)):
        in_code ^= note.change.syntax != ORG and sheet.rows[index].startswith((b"```", b"~~~"))
        yield index, 0 if in_code else _level(sheet, note, index)


def _is_quoted(sheet: Sheet, note: Note) -> bool:
    return body_of(sheet.rows[note.row]).startswith(b">")


def _level(sheet: Sheet, note: Note, index: int) -> int:
    row = sheet.rows[index]
    if _is_quoted(sheet, note):
        marks, indent, text = split_lead(row)
        return 1 if not marks else 1 + len(indent) if text else 0
    level = len(row) - len(row.lstrip(b"*" if note.change.syntax == ORG else b"#"))
    return level if row[level : level + 1] in (b"", b" ", b"\t") else 0


def _shift(sheet: Sheet, note: Note, index: int, level: int, by: int) -> None:
    if level and by and _is_quoted(sheet, note):
        marks, indent, text = split_lead(sheet.rows[index])
        filler = indent[:1] or split_lead(sheet.rows[note.row])[1][:1] or b" "
        sheet.rows[index] = marks + filler * min(level + by - 1, _DEEPEST_IN_QUOTE) + text
    elif level and by:
        row, deepest = (
            sheet.rows[index],
            _DEEPEST_IN_ORG if note.change.syntax == ORG else _DEEPEST_IN_MARKDOWN,
        )
        sheet.rows[index] = row[:1] * max(1, min(level + by, deepest)) + row[level:]
