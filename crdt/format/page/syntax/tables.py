"""The cells of a table's row, with or without its outer pipes, and also in a quote or a bullet."""

import re
from typing import NamedTuple

from ramet.crdt.format.page.syntax.layout import PIPE
from ramet.crdt.format.page.syntax.text import SPACE

_LEAD = re.compile(rb"[ \t>]*(?:[-*+] (?=\|))?")


def lead_of(row: bytes) -> bytes:
    """The indentation, quote marks and bullet before the table."""
    found = _LEAD.match(row)
    return found[0] if found else b""


def has_cells(row: bytes) -> bool:
    return PIPE.search(row) is not None


class TableRow(NamedTuple):
    lead: bytes
    has_first_pipe: bool
    cells: list[bytes]
    """Spaced as if the row had both outer pipes."""
    end: bytes
    """The last pipe, if the row has one, and the spaces after it."""

    @classmethod
    def of(cls, row: bytes) -> "TableRow":
        lead, text = lead_of(row), row.rstrip(SPACE)
        first, *cells = PIPE.split(text[len(lead) :])
        cells, end = [b" " + first, *cells] if first else cells, row[len(text) :]
        if cells and cells[-1]:
            return cls(lead, not first, [*cells[:-1], cells[-1] + b" "], end)
        return cls(lead, not first, cells[:-1], b"|" + end)

    def row(self) -> bytes:
        """An empty cell at either end needs its outer pipe, and so does a single cell."""
        text, is_single = b"|".join(self.cells), len(self.cells) < 2
        text = b"|" + text if self.has_first_pipe or is_single or not self.cells[0].strip() else text.lstrip()
        if not self.end.startswith(b"|"):
            text = text + b"|" if is_single or not self.cells[-1].strip() else text.rstrip()
        return self.lead + text + self.end
