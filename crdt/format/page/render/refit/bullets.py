"""Gives a new item the mark that another device gave its list. The old one would start a new list."""

from itertools import takewhile

from ramet.crdt.format.page.render.refit.sheet import Note, Sheet
from ramet.crdt.format.page.syntax.lists import ITEM, list_items
from ramet.crdt.format.page.syntax.text import SPACE, indent_of

_BULLETS = frozenset(b"-*+")


def fit_bullets(sheet: Sheet, notes: list[Note]) -> None:
    for note in notes:
        own = ITEM.match(sheet.rows[note.row])
        for index in list_items(sheet.rows, note.row, ITEM):
            row = sheet.rows[index]
            found = ITEM.match(row)
            if own and found and found[2][-1] == note.number and sheet.is_apart(index, note.change):
                sheet.rows[index] = own[0] + row[found.end() :]
            if own and note.number in _BULLETS and own[2][:1].isdigit():
                _indent_new_children(sheet, note, index)


def _indent_new_children(sheet: Sheet, note: Note, item: int) -> None:
    """A number is wider than a bullet, and a row is in the item only if it starts under the item's text."""
    rows, indent = sheet.rows, indent_of(sheet.rows[item])
    written = (at for at in range(item + 1, len(rows)) if rows[at].strip(SPACE))
    under = list(takewhile(lambda at: rows[at].startswith(indent + b" "), written))
    if (mark := ITEM.match(rows[item])) and under and all(sheet.is_apart(at, note.change) for at in under):
        lacking = b" " * (mark.end() + 1 - len(indent_of(rows[under[0]])))
        for at in under:
            rows[at] = indent + lacking + rows[at][len(indent) :]
