"""Headings that have no `#`: an underlined row in Markdown or reStructuredText, and AsciiDoc's `== Title`."""

import re
from collections.abc import Iterator, Sequence

from ramet.crdt.format.page.syntax.shape import BARE, PUNCTUATION, QUOTED, RULE, TEXT, Shape

_MARKED = re.compile(rb"(={2,5}) \S")
_UNDERLINE = re.compile(rb"([-=^])\1{2,}[ \t\r\xfd\xfe]*")
_UNDERLINES = b"=-^"


def title_level(body: bytes) -> int:
    """The level for the shape of such a title or underline: its depth plus BARE. For any other text, 0."""
    if marked := _MARKED.match(body):
        return BARE + len(marked[1])
    return BARE + 1 + _UNDERLINES.index(body[0]) if _UNDERLINE.fullmatch(body) else 0


def titles(shapes: Sequence[Shape]) -> Iterator[tuple[int, int, int]]:
    """The first row, the last row and the depth of each such heading in a run."""
    for at, shape in enumerate(shapes):
        depth = 2 if shape.kind == RULE else shape.level - BARE if BARE < shape.level < QUOTED else 0
        if depth and shape.kind == TEXT:
            yield at, at, depth
        elif depth and shape.kind in (RULE, PUNCTUATION) and at and shapes[at - 1].kind == TEXT:
            yield at - 1, at, depth
