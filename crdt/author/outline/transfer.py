"""Moves a block to another page: one op deletes it here, and one writes it there with its ids and marks."""

from typing import NamedTuple
from zlib import crc32

from ramet.crdt.author.outline.blocks import Block, Cell
from ramet.crdt.author.outline.editor import Editor, Place
from ramet.crdt.author.outline.reading import COLLAPSED
from ramet.crdt.author.outline.saving import Saving
from ramet.crdt.format.page.ops.payload import (
    INSERT,
    KEPT_ID,
    MOVED_AWAY,
    MOVED_TO,
    OWN_TAG,
    SET,
    SNOOZED_UNTIL,
    WHOLE,
    Payload,
)
from ramet.crdt.format.page.page import Page, PageOp
from ramet.crdt.format.page.steps.rule_sets import RULE_SETS
from ramet.crdt.format.page.syntax.shape import HEADING, shape_of
from ramet.crdt.format.page.syntax.text import has_writing

# As a slide offset, it puts a run after the others of its level.
_LAST = 1 << 20
_BULLETS = (b"-", b"*", b"+")


class Transfer(NamedTuple):
    leaving: Payload
    arriving: Payload
    data: bytes
    """The page that the block arrives on, as a file."""


def transfer(source: Page, name: str, target: Page, place: Place, target_key: bytes) -> Transfer:
    """`target_key` tells the target from other pages, on every device."""
    giver, taker = Editor(source), Editor(target)
    block = giver.find(name)
    giver.trash(block)
    leaving, first = Saving(giver).payload, block.cells[0].line
    family = [block, *(inner for inner, _ in block.descendants())]
    for each in family:
        if line := each.cells[0].line:
            marks = {key: source.lines.marks.get((line, key)) for key in (COLLAPSED, SNOOZED_UNTIL)}
            each.marks = {key: value for key, value in marks.items() if value is not None}
            each.marks[KEPT_ID + giver.ids.of_line(line)] = True
        each.cells, each.gap = ([Cell(cell.text) for cell in cells] for cells in (each.cells, each.gap))
    family[-1].gap = []
    taker.adopt(block, place)
    saving, context = Saving(taker), _context(taker.root, block)
    if leaving and first:
        keys = MOVED_AWAY, f"{MOVED_TO}{crc32(target_key):08x}"
        leaving = [*leaving, *([SET, source.lines.refs([first]), key, True] for key in keys)]
    # With no neighbour named, the block may fill or pass an empty bullet, as a new journal starts with.
    ignored = (b"", *_BULLETS) if place.after is None and place.before is None else (b"",)
    unanchored = _unanchored(target, context, family, saving.data, ignored)
    return Transfer(leaving, unanchored or saving.payload, saving.data)


def _context(root: Block, block: Block) -> list[bytes]:
    """The first rows of the headings and the blocks that `block` is under, outermost first."""
    *_, top = lineage = list(block.lineage())
    headings: list[bytes] = []
    for each in root.children[: root.children.index(top)]:
        if (shape := shape_of(each.cells[0].text)).kind == HEADING:
            headings = [row for row in headings if shape_of(row).level < shape.level] + [each.cells[0].text]
    return headings + [each.cells[0].text for each in reversed(lineage[1:])]


def _unanchored(
    page: Page, context: list[bytes], family: list[Block], data: bytes, ignored: tuple[bytes, ...]
) -> Payload | None:
    """An op that adds the blocks and their context as a whole page of its own, if that too gives `data`.

    Such an op has seen no other, so it fuses with a peer's copy of the blocks anywhere in that context. An
    ordinary insert does so only if both devices put them after the same line.
    """
    rows, marks = list(context), []
    for block in family:
        marks += [[SET, [OWN_TAG, len(rows), 1], key, value] for key, value in block.marks.items()]
        rows += [cell.text for cell in block.cells + block.gap]
    if not (marks and family[0].bullet.strip() in _BULLETS and has_writing(family[0].cells[0].text)):
        return None
    # If the block has been here before, such an op seems to undo its removal, which `review` would list.
    known = {key for _, key in page.lines.marks if key.startswith(KEPT_ID)}
    if any(key in known for block in family for key in block.marks):
        return None
    payload = [[], [INSERT, [], b"\n".join(rows), WHOLE, _LAST], *marks]
    lines, first = page.lines, len(page.lines.texts)
    empty = {
        line for line, row in zip(page.view.slots, page.view.rows, strict=True) if row.strip() in _BULLETS
    } - {lines.line_of(line) for line, _ in lines.marks}
    before = page.do_op(trial := PageOp(b"", payload, max(RULE_SETS)))
    try:
        # Fused with any other line, such as a deleted one, a block would take over that line's marks.
        landed = map(lines.line_of, range(first + len(context), first + len(rows)))
        fits = all(line >= first or line in empty for line in landed)
        return payload if fits and _without(ignored, page.render()) == _without(ignored, data) else None
    finally:
        page.undo_op(trial, before)


def _without(ignored: tuple[bytes, ...], data: bytes) -> list[bytes]:
    return [row for row in data.splitlines() if row.strip() not in ignored]
