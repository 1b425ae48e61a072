"""The Insert step."""

from itertools import groupby

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines, Moved, Shifted, unseen
from ramet.crdt.format.page.ops.payload import CONTINUE, DISTINCT, WHOLE
from ramet.crdt.format.page.steps.equal_lines import pair_equal_lines
from ramet.crdt.format.page.steps.moving import shift
from ramet.crdt.format.page.steps.placing import arrange, competing_lines, unseen_neighbours
from ramet.crdt.format.page.syntax.shape import BLANK_DEPTH, is_wordless
from ramet.crdt.rga import HEAD


def insert(lines: Lines, change: Change, run: range, anchor: int, mode: int) -> bool:
    """Put a run of new lines after `anchor`.

    Returns False if the run was an empty first text, and was hidden because a peer's has writing.
    """
    for line in run if mode == CONTINUE else ():
        lines.undo_log.put(lines.continuing, line, True)
    if change.alone:
        lines.undo_log.put(lines.anchors, run.start, anchor)
        lines.order.insert(run, anchor)
        return True
    pending = [(run, anchor)]
    shows = True
    while pending:
        run, anchor = pending.pop()
        if run := _follow_anchor(lines, change, run, anchor, pending):
            shows = _place(lines, change, run, anchor, mode)
    return shows


def _follow_anchor(
    lines: Lines, change: Change, run: range, anchor: int, left: list[tuple[range, int]]
) -> range:
    """Apply the anchor's unseen moves and indents to the run. Returns the part that follows the anchor.

    Lines that do not belong to a moved block are added to `left`, with the marker at the block's old place.
    """
    traces: list[Moved | Shifted] = [
        *unseen(change, lines.moved.get(anchor)),
        *unseen(change, lines.shifted.get(anchor)),
    ]
    for trace in sorted(traces, key=lambda trace: trace.change.index):
        stop = _end_of_reach(lines, run, trace.reach)
        if isinstance(trace, Shifted):
            for line in range(run.start, stop):
                shift(lines, line, trace)
            continue
        if stop < run.stop:
            left.append((range(stop, run.stop), trace.marker))
        run = range(run.start, stop)
        for line in run:
            lines.undo_log.put(lines.moved, line, trace._replace(earlier=lines.moved.get(line)))
    return run


def _end_of_reach(lines: Lines, run: range, reach: int) -> int:
    """The first line that is not deeper than `reach`, with the blank lines before it."""
    stop = run.start
    for line in run:
        depth = lines.depth(line)
        if depth == BLANK_DEPTH and reach >= 0:
            continue
        if (depth if line == stop or lines.indent(line) else min(depth, BLANK_DEPTH)) <= reach:
            return stop
        stop = line + 1
    return run.stop if stop > run.start or reach < BLANK_DEPTH else stop


def _place(lines: Lines, change: Change, run: range, anchor: int, mode: int) -> bool:
    """Fuse the run's lines with equal concurrent ones, and insert the rest. Returns what `insert` does."""
    lines.undo_log.put(lines.anchors, run.start, anchor)
    whole = mode == WHOLE
    found = competing_lines(lines, change, anchor, run, whole)[0]
    if anchor != HEAD and not lines.showed(change, anchor):
        found[:0] = [anchor, *unseen_neighbours(lines, change, anchor, lines.order.before(anchor))][::-1]
    elif change.by_structure:
        found = _without_brought_children(lines, change, found)
    theirs = [
        line
        for line in found
        if not lines.is_marker(line) and lines.line_of(line) == line
        if (
            not lines.showed(change, line)
            if lines.heads(line)
            else whole and not lines.known_version(change, line)
        )
    ]
    placeholder = _placeholder(lines, run, [line for line in theirs if lines.heads(line)]) if whole else []
    for line in placeholder:
        lines.set_heads(line, ())
    fused_with = (
        pair_equal_lines(lines, change, run, theirs, whole, anchor == HEAD)
        if theirs and not placeholder and mode < DISTINCT
        else {}
    )
    for line, partner in fused_with.items():
        lines.write(partner, line, yielding=is_wordless(lines.shape(line)))
    for fused, group in groupby(run, fused_with.__contains__):
        part = list(group)
        if fused:
            anchor = fused_with[part[-1]]
            continue
        for start, stop, after in arrange(lines, change, anchor, part, whole):
            lines.order.insert(range(part[start], part[stop - 1] + 1), after)
    return run.start not in placeholder


def _without_brought_children(lines: Lines, change: Change, found: list[int]) -> list[int]:
    """Leave out what is under a line that a peer moved here. It has another owner, however equal it is."""
    kept, owner = [], None
    for line in found:
        depth = lines.depth(line) if lines.heads(line) else BLANK_DEPTH
        if depth != BLANK_DEPTH and (owner is None or depth <= owner):
            owner = depth if lines.showed(change, line) else None
        kept += [line] if owner is None else []
    return kept


def _placeholder(lines: Lines, run: range, theirs: list[int]) -> list[int]:
    """Of two first texts, the lines of the one with no writing, if the other has some."""
    bare = [
        side for side in (list(run), theirs) if all(is_wordless(lines.newest_shape(line)) for line in side)
    ]
    return bare[0] if len(bare) == 1 else []
