"""XMP sidecars, with what ramet's own export adds to them, and its list of albums."""

import contextlib
import json
import math
import re
from typing import Any

from ramet.crdt.format.photos.ops import ID_SIZE
from ramet.daemon.photos.draft import MAX_PROPERTIES
from ramet.daemon.photos.editing.albums import MAX_DEPTH
from ramet.daemon.photos.importing.sidecars.sidecar import AlbumPath, Level, Sidecar, as_list, as_map
from ramet.daemon.photos.reading import xmp
from ramet.daemon.photos.reading.facts import long_text, place, short_text

_ID = re.compile(f"[0-9a-f]{{{2 * ID_SIZE}}}")


def from_xmp(values: xmp.Values) -> Sidecar:
    facts, item = xmp.facts_in(values), {}
    facts.motion = None
    with contextlib.suppress(KeyError, ValueError, RecursionError):
        item = as_map(json.loads(values["ramet:Item"][0]))
    if not item:
        return Sidecar("other", facts)
    # XMP's degrees and minutes round the place. If they differ by more, another program has moved it.
    exact = place(*(*as_list(item.get("place")), None, None)[:2])
    if exact and facts.gps and math.dist(exact, facts.gps) < 1e-6:
        facts.gps = exact
    listed = list(as_map(item.get("properties")).items())[:MAX_PROPERTIES]
    properties = {short_text(key): long_text(value) for key, value in listed}
    facts.favorite = item.get("favorite") is True
    groups = {id_: path for id_, path in as_map(item.get("groups")).items() if _ID.fullmatch(id_)}
    return Sidecar(
        "ramet",
        facts,
        short_text(item.get("id")),
        albums=_paths(item.get("albums")),
        covers=_paths(item.get("covers")),
        groups=dict(zip(map(bytes.fromhex, groups), _paths(list(groups.values())), strict=True)),
        properties=properties,
    )


def listed_albums(value: Any) -> tuple[AlbumPath, ...]:
    """This brings in the empty albums, which no photo's sidecar names."""
    return _paths([as_map(album).get("path") for album in as_list(as_map(value).get("ramet_albums"))])


def _paths(paths: Any) -> tuple[AlbumPath, ...]:
    return tuple(
        tuple(Level(short_text(name) or "Untitled") for name in as_list(path)[:MAX_DEPTH])
        for path in as_list(paths)
    )
