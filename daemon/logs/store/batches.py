"""Lists and reads a store's batches, for `logs show`, forwards and snapshots."""

import contextlib
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from ramet.crdt.errors import RametError
from ramet.crdt.format.logs.ops import parse_append
from ramet.crdt.format.logs.state import Batch
from ramet.daemon.logs.store.store import LogStore
from ramet.storage.errors import DamagedError
from ramet.storage.remotes.coverage import Coverage


class StoredBatch(NamedTuple):
    payload: bytes
    """The records, as an OTLP request."""
    records: int
    written: int
    """The author's wall time, in nanoseconds."""


def unread_batches(store: LogStore, cursor: Coverage, spent: bool = False) -> list[Batch]:
    """The held batches that the cursor has not passed, in reading order. With `spent`, all on disk."""
    store.save()
    return sorted(
        batch
        for window in (store.own, store.foreign)
        for is_spent in {False, spent}
        for span in Coverage.upto(window.newest(is_spent)) - cursor
        for batch in window.between(*span, is_spent)
    )


def held_runs(store: LogStore, cursor: Coverage) -> Iterator[list[Batch]]:
    """The held batches that the cursor has not passed, as runs of one writer's frames with no gap."""
    store.refresh()
    for window in (store.own, store.foreign):
        for span in Coverage.upto(window.newest()) - cursor:
            batches, start = window.between(*span), 0
            while start < len(batches):
                # Within a run, the seq and the position rise together.
                offset = batches[start].seq - start
                end = bisect_right(range(len(batches)), offset, start, key=lambda at: batches[at].seq - at)
                yield batches[start:end]
                start = end


def read_whole(store: LogStore, batch: Batch) -> StoredBatch | None:
    """The batch with its dropped records too. None if its frame is gone or damaged."""
    store.refresh()
    if store.has_left(batch):
        return None
    try:
        ops = store.space.replica.read_frame(batch.writer, batch.seq)
    except DamagedError:
        store.unreadable += batch.records
        return None  # The engine reports damage, and fetches the frame again.
    payload = b"".join(append.payload for op in ops if (append := parse_append(op.body)))
    return StoredBatch(payload, batch.records, min(ops[0].wall_ms * 1_000_000, 2**63))


@contextlib.contextmanager
def failing_on_damage(store: LogStore) -> Iterator[None]:
    """Raise at the end of the block if damage kept it from reading some records."""
    before = store.unreadable
    yield
    if store.unreadable > before or store.space.replica.log.damaged:
        raise RametError("some records are missing, because the log is damaged; see `ramet status`")
