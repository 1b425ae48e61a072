"""A replicated tree with moves: Create, Move and Set, done in stamp order. Deletion is a Move to trash."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any, Final, TypeAlias

from ramet.crdt.reorder import Reordering
from ramet.crdt.reorder import ReplayNeededError as ReplayNeededError

Node: TypeAlias = Any
"""Any hashable value but None."""

TreeOp: TypeAlias = tuple[Any, int, Node, Any, Any]
"""`(stamp, CREATE or MOVE, node, parent, position)` or `(stamp, SET, node, key, value)`.

Stamps are unique and totally ordered: dots, or values that start with one. Positions are opaque.
"""

CREATE: Final = 0
"""Does nothing if the node exists, so the lowest stamp wins, or if the parent does not."""
MOVE: Final = 1
"""Does nothing if the node or the parent does not exist, or if it would make a cycle."""
SET: Final = 2
"""The highest stamp wins. The node need not exist."""

STAMP: Final = 0
KIND: Final = 1
NODE: Final = 2
PARENT: Final = 3
POSITION: Final = 4
KEY: Final = 3
VALUE: Final = 4

ROOT: Final = b""
TRASH: Final = b"\xff"


class Tree(Reordering[TreeOp, TreeOp | None]):
    def __init__(self, roots: Iterable[Node] = (ROOT, TRASH)) -> None:
        super().__init__()
        self.roots = frozenset(roots)
        self.placed: dict[Node, TreeOp] = {}
        """For each node but the roots, the op that put it where it is. Its order means nothing."""
        self.properties: dict[tuple[Node, Any], TreeOp] = {}
        """For each node and key, the op that gave the value."""

    def __contains__(self, node: Node) -> bool:
        return node in self.placed or node in self.roots

    def parent(self, node: Node) -> Node | None:
        op = self.placed.get(node)
        return None if op is None else op[PARENT]

    def ancestors(self, node: Node) -> Iterator[Node]:
        """From the parent up to a root."""
        while op := self.placed.get(node):
            node = op[PARENT]
            yield node

    def get(self, node: Node, key: Any, default: Any = None) -> Any:
        op = self.properties.get((node, key))
        return default if op is None else op[VALUE]

    def do_op(self, op: TreeOp) -> TreeOp | None:
        """Returns what `undo_op` needs: the op that held the node's place, or the property, before."""
        _, kind, node, parent, _ = op
        if kind == SET:
            key = node, op[KEY]
            before = self.properties.get(key)
            self.properties[key] = op
            return before
        placed = self.placed
        before = placed.get(node)
        if kind == CREATE:
            if before is None and (parent in placed or parent in self.roots) and node not in self.roots:
                placed[node] = op
        elif before is not None:
            while parent != node and (above := placed.get(parent)):
                parent = above[PARENT]
            if parent in self.roots:
                placed[node] = op
        return before

    def undo_op(self, op: TreeOp, before: TreeOp | None) -> None:
        """Put back what `do_op` found. A Create that found its node therefore leaves it."""
        table: dict[Any, TreeOp]
        table, key = (self.properties, (op[NODE], op[KEY])) if op[KIND] == SET else (self.placed, op[NODE])
        if before is None:
            table.pop(key, None)
        else:
            table[key] = before

    def dump(self) -> list[Any]:
        """Plain data for a snapshot, in columns, which decode much faster than rows."""
        newest = self._log[-1][STAMP] if self._log else self._floor
        placed, properties = self.placed.values(), self.properties.values()
        return [
            newest,
            [[op[field] for op in placed] for field in (STAMP, KIND, NODE, PARENT, POSITION)],
            [[op[field] for op in properties] for field in (STAMP, NODE, KEY, VALUE)],
        ]

    def load(self, data: Any) -> None:
        """Fill an empty tree from `dump`. Raises ValueError if `data` is not such a dump."""
        try:
            self._floor, placed, (stamps, nodes, keys, values) = data
            self.placed = dict(zip(placed[NODE], zip(*placed, strict=True), strict=True))
            ops = zip(stamps, repeat(SET, len(nodes)), nodes, keys, values, strict=True)
            self.properties = dict(zip(zip(nodes, keys, strict=True), ops, strict=True))
        except (TypeError, LookupError) as error:
            raise ValueError("not a snapshot of a tree") from error
