"""Turns a match between old and new rows into the steps of an op."""

from collections.abc import Iterator
from itertools import groupby

from ramet.crdt.page.lines import Lines
from ramet.crdt.page.match import Match
from ramet.crdt.page.payload import (
    DELETE,
    EDIT,
    INDENT,
    INSERT,
    MOVE,
    OWN_TAG,
    REACH_ALL,
    REACH_DEEPER,
    REACH_LEVEL,
    REACH_NONE,
    Refs,
    Step,
)
from ramet.crdt.page.shape import BLANK_DEPTH, BULLET, TEXT_DEPTH, depth_of, shape_of
from ramet.crdt.page.slide import NEW
from ramet.crdt.page.text import body_of, indent_of
from ramet.crdt.page.values import header_size
from ramet.crdt.page.view import Knot, View
from ramet.crdt.page.words import SPACE, hunks_between

_LOOK_AROUND = 500


def edit_step(lines: Lines, versions: tuple[int, ...], body: bytes) -> Step:
    named = [field for version in versions for field in lines.refs([version])]
    return [EDIT, named, body, *(hunks_between(lines.body(version), body) for version in versions)]


def _is_blank(row: bytes) -> bool:
    return not row.strip(SPACE)


class Script:
    """`revived` gives deleted lines for new rows. `pin` spells out all that the view had to work out."""

    def __init__(
        self, lines: Lines, view: View, new: list[bytes], match: Match, revived: dict[int, int], pin: bool
    ) -> None:
        self._lines, self._view, self._new = lines, view, new
        self._source, self._moved = match.source, match.moved | revived.keys()
        self._head, self._tail = (0, 0) if pin else (match.head, match.tail)
        self._leans = match.leans
        self._pin = pin
        self._header = header_size(new)
        self._steps: list[Step] = []
        self._own: dict[int, int] = {}
        """For inserted rows, the index of their text in the op."""
        self._texts = 0
        self._parents: dict[int, int | None] = {}
        self._stand_ins: dict[int, int] = {}
        """For old rows in a knot that is left alone, the line that they count as."""
        self._loose: list[int] = []
        """The lines of knots that the save cuts."""
        self._sort_knots()
        self._window = range(self._head, len(new) - self._tail)
        self._slots = {j: self._slot_of_old(self._source[j]) for j in self._window} | revived
        kept = set(self._slots.values())
        olds = (self._slot_of_old(i) for i in range(self._head, len(view.rows) - self._tail))
        self._dead = {line: None for line in (*olds, *self._loose) if line and line not in kept}

    def steps(self) -> list[Step]:
        lines = self._lines
        if self._dead:
            self._steps.append(
                [DELETE, lines.refs(head for line in self._dead for head in lines.heads(line))]
            )
        for j in self._edited():
            line = self._slot(j)
            self._steps.append(
                edit_step(lines, lines.heads(line) or (next(lines.versions(line)),), body_of(self._new[j]))
            )
            self._texts += 1
        for _, group in groupby(self._window, self._run_key):
            rows = list(group)
            run = range(rows[0], rows[-1] + 1)
            if not self._slot(run.start):
                self._insert(run)
            elif self._source[run.start] not in self._stand_ins:
                if run.start in self._moved:
                    moved = lines.refs(map(self._slot, run))
                    depth = depth_of(indent_of(self._new[run.start]), shape_of(body_of(self._new[run.start])))
                    self._steps.append([MOVE, moved, self._ref(run.start - 1), self._move_reach(run), depth])
                self._indent(run)
        return self._steps

    def _sort_knots(self) -> None:
        old_size = len(self._view.rows)
        window = range(self._head, len(self._new) - self._tail)
        old_stop = old_size - self._tail
        places = {self._source[j]: j for j in window} if self._view.knots else {}
        for knot in self._view.knots:
            outside = knot.rows.stop <= window.start or knot.rows.start >= old_stop
            start = knot.rows.start
            place = start if start < window.start else places.get(start)
            if not self._pin and (outside or self._is_whole(knot, place)):
                self._stand_ins.update(dict.fromkeys(knot.rows, knot.lines[-1] if knot.lines else 0))
            else:
                self._loose += knot.lines
                self._head, self._tail = min(self._head, start), min(self._tail, old_size - knot.rows.stop)

    def _is_whole(self, knot: Knot, place: int | None) -> bool:
        if place is None:
            return False
        news = range(place, place + len(knot.rows))
        return (
            self._source[news.start : news.stop] == list(knot.rows)
            and self._new[news.start : news.stop] == self._view.rows[knot.rows.start : knot.rows.stop]
            and self._moved.isdisjoint(news)
        )

    def _slot_of_old(self, i: int) -> int:
        return 0 if i == NEW else self._stand_ins.get(i, self._view.slots[i])

    def _slot(self, j: int) -> int:
        return self._slots[j] if j in self._slots else self._slot_of_old(self._source[j])

    def _ref(self, j: int | None) -> Refs:
        if j in self._own:
            return [OWN_TAG, self._own[j], 1]
        line = self._slot(j) if j is not None and j >= 0 else 0
        return self._lines.refs([line] if line else [])

    def _run_key(self, j: int) -> tuple[int, bool, bool] | None:
        if not self._slots[j]:
            return None
        i = self._source[j]
        return j - i if i != NEW else -j - len(self._view.rows), j in self._moved, i in self._stand_ins

    def _edited(self) -> list[int]:
        lines, new, loose = self._lines, self._new, set(self._loose)
        edited = {}
        for j, line in self._slots.items():
            i = self._source[j]
            if not line or i in self._stand_ins:
                continue
            shown = self._view.rows[i] if i != NEW and line not in loose else lines.rows[line]
            changed = shown is None or (shown != new[j] and body_of(shown) != body_of(new[j]))
            if changed or ((self._pin or line in loose) and self._is_unsettled(j, line)):
                edited[j] = True
        for j in self._header_frame([j for j, line in self._slots.items() if not line or j in edited]):
            if self._slot(j) and self._source[j] not in self._stand_ins:
                edited[j] = True
        return sorted(edited)

    def _is_unsettled(self, j: int, line: int) -> bool:
        """Whether the line could show otherwise than as saved, unless this op writes it again."""
        may_be_field = b"::" in self._new[j] or j < self._header
        return len(self._lines.heads(line)) > 1 or (self._pin and may_be_field)

    def _header_frame(self, written: list[int]) -> Iterator[int]:
        """The rules and keys that hold these rows. Writing them again keeps them against an unseen delete."""
        size = self._header
        for j in written:
            if 0 < j < size - 1:
                yield from (0, size - 1)
                depth = len(indent_of(self._new[j])) + body_of(self._new[j]).startswith(b"- ")
                while depth and (j := j - 1) > 0:
                    row = self._new[j]
                    if (
                        len(indent_of(row)) < depth
                        and not _is_blank(row)
                        and not body_of(row).startswith(b"- ")
                    ):
                        depth = len(indent_of(row))
                        yield j

    def _insert(self, run: range) -> None:
        anchor = self._ref(run.start - 1)
        # Lines that replace others go after those, so as to stay below what a peer puts above them.
        if run.start and self._source[run.start - 1] != NEW and run.start - 1 not in self._moved:
            olds, slots = self._view.rows, self._view.slots
            first = last = self._source[run.start - 1] + 1
            while last < len(slots) and slots[last] in self._dead and not self._loose:
                last += 1
            if last > first and len(indent_of(self._new[run.start])) <= len(indent_of(olds[first])):
                anchor = self._lines.refs([slots[last - 1]])
        self._steps.append(
            [
                INSERT,
                anchor,
                b"\n".join(self._new[run.start : run.stop]),
                False,
                self._leans.get(run.start, 0),
            ]
        )
        self._own.update(zip(run, range(self._texts, self._texts + len(run)), strict=True))
        self._texts += len(run)

    def _next_old(self, j: int) -> int | None:
        """The next surviving line with text after the one that row `j` was."""
        if (i := self._source[j]) == NEW:
            return None
        rows, slots = self._view.rows, self._view.slots
        later = range(i + 1, min(i + _LOOK_AROUND, len(rows)))
        return next(
            (
                slots[at]
                for at in later
                if slots[at] and slots[at] not in self._dead and not _is_blank(rows[at])
            ),
            None,
        )

    def _next_kept(self, j: int) -> int | None:
        later = range(j + 1, min(j + _LOOK_AROUND, len(self._new)))
        return next((at for at in later if self._slot(at) and not _is_blank(self._new[at])), None)

    def _move_reach(self, run: range) -> int:
        lines, olds = self._lines, self._view.rows
        top = min((depth for j in run if (depth := lines.depth(self._slot(j))) != BLANK_DEPTH), default=0)
        after, next_row = self._next_old(run[-1]), self._next_kept(run[-1])
        if next_row in self._moved and self._slot(next_row) == after:
            return REACH_ALL
        if after and lines.depth(after) > top:
            return REACH_NONE
        first, last = self._source[run.start], self._source[run[-1]]
        opens = first == 0 or _is_blank(olds[first]) or _is_blank(olds[first - 1]) if first != NEW else False
        closes = last + 1 == len(olds) or _is_blank(olds[last + 1])
        paragraph = opens and closes and top >= TEXT_DEPTH and not _is_blank(self._new[run[-1]])
        return REACH_LEVEL if paragraph else REACH_DEEPER

    def _indent(self, run: range) -> None:
        lines, new = self._lines, self._new
        j = run.start
        while j < run.stop:
            old_indent, indent = lines.indent(self._slots[j]), indent_of(new[j])
            stop = j + 1
            carries = (old_indent != indent or j in self._moved) and not _is_blank(new[j])
            while carries and stop < run.stop and self._goes_along(stop, old_indent, indent):
                stop += 1
            if old_indent != indent or (carries and indent):
                parent = self._parent(j)
                beyond = indent if parent is None else indent[len(indent_of(new[parent])) :]
                shifted = lines.refs(map(self._slot, range(j, stop)))
                self._steps.append(
                    [INDENT, shifted, self._ref(parent), beyond, self._indent_reach(j, stop - 1, parent)]
                )
            j = stop

    def _goes_along(self, j: int, old_root: bytes, new_root: bytes) -> bool:
        old = self._lines.indent(self._slots[j])
        if not old and _is_blank(self._new[j]):
            return not indent_of(self._new[j])
        return (
            len(old) > len(old_root)
            and old.startswith(old_root)
            and indent_of(self._new[j]) == new_root + old[len(old_root) :]
        )

    def _parent(self, j: int) -> int | None:
        """The list item that row `j` is in. Under anything else, indentation is absolute."""
        indent, parent = indent_of(self._new[j]), None
        for at in range(j - 1, max(j - _LOOK_AROUND, -1), -1) if indent else ():
            above = indent_of(self._new[at])
            if above == indent and at in self._parents:
                parent = self._parents[at]
                break
            if len(above) < len(indent) and not _is_blank(self._new[at]):
                is_item = shape_of(body_of(self._new[at])).kind == BULLET
                parent = at if is_item and indent.startswith(above) else None
                break
        self._parents[j] = parent
        return parent

    def _indent_reach(self, root: int, last: int, parent: int | None) -> int:
        lines = self._lines
        if _is_blank(self._new[root]):
            return REACH_NONE
        old = lines.indent(self._slots[root])
        after, next_row = self._next_old(last), self._next_kept(last)
        if after and next_row is not None and self._slot(next_row) == after:
            if lines.indent(after) == old and indent_of(self._new[next_row]) == indent_of(self._new[root]):
                return REACH_LEVEL
            if len(lines.indent(after)) > len(old):
                return REACH_NONE if lines.indent(after) == indent_of(self._new[next_row]) else REACH_DEEPER
        restyled = (
            root not in self._moved
            and parent is not None
            and len(lines.indent(self._slot(parent))) < len(old)
        )
        return REACH_LEVEL if restyled else REACH_DEEPER
