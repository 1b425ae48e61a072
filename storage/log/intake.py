"""The checks that a frame from outside passes before it touches the log."""

from collections.abc import Iterable
from typing import NamedTuple

from ramet.crdt.clock import Writer
from ramet.storage.errors import DamagedError
from ramet.storage.log.frame import NO_PREVIOUS, FrameCodec, Header, Keyring, frame_hash, header_of
from ramet.storage.log.log import Log
from ramet.storage.log.vouching import Proofs


class Arrival(NamedTuple):
    header: Header
    raw: bytes


def authenticate(
    raws: Iterable[bytes], log: Log, keyring: Keyring, codec: FrameCodec, proofs: Proofs
) -> tuple[list[Arrival], list[bytes]]:
    """The new frames that count, in an order that applies, and those that cannot be judged yet."""
    signed: list[tuple[Arrival, bytes]] = []
    unjudged = []
    for raw in raws:
        header = header_of(raw)
        if log.index.lacks(header.writer, header.seq):
            signer = keyring.signer(header.writer, header.seq)
            if signer is None or keyring.key(header.key_id) is None:
                unjudged.append(raw)
            else:
                signed.append((Arrival(header, raw), signer))
    doubted = set(filter(keyring.needs_proof, {arrival.header.writer for arrival, _ in signed}))
    proven = proofs.proven((each for each, _ in signed if each.header.writer in doubted), log)
    new: dict[tuple[Writer, int], tuple[Arrival, bytes]] = {}
    for arrival, signer in signed:
        if arrival.header.writer in doubted and arrival.raw not in proven:
            unjudged.append(arrival.raw)
        else:
            new.setdefault((arrival.header.writer, arrival.header.seq), (arrival, signer))
    for (writer, seq), (arrival, _) in list(new.items()) if doubted else ():
        # A frame that a member vouches for is not damaged: its writer gave this device a different history.
        if writer in doubted and seq > 1 and not _continues(arrival.header, log):
            proofs.forks[writer] = seq - 1
            unjudged += [new.pop(place)[0].raw for place in list(new) if place[0] == writer]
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
    return before is None or header.previous == frame_hash(log.raw(before))
