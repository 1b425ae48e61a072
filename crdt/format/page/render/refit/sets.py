"""Chooses the Set steps that still count, and has each fit its rows."""

from itertools import chain, islice, product

from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import (
    BULLET_WAS,
    COLUMN_ADDED,
    COLUMN_REMOVED,
    LEVEL_IS,
    LEVEL_WAS,
    NUMBERED_FROM,
    QUOTE_WAS,
)
from ramet.crdt.format.page.render.refit.bullets import fit_bullets
from ramet.crdt.format.page.render.refit.columns import fit_columns
from ramet.crdt.format.page.render.refit.headings import fit_headings, fit_moved_headings
from ramet.crdt.format.page.render.refit.numbers import fit_numbers
from ramet.crdt.format.page.render.refit.quotes import fit_quotes
from ramet.crdt.format.page.render.refit.sheet import Note, Sheet

_FITTERS = (
    ((QUOTE_WAS,), fit_quotes),
    ((LEVEL_IS,), fit_moved_headings),
    ((LEVEL_WAS,), fit_headings),
    ((COLUMN_ADDED, COLUMN_REMOVED), fit_columns),
    ((BULLET_WAS,), fit_bullets),
    ((NUMBERED_FROM,), fit_numbers),
)
_MAX_HIDDEN = 200


def refit(lines: Lines, slots: list[int], rows: list[bytes]) -> Sheet | None:
    """A copy of the rows, fitted. None if no Set counts."""
    unsettled = set(lines.history.unsettled()) if lines.sets else set()
    sets = [each for each in lines.sets if each[0].by_structure and each[0] in unsettled] if unsettled else []
    if not sets:
        return None
    sheet, places = Sheet(lines, slots, rows.copy(), {}), {line: index for index, line in enumerate(slots)}
    for prefixes, fit in _FITTERS:
        notes = []
        for (change, line, key), prefix in product(sets, prefixes):
            number = key[len(prefix) :].partition(":")[0]
            # A list outlives the item that has its Set.
            later = (
                islice(lines.order.after(line), _MAX_HIDDEN) if prefix in (BULLET_WAS, NUMBERED_FROM) else ()
            )
            shown = next(
                (slot for slot in chain([lines.line_of(line)], later) if slot and slot in places), None
            )
            if key.startswith(prefix) and _is_count(number) and shown:
                notes.append(Note(change, places[shown], prefix, int(number), key))
        fit(sheet, notes)
    return sheet


def _is_count(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10
