"""The shape that an op gives a text. Under rule set 2, it holds what each syntax knows of the text."""

import re

from ramet.crdt.format.page.ops.payload import ORG
from ramet.crdt.format.page.syntax.layout import without_layout
from ramet.crdt.format.page.syntax.org import org_shape_of
from ramet.crdt.format.page.syntax.quotes import CALLOUT, quoted_shape, split_lead
from ramet.crdt.format.page.syntax.shape import ARMOUR, FENCE, PUNCTUATION, RULE, TEXT, Shape, shape_of
from ramet.crdt.format.page.syntax.titles import title_level

_OPENER = re.compile(
    rb"(?::(?!END:)[\w-]{1,60}:|<\w[^<>]{0,200}(?<!/)>)\s*$|:::+ ?[\w{]|!!! |\\begin\{|\.\. [\w-]{1,60}::",
    re.I,
)
"""A drawer, an HTML tag, a directive of MyST, MkDocs or reStructuredText, or a LaTeX environment."""


def shape_in(body: bytes, syntax: int | None) -> Shape:
    """The shape that an op of this syntax gives a text. Rule set 1 has no syntax."""
    shape = org_shape_of(body) if syntax == ORG else shape_of(body)
    if syntax is None:
        return shape
    if body == b"+++":
        return Shape(RULE, 0, shape.plain)
    if armour := ARMOUR.fullmatch(body):
        return Shape(FENCE, 5, shape.plain, 2 * body[0] + bool(armour[1]))
    if shape.kind in (TEXT, PUNCTUATION) and (level := title_level(body)):
        return shape._replace(level=level)
    if body and body[0] in b">|:<!\\.":
        shape = _in_block(body, shape)
    content = without_layout(body)
    return shape if content == body else shape._replace(plain=shape_of(content).plain)


def _in_block(body: bytes, shape: Shape) -> Shape:
    quotes, _, text = split_lead(body)
    kind, level, plain, label, _, _ = quoted_shape(body, shape) if quotes else shape
    opens = (CALLOUT if quotes else _OPENER).match(body) is not None
    return Shape(kind, level, plain, label, 2 * quotes.count(b">") + text.startswith(b"|"), int(opens))
