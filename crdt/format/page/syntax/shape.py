"""The little that merging knows about Markdown: what sort of line this is, and how deep it sits.

A shape outlives its text, so that a compacted page merges exactly as the full one does.
"""

import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Final, NamedTuple
from zlib import crc32

from ramet.crdt.format.page.syntax.text import COLON, SPACE, has_writing

BLANK, TEXT, BULLET, HEADING, FENCE, RULE, FIELD, PUNCTUATION = range(8)

# Levels of lines that are neither headings nor fences.
UNFILLED: Final = 1
"""A label with nothing after its colon."""
BARE: Final = 2
"""Bullets and nothing else."""
QUOTED: Final = 8
"""In a list in a quote. The width of the indentation after the quote marks is added."""

TEXT_DEPTH: Final = 10
BLANK_DEPTH: Final = 8

BULLET_MARK: Final = rb"(?:[-*+]|\d{1,9}[.)])"
STATUS: Final = rb"(?:\[[ -~]\]|TODO|DOING|DONE|LATER|NOW|WAITING|WAIT|CANCELL?ED|IN-PROGRESS)"
PROPERTY: Final = re.compile(rb"((?:- )?[^\s:]++::)(?:[ \t]+|$|(?=[\xfd\xfe]))")
LIST_ITEM: Final = re.compile(BULLET_MARK + rb"(?:[ \t]|$|(?=[\xfd\xfe]))")
ARMOUR: Final = re.compile(rb"-----(?:(BEGIN)|END) [A-Z0-9 ,/]{1,60}-----")
_TASK = re.compile(rb"(" + BULLET_MARK + rb" )?(" + STATUS + rb")(?: |$)")
_HEADING = re.compile(rb"#{1,6}(?:[ \t]|$)")
_FENCE = re.compile(
    rb"(?:" + BULLET_MARK + rb" )?(?:(`{3,})([^`]*)|(~{3,})(.*)|(\$\$)|(#\+)(?:(BEGIN)|END)_.*)", re.I | re.S
)
_LABEL = re.compile(rb"[^:]{1,60}+::?\**(?=[ \t]|$)")
_MARKS = frozenset(b"#`~$-*+0123456789")
"""A heading, fence, rule or bullet starts with one of these."""
_WORD = re.compile(rb"[\w\x80-\xf4]")


class Shape(NamedTuple):
    """All that the placing and fusing of lines may know about a text."""

    kind: int
    level: int = 0
    """A heading's level, the length of a fence's marker, or else UNFILLED, BARE or 0."""
    plain: int = 0
    """A checksum of the text without its task status."""
    label: int = 0
    """A checksum of the text up to its colon. For a fence: twice its first byte, +1 if it only opens."""
    marks: int = 0
    """Twice the number of quote marks, +1 for a table's row. Rule set 1 has neither this nor `opens`."""
    opens: int = 0
    """1 for a row that holds those after it, such as a callout's title or a drawer's name."""


class FoldedText(NamedTuple):
    """What compaction keeps of an ended text: enough to merge as before, but not its words."""

    indent: bytes
    digest: bytes
    shape: Shape


def digest_of(body: bytes) -> bytes:
    return blake2b(body, digest_size=6).digest()


def split_status(body: bytes) -> tuple[bytes, bytes]:
    """A task's box or word, if it has one, and the line without that."""
    task = _TASK.match(body)
    return (task[2], (task[1] or b"") + body[task.end() :]) if task else (b"", body)


def kind_of(body: bytes) -> int:
    if not (body := body.rstrip(SPACE)):
        return BLANK
    if body[0] in _MARKS:
        if _HEADING.match(body):
            return HEADING
        if _FENCE.fullmatch(body):
            return FENCE
        if body == b"---":
            return RULE
        if LIST_ITEM.match(body):
            return BULLET
    if COLON in body and PROPERTY.match(body):
        return FIELD
    return TEXT if _WORD.search(body) else PUNCTUATION


def shape_of(body: bytes) -> Shape:
    body = body.rstrip(SPACE)
    if (kind := kind_of(body)) == BLANK:
        return Shape(BLANK)
    text = split_status(body)[1].rstrip() or body
    plain = crc32(text)
    if kind == HEADING:
        return Shape(HEADING, len(body) - len(body.lstrip(b"#")), plain)
    if kind == FENCE and (fence := _FENCE.fullmatch(body)):
        marker = fence[1] or fence[3] or fence[5] or fence[6]
        only_opens = fence[2] or fence[4] or fence[7] or LIST_ITEM.match(body)
        return Shape(FENCE, len(marker), plain, 2 * marker[0] + bool(only_opens))
    if kind == RULE:
        return Shape(RULE, 0, plain)
    if label := _LABEL.match(text):
        return Shape(kind, UNFILLED if label.end() == len(text) else 0, plain, crc32(label[0]))
    return Shape(kind, 0 if has_writing(text) else BARE, plain)


def is_wordless(shape: Shape) -> bool:
    return shape.kind in (BLANK, RULE) or (shape.kind in (BULLET, PUNCTUATION) and shape.level == BARE)


def is_distinctive(shape: Shape) -> bool:
    """Whether the line is unusual enough that finding it elsewhere means that it moved.

    A fence or `collapsed:: true` is not: more likely one was deleted and another was added.
    """
    return not is_wordless(shape) and shape.kind not in (FENCE, FIELD, PUNCTUATION)


def depth_of(indent: bytes, shape: Shape) -> int:
    """A number that grows with nesting: headings are lowest, then blank lines, then text by its indent."""
    if shape.kind == BLANK:
        return BLANK_DEPTH
    if shape.kind == HEADING and not indent:
        return shape.level
    return TEXT_DEPTH + width_of(indent) + (quoted_width(shape) if shape.level > QUOTED else 0)


def quoted_width(shape: Shape) -> int:
    return 0 if shape.kind == FENCE else max(shape.level - QUOTED, 0)


def width_of(indent: bytes) -> int:
    return len(indent) + 3 * indent.count(b"\t")


def closes(shape: Shape, opener: Shape) -> bool:
    return shape.kind == FENCE and shape.label == opener.label & ~1 and shape.level >= opener.level


def fenced_blocks(shapes: Sequence[Shape]) -> list[range]:
    """Each from its opening fence through its closing one."""
    blocks, opener = [], None
    for index, shape in enumerate(shapes):
        if shape.kind != FENCE:
            continue
        if opener is None:
            opener = index
        elif closes(shape, shapes[opener]):
            blocks.append(range(opener, index + 1))
            opener = None
    return blocks


def front_matter_size(shapes: Sequence[Shape]) -> int:
    """How many of a page's first lines are front matter, with both its rules."""
    if not shapes or shapes[0].kind != RULE:
        return 0
    return next((index + 1 for index in range(1, len(shapes)) if shapes[index].kind == RULE), 0)
