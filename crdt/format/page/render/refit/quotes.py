"""Puts a new row into a quote, or takes it out, when another device did so with the rows around it."""

import re
from itertools import accumulate, pairwise, takewhile
from operator import xor

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.render.refit.sheet import Note, Sheet
from ramet.crdt.format.page.syntax.quotes import quote_depth, split_lead
from ramet.crdt.format.page.syntax.shape import HEADING, shape_of
from ramet.crdt.format.page.syntax.text import body_of, indent_of

_MARK = re.compile(rb"[ \t]*> ?")


def fit_quotes(sheet: Sheet, notes: list[Note]) -> None:
    if not notes:
        return
    by_row: dict[int, list[Note]] = {}
    for note in sorted(notes, key=lambda note: note.row):
        by_row.setdefault(note.row, []).append(note)
    # In a block of code, `>` is a prompt.
    is_fence = (body_of(row).startswith((b"```", b"~~~")) for row in sheet.rows)
    in_code = list(accumulate((each and at not in by_row for at, each in enumerate(is_fence)), xor))
    noted = [None, *(each[0] for row, each in by_row.items() if not in_code[row]), None]
    for above, below in pairwise(noted):
        gap = range(above.row + 1 if above else 0, below.row if below else len(sheet.rows))
        for index, note in _rows_to_fit(sheet, gap, above, below).items():
            writer = sheet.lines.writers[sheet.slots[index]]
            if (was := _depth_known_to(writer, by_row[note.row])) is not None:
                sheet.rows[index] = _requoted(sheet.rows[index], sheet.rows[note.row], was)


def _depth_known_to(writer: Change, notes: list[Note]) -> int | None:
    """The number of marks that the notes' row had for `writer`. None if no op changed that since."""
    seen = [note.change for note in notes if writer.saw(note.change)]
    later = (note for note in notes if not writer.saw(note.change) and all(map(note.change.saw, seen)))
    return next((note.number for note in later), None)


def _rows_to_fit(sheet: Sheet, gap: range, above: Note | None, below: Note | None) -> dict[int, Note]:
    """The new rows between two that changed, each with the note that it follows."""
    if above and below and (above.change, above.number) == (below.change, below.number):
        new = {index: above for index in gap if sheet.is_apart(index, above.change)}
        others = (index for index in gap if index not in new and split_lead(sheet.rows[index])[2])
        is_one_quote = all(_may_be_inside(sheet, above, sheet.rows[index]) for index in new)
        if is_one_quote and all(sheet.lines.writers[sheet.slots[at]] is above.change for at in others):
            return new
    return {
        index: note
        for note, rows in ((below, gap[::-1]), (above, gap))
        if note
        for index in _at_edge(sheet, note, rows)
    }


def _at_edge(sheet: Sheet, note: Note, rows: range) -> list[int]:
    """The new rows that go on with the note's paragraph, list or quote. `rows` lead away from it."""

    def goes_on(index: int) -> bool:
        row = sheet.rows[index]
        is_text = split_lead(row)[2] and not quote_depth(row) and shape_of(body_of(row)).kind != HEADING
        return _may_be_inside(sheet, note, row) and bool(note.number or is_text)

    new = list(takewhile(lambda index: sheet.is_apart(index, note.change) and goes_on(index), rows))
    if not any(goes_on(index) and split_lead(sheet.rows[index])[2] for index in rows[len(new) :][:1]):
        return new
    # The op left the rest of the block as it was, so only what is under the note's row goes along.
    level = len(split_lead(sheet.rows[note.row])[1])
    return list(takewhile(lambda at: at > note.row and len(split_lead(sheet.rows[at])[1]) > level, new))


def _may_be_inside(sheet: Sheet, note: Note, row: bytes) -> bool:
    """Whether the row has the marks that the note's had, and is in the list item that holds the quote."""
    return quote_depth(row) >= note.number and (not row or row.startswith(_outer_indent(sheet, note)))


def _outer_indent(sheet: Sheet, note: Note) -> bytes:
    row = sheet.rows[note.row]
    return indent_of(row) if quote_depth(row) else b""


def _requoted(row: bytes, model: bytes, was: int) -> bytes:
    """The row with as many marks added or removed as `model`, which had `was` of them."""
    if (added := quote_depth(model) - was) > 0:
        indent = indent_of(model)
        rest = row.removeprefix(indent)
        return indent + b"> " * (added - 1) + (b"> " if rest.strip() else b">") + rest
    rest = _MARK.sub(b"", row, -added) if added else body_of(row)
    return indent_of(row) + rest if rest else b""
