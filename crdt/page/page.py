"""A page: ops in, bytes out, and the op that turns it into given bytes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, islice
from typing import TypeAlias

from ramet.crdt.clock import Dot
from ramet.crdt.page.lines import GONE_MARK, Lines
from ramet.crdt.page.match import Match, match
from ramet.crdt.page.pasted import pasted_lines
from ramet.crdt.page.payload import (
    DELETE,
    INSERT,
    PLAIN,
    RIVAL,
    STYLE,
    Payload,
    Step,
    parse,
    tag_of,
    whole_text,
)
from ramet.crdt.page.plan import Plan
from ramet.crdt.page.replay import replay
from ramet.crdt.page.script import Script
from ramet.crdt.page.shape import digest_of
from ramet.crdt.page.slide import NEW
from ramet.crdt.page.text import Style, body_of, has_writing, indent_of, join, only_removes, split
from ramet.crdt.page.view import Conflict, View
from ramet.crdt.reorder import Reordering

PageOp: TypeAlias = tuple[Dot, Payload]

# Past this, the steps would outweigh the text, so the page is written anew.
_MAX_STEPS = 100_000


class Page(Reordering[PageOp, int]):
    def __init__(self, ops: Iterable[PageOp] = ()) -> None:
        super().__init__()
        self.lines = Lines()
        self._view: View | None = None
        self.apply(ops)

    def do_op(self, op: PageOp) -> int:
        self._view = None
        mark = self.lines.trail.mark()
        if parsed := parse(op[1]):
            replay(self.lines, tag_of(op[0]), parsed)
        return mark

    def undo_op(self, op: PageOp, before: int) -> None:
        self._view = None
        self.lines.trail.rewind(before)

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
        return not self.lines.folded or GONE_MARK not in b"".join(self.view.rows)

    def render(self) -> bytes:
        rows = self.view.rows
        return join(rows if self.complete else [row for row in rows if GONE_MARK not in row], self.style)

    def conflicts(self) -> list[Conflict]:
        return self.view.conflicts()

    def diff(self, data: bytes, additive: bool = False) -> Payload | None:
        """The op after which the page renders `data`, or None if it does already.

        With `additive`, the op only brings in what the page lacks, and the page may then hold more.
        """
        new, style = split(data, self.style)
        old = self.view.rows
        if not self.complete:
            known = {GONE_MARK + digest_of(body).hex().encode(): body for body in map(body_of, new)}
            self.view.rows = [indent_of(row) + known.get(body_of(row), body_of(row)) for row in old]
        try:
            if new == self.view.rows and style == self.style:
                return None
            if not any(map(has_writing, old)) and (has_writing(data) or (new and not old)):
                return self.op(self._delete_all() + whole_text(new, style))
            if additive:
                return self.op(self._additions(new))
            if not (new and new[-1] and old and old[-1]) and join(self.view.rows, self.style) == data:
                return None
            found = match(self.view.rows, new)
            return self.op(
                self._style_steps(style) + self.steps(new, found, pasted_lines(self.lines, new, found))
            )
        finally:
            self.view.rows = old

    def op(self, steps: list[Step]) -> Payload | None:
        return [self.lines.history.heads(), *steps] if steps else None

    def steps(self, new: list[bytes], found: Match, revived: dict[int, int]) -> list[Step]:
        """The steps that make the rows `new`. `revived` gives deleted lines for some of them."""
        view = self.view
        # Plain edits of a page that never merged mean just what they say. Anything else is tried out first.
        is_sure = not (view.has_merges or found.moved or revived) or not self.complete
        for pin in False, True:
            steps = list(islice(Script(self.lines, Plan(view, new, found, revived, pin)).steps(), _MAX_STEPS))
            if len(steps) == _MAX_STEPS:
                break
            if is_sure or self._rows_after(steps) == new:
                return steps
        return self._rewrite(new)

    def _rewrite(self, new: list[bytes]) -> list[Step]:
        return self._delete_all() + ([[INSERT, [], b"\n".join(new), PLAIN, 0]] if new else [])

    @contextmanager
    def trying(self, steps: list[Step]) -> Iterator[bytes]:
        """Inside, the page is as an op of these steps would leave it. Yields that op's tag."""
        view, trial = self._view, (b"", self.op(steps))
        mark = self.do_op(trial)
        try:
            yield tag_of(trial[0])
        finally:
            self.undo_op(trial, mark)
            self._view = view

    def _rows_after(self, steps: list[Step]) -> list[bytes]:
        with self.trying(steps):
            return self.view.rows

    def _style_steps(self, style: Style) -> list[Step]:
        return [[STYLE, index, value] for index, value in enumerate(style) if value != self.style[index]]

    def _delete_all(self) -> list[Step]:
        lines = self.lines
        dead = lines.refs(head for line in lines.order.holding(lines.rows) for head in lines.heads(line))
        return [[DELETE, dead]] if dead else []

    def _additions(self, new: list[bytes]) -> list[Step]:
        """New lines are inserted. A line worded otherwise becomes a rival, which replaces nothing."""
        lines, view = self.lines, self.view
        source = match(view.rows, new).source
        for j, row in enumerate(source):
            # A row that a merge added has no line of its own to be a rival of.
            if row != NEW and not view.slots[row] and not only_removes(view.rows[row], new[j]):
                source[j] = NEW
        steps: list[Step] = []
        anchor = 0
        for added, group in groupby(range(len(new)), lambda j: source[j] == NEW):
            if added:
                text = b"\n".join(new[j] for j in group)
                if has_writing(text):
                    steps.append([INSERT, lines.refs([anchor] if anchor else []), text, PLAIN, 0])
                continue
            for j in group:
                anchor, body = view.slots[source[j]] or anchor, body_of(new[j])
                if not only_removes(view.rows[source[j]], body) and body not in map(
                    lines.body, lines.versions(anchor)
                ):
                    steps.append([RIVAL, lines.refs([anchor]), body])
        return steps
