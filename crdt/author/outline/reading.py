"""A page's blocks and their ids, and the same as plain data."""

import re
from typing import Any, Final

from ramet.crdt.author.outline.blocks import Block, Cell, parse
from ramet.crdt.author.outline.content import preamble_size, properties_of, text_of
from ramet.crdt.author.outline.trash import trashed_blocks
from ramet.crdt.format.page.ops.payload import KEPT_ID, SNOOZED_UNTIL
from ramet.crdt.format.page.page import Page
from ramet.crdt.format.page.syntax.text import has_writing

COLLAPSED: Final = "collapsed"
LAST_SECOND: Final = 253_402_214_400
"""In the year 9999."""


_ID = re.compile(r"([0-9a-f]{16})-([0-9]{1,9})")


def blocks_of(page: Page) -> Block:
    view = page.view
    cells = list(map(Cell, view.rows, range(len(view.rows)), view.slots))
    return parse(cells, preamble_size(view.rows))


class Ids:
    """The ids of a page's lines, valid until the page changes.

    An id names the op that wrote the line, unless the line has brought one from another page.
    """

    def __init__(self, page: Page) -> None:
        self._page, lines = page, page.lines
        claims: dict[str, list[int]] = {}
        for line, key in lines.marks:
            if key.startswith(KEPT_ID) and _ID.fullmatch(name := key.removeprefix(KEPT_ID)):
                claims.setdefault(name, [*filter(None, [self._written_as(name)])]).append(lines.line_of(line))
        # Of several lines with one id, the first that shows has it, or else the last.
        self._lines = {name: next(filter(lines.heads, each), each[-1]) for name, each in claims.items()}
        self._names = {line: name for name, line in sorted(self._lines.items())}

    def of_line(self, line: int) -> str:
        tag, index, _ = self._page.lines.refs([line])
        return self._names.get(line) or f"{tag.hex()}-{index}"

    def of_row(self, row: int) -> str:
        """The second row of an overlap has no line, so it gets the first row's id and `+1`."""
        slots = self._page.view.slots
        first = row
        while not slots[first]:
            first -= 1
        return self.of_line(slots[first]) + (f"+{row - first}" if row > first else "")

    def line(self, name: str) -> int | None:
        """An id stays valid after its line fuses with a peer's equal line."""
        return self._lines.get(name) or self._written_as(name)

    def is_deleted(self, name: str) -> bool:
        line = self.line(name)
        return line is not None and (
            not self._page.lines.heads(line) or line in self._page.view.orphans.hidden
        )

    def _written_as(self, name: str) -> int | None:
        lines, found = self._page.lines, _ID.fullmatch(name)
        versions = lines.resolve([bytes.fromhex(found[1]), int(found[2]), 1], range(0)) if found else None
        return lines.line_of(versions[0]) if versions else None


def tag_in(name: str) -> bytes | None:
    """The tag of the op that made the block with this id."""
    found = _ID.match(name)
    return bytes.fromhex(found[1]) if found else None


def read_outline(page: Page) -> dict[str, Any]:
    root, names = blocks_of(page), Ids(page)
    ids: dict[Block | None, str] = {}
    blocks = []
    for block, depth in root.descendants():
        first = block.cells[0]
        ids[block] = names.of_row(first.source)
        properties = properties_of(block)
        # The mark serves blocks that cannot hold a property, and those that 0.1.0 collapsed.
        marked = "true" if page.lines.marks.get((first.line, COLLAPSED)) else ""
        collapsed = properties.get(COLLAPSED, marked).lower() == "true"
        blocks.append(
            {
                "id": ids[block],
                "parent": ids.get(block.parent),
                "depth": depth,
                "line": first.source + 1,
                "bullet": block.bullet.decode().strip() or None,
                "text": text_of(block),
                "properties": properties,
                COLLAPSED: collapsed,
                SNOOZED_UNTIL: _as_time(page.lines.marks.get((first.line, SNOOZED_UNTIL))),
            }
        )
    return {"properties": properties_of(root, is_root=True), "blocks": blocks}


def _as_time(mark: int | None) -> int | None:
    """The mark, if it is a time. A peer may have written a boolean, or a number too large to send."""
    return mark if type(mark) is int and 0 <= mark <= LAST_SECOND else None


def read_trash(page: Page) -> list[dict[str, Any]]:
    listed, ids = [], Ids(page)
    for block, _, _ in trashed_blocks(page.lines):
        text, descendants = text_of(block), sum(1 for _ in block.descendants())
        if text == "collapsed:: true" and not descendants:  # Expanding a block is no delete.
            continue
        line = block.cells[0].line
        if (
            line
            and ids.line(name := ids.of_line(line)) == line
            and (descendants or has_writing(text.encode()))
        ):
            listed.append({"id": name, "text": text, "descendants": descendants})
    return listed
