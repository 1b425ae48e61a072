"""Keeps the originals on this device within its budget, and never takes the last copy.

A device first marks an original as being evicted. It then asks another device to vouch for it, which means
to read its own copy and verify it. No device vouches for an original that it has marked itself. So if all
holders try to evict at once, the last one to set its mark finds nobody to vouch, and keeps its copy. The
mark need not survive a crash, because a crash ends the attempt too.
"""

import contextlib
import heapq
import math
import os
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.record import Media, Record, id_of
from ramet.daemon.engine.pace import breathe
from ramet.daemon.photos.blobs.inventory import BUCKETS, ids_in
from ramet.daemon.photos.blobs.refs import original_ref
from ramet.daemon.photos.library import Library
from ramet.daemon.photos.originals.copies import Copies
from ramet.daemon.photos.originals.reader import OriginalReader

Ask: TypeAlias = Callable[[bytes, Any], Awaitable[Any]]

_BATCH_ITEMS = 64
_BATCH_BYTES = 256 << 20
# A video that is being watched is read a piece at a time, and must not go between two pieces.
_VIEWING_SECONDS = 30.0
_RETRY_SECONDS = 10.0
_REST_PER_ITEM = 5e-5


class Evictor:
    """Removes an original only just after a peer or a remote has verified its own copy.

    It never removes one that is being read, or that a working remote still lacks.
    """

    def __init__(self, library: Library, copies: Copies, originals: OriginalReader) -> None:
        self._library = library
        self._copies = copies
        self._originals = originals
        self.evicting: set[bytes] = set()

    async def vouch(self, items: list[Any]) -> list[bytes]:
        """Answer a peer: the items whose original is here, durable, verified and not being evicted."""
        library, blobs = self._library, self._library.space.blobs
        staying = (item for item in items if isinstance(item, bytes) and item not in self.evicting)
        asked = list(filter(None, map(library.state.media.get, staying)))

        def is_whole(media: Media) -> bool:
            trio.from_thread.check_cancelled()
            return blobs.verify(original_ref(media))

        whole = await trio.to_thread.run_sync(lambda: list(filter(is_whole, asked)))
        if faulty := set(asked).difference(whole):
            library.recheck(media.id for media in faulty)
        await trio.to_thread.run_sync(blobs.sync)
        # Check again, because an eviction may have begun, or even ended, during the reads.
        return [m.id for m in whole if m.id not in self.evicting and library.space.blobs.has(original_ref(m))]

    async def run(self, ask: Ask) -> None:
        library = self._library
        while True:
            seen = library.changed.count, library.space.linked()
            # Two devices that refused each other must not try again in step.
            jitter = 1 + os.urandom(1)[0] / 256
            if library.bytes_over_budget() and not library.local.unchecked and not library.space.joining:
                await self.evict(ask)
                await trio.sleep(jitter * (0.1 + len(library.local.held) * _REST_PER_ITEM))
            with trio.move_on_after(jitter * _RETRY_SECONDS if library.bytes_over_budget() else math.inf):
                while (library.changed.count, library.space.linked()) == seen:
                    await library.space.gossiped.wait_past(library.space.gossiped.count)

    async def evict(self, ask: Ask) -> None:
        """Evict until within budget: the oldest originals first, and recently viewed ones last."""
        library = self._library
        candidates = await self._candidates()
        while candidates and library.bytes_over_budget():
            batch: dict[bytes, Media] = {}
            size = 0
            while (
                candidates
                and size < min(library.bytes_over_budget(), _BATCH_BYTES)
                and len(batch) < _BATCH_ITEMS
            ):
                media = library.state.media.get(id_of(heapq.heappop(candidates)[1]))
                if media and media.id in library.local.held and not self._must_stay(media):
                    batch[media.id] = media
                    size += media.size
                await breathe()
            self.evicting.update(batch)
            try:
                async with self._copies.remotes.keep_attached():
                    safe = await self._find_copies(batch, ask)
                    await self._drop([batch[item] for item in batch if item in safe])
            finally:
                self.evicting.difference_update(batch)
            if safe:
                library.space.changed.fire()
                library.space.settled()

    async def _drop(self, safe: list[Media]) -> None:
        library, excess, going = self._library, self._library.bytes_over_budget(), []
        for media in safe:
            if excess > 0 and not self._must_stay(media):
                going.append(media)
                excess -= media.size

        def remove() -> None:
            for media in going:
                library.space.blobs.remove(original_ref(media))

        try:
            await trio.to_thread.run_sync(remove)
        finally:
            for media in going:
                library.local.recheck([media.id])

    async def _candidates(self) -> list[tuple[float, Record]]:
        """A heap of the originals held here that a connected peer or a remote also lists."""
        library, viewed = self._library, self._originals.last_viewed
        others = [*self._copies.connected_devices().values(), *self._copies.remotes.inventories()]
        heap: list[tuple[float, Record]] = []
        for index in range(BUCKETS):
            elsewhere = set(ids_in(b"".join(held.buckets[index] for held in others)))
            for item in elsewhere.intersection(ids_in(library.local.held.buckets[index])):
                heapq.heappush(heap, (viewed.get(item, 0), library.state.media.current(item)))
            await breathe()
        return heap

    def _must_stay(self, media: Media) -> bool:
        library = self._library
        since_viewed = library.space.clock.monotonic() - self._originals.last_viewed.get(media.id, -math.inf)
        in_use = media.id in self._originals.in_use or since_viewed < _VIEWING_SECONDS
        return in_use or self._copies.remotes.awaits_upload(media)

    async def _find_copies(self, batch: dict[bytes, Media], ask: Ask) -> list[bytes]:
        safe: list[bytes] = []
        for device, held in self._copies.connected_devices().items():
            if asked := [item for item in batch if item in held and item not in safe]:
                with contextlib.suppress(RametError):
                    reply = await ask(device, ["vouch", asked])
                    safe += (item for item in asked if isinstance(reply, list) and item in reply)
        unsure = [media for item, media in batch.items() if item not in safe]
        return safe + (await self._copies.remotes.verify(unsure) if unsure else [])
