"""List items that a device wrote under a bullet which another deleted. The bullet goes, and they stay."""

from collections.abc import Iterator, Mapping, Sized
from typing import NamedTuple

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import DISSOLVED, ORPHANED
from ramet.crdt.format.page.syntax.quotes import split_lead
from ramet.crdt.format.page.syntax.shape import (
    BLANK,
    BULLET,
    HEADING,
    LIST_ITEM,
    PUNCTUATION,
    QUOTED,
    fenced_blocks,
    width_of,
)
from ramet.crdt.format.page.syntax.values import COLLAPSED, header_size, toml_header_size
from ramet.crdt.rga import HEAD

_CODE_INDENT = 4


class Outdent(NamedTuple):
    old: bytes = b""
    new: bytes = b""

    def of(self, row: bytes) -> bytes:
        return self.new + row[len(self.old) :] if row.startswith(self.old) else row


class Orphans(NamedTuple):
    hidden: set[int]
    """The deleted bullets, and their `collapsed::` lines."""
    items: list[int]
    """The lines that lost their parent."""
    outdents: dict[int, Outdent]
    """For those that must change, and for the lines under them."""
    owners: set[int]
    """The deleted bullets that go unless a line needs them."""


def find_orphans(
    lines: Lines, slots: list[int], rows: list[bytes], flowed: Mapping[int, Sized], unsettled: list[Change]
) -> Orphans:
    """`flowed` has the rows that other merges give some lines. It is empty for a line that they hide."""
    gone = {line for line in lines.deleted if lines.heads(line) and _may_go(lines, line, flowed)}
    found = Orphans(set(), [], {}, gone.copy())
    dead = _dead_owners(lines, unsettled)
    if not gone and not dead:
        return found
    unshown = {line for line, shown in flowed.items() if not shown}
    parents, items = _outline(lines, slots, rows, unshown - gone, dead)
    gone = (gone | dead) & items
    under = {line: top for line, top in parents.items() if top in gone and _is_apart(lines, line, top)}
    for line, top in under.items():
        if line not in items and top not in unshown and top not in dead and _body(lines, line) != COLLAPSED:
            gone.discard(top)  # A property or a continuation line cannot stand without it.
    under = {
        line: top
        for line, top in under.items()
        if top in gone and (top not in dead or (line in items and _lost_its_owner(lines, line, top)))
    }
    found.hidden.update(
        gone, (line for line, top in under.items() if line not in items and top not in unshown)
    )
    found.items.extend(line for line in under if line in items and line not in gone)
    _outdent(lines, found, parents, items)
    return found


def marked_orphans(lines: Lines) -> Iterator[int]:
    """The items that lost their parent in an earlier merge, and that nobody has written since."""
    for change, slot, key in lines.sets:
        if key == ORPHANED:
            line = lines.line_of(slot)
            if not any(lines.writers[head].saw(change) for head in lines.heads(line)):
                yield line


def _dead_owners(lines: Lines, unsettled: list[Change]) -> set[int]:
    """The deleted bullets that may have held an item which a peer went on editing.

    Only the first of several saves in a row that edit a line writes its owners again.
    """
    deletes = {change for change in unsettled if change.by_structure}
    edited = (lines.line_of(version) for change in deletes for version in change.versions)
    if not any(
        lines.deleted.get(line) in deletes and lines.heads(line) and lines.indent(line) for line in edited
    ):
        return set()
    return {
        line
        for line, change in lines.deleted.items()
        if change in deletes and not lines.heads(line) and (line, DISSOLVED) not in lines.marks
        if (shape := lines.newest_shape(line)).kind == BULLET and shape.level < QUOTED
    }


def _lost_its_owner(lines: Lines, line: int, top: int) -> bool:
    """Whether the line was edited under a `_dead_owners` bullet, and no op has written its new place down."""
    writers = [lines.writers[head] for head in lines.heads(line)]
    is_open = line in lines.deleted and (line, ORPHANED) not in lines.marks
    return is_open and any(writer.by_structure and lines.showed(writer, top) for writer in writers)


def _body(lines: Lines, line: int) -> bytes:
    return (lines.rows[line] or b"")[len(_lead(lines, line)) :]


def _lead(lines: Lines, line: int) -> bytes:
    """The line's indentation. In a list in a quote, that includes the quote marks."""
    if (row := lines.rows[line]) and lines.newest_shape(line).level >= QUOTED:
        return b"".join(split_lead(row)[:2])
    return lines.indent(line)


def _may_go(lines: Lines, line: int, flowed: Mapping[int, Sized]) -> bool:
    if lines.newest_shape(line).kind != BULLET or (line, DISSOLVED) in lines.marks:
        return False
    if line in flowed:
        return not flowed[line]
    return all(_is_only_an_owner(lines, line, head) for head in lines.heads(line))


def _is_only_an_owner(lines: Lines, line: int, version: int) -> bool:
    """Whether all that the line's Delete missed is that ops wrote it again, for the lines under it."""
    delete, head = lines.deleted[line], version
    while not delete.saw(writer := lines.writers[version]):
        parents = lines.parents.get(version, [])
        if not writer.by_structure or writer.saw(delete) or len(parents) != 1:
            return False
        [(parent, hunks)] = parents
        was_restored = any(each is not writer and writer.saw(each) for each in lines.ended[parent])
        if hunks != [] or was_restored or parent >= version:
            return False
        version = parent
    return version != head


def _is_apart(lines: Lines, line: int, top: int) -> bool:
    """Whether the line stands where it does by an op that is apart from the Delete of `top`."""
    delete = lines.deleted[top]
    if any(
        trace and trace.change.concurrent(delete)
        for trace in (lines.moved.get(line), lines.shifted.get(line))
    ):
        return True
    return not lines.showed(delete, line) and any(
        lines.writers[head].concurrent(delete) for head in lines.heads(line)
    )


def _outline(
    lines: Lines, slots: list[int], rows: list[bytes], skipped: set[int], dead: set[int]
) -> tuple[dict[int, int], set[int]]:
    """In order, each line of text with the list item that it is in, or 0. Also which lines are items."""
    header = header_size(rows) or toml_header_size(rows)
    body = [line for line in slots[header:] if line not in skipped]
    if dead and body:
        wanted, top = dead.union(body), slots[header - 1] if header else HEAD
        body = [line for line in lines.order.after(top) if line in wanted]
    shapes = list(map(lines.newest_shape, body))
    code = {body[index] for block in fenced_blocks(shapes) for index in block[1:]}
    parents: dict[int, int] = {}
    items: set[int] = set()
    above: list[int] = []
    for line, shape in zip(body, shapes, strict=True):
        if shape.kind == BLANK or (shape.kind == PUNCTUATION and not _body(lines, line).strip(b"> ")):
            continue
        while above and lines.depth(above[-1]) >= lines.depth(line):
            above.pop()
        parents[line] = above[-1] if above else 0
        if (
            line not in code
            and shape.kind != HEADING
            and (line in dead or LIST_ITEM.match(_body(lines, line)))
        ):
            items.add(line)
            above.append(line)
    return parents, items


def _outdent(lines: Lines, found: Orphans, parents: dict[int, int], items: set[int]) -> None:
    """Take each orphan out level by level, until no other item adopts it and it is no block of code."""
    orphans, outdents = set(found.items), found.outdents
    open_items: list[int] = []

    def indent(line: int) -> bytes:
        return outdents.get(line, Outdent()).of(_lead(lines, line))

    for line, owner in parents.items():
        if owner in outdents:
            outdents[line] = outdents[owner]
        if line in orphans:
            levels = [indent(line)]
            while owner in found.hidden:
                levels.append(indent(owner))
                owner = parents[owner]
            mark = LIST_ITEM.match(_body(lines, owner))
            most = (width_of(indent(owner)) + mark.end() if mark else 0) + _CODE_INDENT - 1
            for rival in open_items[open_items.index(owner) + 1 if owner in open_items else 0 :][:1]:
                most = min(most, width_of(indent(rival)))
            level = next((each for each in levels if width_of(each) <= most), levels[-1])
            if level != levels[0]:
                outdents[line] = Outdent(_lead(lines, line), level)
        if line not in found.hidden:
            while open_items and width_of(indent(open_items[-1])) >= width_of(indent(line)):
                open_items.pop()
            open_items += [line] if line in items else []
