"""Which row a row belongs to: a card to its lane, a child or property to its block, a key to its map."""

from collections.abc import Container, Iterable, Iterator

from ramet.crdt.author.page.syntax.choice import Syntax
from ramet.crdt.format.page.syntax.shape import BLANK_DEPTH, TEXT_DEPTH

_MAX_DISTANCE = 500
_HEADING_MARKS = frozenset(b"#*")


def owners_in(rows: list[bytes], window: range, syntax: Syntax) -> dict[int, int]:
    """The owner of each row that has one within the window. Blank rows have none."""
    owners: dict[int, int] = {}
    above: list[tuple[int, int]] = []
    depth_of, is_owner = syntax.depth, syntax.is_owner
    for index, row in enumerate(rows[window.start : window.stop], window.start):
        if not row or (depth := depth_of(row)) == BLANK_DEPTH:
            continue
        while above and above[-1][0] >= depth:
            above.pop()
        if above:
            owners[index] = above[-1][1]
        if is_owner(row):
            above.append((depth, index))
    return owners


def owners_above(rows: list[bytes], indexes: Iterable[int], syntax: Syntax) -> Iterator[int]:
    """The owners of these rows, and their owners in turn. It reads each row at most once."""
    starts = sorted(indexes, reverse=True)
    depth = 0
    for start, limit in zip(starts, [*starts[1:], 0], strict=False):
        if (own := syntax.depth(rows[start])) > depth:
            depth = own
        is_far = start - limit > _MAX_DISTANCE
        for index in range(start - 1, (start - _MAX_DISTANCE if is_far else limit) - 1, -1):
            if depth <= TEXT_DEPTH and not ((row := rows[index]) and row[0] in _HEADING_MARKS):
                continue
            if BLANK_DEPTH != (own := syntax.depth(rows[index])) < depth:
                depth = own
                if syntax.is_owner(rows[index]):
                    yield index
                if depth == 1:
                    break
        if is_far:
            depth = 0


def dissolved(
    rows: list[bytes], deleted: Container[int], gone: Iterable[int], syntax: Syntax
) -> Iterator[int]:
    """The `deleted` owners that leave a row behind. `gone` are all the rows that left their places."""
    depth, previous = 0, -1
    for index in sorted(gone, reverse=True):
        for below in range(index + 1, len(rows)):
            if below == previous:
                break
            if (found := syntax.depth(rows[below])) != BLANK_DEPTH:
                depth = found
                break
        previous = index
        if BLANK_DEPTH != (own := syntax.depth(rows[index])) < depth:
            depth = own
            if index in deleted and syntax.is_owner(rows[index]):
                yield index
