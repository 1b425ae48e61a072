"""The result of reading a file, and parsers for the values in it. Any value may be nonsense."""

import re
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.ops import MAX_NAME, MAX_VALUE

MAX_DECODED_PIXELS = 64_000_000
_DATE = re.compile(
    r"\s*(\d{4})[-:/.](\d\d)[-:/.](\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d))?(?:[.,]\d+)?)?\s*(Z|[-+]\d\d:?\d\d)?",
    re.ASCII,
)
_OFFSET = re.compile(r"[-+]([01]\d|2[0-3]):?[0-5]\d|Z", re.ASCII)
_SURROGATES = re.compile("[\ud800-\udfff]")
_MAX_KEYWORDS = 256
_QUARTER_HOUR = 900
_ZONES = {*range(-12 * 60, 15 * 60, 60), -570, -270, -210, -150, 210, 270, 330, 345, 390, 510, 525, 570, 630}
_ZONES |= {690, 765, 825}
"""The offsets that clocks have used since cameras had them, in minutes."""


@dataclass
class Facts:
    date: Date | None = None
    gps: tuple[float, float] | None = None
    dimensions: tuple[int, int] | None = None
    live_id: str | None = None
    """Apple puts one identifier in both halves of a Live Photo."""
    picture: bytes | None = None
    """An upright JPEG of the size that was asked for."""
    cut_short: bool = False
    """The file's own structure says that more should follow."""
    is_utc: bool = False
    """`date` is the moment, and says nothing of the local clock."""
    zone: int | None = None
    """The offset that a satellite's time implies, for a date that has none."""
    camera: str = ""
    title: str = ""
    description: str = ""
    keywords: tuple[str, ...] = ()
    rating: int | None = None
    favorite: bool = False
    codec: str = ""
    milliseconds: int | None = None
    motion: tuple[int, int] | None = None
    """The offset and size of a video inside a photo's file."""

    def fill(self, other: "Facts") -> None:
        """Take from `other` what this lacks, and the keywords of both."""
        self.keywords = as_keywords([*self.keywords, *other.keywords])
        if not self.date:
            self.is_utc = other.is_utc
        for field in fields(self):
            if field.name != "is_utc" and (
                (value := getattr(self, field.name)) in (None, "") or value is False
            ):
                setattr(self, field.name, getattr(other, field.name))


def as_text(name: str) -> str:
    """Ops hold UTF-8, and file names and JSON need not be."""
    return _SURROGATES.sub("\ufffd", name)


def short_text(value: Any) -> str:
    return long_text(value)[:MAX_NAME]


def long_text(value: Any) -> str:
    return as_text(value[:MAX_VALUE]) if isinstance(value, str) else ""


def as_keywords(values: list[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (short_text(value).strip() for value in values))))[:_MAX_KEYWORDS]


def camera_name(make: Any, model: Any) -> str:
    """Many models repeat the make, as in NIKON CORPORATION and NIKON D70."""
    make, model = (short_text(text).partition("\0")[0].strip() for text in (make, model))
    return (
        model
        if model.lower().startswith(make.lower().partition(" ")[0])
        else f"{make} {model}".strip()[:MAX_NAME]
    )


def zone_between(clock: int, utc: int, slack: int) -> int | None:
    """The offset in minutes that makes these one moment, give or take `slack` seconds."""
    quarters = round((clock - utc) / _QUARTER_HOUR)
    fits = abs(clock - utc - quarters * _QUARTER_HOUR) <= slack and quarters * 15 in _ZONES
    return quarters * 15 if fits else None


def parse_date(text: Any, offset: Any = None) -> Date | None:
    """EXIF's form or ISO 8601. A bad offset costs only the offset."""
    if not isinstance(text, str) or not (match := _DATE.match(text)):
        return None
    year, month, day, hour, minute, second, zone = match.groups("")
    zone = zone or (offset.strip("\0 ") if isinstance(offset, str) else "")
    clock = f"{year}-{month}-{day}T{hour or '00'}:{minute or '00'}:{second or '00'}"
    try:
        return Date.of(datetime.fromisoformat(clock + (zone if _OFFSET.fullmatch(zone) else "")))
    except ValueError:
        return None


def place(latitude: Any, longitude: Any) -> tuple[float, float] | None:
    """Cameras without a fix write 0, 0."""
    if type(latitude) not in (int, float) or type(longitude) not in (int, float):
        return None
    if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
        return float(latitude), float(longitude)
    return None
