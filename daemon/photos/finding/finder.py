"""Narrows a view to the items that fit a query.

There is no index to build or load. Names and places are read straight from the records.
Each other detail comes from a column that holds only the items that have it.
"""

import os
from collections.abc import Callable
from functools import cache, lru_cache, partial, reduce
from itertools import compress
from typing import Any

from ramet.crdt.format.photos.collections import album_key
from ramet.crdt.format.photos.details import RATINGS
from ramet.crdt.format.photos.record import Record, among, id_of, names_of, places_of
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.timeline import Timeline
from ramet.daemon.engine.pace import breathe
from ramet.daemon.photos import formats
from ramet.daemon.photos.finding.columns import STEP, Column
from ramet.daemon.photos.finding.query import Query, circle, folded

_Filter = Callable[[list[Record]], list[Record]]


@lru_cache(maxsize=256)
def _kinds(ending: str) -> str:
    name = "_." + ending
    return "video" if formats.is_video(name) else "photo raw" if formats.is_raw(name) else "photo"


def _of_kind(kind: str, records: list[Record]) -> list[Record]:
    """By their own files alone."""
    return list(compress(records, [kind in _kinds(name.rpartition(".")[2]) for name in names_of(records)]))


def _with_terms(terms: dict[str, set[bytes]]) -> _Filter:
    """Each term comes with the items that have it somewhere other than in their file's name."""

    @cache
    def with_all(some: tuple[str, ...]) -> set[bytes]:
        return reduce(set.intersection, sorted(map(terms.__getitem__, some), key=len))

    def keep(records: list[Record]) -> list[Record]:
        names = names_of(records)
        joined = folded("\n".join(names))
        if named := [term for term in terms if term in joined]:
            names = joined.split("\n") if joined.count("\n") < len(names) else list(map(folded, names))
        for term in named:
            if not all(fits := [term in name for name in names]):
                fits = [
                    fit or id_of(record) in terms[term] for fit, record in zip(fits, records, strict=True)
                ]
                names, records = list(compress(names, fits)), list(compress(records, fits))
        others = tuple(term for term in terms if term not in named)
        return among(records, with_all(others)) if others else records

    return keep


class Finder:
    """Answers queries on one state. It owns what it has unpacked for that, and drops what an op outdates."""

    def __init__(self, state: PhotosState) -> None:
        self.state = state
        self.epoch = os.urandom(4)
        """Tells the cursors of this state from those of an earlier run."""
        self._columns: dict[str, Column] = {}
        self._changes = 0
        self._last: tuple[object, Timeline] = None, Timeline()
        state.views.on_change = self._forget

    def _forget(self, items: list[bytes]) -> None:
        self._changes += 1
        for column in self._columns.values():
            column.forget(items)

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
        filters, found = await self._filters(query), Timeline()
        for start in range(0, len(view), STEP):
            await breathe()
            records = view.oldest_first[start : start + STEP]
            for keep in filters:
                records = keep(records)
            found.oldest_first += records
        return found

    async def _filters(self, query: Query) -> list[_Filter]:
        """The quickest first."""
        filters: list[_Filter] = []
        if query.favorite:
            filters.append(partial(among, ids=await self._where("favorite", "true".__eq__)))
        if query.rating is not None:
            filters.append(await self._rating_filter(query.rating))
        if words := folded(query.camera or "").split():
            cameras = await self._where(
                "camera", lambda camera: all(word in folded(camera) for word in words)
            )
            filters.append(partial(among, ids=cameras))
        if query.kind:
            filters.append(await self._kind_filter(query.kind))
        if terms := {term: await self._mentioning(term) for term in query.terms()}:
            filters.append(_with_terms(terms))
        if query.near or query.has_place is not None:
            fits = circle(*query.near) if query.near else lambda place: bool(place) == query.has_place
            filters.append(lambda records: list(compress(records, map(fits, places_of(records)))))
        return filters

    async def _rating_filter(self, least: int) -> _Filter:
        if not least:
            rated = await self._where("rating", lambda text: bool(RATINGS.get(text)))
            return lambda records: [record for record in records if id_of(record) not in rated]
        wanted = range(least, 6) if least > 0 else (least,)
        ids = await self._where("rating", lambda text: RATINGS.get(text) in wanted)
        return partial(among, ids=ids)

    async def _kind_filter(self, kind: str) -> _Filter:
        if kind == "live":
            with_video = await self._with_companion(partial(_of_kind, "video"))
            return partial(among, ids=with_video | await self._where("motion", bool))
        if kind == "raw" and (paired := await self._with_companion(partial(_of_kind, kind))):
            return lambda records: sorted({*_of_kind(kind, records), *among(records, paired)})
        return partial(_of_kind, kind)

    async def _mentioning(self, term: str) -> set[bytes]:
        """The items with the term in a text, in a companion's name or in an album's path."""
        ids = {item for item, text in (await self._values("text")).items() if term in text}
        ids |= await self._with_companion(_with_terms({term: set()}))
        collections = self.state.collections
        for album, path in collections.paths().items():
            if term in folded(path):
                ids.update(collections.members.get(album_key(album), ()))
        return ids

    async def _where(self, detail: str, fits: Callable[[Any], bool]) -> set[bytes]:
        values = await self._values(detail)
        fitting = set(filter(fits, set(values.values())))
        return {item for item, value in values.items() if value in fitting} if fitting else set()

    async def _values(self, detail: str) -> dict[bytes, Any]:
        if detail not in self._columns:
            self._columns[detail] = Column(self.state.media, detail)
        return await self._columns[detail].values()

    async def _with_companion(self, keep: _Filter) -> set[bytes]:
        """The items with a companion that the filter keeps. A deleted one has no name to match."""
        table, found = self.state.media, set[bytes]()
        companions = list(table.owners)
        for start in range(0, len(companions), STEP):
            await breathe()
            records = list(filter(None, map(table.records.get, companions[start : start + STEP])))
            for record in keep(records):
                found.update(table.owners[id_of(record)])
        return found
