"""Which of the frames that arrived can be stored next."""

from ramet.crdt.vector import Vector
from ramet.storage.errors import DamagedError
from ramet.storage.log.frame import Frame, FrameCodec
from ramet.storage.log.intake import Arrival
from ramet.storage.log.log import Log
from ramet.storage.replica.checkout import Rules, is_ready

_INTAKE_BYTES = 8 << 20  # of plain bodies held at once, however well they were compressed


def next_round(
    arrivals: list[Arrival], log: Log, codec: FrameCodec, rules: Rules, applied: Vector
) -> tuple[list[Arrival], list[Frame], list[Arrival]]:
    """Those that are ready, the same opened, and the rest. A base ends a round, since it moves the floors."""
    vector = dict(applied) if rules.causal else {}
    admitted: list[Arrival] = []
    frames: list[Frame] = []
    waiting: list[Arrival] = []
    size, is_base_round = 0, False
    for arrival in arrivals:
        header = arrival.header
        if not log.index.lacks(header.writer, header.seq):
            continue
        is_base = header.is_base
        if size >= _INTAKE_BYTES or (admitted and is_base != is_base_round):
            waiting.append(arrival)
            continue
        is_base_round = is_base
        if is_base and rules.windowed:
            raise DamagedError("a base arrived for a kind of space that has none")
        frame = codec.open(arrival.raw, header)
        if rules.causal and not is_ready(frame, vector):
            waiting.append(arrival)
            continue
        vector[header.writer] = header.seq
        admitted.append(arrival)
        frames.append(frame)
        size += frame.size
    return admitted, frames, waiting
