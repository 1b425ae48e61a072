"""The JSON sidecars that osxphotos writes beside what it exports from Apple Photos.

`--sidecar json` and `--sidecar exiftool` give a list with one map of exiftool's tags, and no identifiers.
A `--sidecar-template` that calls `photo.json()` gives one map that has the asset's and the albums' too.
"""

import os
from typing import Any

from ramet.crdt.format.photos.media import Origin
from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.sidecars.sidecar import AlbumPath, Level, Sidecar, as_list
from ramet.daemon.photos.reading.facts import Facts, as_keywords, long_text, parse_date, place, short_text

_MAX_FOLDERS = 32


def origin_of(name: str, sidecar: Sidecar, is_companion: bool) -> Origin:
    """The resource types are PhotoKit's."""
    edited = os.path.splitext(name)[0].endswith("_edited")
    if formats.is_adjustments(name):
        resource = "adjustmentData"
    elif formats.is_video(name):
        resource = "pairedVideo" if is_companion else "video"
    else:
        resource = "photo"
    if edited and resource != "adjustmentData":
        resource = "fullSize" + resource[0].upper() + resource[1:]
    return Origin(sidecar.asset, sidecar.modified, resource, name)


def from_photo_info(info: dict[str, Any]) -> Sidecar:
    facts = Facts(
        date=parse_date(info.get("date")),
        gps=place(info.get("latitude"), info.get("longitude")),
        title=long_text(info.get("title")),
        description=long_text(info.get("description")),
        keywords=_keywords(info.get("keywords")),
        favorite=info.get("favorite") is True,
    )
    return Sidecar(
        "apple",
        facts,
        asset=short_text(info.get("cloud_guid")) or short_text(info["uuid"]),
        modified=parse_date(info.get("date_modified")),
        is_live=info.get("live_photo") is True,
        albums=_albums(info),
    )


def _albums(info: dict[str, Any]) -> tuple[AlbumPath, ...]:
    albums = [album for album in as_list(info.get("album_info")) if isinstance(album, dict)]
    if not albums and isinstance(folders := info.get("folders"), dict):
        albums = [{"title": title, "folder_names": names} for title, names in folders.items()]
    chains = []
    for album in albums:
        names, ids = as_list(album.get("folder_names")), as_list(album.get("folder_list"))
        pairs = list(zip(names, ids if len(ids) == len(names) else [""] * len(names), strict=True))
        pairs = [*pairs[:_MAX_FOLDERS], (album.get("title"), album.get("uuid"))]
        chains.append(tuple(Level(short_text(name) or "Untitled", short_text(id_)) for name, id_ in pairs))
    return tuple(chains)


def from_tags(grouped: dict[str, Any]) -> Sidecar:
    tags = {key.rpartition(":")[2]: tag for key, tag in grouped.items()}

    def degrees(name: str) -> Any:
        value = tags.get(name)
        return (
            -abs(value) if isinstance(value, int | float) and tags.get(name + "Ref") in ("S", "W") else value
        )

    offset = tags.get("OffsetTimeOriginal")
    facts = Facts(
        date=parse_date(tags.get("DateTimeOriginal"), offset) or parse_date(tags.get("CreationDate")),
        gps=place(degrees("GPSLatitude"), degrees("GPSLongitude")),
        title=long_text(tags.get("Title")),
        description=long_text(tags.get("Description")),
        keywords=_keywords(tags.get("Subject")),
    )
    return Sidecar("apple", facts, modified=parse_date(tags.get("ModifyDate"), offset))


def _keywords(value: Any) -> tuple[str, ...]:
    """exiftool writes a list of one as that one."""
    return as_keywords(as_list(value) or [value])
