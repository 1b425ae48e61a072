"""What a list is narrowed to, and the tests that decide it."""

import math
import re
import unicodedata
from collections.abc import Callable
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


def circle(latitude: float, longitude: float, km: float) -> Callable[[Place | None], bool]:
    """A test of whether a place is within `km` of this one, along the globe."""
    degrees = min(km / _KM_PER_DEGREE, 180)
    half = math.pi / 360
    limit, width = math.sin(degrees * half) ** 2, math.cos(2 * half * latitude)

    def contains(place: Place | None) -> bool:
        if not place or abs(north := place[0] - latitude) > degrees:
            return False
        east = math.sin((place[1] - longitude) * half) ** 2 * width * math.cos(2 * half * place[0])
        return math.sin(north * half) ** 2 + east <= limit

    return contains
