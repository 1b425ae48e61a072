"""The library's `State`: sends each op to its table, and keeps the views and the digest in step."""

from collections.abc import Callable, Sequence
from typing import Any

import msgpack

from ramet.crdt.clock import Dot
from ramet.crdt.format.photos.collections import Collections, album_key, group_key
from ramet.crdt.format.photos.fold import fold
from ramet.crdt.format.photos.media import MediaTable
from ramet.crdt.format.photos.ops import Body, Code, describe, is_known, is_well_formed
from ramet.crdt.format.photos.record import Media
from ramet.crdt.format.photos.views import Views
from ramet.crdt.plain import MISSHAPEN
from ramet.crdt.registers import Checksum
from ramet.crdt.state import FIRST_RULES, Op

_DUMP_VERSION = 1
_RESHAPING = {
    Code.AlbumCreation,
    Code.AlbumDeletion,
    Code.AlbumReparent,
    Code.GroupCreation,
    Code.GroupDeletion,
}


class PhotosState:
    """Owns the library's tables and views. The same ops give the same library, in any order.

    Change it only through `apply` and `load`. It holds no picture's bytes.
    """

    def __init__(self) -> None:
        self._checksum = Checksum()
        self.media = MediaTable(self._checksum)
        self.collections = Collections(self._checksum)
        self.views = Views(self.media, self.collections)
        self.on_media: Callable[[list[bytes]], None] | None = None
        """Told by each `apply` which items were created, deleted, made companions or given thumbnails."""

    def understands(self, op: Op) -> bool:
        return op.rules == FIRST_RULES and is_known(op.body)

    def apply(self, ops: Sequence[Op]) -> None:
        changed: list[bytes] = []
        reshaped = False
        for op in ops:
            if is_well_formed(op.body):
                self._apply(op.dot, op.body, changed)
                reshaped = reshaped or op.body[0] in _RESHAPING
        if reshaped:
            self.views.reshape()
        self.views.settle()
        if changed and self.on_media:
            self.on_media(changed)

    def _apply(self, dot: Dot, body: Body, changed: list[bytes]) -> None:
        media, collections, touch = self.media, self.collections, self.views.touch
        code, subject, *fields = body
        match code:
            case Code.MediaCreation:
                aae, live_video = body[8:10]
                for item in filter(None, (subject, aae, live_video)):
                    touch(item)
                    changed.append(item)
                media.create(dot, Media.from_creation(body), (aae, live_video))
            case Code.MediaRename:
                touch(subject)
                media.rename(dot, subject, *fields)
            case Code.MediaPropsUpdate:
                touch(subject)
                media.set_property(dot, subject, *fields)
            case Code.MediaKeywordSet:
                touch(subject)
                media.set_keyword(dot, subject, *fields)
            case Code.MediaDateSet | Code.MediaPlaceSet:
                touch(subject)
                media.correct(dot, subject, "date" if code == Code.MediaDateSet else "place", *fields)
            case Code.MediaFactFound:
                touch(subject)
                media.note_fact(dot, subject, *fields)
            case Code.MediaThumbnailAdded:
                touch(subject)
                media.add_thumbnail(dot, subject, *fields)
                changed.append(subject)
            case Code.MediaTrashSet:
                touch(subject)
                media.set_trashed(dot, subject, *fields)
            case Code.MediaDeletion:
                for item in subject:
                    touch(item)
                    media.delete(dot, item)
                changed += subject
            case Code.ApplePhotosResourceOriginAdded:
                media.add_origin(dot, subject, *fields)
            case Code.ApplePhotosCollectionLinkAdded:
                collections.link(dot, subject, *fields)
            case Code.AlbumCreation:
                collections.create_album(dot, subject, *fields)
            case Code.GroupCreation:
                collections.create_group(dot, subject, *fields)
            case Code.AlbumMediaAdd | Code.GroupMediaAdd:
                touch(fields[0])
                key = album_key if code == Code.AlbumMediaAdd else group_key
                collections.add(dot, key(subject), *fields)
            case Code.AlbumMediaRemove | Code.GroupMediaRemove:
                touch(fields[0])
                key = album_key if code == Code.AlbumMediaRemove else group_key
                collections.remove(key(subject), *fields)
            case Code.AlbumDeletion:
                collections.write(dot, album_key(subject), "deleted", True)
            case Code.GroupDeletion:
                collections.write(dot, group_key(subject), "deleted", True)
            case Code.AlbumRename:
                collections.write(dot, album_key(subject), "name", *fields)
            case Code.AlbumReparent:
                collections.write(dot, album_key(subject), "parent", *fields)
            case Code.AlbumThumbnailSet:
                collections.write(dot, album_key(subject), "cover", *fields)

    def digest(self) -> bytes:
        return self._checksum.digest()

    def dump(self) -> bytes:
        dumped: bytes = msgpack.packb(
            [_DUMP_VERSION, self.digest(), self.media.dump(), self.collections.dump()]
        )
        return dumped

    def load(self, data: bytes) -> None:
        try:
            version, digest, media, collections = msgpack.unpackb(data, use_list=False)
            if version != _DUMP_VERSION:
                raise ValueError(f"the snapshot of the library has version {version!r}")
            self._checksum.load(digest)
            self.media.load(media)
            self.collections.load(collections, self.media.records)
            self.views.build()
        except (*MISSHAPEN, msgpack.UnpackException) as error:
            raise ValueError(f"this is not a snapshot of a library: {error}") from error

    def fold(self, topic: bytes, old: list[Op], recent: list[Op]) -> list[Op]:
        return fold(old)

    def describe(self, op: Op) -> tuple[str, dict[str, Any]]:
        return describe(op.body)
