"""Translates a match of rows into lines. The two differ only where a merge made `MergedRows`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from ramet.crdt.author.page.match import Match
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.stretches import around
from ramet.crdt.author.page.structure.regions import Region
from ramet.crdt.format.page.ops.payload import NEW_LAYOUT
from ramet.crdt.format.page.render.view import MergedRows, View
from ramet.crdt.format.page.syntax.text import SPACE

LOOK_AROUND = 500


def is_blank(row: bytes) -> bool:
    return not row.strip(SPACE)


def _flowed_across_rows(view: View, merged: MergedRows) -> bool:
    return len(merged.lines) > 1 and any(view.flowed.get(line) for line in merged.lines)


class FlowPlan(NamedTuple):
    """The lines whose content went into some new rows, all of which the op writes."""

    lines: list[int]
    rows: range
    kind: int


class Plan:
    """For one save: the line that each new row is, and the lines to delete. `Script` makes steps of it.

    Merged rows that the save leaves untouched need no step. If it changes one, the merge is split and its
    lines are written again. `revived` maps new rows to the deleted lines that they bring back. An
    `exhaustive` plan splits every merge and looks at every row; it is the fallback if the cheaper plan gives
    other bytes.
    """

    def __init__(
        self,
        view: View,
        new: list[bytes],
        match: Match,
        revived: dict[int, int],
        exhaustive: bool,
        regions: Sequence[Region],
    ) -> None:
        self.view, self.new, self.source, self.exhaustive = view, new, match.source, exhaustive
        self.moved = match.moved | revived.keys()
        self.revives = bool(revived)
        self.slide_offsets, self.distinct = match.slide_offsets, match.distinct
        self._merged_row_lines: dict[int, int] = {}
        """For each old row of a merge that the save leaves alone, the line that it counts as."""
        self.split_lines: dict[int, None] = {}
        """The lines of the merges that the save splits."""
        head, tail = (0, 0) if exhaustive else (match.head, match.tail)
        places = dict(zip(match.source, range(len(new)), strict=True)) if view.merged_rows else {}
        replaced = {i for region in regions for i in region.olds}
        split = []
        for merged in view.merged_rows:
            if (
                not exhaustive
                and replaced.isdisjoint(merged.rows)
                and self._is_whole(merged, places.get(merged.rows.start))
            ):
                self._merged_row_lines.update(
                    dict.fromkeys(merged.rows, merged.lines[-1] if merged.lines else 0)
                )
            else:
                split.append(merged)
                self.split_lines.update(dict.fromkeys(merged.lines))
                head, tail = min(head, merged.rows.start), min(tail, len(view.rows) - merged.rows.stop)
        stretches = () if exhaustive or self.split_lines else match.stretches
        self.windows = around(range(head, len(new) - tail), [stretch.news for stretch in stretches])
        """The new rows that may differ."""
        source, rows = self.source, view.rows
        # For each old row its line, and then 0, which NEW indexes.
        self._old_lines = old_lines = [*view.slots, 0]
        for i, line in self._merged_row_lines.items():
            old_lines[i] = line
        self.lines = {j: old_lines[source[j]] for j in chain(*self.windows)} | revived
        """For each row in `windows`, its line, or 0 if it must be inserted."""
        self.changed = {
            j for j in self.lines if (i := source[j]) == NEW or rows[i] != new[j] or j in self.moved
        }
        """The rows that are new, moved, or not as they were."""
        olds = list(
            chain(*around(range(head, len(view.rows) - tail), [stretch.olds for stretch in stretches]))
        )
        kept = set(self.lines.values())
        self.dead = {
            line: None
            for line in chain(map(old_lines.__getitem__, olds), self.split_lines)
            if line and line not in kept
        }
        """The lines to delete."""
        self.dead_rows = {i for i in olds if view.slots[i] in self.dead} if self.dead else set()
        self.flows = [] if exhaustive or not (regions or split) else list(self._flows(regions, split, places))
        self.kept = {} if view.has_merges else {each.news: each.kept for each in regions}
        """The `Region.kept` of each flow's rows. After a merge, the old rows may not be the lines' texts."""
        self.shifted = {line for each in split if _flowed_across_rows(view, each) for line in each.lines}
        """The lines whose rows a merge filled with other lines' words."""
        self.flowing = {j: each.rows for each in self.flows for j in each.rows}
        """For each row of a flow, all its rows."""

    def _flows(
        self, regions: Sequence[Region], split: list[MergedRows], places: dict[int, int]
    ) -> Iterator[FlowPlan]:
        """One for each region, and for each split merge of content across rows. Those that meet are one."""
        view = self.view
        parts = [
            (each.olds, [*each.news], each.kind, view.slots[each.olds.start : each.olds.stop])
            for each in regions
        ]
        parts += (
            (each.rows, [places[i] for i in each.rows if i in places], NEW_LAYOUT, each.lines)
            for each in split
            if _flowed_across_rows(view, each)
        )
        groups: list[tuple[int, list[int], int, list[int]]] = []
        for olds, news, kind, lines in sorted(parts, key=lambda part: part[0].start):
            stop = olds.stop
            if groups and olds.start < groups[-1][0]:
                earlier = groups.pop()
                stop, news, kind, lines = (
                    max(stop, earlier[0]),
                    earlier[1] + news,
                    max(kind, earlier[2]),
                    earlier[3] + lines,
                )
            groups.append((stop, news, kind, lines))
        for _, news, kind, lines in groups:
            rows, members = (
                range(min(news, default=0), max(news, default=-1) + 1),
                dict.fromkeys(filter(None, lines)),
            )
            if rows and members and all(not self.line(j) or self.line(j) in members for j in rows):
                own = set(map(self.line, rows))
                if all(line in own or line in self.dead for line in members):
                    yield FlowPlan(list(members), rows, kind)

    def _is_whole(self, merged: MergedRows, place: int | None) -> bool:
        """Whether all the merged rows are in the new text at `place`, unchanged and unmoved."""
        if place is None or not merged.lasts:
            return False
        news = range(place, place + len(merged.rows))
        return (
            self.source[news.start : news.stop] == list(merged.rows)
            and self.new[news.start : news.stop] == self.view.rows[merged.rows.start : merged.rows.stop]
            and self.moved.isdisjoint(news)
        )

    def line(self, j: int) -> int:
        return self.lines[j] if j in self.lines else self._old_lines[self.source[j]]

    def is_kept_merge(self, j: int) -> bool:
        """Whether the row is part of a merge that the save leaves alone, and so needs no step."""
        return self.source[j] in self._merged_row_lines

    def runs(self) -> Iterator[range]:
        """Cut the windows into runs that one step can handle: all inserted, all moved or all in place."""
        source, changed, is_plain = self.source, self.changed, not self.view.merged_rows
        for window in filter(None, self.windows):
            start = window.start
            for j in window[1:]:
                is_as_before = j not in changed and j - 1 not in changed and source[j] == source[j - 1] + 1
                if not (is_plain and is_as_before) and not self._continues(j):
                    yield range(start, j)
                    start = j
            yield range(start, window.stop)

    def _continues(self, j: int) -> bool:
        if not self.lines[j] or not self.lines[j - 1]:
            return self.lines[j] == self.lines[j - 1] and self.flowing.get(j) == self.flowing.get(j - 1)
        if self.source[j] == NEW:
            return self.source[j - 1] == NEW
        return (
            self.source[j] - 1 == self.source[j - 1] != NEW
            and (j in self.moved) == (j - 1 in self.moved)
            and (not self._merged_row_lines or self.is_kept_merge(j) == self.is_kept_merge(j - 1))
        )

    def next_before(self, j: int) -> int | None:
        """The surviving line with text that came next after row `j` before the save."""
        if (i := self.source[j]) == NEW:
            return None
        rows, slots = self.view.rows, self.view.slots
        later = (at for at in range(i + 1, min(i + LOOK_AROUND, len(rows))) if not is_blank(rows[at]))
        return next((slots[at] for at in later if slots[at] and slots[at] not in self.dead), None)

    def still_next(self, j: int) -> int | None:
        """The new row of the `next_before` line, if that line still comes next after row `j`."""
        later = range(j + 1, min(j + LOOK_AROUND, len(self.new)))
        row = next((at for at in later if self.line(at) and not is_blank(self.new[at])), None)
        return row if row is not None and self.line(row) == self.next_before(j) else None
