"""What each step of an op does to a page.

An op that saw all before it does exactly what it says. Any other is fitted to what it missed: its lines fuse
with equal ones, follow a block that moved, and take on its new indentation.
"""

from collections.abc import Sequence
from itertools import groupby

from ramet.crdt.page.history import Change
from ramet.crdt.page.lines import Hunks, Lines, Moved, Shifted, unseen
from ramet.crdt.page.payload import (
    DELETE,
    EDIT,
    INDENT,
    INSERT,
    MOVE,
    REACH_ALL,
    REACH_LEVEL,
    REACH_NONE,
    RIVAL,
    STYLE,
    Parsed,
)
from ramet.crdt.page.placing import arrange, follow, mover, opening_depth, rivals, strangers
from ramet.crdt.page.shape import BLANK, BLANK_DEPTH, is_wordless
from ramet.crdt.page.twins import find_twins
from ramet.crdt.rga import HEAD

_UNREACHABLE = 1 << 30


def replay(lines: Lines, tag: bytes, op: Parsed) -> None:
    """An op that names a version which does not exist does nothing."""
    own = range(len(lines.texts), len(lines.texts) + len(op.texts))
    named = []
    for fields in op.refs:
        resolved = []
        for field in fields:
            if (versions := lines.resolve(field, own)) is None:
                return
            resolved.append(versions)
        named.append(resolved)
    change = lines.history.add(tag, op.parents, own)
    lines.reserve(op.texts, change)
    version = own.start
    refused: set[int] = set()
    for step, resolved in zip(op.steps, named, strict=True):
        kind = step[0]
        if kind == EDIT:
            _edit(lines, change, version, list(zip(resolved[0], step[3:], strict=True)))
            version += 1
        elif kind == DELETE:
            for dead in resolved[0]:
                lines.end(dead, change)
                lines.trail.put(lines.deleted, lines.home(dead), change)
        elif kind == STYLE:
            lines.trail.assign(lines.style, step[1], step[2])
        else:
            slots = list(dict.fromkeys(map(lines.home, resolved[0])))
            last = lines.home(resolved[-1][0]) if resolved[-1] else HEAD
            if kind == INSERT:
                _insert(lines, change, range(version, version + step[2]), last, step[3])
                version += step[2]
            elif kind == MOVE:
                if not _move(lines, change, slots, last, step[3]):
                    refused.update(slots)
            elif kind == INDENT:
                if slots[0] not in refused:
                    _indent(lines, change, slots, last, step[3], step[4])
            elif kind == RIVAL:
                lines.write(last, version, yielding=True)
                version += 1
            else:
                lines.trail.put(lines.marks, (last, step[2]), step[3])
    if not change.alone:
        lines.trail.extend(lines.unaware, [change])


def _edit(lines: Lines, change: Change, version: int, parents: list[tuple[int, Hunks]]) -> None:
    lines.trail.put(lines.parents, version, parents)
    for parent, _ in parents:
        lines.end(parent, change)
    lines.write(lines.home(parents[0][0]), version)


def _insert(lines: Lines, change: Change, run: range, anchor: int, whole: bool) -> None:
    if change.alone:
        lines.order.insert(run, anchor)
        return
    anchor = follow(lines, change, anchor, run)
    _inherit(lines, change, run, anchor)
    theirs = rivals(lines, change, anchor, run, whole)[0]
    if anchor != HEAD and not lines.showed(change, anchor):
        theirs[:0] = list(strangers(lines, change, anchor, lines.order.before(anchor)))[::-1]
    theirs = [
        line for line in theirs if lines.heads(line) or (whole and lines.known_version(change, line) is None)
    ]
    theirs = [line for line in theirs if not lines.showed(change, line)]
    if whole:
        theirs = _drop_placeholder(lines, run, theirs)
    twins = find_twins(lines, run, theirs, whole, anchor == HEAD) if theirs else {}
    for line, twin in twins.items():
        lines.write(twin, line)
    for fused, group in groupby(run, twins.__contains__):
        part = list(group)
        if fused:
            anchor = twins[part[-1]]
            continue
        for start, stop, after in arrange(lines, change, anchor, part, whole):
            lines.order.insert(range(part[start], part[stop - 1] + 1), after)


def _drop_placeholder(lines: Lines, run: range, theirs: list[int]) -> list[int]:
    """Where one device's first text has no writing and another's has, only the writing shows."""
    live = [line for line in theirs if lines.heads(line)]
    own_bare, theirs_bare = (
        all(is_wordless(lines.newest_shape(line)) for line in side) for side in (run, live)
    )
    if own_bare == theirs_bare or not live:
        return theirs
    for line in run if own_bare else live:
        lines.set_heads(line, ())
    return []


def _inherit(lines: Lines, change: Change, run: range, anchor: int) -> None:
    """Treat a new run as if it had been there when its anchor was moved or indented."""
    if mover(lines, change, anchor):
        for line in run:
            lines.trail.put(lines.moved, line, lines.moved[anchor])
    for trace in unseen(change, lines.shifted.get(anchor)):
        if opening_depth(lines, run) > trace.reach:
            floor = max(trace.reach, BLANK_DEPTH) if trace.reach >= 0 else -1
            stop = next((line for line in run if BLANK_DEPTH != lines.depth(line) <= floor), run.stop)
            for line in range(run.start, stop):
                _shift(lines, line, trace)


def _shift(lines: Lines, line: int, trace: Shifted) -> None:
    indent = lines.indent(line)
    if indent.startswith(trace.old) and (indent or lines.newest_shape(line).kind != BLANK):
        lines.set_indent(line, trace.new + indent[len(trace.old) :])
    lines.trail.put(lines.shifted, line, trace._replace(earlier=lines.shifted.get(line)))


def _reach_depth(lines: Lines, run: Sequence[int], reach: int) -> int:
    if reach in (REACH_NONE, REACH_ALL):
        return _UNREACHABLE if reach == REACH_NONE else -1
    top = min((depth for depth in map(lines.depth, run) if depth != BLANK_DEPTH), default=_UNREACHABLE)
    return top - (reach == REACH_LEVEL)


def _gather(lines: Lines, change: Change, listed: list[int], reach: int) -> tuple[list[int], list[int]]:
    """The block as it now stands: `listed` with what lies between them, then what hangs from its end."""
    block: dict[int, None] = {}
    members = set(listed)
    for line in listed[:-1]:
        block[line] = None
        for slot in strangers(lines, change, line, lines.order.after(line)):
            if slot in members:
                break
            block[slot] = None
    tail, blanks = [listed[-1]], []
    together = mover(lines, change, listed[-1])
    for slot in lines.order.after(listed[-1]):
        depth = lines.depth(slot)
        if slot in block or (change.alone and lines.rows[slot] is not None):
            break
        if depth == BLANK_DEPTH and reach >= 0:
            blanks.append(slot)
            continue
        stood = lines.showed(change, slot) and mover(lines, change, slot) in (None, together)
        if depth <= reach or (stood and not (reach >= 0 and unseen(change, lines.shifted.get(slot)))):
            break
        tail += [*blanks, slot]
        blanks.clear()
    if len(tail) > 1 and lines.depth(tail[0]) == BLANK_DEPTH:
        tail += [slot for slot in blanks[:1] if not lines.showed(change, slot)]
    return list(block), tail


def _move(lines: Lines, change: Change, listed: list[int], anchor: int, reach: int) -> bool:
    """False if it would put the block inside itself."""
    size = len(listed)
    # A line that another device moved within or out of the block keeps that finer move.
    listed = [line for line in listed if not mover(lines, change, line) or lines.moved[line].size >= size]
    if not listed:
        return False
    depth = _reach_depth(lines, listed, reach)
    inner, tail = _gather(lines, change, listed, depth)
    block = inner + tail
    anchor = follow(lines, change, anchor, listed)
    if anchor in block:
        return False
    marker = lines.reserve([b""], change)
    lines.end(marker.start, change)
    lines.order.insert(marker, block[-1])
    parts = [(0, len(block), anchor)] if change.alone else arrange(lines, change, anchor, block, False)
    for start, stop, after in parts:
        lines.order.move(block[start:stop], after)
    for index, line in enumerate(block):
        trace = Moved(change, lines.moved.get(line), -1 if index < len(inner) else depth, marker.start, size)
        lines.trail.put(lines.moved, line, trace)
    return True


def _indent(lines: Lines, change: Change, listed: list[int], parent: int, beyond: bytes, reach: int) -> None:
    root = listed[0]
    together = mover(lines, change, root)
    if (
        parent != HEAD
        and together is not mover(lines, change, parent)
        and lines.moved.get(root, (None,))[0] is not change
    ):
        return
    listed = [line for line in listed if mover(lines, change, line) is together]
    depth = _reach_depth(lines, listed, reach)
    inner, tail = _gather(lines, change, listed, depth)
    old, new = lines.indent(root), lines.indent(parent) + beyond
    for group, group_reach in (inner, -1), (tail, depth):
        for line in group:
            _shift(lines, line, Shifted(change, None, group_reach, old, new))
    lines.set_indent(root, new)
