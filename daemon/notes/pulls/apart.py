"""Finds what this device and its peers did without knowing of each other."""

from collections.abc import Iterable
from typing import NamedTuple

from ramet.crdt.clock import Writer, clock_of, device_tag, wall_ms_of, writer_of
from ramet.crdt.format.notes.entry import dots_of
from ramet.crdt.state import Op
from ramet.crdt.vector import Vector
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.tracking.log_reading import state_of


class Branches(NamedTuple):
    ours: list[Op]
    theirs: list[Op]
    parted_ms: int
    """The time of the last change that both are known to have had."""
    contested: set[bytes]
    """The hashes of peers' saves to files that we saved too."""


async def branches_since(space: Space, seen: Vector) -> Branches | None:
    """`seen` is the vector from before some arrivals. None if their authors had all that we did."""
    index, own = space.replica.log.index, space.identity.tag
    ranges = [(writer, seen.get(writer, 0) + 1, top) for writer, top in space.replica.vector.items()]
    arrived = list(
        index.in_order(each for each in ranges if device_tag(each[0]) != own and each[1] <= each[2])
    )
    if not arrived:
        return None
    first = arrived[0]
    links = space.replica.log.frame(first.writer, first.seq).links | {first.writer: first.seq - 1}
    parted = max((entry.clock for each in links.items() if (entry := index.get(*each))), default=0)
    theirs = await _ops_of(space, ((entry.writer, entry.seq) for entry in arrived))
    # A peer whose daemon was stopped may hear from us before it has recorded its folder. Files still show it.
    state, contested = state_of(space), set[bytes]()
    for topic in {op.topic for op in theirs}:
        for _, view in state.wanted(topic):
            if len(heads := dots_of(view.version)) > 1 and any(
                device_tag(writer_of(d)) == own for d in heads
            ):
                saves = state.logs.get(topic).saves
                contested |= {saves[dot].hash for dot in heads if device_tag(writer_of(dot)) != own}
                parents = [parent for dot in heads for parent in saves[dot].parents]
                parted = min(parted, max(map(clock_of, parents), default=parted))
        await breathe()
    unseen = []
    for writer, seq in space.replica.vector.items():
        while device_tag(writer) == own and (entry := index.get(writer, seq)) and entry.clock > parted:
            unseen.append((writer, seq))
            seq -= 1
    return Branches(await _ops_of(space, unseen), theirs, wall_ms_of(parted), contested) if unseen else None


async def _ops_of(space: Space, frames: Iterable[tuple[Writer, int]]) -> list[Op]:
    found = []
    for name in frames:
        if (
            space.replica.log.index.get(*name)
            and not (frame := space.replica.log.frame(*name)).header.is_base
        ):
            found += frame.ops
        await breathe()
    return found
