"""What is known of an item beyond its creation: a user's edits, and under them what imports found."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from ramet.crdt.clock import Dot
from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.record import Media

PROPERTY, KEYWORD = "=", "#"
"""What the names of their registers start with."""
FOUND_PROPERTIES = ("title", "description", "rating", "favorite")
RATINGS = {str(stars): stars for stars in range(-1, 6)}
"""-1 means rejected, as in XMP."""

Entries: TypeAlias = Mapping[str, tuple[Dot, Any]]


class Details:
    """One item's registers, unpacked. An edit beats what was found, whichever was written later."""

    __slots__ = "_edits", "_found"

    def __init__(self, edits: Entries, found: Entries) -> None:
        self._edits = edits
        self._found = found

    def __bool__(self) -> bool:
        return bool(self._edits or self._found)

    def found(self, fact: str) -> Any:
        return self._found[fact][1] if fact in self._found else None

    def edited(self, field: str) -> Any:
        return self._edits[field][1] if field in self._edits else None

    def has_edits(self) -> bool:
        """Apart from the trash."""
        return any(value for field, (_, value) in self._edits.items() if field != "trashed")

    def text(self, key: str) -> str:
        """The value of a property of `FOUND_PROPERTIES`. One that a user cleared stays empty."""
        edit = self._edits.get(PROPERTY + key)
        return (edit[1] if edit else self.found(key)) or ""

    def rating(self) -> int:
        return RATINGS.get(self.text("rating"), 0)

    def is_favorite(self) -> bool:
        return self.text("favorite") == "true"

    def keywords(self) -> list[str]:
        """The property `keywords` replaces the whole list. Later ops add or remove one keyword each."""
        since, listed = self._edits.get(PROPERTY + "keywords", (b"", None))
        start = self.found("keywords") or () if listed is None else map(str.strip, listed.split(","))
        present = dict.fromkeys(start, True)
        for field, (dot, value) in self._edits.items():
            if field.startswith(KEYWORD) and dot > since:
                present[field[1:]] = value
        return [keyword for keyword, is_present in present.items() if keyword and is_present]

    def properties(self) -> dict[str, str]:
        """Those that are set, with the keywords as one text."""
        values = {key: self.found(key) for key in FOUND_PROPERTIES}
        values |= {field[1:]: value for field, (_, value) in self._edits.items() if field[0] == PROPERTY}
        if "keywords" not in values or any(field[0] == KEYWORD for field in self._edits):
            values["keywords"] = ", ".join(self.keywords())
        return {key: value for key, value in values.items() if value}

    def as_found(self, media: Media) -> Media:
        """The creation with what later imports found, and without a user's corrections."""
        date = self.found("date")
        return media._replace(
            date=Date(*date) if date else media.date,
            gps=self.found("place") or media.gps,
            dimensions=media.dimensions or self.found("dimensions"),
        )

    def as_corrected(self, media: Media) -> Media:
        media, date, place = self.as_found(media), self.edited("date"), self.edited("place")
        return media._replace(
            date=Date(*date) if date else media.date, gps=media.gps if place is None else place or None
        )
