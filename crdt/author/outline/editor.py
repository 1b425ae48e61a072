"""Changes to a page's tree of blocks, which together become one op."""

from typing import NamedTuple

from ramet.crdt.author.outline.blocks import Block, Cell
from ramet.crdt.author.outline.content import rows_for, set_property, set_text, text_of
from ramet.crdt.author.outline.reading import COLLAPSED, Ids, blocks_of
from ramet.crdt.author.outline.trash import Trashed, trashed_blocks
from ramet.crdt.errors import RametError
from ramet.crdt.format.page.page import Page
from ramet.crdt.format.page.syntax.shape import width_of
from ramet.crdt.format.page.syntax.text import indent_of


class Place(NamedTuple):
    """Beside one block, or else last under `parent`. All None is the end of the page."""

    parent: str | None = None
    after: str | None = None
    before: str | None = None


class Editor:
    """Owns a copy of a page's tree of blocks, and makes changes to that copy.

    It never changes the page: `Saving` turns the edited tree into an op. A refused change may leave the tree
    half changed, so drop the editor after an error.
    """

    def __init__(self, page: Page) -> None:
        self.page = page
        self.root = blocks_of(page)
        self.ids = Ids(page)
        self._named: dict[str, Block] = {}
        self._by_line: dict[int, Block] = {}
        self._left: dict[Block, tuple[Block, int]] = {}
        """Where each block that this editor trashed was."""
        self._trashed: dict[int, tuple[Block, Trashed]] | None = None
        self._unit = b""
        for block, depth in self.root.descendants():
            self._register(block)
            if not block.cells[0].line:
                self._named[self.ids.of_row(block.cells[0].source)] = block
            if depth == 1 and not self._unit and block.parent and block.bullet:
                self._unit = block.indent.removeprefix(block.parent.indent)

    def find(self, name: str) -> Block:
        block = self._lookup(name)
        if block is None or not self._is_shown(block):
            raise RametError(f"the page has no block {name[:80]!r}; read it again for its ids and version")
        return block

    def create(self, text: str, place: Place, name: str | None = None) -> Block:
        """Later changes can call the block by `name`."""
        if name is not None and self._lookup(name) is not None:
            raise RametError(f"the name {name[:80]!r} is taken; give each new block its own")
        parent, index = self._position(place)
        nearby = parent.children[max(index - 1, 0) : index + 1]
        bullet = next((block.bullet for block in nearby if block.bullet in (b"* ", b"+ ")), b"- ")
        block = Block(list(map(Cell, rows_for(text, b"", bullet))))
        self._attach(block, parent, index)
        if name is not None:
            self._named[name] = block
        return block

    def edit(self, block: Block, text: str) -> None:
        set_text(block, text, block.bullet or (b"" if text.strip() else b"- "))

    def set_property(self, block: Block, key: str, value: str | None) -> None:
        set_property(block, key, value, block is self.root)

    def collapse(self, block: Block, collapsed: bool) -> None:
        """A list item says so in the file, as Logseq does. Any other block gets a mark."""
        in_file = collapsed and bool(block.bullet)
        self.set_property(block, COLLAPSED, "true" if in_file else None)
        block.marks[COLLAPSED] = (collapsed and not in_file) or None

    def adopt(self, block: Block, place: Place) -> None:
        """Add a block whose cells are all new to this page."""
        self._attach(block, *self._position(place))

    def move(self, block: Block, place: Place) -> None:
        parent, index = self._position(place)
        if block in parent.lineage():
            raise RametError("a block cannot go inside itself; move its children out first")
        old_parent, old_index = self._detach(block)
        self._attach(block, parent, index - (parent is old_parent and old_index < index))

    def trash(self, block: Block) -> None:
        self._left[block] = self._detach(block)

    def restore(self, name: str, place: Place) -> Block:
        """Bring a block back from the trash: to `place`, or else as near as possible to where it was."""
        block = self._lookup(name)
        if block is not None and self._is_shown(block):
            raise RametError(f"the block {name[:80]!r} is not in the trash")
        if block is None:
            block, parent, index = self._from_trash(name)
        else:
            parent, index = self._left.pop(block) if block in self._left else self._detach(block)
        if any(place) or not self._is_shown(parent):
            parent, index = self._position(place)
        self._attach(block, parent, min(index, len(parent.children)))
        return block

    def _from_trash(self, name: str) -> tuple[Block, Block, int]:
        if self._trashed is None:
            self._trashed = {
                block.cells[0].line: (block, trashed)
                for trashed in trashed_blocks(self.page.lines)
                for block in (trashed.block, *(inner for inner, _ in trashed.block.descendants()))
            }
        line = self.ids.line(name)
        if not line or line not in self._trashed:
            raise RametError(f"the trash has no block {name[:80]!r}; it is emptied when history is compacted")
        block, trashed = self._trashed[line]
        self._detach(block)
        for each in block, *(inner for inner, _ in block.descendants()):
            self._register(each)
        holders = (each for each, _ in self.root.descendants())
        above = next(
            (each for each in holders if any(cell.line == trashed.above for cell in each.cells + each.gap)),
            None,
        )
        parent, index = self.root, 0
        for each in above.lineage() if above and trashed.above else ():
            if width_of(each.indent) < width_of(trashed.block.indent):
                return block, each, index
            index = (each.parent or parent).children.index(each) + 1
        return block, parent, index

    def _register(self, block: Block) -> None:
        self._by_line[block.cells[0].line] = block

    def _lookup(self, name: str) -> Block | None:
        line = self.ids.line(name)
        return self._named.get(name) or (self._by_line.get(line) if line else None)

    def _is_shown(self, block: Block) -> bool:
        return block is self.root or any(each.parent is self.root for each in block.lineage())

    def _position(self, place: Place) -> tuple[Block, int]:
        if sum(name is not None for name in place) > 1:
            raise RametError("give only one of parent, after and before")
        beside = place.before if place.after is None else place.after
        if beside is None:
            parent = self.root if place.parent is None else self.find(place.parent)
            return parent, len(parent.children)
        sibling = self.find(beside)
        assert sibling.parent is not None
        return sibling.parent, sibling.parent.children.index(sibling) + (place.after is not None)

    def _detach(self, block: Block) -> tuple[Block, int]:
        parent, block.parent = block.parent, None
        assert parent is not None
        index = parent.children.index(block)
        del parent.children[index]
        return parent, index

    def _attach(self, block: Block, parent: Block, index: int) -> None:
        if parent is not self.root and not block.bullet:
            # Indented under another block, plain text would read as a part of it.
            set_text(block, text_of(block), b"- ")
        if parent.children:
            indent = parent.children[min(index, len(parent.children) - 1)].indent
        else:
            indent = b"" if parent is self.root else parent.indent + (self._unit or b"\t")
        old = block.indent
        for each in block, *(inner for inner, _ in block.descendants()):
            each.cells = [_shifted(cell, old, indent) for cell in each.cells]
            each.gap = [cell._replace(moved=True) for cell in each.gap]
        parent.adopt(block, index)


def _shifted(cell: Cell, old: bytes, new: bytes) -> Cell:
    kept = len(old) if cell.text.startswith(old) else len(indent_of(cell.text)) - 1
    return cell._replace(text=new + cell.text[max(kept, 0) :] if cell.text else b"", moved=True)
