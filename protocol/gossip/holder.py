"""What gossip needs of a space."""

from collections.abc import Iterator, Mapping
from typing import Protocol

from ramet.crdt.clock import Writer
from ramet.crdt.vector import Vector
from ramet.protocol.gossip.messages import Condition, Snapshot
from ramet.storage.log.index import Range


class Holder(Protocol):
    """The space that is being gossiped."""

    def vector(self) -> Vector: ...
    def missing(self, vector: Mapping[Writer, int]) -> list[Range]:
        """Frames up to `vector` that are lacking here and would count."""

    def needed_first(self, wanted: list[Range]) -> list[Range]:
        """The part of `wanted` without which the rest cannot be taken, or else all of it."""

    def is_filling_from_preview(self) -> bool:
        """Whether it is still fetching what a peer's snapshot shows, which matters more than history."""

    def frames(self, ranges: list[Range]) -> Iterator[bytes]: ...
    def take_frames(self, frames: list[bytes]) -> bool:
        """Returns False if all of them must wait for something else."""

    def pass_over(self, heads: Vector) -> None:
        """A peer has sent all that it still has up to `heads`."""

    def statements(self) -> list[bytes]: ...
    def trust_digest(self) -> bytes: ...
    def take_statements(self, statements: list[bytes]) -> None: ...
    def condition(self) -> Condition: ...
    def snapshot_for_newcomer(self) -> Snapshot | None: ...
    def take_snapshot(self, snapshot: Snapshot, sender_tag: bytes) -> None: ...
