"""The text that a note has once a review item is settled with one wording."""

from ramet.crdt.author.page.align import align, gaps
from ramet.crdt.errors import RametError
from ramet.crdt.format.page.syntax.text import SPACE, body_of, indent_of, join, readable, split
from ramet.crdt.format.page.syntax.values import header_size
from ramet.daemon.notes.status.review_items import Item


def with_wording(text: bytes, item: Item, number: int) -> bytes:
    """`number` counts from 1 through the wordings that are shown, and then those that were lost."""
    wording = [*item.shown, *item.lost][number - 1].encode()
    if number <= len(item.shown) and (len(item.shown) == 1 or not item.line):
        return text
    rows, style = split(text)
    span = _rows_of(rows, item)
    if number <= len(item.shown):
        start = span.start + len(_shown_rows(item.shown[: number - 1]))
        rows[span.start : span.stop] = rows[start : start + wording.count(b"\n") + 1]
        return join(rows, style)
    # A lost value may span lines. Those that follow the first have their own indentation.
    first, *nested = wording.split(b"\n")
    if indent_of(first):
        first, nested = body_of(rows[span.start]).partition(b":")[0] + b":", [first, *nested]
    rows[span.start : _end_of_value(rows, span)] = [indent_of(rows[span.start]) + first, *nested]
    return join(rows, style)


def with_own_text(text: bytes, item: Item, own: bytes) -> bytes:
    """`own` takes the place of the item's lines, at their indentation. If it is empty, they are removed."""
    rows, style = split(text)
    span = _rows_of(rows, item)
    rows[span.start : span.stop] = [indent_of(rows[span.start]) + line for line in own.splitlines()]
    return join(rows, style)


def with_lines_back(text: bytes, source: bytes, replacements: dict[str, list[bytes]]) -> bytes:
    """Lines of `source` that `text` lacks go back among their old neighbours, as `replacements` has them."""
    (rows, style), (old, _) = split(text), split(source)
    returning = []
    for gone, here in gaps(align(old, rows), range(len(old)), range(len(rows))):
        lines = [line for at in gone for line in replacements.pop(readable(old[at].rstrip(b"\r")), [])]
        returning.append((here.stop, lines))
    for at, lines in reversed(returning):
        rows[at:at] = lines
    return join(rows + [line for lines in replacements.values() for line in lines], style)


def _shown_rows(wordings: list[str]) -> list[str]:
    """A wording may span lines, as an armoured block does."""
    return [row.lstrip(" \t") for wording in wordings for row in wording.split("\n")]


def _rows_of(rows: list[bytes], item: Item) -> range:
    span = range(item.line - 1, item.line - 1 + len(shown := _shown_rows(item.shown)))
    if not item.line or [readable(body_of(row)) for row in rows[span.start : span.stop]] != shown:
        raise RametError("those lines are not in this note; edit them where they are, and dismiss the item")
    return span


def _end_of_value(rows: list[bytes], span: range) -> int:
    """In front matter, the rows that are nested under a key are part of its value."""
    end, indent, header_end = span.stop, indent_of(rows[span.start]), header_size(rows) - 1
    while end < header_end and rows[end].strip(SPACE):
        if len(indent_of(rows[end])) <= len(indent) and not rows[end].startswith(indent + b"- "):
            break
        end += 1
    return end
