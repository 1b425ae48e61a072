"""What a MediaCreation fixes for good, packed into one bytes object that sorts by date."""

import hashlib
import struct
from typing import NamedTuple, Self, TypeAlias

import msgpack

from ramet.crdt.clock import Dot
from ramet.crdt.format.photos.dates import EARLIEST, Date
from ramet.crdt.format.photos.ops import ID_SIZE, Body, Code, body

Record: TypeAlias = bytes
"""Date, id and dot at fixed places, then the other fields. Views share the table's one object."""

_HEAD = struct.Struct(">Q16s24s")
SORT_KEY_SIZE = 8 + ID_SIZE


def media_id(content: bytes, generation: int) -> bytes:
    """The id for some bytes, equal on all devices. A re-import after a deletion takes the next generation."""
    return hashlib.sha256(b"ramet media\0" + content + generation.to_bytes(4)).digest()[:ID_SIZE]


def id_of(record: Record) -> bytes:
    return record[8:SORT_KEY_SIZE]


def seconds_of(record: Record) -> int:
    return int.from_bytes(record[:8]) + EARLIEST


def dot_of(record: Record) -> Dot:
    return record[SORT_KEY_SIZE : _HEAD.size]


class Media(NamedTuple):
    id: bytes
    name: str
    date: Date
    size: int
    content: bytes
    modified: Date | None = None
    gps: tuple[float, float] | None = None
    thumbnail: tuple[bytes, int] | None = None
    """The hash and size of its blob."""
    dimensions: tuple[int, int] | None = None
    """Width and height when upright."""

    @classmethod
    def from_creation(cls, creation: Body) -> Self:
        _, media, name, date, size, content, modified, gps, _, _, thumbnail, dimensions = creation
        return cls(
            media,
            name,
            Date(*date),
            size,
            content,
            modified and Date(*modified),
            gps and tuple(gps),
            thumbnail and tuple(thumbnail),
            dimensions and tuple(dimensions),
        )

    def creation(self, aae: bytes | None = None, live_video: bytes | None = None) -> Body:
        fields = (*self[:7], aae, live_video, *self[7:])
        return body(Code.MediaCreation, *(list(f) if isinstance(f, tuple) else f for f in fields))

    @classmethod
    def unpack(cls, record: Record) -> Self:
        name, offset, size, content, modified, *rest = msgpack.unpackb(record[_HEAD.size :], use_list=False)
        date = Date(seconds_of(record), offset)
        return cls(id_of(record), name, date, size, content, modified and Date(*modified), *rest)

    def pack(self, dot: Dot) -> Record:
        rest: bytes = msgpack.packb((self.name, self.date.offset, *self[3:]))
        return _HEAD.pack(self.date.seconds - EARLIEST, self.id, dot) + rest

    def blobs_only(self) -> "Media":
        """All that is kept of a deleted item: enough to find its blobs and remove them."""
        return Media(self.id, "", Date(0, None), self.size, self.content, thumbnail=self.thumbnail)
