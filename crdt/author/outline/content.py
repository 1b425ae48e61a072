"""The text and properties of a block, and the properties of a page, as they lie in rows."""

import contextlib
import json
import re

from ramet.crdt.author.outline.blocks import Block, Cell
from ramet.crdt.author.page.parts import match
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.errors import RametError
from ramet.crdt.format.page.syntax.shape import FENCE, FIELD, fenced_blocks, shape_of
from ramet.crdt.format.page.syntax.text import SPACE, body_of, indent_of, readable
from ramet.crdt.format.page.syntax.values import BODY, YAML, field_of, header_size

_KEY = re.compile(r"\w[\w./-]*")
_PLAIN_YAML = re.compile(r"\w[\w ./+-]*(?<! )")


def preamble_size(rows: list[bytes]) -> int:
    """How many of the first rows hold the page's properties."""
    is_property = (not indent_of(row) and shape_of(row).kind == FIELD for row in rows)
    return header_size(rows) or next((at for at, found in enumerate(is_property) if not found), len(rows))


def _margin(block: Block) -> bytes:
    return block.indent + b" " * len(block.bullet)


def _property_rows(block: Block) -> list[int]:
    if len(block.cells) == 1 or not any(b"::" in cell.text for cell in block.cells):
        return []
    shapes = [shape_of(body_of(cell.text)) for cell in block.cells]
    code = {at for fenced in fenced_blocks(shapes) for at in fenced}
    return [at for at, shape in enumerate(shapes) if at and shape.kind == FIELD and at not in code]


def text_of(block: Block) -> str:
    first = body_of(block.cells[0].text)[len(block.bullet) :]
    if len(block.cells) == 1:
        return readable(first)
    margin, hidden = _margin(block), set(_property_rows(block))
    rest = (cell.text for at, cell in enumerate(block.cells) if at and at not in hidden)
    rows = [row[len(margin) :] if row.startswith(margin) else body_of(row) for row in rest]
    return readable(b"\n".join([first, *rows]))


def rows_for(text: str, indent: bytes, bullet: bytes) -> list[bytes]:
    first, *rest = _encoded(text).replace(b"\r\n", b"\n").rstrip(b"\n").split(b"\n")
    margin = indent + b" " * len(bullet)
    return [indent + (bullet + first if first else bullet.rstrip()), *(margin + row for row in rest)]


def set_text(block: Block, text: str, bullet: bytes) -> None:
    """The first row stays the same line, so the block keeps its id."""
    if text == text_of(block) and bullet == block.bullet:
        return
    hidden, cells = _property_rows(block), block.cells
    first, *rows = rows_for(text, block.indent, bullet)
    olds = [cell for at, cell in enumerate(cells) if at and at not in hidden]
    found = match([cell.text for cell in olds], rows)
    rest = [
        Cell(row) if at == NEW else olds[at]._replace(text=row, moved=olds[at].moved or index in found.moved)
        for index, (row, at) in enumerate(zip(rows, found.source, strict=True))
    ]
    margin = block.indent + b" " * len(bullet)
    properties = [cells[at]._replace(text=margin + body_of(cells[at].text)) for at in hidden]
    trailing = (hidden and hidden[0] > 1) or shape_of(body_of(first)).kind == FENCE
    block.cells = [cells[0]._replace(text=first), *(rest + properties if trailing else properties + rest)]


def _entries(block: Block, is_root: bool) -> dict[str, range]:
    """The rows of each property. A key in front matter also has the rows nested under it."""
    rows = [cell.text for cell in block.cells]
    in_header = is_root and header_size(rows) > 0
    dialect = YAML if in_header else BODY
    candidates = range(in_header, len(rows) - in_header) if is_root else _property_rows(block)
    entries: dict[str, range] = {}
    key = None
    for at in candidates:
        if not (in_header and indent_of(rows[at])) and (field := field_of(body_of(rows[at]), dialect)):
            key = readable(field.key.rstrip(b":"))
            entries[key] = range(at, at + 1)
        elif key is not None and rows[at].startswith((b" ", b"\t", b"- ")):
            entries[key] = range(entries[key].start, at + 1)
    return entries


def properties_of(block: Block, is_root: bool = False) -> dict[str, str]:
    if not (is_root or _property_rows(block)):
        return {}
    properties = {}
    for key, rows in _entries(block, is_root).items():
        first, *nested = (cell.text for cell in block.cells[rows.start : rows.stop])
        field = field_of(body_of(first), YAML if is_root else BODY)
        assert field is not None
        value = readable(b"\n".join([field.value, *nested]).strip(b"\n"))
        if not field.key.endswith(b"::") and value.startswith('"'):
            with contextlib.suppress(ValueError):
                value = json.loads(value).encode(errors="replace").decode()
        properties[key] = value
    return properties


def set_property(block: Block, key: str, value: str | None, is_root: bool) -> None:
    entries, cells = _entries(block, is_root), block.cells
    if key not in entries and not _KEY.fullmatch(key):
        raise RametError(f"{key[:80]!r} cannot be a property's key; use letters, digits, '-' and '_'")
    if value is not None and ("\n" in value or "\r" in value):
        raise RametError("a property's value must be one line; put longer text in a block")
    in_header = is_root and header_size([cell.text for cell in cells]) > 0
    if is_root:
        end = len(cells) - in_header
    else:
        opens_code = shape_of(body_of(cells[0].text)).kind == FENCE
        end = max((rows.stop for rows in entries.values()), default=len(cells) if opens_code else 1)
    rows = entries.get(key, range(end, end))
    if value is None:
        del cells[rows.start : rows.stop]
        return
    if in_header:
        row = f"{key}: {value if _PLAIN_YAML.fullmatch(value) else json.dumps(value, ensure_ascii=False)}"
    else:
        row = f"{key}:: {value}"
    text = (b"" if is_root else _margin(block)) + _encoded(row).rstrip(SPACE)
    if is_root and not cells and not block.gap and block.children:
        block.gap.append(Cell(b""))
    cells[rows.start : rows.stop] = [cells[rows.start]._replace(text=text) if rows else Cell(text)]


def _encoded(text: str) -> bytes:
    if "\0" in text:
        raise RametError("a page cannot hold a NUL character; leave it out")
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise RametError("the text is not valid Unicode; convert it to UTF-8") from None
