"""Runs imports: a thread and a reader per core, and a commit per batch once its blobs are durable."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.photos.blobs.refs import owner_of, refs_of
from ramet.daemon.photos.importing.recording import Recorder
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sources.shots import Shot
from ramet.daemon.photos.importing.staged import Staged
from ramet.daemon.photos.importing.staging import Stager
from ramet.daemon.photos.importing.zones import Zones
from ramet.daemon.photos.library import Library
from ramet.daemon.photos.reading.pool import CORES, ReaderPool
from ramet.storage.blobs.content import BlobRef

_BATCH_SIZE = 200
_BATCH_SECONDS = 1.0
_THREAD_CALL_SECONDS = 0.05
_IMPORT_MARKER = "photos-importing"


class Importer:
    """Owns the import lock and the progress. It commits an op only after its blobs are durable.

    One import runs at a time, so each may remove the blobs that it stored and did not commit.
    """

    def __init__(self, library: Library, readers: ReaderPool) -> None:
        self.lock = trio.Lock()
        self.progress: dict[str, Any] | None = None
        self._library = library
        self._readers = readers

    async def run(
        self, shots: list[Shot], report: Report, *, from_inbox: bool = False, **albums: Any
    ) -> None:
        """Committed batches stay if this fails or is cancelled. `albums` are `Recorder`'s arguments."""
        library, space = self._library, self._library.space
        async with self.lock:
            library.require_history()
            self.progress = {"what": "importing", "done": 0, "total": len(shots)}
            space.changed.fire()
            stager = Stager(
                library.state.media,
                space.blobs,
                self._readers,
                report,
                from_inbox,
                trio.from_thread.check_cancelled,
            )
            try:
                space.private.write(_IMPORT_MARKER, True)
                zones = Zones()
                options = {"zones": zones, "from_inbox": from_inbox, **albums}
                await self._pipeline(iter(shots), stager, options)
                await library.edit_many(list(zones.wanted), zones.write)
                if stager.listed_albums:
                    with library.draft() as draft:
                        Recorder(draft, report, **options).record_albums(stager.listed_albums, stager.assets)
            except* (OSError, RametError) as failures:
                raise _import_error(failures.exceptions[0]) from None
            finally:
                self.progress = None
                for ref in stager.stored:
                    if not self._is_referenced(ref):
                        space.blobs.remove(ref)
                library.recheck(map(owner_of, stager.stored))
                space.private.remove(_IMPORT_MARKER)

    async def _pipeline(self, shots: Iterator[Shot], stager: Stager, options: dict[str, Any]) -> None:
        send, receive = trio.open_memory_channel[list[Staged]](4 * CORES)

        def stage_some() -> list[list[Staged]]:
            """Stage several shots per thread call, which costs as much as storing a small file."""
            staged, until = [], time.monotonic() + _THREAD_CALL_SECONDS
            for shot in shots:
                staged.append(stager.stage(shot))
                if time.monotonic() > until:
                    break
            return staged

        async def stage_all(results: trio.MemorySendChannel[list[Staged]]) -> None:
            with results:
                while staged := await trio.to_thread.run_sync(stage_some):
                    assert self.progress
                    self.progress["done"] += len(staged)
                    await results.send([item for items in staged for item in items])

        async with trio.open_nursery() as nursery:
            with send:
                for _ in range(CORES):
                    nursery.start_soon(stage_all, send.clone())
            while batch := await _next_batch(receive):
                await trio.to_thread.run_sync(self._library.space.blobs.sync)
                for items in _rounds(batch):
                    with self._library.draft() as draft:
                        recorder = Recorder(draft, stager.report, **options)
                        for item in items:
                            recorder.record(item)
                referenced = set(filter(self._is_referenced, list(stager.stored)))
                stager.stored -= referenced
                if referenced:  # A blob that a known item lacked arrives without an op, so recheck here.
                    self._library.recheck(map(owner_of, filter(self._library.local.lacks, referenced)))
                    self._library.space.announce_blobs()

    def _is_referenced(self, ref: BlobRef) -> bool:
        media = self._library.state.media.get(owner_of(ref))
        return media is not None and ref in refs_of(media)

    def clear_after_crash(self) -> None:
        """Remove the blobs that an import had stored when the daemon died."""
        space = self._library.space
        if not space.knows_all_history:
            return  # A blob may look unused only because its op is missing.
        if not self.lock.locked() and _IMPORT_MARKER in space.disk.names():
            space.blobs.keep_only(self._library.live_blobs())
            space.private.remove(_IMPORT_MARKER)


async def _next_batch(receive: trio.MemoryReceiveChannel[list[Staged]]) -> list[Staged]:
    batch: list[Staged] = []
    with trio.CancelScope() as waiting:
        async for items in receive:
            batch += items
            if len(batch) >= _BATCH_SIZE:
                break
            if batch and waiting.deadline == math.inf:
                waiting.deadline = trio.current_time() + _BATCH_SECONDS
    return batch


def _rounds(batch: list[Staged]) -> list[list[Staged]]:
    """A second copy that has a sidecar waits for the next commit, to be compared with the first."""
    rounds: list[list[Staged]] = [[]]
    copies: Counter[bytes] = Counter()
    for item in batch:
        turn = copies[item.media.id] if item.file.sidecar else 0
        copies[item.media.id] = max(copies[item.media.id], turn + 1)
        if turn == len(rounds):
            rounds.append([])
        rounds[turn].append(item)
    return rounds


def _import_error(error: Exception) -> RametError:
    if isinstance(error, RametError):
        return error
    return RametError(
        f"the import stopped, as the library cannot be written ({error}); "
        "make room and run it again, which skips what is already in"
    )
