"""The space kind `photos`: ties the state, the blobs and the doors to the engine."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.photos.record import Media
from ramet.crdt.photos.state import PhotosState
from ramet.crdt.state import ReadTopic
from ramet.daemon.engine.kind import Kind
from ramet.daemon.engine.signal import Signal
from ramet.daemon.photos.check import check
from ramet.daemon.photos.copies import Copies
from ramet.daemon.photos.draft import Draft
from ramet.daemon.photos.eviction import Evictor
from ramet.daemon.photos.importing.importer import Importer
from ramet.daemon.photos.inbox import Inbox
from ramet.daemon.photos.originals import Originals
from ramet.daemon.photos.reading.pool import ReaderPool
from ramet.daemon.photos.refs import every_ref, owner_of, refs_of
from ramet.daemon.photos.settings import checked_settings
from ramet.daemon.photos.shelf import Shelf
from ramet.daemon.photos.status import status_of
from ramet.storage.blobs import BlobRef, BlobSink, BlobSource

if TYPE_CHECKING:
    from ramet.daemon.engine.space import Space
    from ramet.daemon.host import Daemon

_TIDY_SECONDS = 20.0


class PhotosKind(Kind[PhotosState]):
    shelf: Shelf

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.stirred = Signal()
        """Something changed in who holds what, or in the settings."""
        self.readers = ReaderPool()
        self.importer = Importer(self)
        self.originals = Originals(self)
        self.copies = Copies(self)
        self.evictor = Evictor(self)
        self.exporting = trio.Lock()
        self.previewed: PhotosState | None = None
        self._inbox: Inbox | None = None

    @classmethod
    def settings_for(cls, daemon: Daemon, options: dict[str, Any]) -> dict[str, Any]:
        return checked_settings(options, daemon.home.state_dir)

    @property
    def budget(self) -> int | None:
        return self.space.settings.get("budget")

    @property
    def inbox_path(self) -> str | None:
        path: bytes | None = self.space.settings.get("inbox")
        return os.fsdecode(path) if path else None

    def new_state(self, read_topic: ReadTopic) -> PhotosState:
        return PhotosState()

    def opened(self) -> None:
        self.shelf = Shelf(self.state.media, self.space.blobs)
        self.state.on_media = self._media_changed
        self.copies.recount(None)
        self.note(())

    def preview(self, state: PhotosState | None) -> None:
        self.previewed = state

    @property
    def shown(self) -> PhotosState:
        """What listings read."""
        return self.previewed or self.state

    def require_history(self) -> None:
        if self.space.joining:
            raise RametError(
                f"{self.space.name} is read-only until its history has arrived; "
                "connect another of its devices, or see `ramet status`"
            )

    @contextlib.contextmanager
    def draft(self) -> Iterator[Draft]:
        self.require_history()
        with self.space.commit() as mint:
            yield Draft(self.state, mint)

    def _media_changed(self, items: list[bytes]) -> None:
        self.copies.recount(items)
        self.note(items)

    def note(self, items: Iterable[bytes]) -> None:
        """Look again at what is held of these items."""
        self.shelf.note(items)
        self.stir()

    def stir(self) -> None:
        self.stirred.fire()
        self.space.changed.fire()
        self.space.settled()

    async def shelf_settled(self) -> None:
        while self.shelf.unseen:
            self.note(())
            await trio.lowlevel.checkpoint()

    async def serve(self, daemon: Daemon) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_shelf)
            nursery.start_soon(self._keep_inbox)
            nursery.start_soon(self._tidy)
            nursery.start_soon(self.copies.remotes.follow)
            nursery.start_soon(self.copies.keep_telling, daemon.network)
            nursery.start_soon(self.evictor.run, functools.partial(daemon.network.ask, self.space))

    async def _keep_shelf(self) -> None:
        while True:
            await self.shelf_settled()
            await self.stirred.wait_past(self.stirred.count)

    async def _keep_inbox(self) -> None:
        while True:
            path = self.inbox_path
            self._inbox = Inbox(self, path) if path else None
            async with trio.open_nursery() as nursery:
                if self._inbox:
                    nursery.start_soon(self._inbox.watch)
                while self.inbox_path == path:
                    await self.stirred.wait_past(self.stirred.count)
                nursery.cancel_scope.cancel()

    async def _tidy(self) -> None:
        self.importer.clear_after_crash()
        while True:
            while not self.readers and not self.copies.unsaved:
                await self.stirred.wait_past(self.stirred.count)
            await trio.sleep(_TIDY_SECONDS)
            self.readers.end_idle(_TIDY_SECONDS / 2)
            self.copies.save()

    async def flush(self) -> None:
        while self.inbox_path != (self._inbox and self._inbox.path):  # It has only just been set.
            await trio.sleep(0.01)
        if self._inbox:
            await self._inbox.flush()
        async with self.importer.lock:
            await self.shelf_settled()

    def close(self) -> None:
        self.readers.end_idle()
        with contextlib.suppress(OSError):  # Peers will tell again, and the rest of the space must close.
            self.copies.save()

    def busy(self) -> bool:
        return bool(self.shelf.unseen or self.importer.progress or self.copies.owes_news())

    def status(self) -> dict[str, Any]:
        return status_of(self)

    def problems(self) -> list[str]:
        return self._inbox.problems if self._inbox else []

    async def check(self, repair: bool) -> list[str]:
        return await check(self, repair)

    async def answer(self, device: bytes, question: Any) -> Any:
        match question:
            case ["vouch", list(items)]:
                return await self.evictor.vouch(items)
        return self.copies.answer(device, question)

    def wanted_blobs(self) -> Iterable[BlobRef]:
        return self.shelf.wanted(self.budget)

    def live_blobs(self) -> Iterable[BlobRef]:
        table = self.state.media
        live = (table.records[item] for item in list(table.records) if item not in table.tombstones)
        return (ref for record in live for ref in refs_of(Media.unpack(record)))

    def dead_blobs(self) -> Iterable[BlobRef]:
        table = self.state.media
        return (ref for item in list(table.tombstones.packed) for ref in every_ref(table, item))

    def blob_source(self, ref: BlobRef) -> BlobSource | None:
        return self.space.blobs.source(ref) if self.state.media.is_live(owner_of(ref)) else None

    def blob_sink(self, ref: BlobRef) -> BlobSink | None:
        return self.shelf.sink(ref)

    def blob_arrived(self, ref: BlobRef) -> None:
        self.note([owner_of(ref)])
