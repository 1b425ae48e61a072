"""Date, place, camera, orientation and Live Photo identifier from EXIF and XMP."""

import contextlib
import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from ramet.crdt.format.photos.dates import Date
from ramet.daemon.photos.reading.facts import Facts, camera_name, parse_date, place, zone_between
from ramet.daemon.photos.reading.xmp import embedded_facts

_APPLE_NOTE = b"Apple iOS\0"
_APPLE_CONTENT_IDENTIFIER = 0x11
_STALE_FIX_SECONDS = 120


class Tags(NamedTuple):
    main: Mapping[int, Any]
    exif: Mapping[int, Any]
    gps: Mapping[int, Any]

    @classmethod
    def of(cls, exif: Image.Exif) -> "Tags":
        return cls(exif, _directory(exif, IFD.Exif), _directory(exif, IFD.GPSInfo))

    @property
    def orientation(self) -> int:
        value = _get(self.main, Base.Orientation)
        return value if type(value) is int else 1


def _directory(exif: Image.Exif, tag: int) -> Mapping[int, Any]:
    with contextlib.suppress(Exception):
        return exif.get_ifd(tag)
    return {}


def _get(directory: Mapping[int, Any], tag: int) -> Any:
    """Pillow parses a tag when it is read, and fails in many ways. One bad tag must not cost the others."""
    with contextlib.suppress(Exception):
        return directory.get(tag)


def parse_tiff(data: bytes) -> Image.Exif:
    exif = Image.Exif()
    with contextlib.suppress(Exception):
        exif.load(data)
    return exif


def read_tags(tags: Tags, xmp: Any, facts: Facts) -> None:
    """Fills in what `facts` still lacks."""

    def date(tag: int, offset: int) -> Date | None:
        return parse_date(_get(tags.exif, tag) or _get(tags.main, tag), _get(tags.exif, offset))

    facts.date = (
        facts.date
        or date(Base.DateTimeOriginal, Base.OffsetTimeOriginal)
        or date(Base.DateTimeDigitized, Base.OffsetTimeDigitized)
    )
    facts.gps = facts.gps or place(
        _degrees(_get(tags.gps, GPS.GPSLatitude), _get(tags.gps, GPS.GPSLatitudeRef)),
        _degrees(_get(tags.gps, GPS.GPSLongitude), _get(tags.gps, GPS.GPSLongitudeRef)),
    )
    facts.live_id = facts.live_id or _live_id(_get(tags.exif, Base.MakerNote))
    facts.camera = facts.camera or camera_name(_get(tags.main, Base.Make), _get(tags.main, Base.Model))
    if xmp:
        facts.fill(embedded_facts(xmp, needs_date=not facts.date))
    facts.date = facts.date or date(Base.DateTime, Base.OffsetTime)
    if facts.gps and facts.date and facts.date.offset is None:
        facts.zone = _zone(facts.date, tags.gps)


def _zone(date: Date, gps: Mapping[int, Any]) -> int | None:
    day, hours = parse_date(_get(gps, GPS.GPSDateStamp)), _degrees(_get(gps, GPS.GPSTimeStamp), "")
    if not day or hours is None or not 0 <= hours < 24:
        return None
    return zone_between(date.seconds, day.seconds + round(hours * 3600), _STALE_FIX_SECONDS)


def _degrees(parts: Any, hemisphere: Any) -> float | None:
    try:
        degrees = sum(float(part) / unit for part, unit in zip(parts, (1, 60, 3600), strict=False))
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    return -degrees if str(hemisphere).startswith(("S", "W")) else degrees


def _live_id(note: Any) -> str | None:
    """Apple's maker note is a big-endian directory at byte 14, with offsets from the note's start."""
    if not isinstance(note, bytes) or not note.startswith(_APPLE_NOTE):
        return None
    entries = note[16 : 16 + 12 * int.from_bytes(note[14:16])]
    for tag, _, length, start in struct.iter_unpack(">HHII", entries[: len(entries) // 12 * 12]):
        if tag == _APPLE_CONTENT_IDENTIFIER:
            return note[start : start + min(length, 200)].rstrip(b"\0").decode(errors="replace") or None
    return None
