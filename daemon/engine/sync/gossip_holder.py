"""A space, as gossip and membership see it."""

from collections.abc import Callable, Iterator, Mapping

from ramet.crdt.clock import Writer
from ramet.crdt.vector import Vector, advance, covers
from ramet.daemon.engine.stored.local_space import LocalSpace
from ramet.daemon.engine.sync.preview import Preview
from ramet.protocol.gossip.messages import BUSY, DIGEST_SIZE, HOLDING, WAITING, Condition, Snapshot
from ramet.storage.log.index import Range
from ramet.storage.log.vouching import Mark, held_hash, marks_for


class SpaceHolder:
    """Implements the protocol's `Holder` and `Held`. It passes what arrives to the functions it is given."""

    def __init__(
        self,
        space: LocalSpace,
        preview: Preview,
        *,
        is_downloading: Callable[[], bool],
        receive: Callable[[list[bytes]], list[bytes]],
        receive_statements: Callable[[list[bytes]], None],
        gained: Callable[[Vector], None],
    ) -> None:
        self._space = space
        self._preview = preview
        self._is_downloading = is_downloading
        self._receive = receive
        self._receive_statements = receive_statements
        self._gained = gained

    def vector(self) -> Vector:
        return self._space.replica.vector

    def missing(self, vector: Mapping[Writer, int]) -> list[Range]:
        signer = self._space.trust.signer
        return [each for each in self._space.replica.missing(vector) if signer(each[0], each[1]) is not None]

    def needed_first(self, wanted: list[Range]) -> list[Range]:
        return self._space.replica.proofs.needed_first(wanted)

    def is_filling_from_preview(self) -> bool:
        return self._space.kind.is_filling_from_preview()

    def stretches(self) -> list[Range]:
        index = self._space.replica.log.index
        return [(writer, low, high) for writer in index.tops() for low, high in index.held(writer)]

    def forks(self) -> dict[Writer, int]:
        return self._space.replica.proofs.forks

    def hash_of(self, writer: Writer, seq: int) -> bytes | None:
        return held_hash(self._space.replica.log, writer, seq)

    def marks_for(self, stretches: list[Range]) -> Iterator[Mark]:
        return marks_for(self._space.replica.log, stretches)

    def frames(self, ranges: list[Range]) -> Iterator[bytes]:
        return self._space.replica.frames(ranges)

    def take_frames(self, frames: list[bytes]) -> bool:
        return len(self._receive(frames)) < len(frames)

    def pass_over(self, heads: Vector) -> None:
        """Take the peer's heads though it has dropped frames below them. Another peer may fill the gap."""
        space = self._space
        if space.kind.windowed and not covers(space.replica.vector, heads):
            advance(space.replica.vector, heads)
            self._gained(heads)

    def statements(self) -> list[bytes]:
        return self._space.trust.statements()

    def trust_digest(self) -> bytes:
        return self._space.trust.digest()

    def take_statements(self, statements: list[bytes]) -> None:
        self._receive_statements(statements)

    def condition(self) -> Condition:
        space = self._space
        if space.kind.busy() or space.replica.needs_rebuild:
            return BUSY
        if not space.joining and (reason := space.stuck_reason()):
            return reason
        if self._is_downloading():  # Only now: they are retried after a failure, which would hide the reason.
            return BUSY
        if space.joining:
            return WAITING
        if space.kind.is_holding():
            return HOLDING
        return bytes(DIGEST_SIZE) if space.kind.windowed else space.digest()[:DIGEST_SIZE]

    def snapshot_for_newcomer(self) -> Snapshot | None:
        return None if self._space.paused else self._preview.offer()

    def take_snapshot(self, snapshot: Snapshot, sender_tag: bytes) -> None:
        """A preview is written to the folder, so it must come from a device that may write."""
        if sender_tag in self._space.trust.roster.writing_tags and not self._space.paused:
            self._preview.show(snapshot)
