"""Narrows a view to the items that fit a query."""

import functools
import os
import sys
from typing import NamedTuple

from ramet.crdt.format.photos.collections import album_key
from ramet.crdt.format.photos.record import Media, Record
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.timeline import Timeline
from ramet.daemon.engine.pace import breathe
from ramet.daemon.photos import formats
from ramet.daemon.photos.finding.query import Place, Query, circle, folded

_STEP = 1000


class _Row(NamedTuple):
    text: str
    kinds: str
    camera: str
    rating: int
    favorite: bool
    place: Place | None


@functools.lru_cache(maxsize=256)
def _kinds(ending: str) -> str:
    name = "_." + ending
    return "video" if formats.is_video(name) else "photo raw" if formats.is_raw(name) else "photo"


class _Rows(dict[Record, _Row]):
    """Makes a row when it is first asked for, so a library that nobody searches pays nothing."""

    def __init__(self, state: PhotosState) -> None:
        self._table = state.media

    def __missing__(self, record: Record) -> _Row:
        media = Media.unpack(record)
        details, kinds = self._table.details(media.id), _kinds(media.name.rpartition(".")[2])
        texts = [media.name, details.edited("name") or "", details.text("title"), details.text("description")]
        if media.id in self._table.companions:
            names = [companion.name for companion in self._table.live_companions(media.id)]
            texts += names
            kinds += " live" * any(map(formats.is_video, names)) + " raw" * any(map(formats.is_raw, names))
        self[record] = row = _Row(
            folded("\n".join(texts + details.keywords())),
            sys.intern(kinds + " live") if details.found("motion") else kinds,
            sys.intern(folded(details.found("camera") or "")),
            details.rating(),
            details.is_favorite(),
            media.gps,
        )
        return row


class Finder:
    """Answers queries on one state. It owns what it has unpacked for that, and drops what an op outdates."""

    def __init__(self, state: PhotosState) -> None:
        self.state = state
        self.epoch = os.urandom(4)
        """Tells the cursors of this state from those of an earlier run."""
        self._rows = _Rows(state)
        self._changes = 0
        self._last: tuple[object, Timeline] = None, Timeline()
        state.views.on_change = self._forget

    def _forget(self, records: list[Record]) -> None:
        self._changes += 1
        for record in records:
            self._rows.pop(record, None)

    async def narrow(self, view: Timeline, query: Query) -> Timeline:
        """Use the result before the next await. The last one is kept, since its next page will be wanted."""
        if query == Query():
            return view
        if query.is_only_dates():
            return view.between(query.since, query.until)
        while self._last[0] != (key := (view, query, self._changes)):
            moves = len(self.state.views.moved)
            self._last = key, await self._scan(view.between(query.since, query.until), query)
            if moves == len(self.state.views.moved):  # Otherwise the order is already out of date.
                break
        return self._last[1]

    async def _scan(self, view: Timeline, query: Query) -> Timeline:
        terms = {term: self._in_albums_named(term) for term in query.terms()}
        found = Timeline()
        for start in range(0, len(view), _STEP):
            await breathe()
            found.oldest_first += self._fitting(view.oldest_first[start : start + _STEP], query, terms)
        return found

    def _in_albums_named(self, term: str) -> set[Record]:
        views, paths = self.state.views, self.state.collections.paths()
        albums = (album for album, path in paths.items() if term in folded(path))
        return set().union(*(views[album_key(album)].oldest_first for album in albums))

    def _fitting(self, records: list[Record], query: Query, terms: dict[str, set[Record]]) -> list[Record]:
        rows = self._rows
        for term, in_albums in terms.items():
            records = [each for each in records if term in rows[each].text or each in in_albums]
        if kind := query.kind:
            records = [each for each in records if kind in rows[each].kinds]
        for word in folded(query.camera or "").split():
            records = [each for each in records if word in rows[each].camera]
        if (least := query.rating) is not None:
            ratings = range(least, 6) if least > 0 else (least,)
            records = [each for each in records if rows[each].rating in ratings]
        if query.favorite:
            records = [each for each in records if rows[each].favorite]
        if query.has_place is not None:
            records = [each for each in records if bool(rows[each].place) == query.has_place]
        if query.near:
            contains = circle(*query.near)
            records = [each for each in records if contains(rows[each].place)]
        return records
