"""One blob on its way in: which pieces to ask for next, and what to do with each answer."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ramet.protocol.requests import MANIFEST, Detail, Request
from ramet.storage.blobs.content import CHUNK_SIZE, BlobRef, BlobSink, check_chunk, check_manifest, digest
from ramet.storage.errors import DamagedError

if TYPE_CHECKING:
    from ramet.daemon.peers.blobs.patching import Patcher

CHUNKS_AHEAD = 4
_COPIED_AT_ONCE = 16
"""Chunks. Other transfers have their turn in between."""


class RelayedPieces:
    """Collects pieces that are fetched for a remote, and are not stored on this device."""

    def __init__(self) -> None:
        self.answers: list[bytes] = []

    def take(self, wanted: int | Detail, data: bytes) -> None:
        self.answers.append(data)


class Transfer:
    """Writes a blob's chunks to its sink in order, each checked, from a peer or from an older version here.

    `take` and `copy` run in a worker thread; while they do, only `ref` and `weight` may be read.
    """

    def __init__(self, ref: BlobRef, sink: BlobSink) -> None:
        self.ref = ref
        self.weight = min(ref.size, CHUNKS_AHEAD * CHUNK_SIZE)
        """The most bytes that this transfer ever has outstanding."""
        self.over = False
        self.finished = False
        self.error: OSError | None = None
        """A failure on this device. If the transfer is over without this or `finished`, the peer lacks the
        blob.
        """
        self._sink = sink
        self._closed = False
        self._manifest: bytes | None = None
        self._patcher: Patcher | None = None
        self._written = self._begun = 0
        self._ready: dict[int, bytes] = {}
        self._to_ask: list[int | Detail] = []

    @property
    def can_copy(self) -> bool:
        """Whether `copy` has work that needs no answer."""
        return self._patcher is not None and self._has_room()

    def first_piece(self) -> Request:
        # The manifest of a one-chunk blob can be computed from the chunk, which saves a round trip.
        return self.ref, 0 if self.ref.chunk_count == 1 else MANIFEST

    def next_pieces(self) -> list[Request]:
        to_ask, self._to_ask = self._to_ask, []
        return [(self.ref, wanted) for wanted in to_ask]

    def take(self, wanted: int | Detail, data: bytes) -> None:
        self._try(lambda: self._take(wanted, data))

    def copy(self) -> None:
        self._try(self._advance)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            try:
                self._sink.close()
            except OSError as error:
                self.finished, self.error = False, error

    def _try(self, work: Callable[[], None]) -> None:
        if self.over:
            return
        try:
            work()
        except DamagedError:
            # An honest peer can send this too, if the file that it serves has just been overwritten.
            self.over = True
        except OSError as error:
            self.over, self.error = True, error
        if self.over:
            self.close()

    def _take(self, wanted: int | Detail, data: bytes) -> None:
        if self._manifest is None:
            self._start(wanted == MANIFEST, data)
        elif isinstance(wanted, int):
            check_chunk(self.ref, self._manifest, wanted, data)
            self._follow(wanted, data)
        elif self._patcher:
            self._follow(wanted.chunk, self._patcher.take(wanted, data))
        self._advance()

    def _start(self, is_manifest: bool, data: bytes) -> None:
        manifest = data if is_manifest else digest(data)
        check_manifest(self.ref, manifest)
        if not is_manifest and len(data) != self.ref.size:
            raise DamagedError("a blob is not of its stated size")
        self._manifest = manifest
        self._written = self._begun = self._sink.resume(manifest)
        if is_manifest:
            from ramet.daemon.peers.blobs.patching import Patcher

            self._patcher = self._sink.older and Patcher(self.ref, manifest, self._sink.older)
        elif not self._written:
            self._begun = 1
            self._follow(0, data)

    def _has_room(self) -> bool:
        return self._begun < min(self.ref.chunk_count, self._written + CHUNKS_AHEAD)

    def _advance(self) -> None:
        for _ in range(_COPIED_AT_ONCE):
            if self._has_room():
                index, self._begun = self._begun, self._begun + 1
                self._follow(index, self._patcher.begin(index) if self._patcher else index)
        if self._written == self.ref.chunk_count:
            self._sink.finish()
            self.over = self.finished = True

    def _follow(self, index: int, step: bytes | int | Detail) -> None:
        """`step` is the checked chunk, or what to ask for next."""
        if not isinstance(step, bytes):
            self._to_ask.append(step)
            return
        self._ready[index] = step
        while self._written in self._ready:
            self._sink.write(self._ready.pop(self._written))
            self._written += 1
