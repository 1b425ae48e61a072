"""Reading originals, which are fetched first if this device does not keep them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.photos.record import Media
from ramet.daemon.photos.refs import original_ref
from ramet.storage.blobs import CHUNK_SIZE, BlobSource
from ramet.storage.errors import DamagedError

if TYPE_CHECKING:
    from ramet.daemon.photos.kind import PhotosKind

T = TypeVar("T")
_REMEMBERED = 10_000


def chunks_between(source: BlobSource, start: int, end: int) -> Iterator[bytes]:
    """For a worker thread."""
    for index in range(start // CHUNK_SIZE, -(-end // CHUNK_SIZE)):
        trio.from_thread.check_cancelled()
        base = index * CHUNK_SIZE
        yield source.chunk(index)[max(0, start - base) : end - base]


class Originals:
    def __init__(self, kind: PhotosKind) -> None:
        self.in_use: Counter[bytes] = Counter()
        self.last_viewed: dict[bytes, float] = {}
        self._kind = kind

    def note_viewed(self, media: bytes) -> None:
        """Eviction takes these last."""
        self.last_viewed.pop(media, None)
        self.last_viewed[media] = self._kind.space.clock.monotonic()
        if len(self.last_viewed) > _REMEMBERED:
            del self.last_viewed[next(iter(self.last_viewed))]

    async def use(self, media: Media, read: Callable[[BlobSource], T]) -> T:
        """Run `read` in a thread. The original is not evicted meanwhile."""
        self.in_use[media.id] += 1
        try:
            try:
                return await trio.to_thread.run_sync(read, await self._source(media))
            except (DamagedError, FileNotFoundError):
                # It was damaged or deleted under us. The store knows by now, so fetch it or say why not.
                return await trio.to_thread.run_sync(read, await self._source(media))
        finally:
            self.in_use -= Counter([media.id])
            if self._kind.evictor.excess():
                self._kind.stir()

    async def _source(self, media: Media) -> BlobSource:
        kind, ref = self._kind, original_ref(media)
        if kind.blob_source(ref) is None and kind.state.media.is_live(media.id):
            await kind.space.downloads.fetch(ref)
        if source := kind.blob_source(ref):
            return source
        if not kind.state.media.is_live(media.id):
            raise RametError("the item has been deleted")
        raise RametError("the original is not on this device; connect a device or a remote that has it")
