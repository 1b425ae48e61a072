"""Markdown, and Logseq's outlines in it: a heading owns its section, and a bullet what is deeper."""

import re

from ramet.crdt.format.page.syntax.layout import laid_out
from ramet.crdt.format.page.syntax.org import is_attached as is_planning_or_drawer
from ramet.crdt.format.page.syntax.quotes import split_lead
from ramet.crdt.format.page.syntax.shape import (
    BLANK_DEPTH,
    BULLET,
    LIST_ITEM,
    PROPERTY,
    PUNCTUATION,
    TEXT,
    TEXT_DEPTH,
    shape_of,
    width_of,
)
from ramet.crdt.format.page.syntax.text import INDENT_BYTES, SPACE, body_of, indent_of

_QUOTE, _HASH = b">#"
_LEAD_BYTES = INDENT_BYTES + b">"
_MAY_HAVE_DEPTH = frozenset(SPACE + b">#")
_FENCE_STARTS = b"`~$#"
_HEADING = re.compile(rb"#{1,6}(?![^ \t\r\xfd\xfe])")
_STANDS_ALONE = re.compile(rb"\||\[[^\]]+\]:(?: |$)|\[fn:[\w-]+\]|\[![\w-]+\]|#\+|[-=*_~^#+ ]+$")


def text_depth(row: bytes) -> int:
    if not row.strip(SPACE):
        return BLANK_DEPTH
    indent = indent_of(row)
    if row[len(indent)] != _QUOTE:
        return TEXT_DEPTH + width_of(indent) if indent else TEXT_DEPTH
    _, inner, text = split_lead(row)
    return TEXT_DEPTH + width_of(indent + inner) if text else BLANK_DEPTH


def depth(row: bytes) -> int:
    if not row:
        return BLANK_DEPTH
    if row[0] not in _MAY_HAVE_DEPTH:
        return TEXT_DEPTH
    heading = row[0] == _HASH and _HEADING.match(row)
    return heading.end() if heading else text_depth(row)


def is_owner(row: bytes) -> bool:
    return bool(LIST_ITEM.match(row.lstrip(_LEAD_BYTES)) or _HEADING.match(row))


def is_attached(row: bytes) -> bool:
    """Whether the row is a property, a planning line or part of a drawer."""
    if b":" not in row:
        return False
    body = body_of(row)[:200]
    if body.startswith(b"- "):
        return False
    return bool(b"::" in body and PROPERTY.match(body)) or is_planning_or_drawer(body)


def starts_prose(row: bytes) -> bool:
    # The first bytes settle it for most rows.
    if (body := body_of(row))[:1].isalpha():
        return not is_attached(row)
    if not body or body.startswith(b"|"):
        return False
    if body.startswith((b"- ", b"* ")) and body[2:3] not in _FENCE_STARTS:
        return True
    content = laid_out(body).content
    return shape_of(content).kind in (TEXT, BULLET) and content[:1] != b"|" and not is_attached(row)


def continues_prose(above: bytes, row: bytes) -> bool:
    """Whether only wrapping parts the row from the one above."""
    if (body := body_of(row))[:1].isalpha():
        return not (is_attached(row) or body_of(above).startswith(b">"))
    content, lead, _ = laid_out(body)
    return (
        shape_of(content).kind in (TEXT, PUNCTUATION)
        and not _STANDS_ALONE.match(content)
        and not is_attached(row)
        and lead.count(b">") == laid_out(body_of(above)).lead.count(b">")
    )
