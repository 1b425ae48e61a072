"""What a sidecar says, whichever program wrote it."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from ramet.crdt.format.photos.dates import Date
from ramet.daemon.photos.reading.facts import Facts


class Level(NamedTuple):
    """One name in the path of an album."""

    name: str
    cloud_id: str = ""
    """Apple's identifier, if the sidecar gives it."""


AlbumPath = tuple[Level, ...]


class Sidecar(NamedTuple):
    writer: Literal["apple", "takeout", "ramet", "other"]
    facts: Facts
    asset: str = ""
    """The same for the files of one item."""
    modified: Date | None = None
    is_live: bool = False
    is_trashed: bool = False
    is_guess: bool = False
    """It counts only if the file's own date is the same."""
    albums: tuple[AlbumPath, ...] = ()
    covers: tuple[AlbumPath, ...] = ()
    """The albums whose cover it is."""
    groups: Mapping[bytes, AlbumPath] = {}
    """The ids of its groups, and the album of each."""
    properties: Mapping[str, str] = {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_map(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
