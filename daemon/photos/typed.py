"""Dates and places as people type them. Unlike those in files, a bad one is refused."""

import calendar
import re
from collections.abc import Sequence
from datetime import datetime

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.dates import Date

_DAY = 86400
_PERIOD = re.compile(r"(\d{4})(?:-(\d\d?))?", re.ASCII)
_EXIF_DAY = re.compile(r"^(\d{4}):(\d\d):")


def moment(text: str) -> Date:
    """A year, a month or a day stands for its start."""
    try:
        if match := _PERIOD.fullmatch(text):
            return Date.of(datetime(int(match[1]), int(match[2] or 1), 1))
        return Date.of(datetime.fromisoformat(_EXIF_DAY.sub(r"\1-\2-", text.strip())))
    except ValueError:
        raise RametError(
            f"{text[:80]!r} is not a date; write it as 2019-07-14, 2019-07-14T15:30 or 2019-07-14T15:30+02:00"
        ) from None


def period(text: str) -> tuple[int, int]:
    """The first and last second of a year, a month, a day or a moment, as clock readings."""
    first = moment(text).seconds
    if match := _PERIOD.fullmatch(text):
        year = int(match[1])
        days = calendar.monthrange(year, int(match[2]))[1] if match[2] else 365 + calendar.isleap(year)
        return first, first + days * _DAY - 1
    return first, first + _DAY - 1 if len(text.strip()) <= len("2019-07-14") else first


def coordinates(numbers: Sequence[float]) -> list[float]:
    if len(numbers) != 2 or not (abs(numbers[0]) <= 90 and abs(numbers[1]) <= 180):
        raise RametError("a place is a latitude from -90 to 90 and a longitude from -180 to 180, in degrees")
    return [float(number) for number in numbers]
