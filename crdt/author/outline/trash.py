"""Deleted lines, read as blocks. They keep their place in the page, and their text until it is compacted."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ramet.crdt.author.outline.blocks import Block, Cell, parse
from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import FOLDED_MARK, Lines
from ramet.crdt.format.page.render.versions import readings
from ramet.crdt.format.page.syntax.values import BODY
from ramet.crdt.rga import HEAD


class Trashed(NamedTuple):
    block: Block
    change: Change
    above: int
    """The nearest line before it that shows, or 0."""


def trashed_blocks(lines: Lines) -> list[Trashed]:
    """The deleted blocks, each with its subtree, the most recently deleted first."""
    found = []
    above = HEAD
    for shows, group in groupby(lines.order.after(HEAD), lambda slot: bool(lines.heads(slot))):
        slots = list(group)
        if shows:
            above = slots[-1]
            continue
        by_change: dict[Change, list[Cell]] = {}
        for slot in slots:
            if (change := lines.deleted.get(slot)) and lines.line_of(slot) == slot:
                by_change.setdefault(change, []).extend(_cells(lines, slot, change))
        for change, cells in by_change.items():
            found += [Trashed(block, change, above) for block in parse(cells, 0).children]
    return sorted(found, key=lambda trashed: -trashed.change.index)


def _cells(lines: Lines, line: int, change: Change) -> Iterator[Cell]:
    last = sorted(version for version in lines.versions(line) if change in lines.ended.get(version, ()))
    for index, reading in enumerate(readings(lines, last, BODY)):
        if not reading.body.startswith(FOLDED_MARK):
            yield Cell(lines.indent(line) + reading.body, line=0 if index else line)
