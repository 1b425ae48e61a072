"""Parts a row's content from its layout: quote marks, levels, bullets, numbers, padding and spacing."""

import re
from typing import Final, NamedTuple
from zlib import crc32

from ramet.crdt.format.page.syntax.text import BAR

MAX_LAID_OUT: Final = 20_000
"""A longer row is all content."""

_MAY_HAVE_LAYOUT = re.compile(
    rb"[>|]|#{2,6} |\*{1,20} |\+ |\d{1,3}[.)] |:?--+:?\||(?:- )?[^\s:]{1,60}+::?[ \t]{2}"
)
_QUOTE = re.compile(rb">[> \t]*")
_NUMBER = re.compile(rb"(\d{1,3})[.)]( +)")
_LEVEL = re.compile(rb"(#+|\*+|\+) ")
_KEY = re.compile(rb"(?:- )?[^\s:]{1,60}::?([ \t]{2,})")
PIPE: Final = re.compile(rb"\|(?<!\\\|)")
_DELIMITER_ROW = re.compile(rb"[-|:+ \t]+")
_BARE_DELIMITER_ROW = re.compile(rb":?--++:? *+\|[-|: ]*")
_BARE_PADDING = re.compile(rb"(?<=\|)  ++|(?<! )  ++(?=\|)")
_BARE_DASHES = re.compile(rb"--+|  +")
_DASHES = re.compile(rb"-+|[^-]")


class Laid(NamedTuple):
    """A row as its content, and the layout that makes the row of it."""

    content: bytes
    lead: bytes
    """The quote marks before the content."""
    marks: dict[int, bytes]
    """What the row has in place of the content's byte at each offset."""

    def row(self) -> bytes:
        parts, done = [self.lead], 0
        for offset, text in sorted(self.marks.items()):
            parts += self.content[done:offset], text
            done = offset + 1
        return b"".join(parts) + self.content[done:]


def may_have_layout(body: bytes) -> bool:
    if len(body) > MAX_LAID_OUT:
        return False
    return _MAY_HAVE_LAYOUT.match(body) is not None or (BAR in body and b" |" in body)


def laid_out(body: bytes) -> Laid:
    if not may_have_layout(body):
        return Laid(body, b"", {})
    lead = quote[0] if (quote := _QUOTE.match(body)) else b""
    body = body[len(lead) :]
    if body.startswith(b"|"):
        return _table_row(body, lead)
    if found := _NUMBER.match(body):
        content = b"1" + body[found.end(1) : found.start(2)] + b" " + body[found.end() :]
        return Laid(content, lead, {0: found[1], 2: found[2]})
    if found := _LEVEL.match(body):
        return Laid((b"#" if body.startswith(b"#") else b"-") + body[found.end(1) :], lead, {0: found[1]})
    if found := _KEY.match(body):
        return Laid(body[: found.start(1)] + b" " + body[found.end() :], lead, {found.start(1): found[1]})
    return _bare_table_row(body, lead)


def content_of(body: bytes) -> bytes:
    return laid_out(body).content if may_have_layout(body) else body


def without_layout(body: bytes) -> bytes:
    """Equal for rows that differ only in numbers and spacing. Quote marks and a heading's level count."""
    if not may_have_layout(body):
        return body
    content, lead, _ = laid_out(body)
    return body if _LEVEL.match(body, len(lead)) else b">" * lead.count(b">") + content


def cells_of(body: bytes) -> list[bytes]:
    """What stands between the pipes of a table's row, and after the last."""
    return PIPE.split(body)[1:]


def column_name(heading: bytes) -> str:
    """A checksum of the text of a column's heading, or nothing if it has none."""
    text = heading.strip(b" \t")
    return f"{crc32(text):08x}" if text else ""


def is_delimiter_row(body: bytes) -> bool:
    pattern = _DELIMITER_ROW if body.startswith(b"|") else _BARE_DELIMITER_ROW
    return b"-" in body and pattern.fullmatch(body) is not None


def _bare_table_row(body: bytes, lead: bytes) -> Laid:
    """A row with no pipe at its start. Its content has one space for a run of them beside a pipe."""
    if BAR not in body:
        return Laid(body, lead, {})
    content, marks, done = bytearray(), {}, 0
    for run in (_BARE_DASHES if is_delimiter_row(body) else _BARE_PADDING).finditer(body):
        content += body[done : run.start() + 1]
        marks[len(content) - 1], done = run[0], run.end()
    return Laid(bytes(content + body[done:]), lead, marks)


def _table_row(body: bytes, lead: bytes) -> Laid:
    """Its content has one space on each side of a cell's text, and one dash for a run of them."""
    content, marks = bytearray(b"|"), {}
    *cells, rest = cells_of(body)
    is_delimiter = is_delimiter_row(body)
    for cell in cells:
        text = cell.strip(b" \t")
        start = cell.index(text) if text else len(cell)
        marks[len(content)] = cell[:start]
        content += b" "
        if is_delimiter:
            for run in _DASHES.findall(text):
                marks[len(content)] = run
                content += run[:1]
        else:
            content += text
        if text:
            marks[len(content)] = cell[start + len(text) :]
            content += b" "
        content += b"|"
    return Laid(bytes(content + rest), lead, marks)
