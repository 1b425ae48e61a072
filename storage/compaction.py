"""Folding old history into a base."""

from collections import defaultdict
from typing import NamedTuple

import cbor2

from ramet.crdt.clock import BEFORE_RAMET
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.crdt.vector import Vector, covers
from ramet.storage.checkout import one_per_dot
from ramet.storage.index import Entry
from ramet.storage.log import Log
from ramet.storage.replica import Replica


class Fold(NamedTuple):
    cover: Vector
    entries: list[bytes]
    """The ops that it keeps, encoded: decoded, they take many times the memory."""
    frames: int
    """How many it replaces, earlier bases aside."""
    ops_changed: int
    """How many lose text or go altogether."""
    bases: int

    @property
    def gains(self) -> bool:
        return self.ops_changed > 0 or self.bases > 1 or self.frames >= 1000


def oldest_arrival(replica: Replica) -> float | None:
    """When the first frame that a base could take in arrived here."""
    log = replica.log
    first = next((entry for entry in log.index.everything() if entry.writer not in log.base_writers), None)
    return None if first is None else _arrival_of(log, first)


def base_arrivals(replica: Replica) -> list[float]:
    firsts = replica.log.index.in_order((writer, 1, 1) for writer in replica.checkout.bases)
    return [replica.log.record(entry).arrival for entry in firsts]


def _arrival_of(log: Log, entry: Entry) -> float:
    """If this device's clock was unset then, the author's date stands in."""
    arrival = log.record(entry).arrival
    if arrival >= BEFORE_RAMET:
        return arrival
    return max([arrival, *(op.wall_ms / 1000 for op in log.frame(entry.writer, entry.seq).ops[:1])])


def plan_fold(replica: Replica, arrived_by: float) -> Fold:
    """Fold every base, and each whole commit that had arrived by then along with all that it builds on."""
    log, bases = replica.log, replica.checkout.bases
    cover = dict(replica.floors)
    old: dict[bytes, list[Op]] = defaultdict(list)
    for writer in bases:
        cover[writer] = replica.vector[writer]
        for seq in range(1, cover[writer] + 1):
            for op in log.frame(writer, seq).ops:
                old[op.topic].append(op)
    frames = 0
    # A commit that its writer never finished is never applied, yet others' frames may link to its start.
    reached = dict(cover)
    for entry in log.index.everything():
        if entry.seq != reached.get(entry.writer, 0) + 1 or _arrival_of(log, entry) > arrived_by:
            continue
        frame = log.frame(entry.writer, entry.seq)
        if not frame.header.is_base and not covers(reached, frame.links):
            continue
        reached[entry.writer] = entry.seq
        seqs = frame.header.commit_seqs
        if entry.seq == seqs[-1] and not frame.header.is_base:
            cover[entry.writer] = entry.seq
            frames += len(seqs)
            for seq in seqs:
                for op in log.frame(entry.writer, seq).ops:
                    old[op.topic].append(op)
    recent = _uncovered_ops(replica, cover)
    kept: list[bytes] = []
    changed = 0
    for topic in dict.fromkeys([MAIN_TOPIC, *old]):
        before = {op.dot: op for op in one_per_dot(old.pop(topic, []))}
        replica.log.on_read()
        after = replica.state.fold(topic, list(before.values()), one_per_dot(recent.pop(topic, [])))
        changed += len(before) - sum(op.body == before[op.dot].body for op in after)
        kept += (cbor2.dumps([op.topic, op.body, op.dot, op.wall_ms]) for op in after)
    return Fold(cover, kept, frames, changed, len(bases))


def _uncovered_ops(replica: Replica, cover: Vector) -> dict[bytes, list[Op]]:
    """Those that count and stay as they are, by topic. One pass, since many topics share a frame."""
    log, ops = replica.log, defaultdict(list)
    for entry in log.index.in_order((w, cover.get(w, 0) + 1, top) for w, top in replica.vector.items()):
        frame = log.frame(entry.writer, entry.seq)
        seqs = frame.header.commit_seqs
        counts = seqs[-1] <= replica.vector[entry.writer] and log.index.holds_all(entry.writer, seqs)
        if counts and not frame.header.is_base:
            for op in frame.ops:
                ops[op.topic].append(op)
    return ops
