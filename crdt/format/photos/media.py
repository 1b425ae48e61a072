"""Media items: creations, edits, found facts, trash, tombstones, companions and Apple origins."""

from typing import Any, NamedTuple

from ramet.crdt.clock import Dot
from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.details import KEYWORD, PROPERTY, Details
from ramet.crdt.format.photos.record import Media, Record, dot_of, id_of, media_id
from ramet.crdt.registers import Checksum, Registers

_IN_THE_RECORD = ("date", "place", "dimensions")


class Origin(NamedTuple):
    """One file of one revision of an asset in Apple Photos."""

    asset: str
    modified: Date | None
    resource: str
    file_name: str


class MediaTable:
    """Owns every media item. A deletion is final: later writes to the item are ignored."""

    def __init__(self, checksum: Checksum) -> None:
        self.records: dict[bytes, Record] = {}
        """The winning creation of each item, deleted ones included."""
        self.losers: dict[bytes, tuple[Record, ...]] = {}
        """Each item's other creations. Their thumbnails may differ, and must be deleted with it."""
        self.companions: dict[bytes, tuple[bytes, ...]] = {}
        self.owners: dict[bytes, tuple[bytes, ...]] = {}
        self.tombstones = Registers(checksum, b"tombstone")
        self.edits = Registers(checksum, b"media")
        self._origins = Registers(checksum, b"origin")
        self.found = Registers(checksum, b"found")
        self.added_thumbnails = Registers(checksum, b"thumbnail")
        """Those made after the creation. They outlast a deletion, which must find their blobs."""
        self._amended: dict[bytes, Record] = {}
        """The records that later ops have changed."""
        self._checksum = checksum

    def create(self, dot: Dot, media: Media, companions: tuple[bytes | None, ...]) -> None:
        """The lowest dot wins, but every creation's companions count: one device may have lacked them."""
        for companion in companions:
            if companion and companion != media.id and companion not in self.companions.get(media.id, ()):
                self._link(media.id, companion)
                self._checksum.add(b"companion" + media.id + companion)
        record = (media.blobs_only() if media.id in self.tombstones else media).pack(dot)
        if held := self.records.get(media.id):
            if dot == dot_of(held):
                return
            record, lost = sorted((record, held), key=dot_of)
            loser = Media.unpack(lost).blobs_only().pack(dot_of(lost))
            self.losers[media.id] = tuple(sorted({*self.losers.get(media.id, ()), loser}))
        self._keep(media.id, record)

    def _link(self, owner: bytes, companion: bytes) -> None:
        self.companions[owner] = tuple(sorted((*self.companions.get(owner, ()), companion)))
        self.owners[companion] = tuple(sorted((*self.owners.get(companion, ()), owner)))

    def _keep(self, media: bytes, record: Record) -> None:
        if media in self.records:
            self._checksum.remove(self.records[media])
        self.records[media] = record
        self._checksum.add(record)
        if media in self.edits or media in self.found or media in self.added_thumbnails:
            self._amend(media)

    def _amend(self, item: bytes) -> None:
        self._amended.pop(item, None)
        if created := self.created(item):
            media = self.details(item).as_corrected(created)
            media = media._replace(thumbnail=media.thumbnail or next(iter(self.thumbnails(item)), None))
            if media != created:
                self._amended[item] = media.pack(dot_of(self.records[item]))

    def delete(self, dot: Dot, media: bytes) -> None:
        self.tombstones.write(media, "", dot, None)
        self.edits.drop(media)
        self._origins.drop(media)
        self.found.drop(media)
        self._amended.pop(media, None)
        if record := self.records.get(media):
            self._keep(media, Media.unpack(record).blobs_only().pack(dot_of(record)))

    def rename(self, dot: Dot, media: bytes, name: str | None) -> None:
        self._write(self.edits, media, "name", dot, name)

    def set_property(self, dot: Dot, media: bytes, key: str, value: str) -> None:
        self._write(self.edits, media, PROPERTY + key, dot, value)

    def set_keyword(self, dot: Dot, media: bytes, keyword: str, present: bool) -> None:
        self._write(self.edits, media, KEYWORD + keyword, dot, present)

    def correct(self, dot: Dot, media: bytes, field: str, value: Any) -> None:
        """Set the date or the place. None goes back to what was imported."""
        self._write(self.edits, media, field, dot, value)
        self._amend(media)

    def note_fact(self, dot: Dot, media: bytes, fact: str, value: Any) -> None:
        self._write(self.found, media, fact, dot, value)
        if fact in _IN_THE_RECORD:
            self._amend(media)

    def add_thumbnail(self, dot: Dot, media: bytes, thumbnail: Any) -> None:
        self.added_thumbnails.write(media, dot.hex(), dot, thumbnail)
        self._amend(media)

    def set_trashed(self, dot: Dot, media: bytes, trashed: bool) -> None:
        self._write(self.edits, media, "trashed", dot, trashed)

    def add_origin(self, dot: Dot, media: bytes, *origin: Any) -> None:
        self._write(self._origins, media, dot.hex(), dot, origin)

    def _write(self, registers: Registers, media: bytes, field: str, dot: Dot, value: Any) -> None:
        if media not in self.tombstones:
            registers.write(media, field, dot, value)

    def is_live(self, media: bytes) -> bool:
        """Created and not deleted. What is in the trash is live."""
        return media in self.records and media not in self.tombstones

    def current(self, media: bytes) -> Record:
        """The record with its corrections, or no bytes before its creation."""
        return self._amended.get(media) or self.records.get(media, b"")

    def get(self, media: bytes) -> Media | None:
        return Media.unpack(self.current(media)) if self.is_live(media) else None

    def created(self, media: bytes) -> Media | None:
        """A live item as its creation has it."""
        return Media.unpack(self.records[media]) if self.is_live(media) else None

    def details(self, media: bytes) -> Details:
        return Details(self.edits.entries(media), self.found.entries(media))

    def thumbnails(self, media: bytes) -> list[tuple[bytes, int]]:
        """The added ones, lowest dot first."""
        return [thumbnail for _, thumbnail in self.added_thumbnails.entries(media).values()]

    def id_for(self, content: bytes) -> bytes:
        """The id that these bytes have, or would get from an import."""
        generation = 0
        while media_id(content, generation) in self.tombstones:
            generation += 1
        return media_id(content, generation)

    def name(self, media: Media) -> str:
        name: str | None = self.edits.get(media.id, "name")
        return media.name if name is None else name

    def is_trashed(self, media: bytes) -> bool:
        return bool(self.edits.get(media, "trashed"))

    def properties(self, media: bytes) -> dict[str, str]:
        return self.details(media).properties()

    def origins(self, media: bytes) -> list[Origin]:
        found = (value for _, value in self._origins.entries(media).values())
        return [Origin(asset, modified and Date(*modified), *rest) for asset, modified, *rest in found]

    def by_origin(self) -> dict[Origin, bytes]:
        """Built anew on each call, which may come from another thread."""
        return {origin: media for media in list(self._origins.packed) for origin in self.origins(media)}

    def live_companions(self, media: bytes) -> list[Media]:
        return [found for companion in self.companions.get(media, ()) if (found := self.get(companion))]

    def live_owners(self, companion: bytes) -> list[bytes]:
        return [owner for owner in self.owners.get(companion, ()) if self.is_live(owner)]

    def _registers(self) -> tuple[Registers, ...]:
        return self.tombstones, self.edits, self._origins, self.found, self.added_thumbnails

    def dump(self) -> list[Any]:
        return [
            list(self.records.values()),
            self.losers,
            self.companions,
            [r.packed for r in self._registers()],
            list(self._amended.values()),
        ]

    def load(self, dumped: Any) -> None:
        if len(dumped) == 4:  # Release 0.1.0 had no found facts, added thumbnails or amended records.
            dumped = *dumped[:3], (*dumped[3], {}, {}), ()
        records, self.losers, companions, packed, amended = dumped
        self._amended = {id_of(record): record for record in amended}
        self.records = {id_of(record): record for record in records}
        for owner, linked in companions.items():
            for companion in linked:
                self._link(owner, companion)
        for registers, values in zip(self._registers(), packed, strict=True):
            registers.packed = values
