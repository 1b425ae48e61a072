"""Keeps a new heading under its parent, when another device changed that parent's level."""

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.ops.payload import ORG
from ramet.crdt.format.page.render.refit.sheet import Note, Sheet

_DEEPEST_IN_MARKDOWN = 6


def fit_headings(sheet: Sheet, notes: list[Note]) -> None:
    for note in notes:
        mark = b"*" if note.change.syntax == ORG else b"#"
        now, in_code = _level(sheet.rows[note.row], mark), False
        for index in range(note.row + 1, len(sheet.rows)) if now else ():
            row = sheet.rows[index]
            in_code ^= mark == b"#" and row.startswith((b"```", b"~~~"))
            if in_code or not (level := _level(row, mark)):
                continue
            is_apart = sheet.is_apart(index, note.change)
            stayed_behind = is_apart and _moved_by(note.change, sheet, note.row) > _moved_by(
                note.change, sheet, index
            )
            if stayed_behind or level <= (note.number if is_apart else now):
                break
            if is_apart:
                fitted = level + now - note.number
                sheet.rows[index] = (
                    mark * (fitted if mark == b"*" else min(fitted, _DEEPEST_IN_MARKDOWN)) + row[level:]
                )


def _moved_by(change: Change, sheet: Sheet, index: int) -> bool:
    trace = sheet.lines.moved.get(sheet.slots[index])
    while trace and trace.change is not change:
        trace = trace.earlier
    return trace is not None


def _level(row: bytes, mark: bytes) -> int:
    if not row.startswith(mark):
        return 0
    level = len(row) - len(row.lstrip(mark))
    return level if row[level : level + 1] in (b"", b" ", b"\t") else 0
