"""What a query can ask about an item, and blocks that hold this for many items, column by column.

Blocks are stored. Raise `LAYOUT` whenever a row would be read differently from the same item.
"""

from array import array
from bisect import bisect_left
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Any, Generic, NamedTuple, Self, TypeVar

from ramet.crdt.format.photos.collections import Collection
from ramet.crdt.format.photos.record import SORT_KEY_SIZE, Media, Record, id_of
from ramet.crdt.format.photos.state import PhotosState
from ramet.daemon.photos import formats
from ramet.daemon.photos.finding.query import folded, point

LAYOUT = 1
_ROWS = 128
_END = "\0"
_NUMBER_TYPES = "IIddd"

T = TypeVar("T", bound=Hashable)


class Filing(NamedTuple):
    views: tuple[bytes, ...]
    collections: tuple[Collection, ...]
    """An item in the trash is still in its albums, though their views do not list it."""


class Traits(NamedTuple):
    kinds: str
    camera: str
    rating: int
    favorite: bool
    has_place: bool


class Codes(Generic[T]):
    """Numbers the values that many items share, so that a query tests each value once."""

    def __init__(self, values: Iterable[T] = ()) -> None:
        self.by_value = {value: code for code, value in enumerate(values)}

    def code(self, value: T) -> int:
        return self.by_value.setdefault(value, len(self.by_value))


class Row(NamedTuple):
    record: Record
    text: str
    filing: int
    traits: int
    x: float
    y: float
    z: float


@lru_cache(maxsize=256)
def _kinds(ending: str) -> str:
    name = "_." + ending
    return "video" if formats.is_video(name) else "photo raw" if formats.is_raw(name) else "photo"


def read_row(state: PhotosState, key: bytes, filings: Codes[Filing], traits: Codes[Traits]) -> Row | None:
    """None if no view lists an item with this sort key."""
    item, table = id_of(key), state.media
    record, views = table.current(item), state.views.places(item)
    if not views or not record.startswith(key):
        return None
    media, details = Media.unpack(record), table.details(item)
    companions = [companion.name for companion in table.live_companions(item)]
    kinds = _kinds(media.name.rpartition(".")[2])
    if any(map(formats.is_raw, companions)):
        kinds += " raw"
    if details.found("motion") or any(map(formats.is_video, companions)):
        kinds += " live"
    texts = media.name, details.edited("name"), details.text("title"), details.text("description")
    text = "\n".join(filter(None, (*texts, *details.keywords(), *companions)))
    camera = folded(details.found("camera") or "")
    return Row(
        record,
        folded(text).replace(_END, "\n"),
        filings.code(Filing(views, state.collections.holding.get(item, ()))),
        traits.code(Traits(kinds, camera, details.rating(), details.is_favorite(), bool(media.gps))),
        *point(media.gps),
    )


class Block(NamedTuple):
    """Rows in date order. It never changes, so a query may read it while the library does."""

    records: list[Record]
    text: bytes
    filings: "array[int]"
    traits: "array[int]"
    x: "array[float]"
    y: "array[float]"
    z: "array[float]"

    @classmethod
    def load(cls, records: list[Record], text: bytes, *numbers: bytes) -> Self:
        columns: list[Any] = [array(code, data) for code, data in zip(_NUMBER_TYPES, numbers, strict=True)]
        return cls(records, text, *columns)

    def dump(self) -> list[Any]:
        """Without the records, which the state has."""
        return [len(self.records), self.text, *(column.tobytes() for column in self[2:])]

    def texts(self) -> list[str]:
        return self.text.decode().split(_END) if self.records else []

    def with_rows(self, rows: dict[bytes, Row | None]) -> list["Block"]:
        """The blocks that replace this one when the rows at these sort keys are set or removed."""
        columns: list[Any] = [self.records[:], self.texts(), *(column[:] for column in self[2:])]
        records = columns[0]
        for key, row in rows.items():
            at = bisect_left(records, key)
            if at < len(records) and records[at][:SORT_KEY_SIZE] == key:
                for column in columns:
                    del column[at]
            if row:
                for column, value in zip(columns, row, strict=True):
                    column.insert(at, value)
        size = _ROWS if len(records) > 2 * _ROWS else 2 * _ROWS
        parts = ([column[at : at + size] for column in columns] for at in range(0, len(records), size))
        return [Block(some, _END.join(texts).encode(), *numbers) for some, texts, *numbers in parts]


EMPTY = Block.load([], b"", *(b"" for _ in _NUMBER_TYPES))
