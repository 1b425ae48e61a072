"""Org: a heading owns its planning line, its drawers, its text and the headings with more stars."""

from collections.abc import Iterator

from ramet.crdt.author.page.syntax import markdown
from ramet.crdt.format.page.syntax.org import DEEPEST_HEADING, DRAWER, HEADLINE, is_attached
from ramet.crdt.format.page.syntax.shape import LIST_ITEM
from ramet.crdt.format.page.syntax.text import body_of

_MAX_DRAWER = 100


def depth(row: bytes) -> int:
    headline = HEADLINE.match(row)
    return min(len(headline[1]), DEEPEST_HEADING) if headline else markdown.text_depth(row)


def is_owner(row: bytes) -> bool:
    return bool(HEADLINE.match(row) or LIST_ITEM.match(body_of(row)))


def starts_prose(row: bytes) -> bool:
    return not HEADLINE.match(row) and markdown.starts_prose(row)


def continues_prose(above: bytes, row: bytes) -> bool:
    return not HEADLINE.match(row) and markdown.continues_prose(above, row)


def drawer_ends(rows: list[bytes], index: int) -> Iterator[int]:
    """The rows that open and close the drawer which the row is in."""
    if DRAWER.match(body_of(rows[index])):
        return
    for step, stop in (-1, max(index - _MAX_DRAWER, -1)), (1, min(index + _MAX_DRAWER, len(rows))):
        for at in range(index, stop, step):
            body = body_of(rows[at])
            if drawer := DRAWER.match(body):
                if (drawer[1].upper() == b"END") == (step > 0):
                    yield at
                break
            if not is_attached(body):
                break
