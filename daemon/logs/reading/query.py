"""`logs show`: the held records that pass a filter, and then those that arrive."""

import functools
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

import trio

from ramet.crdt.format.logs.state import Batch
from ramet.daemon.engine.pace import breathe
from ramet.daemon.logs.otlp.protobuf import select
from ramet.daemon.logs.otlp.severity import LEVELS, level_of
from ramet.daemon.logs.reading.filters import Filter
from ramet.daemon.logs.reading.records import plain_records
from ramet.daemon.logs.reading.search import Search, service_in
from ramet.daemon.logs.store.batches import StoredBatch, cursor_after, read_held, unread_batches
from ramet.daemon.logs.store.store import LogStore
from ramet.storage.remotes.coverage import Coverage

_PAGE_RECORDS = 128
_PAGE_BYTES = 1 << 20
_FOLLOW_SECONDS = 0.1
_REMEMBERED_RESOURCES = 256


class _Found(NamedTuple):
    search: Search
    positions: Sequence[int]


class Reader:
    """One run of `logs show`. It emits each record once, and never keeps one from being dropped."""

    def __init__(
        self,
        store: LogStore,
        wanted: Filter,
        device: str | None,
        otlp: bool,
        emit: Callable[[Any], Awaitable[None]],
    ) -> None:
        """`emit` gets lists of records, or with `otlp`, whole requests in protobuf."""
        self._store = store
        self._filter = wanted
        self._device = device
        self._otlp = otlp
        self._emit = emit
        self._cursor = Coverage()
        self._page: list[dict[str, Any]] = []
        """Records that wait to be emitted together, since an event costs as much as several records."""
        self._page_bytes = 0

    async def run(self, last: int | None, follow: bool) -> None:
        changed = self._store.space.changed
        seen = changed.count
        batches = self._take_unread()
        if last is not None:
            batches = await self._emit_start_of_tail(batches, last)
        while True:
            for batch in batches:
                if found := await self._find(batch):
                    await self._send(batch, found)
            await self._emit_page()
            if not follow:
                return
            await trio.sleep(_FOLLOW_SECONDS)  # Let records gather, so that a flood takes few passes.
            seen = await changed.wait_past(seen)
            batches = self._take_unread()

    def _take_unread(self) -> list[Batch]:
        batches = unread_batches(self._store, self._cursor)
        self._cursor = cursor_after(self._store, self._cursor, batches)
        return batches

    async def _emit_start_of_tail(self, batches: list[Batch], last: int) -> list[Batch]:
        """Search from the end for the batch that the last records start in. Returns later ones that match."""
        later: list[Batch] = []
        for batch in reversed(batches if last else []):
            if found := await self._find(batch):
                if len(found.positions) >= last:
                    await self._send(batch, found._replace(positions=found.positions[-last:]))
                    break
                last -= len(found.positions)
                later.append(batch)
        return later[::-1]

    async def _find(self, batch: Batch) -> _Found | None:
        if not (held := await _read(self._store, batch, self._device)):
            return None
        search = Search(self._filter, held.payload, held.written)
        return _Found(search, positions) if (positions := search.positions()) else None

    async def _send(self, batch: Batch, found: _Found) -> None:
        if (request := found.search.excerpt(found.positions)) is None:
            return  # Every device skips a malformed op.
        if self._otlp:
            # `select` leaves out the resources and scopes that have no record.
            await self._emit(select(request.SerializeToString(), range(len(found.positions))))
            return
        device = self._store.space.trust.name_of(batch.writer)
        # Each plain record repeats its resource, so a large resource must make the pages shorter.
        origin = max(each.resource.ByteSize() for each in request.resource_logs)
        size = origin + request.ByteSize() // len(found.positions)
        for record in plain_records(request, device, found.search.written):
            self._page.append(record)
            self._page_bytes += size
            if len(self._page) >= _PAGE_RECORDS or self._page_bytes >= _PAGE_BYTES:
                await self._emit_page()

    async def _emit_page(self) -> None:
        page, self._page, self._page_bytes = self._page, [], 0
        if page:
            await self._emit(page)
            await breathe()


async def count_matches(store: LogStore, wanted: Filter, device: str | None) -> list[dict[str, Any]]:
    """How many held records pass, for each service and level that has some."""
    service_of = functools.lru_cache(_REMEMBERED_RESOURCES)(service_in)
    severities: dict[str, bytearray] = defaultdict(bytearray)
    for batch in unread_batches(store, Coverage()):
        if held := await _read(store, batch, device):
            for service, run in Search(wanted, held.payload, held.written).severities_by_service(service_of):
                severities[service] += run
    counts: Counter[tuple[str, str]] = Counter()
    for service, column in severities.items():
        for severity in set(column):
            await breathe()
            counts[service, level_of(severity)] += column.count(severity)
    order = sorted(counts, key=lambda pair: (pair[0], ("", *LEVELS).index(pair[1])))
    return [
        {"service": service, "level": level, "records": counts[service, level]} for service, level in order
    ]


async def _read(store: LogStore, batch: Batch, device: str | None) -> StoredBatch | None:
    await breathe()
    if device and device != store.space.trust.name_of(batch.writer):
        return None
    return read_held(store, batch)
