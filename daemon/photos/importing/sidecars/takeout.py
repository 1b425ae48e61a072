"""The JSON files of Google Takeout: one for each photo, and one for each album."""

import re
from typing import Any

from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.ops import MAX_NAME
from ramet.daemon.photos.importing.sidecars.sidecar import Sidecar, as_list, as_map
from ramet.daemon.photos.reading.facts import Facts, as_keywords, long_text, place, short_text

# Takeout files every photo under its year, and once did under its day. Those folders are no albums.
_YEAR_OR_DAY = re.compile(
    r"(Photos|Fotos|Foto|Foto's) (from|von|de|del|dal|uit) \d{4}|\d{4}-\d\d-\d\d( #\d+)?"
)


def from_photo(info: dict[str, Any]) -> Sidecar:
    """Its `title` is the file's name. `geoData` has the user's corrections, and `geoDataExif` has not."""
    places = (as_map(info.get(key)) for key in ("geoData", "geoDataExif"))
    seconds = str(as_map(info.get("photoTakenTime")).get("timestamp"))
    is_dated = re.fullmatch("-?[1-9][0-9]{0,9}", seconds) is not None
    facts = Facts(
        date=Date.utc(int(seconds)) if is_dated else None,
        is_utc=is_dated,
        gps=next(filter(None, (place(at.get("latitude"), at.get("longitude")) for at in places)), None),
        description=long_text(info.get("description")),
        keywords=as_keywords(
            [*as_list(info.get("tags")), *(as_map(each).get("name") for each in as_list(info.get("people")))]
        ),
        favorite=info.get("favorited") is True,
    )
    asset = f"{seconds} {short_text(info.get('title'))}" if is_dated else ""
    return Sidecar("takeout", facts, asset, is_trashed=info.get("trashed") is True)


def is_photo(info: dict[str, Any]) -> bool:
    return "photoTakenTime" in info or {"title", "creationTime"} <= info.keys()


def album_title(value: Any, has_takeout_photo: bool) -> str | None:
    """Other programs write a metadata.json too, so a title alone is not enough."""
    info = as_map(as_map(value).get("albumData", value))
    if not isinstance(info.get("title"), str) or is_photo(info):
        return None
    if not has_takeout_photo and "timestamp" not in as_map(info.get("date")):
        return None
    title = short_text(info["title"]).strip() or "Untitled"
    return None if _YEAR_OR_DAY.fullmatch(title) else title


def numbered_like(folder: str, title: str) -> str:
    """Albums may share a title. Takeout then numbers their folders, and that keeps them apart here too."""
    number = re.search(r"(?<! )\(\d{1,9}\)$", folder)
    if not number or title.endswith(number[0]):
        return title
    return title[: MAX_NAME - len(number[0])] + number[0]
