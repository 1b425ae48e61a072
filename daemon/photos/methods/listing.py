"""The library as plain data, for the control socket."""

from typing import Any

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.collections import Collection, album_key, group_key
from ramet.crdt.format.photos.media import MediaTable
from ramet.crdt.format.photos.record import Media, id_of
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.views import HOME, ORPHANS, TRASH
from ramet.daemon.photos import formats
from ramet.daemon.photos.editing.lookup import find_album, find_group


def view_key(
    state: PhotosState, album: str | None, group: str | None, trash: bool = False, orphans: bool = False
) -> bytes:
    if (album is not None) + (group is not None) + trash + orphans > 1:
        raise RametError("an album, a group, the trash and the orphans are separate lists; ask for one")
    if album is not None:
        return album_key(find_album(state, album))
    if group is not None:
        return group_key(find_group(state, group))
    return TRASH if trash else ORPHANS if orphans else HOME


def summary(state: PhotosState, media: Media) -> dict[str, Any]:
    width, height = media.dimensions or (None, None)
    known = state.media.details(media.id)
    companions = [companion.name for companion in state.media.live_companions(media.id)]
    milliseconds = known.found("milliseconds")
    is_adjustments = formats.is_adjustments(media.name)
    return {
        "id": media.id.hex(),
        "name": state.media.name(media),
        "date": media.date.iso(),
        "type": "video" if formats.is_video(media.name) else "adjustments" if is_adjustments else "photo",
        "size": media.size,
        "width": width,
        "height": height,
        "thumbnail": media.thumbnail is not None,
        "live": bool(known.found("motion")) or any(map(formats.is_video, companions)),
        "raw": any(map(formats.is_raw, (media.name, *companions))),
        "duration": None if milliseconds is None else milliseconds / 1000,
        "rating": known.rating(),
        "favorite": known.is_favorite(),
    }


def _live_video(table: MediaTable, media: Media) -> dict[str, Any] | None:
    """Where `photos.read` finds the moving part: in a companion, or inside the photo's own file."""
    videos = [companion for companion in table.live_companions(media.id) if formats.is_video(companion.name)]
    holder = videos[0] if videos else media
    known = table.details(holder.id)
    if not (span := (0, holder.size) if videos else known.found("motion")):
        return None
    return {"id": holder.id.hex(), "offset": span[0], "size": span[1], "codec": known.found("codec")}


def details(state: PhotosState, media: Media) -> dict[str, Any]:
    collections, known = state.collections, state.media.details(media.id)
    holding = collections.holding.get(media.id, ())
    return {
        **summary(state, media),
        "original_name": media.name,
        "file_name": formats.file_name(state.media.name(media), media.name),
        "title": known.text("title") or None,
        "description": known.text("description") or None,
        "keywords": known.keywords(),
        "camera": known.found("camera"),
        "codec": known.found("codec") if formats.is_video(media.name) else None,
        "live_video": _live_video(state.media, media),
        "mime": formats.mime_type(media.name),
        "content": media.content.hex(),
        "modified": media.modified and media.modified.iso(),
        "gps": media.gps and list(media.gps),
        "trashed": state.media.is_trashed(media.id),
        "properties": known.properties(),
        "albums": sorted(path for album, path in collections.paths().items() if album_key(album) in holding),
        "groups": [group.hex() for group in collections.groups if group_key(group) in holding],
        "companions": [summary(state, companion) for companion in state.media.live_companions(media.id)],
        "origins": [
            {**origin._asdict(), "modified": origin.modified and origin.modified.iso()}
            for origin in state.media.origins(media.id)
        ],
    }


def albums(state: PhotosState) -> list[dict[str, Any]]:
    """Every album, sorted so that each comes after its parent."""
    collections = state.collections
    rows: dict[bytes, dict[str, Any]] = {
        album: {
            "id": album.hex(),
            "name": collections.name(album),
            "path": collections.paths()[album],
            "parent": parent and parent.hex(),
            **_count_and_cover(state, album_key(album), collections.chosen_cover(album)),
            "groups": [],
        }
        for album, parent in collections.albums.items()
    }
    for group, album in collections.groups.items():
        rows[album]["groups"].append({"id": group.hex(), **_count_and_cover(state, group_key(group), None)})
    return sorted(rows.values(), key=lambda row: [(name.casefold(), name) for name in row["path"].split("/")])


def _count_and_cover(state: PhotosState, collection: Collection, chosen: bytes | None) -> dict[str, Any]:
    """The cover is the chosen item if that is visible, or else the newest member."""
    view = state.views[collection]
    if not chosen or HOME not in state.views.places(chosen):
        chosen = next(map(id_of, view), None)
    return {"count": len(view), "cover": chosen and chosen.hex()}
