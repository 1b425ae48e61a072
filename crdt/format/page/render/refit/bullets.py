"""Gives a new item the mark that another device gave its list. The old one would start a new list."""

from ramet.crdt.format.page.render.refit.sheet import Note, Sheet
from ramet.crdt.format.page.syntax.lists import ITEM, list_items


def fit_bullets(sheet: Sheet, notes: list[Note]) -> None:
    for note in notes:
        own = ITEM.match(sheet.rows[note.row])
        for index in list_items(sheet.rows, note.row, ITEM):
            row = sheet.rows[index]
            found = ITEM.match(row)
            if own and found and found[2][-1] == note.number and sheet.is_apart(index, note.change):
                sheet.rows[index] = own[0] + row[found.end() :]
