"""Finds or makes albums within one commit."""

import hashlib
import itertools
import os
from collections.abc import Iterator, Sequence

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.ops import ID_SIZE, Code
from ramet.daemon.photos.draft import Draft, checked_name
from ramet.daemon.photos.editing.lookup import albums_at

MAX_DEPTH = 64


def _derived_id(*parts: bytes) -> bytes:
    return hashlib.sha256(b"\0".join((b"ramet album", *parts))).digest()[:ID_SIZE]


def _ids_for(parent: bytes | None, name: str) -> Iterator[bytes]:
    return (_derived_id(parent or b"", name.encode(), b"%d" % number) for number in itertools.count())


class AlbumMaker:
    """Derives the ids of imported albums, so that two devices that import offline make the same album."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._collections = collections = draft.state.collections
        self._named: dict[tuple[bytes | None, str], bytes] = {}
        for album, parent in collections.albums.items():
            self._named.setdefault((parent, collections.name(album)), album)
        self._linked: dict[tuple[str, str], bytes] = {}

    def find_or_create(self, names: Sequence[str], parent: bytes | None = None) -> bytes | None:
        """Find or make nested albums by their names, and return the innermost."""
        for name in names[-MAX_DEPTH:]:
            parent = self._named.get((parent, name)) or self._create(self._id_for(parent, name), name, parent)
        return parent

    def follow(self, path: Sequence[tuple[str, str]], revive: bool) -> bytes | None:
        """The same for a sidecar's (name, Apple identifier) pairs, even if the album was renamed or moved.

        Returns None if the user has deleted it. With `revive`, one that has only a name is made again.
        """
        album = None
        for depth, (name, cloud_id) in enumerate(path := path[-MAX_DEPTH:], start=1):
            if cloud_id:
                album = self._find_or_link(cloud_id, "folder" if depth < len(path) else "album", name, album)
            else:
                album = self._named.get((album, name)) or self._made_before(name, album, revive)
            if not album:
                return None
        return album

    def _made_before(self, name: str, parent: bytes | None, revive: bool) -> bytes | None:
        earlier = list(itertools.takewhile(self._collections.knows_album, _ids_for(parent, name)))
        if visible := [album for album in earlier if album in self._collections.albums]:
            return visible[0]
        return self.find_or_create([name], parent) if revive or not earlier else None

    def _id_for(self, parent: bytes | None, name: str) -> bytes:
        return next(album for album in _ids_for(parent, name) if not self._collections.knows_album(album))

    def _find_or_link(self, cloud_id: str, kind: str, name: str, parent: bytes | None) -> bytes | None:
        if linked := self._collections.linked_albums(cloud_id, kind):
            return linked[0] if linked[0] in self._collections.albums else None
        if (kind, cloud_id) not in self._linked:
            album = self._create(_derived_id(kind.encode(), cloud_id.encode()), name, parent)
            self._draft.add(Code.ApplePhotosCollectionLinkAdded, album, cloud_id, kind)
            self._linked[kind, cloud_id] = album
        return self._linked[kind, cloud_id]

    def _create(self, album: bytes, name: str, parent: bytes | None) -> bytes:
        self._draft.add(Code.AlbumCreation, album, name, parent)
        self._named.setdefault((parent, name), album)
        return album

    def make_path(self, path: str) -> bytes:
        """The album at a path that someone typed, made along with any missing parents."""
        names = path.strip("/").split("/")
        if len(names) > MAX_DEPTH:
            raise RametError(f"albums nest at most {MAX_DEPTH} deep; choose a shorter path")
        album = None
        for depth, name in enumerate(names, start=1):
            found = albums_at(self._draft.state, "/".join(names[:depth]))
            album = found[0] if found else self._create(os.urandom(ID_SIZE), checked_name(name), album)
        assert album
        return album
