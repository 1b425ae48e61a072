"""Narrows a view to the items that fit a query."""

import math
import os
from collections.abc import Callable, Iterable
from itertools import compress, repeat
from operator import and_, contains, or_

from ramet.crdt.format.photos.collections import album_key
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.format.photos.timeline import Timeline
from ramet.daemon.engine.pace import breathe
from ramet.daemon.photos.finding.index import Index
from ramet.daemon.photos.finding.query import Query, chord, folded, point
from ramet.daemon.photos.finding.rows import Block, Traits


class Finder:
    """Answers queries on one state, from its index. It owns the last result."""

    def __init__(self, state: PhotosState, index: Index) -> None:
        self.state = state
        self.index = index
        self.epoch = os.urandom(4)
        """Tells the cursors of this state from those of an earlier run."""
        self._last: tuple[object, Timeline] = None, Timeline()

    async def narrow(self, view: bytes, query: Query) -> Timeline:
        """Use the result before the next await. The last one is kept, since its next page will be wanted."""
        if query == Query():
            return self.state.views[view]
        if query.is_only_dates():
            return self.state.views[view].between(query.since, query.until)
        while self._last[0] != (view, query, self.index.changes):
            await self.index.catch_up()
            key, moves = (view, query, self.index.changes), len(self.state.views.moved)
            self._last = key, await self._scan(view, query)
            if moves == len(self.state.views.moved):  # Otherwise the order is already out of date.
                break
        return self._last[1]

    async def _scan(self, view: bytes, query: Query) -> Timeline:
        fits, found = self._test(view, query), Timeline()
        for block in list(self.index.blocks):
            await breathe()
            found.oldest_first += compress(block.records, fits(block))
        return found.between(query.since, query.until)

    def _test(self, view: bytes, query: Query) -> Callable[[Block], Iterable[bool]]:
        """Which rows of a block fit, apart from their dates. No Python code runs for each row."""
        in_view = [view in filing.views for filing in self.index.filings.by_value]
        camera = folded(query.camera or "").split()
        with_traits = [_has_traits(traits, query, camera) for traits in self.index.traits.by_value]
        by_traits = not all(with_traits)
        terms = {term: self._in_albums_named(term) for term in query.terms()}

        def fits(block: Block) -> Iterable[bool]:
            mask: Iterable[bool] = map(in_view.__getitem__, block.filings)
            if by_traits:
                mask = map(and_, mask, map(with_traits.__getitem__, block.traits))
            if query.near:
                points, centre = zip(block.x, block.y, block.z, strict=True), point(query.near[:2])
                distances = map(math.dist, points, repeat(centre))
                mask = map(and_, mask, map(chord(query.near[2]).__ge__, distances))
            texts = block.texts() if terms else []
            for term, in_albums in terms.items():
                has_term = map(contains, texts, repeat(term))
                if in_albums:
                    has_term = map(or_, has_term, map(in_albums.__getitem__, block.filings))
                if not any(kept := list(map(and_, mask, has_term))):
                    return ()
                mask = kept
            return mask

        return fits

    def _in_albums_named(self, term: str) -> list[bool] | None:
        """For each filing, whether the term is in the path of one of its albums. None if it is in no path."""
        paths = self.state.collections.paths()
        albums = {album_key(album) for album, path in paths.items() if term in folded(path)}
        if not albums:
            return None
        return [not albums.isdisjoint(filing.collections) for filing in self.index.filings.by_value]


def _has_traits(traits: Traits, query: Query, camera: list[str]) -> bool:
    least = query.rating
    return (
        (query.kind or "") in traits.kinds
        and (least is None or (traits.rating >= least if least > 0 else traits.rating == least))
        and (traits.favorite or not query.favorite)
        and query.has_place in (None, traits.has_place)
        and all(word in traits.camera for word in camera)
    )
