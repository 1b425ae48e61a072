"""Records in date order."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Collection, Iterator

from ramet.crdt.format.photos.record import SORT_KEY_SIZE, Record, seconds_of

# With more changes than this share of the list, one pass over it beats shifting it for each.
_BULK_SHARE = 1 / 20


class Timeline:
    """The records of one view, kept sorted by date so that a page of them is a slice."""

    def __init__(self) -> None:
        self.oldest_first: list[Record] = []

    def __len__(self) -> int:
        return len(self.oldest_first)

    def __contains__(self, record: Record) -> bool:
        at = bisect_left(self.oldest_first, record)
        return self.oldest_first[at : at + 1] == [record]

    def __iter__(self) -> Iterator[Record]:
        """Newest first. The timeline may change meanwhile."""
        page = self.page(0, 1)
        while page:
            yield page[0]
            page = self.page(self.offset_after(page[0]), 1)

    def update(self, removed: Collection[Record], added: Collection[Record]) -> None:
        """`removed` must be in the timeline, and `added` must not."""
        records = self.oldest_first
        if len(removed) + len(added) > len(records) * _BULK_SHARE:
            gone = set(removed)
            self.oldest_first = sorted([*(record for record in records if record not in gone), *added])
            return
        for record in removed:
            del records[bisect_left(records, record)]
        for record in added:
            insort(records, record)

    def page(self, offset: int, limit: int) -> list[Record]:
        """Newest first."""
        end = max(0, len(self.oldest_first) - offset)
        return self.oldest_first[max(0, end - limit) : end][::-1]

    def between(self, first: int | None, last: int | None) -> "Timeline":
        """A copy with the records from one clock reading to another, both included."""
        start = 0 if first is None else len(self) - self.offset_at(first - 1)
        part = Timeline()
        part.oldest_first = self.oldest_first[
            start : None if last is None else len(self) - self.offset_at(last)
        ]
        return part

    def offset_at(self, seconds: int) -> int:
        """Where those of this clock reading and older start."""
        return len(self) - bisect_right(self.oldest_first, seconds, key=seconds_of)

    def offset_of(self, key: bytes) -> int:
        """How many records are newer than this sort key."""
        return len(self) - bisect_right(self.oldest_first, key, key=lambda record: record[:SORT_KEY_SIZE])

    def offset_after(self, record: Record) -> int:
        """Where those older than `record` start. Its sort key is enough, and it need not be here."""
        return len(self.oldest_first) - bisect_left(self.oldest_first, record[:SORT_KEY_SIZE])
