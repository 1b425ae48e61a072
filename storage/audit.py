"""Reading a whole log afresh, to check it and what was built from it. Nothing here writes."""

from typing import NamedTuple

from ramet.crdt.clock import device_tag
from ramet.crdt.vector import Vector
from ramet.storage.checkout import Checkout, Rules
from ramet.storage.disk import Disk
from ramet.storage.errors import DamagedError
from ramet.storage.frame import FrameCodec, Keyring, frame_hash, header_of
from ramet.storage.index import FrameIndex, Range
from ramet.storage.log import Log
from ramet.storage.segments import name_of, segment_of


class Stamp(NamedTuple):
    clock: int
    written: float
    """By its author's wall clock."""
    arrived: float
    """By ours."""


class Audit:
    """It shares nothing that changes with the live replica, so it can run in a thread."""

    def __init__(self, log_disk: Disk, keyring: Keyring, rules: Rules) -> None:
        self._keyring = keyring
        self._rules = rules
        self._codec = FrameCodec(keyring)
        self._log = Log(log_disk, self._codec)
        self.damaged = self._log.damaged
        self.frames = 0
        self.newest: dict[bytes, Stamp] = {}
        """Each device's latest op, by the tag that its writers start with."""
        self.digest: bytes | None = None
        """What a replay gives, if the log is whole."""

    def run(self, held: FrameIndex, vector: Vector) -> None:
        """`held` is a copy of the live index."""
        self._log.index.raise_floors(held.floors)
        self._log.scan()
        self._log.note_losses(held)
        for writer, top in held.tops().items():
            self._check_chain((writer, 0, top))
        if not (self.damaged or self._rules.windowed):
            checkout = Checkout(self._log, self._rules)
            checkout.replay(upto=vector)
            self.digest = checkout.state.digest()

    def _check_chain(self, frames: Range) -> None:
        """From the newest down: one signature, then each frame against the hash in the next."""
        vouched: tuple[int, bytes] | None = None
        for entry in reversed(list(self._log.index.in_order([frames]))):
            try:
                record = self._log.record(entry)
                ops = self._codec.open(record.payload).ops
                if vouched != (entry.seq, frame_hash(record.payload)):
                    signer = self._keyring.signer(entry.writer, entry.seq)
                    if signer is None or not self._codec.is_signed_by(record.payload, signer):
                        raise DamagedError("no member signed one of its frames")
            except DamagedError as error:
                segment = segment_of(entry.position)
                self.damaged.setdefault(segment, f"log segment {name_of(segment)} is damaged: {error}")
                continue
            header = header_of(record.payload)
            vouched = entry.seq - 1, header.previous
            self.frames += 1
            if ops and not header.is_base:
                stamp = Stamp(header.clock, ops[0].wall_ms / 1000, record.arrival)
                self.newest[device_tag(entry.writer)] = max(
                    self.newest.get(device_tag(entry.writer), stamp), stamp
                )
