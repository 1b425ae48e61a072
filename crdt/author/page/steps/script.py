"""Writes the steps that carry out a plan: deletes, edits, then the rest from the top of the page down."""

from collections.abc import Iterator

from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.steps import copies
from ramet.crdt.author.page.steps.notices import Notices, indents_in_header
from ramet.crdt.author.page.steps.owners import cited_notes, marks_for, owners_to_rewrite
from ramet.crdt.author.page.steps.plan import LOOK_AROUND, Plan, is_blank
from ramet.crdt.author.page.structure.flows import flow, flow_of_edit, written_anew
from ramet.crdt.author.page.structure.moves import refiled_items
from ramet.crdt.author.page.syntax.choice import ORG, Syntax
from ramet.crdt.author.page.syntax.footnotes import references
from ramet.crdt.author.page.syntax.front_matter import is_toml_key, size_of, starts_map
from ramet.crdt.author.page.words import hunks_between
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import (
    CONTINUE,
    DELETE,
    DISTINCT,
    EDIT,
    INDENT,
    INSERT,
    MOVE,
    OWN_TAG,
    PLAIN,
    REACH_ALL,
    REACH_DEEPER,
    REACH_LEVEL,
    REACH_NONE,
    SET,
    SYNTAX,
    Refs,
    Step,
    pack_folded,
)
from ramet.crdt.format.page.shapes import shape_in
from ramet.crdt.format.page.syntax.layout import MAX_LAID_OUT
from ramet.crdt.format.page.syntax.shape import BLANK_DEPTH, LIST_ITEM, TEXT_DEPTH, FoldedText, digest_of
from ramet.crdt.format.page.syntax.text import body_of, indent_of


class Script:
    """Writes the steps of one op from a `Plan`. It only reads the page. Call `steps` once."""

    def __init__(self, lines: Lines, plan: Plan, syntax: Syntax) -> None:
        self._syntax = syntax
        self._lines, self._plan, self._new = lines, plan, plan.new
        self._header = size_of(plan.new)
        self._texts = 0
        self._own: dict[int, int] = {}
        """For inserted rows, the index of their text in the op."""
        self._edits: dict[int, int] = {}
        """The same for edited rows."""
        self._notices = Notices(plan, syntax)
        self._cited = cited_notes(plan, self._notices.labels)
        self._parents: dict[int, int | None] = {}

    def steps(self) -> Iterator[Step]:
        lines, plan = self._lines, self._plan
        if self._syntax is ORG:
            yield [SYNTAX, self._syntax.number]
        # A blank line goes only after the Move above it, which would else take a peer's next paragraph along.
        below = {plan.source[j] + 1 for j in plan.moved} & plan.dead_rows
        blanks = {plan.view.slots[i] for i in below if i and is_blank(plan.view.rows[i])}
        yield from self._delete([line for line in plan.dead if line not in blanks])
        yield from marks_for(lines, plan, self._syntax)
        for j in self._edited():
            yield from self._edit(j)
        for run in plan.runs():
            if not plan.line(run.start):
                yield self._insert(run)
            elif plan.is_kept_merge(run.start):
                continue
            elif run.start in plan.moved:
                items = refiled_items(plan.view.rows, self._new, plan.source, run, self._syntax)
                for item in items:
                    yield self._move(item, is_last=item == items[-1])
                    yield from self._indents(item)
            else:
                yield from self._indents(run)
        yield from self._delete(sorted(blanks))
        yield from ([SET, ref, key, True] for j, key in self._keys() if (ref := self._ref(j)))
        for members, rows, kind in plan.flows:
            heads = [head for line in members for head in lines.heads(line)]
            in_sequence = len(heads) == len(members) and plan.split_lines.keys().isdisjoint(members)
            indexes = [self._own[j] if j in self._own else self._edits[j] for j in rows]
            bodies = list(map(lines.body, heads))
            written = self._new[rows.start : rows.stop]
            labels = self._notices.labels if plan.view.entangled.isdisjoint(members) else None
            kept = plan.kept.get(rows) if labels == {} or not any(map(references, written)) else None
            yield flow(lines.refs(heads), bodies, indexes, written, kind, in_sequence, kept, labels)

    def _keys(self) -> Iterator[tuple[int, str]]:
        """Each key to set, with its row."""
        plan = self._plan
        yield from self._notices.keys
        if plan.split_lines and plan.new:
            yield from copies.of_merged_rows(plan)
        if plan.windows[0].start < self._header:
            yield from copies.of_list_items(plan)
            yield from indents_in_header(plan)

    def _delete(self, dead: list[int]) -> list[Step]:
        lines = self._lines
        return [[DELETE, lines.refs(head for line in dead for head in lines.heads(line))]] if dead else []

    def _ref(self, j: int | None) -> Refs:
        if j in self._own:
            return [OWN_TAG, self._own[j], 1]
        line = self._plan.line(j) if j is not None and j >= 0 else 0
        return self._lines.refs([line] if line else [])

    def _edited(self) -> list[int]:
        plan, edited = self._plan, set()
        for j in plan.lines if plan.exhaustive or plan.split_lines else plan.changed.union(plan.flowing):
            if not (line := plan.lines.get(j)) or plan.is_kept_merge(j):
                continue
            i, row, split = plan.source[j], self._new[j], line in plan.split_lines
            shown = self._lines.rows[line] if i == NEW or split else plan.view.rows[i]
            changed = shown is None or (shown != row and body_of(shown) != body_of(row))
            if changed or j in plan.flowing or ((plan.exhaustive or split) and self._is_unsettled(j, line)):
                edited.add(j)
        edited.update(owners_to_rewrite(self._lines, plan, edited, self._header, self._syntax))
        edited.update(j for j in self._cited if len(self._lines.heads(plan.line(j))) == 1)
        return sorted(edited)

    def _is_unsettled(self, j: int, line: int) -> bool:
        """Whether the line could show otherwise than as saved, unless this op writes it again."""
        may_be_field = b"::" in self._new[j] or self._syntax.is_attached(self._new[j]) or j < self._header
        return (
            len(self._lines.heads(line)) > 1
            or line in self._plan.view.entangled
            or (self._plan.exhaustive and (may_be_field or line in self._plan.view.orphans.owners))
        )

    def _edit(self, j: int) -> Iterator[Step]:
        lines, plan, body = self._lines, self._plan, body_of(self._new[j])
        line = plan.line(j)
        versions = lines.heads(line) or (next(lines.versions(line)),)
        if len(versions) == 1 and lines.body(versions[0]) == body and not (plan.flows or plan.shifted):
            self._texts += 1  # As for most owners, nothing changes.
            yield [EDIT, lines.refs(versions), body, []]
            return
        named = [field for version in versions for field in lines.refs([version])]
        olds, bodies = list(map(lines.body, versions)), [body]
        # A merge becomes a version first, so that two edits of it have it as their base.
        if len(olds) > 1 and j not in plan.flowing and line not in plan.split_lines and plan.source[j] != NEW:
            merge = body_of(plan.view.rows[plan.source[j]])
            # Else the newest head is their base, and that may be an old wording, written again as an owner.
            bodies = [body] if merge in (body, lines.body(max(versions))) else [merge, body]
        # A new label alone would not save a note from a delete, and a new reference must.
        elif j in self._cited and j not in plan.flowing and len(olds) == 1 and olds[0] != body:
            bodies = [*olds, body]
        labels = None if line in plan.view.entangled else self._notices.labels  # A merge relabels too.
        for text in bodies:
            index = self._edits[j] = self._texts
            self._texts += 1
            written = text if text is body or len(text) <= MAX_LAID_OUT else self._folded(text)
            hunks = [hunks_between(old, text, labels) for old in olds]
            yield [EDIT, named, written, *hunks]
            if j in plan.flowing:
                return
            if line in plan.shifted:  # Its hunks would drop words that are only in another row.
                yield written_anew(named, index, text)
            elif step := flow_of_edit(
                named, olds, hunks, index, text, self._notices.columns.get(j), self._notices.labels, labels
            ):
                yield step
            named, olds = [OWN_TAG, index, 1], [text]

    def _folded(self, body: bytes) -> list[object]:
        """A long text that this op ends again need not travel, since no merge reads it."""
        return pack_folded(FoldedText(b"", digest_of(body), shape_in(body, self._syntax.number)))

    def _insert(self, run: range) -> Step:
        plan, above = self._plan, run.start - 1
        anchor = self._ref(above)
        # Anchor a replacement on the lines that it replaces, so it stays below what a peer adds above them.
        if (
            run.start
            and plan.source[above] != NEW
            and above not in plan.moved
            and not (plan.split_lines or plan.revives)
        ):
            olds, slots = plan.view.rows, plan.view.slots
            first = stop = plan.source[above] + 1
            while stop < len(slots) and slots[stop] in plan.dead:
                stop += 1
            # The same goes for lines that move to just below it, where a match alone would leave them.
            below = run.stop
            while below in plan.moved and plan.source[below] == stop and slots[stop]:
                below, stop = below + 1, stop + 1
            is_level = stop > first and len(indent_of(self._new[run.start])) <= len(indent_of(olds[first]))
            # But a new item there would adopt what a peer adds under the last item that it replaces.
            if is_level and not self._would_adopt(run, range(first, stop)):
                anchor = self._lines.refs([slots[stop - 1]])
        self._own.update(zip(run, range(self._texts, self._texts + len(run)), strict=True))
        self._texts += len(run)
        # Two maps in a list are two, though some of their keys have equal values.
        adds_map = 0 < run.start < self._header and any(
            map(starts_map, self._new[run.start : min(run.stop, self._header)])
        )
        mode = DISTINCT if run.start in plan.distinct or run.start in plan.flowing or adds_map else PLAIN
        # A TOML key must stay above any `[table]` that a peer starts at its place.
        if above in plan.flowing.get(run.start, ()) or (
            run.start and self._plan.line(0) and is_toml_key(self._new, self._header, run.start)
        ):
            mode = CONTINUE
        return [
            INSERT,
            anchor,
            b"\n".join(self._new[run.start : run.stop]),
            mode,
            plan.slide_offsets.get(run.start, 0),
        ]

    def _would_adopt(self, run: range, replaced: range) -> bool:
        olds, last = self._plan.view.rows, replaced[-1]
        is_deleted_item = last in self._plan.dead_rows and LIST_ITEM.match(body_of(olds[last]))
        return bool(is_deleted_item and any(LIST_ITEM.match(body_of(self._new[j])) for j in run))

    def _move(self, run: range, is_last: bool) -> Step:
        moved, depth = self._lines.refs(map(self._plan.line, run)), self._syntax.depth(self._new[run.start])
        i, old = self._plan.source[run.start], self._plan.view.rows
        steps_out = (
            i > 0
            and run.start > 0
            and self._plan.source[run.start - 1] == i - 1
            and run.start - 1 not in self._plan.moved
            and depth < self._syntax.depth(old[i])
        )
        reach = self._move_reach(run) if is_last else REACH_DEEPER
        return [MOVE, moved, self._ref(run.start - (not steps_out)), reach, depth]

    def _move_reach(self, run: range) -> int:
        """Choose which lines that a peer added after the run should move with it."""
        lines, plan, olds = self._lines, self._plan, self._plan.view.rows
        if plan.still_next(run[-1]) in plan.moved:
            return REACH_ALL
        depths = [
            lines.depth(plan.line(j)) if plan.source[j] == NEW else self._syntax.depth(olds[plan.source[j]])
            for j in run
        ]
        top = min((depth for depth in depths if depth != BLANK_DEPTH), default=0)
        if (after := plan.next_before(run[-1])) and self._syntax.depth(lines.rows[after] or b"") > top:
            return REACH_NONE
        if all(
            self._syntax.is_owner(self._new[j]) for j, depth in zip(run, depths, strict=True) if depth == top
        ):
            return REACH_DEEPER  # A new item beside these belongs to their old owner.
        if run.start < self._header and any(self._syntax.is_owner(self._new[j]) for j in run):
            return REACH_LEVEL  # In YAML, items may be level with their key.
        first, last = plan.source[run.start], plan.source[run[-1]]
        opens = first != NEW and (first == 0 or is_blank(olds[first]) or is_blank(olds[first - 1]))
        closes = last + 1 == len(olds) or is_blank(olds[last + 1])
        is_paragraph = opens and closes and top >= TEXT_DEPTH and not is_blank(self._new[run[-1]])
        return REACH_LEVEL if is_paragraph else REACH_DEEPER

    def _indents(self, run: range) -> Iterator[Step]:
        """One Indent for each row whose indentation changed. It also names the children that went along."""
        plan, j = self._plan, run.start
        while j < run.stop:
            if j not in plan.changed and not plan.view.has_merges:
                j += 1
                continue
            old, new = self._lines.indent(plan.lines[j]), indent_of(self._new[j])
            stop = j + 1
            carries = (old != new or j in plan.moved) and not is_blank(self._new[j])
            while carries and stop < run.stop and self._goes_along(stop, old, new):
                stop += 1
            # In front matter, restating an indentation would undo a peer's new style of it.
            if old != new or (carries and new and j >= self._header):
                parent = self._parent(j)
                beyond = new if parent is None else new[len(indent_of(self._new[parent])) :]
                last = self._last_restyled(j, range(stop, run.stop), parent)
                shifted = self._lines.refs(map(plan.line, range(j, last + 1)))
                yield [INDENT, shifted, self._ref(parent), beyond, self._indent_reach(j, last, parent)]
            j = stop

    def _last_restyled(self, root: int, later: range, parent: int | None) -> int:
        """In a new style of indentation, an item's Indent also names the children that get one of their own.

        A sibling that a peer adds after those children then gets the new style too.
        """
        old, last = self._lines.indent(self._plan.lines[root]), later.start - 1
        for j in later if old and root not in self._plan.moved else ():
            was = self._lines.indent(self._plan.lines[j])
            if is_blank(self._new[j]) or not was.startswith(old) or was in (old, indent_of(self._new[j])):
                break
            last = j
        is_restyled = last in later and self._indent_reach(root, last, parent) == REACH_LEVEL
        return last if is_restyled else later.start - 1

    def _goes_along(self, j: int, old_root: bytes, new_root: bytes) -> bool:
        old, new = self._lines.indent(self._plan.lines[j]), indent_of(self._new[j])
        if not old and is_blank(self._new[j]):
            return not new
        return (
            len(old) > len(old_root) and old.startswith(old_root) and new == new_root + old[len(old_root) :]
        )

    def _parent(self, j: int) -> int | None:
        """The list item that row `j` is in. Under anything else, indentation is absolute."""
        indent, parent = indent_of(self._new[j]), None
        for at in range(j - 1, max(j - LOOK_AROUND, -1), -1) if indent else ():
            above = indent_of(self._new[at])
            if above == indent and at in self._parents:
                parent = self._parents[at]
                break
            if len(above) < len(indent) and not is_blank(self._new[at]):
                parent = at if indent.startswith(above) and LIST_ITEM.match(body_of(self._new[at])) else None
                break
        self._parents[j] = parent
        return parent

    def _indent_reach(self, root: int, last: int, parent: int | None) -> int:
        """Choose which lines that a peer added after row `last` should be indented with it."""
        lines, plan = self._lines, self._plan
        if is_blank(self._new[root]):
            return REACH_NONE
        old = lines.indent(plan.lines[root])
        if (following := plan.still_next(last)) is not None:
            was, now = lines.indent(plan.line(following)), indent_of(self._new[following])
            if was == old and now == indent_of(self._new[root]):
                return REACH_LEVEL
            if len(was) > len(old):
                return REACH_NONE if was == now else REACH_DEEPER
        # Under the same parent as before, only the style changed, and siblings should change with it.
        restyled = (
            parent is not None and root not in plan.moved and len(lines.indent(plan.line(parent))) < len(old)
        )
        return REACH_LEVEL if restyled else REACH_DEEPER
