"""Org's headings, and the planning lines and drawers that they own. Logseq has those two as well."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from ramet.crdt.format.page.syntax.shape import FIELD, HEADING, TEXT, Shape, shape_of
from ramet.crdt.format.page.syntax.text import SPACE

HEADLINE: Final = re.compile(rb"(\*+)(?:[ \t]|$)")
PLANNING: Final = re.compile(
    rb"(DEADLINE|SCHEDULED|CLOSED): *[<\[][^>\]]{1,80}[>\]](?:--[<\[][^>\]]{1,80}[>\]])?"
)
DRAWER: Final = re.compile(rb":([\w-]{1,60}):[ \t\r\xfd\xfe]*$")
DRAWER_KEY: Final = re.compile(rb"(:[^\s:]{1,60}:)[ \t]+[^\s\xfd\xfe]")
DEEPEST_HEADING: Final = 7

# A field's level says how close to its heading it must stay. What is inside a drawer cannot be parted.
_IN_LOGBOOK, _IN_PROPERTIES, _PLANNED, _INSIDE = range(3, 7)
_ENDS = {shape_of(each).plain for each in (b":END:", b":end:")}


def org_shape_of(body: bytes) -> Shape:
    shape = shape_of(body)
    if headline := HEADLINE.match(body):
        return Shape(HEADING, min(len(headline[1]), DEEPEST_HEADING), shape.plain)
    if level := _attachment(body):
        return Shape(FIELD, level, shape.plain)
    return Shape(TEXT, 0, shape.plain) if shape.kind == HEADING else shape


def drawers(shapes: Sequence[Shape]) -> Iterator[range]:
    """Each from its name through its `:END:`."""
    start = None
    for at, shape in enumerate(shapes):
        if shape.kind == HEADING:
            start = None
        elif shape.opens and not shape.marks:
            start = at
        elif start is not None and shape.plain in _ENDS:
            yield range(start, at + 1)
            start = None


def is_attached(body: bytes) -> bool:
    """Whether the row is a planning line or part of a drawer."""
    return _attachment(body) > 0


def planning_entries(body: bytes) -> list[re.Match[bytes]]:
    """The keywords of a planning line with their dates. Empty if the row has anything else."""
    if not PLANNING.match(body) or PLANNING.sub(b"", body).strip(SPACE):
        return []
    return list(PLANNING.finditer(body))


def _attachment(body: bytes) -> int:
    if not body.startswith((b":", b"CLO", b"DEA", b"SCH")):  # Most rows need meet no pattern.
        return 0
    if drawer := DRAWER.match(body):
        return {b"END": _INSIDE, b"PROPERTIES": _IN_PROPERTIES}.get(drawer[1].upper(), _IN_LOGBOOK)
    if DRAWER_KEY.match(body) or body.startswith(b"CLOCK: "):
        return _INSIDE
    return _PLANNED if PLANNING.match(body) else 0
