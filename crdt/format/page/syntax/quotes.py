"""Lists in quotes and callouts, whose indentation comes after the quote marks."""

import re
from typing import Final

from ramet.crdt.format.page.syntax.shape import BULLET, LIST_ITEM, QUOTED, Shape, width_of

CALLOUT: Final = re.compile(rb"[ \t]*(?:> ?)+\[![\w-]+\]")
_LEAD = re.compile(rb"((?:[ \t]*+> ?)*+)([ \t]*+)")


def split_lead(row: bytes) -> tuple[bytes, bytes, bytes]:
    """A row's quote marks with the space after them, the indentation after that, and its text."""
    found = _LEAD.match(row)
    assert found
    return found[1], found[2], row[found.end() :]


def quote_depth(row: bytes) -> int:
    return split_lead(row)[0].count(b">")


def quoted_shape(body: bytes, shape: Shape) -> Shape:
    """The shape of a quoted body, which says how deep it is in a list."""
    _, indent, text = split_lead(body)
    is_item = LIST_ITEM.match(text)
    if not (is_item or (indent and text)):
        return shape
    return shape._replace(kind=BULLET if is_item else shape.kind, level=QUOTED + width_of(indent))
