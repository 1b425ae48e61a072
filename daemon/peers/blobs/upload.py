"""Serves pieces of blobs: one answer for each, in order, and an empty one for "I do not have it"."""

import contextlib
import math
from collections.abc import Iterator

import trio

from ramet.daemon.engine.space import Space
from ramet.daemon.peers.transport.connection import Channel
from ramet.protocol.requests import MANIFEST, Detail, Request, read_request, size_of
from ramet.storage.blobs.content import CHUNK_SIZE, BlobRef, BlobSource
from ramet.storage.blobs.matching import outline_of, pack_outline
from ramet.storage.errors import DamagedError

_BATCH_PIECES = 64
_BATCH_SIZE = 2 * CHUNK_SIZE
_READ_AHEAD_AT = CHUNK_SIZE * 3 // 4
_KEPT_OPEN = 4
_KEEP_SECONDS = 5


def _batches(pieces: list[Request]) -> Iterator[list[Request]]:
    """Answers in batches, each large enough to be worth a call to a worker thread."""
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        size += size_of(piece)
        if size >= _BATCH_SIZE or len(batch) == _BATCH_PIECES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _answer(source: BlobSource, wanted: int | Detail) -> bytes:
    if isinstance(wanted, int):
        return source.manifest() if wanted == MANIFEST else source.chunk(wanted)
    chunk = source.chunk(wanted.chunk)
    if not wanted.spans:
        return pack_outline(outline_of(chunk))
    return b"".join(chunk[start : start + length] for start, length in wanted.spans)


class Uploader:
    """Answers one peer's requests for the blobs of one space. It reads them in a worker thread."""

    def __init__(self, space: Space, channel: Channel) -> None:
        self._space = space
        self._channel = channel
        self._sources: dict[BlobRef, BlobSource] = {}

    async def run(self) -> None:
        try:
            while True:
                request = None
                with trio.move_on_after(_KEEP_SECONDS if self._sources else math.inf):
                    request = await self._channel.receive()
                if request is None:
                    self._close_all_but(0)
                    continue
                for batch in _batches(read_request(request)):
                    await self._serve(batch)
        finally:
            self._close_all_but(0)

    async def _serve(self, batch: list[Request]) -> None:
        for ref, _ in batch:
            with contextlib.suppress(OSError, DamagedError):
                if source := self._sources.pop(ref, None) or self._space.kind.blob_source(ref):
                    self._sources[ref] = source
        self._channel.send(*await trio.to_thread.run_sync(self._read_all, batch))
        self._close_all_but(_KEPT_OPEN)
        # The next batch is read while the rest of this one goes out.
        await self._channel.wait_sent(leaving=_READ_AHEAD_AT)

    def _read_all(self, batch: list[Request]) -> list[bytes]:
        """Sources close only at the end: a receiver that patches can ask for the last chunk before others."""
        answers = [self._read(*piece) for piece in batch]
        for (ref, wanted), data in zip(batch, answers, strict=True):
            if (not data or wanted == ref.chunk_count - 1) and ref in self._sources:
                self._sources.pop(ref).close()
        return answers

    def _read(self, ref: BlobRef, wanted: int | Detail) -> bytes:
        is_unknown = isinstance(wanted, int) and wanted < MANIFEST
        if self._space.paused or is_unknown or (source := self._sources.get(ref)) is None:
            return b""
        try:
            return _answer(source, wanted)
        except (OSError, DamagedError):
            return b""

    def _close_all_but(self, newest: int) -> None:
        while len(self._sources) > newest:
            self._sources.pop(next(iter(self._sources))).close()
