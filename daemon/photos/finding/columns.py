"""One detail of all items, unpacked when a query first needs it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ramet.crdt.format.photos.details import PROPERTY, Details
from ramet.crdt.format.photos.media import MediaTable
from ramet.daemon.engine.pace import breathe
from ramet.daemon.photos.finding.query import folded

STEP = 500
_EMPTY = b"", ""


class _Detail(NamedTuple):
    facts: tuple[str, ...]
    """The found facts that it is made of."""
    edits: str | None
    """Part of the name of each edit that changes it. None if there are no such edits."""
    read: Callable[[MediaTable, list[bytes]], Iterable[Any]]


def _texts(table: MediaTable, items: list[bytes]) -> Iterable[str]:
    """All that a search looks through, apart from the file's name and the albums."""
    for edits, found in zip(table.edits.entries_of(items), table.found.entries_of(items), strict=True):
        if edits:
            details = Details(edits, found)
            name = details.edited("name") or ""
            texts = [name, details.text("title"), details.text("description"), *details.keywords()]
        else:  # The same, in a third of the time.
            texts = [found.get("title", _EMPTY)[1], found.get("description", _EMPTY)[1]]
            texts += found.get("keywords", _EMPTY)[1]
        yield folded("\n".join(texts).strip())


def _property(key: str) -> _Detail:
    def read(table: MediaTable, items: list[bytes]) -> Iterable[str | None]:
        edited, found = table.edits.get_texts(items, PROPERTY + key), table.found.get_texts(items, key)
        return (old if new is None else new for new, old in zip(edited, found, strict=True))

    return _Detail((key,), PROPERTY + key, read)


_DETAILS = {
    "text": _Detail(("title", "description", "keywords"), "", _texts),
    "camera": _Detail(("camera",), None, lambda table, items: table.found.get_texts(items, "camera")),
    "motion": _Detail(
        ("motion",), None, lambda table, items: (bool(table.found.get(i, "motion")) for i in items)
    ),
    "rating": _property("rating"),
    "favorite": _property("favorite"),
}


class Column:
    """Owns one detail of the items that have it. A library that nobody searches pays nothing for it."""

    def __init__(self, table: MediaTable, detail: str) -> None:
        self._table = table
        self._detail = _DETAILS[detail]
        self._values: dict[bytes, Any] = {}
        self._unread: list[bytes] | None = None
        """The items whose values are missing or out of date. None stands for all."""

    def forget(self, items: list[bytes]) -> None:
        if self._unread is not None:
            self._unread += items
            if len(self._unread) > 2 * len(self._table.records):
                self._unread = None

    async def values(self) -> dict[bytes, Any]:
        """By item. Items with equal values mostly share one object."""
        while self._unread != []:
            self._read_some()
            await breathe()
        return self._values

    def _read_some(self) -> None:
        table, detail, values = self._table, self._detail, self._values
        if self._unread is None:
            values.clear()
            self._unread = [] if detail.edits is None else table.edits.mentioning(detail.edits)
            for fact in detail.facts:
                self._unread += table.found.mentioning(fact)
            if detail.edits is not None:  # Several sources may name one item.
                self._unread = list(dict.fromkeys(self._unread))
        items = self._unread[-STEP:]
        del self._unread[-STEP:]
        shared: dict[Any, Any] = {}
        for item, value in zip(items, detail.read(table, items), strict=True):
            if value:
                values[item] = shared.setdefault(value, value)
            else:
                values.pop(item, None)
