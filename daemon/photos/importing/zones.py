"""Finds the local time of items that are dated only in UTC, so that they sort among that day's photos."""

import time
from bisect import bisect_left

from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.ops import Code
from ramet.crdt.format.photos.record import Media
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.views import HOME
from ramet.daemon.photos import formats
from ramet.daemon.photos.draft import Draft

_DAY = 86400
_NEAR_HOME = 150
"""How many minutes a time zone may differ from the sun's time."""


class Zones:
    """Serves one import, and runs after it, when the photos around each item are in. It keeps the moment."""

    def __init__(self) -> None:
        self.wanted: dict[bytes, int] = {}
        """Items, and their moments."""
        self._hints: dict[int, list[tuple[int, int]]] = {}
        self._days: dict[int, tuple[list[tuple[int, int]], bool]] = {}

    def hint(self, date: Date) -> None:
        """Note a zone that a photo's tags imply, and that its date does not have."""
        self._hints.setdefault(date.seconds // _DAY, []).append((date.timestamp(), date.offset or 0))

    def write(self, draft: Draft, items: list[bytes]) -> int:
        table = draft.state.media
        for item in items:
            if not (created := table.created(item)):
                continue
            media = table.details(item).as_found(created)
            if media.date.offset is not None and media.date.timestamp() == self.wanted[item]:
                zone = self._zone(draft.state, media)
                if zone is not None and zone != media.date.offset:
                    draft.add(Code.MediaFactFound, item, "date", list(media.date.in_zone(zone)))
        return len(items)

    def _zone(self, state: PhotosState, media: Media) -> int | None:
        """That of the nearest photo within a day. Otherwise this machine's, unless the place is far away."""
        moment = media.date.timestamp()
        home = time.localtime(moment).tm_gmtoff // 60
        if media.date.offset not in (0, home):
            return None  # An earlier import found it.
        days = [self._day(state, moment // _DAY + step) for step in (-1, 0, 1)]
        near = []
        for zones, _ in days:
            at = bisect_left(zones, (moment,))
            near += [(abs(when - moment), zone) for when, zone in zones[max(0, at - 1) : at + 1]]
        if near and min(near)[0] <= _DAY:
            return min(near)[1]
        if not media.gps or abs(media.gps[1] * 4 - home) <= _NEAR_HOME:
            return home
        return round(media.gps[1] / 15) * 60 if any(has_photos for _, has_photos in days) else None

    def _day(self, state: PhotosState, day: int) -> tuple[list[tuple[int, int]], bool]:
        """The moments and zones of a day's items that know theirs, and whether any other has a date."""
        if day not in self._days:
            records = state.views[HOME].between(day * _DAY, (day + 1) * _DAY - 1).oldest_first
            dates = [
                media.date
                for media in map(Media.unpack, records)
                if media.id not in self.wanted
                and media.date != media.modified
                and not (media.date.offset == 0 and formats.is_video(media.name))
            ]
            zones = [(date.timestamp(), date.offset) for date in dates if date.offset is not None]
            self._days[day] = sorted(zones + self._hints.get(day, [])), bool(dates)
        return self._days[day]
