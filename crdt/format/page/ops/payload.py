"""The op that one save of a page becomes. docs/page-format.md defines it."""

from hashlib import blake2b
from math import inf
from typing import Any, Final, NamedTuple, TypeAlias

from ramet.crdt.clock import Dot
from ramet.crdt.format.page.syntax.shape import FoldedText, Shape
from ramet.crdt.format.page.syntax.text import INDENT_BYTES, MAX_PAGE_LINES, Style, split

Payload: TypeAlias = Any
"""The bytes of a first text, or `[tags of the ops seen, step, ...]`."""
Step: TypeAlias = list[Any]
Refs: TypeAlias = list[Any]
"""Versions of lines, as flat triples: an op's tag, the index of a text in that op, and a count."""

INSERT: Final = 0  # anchor, lines, mode, slide offset, [index, *folded text]...
EDIT: Final = 1  # versions replaced, body or folded text, hunks against each of them
DELETE: Final = 2  # versions
MOVE: Final = 3  # lines, anchor, reach, depth afterwards
INDENT: Final = 4  # lines, parent, indentation beyond the parent's, reach
STYLE: Final = 5  # index in Style, value
RIVAL: Final = 6  # line, body or folded text
SET: Final = 7  # line, key, value
FLOW: Final = 8  # versions replaced, versions written, kind, sizes of the latter, spans of each of the former
SYNTAX: Final = 9  # MARKDOWN or ORG

# A Flow's kind says what became of the rows: they kept their layout, got a new one, or were one value
# and got another. Two values that were written apart both stay, except for a SOLE_VALUE.
SAME_LAYOUT, NEW_LAYOUT, VALUE, SOLE_VALUE = range(4)

# An op's syntax says how to take the shapes of its texts. Any number below ORG means Markdown.
MARKDOWN, ORG = 1, 2

# An Insert's mode says when its lines fuse with equal ones that a peer inserted concurrently:
# PLAIN if both look like the same change, WHOLE wherever they match, and DISTINCT never.
# Lines that CONTINUE their anchor's text never fuse either, and nothing comes between them and it.
PLAIN, WHOLE, DISTINCT, CONTINUE = range(4)

# The reach of a Move or Indent says which unseen lines after its last line go along with it:
# none, those that are deeper, those that are at least as deep, or all.
REACH_NONE, REACH_DEEPER, REACH_LEVEL, REACH_ALL = range(4)

SNOOZED_UNTIL: Final = "snoozed_until"
MOVED_AWAY: Final = "moved_away"
"""The key of a Set on the first line of a block that its op deletes, because it goes to another page."""
MOVED_TO: Final = "moved_to:"
"""Starts the key of a Set beside that one. Two moves whose copies can fuse have the same key."""
KEPT_ID: Final = "id:"
"""Starts the key of a Set whose rest is the id that the line's block had on another page."""

STARS: Final = "stars"
"""The key of a Set that gives a line's level as an Org heading, or 0, where its shape does not tell."""
DISSOLVED: Final = "dissolved"
"""The key of a Set on a heading or bullet that its op deletes, while lines under it stay."""
ORPHANED: Final = "orphaned"
"""The key of a Set on an item that lost its parent in a merge, which its op writes down."""

# These start the keys of Sets that tell what an op did to a list, table or heading. A number follows.
NUMBERED_FROM: Final = "numbered from "
COLUMN_ADDED: Final = "column added "
COLUMN_REMOVED: Final = "column removed "
BULLET_WAS: Final = "bullet was "
INDENT_WAS: Final = "indent was "
QUOTE_WAS: Final = "quote was "
LEVEL_IS: Final = "level is "
LEVEL_WAS: Final = "level was "
LABEL_WAS: Final = "label was:"
"""Starts the key of a Set on a footnote that its op gave another label. The old one's checksum follows."""
COPIED: Final = "copied:"
"""Starts the key of a Set on a line whose text the page had in another form. That text's checksum follows."""
DROPPED: Final = "dropped:"
"""Starts the key of a Set that names, in the same way, such a text that its op removed."""

OWN_TAG: Final = b""
_NEWLINE = ord("\n")
_MAX_REFS = 16 * MAX_PAGE_LINES

# For each step: its greatest length, the place of a field that picks one of several, and the highest choice.
_LIMITS: dict[int, tuple[float, int, int]] = {
    INSERT: (inf, 3, CONTINUE),
    EDIT: (inf, 0, EDIT),
    DELETE: (2, 0, DELETE),
    MOVE: (5, 3, REACH_ALL),
    INDENT: (5, 4, REACH_ALL),
    STYLE: (3, 1, len(Style._fields) - 1),
    RIVAL: (3, 0, RIVAL),
    SET: (4, 0, SET),
    FLOW: (inf, 3, SOLE_VALUE),
    SYNTAX: (2, 1, ORG),
}


class Parsed(NamedTuple):
    """A payload whose types and ranges are checked, with its texts and refs listed apart."""

    parents: list[bytes]
    steps: list[Step]
    """Each INSERT has its number of lines in place of their text."""
    texts: list[bytes | FoldedText]
    refs: list[tuple[Refs, ...]]
    """For each step, its fields that name versions."""
    has_folded: bool = False
    """Whether any of `texts` is a `FoldedText`."""


def tag_of(dot: Dot) -> bytes:
    return blake2b(dot, digest_size=8).digest()


def first_text(data: bytes) -> Payload:
    """The payload of a page's first save, which is just the file's bytes."""
    return data


def sole_text(payload: Payload) -> bytes | None:
    """The bytes of a page that has only this op, or None if the page must be built to know them."""
    return payload if type(payload) is bytes else None


def whole_text(lines: list[bytes], style: Style) -> list[Step]:
    """The steps of a first text."""
    if not lines:
        return [[STYLE, Style._fields.index("bom"), True]] if style.bom else []
    return [
        [INSERT, [], b"\n".join(lines), WHOLE, 0],
        *([STYLE, index, value] for index, value in enumerate(style)),
    ]


def pack_folded(folded: FoldedText) -> list[Any]:
    shape = folded.shape
    return [folded.indent, folded.digest, *(shape if shape.marks or shape.opens else shape[:4])]


def is_known(payload: Payload) -> bool:
    """False if the payload has a step, field, mode, reach or style that only a later release knows."""
    for step in payload[1:] if type(payload) is list else ():
        if type(step) is not list or not step or type(step[0]) is not int:
            continue
        if step[0] not in _LIMITS:
            return False
        length, at, highest = _LIMITS[step[0]]
        if len(step) > length or (at < len(step) and type(step[at]) is int and step[at] > highest):
            return False
    return True


def parse(payload: Payload) -> Parsed | None:
    """None if the payload is malformed."""
    if type(payload) is bytes:
        lines, style = split(payload)
        steps = whole_text(lines[:1], style)
        if lines:
            steps[0][2] = len(lines)
        return Parsed([], steps, [*lines], [([],) if step[0] == INSERT else () for step in steps])
    parsed = Parsed([], [], [], [])
    try:
        _require(type(payload) is list and type(payload[0]) is list)
        for tag in payload[0]:
            _require(type(tag) is bytes)
            parsed.parents.append(tag)
        named = 0
        for step in payload[1:]:
            earlier = len(parsed.texts)
            step, fields = _parse_step(step, parsed.texts)
            for field in fields:
                named += _count_refs(field, earlier)
            parsed.steps.append(step)
            parsed.refs.append(fields)
        _require(named <= _MAX_REFS)
    except (ValueError, IndexError):
        return None
    return parsed._replace(has_folded=True) if FoldedText in map(type, parsed.texts) else parsed


def _parse_step(step: Any, texts: list[bytes | FoldedText]) -> tuple[Step, tuple[Refs, ...]]:
    if type(step) is not list or type(kind := step[0]) is not int:
        raise ValueError
    if kind == EDIT:
        _, replaced, body, *hunks = step
        size = len(hunks)
        _require(type(replaced) is list and 3 * size == len(replaced) > 0 and replaced[2::3] == [1] * size)
        for numbers in hunks:
            if numbers is not None and (not _are_counts(numbers) or len(numbers) % 3):
                raise ValueError
        texts.append(_parse_body(body))
        return step, (replaced,)
    if kind == INSERT:
        _, anchor, text, mode, slide_offset, *folded = step
        _require(
            type(text) is bytes
            and type(mode) is int
            and PLAIN <= mode <= CONTINUE
            and type(slide_offset) is int
            and _is_anchor(anchor)
        )
        lines: list[Any] = text.split(b"\n")
        for entry in folded:
            _require(type(entry) is list and _are_counts(entry[:1]))
            lines[entry[0]] = _parse_folded(entry[1:])
        texts += lines
        return [INSERT, anchor, len(lines), mode, slide_offset], (anchor,)
    if kind == DELETE:
        _, versions = step
        return step, (versions,)
    if kind == MOVE:
        _, moved, anchor, reach, depth = step
        _require(bool(moved) and _is_anchor(anchor) and _is_reach(reach) and _are_counts([depth]))
        return step, (moved, anchor)
    if kind == INDENT:
        _, shifted, parent, indent, reach = step
        _require(bool(shifted) and _is_anchor(parent) and _is_indent(indent) and _is_reach(reach))
        return step, (shifted, parent)
    if kind == STYLE:
        _, index, value = step
        _require(_are_counts([index]) and index < len(Style._fields) and type(value) is bool)
        return step, ()
    if kind == FLOW:
        _, olds, news, how, sizes, *spans = step
        _require(_are_counts([how]) and how <= SOLE_VALUE and _are_counts(sizes))
        _require(_count_refs(news, len(texts)) == len(sizes) > 0 and set(news[::3]) == {OWN_TAG})
        _require(_count_refs(olds, len(texts)) == len(spans) > 0 and all(map(_are_spans, spans)))
        return step, (olds, news)
    if kind == SYNTAX:
        _, syntax = step
        _require(_are_counts([syntax]) and syntax <= ORG)
        return step, ()
    if kind == RIVAL:
        _, line, body = step
        texts.append(_parse_body(body))
    else:
        _, line, key, value = step
        _require(kind == SET and type(key) is str and (value is None or type(value) in (bool, int)))
    _require(bool(line) and _is_anchor(line))
    return step, (line,)


def _parse_body(body: Any) -> bytes | FoldedText:
    if type(body) is bytes:
        _require(_NEWLINE not in body)
        return body
    return _parse_folded(body)


def _parse_folded(fields: Any) -> FoldedText:
    _require(type(fields) is list and len(fields) in (6, 8))
    indent, digest, *shape = fields
    _require(_is_indent(indent) and type(digest) is bytes and _are_counts(shape))
    return FoldedText(indent, digest, Shape(*shape))


def _count_refs(refs: Any, own_texts: int) -> int:
    if type(refs) is not list or len(refs) % 3:
        raise ValueError
    total = 0
    for at in range(0, len(refs), 3):
        tag, index, count = refs[at], refs[at + 1], refs[at + 2]
        is_run = type(tag) is bytes and type(index) is int and type(count) is int and index >= 0 < count
        if not is_run or (tag == OWN_TAG and index + count > own_texts):
            raise ValueError
        total += count
    return total


def _is_anchor(refs: Any) -> bool:
    return type(refs) is list and (not refs or refs[2:] == [1])


def _is_indent(indent: Any) -> bool:
    return type(indent) is bytes and not indent.strip(INDENT_BYTES)


def _is_reach(reach: Any) -> bool:
    return type(reach) is int and REACH_NONE <= reach <= REACH_ALL


def _are_counts(numbers: Any) -> bool:
    if type(numbers) is not list:
        return False
    for number in numbers:  # noqa: SIM110 (for one or two numbers, a generator takes three times as long)
        if type(number) is not int or not 0 <= number < 1 << 32:
            return False
    return True


def _are_spans(numbers: Any) -> bool:
    """Flat triples of old offset, new offset and size, which are not empty, rise and do not overlap."""
    if not _are_counts(numbers) or len(numbers) % 3:
        return False
    old = new = 0
    for at in range(0, len(numbers), 3):
        if not (size := numbers[at + 2]) or numbers[at] < old or numbers[at + 1] < new:
            return False
        old, new = numbers[at] + size, numbers[at + 1] + size
    return True


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError
