"""Puts a new row into a quote, or takes it out, when another device did so with the rows around it."""

import re
from itertools import accumulate, pairwise, takewhile
from operator import xor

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
    noted = [None, *(each[-1] for row, each in by_row.items() if not in_code[row]), None]
    for above, below in pairwise(noted):
        gap = range(above.row + 1 if above else 0, below.row if below else len(sheet.rows))
        for index, note in _rows_to_fit(sheet, gap, above, below).items():
            writer = sheet.lines.writers[sheet.slots[index]]
            if not any(writer.saw(each.change) for each in by_row[note.row]):
                sheet.rows[index] = _requoted(sheet.rows[index], sheet.rows[note.row], note.number)


def _rows_to_fit(sheet: Sheet, gap: range, above: Note | None, below: Note | None) -> dict[int, Note]:
    """The new rows between two that changed, each with the note that it follows."""
    if above and below and (above.change, above.number) == (below.change, below.number):
        new = {index: above for index in gap if sheet.is_apart(index, above.change)}
        others = (index for index in gap if index not in new and split_lead(sheet.rows[index])[2])
        is_one_quote = all(quote_depth(sheet.rows[index]) >= above.number for index in new)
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
        if note.number:
            return quote_depth(row) >= note.number
        return bool(split_lead(row)[2]) and not quote_depth(row) and shape_of(body_of(row)).kind != HEADING

    new = list(takewhile(lambda index: sheet.is_apart(index, note.change) and goes_on(index), rows))
    if not any(goes_on(index) and split_lead(sheet.rows[index])[2] for index in rows[len(new) :][:1]):
        return new
    # The op left the rest of the block as it was, so only what is under the note's row goes along.
    level = len(split_lead(sheet.rows[note.row])[1])
    return list(takewhile(lambda at: at > note.row and len(split_lead(sheet.rows[at])[1]) > level, new))


def _requoted(row: bytes, model: bytes, was: int) -> bytes:
    """The row with as many marks added or removed as `model`, which had `was` of them."""
    if (added := quote_depth(model) - was) > 0:
        indent = indent_of(model)
        rest = row.removeprefix(indent)
        return indent + b"> " * (added - 1) + (b"> " if rest.strip() else b">") + rest
    rest = _MARK.sub(b"", row, -added) if added else body_of(row)
    return indent_of(row) + rest if rest else b""
