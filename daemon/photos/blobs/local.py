"""Which of the library's blobs are on this device, which are wanted, and the removal of deleted ones."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ramet.crdt.format.photos.media import MediaTable
from ramet.crdt.format.photos.record import Media, Record
from ramet.crdt.format.photos.timeline import Timeline
from ramet.daemon.photos.blobs.inventory import Inventory
from ramet.daemon.photos.blobs.refs import every_ref, original_ref, original_role, owner_of, thumbnail_ref
from ramet.storage.blobs.content import BlobRef, BlobSink, OlderVersion

if TYPE_CHECKING:
    from ramet.storage.blobs.store import BlobStore

_SLICE = 50


class _Lacking:
    """Items that lack a blob, by id and in the order of their dates."""

    def __init__(self) -> None:
        self.timeline = Timeline()
        self._records: dict[bytes, Record] = {}

    def __len__(self) -> int:
        return len(self._records)

    def __contains__(self, media: bytes) -> bool:
        return media in self._records

    def set(self, media: bytes, record: Record | None) -> None:
        old = self._records.pop(media, None)
        if record:
            self._records[media] = record
        if old != record:
            self.timeline.update([old] if old else [], [record] if record else [])


class LocalBlobs:
    """Indexes which blobs of one state are on the disk. A replay makes a new state, and a new index.

    Items are checked a slice at a time, so that a large library never blocks the event loop. The counts
    are complete only while `unchecked` is empty.
    """

    def __init__(self, table: MediaTable, blobs: BlobStore) -> None:
        self.held = Inventory()
        """Live items whose original is here."""
        self.held_bytes = 0
        self.lacking_originals = _Lacking()
        self.lacking_thumbnails = _Lacking()
        self.unchecked: list[bytes] = list(table.records)
        self.to_remove: list[BlobRef] = []
        """Blobs of deleted items, which may still be on the disk."""
        self._table = table
        self._blobs = blobs

    @property
    def has_work(self) -> bool:
        return bool(self.unchecked or self.to_remove)

    def recheck(self, items: Iterable[bytes]) -> None:
        """Queue items that changed, or whose blobs did. Up to a slice of them are checked at once."""
        before = len(self.unchecked)
        self.unchecked += items
        self.catch_up(len(self.unchecked) - before)

    def catch_up(self, most: int = _SLICE) -> None:
        for _ in range(min(most, _SLICE, len(self.unchecked))):
            media = self.unchecked.pop()
            if record := self._table.current(media):
                self._check_item(media, record)

    def _check_item(self, item: bytes, record: Record) -> None:
        media, live = Media.unpack(record), self._table.is_live(item)
        if not live:
            self.to_remove += every_ref(self._table, item)
        held = live and self._has(original_ref(media))
        if self.held.set(item, held):
            self.held_bytes += media.size if held else -media.size
        thumbnail = thumbnail_ref(media) if live else None
        self.lacking_originals.set(item, record if live and not held else None)
        self.lacking_thumbnails.set(item, record if thumbnail and not self._has(thumbnail) else None)

    def _has(self, ref: BlobRef) -> bool:
        try:
            return self._blobs.has(ref)
        except OSError:
            return False

    def discard(self, refs: list[BlobRef]) -> None:
        """Call it in a thread: an unlink can wait for another program's sync. `doctor` reports failures."""
        for ref in refs:
            with contextlib.suppress(OSError):
                self._blobs.remove(ref)

    def lacks(self, ref: BlobRef) -> bool:
        item = owner_of(ref)
        return item in (
            self.lacking_originals if ref.role == original_role(item) else self.lacking_thumbnails
        )

    def wanted(self, budget: int | None) -> Iterator[BlobRef]:
        """Every thumbnail, then the newest originals for as long as they fit."""
        for record in self.lacking_thumbnails.timeline:
            if ref := thumbnail_ref(Media.unpack(record)):
                yield ref
        if budget is not None and self.unchecked:
            return  # `held_bytes` is incomplete, so the room left is not known yet.
        room = None if budget is None else budget - self.held_bytes
        for record in self.lacking_originals.timeline:
            media = Media.unpack(record)
            if room is not None and (room := room - media.size) < 0:
                return
            yield original_ref(media)

    def sink(self, ref: BlobRef) -> BlobSink | None:
        is_wanted = self._table.is_live(owner_of(ref)) and not self._has(ref)
        return _GuardedSink(self._table, self._blobs, ref) if is_wanted else None


class _GuardedSink:
    """Leaves nothing of a download whose item is deleted while it runs."""

    older: OlderVersion | None = None

    def __init__(self, table: MediaTable, blobs: BlobStore, ref: BlobRef) -> None:
        self._table = table
        self._blobs = blobs
        self._ref = ref
        self._sink = blobs.sink(ref)

    def _is_deleted(self) -> bool:
        return owner_of(self._ref) in self._table.tombstones

    def resume(self, manifest: bytes) -> int:
        return self._sink.resume(manifest)

    def write(self, chunk: bytes) -> None:
        if not self._is_deleted():
            self._sink.write(chunk)

    def finish(self) -> None:
        if not self._is_deleted():
            self._sink.finish()

    def close(self) -> None:
        self._sink.close()
        if self._is_deleted():
            self._blobs.remove(self._ref)
