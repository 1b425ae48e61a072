"""From what people type to ids. Any id may be shortened to its first six or more digits."""

import re
from collections.abc import Collection

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.ops import ID_SIZE
from ramet.crdt.format.photos.record import Media
from ramet.crdt.format.photos.state import PhotosState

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


def _find_live(state: PhotosState, texts: list[str]) -> list[bytes]:
    """Scans the library only once, however many of the ids are shortened."""
    records = state.media.records
    short = (text for text in texts if len(text) < 2 * ID_SIZE and _ID.fullmatch(text))
    near: dict[bytes, list[bytes]] = {bytes.fromhex(text[:6]): [] for text in short}
    for id_ in records if near else ():
        if id_[:3] in near:
            near[id_[:3]].append(id_)
    by_start = {start.hex(): ids for start, ids in near.items()}
    fitting = (_matching(text, by_start.get(text[:6].lower(), records)) for text in texts)
    live = (list(filter(state.media.is_live, ids)) for ids in fitting)
    return [_only(ids, text, "item", "ls") for ids, text in zip(live, texts, strict=True)]


def find_media(state: PhotosState, text: str) -> Media:
    """A live item, or a companion."""
    return Media.unpack(state.media.current(_find_live(state, [text])[0]))


def find_items(state: PhotosState, texts: list[str]) -> list[bytes]:
    """Live items that are not companions, each once."""
    items = list(dict.fromkeys(_find_live(state, texts)))
    for item in items:
        if item in state.media.owners:
            raise RametError(f"{item.hex()} is a companion, and follows its photo; name the photo instead")
    return items


def albums_at(state: PhotosState, path: str) -> list[bytes]:
    return [album for album, shown in state.collections.paths().items() if shown in (path, path.strip("/"))]


def find_album(state: PhotosState, text: str) -> bytes:
    """Find an album by its path, or else by its id."""
    return _only(
        albums_at(state, text) or _matching(text, state.collections.albums), text, "album", "album ls"
    )


def find_group(state: PhotosState, text: str) -> bytes:
    return _only(_matching(text, state.collections.groups), text, "group", "group ls")
