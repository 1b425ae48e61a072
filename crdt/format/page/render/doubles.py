"""A paragraph that devices added apart, each wrapped its own way. Its lines differ, so they did not fuse."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import count

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.syntax.layout import MAX_LAID_OUT, laid_out
from ramet.crdt.format.page.syntax.shape import BLANK, BULLET, HEADING, TEXT, fenced_blocks
from ramet.crdt.format.page.syntax.text import SPACE, body_of
from ramet.crdt.format.page.syntax.values import header_size, toml_header_size
from ramet.crdt.format.page.syntax.words import whole_words


@dataclass
class _Paragraph:
    """Some new rows, as they stand on the page of one newest op."""

    tip: Change
    rows: list[int]
    place: tuple[int, int]
    """The row that its run of new rows starts at, and the row of its new heading or bullet."""
    previous: int
    """The row with text before it."""
    has_children: bool = False


def doubled_lines(
    lines: Lines, slots: list[int], rows: list[bytes], unsettled: list[Change], merged: Container[int]
) -> set[int]:
    """The lines of all but one wrapping of each such paragraph. Those in `merged` are left alone."""
    inserts = {
        change: [version for version in change.versions if version not in lines.parents]
        for change in unsettled
        if change.by_structure
    }
    adders = [change for change, versions in inserts.items() if versions]
    if all(map(Change.saw, adders[1:], adders)):
        return set()
    added = {version for versions in inserts.values() for version in versions}
    tips, top = lines.history.tips(), header_size(rows) or toml_header_size(rows)
    seen_by = {
        at: {tip for tip in tips if any(tip.saw(lines.writers[head]) for head in lines.heads(line))}
        for at, line in enumerate(slots)
        if line in added and at >= top and line not in merged and len(rows[at]) <= MAX_LAID_OUT
        if len(set(map(lines.body, lines.heads(line)))) == 1
    }
    groups: dict[object, list[_Paragraph]] = {}
    for tip in tips:
        for each in _paragraphs(lines, slots, seen_by, tip):
            laid = [laid_out(body_of(rows[at])) for at in each.rows]
            words = tuple(whole_words(b" ".join(row.content for row in laid)))
            groups.setdefault((each.place, laid[0].lead.count(b">"), words), []).append(each)
    hidden: set[int] = set()
    for group in sorted((each for each in groups.values() if len(each) > 1), key=lambda each: each[0].rows):
        hidden |= _spare_rows(sorted(group, key=lambda each: each.rows), rows, seen_by, hidden)
    return {slots[at] for at in (*hidden, *_spare_blanks(rows, hidden, seen_by))}


def _paragraphs(
    lines: Lines, slots: list[int], seen_by: dict[int, set[Change]], tip: Change
) -> list[_Paragraph]:
    starts: dict[int, int] = {}
    for at in seen_by:
        starts[at] = starts.get(at - 1, at)
    own = [at for at, tips in seen_by.items() if tip in tips]
    shapes = [lines.newest_shape(slots[at]) for at in own]
    code = {index for block in fenced_blocks(shapes) for index in block}
    found: list[_Paragraph] = []
    above: list[tuple[int, int]] = []
    previous = -1
    for index, (at, shape) in enumerate(zip(own, shapes, strict=True)):
        if shape.kind == BLANK:
            continue
        depth, follows = lines.depth(slots[at]), bool(found) and found[-1].rows[-1] == previous
        if follows and shape.kind == TEXT and own[index - 1] == previous and starts[previous] == starts[at]:
            found[-1].rows.append(previous := at)
            continue
        if follows:
            found[-1].has_children = depth > lines.depth(slots[found[-1].rows[0]])
        while above and (above[-1][0] >= depth or above[-1][1] < starts[at]):
            above.pop()
        if shape.kind in (TEXT, BULLET) and index not in code:
            found.append(_Paragraph(tip, [at], (starts[at], above[-1][1] if above else -1), previous))
        # As in fusing, a title that differs keeps nothing apart.
        if shape.kind in (HEADING, BULLET) and depth > 1:
            above.append((depth, at))
        previous = at
    return found


def _spare_rows(
    group: list[_Paragraph], rows: list[bytes], seen_by: dict[int, set[Change]], hidden: set[int]
) -> set[int]:
    """The rows that go. The first wrapping stays, unless another has more under it, or new text before it."""
    if len({each.tip for each in group}) < len(group):
        return set()  # Someone wrote it twice.
    kept = group[0]
    for each in group[1:]:
        is_led = each.previous > kept.rows[0] and kept.tip not in seen_by[each.previous]
        if not kept.has_children and (each.has_children or (is_led and each.previous not in hidden)):
            kept = each
    spare = [each for each in group if each.rows != kept.rows]
    gone = {at for each in spare for at in each.rows}.difference(kept.rows)
    is_safe = all(seen_by[at] == {each.tip for each in spare if at in each.rows} for at in gone)
    is_rewrapped = all([rows[at] for at in each.rows] != [rows[at] for at in kept.rows] for each in spare)
    return gone if is_safe and is_rewrapped and not any(each.has_children for each in spare) else set()


def _spare_blanks(rows: list[bytes], hidden: set[int], added: Container[int]) -> Iterator[int]:
    """For each hidden run with a blank row or an end of the page on both sides, one of those rows."""
    for start in sorted(at for at in hidden if at - 1 not in hidden):
        ends = start - 1, next(at for at in count(start) if at not in hidden)
        if not any(0 <= at < len(rows) and rows[at].strip(SPACE) for at in ends):
            yield from [at for at in ends if at in added][:1]
