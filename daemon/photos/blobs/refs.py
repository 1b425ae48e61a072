"""The blobs of an item.

The role names the item, so no two items share a blob: deleting one never needs a count of references, and
a late tombstone cannot take the bytes of a photo that was imported again.
"""

from collections.abc import Iterable, Iterator

from ramet.crdt.format.photos.media import MediaTable
from ramet.crdt.format.photos.record import Media
from ramet.storage.blobs.content import BlobRef


def original_role(media: bytes) -> str:
    return f"original {media.hex()}"


def thumbnail_role(media: bytes) -> str:
    return f"thumbnail {media.hex()}"


def original_ref(media: Media) -> BlobRef:
    return BlobRef(media.content, media.size, original_role(media.id))


def thumbnail_ref(media: Media) -> BlobRef | None:
    return BlobRef(*media.thumbnail, thumbnail_role(media.id)) if media.thumbnail else None


def refs_of(media: Media) -> list[BlobRef]:
    thumbnail = thumbnail_ref(media)
    return [thumbnail, original_ref(media)] if thumbnail else [original_ref(media)]


def owner_of(ref: BlobRef) -> bytes:
    """The id of the item, or no bytes if the role is not a library's."""
    try:
        return bytes.fromhex(ref.role.partition(" ")[2])
    except ValueError:
        return b""


def every_ref(table: MediaTable, media: bytes) -> Iterator[BlobRef]:
    """The blobs of each creation of an item, whether it won or not, and its added thumbnails."""
    records = (table.records[media], *table.losers.get(media, ())) if media in table.records else ()
    added = (BlobRef(*thumbnail, thumbnail_role(media)) for thumbnail in table.thumbnails(media))
    return iter(
        dict.fromkeys([*(ref for record in records for ref in refs_of(Media.unpack(record))), *added])
    )


def live_refs(table: MediaTable, items: Iterable[bytes]) -> Iterator[BlobRef]:
    return (ref for item in items if (media := table.get(item)) for ref in refs_of(media))


def dead_refs(table: MediaTable, items: Iterable[bytes]) -> Iterator[BlobRef]:
    return (ref for item in items if item in table.tombstones for ref in every_ref(table, item))
