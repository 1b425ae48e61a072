"""The merged texts that a file has had. No op holds one: each is what several saves make together."""

from collections.abc import Container, Iterator

from ramet.crdt.clock import Dot, device_tag, writer_of
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.ops import ASIDE, DELETE, FileOp
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.merge import outcomes
from ramet.crdt.state import Op
from ramet.daemon.engine.space import Space


def merges_of(space: Space, of_topic: list[Op], log: FileLog, lineages: Container[Dot]) -> list[list[Dot]]:
    """The saves of each merge that some device built on, or that this device has shown, newest first."""
    parsed: list[FileOp] = [*log.saves.values(), *log.moves, *log.deletes]
    built_on = [op.parents for op in parsed if len(op.parents) > 1]
    if not built_on and len(log.heads) < 2:
        return []
    shown = list(_shown_here(space, of_topic, log, lineages))
    found = {_merged(log, frozenset(heads), lineages) for heads in (*built_on, *shown[-1:])}
    # A version that does not merge stays a head beside every later save, so it is tried only once.
    rivals = set()
    for heads in shown[:-1]:
        newest = max(heads)
        if (older := heads - {newest}) not in rivals:
            found.add(merged := _merged(log, heads, lineages))
            if not merged and log.saves[newest].form != Form.PAGE:
                rivals.add(older)
    return [sorted(heads, reverse=True) for heads in found if heads]


def _merged(log: FileLog, heads: frozenset[Dot], lineages: Container[Dot]) -> frozenset[Dot]:
    """Those of the heads that make the file together. None of them, if one alone has its text."""
    if all(log.lineage(dot) in lineages and not log.saves[dot].flags & ASIDE for dot in heads):
        for outcome in outcomes(log, heads)[:1]:
            if len(outcome.members) > 1 and not outcome.agreed:
                return frozenset(outcome.heads)
    return frozenset()


def _shown_here(
    space: Space, of_topic: list[Op], log: FileLog, lineages: Container[Dot]
) -> Iterator[frozenset[Dot]]:
    """The heads after each arrival, in the order in which this device's log got the ops.

    The log gives the time of arrival in seconds. Within one second, an arrival ends at an op of this device,
    or at the first of yet another.
    """
    frames = space.replica.log
    deletes = {op.dot for op in log.deletes if op.kind == DELETE and log.lineage(op.parents[0]) in lineages}
    saves = {
        dot: save
        for dot, save in log.saves.items()
        if log.lineage(dot) in lineages and not save.flags & ASIDE
    }
    # An op in a base has no frame of its own, and is older than the rest.
    frame_of = {op.dot: frames.index.get(writer_of(op.dot), op.seq) if op.seq else None for op in of_topic}

    def position(dot: Dot) -> int:
        return frame.position if (frame := frame_of[dot]) else -1

    def second(dot: Dot) -> int:
        return frames.record(frame).arrival if (frame := frame_of[dot]) else 0

    heads: set[Dot] = set()
    devices: set[bytes] = set()
    last = b""
    for dot in sorted((dot for dot in frame_of if dot in saves or dot in deletes), key=position):
        if dot in deletes:
            break
        device = device_tag(writer_of(dot))
        if len(heads) > 1:
            if second(dot) != second(last) or device not in devices or device == space.identity.tag:
                yield frozenset(heads)
        else:
            devices = {device_tag(writer_of(head)) for head in heads}
        devices.add(device)
        heads = heads.difference(saves[dot].parents) | {last := dot}
    if len(heads) > 1:
        yield frozenset(heads)
