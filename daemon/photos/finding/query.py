"""What a list is narrowed to, and the tests that decide it."""

import math
import re
import unicodedata
from typing import NamedTuple

KINDS = ("photo", "video", "live", "raw")
_KM_PER_DEGREE = 111.2
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_ACCENTS = re.compile("[\u0300-\u036f]")

Place = tuple[float, float]


def folded(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))


class Query(NamedTuple):
    """An item must fit all that is given."""

    search: str = ""
    since: int | None = None
    until: int | None = None
    """Clock readings, as in `Date.seconds`. Both ends are included."""
    kind: str | None = None
    camera: str | None = None
    rating: int | None = None
    favorite: bool = False
    near: tuple[float, float, float] | None = None
    """Latitude, longitude and a radius in kilometres."""
    has_place: bool | None = None

    def terms(self) -> list[str]:
        """Words, and phrases in double quotes."""
        return list(dict.fromkeys(phrase or word for phrase, word in _TERM.findall(folded(self.search))))

    def is_only_dates(self) -> bool:
        return self._replace(since=None, until=None) == Query()


def point(place: Place | None) -> tuple[float, float, float]:
    """On a globe of radius 1. With no place, one that is near to nothing."""
    if not place:
        return math.nan, math.nan, math.nan
    north, east = math.radians(place[0]), math.radians(place[1])
    return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)


def chord(km: float) -> float:
    """The straight distance between two points that are `km` apart along the globe."""
    degrees = km / _KM_PER_DEGREE
    return 2 * math.sin(math.radians(degrees) / 2) if degrees < 180 else math.inf
