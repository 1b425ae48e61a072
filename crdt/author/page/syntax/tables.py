"""Tables: a cell belongs to its column."""

from collections.abc import Iterator
from typing import TypeAlias

from ramet.crdt.author.page.align import align, gaps
from ramet.crdt.format.page.syntax.layout import MAX_LAID_OUT, is_delimiter_row
from ramet.crdt.format.page.syntax.tables import TableRow, has_cells, lead_of
from ramet.crdt.format.page.syntax.text import BAR, SPACE

Columns: TypeAlias = list[tuple[int, int]]
"""The old and the new place of each column that a table kept."""


def is_row(row: bytes) -> bool:
    return len(row) <= MAX_LAID_OUT and has_cells(row)


def _has_first_pipe(row: bytes) -> bool:
    return row.startswith(b"|", len(lead_of(row)))


def _is_delimiter(row: bytes) -> bool:
    return is_delimiter_row(row.lstrip(b" \t>"))


def is_header(rows: list[bytes], index: int) -> bool:
    return is_row(rows[index]) and index + 1 < len(rows) and _is_delimiter(rows[index + 1])


def texts_of(row: bytes) -> list[bytes]:
    return [cell.strip(SPACE) for cell in TableRow.of(row).cells]


def kept_columns(old_header: bytes, new_header: bytes) -> Columns:
    """A column with another heading in the same place is the same column."""
    olds, news = texts_of(old_header), texts_of(new_header)
    pairs = align(olds, news)
    for left, right in list(gaps(pairs, range(len(olds)), range(len(news)))):
        gone, fresh = [i for i in left if olds[i] not in news], [j for j in right if news[j] not in olds]
        pairs += zip(gone, fresh, strict=False)
    return sorted(pairs)


def heading_rows(rows: list[bytes], indexes: list[int]) -> Iterator[int]:
    """The header and the delimiter row of each table that has one of the sorted `indexes`."""
    done = len(rows)
    for index in reversed(indexes):
        if index < done and BAR in rows[index]:
            done, is_bare = index, not _has_first_pipe(rows[index])
            while done and BAR in rows[done - 1] and (is_bare or _has_first_pipe(rows[done - 1])):
                done -= 1
            if index > done + 1 and _is_delimiter(rows[done + 1]):
                yield from (done, done + 1)
