"""The shape that an op gives a text. Under rule set 2, it holds what each syntax knows of the text."""

from ramet.crdt.format.page.ops.payload import ORG
from ramet.crdt.format.page.syntax.layout import without_layout
from ramet.crdt.format.page.syntax.org import org_shape_of
from ramet.crdt.format.page.syntax.quotes import quoted_shape
from ramet.crdt.format.page.syntax.shape import ARMOUR, FENCE, PUNCTUATION, RULE, TEXT, Shape, shape_of
from ramet.crdt.format.page.syntax.titles import title_level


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
    if body.startswith(b">"):
        shape = quoted_shape(body, shape)
    content = without_layout(body)
    return shape if content == body else shape._replace(plain=shape_of(content).plain)
