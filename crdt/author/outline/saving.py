"""Turns an edited tree of blocks into the page's next op."""

from ramet.crdt.author.outline.blocks import Block, Cell, parse
from ramet.crdt.author.outline.content import preamble_size, text_of
from ramet.crdt.author.outline.editor import Editor
from ramet.crdt.author.page.align import common_ends, longest_rising
from ramet.crdt.author.page.diff import steps_for
from ramet.crdt.author.page.match import Match
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.errors import RametError
from ramet.crdt.format.page.ops.payload import OWN_TAG, SET, Payload, Step
from ramet.crdt.format.page.syntax.text import join


class Saving:
    """The op (`payload`) and the file (`data`) for an edited tree. It leaves the page unchanged."""

    def __init__(self, editor: Editor, is_past: bool = False) -> None:
        """Raises RametError if the file would not read back as the tree that was edited.

        If the page `is_past`, a mark is set even where it has that value, since it may have another by now.
        """
        self._page, self._is_past = editor.page, is_past
        self.rows: dict[Block, int] = {}
        """The row at which each block will start."""
        self._cells = self._lay_out(editor.root)
        new = [cell.text for cell in self._cells]
        numbered = list(map(Cell, new, range(len(new))))
        read_back = [
            (block.cells[0].source, depth)
            for block, depth in parse(numbered, preamble_size(new)).descendants()
        ]
        if read_back != [(self.rows[block], depth) for block, depth in editor.root.descendants()]:
            raise RametError(
                "the file would read back as other blocks than these; make each line of a text that starts"
                " with a bullet a block of its own, and close every code fence"
            )
        self.data = join(new, self._page.style)
        revived = {row: cell.line for row, cell in enumerate(self._cells) if cell.source == NEW and cell.line}
        steps = steps_for(self._page, new, self._match(new), revived)
        self.payload: Payload | None = self._page.op(steps + self._mark_steps(steps))

    def _lay_out(self, root: Block) -> list[Cell]:
        cells, previous = root.cells + root.gap, root
        for block, _ in root.descendants():
            first = block.cells[0]
            if (
                cells
                and (first.source == NEW or first.source != cells[-1].source + 1)
                and cells[-1].text.strip()
                and (
                    not block.bullet
                    or (previous is not root and not previous.bullet and block.parent is not previous)
                )
            ):
                # Prose that is new here would otherwise run on from the row before it.
                cells.append(Cell(b""))
            self.rows[block] = len(cells)
            cells += block.cells + block.gap
            previous = block
        return cells

    def _match(self, new: list[bytes]) -> Match:
        """Match rows by their sources. A row is moved if the edit moved it and that changed the order."""
        old, sources = self._page.view.rows, [cell.source for cell in self._cells]
        head, tail = map(min, common_ends(old, new), common_ends(range(len(old)), sources))
        kept = [(row, sources[row]) for row in range(head, len(new) - tail) if sources[row] != NEW]
        staying = longest_rising(kept)
        if len(staying) < len(kept):
            staying = longest_rising([pair for pair in kept if not self._cells[pair[0]].moved])
        moved = {row for row, _ in kept}.difference(row for row, _ in staying)
        # Two devices that each start an empty block are about to write different things in them.
        empty = {row for block, row in self.rows.items() if not block.cells[0].line and not text_of(block)}
        return Match(sources, moved, head, tail, {}, distinct=empty)

    def _mark_steps(self, steps: list[Step]) -> list[Step]:
        marked = [(row, key, value) for block, row in self.rows.items() for key, value in block.marks.items()]
        if not marked:
            return []
        page, found = self._page, list[Step]()
        with page.trying(steps) as own_tag:
            for row, key, value in marked:
                line = next(page.view.slots[at] for at in range(row, -1, -1) if page.view.slots[at])
                if self._is_past or page.lines.marks.get((line, key)) != value:
                    tag, index, count = page.lines.refs([line])
                    found.append([SET, [OWN_TAG if tag == own_tag else tag, index, count], key, value])
        return found
