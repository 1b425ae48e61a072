"""Reading a whole log afresh, to check it and what was built from it. Nothing here writes."""

import contextlib
from typing import NamedTuple

from ramet.crdt.clock import device_tag
from ramet.crdt.vector import Vector
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk
from ramet.storage.log.frame import FrameCodec, Keyring, frame_hash, header_of
from ramet.storage.log.index import FrameIndex, Range
from ramet.storage.log.log import Log
from ramet.storage.log.segments import ReadAhead, name_of, segment_of
from ramet.storage.replica.checkout import Checkout, Rules
from ramet.storage.steps import Steps


class Stamp(NamedTuple):
    clock: int
    written: float
    """When the op was made, by its author's wall clock."""
    arrived: float
    """When it arrived here, by this device's wall clock."""


class Audit:
    """Checks a log from its files. It shares no state with the live replica, which runs between steps."""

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
        """The digest of the state that a replay gives. None if the log is damaged or windowed."""

    def running(self, held: FrameIndex, vector: Vector) -> Steps[None]:
        """`held` is a copy of the live index."""
        log = self._log
        log.index.raise_floors(held.floors)
        yield from log.scanning()
        log.note_losses(held)
        if sum(log.segments.sizes.values()) > log.record_bytes:
            yield from self._reading_other_copies(held)
        for writer, top in held.tops().items():
            for chain in (yield from self._finding_chains((writer, 0, top))):
                yield from self._vouching(chain)
        if not (self.damaged or self._rules.windowed):
            checkout = Checkout(log, self._rules)
            yield from checkout.replaying(upto=vector)
            self.digest = None if self.damaged else checkout.state.digest()
            if not (self.damaged or checkout.parked):
                return  # The replay has opened every frame.
        ahead = ReadAhead()
        for entry in log.index.in_order((writer, 0, top) for writer, top in held.tops().items()):
            yield
            with contextlib.suppress(DamagedError):  # `Log` adds it to `damaged`.
                log.open(entry, ahead)

    def _reading_other_copies(self, held: FrameIndex) -> Steps[None]:
        """A crash can leave two copies of a frame, and the scan may have taken the one that is not in use."""
        for entry in held.everything():
            yield
            if (found := self._log.index.get(entry.writer, entry.seq)) and found.position != entry.position:
                with contextlib.suppress(DamagedError):  # `Log` adds it to `damaged`.
                    self._log.record(entry)

    def _finding_chains(self, frames: Range) -> Steps[list[Range]]:
        """The stretches in which each frame holds the hash of the one before."""
        chains: list[Range] = []
        ahead, expected = ReadAhead(), None
        for entry in self._log.index.in_order([frames]):
            yield
            with contextlib.suppress(DamagedError):  # `Log` adds it to `damaged`.
                raw = self._log.record(entry, ahead).payload
                first = chains.pop()[1] if expected == (entry.seq, header_of(raw).previous) else entry.seq
                chains.append((entry.writer, first, entry.seq))
                expected = entry.seq + 1, frame_hash(raw)
        return chains

    def _vouching(self, chain: Range) -> Steps[None]:
        """Check the chain's last signature. Each frame hashes the one before, so that covers them all."""
        writer, first, last = chain
        for entry in filter(None, (self._log.index.get(writer, seq) for seq in range(last, first - 1, -1))):
            yield
            try:
                record = self._log.record(entry)
                signer = self._keyring.author(writer)
                if signer is None or not self._codec.is_signed_by(record.payload, signer):
                    raise DamagedError("no member signed one of its frames")
                header, _, ops, _ = self._codec.open(record.payload)
            except DamagedError as error:
                segment = segment_of(entry.position)
                self.damaged.setdefault(segment, f"log segment {name_of(segment)} is damaged: {error}")
                continue
            self.frames += entry.seq - first + 1
            if ops and not header.is_base:
                stamp, device = Stamp(header.clock, ops[0].wall_ms / 1000, record.arrival), device_tag(writer)
                self.newest[device] = max(self.newest.get(device, stamp), stamp)
            return
