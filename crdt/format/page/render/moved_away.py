"""What devices did to a block while another moved it to another page."""

from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import Literal

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import KEPT_ID, MOVED_AWAY, MOVED_TO, SNOOZED_UNTIL
from ramet.crdt.format.page.syntax.shape import digest_of

# By digest, which compaction keeps, so that it does not change what is listed.
_NO_WRITING = frozenset(map(digest_of, (b"", b"-", b"collapsed:: true")))


def left_behind(lines: Lines) -> Iterator[int]:
    """The lines that were added under the block."""
    tops = {line for line, key in lines.marks if key == MOVED_AWAY and line in lines.deleted}
    for top in tops:
        change, depth = lines.deleted[top], lines.depth(top)
        for line in lines.order.after(top):
            if line in tops and lines.depth(line) <= depth:
                break
            if not (lines.rows[line] or b"").strip() or lines.deleted.get(line) is change:
                continue
            if lines.depth(line) <= depth or change.saw(lines.writers[line]):
                break
            if not any(lines.writers[head].saw(change) for head in lines.heads(line)):
                yield line


def brought_again(lines: Lines) -> Iterator[int]:
    """The blocks that two devices moved here, and that show though one of them deleted its copy."""
    for copies in _copies(lines):
        for line, change in product(copies, filter(None, map(lines.deleted.get, copies))):
            if all(
                head not in lines.parents and change.concurrent(lines.writers[head])
                for head in lines.heads(line)
            ):
                yield line


def brought_twice(lines: Lines) -> set[int]:
    """The second copy of each block that two devices moved here, and that did not fuse. Not its children."""
    twice = {
        later
        for copies in _copies(lines)
        for first, later in combinations(sorted(filter(lines.heads, copies)), 2)
        if lines.writers[first].concurrent(lines.writers[later])
    }
    return {
        line
        for line in twice
        if not any(
            lines.writers[other] is lines.writers[line] and lines.depth(other) < lines.depth(line)
            for other in twice
        )
    }


def _copies(lines: Lines) -> Iterable[set[int]]:
    """For each id that came from another page, the lines that have it."""
    copies: dict[str, set[int]] = {}
    for line, key in lines.marks:
        if key.startswith(KEPT_ID):
            copies.setdefault(key, set()).add(lines.line_of(line))
    return copies.values()


def movers_by_line(lines: Lines) -> dict[int, list[Change]]:
    """For each line that went to another page, the ops that took it."""
    moves = {change for change, _, key in lines.sets if key == MOVED_AWAY}
    movers: dict[int, list[Change]] = {}
    for change, versions in lines.deletions if moves else ():
        for version in versions if change in moves else ():
            movers.setdefault(lines.line_of(version), []).append(change)
    return movers


def not_carried(lines: Lines) -> Iterator[tuple[Literal["deleted", "snoozed", "moved"], Change, list[int]]]:
    """Each op whose Delete, snooze or move the block left without, and the versions it was meant for."""
    if not (movers := movers_by_line(lines)):
        return
    moves = {change for changes in movers.values() for change in changes}

    def missed(change: Change, line: int) -> bool:
        return line in movers and not lines.heads(line) and all(map(change.concurrent, movers[line]))

    for change, versions in lines.deletions:
        found = [each for each in versions if change not in moves and missed(change, lines.line_of(each))]
        if found := [each for each in found if lines.digest(each) not in _NO_WRITING]:
            yield "deleted", change, found
    snoozes = {lines.line_of(line): change for change, line, key in lines.sets if key == SNOOZED_UNTIL}
    for line, change in snoozes.items():
        if missed(change, line):
            yield "snoozed", change, [next(lines.versions(line))]
    for change, line in _moved_elsewhere(lines, movers):
        yield "moved", change, [next(lines.versions(line))]


def _moved_elsewhere(lines: Lines, movers: dict[int, list[Change]]) -> Iterator[tuple[Change, int]]:
    """Each move, with its first line, that took a block which a move made apart took to another page."""
    moves = {
        change: (lines.line_of(line), key) for change, line, key in lines.sets if key.startswith(MOVED_TO)
    }
    found: dict[int, Change] = {}
    for change, (line, key) in moves.items():
        rivals = (other for other in movers.get(line, ()) if other in moves and other.concurrent(change))
        if any(moves[rival][1] != key for rival in rivals):
            found[line] = change
    return ((change, line) for line, change in found.items())
