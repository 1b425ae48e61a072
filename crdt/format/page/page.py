"""A page: ops in, bytes out."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ramet.crdt.clock import Dot
from ramet.crdt.format.page.lines import FOLDED_MARK, Lines
from ramet.crdt.format.page.ops.payload import (
    DELETE,
    Parsed,
    Payload,
    Step,
    parse,
    tag_of,
)
from ramet.crdt.format.page.render.view import Conflict, View
from ramet.crdt.format.page.steps.rule_sets import RULE_SETS
from ramet.crdt.format.page.syntax.text import Style, join
from ramet.crdt.reorder import Reordering
from ramet.crdt.state import FIRST_RULES


class PageOp(NamedTuple):
    dot: Dot
    payload: Payload
    rules: int = FIRST_RULES
    restates: Sequence[Dot] = ()
    """If it gives the text of a file that was no page: the versions that led to that. It changes no bytes."""


class Page(Reordering[PageOp, int]):
    """Owns one note's ops and the lines that they make.

    Ops may come in any order and more than once: the same set always renders the same bytes, and a malformed
    op does nothing. An op that is only tried out must be undone before the next `apply`, as `trying` does.
    """

    def __init__(self, ops: Iterable[PageOp] = ()) -> None:
        super().__init__()
        self.lines = Lines()
        self._view: View | None = None
        self.apply(ops)

    def do_op(self, op: PageOp) -> int:
        self._view = None
        mark = self.lines.undo_log.mark()
        self._replay(op, parse(op.payload))
        return mark

    def _replay(self, op: PageOp, parsed: Parsed | None) -> None:
        if parsed:
            RULE_SETS[op.rules](self.lines, tag_of(op.dot), parsed)
            if op.restates:
                self.lines.undo_log.extend(self.lines.restated, [op.restates])

    def undo_op(self, op: PageOp, before: int) -> None:
        self._view = None
        self.lines.undo_log.rewind(before)

    @property
    def ops(self) -> Sequence[PageOp]:
        return self._log

    @property
    def view(self) -> View:
        if self._view is None:
            self._view = View(self.lines)
        return self._view

    @property
    def style(self) -> Style:
        return Style(*self.lines.style)

    @property
    def complete(self) -> bool:
        """False for an old version that shows text which compaction has dropped. `render` leaves that out."""
        return not self.lines.folded or FOLDED_MARK not in b"".join(self.view.rows)

    def render(self) -> bytes:
        rows = self.view.rows
        return join(rows if self.complete else [row for row in rows if FOLDED_MARK not in row], self.style)

    def conflicts(self) -> list[Conflict]:
        return self.view.conflicts()

    def has_conflicts(self) -> bool:
        return bool(self.conflicts())

    def op(self, steps: list[Step]) -> Payload | None:
        """Wrap steps in the payload of a new op that has seen all of this page's. None for no steps."""
        return [self.lines.history.heads(), *steps] if steps else None

    def can_take(self, payload: Payload) -> bool:
        """False if the page lacks history on which the op's result depends."""
        return True

    def delete_all(self) -> list[Step]:
        lines = self.lines
        dead = lines.refs(head for line in lines.order.holding(lines.rows) for head in lines.heads(line))
        return [[DELETE, dead]] if dead else []

    @contextmanager
    def without_last(self, count: int) -> Iterator[None]:
        """Undo the newest ops for the length of the block."""
        undone = self._undo_from(len(self._log) - count)
        try:
            yield
        finally:
            self.apply(undone)

    @contextmanager
    def trying(self, steps: list[Step]) -> Iterator[bytes]:
        """Apply the steps for the length of the block, then undo them. Yields the trial op's tag."""
        view, trial = self._view, PageOp(b"", self.op(steps), max(RULE_SETS))
        mark = self.do_op(trial)
        try:
            yield tag_of(trial.dot)
        finally:
            self.undo_op(trial, mark)
            self._view = view
