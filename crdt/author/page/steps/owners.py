"""What an op says about owners, so that no merge gives a line an owner that its author did not."""

from collections import Counter
from collections.abc import Iterator

from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.steps.plan import Plan
from ramet.crdt.author.page.structure.owners import dissolved, owners_above
from ramet.crdt.author.page.syntax import blocks, front_matter, org, tables
from ramet.crdt.author.page.syntax.choice import ORG, Syntax
from ramet.crdt.author.page.syntax.footnotes import notes_in, references, rows_of_note, without_labels
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import DISSOLVED, ORPHANED, SET, STARS, Step
from ramet.crdt.format.page.syntax.layout import without_layout
from ramet.crdt.format.page.syntax.quotes import split_lead
from ramet.crdt.format.page.syntax.shape import BLANK_DEPTH, TEXT_DEPTH
from ramet.crdt.format.page.syntax.text import body_of, has_writing, indent_of
from ramet.crdt.format.page.syntax.values import COLLAPSED


def owners_to_rewrite(lines: Lines, plan: Plan, edited: set[int], header: int, syntax: Syntax) -> set[int]:
    """The owners of what the save writes. The op writes them again, so that they outlive a peer's delete."""
    new, owned, typed = plan.new, [], set()
    rows: set[int] = set()
    added = {j for j, line in plan.lines.items() if not line}
    for j in sorted(plan.changed.union(edited, added)):
        is_added = j in added
        if j < header:
            if 0 < j < header - 1 and (is_added or j in edited):
                rows.update(front_matter.enclosing_rows(new, header, j))
        elif not has_writing(new[j]) or body_of(new[j]) == COLLAPSED:
            continue
        elif is_added or (j in plan.changed and (j in plan.moved or _was_nested(plan, j, syntax))):
            owned.append(j)
        elif j in edited and _has_new_content(plan, j):
            owned.append(j)
            if _is_being_typed(lines, plan.line(j)) and _stands_alone(new[j], syntax):
                typed.add(j)
    if owned:
        owners = {*owners_above(new, set(owned) - typed, syntax), *_title_rows(new, owned)}
        owners.update(blocks.fence_rows(new, owned))
        owners.update(at for j in owned if syntax.is_attached(new[j]) for at in org.drawer_ends(new, j))
        # Writing a line again would settle a conflict on it. A moved line still gives way to a delete.
        rows.update(j for j in owners - plan.moved if j >= header and _is_settled(lines, plan.line(j)))
    return {j for j in rows if plan.line(j) and not plan.is_kept_merge(j)}


def cited_notes(plan: Plan, labels: dict[bytes, bytes]) -> set[int]:
    """The rows of the old footnotes that the save refers to anew. `labels` are the new labels, by the old."""
    if not (labelled := [label for j in plan.changed for label in references(plan.new[j])]):
        return set()
    olds = plan.dead_rows | {plan.source[j] for j in plan.changed} - {NEW}
    cited = Counter(labelled)
    cited -= Counter(labels.get(label, label) for i in olds for label in references(plan.view.rows[i]))
    notes = notes_in(plan.new, range(len(plan.new))) if cited else {}
    rows = (j for start, label in notes.items() if label in cited for j in rows_of_note(plan.new, start))
    return {j for j in rows if plan.line(j) and not plan.is_kept_merge(j)}


def _title_rows(rows: list[bytes], indexes: list[int]) -> list[int]:
    """The rows that make these a table or a callout."""
    return [*tables.heading_rows(rows, indexes), *blocks.callout_rows(rows, indexes)]


def _was_nested(plan: Plan, j: int, syntax: Syntax) -> bool:
    """Whether the row was indented under the row above, or level with it, and not just restyled with it."""
    i = plan.source[j]
    if i < 1 or not j or split_lead(plan.view.rows[i])[:2] == split_lead(plan.new[j])[:2]:
        return False
    was, now = (
        max(-1, min(syntax.depth(rows[at]) - syntax.depth(rows[at - 1]), 1))
        for rows, at in ((plan.view.rows, i), (plan.new, j))
    )
    return now > was


def _has_new_content(plan: Plan, j: int) -> bool:
    old = b"" if plan.source[j] == NEW else plan.view.rows[plan.source[j]]
    was, now = body_of(old), body_of(plan.new[j])
    return without_labels(without_layout(was)) != without_labels(without_layout(now))


def _is_being_typed(lines: Lines, line: int) -> bool:
    """Whether the last op edited the line too. Writing its owners at every autosave would double the log."""
    newest = len(lines.history.by_tag) - 1
    for head in lines.heads(line):
        parents = lines.parents.get(head)
        if parents and lines.writers[head].index == newest and any(hunks != [] for _, hunks in parents):
            return len(lines.history.heads()) == 1
    return False


def _stands_alone(row: bytes, syntax: Syntax) -> bool:
    """Whether the row means the same without its owner, once a merge has outdented it."""
    if body_of(row).startswith(b">"):  # A merge cannot outdent it without the text of its owner.
        return syntax.depth(row) == TEXT_DEPTH
    return syntax.is_owner(row) or not (indent_of(row) or syntax.is_attached(row))


def _is_settled(lines: Lines, line: int) -> bool:
    heads = lines.heads(line)
    return len(heads) == 1 or len(set(map(lines.body, heads))) == 1


def marks_for(lines: Lines, plan: Plan, syntax: Syntax) -> Iterator[Step]:
    """Set steps for the owners that go while their lines stay, for orphans, and for moved Org headings."""
    for line in plan.view.orphans.items:
        if line not in plan.dead:
            yield [SET, lines.refs([line]), ORPHANED, True]
    view = plan.view
    for i in sorted(_dissolved_rows(plan, syntax)) if plan.dead_rows else ():
        yield [SET, lines.refs([view.slots[i]]), DISSOLVED, True]
    for j in sorted(plan.moved) if syntax is ORG else ():
        if plan.source[j] == NEW or not (line := plan.line(j)):
            continue
        depth = syntax.depth(view.rows[plan.source[j]])
        if lines.depth(line) != depth and min(lines.depth(line), depth) < BLANK_DEPTH:
            yield [SET, lines.refs([line]), STARS, depth if depth < BLANK_DEPTH else 0]


def _dissolved_rows(plan: Plan, syntax: Syntax) -> set[int]:
    """The deleted rows that owned or enclosed a row which stays."""
    rows, dead = plan.view.rows, plan.dead_rows
    gone = dead | {plan.source[j] for j in plan.moved} - {NEW}
    left = sorted({at for i in dead for at in (i - 1, i + 1, i + 2) if 0 <= at < len(rows)} - gone)
    fences = blocks.fence_rows(rows, left) if any(blocks.MAY_BE_FENCE.match(rows[i]) for i in dead) else ()
    return {*dissolved(rows, dead, gone, syntax), *dead.intersection([*_title_rows(rows, left), *fences])}
