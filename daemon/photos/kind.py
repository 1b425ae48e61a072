"""The space kind `photos`: connects a photo library to the engine."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import trio

from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.state import ReadTopic
from ramet.daemon.engine.kind import Peers, Surroundings
from ramet.daemon.engine.space_kind import SpaceKind
from ramet.daemon.photos.blobs.refs import dead_refs, live_refs, owner_of
from ramet.daemon.photos.importing.importer import Importer
from ramet.daemon.photos.importing.inbox import Inbox
from ramet.daemon.photos.library import Library
from ramet.daemon.photos.originals.check import check
from ramet.daemon.photos.originals.copies import Copies
from ramet.daemon.photos.originals.eviction import Evictor
from ramet.daemon.photos.originals.reader import OriginalReader
from ramet.daemon.photos.reading.pool import ReaderPool
from ramet.daemon.photos.settings import checked_settings
from ramet.daemon.photos.status import status_of
from ramet.storage.blobs.content import BlobRef, BlobSink, BlobSource

if TYPE_CHECKING:
    from ramet.daemon.engine.space import Space

_TIDY_SECONDS = 20.0


class PhotosKind(SpaceKind[PhotosState]):
    """Builds the parts of one photo library, runs their tasks, and answers the engine's calls.

    It holds no logic that a part needs, so no part imports it. Only the control methods do.
    """

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.library = library = Library(space)
        self.readers = ReaderPool()
        self.importer = Importer(library, self.readers)
        self.copies = Copies(library, is_importing=lambda: self.importer.progress is not None)
        self.originals = OriginalReader(library, self.copies)
        self.evictor = Evictor(library, self.copies, self.originals)
        self.exporting = trio.Lock()
        self._inbox: Inbox | None = None

    @classmethod
    def settings_for(cls, options: dict[str, Any], around: Surroundings, joining: bool) -> dict[str, Any]:
        return checked_settings(options, around.state_dir)

    def new_state(self, read_topic: ReadTopic) -> PhotosState:
        return PhotosState()

    def opened(self) -> None:
        self.state.on_media = self._media_changed
        self.copies.recount(None)
        self.library.reset()

    def preview(self, state: PhotosState | None) -> None:
        self.library.preview(state)

    def _media_changed(self, items: list[bytes]) -> None:
        self.library.changes.note(items)
        self.copies.recount(items)
        self.library.recheck(items)

    async def serve(self, peers: Peers) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_local_blobs_updated)
            nursery.start_soon(self._keep_inbox)
            nursery.start_soon(self._tidy)
            nursery.start_soon(self.library.keep_index_ready)
            nursery.start_soon(self.copies.remotes.follow)
            nursery.start_soon(self.copies.keep_announcing, peers)
            nursery.start_soon(self.evictor.run, peers.ask)

    async def _keep_local_blobs_updated(self) -> None:
        while True:
            await self.library.update_local_blobs()
            await self.library.changed.wait_past(self.library.changed.count)

    async def _keep_inbox(self) -> None:
        while True:
            path = self.library.inbox_path
            self._inbox = Inbox(self.space, self.importer, path) if path else None
            async with trio.open_nursery() as nursery:
                if self._inbox:
                    nursery.start_soon(self._inbox.watch)
                while self.library.inbox_path == path:
                    await self.library.changed.wait_past(self.library.changed.count)
                nursery.cancel_scope.cancel()

    async def _tidy(self) -> None:
        """End idle reader processes, and save the peers' inventories, a while after they were used."""
        self.importer.clear_after_crash()
        while True:
            while not self.readers and not self.copies.unsaved:
                await self.library.changed.wait_past(self.library.changed.count)
            await trio.sleep(_TIDY_SECONDS)
            self.readers.end_idle(_TIDY_SECONDS / 2)
            self.copies.save()

    async def flush(self, rescan: bool = True) -> None:
        # If the inbox has only just been set, its task has not started yet.
        while self.library.inbox_path != (self._inbox and self._inbox.path):
            await trio.sleep(0.01)
        if self._inbox:
            await self._inbox.flush()
        async with self.importer.lock:
            await self.library.update_local_blobs()

    def close(self) -> None:
        self.readers.end_idle()
        self.library.save_index()
        # The space must close even if this write fails. Peers send their inventories again.
        with contextlib.suppress(OSError):
            self.copies.save()

    def busy(self) -> bool:
        return bool(
            self.library.local.has_work or self.importer.progress or self.copies.has_unsent_inventory()
        )

    def status(self) -> dict[str, Any]:
        return status_of(self.library, self.copies, self.importer.progress)

    def problems(self) -> list[str]:
        return self._inbox.problems if self._inbox else []

    async def check(self, repair: bool) -> list[str]:
        return await check(self.library, self.copies, self.evictor.evicting, repair)

    async def answer(self, device: bytes, question: Any) -> Any:
        match question:
            case ["vouch", list(items), *_]:
                return await self.evictor.vouch(items)
        return self.copies.answer(device, question)

    def wanted_blobs(self) -> Iterable[BlobRef]:
        return self.library.local.wanted(self.library.budget)

    def live_blobs(self) -> Iterable[BlobRef]:
        return self.library.live_blobs()

    def dead_blobs(self) -> Iterable[BlobRef]:
        return self.library.dead_blobs()

    def blob_mark(self) -> int:
        return self.library.changes.mark

    def blobs_since(self, mark: int | None) -> tuple[Iterable[BlobRef], Iterable[BlobRef]] | None:
        table, items = self.state.media, self.library.changes.since(mark)
        # When two devices create one item, the losing op may name another thumbnail. That blob is now
        # neither live nor dead, which only a full listing can express.
        if items is None or any(item in table.losers or item in table.added_thumbnails for item in items):
            return None
        return live_refs(table, items), dead_refs(table, items)

    def blob_source(self, ref: BlobRef) -> BlobSource | None:
        return self.library.blob_source(ref)

    def blob_sink(self, ref: BlobRef) -> BlobSink | None:
        return self.library.local.sink(ref)

    def blob_arrived(self, ref: BlobRef) -> None:
        self.library.recheck([owner_of(ref)])
