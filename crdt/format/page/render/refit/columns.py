"""Keeps each cell of a new row under its heading, when another device added, moved or removed columns."""

from collections import Counter

from ramet.crdt.format.page.ops.payload import COLUMN_ADDED
from ramet.crdt.format.page.render.refit.sheet import Note, Sheet
from ramet.crdt.format.page.syntax.layout import column_name, is_delimiter_row
from ramet.crdt.format.page.syntax.tables import TableRow, has_cells
from ramet.crdt.format.page.syntax.text import SPACE


def fit_columns(sheet: Sheet, notes: list[Note]) -> None:
    tables: dict[int, list[Note]] = {}
    for note in notes:
        tables.setdefault(note.row, []).append(note)
    for top, changes in tables.items():
        header = TableRow.of(sheet.rows[top]).cells
        places = _places_of_added(header, [note for note in changes if note.prefix == COLUMN_ADDED])
        index = top
        while (index := index + 1) < len(sheet.rows) and has_cells(sheet.rows[index]):
            missed = [note for note in changes if sheet.is_apart(index, note.change)]
            parts = TableRow.of(row := sheet.rows[index])
            cells = parts.cells
            removed = {note.number: _name(note) for note in missed if note.prefix != COLUMN_ADDED}
            kept = [cell for column, cell in enumerate(cells) if column not in removed]
            moved = {removed[column]: cell for column, cell in enumerate(cells) if removed.get(column)}
            for place, name in sorted(
                {places[note]: _name(note) for note in missed if note in places}.items()
            ):
                kept.insert(place, moved.get(name, b" " * len(b"".join(header[place : place + 1]))))
            if index == top + 1 and not parts.has_first_pipe and len(cells) != len(header):
                # Without outer pipes, the delimiter rows of two new columns read as one change.
                fitted = [*(cells[:-1] + [b"--"] * len(header))[: len(header) - 1], cells[-1]]
                if is_delimiter_row(row.lstrip(b" \t>")):
                    sheet.rows[index] = parts._replace(cells=fitted).row()
            elif missed and len(kept) == len(header):
                sheet.rows[index] = parts._replace(cells=kept).row()
                if any(cell.strip(SPACE) for cell in Counter(cells) - Counter(kept)):
                    sheet.lost[index] = row


def _name(note: Note) -> str:
    return note.key.partition(":")[2]


def _places_of_added(header: list[bytes], notes: list[Note]) -> dict[Note, int]:
    """Each new column is found by its heading, since other new ones may have pushed it along."""
    names = list(map(column_name, header))
    places = {}
    for note in notes:
        name = _name(note)
        places[note] = names.index(name) if name and names.count(name) == 1 else note.number
    return places
