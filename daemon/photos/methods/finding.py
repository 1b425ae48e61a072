"""Listing and searching items."""

import re
from typing import Any

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.details import RATINGS
from ramet.crdt.format.photos.record import Media
from ramet.daemon.control.method import Method
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.photos import typed
from ramet.daemon.photos.finding import paging
from ramet.daemon.photos.finding.query import KINDS, Query
from ramet.daemon.photos.methods import listing
from ramet.daemon.photos.methods.arguments import find_library

_DEFAULT_KM = 10.0
_MAX_SEARCH = 1000
_NUMBER = r"\s*([-+]?\d+(?:\.\d+)?)\s*"
_CIRCLE = re.compile(f"{_NUMBER},{_NUMBER}(?:,{_NUMBER}(?:km)?)?", re.ASCII)


async def list_items(
    spaces: Spaces,
    *,
    space: str | None = None,
    album: str | None = None,
    group: str | None = None,
    trash: bool = False,
    orphans: bool = False,
    search: str | None = None,
    since: str | None = None,
    until: str | None = None,
    kind: str | None = None,
    camera: str | None = None,
    rating: int | None = None,
    favorite: bool = False,
    place: str | None = None,
    offset: int = 0,
    limit: int = 200,
    after: str | None = None,
    before: str | None = None,
    at: str | None = None,
    anchor: str | None = None,
    months: bool = False,
) -> dict[str, Any]:
    if kind not in (None, *KINDS):
        raise RametError(f"the kind is one of {', '.join(KINDS)}")
    if rating not in (None, *RATINGS.values()):
        raise RametError("the rating is 1 to 5 for at least so many stars, 0 for none, or -1 for rejected")
    if len(search or "") + len(camera or "") > _MAX_SEARCH:
        raise RametError(f"a search may have {_MAX_SEARCH:,} characters; shorten it")
    first = None if since is None else typed.period(since)[0]
    last = None if until is None else typed.period(until)[1]
    query = Query(search or "", first, last, kind, camera, rating, favorite, *_place_filter(place))
    library = find_library(spaces, space)
    finder = library.finder
    view = await finder.narrow(listing.view_key(finder.state, album, group, trash, orphans), query)
    page = paging.page(finder, view, offset, limit, after, before, at, anchor)
    return {
        "total": len(view),
        "offset": page.offset,
        "items": [listing.summary(finder.state, Media.unpack(record)) for record in page.records],
        "next": page.next,
        "previous": page.previous,
        "preview": library.previewed is not None,
        "version": finder.state.digest()[:8].hex(),
        **({} if page.position is None else {"position": page.position}),
        **({"months": paging.months(view)} if months else {}),
    }


def _place_filter(place: str | None) -> tuple[tuple[float, float, float] | None, bool | None]:
    """`Query.near` and `Query.has_place`."""
    if place in (None, "any", "none"):
        return None, None if place is None else place == "any"
    if not (match := _CIRCLE.fullmatch(place or "")) or (km := float(match[3] or _DEFAULT_KM)) < 0:
        raise RametError("the place is LATITUDE,LONGITUDE[,KM] as in 38.72,-9.14,25, or `any` or `none`")
    latitude, longitude = typed.coordinates([float(match[1]), float(match[2])])
    return (latitude, longitude, km), None


METHODS: dict[str, Method] = {"photos.list": list_items}
