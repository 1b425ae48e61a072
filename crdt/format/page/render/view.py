"""The page as it is shown: one row for each live line, except where versions or keys collide."""

from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b
from itertools import groupby
from typing import Literal, NamedTuple, cast

from ramet.crdt.format.page.lines import FOLDED_MARK, Lines
from ramet.crdt.format.page.ops.payload import ORG
from ramet.crdt.format.page.render.moved_away import brought_again, brought_twice, left_behind, not_carried
from ramet.crdt.format.page.render.orphans import Orphans, find_orphans, marked_orphans
from ramet.crdt.format.page.render.rows import Listed, Row, is_by_structure
from ramet.crdt.format.page.syntax.shape import fenced_blocks
from ramet.crdt.format.page.syntax.text import body_of, indent_of, readable
from ramet.crdt.format.page.syntax.values import BODY, YAML, Dialect, header_size


class Conflict(NamedTuple):
    id: str
    """The same on every device, for as long as the conflict stands."""
    kind: Literal["overlap", "value", "kept", "deleted", "snoozed", "moved"]
    """`overlap`: two wordings both show. `value`: `lost` do not. `kept`: a line outlived a delete.

    `deleted`, `snoozed`, `moved`: that was done here to a block which meanwhile went to another page.
    `moved` also marks the second copy of a block that two devices brought to this page.
    """
    line: int
    """Counted from 1, or 0 if the lines are no longer on the page."""
    shown: list[str]
    lost: list[str]


class MergedRows(NamedTuple):
    """Rows that a merge made from `lines`, and that do not match those lines one to one.

    Examples are the two rows of an overlap, and the one row for a key that two devices added.
    """

    rows: range
    lines: list[int]
    lasts: bool = True
    """False if the rows show only until the next op, which must therefore write them."""


class View:
    """The rows that a page shows, with the line behind each and the conflicts among them.

    It is worked out from `Lines`, and is valid only until the page does or undoes another op.
    """

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self.slots = lines.order.holding(rows := lines.rows)
        """The line of each row. It is 0 for a row in `merged_rows` that has no line of its own."""
        self.rows = cast("list[bytes]", [rows[slot] for slot in self.slots])
        self.merged_rows: list[MergedRows] = []
        self.flowed: dict[int, list[Row]] = {}
        """The rows that some lines show in place of their own, since their content merged across rows."""
        self.entangled: set[int] = set()
        """The lines whose rows may depend on other lines, until an op writes them again."""
        self.orphans = Orphans(set(), [], {}, set())
        self._relabelled: set[int] = set()
        self._unwritten: set[int] = set()
        """The lines whose rows show only until the next op, which must write them."""
        self._astray: set[int] = set()
        self._bodies: dict[int, bytes] = {}
        self._found: list[Conflict] = []
        self.has_merges = bool(lines.concurrent_changes or lines.contested)
        if self.has_merges:
            self._resolve()
            self._refit()
            self._outdent()

    def conflicts(self) -> list[Conflict]:
        lines = self._lines
        left, parted = self._listed_by_merges() if lines.concurrent_changes else (set(), set())
        left |= {line for line in (*self.orphans.items, *marked_orphans(lines)) if line not in lines.deleted}
        header, listed = header_size(self.rows), {conflict.line - 1 for conflict in self._found}
        kinds: dict[int, Listed] = {
            index: "overlap" if line in parted else "kept"
            for index, line in enumerate(self.slots)
            if line in left
            or line in parted
            or (line in lines.deleted and self._outlived_delete(index, header))
            if self.rows[index].strip(b" \t-")
        }
        # A closing fence that stays with its opening one needs no item of its own.
        indexes = list(kinds)
        for block in fenced_blocks([lines.newest_shape(self.slots[index]) for index in indexes]):
            if kinds[last := indexes[block[-1]]] == "kept" and not self._was_edited(last):
                del kinds[last]
        kept = [
            self._conflict(kind, index, self.slots[index], [self.rows[index]], ())
            for index, kind in kinds.items()
            if index not in listed
            # An owner that stays for a line which is listed needs no item of its own.
            if kind != "kept"
            or self.slots[index] in left
            or self._was_edited(index)
            or index + 1 not in kinds
        ]
        twice = brought_twice(lines) if lines.concurrent_changes else ()
        moved = [
            self._conflict("moved", index, line, [self.rows[index]], ())
            for index, line in enumerate(self.slots if twice else ())
            if line in twice
        ]
        return sorted([*self._found, *kept, *moved, *self._not_carried()], key=lambda conflict: conflict.line)

    def _listed_by_merges(self) -> tuple[set[int], set[int]]:
        """Lines that show as they were written, but are listed: as kept, and as overlaps."""
        from ramet.crdt.format.page.render.callouts import misplaced_at_titles
        from ramet.crdt.format.page.render.flows.forks import parted_rewraps
        from ramet.crdt.format.page.render.restated import lines_in_doubt

        lines, slots = self._lines, self.slots
        return (
            {*left_behind(lines), *brought_again(lines), *lines_in_doubt(lines, slots)},
            {*parted_rewraps(lines), *self._astray, *misplaced_at_titles(lines, slots, self.rows)},
        )

    def _not_carried(self) -> Iterator[Conflict]:
        lines = self._lines
        for kind, change, versions in not_carried(lines) if lines.concurrent_changes else ():
            name = blake2b(repr((kind, change.tag, lines.refs(versions))).encode(), digest_size=6)
            shown = [readable(body) for body in map(lines.body, versions) if FOLDED_MARK not in body]
            yield Conflict(name.hexdigest(), kind, 0, shown, [])

    def _outlived_delete(self, index: int, header: int) -> bool:
        """An owner that was only written again counts too, except a bare key in front matter."""
        lines, line = self._lines, self.slots[index]
        return (
            line not in self.flowed
            and not any(lines.writers[head].saw(lines.deleted[line]) for head in lines.heads(line))
            and (
                self._was_edited(index)
                or (
                    (index >= header or not self.rows[index].rstrip().endswith(b":"))
                    and any(
                        lines.writers[head].by_structure and head in lines.parents
                        for head in lines.heads(line)
                    )
                )
            )
        )

    def _was_edited(self, index: int) -> bool:
        """A joiner's wording counts. So does an edit apart from the delete, of a line written again since."""
        lines, line = self._lines, self.slots[index]
        delete, heads = lines.deleted.get(line) if is_by_structure(lines, line) else None, lines.heads(line)
        return not lines.rivals.keys().isdisjoint(heads) or any(
            hunks != []
            for version in lines.versions(line)
            if version in heads or (delete and lines.writers[version].concurrent(delete))
            for _, hunks in lines.parents.get(version, ())
        )

    def _resolve(self) -> None:
        """A rule that still acts once an op has seen all the others must be known to `pinned_lines`."""
        from ramet.crdt.format.page.render.blanks import reparted
        from ramet.crdt.format.page.render.copies import Copies
        from ramet.crdt.format.page.render.doubles import doubled_lines
        from ramet.crdt.format.page.render.flows.forks import open_forks
        from ramet.crdt.format.page.render.flows.rows import flowed_rows
        from ramet.crdt.format.page.render.labels import relabelled
        from ramet.crdt.format.page.render.owners import needless_lines
        from ramet.crdt.format.page.render.zones import zones

        lines, rows, slots = self._lines, self.rows, self.slots
        unsettled = lines.history.unsettled()
        self._bodies, self._astray = relabelled(lines, slots, rows, unsettled)
        forks = open_forks(lines)
        self._relabelled = set(map(lines.line_of, self._bodies))
        self.flowed = flowed_rows(lines, slots, forks, self._bodies)
        self._hide(needless_lines(lines, slots, rows))
        doubled = doubled_lines(lines, slots, rows, unsettled, {*self.flowed, *self._relabelled})
        copies = Copies(lines, unsettled)
        doubled.update(copies.needless_lines(), copies.second_copies())
        self._hide(doubled)
        parted = reparted(lines, slots, rows, unsettled, {*self.flowed, *self._relabelled})
        self.flowed |= parted
        self._unwritten = {*self._relabelled, *doubled, *parted}
        self.orphans = find_orphans(lines, slots, rows, self.flowed, unsettled)
        self._hide(self.orphans.hidden)
        found = list(zones(lines, slots, rows, {*self.flowed, *self._relabelled}))
        self.entangled = {*self.flowed, *self._relabelled, *map(lines.line_of, forks.below)}
        if not found:
            return
        self.rows, self.slots, done = [], [], 0
        for zone, dialect in found:
            self.rows += rows[done : zone.start]
            self.slots += slots[done : zone.start]
            self._add_zone(slots[zone.start : zone.stop], dialect, copies.without_dropped_items)
            done = zone.stop
        self.rows += rows[done:]
        self.slots += slots[done:]

    def _hide(self, needless: Iterable[int]) -> None:
        """A line stays if a merge across rows has filled it with other lines' words."""
        lines = self._lines
        for line in needless:
            own = {word for head in lines.heads(line) for word in lines.body(head).split()}
            if all(own.issuperset(row.text.split()) for row in self.flowed.get(line, ())):
                self.flowed[line] = []

    def _refit(self) -> None:
        from ramet.crdt.format.page.render.refit.sets import refit

        if not (sheet := refit(self._lines, self.slots, self.rows)):
            return
        merged = {index for each in self.merged_rows for index in each.rows}
        for index, (row, line) in enumerate(zip(sheet.rows, self.slots, strict=True)):
            if row != self.rows[index] and index not in merged:
                self.rows[index] = row
                self.merged_rows.append(MergedRows(range(index, index + 1), [line], lasts=False))
                if index in sheet.lost:
                    self._found.append(self._conflict("value", index, line, [row], (sheet.lost[index],)))

    def _outdent(self) -> None:
        """Outdent the orphans. The next op must write that down, and delete their parents again."""
        hidden, outdents = self.orphans.hidden, self.orphans.outdents
        if not hidden:
            return
        changed, merged = hidden | outdents.keys(), {line for each in self.merged_rows for line in each.lines}
        self.merged_rows += [
            MergedRows(range(index, index + 1), [line])
            for index, line in enumerate(self.slots)
            if line in outdents and line not in merged
        ]
        for at, each in enumerate(self.merged_rows):
            if changed.isdisjoint(each.lines):
                continue
            self.merged_rows[at] = each._replace(lasts=False)
            line = next((line for line in each.lines if line not in hidden), 0)
            for index in each.rows:
                if (line := self.slots[index] or line) in outdents:
                    self.rows[index] = outdents[line].of(self.rows[index])

    def _rows_of(self, line: int, dialect: Dialect) -> list[Row]:
        from ramet.crdt.format.page.render.versions import line_readings
        from ramet.crdt.format.page.syntax.footnotes import defined_label

        if line in self.flowed:
            return [
                row._replace(settled=row.settled or line in self._relabelled) for row in self.flowed[line]
            ]
        lines, bodies = self._lines, self._bodies
        heads, indent, by_structure = lines.heads(line), lines.indent(line), is_by_structure(lines, line)
        renamed = [head for head in heads if head in bodies]
        # Two notes that had fused.
        if (
            renamed
            and len({defined_label(bodies.get(head) or lines.body(head)) for head in heads} - {None}) > 1
        ):
            texts = dict.fromkeys(bodies.get(head) or lines.body(head) for head in heads)
            return [Row(indent + text, 0 if at else line, False, (), True) for at, text in enumerate(texts)]
        found = line_readings(lines, line, dialect, bodies)
        settled = len(found) > 1 or bool(renamed)
        wordings = tuple(map(lines.body, heads)) if by_structure and len(heads) > 1 else ()
        return [
            Row(indent + one.body, line, len(heads) > 1, one.lost, settled, by_structure, None, wordings)
            for one in found
        ]

    def _add_zone(self, members: list[int], dialect: Dialect, trim: Callable[[Row], Row]) -> None:
        from ramet.crdt.format.page.render.drawers import settle_attached
        from ramet.crdt.format.page.render.fields import settle
        from ramet.crdt.format.page.render.indents import evenly_indented

        lines = self._lines

        def rank(line: int) -> int:
            return max(lines.heads(line))

        rows = [row for line in members for row in self._rows_of(line, dialect)]
        if dialect == YAML:
            rows, whole = evenly_indented(lines, list(map(trim, rows)), lines.history.unsettled()), rows
            self._unwritten.update(row.line for row, was in zip(rows, whole, strict=True) if row is not was)
        rows = settle(rows, dialect, self._apart, rank)
        if dialect == BODY and len(rows) > 1 and any(row.by_structure for row in rows):
            is_org = any(lines.writers[rank(line)].syntax == ORG for line in members)
            rows = settle_attached(rows, self._apart, rank, is_org)
        start = len(self.rows)
        self._note_conflicts(rows, start)
        place = {line: index for index, line in enumerate(members)}
        first_row, first_line, last = start, 0, -1
        for row in rows:
            in_order = place.get(row.line, -1) > last and indent_of(row.text) == lines.indent(row.line)
            if in_order:
                last = place[row.line]
                if not row.settled:
                    self._add_merged_rows(first_row, members[first_line:last])
                    first_row, first_line = len(self.rows) + 1, last + 1
            self.rows.append(row.text)
            self.slots.append(row.line if in_order else 0)
        self._add_merged_rows(first_row, members[first_line:])

    def _add_merged_rows(self, start: int, members: list[int]) -> None:
        if members or start < len(self.rows):
            lasts = self._unwritten.isdisjoint(members)
            self.merged_rows.append(MergedRows(range(start, len(self.rows)), members, lasts))

    def _note_conflicts(self, rows: list[Row], index: int) -> None:
        for line, group in groupby(rows, lambda row: row.line):
            same = list(group)
            lost = tuple(text for row in same for text in row.lost)
            for at, row in enumerate(same, index):
                if listed := row.listed:
                    self._found.append(
                        self._conflict(
                            listed.kind, at, listed.line, list(listed.wordings), listed.lost, listed.wordings
                        )
                    )
            if line and (lost or len(same) > 1):
                shown = [row.text for row in same]
                self._found.append(
                    self._conflict("overlap" if len(same) > 1 else "value", index, line, shown, lost)
                )
            index += len(same)

    def _apart(self, one: int, other: int) -> bool:
        lines = self._lines
        return one == other or any(
            lines.writers[head].concurrent(lines.writers[other_head])
            for head in lines.heads(one)
            for other_head in lines.heads(other)
        )

    def _conflict(
        self,
        kind: Listed | Literal["moved"],
        index: int,
        line: int,
        shown: list[bytes],
        lost: tuple[bytes, ...],
        wordings: tuple[bytes, ...] = (),
    ) -> Conflict:
        name = blake2b(
            repr((self._lines.refs(self._lines.heads(line)), lost + wordings)).encode(), digest_size=6
        )
        return Conflict(
            name.hexdigest(), kind, index + 1, list(map(_readable, shown)), list(map(_readable, lost))
        )


def _readable(row: bytes) -> str:
    return readable(body_of(row))
