"""`logs show`: the held records that pass a filter, and then those that arrive."""

import heapq
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from itertools import accumulate, compress
from typing import Any, NamedTuple

import trio
from google.protobuf.message import DecodeError

from ramet.crdt.format.logs.state import Batch
from ramet.daemon.engine.pace import breathe
from ramet.daemon.logs.otlp.protobuf import select
from ramet.daemon.logs.otlp.severity import LEVELS, level_of
from ramet.daemon.logs.reading.columns import Columns, characters, unpacked
from ramet.daemon.logs.reading.excerpt import excerpt
from ramet.daemon.logs.reading.filters import Filter
from ramet.daemon.logs.reading.index import Index, Part
from ramet.daemon.logs.reading.records import plain_records
from ramet.daemon.logs.store.batches import read_whole
from ramet.daemon.logs.store.store import LogStore
from ramet.storage.remotes.coverage import Coverage

_PAGE_RECORDS = 128
_PAGE_BYTES = 1 << 20
_FOLLOW_SECONDS = 0.1


class _Found(NamedTuple):
    """Sorts in reading order."""

    batch: Batch
    mask: bytes
    group_starts: bytes
    """Empty if no columns were read."""


class Search:
    """One filter over the records that are held. It never keeps one from being dropped."""

    def __init__(self, store: LogStore, index: Index, wanted: Filter, device: str | None) -> None:
        self.store = store
        self._index = index
        self._filter = wanted
        self._device = device
        self._cursor = Coverage()

    def take_unread(self) -> list[Part]:
        """The parts that arrived since the last call."""
        self.store.save()
        parts = self._index.parts(self._cursor)
        read = Coverage((part.span.writer, part.batches[0].seq, part.batches[-1].seq) for part in parts)
        self._cursor = (self._cursor | read) - Coverage.upto(self.store.floors)
        name_of = self.store.space.trust.name_of
        return [part for part in parts if not self._device or self._device == name_of(part.span.writer)]

    async def find(self, part: Part) -> list[_Found]:
        """The batches that have a match."""
        await breathe()
        if self._filter == Filter():
            return [_Found(each, self._held(each, b"\1" * each.records), b"") for each in part.batches]
        columns = await self._index.columns(part)
        if 1 not in (mask := self._mask(part, columns)):
            return []
        starts = [0, *accumulate(columns.sizes)]
        masks = enumerate(map(mask.__getitem__, map(slice, starts, starts[1:])))
        offset = part.batches[0].seq - part.span.first
        batches, group_starts = part.batches, columns.group_starts
        return [_Found(batches[at - offset], own, group_starts[at]) for at, own in masks if 1 in own]

    async def count(self) -> list[dict[str, Any]]:
        """How many records pass, for each service and level that has some."""
        counts: Counter[tuple[str, str]] = Counter()
        for part in self.take_unread():
            await breathe()
            columns = await self._index.columns(part)
            if 1 in (mask := self._mask(part, columns)):
                for kind, records in Counter(compress(characters(unpacked(columns.kinds)), mask)).items():
                    resource, severity = columns.kind_table[ord(kind)]
                    counts[columns.services[resource], level_of(severity)] += records
        order = sorted(counts, key=lambda pair: (pair[0], ("", *LEVELS).index(pair[1])))
        return [{"service": name, "level": level, "records": counts[name, level]} for name, level in order]

    def _mask(self, part: Part, columns: Columns) -> bytes:
        """The records that pass and are in the part. Only its first batch can have dropped ones."""
        mask, first = self._filter.mask(columns), part.batches[0]
        offset = first.seq - part.span.first
        start, second, end = (sum(columns.sizes[: offset + at]) for at in (0, 1, len(part.batches)))
        return (
            bytes(start) + self._held(first, mask[start:second]) + mask[second:end] + bytes(len(mask) - end)
        )

    def _held(self, batch: Batch, mask: bytes) -> bytes:
        """A batch's mask, without its dropped records."""
        dropped = min(self.store.window_of(batch).dropped_from(batch), len(mask))
        return bytes(dropped) + mask[dropped:]


class Reader:
    """One run of `logs show`. It emits each record once, in reading order."""

    def __init__(self, search: Search, otlp: bool, emit: Callable[[Any], Awaitable[None]]) -> None:
        """`emit` gets lists of records, or with `otlp`, whole requests in protobuf."""
        self._search = search
        self._store = search.store
        self._otlp = otlp
        self._emit = emit
        self._page: list[dict[str, Any]] = []
        """Records that wait to be emitted together, since an event costs as much as several records."""
        self._page_bytes = 0

    async def run(self, last: int | None, follow: bool) -> None:
        changed = self._store.space.changed
        seen = changed.count
        await (self._send_all() if last is None else self._send_last(last))
        await self._emit_page()
        while follow:
            await trio.sleep(_FOLLOW_SECONDS)  # Let records gather, so that a flood takes few passes.
            seen = await changed.wait_past(seen)
            await self._send_all()
            await self._emit_page()

    async def _send_all(self) -> None:
        """The parts of different writers overlap, so a match waits until no unread part can precede it."""
        waiting: list[_Found] = []
        for part in sorted(self._search.take_unread(), key=lambda part: part.batches[0]):
            while waiting and waiting[0].batch < part.batches[0]:
                await self._send(heapq.heappop(waiting))
            for found in await self._search.find(part):
                heapq.heappush(waiting, found)
        for found in sorted(waiting):
            await self._send(found)

    async def _send_last(self, last: int) -> None:
        """Searches from the end, until no unread part can have one of the last matches."""
        newest: list[_Found] = []
        extra = -last
        for part in sorted(self._search.take_unread(), key=lambda part: part.batches[-1], reverse=True):
            if extra >= 0 and (not newest or part.batches[-1] < newest[0].batch):
                break
            for found in await self._search.find(part):
                heapq.heappush(newest, found)
                extra += found.mask.count(1)
            while newest and extra >= newest[0].mask.count(1):
                extra -= heapq.heappop(newest).mask.count(1)
        if extra > 0:
            newest[0] = newest[0]._replace(mask=newest[0].mask.replace(b"\1", b"\0", extra))
        for found in sorted(newest):
            await self._send(found)

    async def _send(self, found: _Found) -> None:
        await breathe()
        if not (stored := read_whole(self._store, found.batch)):
            return
        dropped = self._store.window_of(found.batch).dropped_from(found.batch)
        if not (positions := list(_ones(found.mask, dropped))):
            return
        try:
            request = excerpt(stored, positions, memoryview(found.group_starts).cast("H"))
        except DecodeError:
            return  # Every device skips a malformed op.
        if self._otlp:
            # `select` leaves out the resources and scopes that have no record.
            await self._emit(select(request.SerializeToString(), range(len(positions))))
            return
        device = self._store.space.trust.name_of(found.batch.writer)
        # Each plain record repeats its resource, so a large resource must make the pages shorter.
        origin = max(each.resource.ByteSize() for each in request.resource_logs)
        size = origin + request.ByteSize() // len(positions)
        for record in plain_records(request, device, stored.written):
            self._page.append(record)
            self._page_bytes += size
            if len(self._page) >= _PAGE_RECORDS or self._page_bytes >= _PAGE_BYTES:
                await self._emit_page()

    async def _emit_page(self) -> None:
        page, self._page, self._page_bytes = self._page, [], 0
        if page:
            await self._emit(page)
            await breathe()


def _ones(mask: bytes, start: int) -> Iterator[int]:
    while (start := mask.find(1, start) + 1) > 0:
        yield start - 1
