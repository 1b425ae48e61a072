"""Lines that show only for the sake of another line, and go when that reason does."""

from collections.abc import Iterator
from itertools import compress, islice, repeat

from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import DISSOLVED, MOVED_AWAY
from ramet.crdt.format.page.render.moved_away import movers_by_line
from ramet.crdt.format.page.render.rows import is_by_structure
from ramet.crdt.format.page.syntax.shape import BULLET, HEADING
from ramet.crdt.format.page.syntax.values import COLLAPSED

_MAX_BLOCK = 200


def needless_lines(lines: Lines, slots: list[int], rows: list[bytes]) -> Iterator[int]:
    if not lines.deleted:
        return
    for line in compress(slots, map(bytes.endswith, rows, repeat(COLLAPSED))):
        if is_by_structure(lines, line) and _lost_its_block(lines, line):
            yield line
    for line, key in lines.marks:
        if key in (DISSOLVED, MOVED_AWAY) and _was_only_written_again(lines, line):
            yield line
    # A peer brought the same block here, and it has already gone on to a third page.
    for line in movers_by_line(lines):
        if _was_only_written_again(lines, line) and not any(
            head in lines.parents for head in lines.heads(line)
        ):
            yield line


def _lost_its_block(lines: Lines, line: int) -> bool:
    """Whether a device folded a block while another deleted it."""
    head, *others = lines.heads(line)
    if others or lines.body(head) != COLLAPSED:
        return False
    change = lines.writers[head]
    for slot in islice(lines.order.before(line), _MAX_BLOCK):
        if lines.newest_shape(slot).kind in (BULLET, HEADING) and lines.showed(change, slot):
            return not lines.heads(slot) and slot in lines.deleted and change.concurrent(lines.deleted[slot])
    return False


def _was_only_written_again(lines: Lines, line: int) -> bool:
    """Whether an owner outlived its delete only because a peer added to what it owned."""
    if not lines.heads(line) or (change := lines.deleted.get(line)) is None:
        return False
    deleted = lines.known_version(change, line)
    return deleted is not None and all(
        lines.digest(head) == lines.digest(deleted) and change.concurrent(lines.writers[head])
        for head in lines.heads(line)
    )
