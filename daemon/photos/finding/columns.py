"""One detail of all items, unpacked when a query first needs it."""

import functools
from collections.abc import Callable
from typing import Any

from ramet.crdt.format.photos.details import KEYWORD, Details
from ramet.crdt.format.photos.media import MediaTable
from ramet.daemon.engine.pace import breathe
from ramet.daemon.photos.finding.query import folded

STEP = 500
SEARCHED = ("name", "title", "description", "keywords")
_NEVER_EDITED = ("camera", "motion")
_NOT_TEXTS = ("keywords", "motion")

# How to read each detail of an item that has edits, and the form in which it is compared.
_DETAILS: dict[str, tuple[Callable[[Details], Any], Callable[[Any], Any]]] = {
    "name": (lambda details: details.edited("name"), folded),
    "title": (lambda details: details.text("title"), folded),
    "description": (lambda details: details.text("description"), folded),
    "keywords": (lambda details: tuple(details.keywords()), lambda words: folded("\n".join(words))),
    "camera": (lambda details: details.found("camera"), folded),
    "rating": (lambda details: details.text("rating"), str),
    "favorite": (lambda details: details.text("favorite"), str),
    "motion": (lambda details: details.found("motion"), bool),
}


class Column:
    """Owns one detail of the items that have it. A library that nobody searches pays nothing for it."""

    def __init__(self, table: MediaTable, detail: str) -> None:
        self._table = table
        self._detail = detail
        self._values: dict[bytes, Any] = {}
        self._unread: list[bytes] | None = None
        """The items whose values are missing or out of date. None stands for all."""

    def forget(self, items: list[bytes]) -> None:
        if self._unread is not None:
            self._unread += items
            if len(self._unread) > 2 * len(self._table.records):
                self._unread = None

    async def where(self, fits: Callable[[Any], bool]) -> set[bytes]:
        """The items whose value fits."""
        convert = functools.cache(_DETAILS[self._detail][1])
        while self._unread != []:
            self._read_some(convert)
            await breathe()
        fitting = set(filter(fits, set(self._values.values())))
        return {item for item, value in self._values.items() if value in fitting} if fitting else set()

    def _read_some(self, convert: Callable[[Any], Any]) -> None:
        table, detail, values = self._table, self._detail, self._values
        if self._unread is None:
            values.clear()
            self._unread = table.edits.mentioning(detail)
            self._unread += table.found.mentioning(detail) if detail != "name" else ()
            self._unread += table.edits.mentioning(KEYWORD) if detail == "keywords" else ()
        items = self._unread[-STEP:]
        del self._unread[-STEP:]
        read, edited = _DETAILS[detail][0], () if detail in _NEVER_EDITED else table.edits.packed
        get_found = table.found.get_each if detail in _NOT_TEXTS else table.found.get_texts
        for item, found in zip(items, get_found(items, detail), strict=True):
            if value := read(table.details(item)) if item in edited else found:
                values[item] = convert(value)
            else:
                values.pop(item, None)
