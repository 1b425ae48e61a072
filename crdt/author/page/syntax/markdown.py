"""Markdown, and Logseq's outlines in it: a heading owns its section, and a bullet what is deeper."""

import re

from ramet.crdt.format.page.syntax.layout import content_of, laid_out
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
    kind_of,
    width_of,
)
from ramet.crdt.format.page.syntax.text import COLON, QUOTE, SPACE, body_of

_HASH = ord("#")
_MAY_HAVE_DEPTH = frozenset(SPACE + b">#")
_FENCE_STARTS = b"`~$#"
_HEADING = re.compile(rb"#{1,6}(?![^ \t\r\xfd\xfe])")
_OWNER = re.compile(rb"[ \t>]*+%b|%b" % (LIST_ITEM.pattern, _HEADING.pattern))
_STANDS_ALONE = re.compile(rb"\||\[[^\]]+\]:(?: |$)|\[fn:[\w-]+\]|\[![\w-]+\]|#\+|[-=*_~^#+ ]+$")


def text_depth(row: bytes) -> int:
    if not row.strip(SPACE):
        return BLANK_DEPTH
    body = body_of(row)
    indent = row[: -len(body)]
    if body[0] != QUOTE:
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
    return _OWNER.match(row) is not None


def is_attached(row: bytes) -> bool:
    """Whether the row is a property, a planning line or part of a drawer."""
    if COLON not in row:
        return False
    body = body_of(row)[:200]
    return body[:2] != b"- " and (is_planning_or_drawer(body) or PROPERTY.match(body) is not None)


def starts_prose(row: bytes) -> bool:
    # The first bytes settle it for most rows.
    if (body := body_of(row))[:1].isalpha():
        return not is_attached(row)
    if not body or body.startswith(b"|"):
        return False
    if body.startswith((b"- ", b"* ")) and body[2:3] not in _FENCE_STARTS:
        return True
    if is_attached(row):
        return False
    content = content_of(body)
    return kind_of(content) in (TEXT, BULLET) and content[:1] != b"|"


def continues_prose(above: bytes, row: bytes) -> bool:
    """Whether only wrapping parts the row from the one above."""
    if is_attached(row):
        return False
    body = body_of(row)
    if (QUOTE in row or QUOTE in above) and _quotes(body) != _quotes(body_of(above)):
        return False
    if body[:1].isalpha():
        return True
    content = content_of(body)
    return kind_of(content) in (TEXT, PUNCTUATION) and not _STANDS_ALONE.match(content)


def _quotes(body: bytes) -> int:
    return laid_out(body).lead.count(b">") if body[:1] == b">" else 0
