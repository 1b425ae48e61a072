"""Keeps a heading under the parent that its author chose, when another device changed levels around it."""

from collections.abc import Iterator

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import ORG
from ramet.crdt.format.page.render.refit.sheet import Note, Sheet

_DEEPEST_IN_MARKDOWN, _DEEPEST_IN_ORG = 6, 100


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
        now, has_moved = _level(sheet, note, note.row), _was_moved(lines, sheet.slots[note.row], note.change)
        along = set()
        for index, level in _levels_from(sheet, note) if now else ():
            line = sheet.slots[index]
            if (
                not has_moved
                or not line
                or _was_moved(lines, line, note.change)
                or lines.origin(line) in along
            ):
                along.add(line)
            if level and index > note.row:
                is_apart = sheet.is_apart(index, note.change) and not _moved_together(sheet, note, line)
                if level <= (note.number if is_apart else now) or (is_apart and line not in along):
                    break
                _shift(sheet, note, index, level, (now - note.number) * is_apart)


def _moved_together(sheet: Sheet, note: Note, line: int) -> bool:
    """Whether a peer moved the line along with the note's, and the note's op has given both their levels."""
    lines = sheet.lines
    traces = lines.moved.get(line), lines.moved.get(sheet.slots[note.row])
    is_known = lines.known_version(note.change, line) is not None
    return (
        is_known and traces[0] is not None and traces[1] is not None and traces[0].change is traces[1].change
    )


def _was_moved(lines: Lines, line: int, change: Change) -> bool:
    trace = lines.moved.get(line)
    while trace and trace.change is not change:
        trace = trace.earlier
    return trace is not None


def _levels_from(sheet: Sheet, note: Note) -> Iterator[tuple[int, int]]:
    """Each row from the note's on, with its level, or 0 if it is no heading."""
    in_code = False
    for index in range(note.row, len(sheet.rows)):
        in_code ^= note.change.syntax != ORG and sheet.rows[index].startswith((b"```", b"~~~"))
        yield index, 0 if in_code else _level(sheet, note, index)


def _level(sheet: Sheet, note: Note, index: int) -> int:
    row = sheet.rows[index]
    level = len(row) - len(row.lstrip(b"*" if note.change.syntax == ORG else b"#"))
    return level if row[level : level + 1] in (b"", b" ", b"\t") else 0


def _shift(sheet: Sheet, note: Note, index: int, level: int, by: int) -> None:
    if level and by:
        row, deepest = (
            sheet.rows[index],
            _DEEPEST_IN_ORG if note.change.syntax == ORG else _DEEPEST_IN_MARKDOWN,
        )
        sheet.rows[index] = row[:1] * max(1, min(level + by, deepest)) + row[level:]
