"""Set steps for text that has no line of its own, so that a peer's copy of it does not undo its removal."""

from collections.abc import Iterator

from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.steps.plan import Plan
from ramet.crdt.author.page.syntax.front_matter import items_by_row, may_hold_items
from ramet.crdt.format.page.ops.payload import COPIED, DROPPED
from ramet.crdt.format.page.syntax.shape import digest_of
from ramet.crdt.format.page.syntax.text import body_of, has_writing
from ramet.crdt.format.page.syntax.values import header_size


def of_merged_rows(plan: Plan) -> Iterator[tuple[int, str]]:
    """For the rows that only a merge showed, and that the save writes as lines or removes."""
    rows, slots = plan.view.rows, plan.view.slots
    lineless = {
        i: body_of(rows[i])
        for merged in plan.view.merged_rows
        if not plan.split_lines.keys().isdisjoint(merged.lines)
        for i in merged.rows
        if not slots[i] and has_writing(rows[i])
    }
    if not lineless:
        return
    chosen = _chosen_wordings(plan)
    for j, line in plan.lines.items():
        i, body = plan.source[j], body_of(plan.new[j])
        if not line and lineless.get(i) == body and i not in chosen:
            yield j, COPIED + digest_of(body).hex()
    # Words that went to another row may come from a version which the peer ends, and then need its copy.
    gained: set[bytes] = set()
    for j in plan.changed:
        had = () if (i := plan.source[j]) == NEW or i in lineless else rows[i].split()
        gained.update(set(filter(has_writing, plan.new[j].split())).difference(had))
    for body in sorted(set(lineless.values()).difference(map(body_of, plan.new))):
        if gained.isdisjoint(body.split()):
            yield 0, DROPPED + digest_of(body).hex()


def _chosen_wordings(plan: Plan) -> set[int]:
    """The rows of each overlap that the save settles. What it keeps of them is a choice, and no mere copy."""
    rows, kept = plan.view.rows, set(map(body_of, plan.new))
    sizes = {each.line - 1: len(each.shown) for each in plan.view.conflicts() if each.kind == "overlap"}
    # In front matter the merged rows are a whole key's, and the overlap is only some of them.
    overlaps = (
        range(start, start + sizes[start]) if start < header_size(rows) else merged.rows
        for merged in plan.view.merged_rows
        for start in sizes.keys() & merged.rows
    )
    return {
        i
        for overlap in overlaps
        if not kept.issuperset(map(body_of, rows[overlap.start : overlap.stop]))
        for i in overlap
    }


def of_list_items(plan: Plan) -> Iterator[tuple[int, str]]:
    """For the items of front matter that the save puts in another row, or removes from a key that stays."""
    rows = plan.view.rows
    touched = plan.dead_rows.union(map(plan.source.__getitem__, plan.changed)) - {NEW}
    if not (plan.split_lines or any(may_hold_items(rows[i]) for i in touched)):
        return
    olds, news = items_by_row(rows), items_by_row(plan.new)
    had, has = ({name for _, names in side.values() for name in names} for side in (olds, news))
    for j, (_, names) in news.items():
        own = olds[i][1] if (i := plan.source[j]) in olds else set()
        # A line that is inserted counts as a copy whole, so it must be one item and no key.
        if plan.line(j) or (i == NEW and body_of(plan.new[j]).startswith(b"- ")):
            yield from ((j, COPIED + name) for name in sorted(names & had - own) if j in plan.changed)
    keys = {key for key, _ in news.values()}
    # An item whose row stays as it was has only come under another key.
    same = set(map(body_of, plan.new)) if had - has else set()
    for i, (key, names) in olds.items():
        if key in keys and body_of(rows[i]) not in same:
            yield from ((0, DROPPED + name) for name in sorted(names - has))
