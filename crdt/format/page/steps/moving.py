"""The Move and Indent steps. Both act on a block as it now stands, with lines that their author never saw."""

from itertools import islice, pairwise, takewhile

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines, Moved, Shifted, unseen
from ramet.crdt.format.page.ops.payload import REACH_ALL, REACH_LEVEL, REACH_NONE
from ramet.crdt.format.page.steps.placing import (
    arrange,
    is_in_place,
    is_unseen_marker,
    unseen_mover,
    unseen_neighbours,
)
from ramet.crdt.format.page.syntax.shape import BLANK, BLANK_DEPTH, BULLET, QUOTED, TEXT_DEPTH, depth_of
from ramet.crdt.rga import HEAD

_EVERYTHING = -1
_NOTHING = 1 << 30
_MAX_BLANKS = 20
_MAX_BLOCK = 500


def move(lines: Lines, change: Change, listed: list[int], anchor: int, reach: int, depth: int) -> bool:
    """Move a block after `anchor`. `depth` is its first line's depth after this op.

    Under rule set 2, a block that is its own anchor is outdented where it stands.

    Returns False, and does nothing, if the block would go inside itself or smaller moves took all its lines.
    """
    size, steps_out = len(listed), change.by_structure and anchor == listed[0]
    # If a peer moved a line as part of a smaller block, that move is more specific and wins.
    listed = [
        line for line in listed if not unseen_mover(lines, change, line) or lines.moved[line].size >= size
    ]
    if change.by_structure and not change.alone and listed and lines.newest_shape(listed[0]).kind == BULLET:
        listed = _without_outdented(lines, change, listed)
    if not listed:
        return False
    floor = _floor(lines, change, listed, reach)
    inner, tail = _gather(lines, change, listed, floor)
    anchor = _place_left(lines, change, anchor, depth, steps_out)
    if change.by_structure and anchor in tail[1:] and not any(map(lines.heads, tail[tail.index(anchor) :])):
        del tail[tail.index(anchor) :]
    block = inner + tail
    if anchor in block and not steps_out:
        return False
    marker = lines.reserve([b""], change)
    lines.end(marker.start, change)
    lines.order.insert(marker, block[-1])
    if change.by_structure and (earlier := lines.moved.get(block[-1])):
        # The marker stands among the lines that the earlier Move brought here.
        lines.undo_log.put(lines.moved, marker.start, earlier._replace(earlier=None, reach=_EVERYTHING))
    if anchor in block:
        anchor = _end_of_list(lines, change, anchor, marker.start, depth)
    parts = [(0, len(block), anchor)]
    if not change.alone:
        added_depth = depth - lines.depth(block[0]) if min(depth, lines.depth(block[0])) > BLANK_DEPTH else 0
        if change.by_structure and lines.newest_shape(block[0]).level >= QUOTED:
            added_depth = 0  # The op has already written its new depth.
        parts = arrange(lines, change, anchor, block, False, added_depth)
    for above, line in pairwise([anchor, *block]):
        lines.undo_log.put(lines.anchors, line, above)
    for start, stop, after in parts:
        lines.order.move(block[start:stop], after)
    for group, group_floor in (inner, _EVERYTHING), (tail, floor):
        for line in group:
            lines.undo_log.put(
                lines.moved, line, Moved(change, lines.moved.get(line), group_floor, marker.start, size)
            )
    return True


def _end_of_list(lines: Lines, change: Change, root: int, marker: int, depth: int) -> int:
    """An outdented item goes past what peers added to the list that it leaves.

    It stays before the place that another block has left, where its author had that block.
    """
    end, is_before_block = marker, False
    for slot in unseen_neighbours(lines, change, root, lines.order.after(marker)):
        if lines.heads(slot) and lines.depth(slot) <= depth:
            break
        is_before_block = not lines.heads(slot) and (is_before_block or is_unseen_marker(lines, change, slot))
        end = end if is_before_block else slot
    return end


def _place_left(lines: Lines, change: Change, anchor: int, depth: int, steps_out: bool) -> int:
    """The anchor, or the marker of an unseen Move that took it away and would leave this depth behind.

    Under rule set 2, a later Move may have taken that marker away in turn.
    """
    marker = HEAD
    while True:
        traces = unseen(change, lines.moved.get(anchor))
        left = next((trace.marker for trace in traces if steps_out or depth <= trace.reach), HEAD)
        if left <= marker:
            return anchor
        if not change.by_structure:
            return left
        anchor, marker, steps_out = left, left, False


def indent(lines: Lines, change: Change, listed: list[int], parent: int, beyond: bytes, reach: int) -> None:
    """Indent the first line by `beyond` more than `parent`, and shift the rest along."""
    root = listed[0]
    same_mover = unseen_mover(lines, change, root)
    just_moved = root in lines.moved and lines.moved[root].change is change
    parted = parent != HEAD and not just_moved and same_mover is not unseen_mover(lines, change, parent)
    if change.by_structure and lines.indent(root) == lines.indent(parent) + beyond:
        parted = False  # A peer's Move did the same.
    escapes = (
        change.by_structure and same_mover is not None and _leaves_moved_block(lines, change, root, parent)
    )
    if parted and not escapes and (same_mover or unseen(change, lines.shifted.get(parent))):
        return
    listed = [line for line in listed if unseen_mover(lines, change, line) is same_mover]
    if just_moved and change.by_structure:  # Not the lines that the Move left behind.
        listed = [line for line in listed if line in lines.moved and lines.moved[line].change is change]
    floor = _floor(lines, change, listed, reach)
    if floor != _EVERYTHING and floor < BLANK_DEPTH:
        floor = TEXT_DEPTH
    inner, tail = _gather(lines, change, listed, floor)
    if just_moved and change.by_structure:  # Nor those that a peer added where the block now is.
        tail = list(takewhile(lambda line: line in lines.moved and lines.moved[line].change is change, tail))
    if change.by_structure:  # Nor a sibling that a peer moved here, and that this op has already shifted.
        tail[1:] = takewhile(
            lambda line: not (lines.showed(change, line) and _was_level(lines, change, line, root)), tail[1:]
        )
    if escapes and (marker := lines.moved[root].marker) not in inner + tail:
        lines.order.move(inner + tail, marker)
    old, new = lines.indent(root), lines.indent(parent) + beyond
    for group, group_floor in (inner, _EVERYTHING), (tail, floor):
        trace = Shifted(change, None, group_floor, old, new)
        for line in group:
            shift(lines, line, trace)
    lines.set_indent(root, new)


def _without_outdented(lines: Lines, change: Change, listed: list[int]) -> list[int]:
    """Leave out the items that a peer outdented from under the first line, with their children."""
    own = {trace.change for trace in unseen(change, lines.shifted.get(listed[0]))}
    kept, is_out = listed[:1], False
    for line in listed[1:]:
        traces = [trace for trace in unseen(change, lines.shifted.get(line)) if trace.change not in own]
        is_outdented = any(len(trace.new) < len(trace.old) for trace in traces)
        is_level = lines.newest_shape(line).kind == BULLET and lines.depth(line) <= lines.depth(listed[0])
        is_out = is_outdented and (is_out or is_level)
        kept += [] if is_out else [line]
    return kept


def _leaves_moved_block(lines: Lines, change: Change, root: int, parent: int) -> bool:
    """Whether an Indent takes an item out from under one that a peer has moved. It then stays behind."""
    mover = unseen_mover(lines, change, root)
    if lines.newest_shape(root).kind != BULLET or unseen_mover(lines, change, parent) is mover:
        return False
    block = takewhile(
        lambda slot: not lines.heads(slot) or unseen_mover(lines, change, slot) is mover,
        lines.order.before(root),
    )
    return any(
        lines.newest_shape(slot).kind == BULLET and lines.depth(slot) < lines.depth(root)
        for slot in islice(block, _MAX_BLOCK)
        if unseen_mover(lines, change, slot) is mover and not _was_level(lines, change, slot, root)
    )


def _was_level(lines: Lines, change: Change, line: int, root: int) -> bool:
    """Whether the op has just shifted the line from the indentation that `root` still has."""
    trace = lines.shifted.get(line)
    return trace is not None and trace.change is change and trace.old == lines.indent(root)


def shift(lines: Lines, line: int, trace: Shifted) -> None:
    """Change a line's indentation as `trace` says, and note the trace. An empty line stays empty."""
    current = lines.indent(line)
    if current.startswith(trace.old) and (current or lines.newest_shape(line).kind != BLANK):
        lines.set_indent(line, trace.new + current[len(trace.old) :])
    lines.undo_log.put(lines.shifted, line, Shifted(trace.change, lines.shifted.get(line), *trace[2:]))


def _floor(lines: Lines, change: Change, listed: list[int], reach: int) -> int:
    """The depth that a line after the block must exceed to belong to the block."""
    if reach in (REACH_NONE, REACH_ALL):
        return _NOTHING if reach == REACH_NONE else _EVERYTHING
    depths = (_depth_before(lines, change, line) for line in listed)
    top = min((depth for depth in depths if depth != BLANK_DEPTH), default=_NOTHING)
    return top - (reach == REACH_LEVEL)


def _depth_before(lines: Lines, change: Change, line: int) -> int:
    """Under rule set 2, a heading's level is the one that peers saw, and not the one that this op gave it."""
    for head in lines.heads(line) if change.by_structure else ():
        if lines.writers[head] is change and head in lines.parents:
            return depth_of(lines.indent(line), lines.line_shape(line, lines.parents[head][0][0]))
    return lines.depth(line)


def _depth_for_peers(lines: Lines, change: Change, line: int) -> int:
    """Under rule set 2, a heading that a peer has placed has the level that this peer gave it."""
    heads = [head for head in lines.heads(line) if lines.writers[head] is not change]
    if heads and change.by_structure:
        return depth_of(lines.indent(line), lines.line_shape(line, lines.last_changed(heads)))
    return lines.depth(line)


def _gather(lines: Lines, change: Change, listed: list[int], floor: int) -> tuple[list[int], list[int]]:
    """The block as it is now, with the lines that peers added to it, in two parts.

    The first has each listed line but the last, with its unseen neighbours. The second is the tail: the last
    listed line, and the lines after it that are deeper than `floor`.
    """
    inner: dict[int, None] = {}
    members = set(listed)
    for line in listed[:-1]:
        inner[line] = None
        if next(lines.order.after(line), HEAD) in members:  # As for most.
            continue
        for slot in unseen_neighbours(lines, change, line, lines.order.after(line)):
            if slot in members:
                break
            inner[slot] = None
    tail: list[int] = [listed[-1]]
    blanks: list[int] = []
    same_mover = unseen_mover(lines, change, listed[-1])
    is_item = lines.newest_shape(listed[0]).kind == BULLET
    for slot in lines.order.after(listed[-1]):
        if slot in inner or len(blanks) > _MAX_BLANKS or (change.alone and lines.heads(slot)):
            break
        depth = _depth_for_peers(lines, change, slot)
        if is_unseen_marker(lines, change, slot) and not any(map(lines.heads, blanks)):
            tail += [*blanks, slot]  # What a third device puts there may belong to this block.
            blanks.clear()
            continue
        if depth == BLANK_DEPTH and floor != _EVERYTHING:
            blanks.append(slot)
            continue
        if not lines.indent(slot) and any(map(lines.heads, blanks)):
            depth = min(depth, BLANK_DEPTH)
        indented_unseen = is_item and floor != _EVERYTHING and unseen(change, lines.shifted.get(slot))
        if depth <= floor or (is_in_place(lines, change, slot, same_mover) and not indented_unseen):
            break
        tail += [*blanks, slot]
        blanks.clear()
    if len(tail) > 1 and lines.depth(tail[0]) == BLANK_DEPTH:
        tail += [slot for slot in blanks[:1] if not lines.showed(change, slot)]
    return list(inner), tail
