"""Does the steps of one op.

An op that saw all before it does exactly what it says. Any other is fitted to what it missed: its lines fuse
with equal ones, follow a block that moved, and take on that block's new indentation.
"""

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Flow, Hunks, Lines
from ramet.crdt.format.page.ops.payload import (
    COLUMN_ADDED,
    DELETE,
    EDIT,
    FLOW,
    INDENT,
    INSERT,
    MOVE,
    NEW_LAYOUT,
    RIVAL,
    STYLE,
    SYNTAX,
    Parsed,
    Step,
)
from ramet.crdt.format.page.steps.fusing import fuse_equal_runs
from ramet.crdt.format.page.steps.inserting import insert
from ramet.crdt.format.page.steps.moving import indent, move
from ramet.crdt.format.page.steps.placing import unseen_neighbours
from ramet.crdt.rga import HEAD

_MAX_FUSED = 5


def replay(lines: Lines, tag: bytes, op: Parsed, by_structure: bool = False) -> None:
    """Do one op under rule set 1, or `by_structure` under 2. If it names an unknown version, do nothing."""
    own = range(len(lines.texts), len(lines.texts) + len(op.texts))
    named = _resolve(lines, op, own)
    if named is None:
        return
    change = lines.history.add(tag, op.parents, own)
    if by_structure:
        change.by_structure = True
        if op.steps and op.steps[0][0] == SYNTAX:
            change.syntax = op.steps[0][1]
    lines.reserve(op.texts, change, op.has_folded)
    if not change.alone:
        lines.undo_log.extend(lines.concurrent_changes, [change])
    version, shows = own.start, True
    refused: set[int] = set()
    for step, fields in zip(op.steps, named, strict=True):
        kind = step[0]
        if kind == EDIT:
            _edit(lines, change, version, list(zip(fields[0], step[3:], strict=True)))
            version += 1
        elif kind == DELETE:
            lines.undo_log.extend(lines.deletions, [(change, fields[0])])
            for dead in fields[0]:
                lines.end(dead, change)
                lines.undo_log.put(lines.deleted, lines.line_of(dead), change)
        elif kind == STYLE:
            if shows:
                lines.undo_log.assign(lines.style, step[1], step[2])
        elif kind == FLOW:
            if by_structure:
                _flow(lines, step, *fields)
        elif kind != SYNTAX:
            anchor = lines.line_of(fields[-1][0]) if fields[-1] else HEAD
            if kind == INSERT:
                if step[4]:
                    lines.undo_log.put(lines.slide_offsets, version, step[4])
                shows = insert(lines, change, range(version, version + step[2]), anchor, step[3])
                version += step[2]
            elif kind in (MOVE, INDENT):
                listed = list(dict.fromkeys(map(lines.line_of, fields[0])))
                if kind == MOVE and not move(lines, change, listed, anchor, step[3], step[4]):
                    refused.update(listed)
                elif kind == INDENT and listed[0] not in refused:
                    indent(lines, change, listed, anchor, step[3], step[4])
            elif kind == RIVAL:
                lines.write(anchor, version, yielding=True)
                if by_structure:
                    lines.undo_log.put(lines.rivals, version, True)
                version += 1
            else:
                lines.undo_log.put(lines.marks, (anchor, step[2]), step[3])
                lines.undo_log.extend(lines.sets, [(change, anchor, step[2])])
                change.columns += (step[2],) if step[2].startswith(COLUMN_ADDED) else ()
    if not change.alone:
        for version in own[:_MAX_FUSED]:
            fuse_equal_runs(lines, change, lines.line_of(version))


def _resolve(lines: Lines, op: Parsed, own: range) -> list[list[list[int]]] | None:
    named = []
    for fields in op.refs:
        resolved = []
        for field in fields:
            if (versions := lines.resolve(field, own)) is None:
                return None
            resolved.append(versions)
        named.append(resolved)
    return named


def _edit(lines: Lines, change: Change, version: int, parents: list[tuple[int, Hunks]]) -> None:
    lines.undo_log.put(lines.parents, version, parents)
    line = lines.line_of(parents[0][0])
    successor = version if len(parents) == 1 else None  # Most edits then write their row only once.
    for parent, _ in parents:
        lines.end(parent, change, successor)
        if change.by_structure:
            lines.add_children(parent, [version])
    if successor is None:
        lines.write(line, version)
    if (
        not change.alone
        and len(lines.heads(line)) == 1
        and (partner := _equal_neighbour(lines, change, line, version))
    ):
        lines.fuse(line, partner)


def _flow(lines: Lines, step: Step, olds: list[int], news: list[int]) -> None:
    """Note where the content went. The op's other steps have ended `olds` and written `news`."""
    if max(olds) >= min(news) or len(set(news)) < len(news) or any(new in lines.flows for new in news):
        return
    spans = [list(zip(flat[::3], flat[1::3], flat[2::3], strict=True)) for flat in step[5:]]
    flow = Flow(
        step[3], list(zip(olds, spans, strict=True)), list(zip(news, step[4], strict=True)), min(news)
    )
    for new in news:
        lines.undo_log.put(lines.flows, new, flow)
    if flow.kind == NEW_LAYOUT and len(olds) > 1:
        lines.undo_log.extend(lines.rewraps, [flow])
    for old in olds:
        lines.add_children(old, news[:1])


def _equal_neighbour(lines: Lines, change: Change, line: int, version: int) -> int | None:
    """The adjacent line, added by a peer, that `version` now equals.

    This happens when both devices add the same line, and one of them saved it half typed.
    """
    for slots in lines.order.before(line), lines.order.after(line):
        other = next(
            (slot for slot in unseen_neighbours(lines, change, line, slots) if lines.heads(slot)), None
        )
        if (
            other
            and lines.known_version(change, other) is None
            and lines.indent(other) == lines.indent(line)
            and lines.digest(lines.heads(other)[-1]) == lines.digest(version)
        ):
            return other
    return None
