"""Keeps the columns of the held records in sealed files, so that a search reads no frame that lacks a match.

A file covers a run of one writer's frames, and its name says which. Frames never change, so none goes stale.
"""

import contextlib
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, repeat
from typing import NamedTuple

import trio

from ramet.crdt.clock import Writer, device_tag
from ramet.crdt.errors import RametError
from ramet.crdt.format.logs.state import Batch
from ramet.daemon.logs.reading.builders import Builder, ChildFailedError, build_here, child_builder
from ramet.daemon.logs.reading.columns import VERSION, Columns
from ramet.daemon.logs.store.batches import held_runs, read_whole
from ramet.daemon.logs.store.store import LogStore
from ramet.storage.errors import DamagedError
from ramet.storage.remotes.coverage import Coverage

PART_RECORDS = 8192
_PART_BYTES = 2 << 20
_PART_BATCHES = 512
_PREFIX = "index-"
_BACKLOG_RECORDS = 20_000
_CHILD_WAIT_SECONDS = 0.2
_NAME = re.compile(rf"{_PREFIX}{VERSION}-([0-9a-f]{{32}})-([0-9]+)-([0-9]+)")


class Span(NamedTuple):
    writer: Writer
    first: int
    last: int

    @property
    def name(self) -> str:
        return f"{_PREFIX}{VERSION}-{self.writer.hex()}-{self.first}-{self.last}"


class Part(NamedTuple):
    """Held batches of one writer, with no gap, that are searched together."""

    batches: list[Batch]
    span: Span
    """The frames that its columns cover. The first of them may have been dropped since."""
    is_open: bool = False
    """Whether the writer's next batch would join it."""


class Index:
    """Owns the files of columns. They are only a cache: a part with no sound file is built from the log.

    `update` removes a file once most of its frames have been dropped, so the budgets bound the index too.
    """

    def __init__(self, store: LogStore) -> None:
        self._store = store
        self._space = store.space
        self._building = trio.Lock()
        names = filter(None, map(_NAME.fullmatch, self._space.disk.names()))
        self._stored = {Span(bytes.fromhex(name[1]), int(name[2]), int(name[3])) for name in names}

    def parts(self, cursor: Coverage) -> list[Part]:
        """The held batches that the cursor has not passed."""
        stored: dict[Writer, list[Span]] = defaultdict(list)
        for span in sorted(self._stored):
            stored[span.writer].append(span)
        return [part for run in held_runs(self._store, cursor) for part in _cut(run, stored[run[0].writer])]

    async def columns(self, part: Part) -> Columns:
        """What has to be built is stored too, unless the part can still grow."""
        if columns := self._read(part.span):
            return columns
        async with self._building:
            if columns := self._read(part.span):
                return columns
            columns, is_complete = await self._build(part, build_here)
            if is_complete and not part.is_open:
                with contextlib.suppress(OSError):
                    self._write(part.span, columns)
            return columns

    async def update(self) -> None:
        """Store the missing parts. A backlog goes to a child process, for as long as more keep coming.

        It stops if the disk fails or the space closes. Others report those, and searches still work.
        """
        with contextlib.suppress(OSError, RametError):
            if sum(batch.records for part in self._missing() for batch in part.batches) >= _BACKLOG_RECORDS:
                with contextlib.suppress(ChildFailedError):
                    async with child_builder() as build_in_child:
                        while await self._store_missing(build_in_child):
                            await trio.sleep(0 if self._missing() else _CHILD_WAIT_SECONDS)
            await self._store_missing(build_here)

    def clear(self) -> None:
        self._stored.clear()
        self._remove_other_files()

    def _missing(self) -> list[Part]:
        """The parts to store, newest first. Each search builds a device's newest part while that can grow."""
        parts = sorted(self.parts(Coverage()), key=lambda part: part.batches[-1])
        newest = {device_tag(part.span.writer): part for part in parts}
        known = self._stored | {part.span for part in newest.values() if part.is_open}
        return [part for part in reversed(parts) if part.span not in known]

    async def _store_missing(self, build: Builder) -> bool:
        """Whether any were missing, and none is damaged. It removes files before it adds any."""
        floors, in_use = self._store.floors, self._stored & {part.span for part in self.parts(Coverage())}
        self._stored = {span for span in in_use if floors.get(span.writer, 0) < (span.first + span.last) / 2}
        self._remove_other_files()
        missing = [] if self._space.replica.log.damaged else self._missing()
        for part in missing:
            if self._fits(part.span):
                columns, is_complete = await self._build(part, build)
                if not is_complete:
                    return False
                self._write(part.span, columns)
        return bool(missing)

    def _remove_other_files(self) -> None:
        """That includes those of another version, and those that are half written."""
        disk, kept = self._space.disk, {span.name for span in self._stored}
        if unused := [name for name in disk.names() if name.startswith(_PREFIX) and name not in kept]:
            for name in unused:
                disk.remove(name)
            disk.sync_names()

    def _read(self, span: Span) -> Columns | None:
        if span in self._stored:
            with contextlib.suppress(DamagedError, OSError):
                if fields := self._space.private.read(span.name):
                    return Columns(*fields)
            self._stored.remove(span)
        return None

    def _fits(self, span: Span) -> bool:
        """Since the span was chosen, its frames may have been dropped, or stored by a search."""
        same_writer = (other for other in self._stored if other.writer == span.writer)
        overlaps = any(other.first <= span.last and span.first <= other.last for other in same_writer)
        return not overlaps and span.first > self._store.floors.get(span.writer, 0)

    def _write(self, span: Span, columns: Columns) -> None:
        if self._fits(span):
            self._space.private.write(span.name, columns, durably=False)
            self._stored.add(span)

    async def _build(self, part: Part, build: Builder) -> tuple[Columns, bool]:
        """Also whether the part fills its span, and no frame was damaged."""
        store, span, unreadable = self._store, part.span, self._store.unreadable
        not_in_part = repeat(None, part.batches[0].seq - span.first)
        columns = await build(chain(not_in_part, (read_whole(store, batch) for batch in part.batches)))
        store.refresh()  # It raises if the space has been closed meanwhile.
        return columns, len(part.batches) == span.last + 1 - span.first and store.unreadable == unreadable


def _cut(run: list[Batch], stored: list[Span]) -> Iterator[Part]:
    """The parts of a run: one for each stored span that it meets, and new ones in between."""
    start, at = run[0].seq, 0
    for span in stored[bisect_left(stored, start, key=lambda span: span.last) :]:
        if span.first > run[-1].seq:
            break
        first, end = max(at, span.first - start), span.last + 1 - start
        if first < end:
            yield from (part._replace(is_open=False) for part in _new_parts(run[at:first]))
            yield Part(run[first:end], span)
            at = end
    yield from _new_parts(run[at:])


def _new_parts(run: list[Batch]) -> Iterator[Part]:
    start = records = size = 0
    for end, batch in enumerate(run, 1):
        records, size = records + batch.records, size + batch.size
        is_full = records >= PART_RECORDS or size >= _PART_BYTES or end - start >= _PART_BATCHES
        if is_full or end == len(run):
            yield Part(run[start:end], Span(batch.writer, run[start].seq, batch.seq), not is_full)
            start, records, size = end, 0, 0
