"""Chooses an item's date from its sidecar, its tags, its name and its file's time."""

import re
import time
from typing import NamedTuple

from ramet.crdt.format.photos.dates import Date
from ramet.daemon.photos.importing.sidecars.sidecar import Sidecar
from ramet.daemon.photos.reading.facts import Facts, parse_date, zone_between

_DAY = 86400
_NAME_SLACK = 120
_IN_NAME = re.compile(
    r"(?<![0-9])(?P<year>19\d\d|20\d\d)(?P<mark>[-_.]?)(?P<month>[01]\d)(?P=mark)(?P<day>[0-3]\d)"
    r"(?:(?:[-_ T]|,? [a-zà]{1,5} )?(?P<hour>\d\d|\d(?=[.:]))"
    r"[-_.:h]?(?P<minute>[0-5]\d)[-_.:m]?(?P<second>[0-5]\d)"
    r"(?:\d{3})?(?:\s?(?P<half>[AP]M))?)?(?![0-9])"
)
_UNSTATED = re.compile(r"(-01){0,2}T00:00:00$")
_HASH = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-[-0-9a-f]{22}|(?=\d*[a-f])[0-9a-f]{20,}", re.I)


class Dated(NamedTuple):
    date: Date
    is_utc: bool = False
    """The moment is known, but not what the local clock read."""

    def gave(self, date: Date) -> bool:
        """Whether `date` may have come from this one."""
        if self.is_utc and date.offset is not None:
            return date.timestamp() == self.date.timestamp()
        return date == self.date


def date_in_name(name: str) -> tuple[Date | None, bool]:
    """As in IMG-20190714-WA0003 or Screenshot 2019-07-14 at 3.30.00 PM. Also whether it has a time."""
    for match in _IN_NAME.finditer(_HASH.sub("", name)):
        year, hour = int(match["year"]), int(match["hour"] or 0)
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"] == "PM")
        clock = f"{hour:02}:{match['minute'] or '00'}:{match['second'] or '00'}"
        date = parse_date(f"{year}-{match['month']}-{match['day']} {clock}")
        # Eight digits alone may be a counter, so they must at least be of the age of digital cameras.
        if date and date.seconds < time.time() + _DAY and (year >= 1995 or match["mark"] or match["hour"]):
            return date, bool(match["hour"])
    return None, False


def dates_of(name: str, modified: Date, own: Facts, sidecar: Sidecar | None) -> list[Dated]:
    """Every date that the file has, the best first."""
    dates = [Dated(modified)]
    if own.date and not own.is_utc and not sidecar:
        return [Dated(own.date), *dates]
    named, has_time = date_in_name(name)
    clocks = [own.date] if own.date and own.date.offset is None else []
    if named and has_time and name.startswith("PXL_"):  # A Pixel names its files in UTC.
        dates.insert(0, Dated(named._replace(offset=0), is_utc=True))
    elif named and has_time:
        dates.insert(0, Dated(named))
        clocks.append(named)
    elif named:
        dates.insert(named.seconds // _DAY == modified.seconds // _DAY, Dated(named))

    def local(utc: Date) -> list[Dated]:
        """A video's header may have the time at which it ended, and its name the start."""
        starts = (utc.seconds - (own.milliseconds or 0) // 1000, utc.seconds)
        zones = [own.date.offset] if own.date and not own.is_utc else []
        for clock in clocks:
            fitting = (zone_between(clock.seconds, start, _NAME_SLACK) for start in starts)
            zones += sorted(fitting, key=lambda zone: (zone or 0) % 60 != 0)
        return [*(Dated(utc.in_zone(zone)) for zone in zones if zone is not None), Dated(utc, is_utc=True)]

    if own.date:
        dates[:0] = local(own.date) if own.is_utc else [Dated(own.date)]
    if sidecar and (told := sidecar.facts.date):
        if sidecar.facts.is_utc:
            dates[:0] = local(told)
        elif sidecar.writer != "other" or not _repeats(told, own.date):
            dates.insert(0, Dated(told))
    return dates


def is_same_moment(clock: Date | None, utc: Date | None) -> bool:
    """In any time zone."""
    return bool(clock and utc and zone_between(clock.seconds, utc.seconds, 1) is not None)


def _repeats(told: Date, own: Date | None) -> bool:
    """Editors copy the file's date into their sidecars, and may drop its offset, time, day or month."""
    return own is not None and own.iso().startswith(_UNSTATED.sub("", told.iso()))
