"""The checks that a frame from outside passes before it touches the log."""

from collections.abc import Iterable
from typing import NamedTuple

from ramet.crdt.clock import Writer
from ramet.storage.errors import DamagedError
from ramet.storage.frame import NO_PREVIOUS, FrameCodec, Header, Keyring, frame_hash, header_of
from ramet.storage.log import Log


class Arrival(NamedTuple):
    header: Header
    raw: bytes


def authenticate(
    raws: Iterable[bytes], log: Log, keyring: Keyring, codec: FrameCodec
) -> tuple[list[Arrival], list[bytes]]:
    """The new frames that members signed, in an order that applies, and those that cannot be judged yet."""
    new: dict[tuple[Writer, int], tuple[Arrival, bytes]] = {}
    unjudged = []
    for raw in raws:
        header = header_of(raw)
        if log.index.lacks(header.writer, header.seq):
            signer = keyring.signer(header.writer, header.seq)
            if signer is None or keyring.key(header.key_id) is None:
                unjudged.append(raw)
            else:
                new.setdefault((header.writer, header.seq), (Arrival(header, raw), signer))
    for (writer, seq), (arrival, signer) in new.items():
        # A successor holds this frame's hash, so one signature serves a whole chain.
        if (writer, seq + 1) in new:
            sound = new[writer, seq + 1][0].header.previous == frame_hash(arrival.raw)
        else:
            sound = codec.is_signed_by(arrival.raw, signer)
        if not sound or ((writer, seq - 1) not in new and not _continues(arrival.header, log)):
            raise DamagedError(f"frame {seq} of writer {writer.hex()} is forged or damaged")
    arrivals = [arrival for arrival, _ in new.values()]
    arrivals.sort(key=lambda each: (not each.header.is_base, each.header.clock, each.header.seq))
    return arrivals, unjudged


def _continues(header: Header, log: Log) -> bool:
    if header.seq == 1:
        return header.previous == NO_PREVIOUS
    before = log.index.get(header.writer, header.seq - 1)
    return before is None or header.previous == frame_hash(log.record(before).payload)
