"""Pages of a list, by cursors that skip and repeat nothing while the library changes."""

import re
from bisect import bisect_left
from typing import NamedTuple

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.dates import EARLIEST, Date
from ramet.crdt.format.photos.record import SORT_KEY_SIZE, Record, id_of, seconds_of
from ramet.crdt.format.photos.timeline import Timeline
from ramet.daemon.photos.finding.finder import Finder
from ramet.daemon.photos.typed import moment, period

MAX_PAGE = 5000
_CURSOR = re.compile(f"([0-9a-f]{{{2 * SORT_KEY_SIZE}}})(?:([0-9a-f]{{8}})([0-9a-f]{{1,12}}))?")
_ANCHOR = re.compile(r"(\S+) ([0-9a-f]{32})")


class Page(NamedTuple):
    offset: int
    records: list[Record]
    previous: str | None
    next: str | None
    position: int | None
    """The offset that the anchor has, or would have."""


def page(
    finder: Finder,
    view: Timeline,
    offset: int,
    limit: int,
    after: str | None = None,
    before: str | None = None,
    at: str | None = None,
    anchor: str | None = None,
) -> Page:
    """A cursor is a sort key, and how many dates had changed when the first page was listed.

    An item whose date changed since then keeps its old position, so it cannot cross the cursor.
    """
    if (offset < 0 and anchor is None) or not 0 <= limit <= MAX_PAGE:
        raise RametError(f"the offset must be 0 or more, and the limit between 0 and {MAX_PAGE:,}")
    if (after, before, at, anchor).count(None) < 3:
        raise RametError("`after`, `before`, `at` and `anchor` each say where a page starts; give one")
    mark, key = len(finder.state.views.moved), b""
    if (cursor := before if after is None else after) is not None:
        if not (match := _CURSOR.fullmatch(cursor)):
            raise RametError("`after` must be the `next` of an earlier page, and `before` its `previous`")
        key = bytes.fromhex(match[1])
        mark = int(match[3], 16) if match[2] == finder.epoch.hex() else mark
    view, current = _in_order_of(finder, view, mark)
    if after is not None:
        offset += view.offset_after(key)
    elif before is not None:
        end = max(0, view.offset_of(key) - offset)
        offset, limit = max(0, end - limit), min(limit, end)
    elif at is not None:
        offset += view.offset_at(period(at)[1])
    position = None if anchor is None else view.offset_of(_sort_key(anchor))
    offset = max(0, offset + (position or 0))
    records = view.page(offset, limit)
    first, last = (
        f"{record[:SORT_KEY_SIZE].hex()}{finder.epoch.hex()}{mark:x}" if records and more else None
        for record, more in (
            (b"".join(records[:1]), offset > 0),
            (b"".join(records[-1:]), offset + len(records) < len(view)),
        )
    )
    return Page(offset, [current.get(record, record) for record in records], first, last, position)


def _sort_key(anchor: str) -> bytes:
    if not (match := _ANCHOR.fullmatch(anchor)):
        raise RametError("`anchor` is an item's date, a space and its whole id")
    return (moment(match[1]).seconds - EARLIEST).to_bytes(8) + bytes.fromhex(match[2])


def _in_order_of(finder: Finder, view: Timeline, mark: int) -> tuple[Timeline, dict[bytes, Record]]:
    """The view with old sort keys in place of the records that moved since `mark`, and those by key."""
    old_keys = {id_of(key): key for key in reversed(finder.state.views.moved[mark:])}
    moved = {key: now for item, key in old_keys.items() if (now := finder.state.media.current(item)) in view}
    if not moved:
        return view, {}
    earlier = view.between(None, None)
    earlier.update(moved.values(), moved.keys())
    return earlier, moved


def months(view: Timeline) -> list[dict[str, str | int]]:
    """Each month that has items, newest first, with the offset of its first item."""
    records, found = view.oldest_first, list[dict[str, str | int]]()
    end = len(records)
    while end:
        month = Date(seconds_of(records[end - 1]), None).iso()[:7]
        start = bisect_left(records, period(month)[0], hi=end, key=seconds_of)
        found.append({"month": month, "count": end - start, "offset": len(records) - end})
        end = start
    return found
