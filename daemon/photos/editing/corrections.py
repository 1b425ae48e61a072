"""A user's corrections to the date, place, texts, keywords and rating of items."""

from dataclasses import dataclass, field

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.dates import EARLIEST, LATEST, Date
from ramet.crdt.format.photos.media import MediaTable
from ramet.crdt.format.photos.ops import Code
from ramet.daemon.photos.draft import Draft


@dataclass
class Correction:
    """One change, to be made to any number of items. It writes only the fields that it has."""

    dates: dict[bytes, Date | None] = field(default_factory=dict)
    """By item. None goes back to the date that was imported."""
    places: list[list[float] | None] = field(default_factory=list)
    """At most one, as `MediaPlaceSet` takes it."""
    properties: dict[str, str] = field(default_factory=dict)
    keywords: dict[str, bool] = field(default_factory=dict)
    """Whether to add or to remove each. Removal ignores case."""

    def write(self, draft: Draft, items: list[bytes]) -> int:
        for item in items:
            if item in self.dates:
                date = self.dates[item]
                draft.add(Code.MediaDateSet, item, date and list(date))
            for place in self.places:
                draft.add(Code.MediaPlaceSet, item, place)
            for key, value in self.properties.items():
                draft.add(Code.MediaPropsUpdate, item, key, value)
            for keyword, present in self.keywords.items():
                held = draft.state.media.details(item).keywords()
                spellings = [each for each in held if each.casefold() == keyword.casefold()]
                if present:  # One correction may remove a spelling and add another.
                    spellings = [each for each in spellings if self.keywords.get(each, True)]
                for spelling in spellings or [keyword]:
                    draft.add(Code.MediaKeywordSet, item, spelling, present)
        return len(items)


def shifted(table: MediaTable, item: bytes, seconds: int) -> Date | None:
    """The op holds the new date, not the shift, so two devices that fix one clock do not shift twice."""
    if not (media := table.get(item)):
        return None
    if not EARLIEST <= media.date.seconds + seconds <= LATEST:
        raise RametError(f"nothing was changed: that shift takes {media.name} out of the years 1 to 9999")
    return media.date._replace(seconds=media.date.seconds + seconds)
