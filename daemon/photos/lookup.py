"""From what people type to ids. Any id may be shortened to its first six or more digits."""

import re
from collections.abc import Collection

from ramet.crdt.errors import RametError
from ramet.crdt.photos.ops import ID_SIZE
from ramet.crdt.photos.record import Media
from ramet.crdt.photos.state import PhotosState

_ID = re.compile(f"[0-9a-fA-F]{{6,{2 * ID_SIZE}}}")


def _matching(text: str, ids: Collection[bytes]) -> list[bytes]:
    if not _ID.fullmatch(text):
        return []
    start = bytes.fromhex(text[: len(text) // 2 * 2])
    if len(start) == ID_SIZE:
        return [start] if start in ids else []
    return [id_ for id_ in ids if id_.startswith(start) and id_.hex().startswith(text.lower())]


def _only(found: list[bytes], text: str, what: str, command: str) -> bytes:
    if len(found) > 1:
        raise RametError(f"{text!r} fits {len(found)} {what}s; give a whole id from `ramet photos {command}`")
    if not found:
        raise RametError(f"there is no {what} {text[:80]!r}; see `ramet photos {command}`")
    return found[0]


def find_media(state: PhotosState, text: str) -> Media:
    """A live item, or a companion."""
    found = _only(list(filter(state.media.is_live, _matching(text, state.media.records))), text, "item", "ls")
    return Media.unpack(state.media.records[found])


def find_items(state: PhotosState, texts: list[str]) -> list[bytes]:
    """Live items that are not companions, each once."""
    items = list(dict.fromkeys(find_media(state, text).id for text in texts))
    for item in items:
        if item in state.media.owners:
            raise RametError(f"{item.hex()} is a companion, and follows its photo; name the photo instead")
    return items


def albums_at(state: PhotosState, path: str) -> list[bytes]:
    return [album for album, shown in state.collections.paths().items() if shown in (path, path.strip("/"))]


def find_album(state: PhotosState, text: str) -> bytes:
    """By path, or else by id."""
    return _only(
        albums_at(state, text) or _matching(text, state.collections.albums), text, "album", "album ls"
    )


def find_group(state: PhotosState, text: str) -> bytes:
    return _only(_matching(text, state.collections.groups), text, "group", "group ls")
