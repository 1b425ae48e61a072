"""Numbers a list through, after devices changed it apart."""

from ramet.crdt.format.page.render.refit.sheet import Note, Sheet
from ramet.crdt.format.page.syntax.lists import NUMBERED, list_items


def fit_numbers(sheet: Sheet, notes: list[Note]) -> None:
    lines, done = sheet.lines, set[int]()
    for note in reversed(notes):
        items = [] if note.row in done else list_items(sheet.rows, note.row, NUMBERED)
        done.update(members := set(items))
        writers = {lines.writers[head] for index in items for head in lines.heads(sheet.slots[index])}
        rivals = {other.change for other in notes if other.row in members} if members else set()
        if all(sheet.slots[index] for index in items) and any(map(note.change.concurrent, writers | rivals)):
            for number, index in enumerate(items, note.number):
                sheet.rows[index] = NUMBERED.sub(rb"\g<1>%d" % number, sheet.rows[index], 1)
