"""The bytes of the files that a phone fetches."""

from contextlib import closing
from http import HTTPStatus

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import Entry
from ramet.crdt.format.notes.names import readable
from ramet.daemon.control.refusal import refusal
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.tracking.log_reading import build
from ramet.daemon.phones.notes.copies import etag_of
from ramet.daemon.phones.notes.view import View
from ramet.storage.blobs.content import CHUNK_SIZE, BlobRef, BlobSource


class Files:
    """Reads notes from the log. To read them from the folder would look like a read by an editor there."""

    def __init__(self, kind: NotesKind, view: View) -> None:
        self._kind = kind
        self._view = view

    async def read(self, path: bytes, etag: str, offset: int, completes: bool) -> bytes:
        shown = self._view.upload(path) or self._view.conflict_copies.content(path)
        if shown and etag_of(shown.hash) == etag:
            if shown.data is None:
                data = await self._from_blob(path, BlobRef(shown.hash, shown.size), offset)
            else:
                data = shown.data[offset:]
            if completes and offset + len(data) == shown.size and not self._view.upload(path):
                self._view.conflict_copies.note_fetch(path)
            return data
        entry = self._view.existing(path)
        if entry.is_folder or etag_of(entry.hash) != etag:
            raise RametError(f"{readable(path)} changed while it was fetched; fetch it again")
        if entry.is_blob:
            data = await self._from_blob(path, BlobRef(entry.hash, entry.size), offset)
        else:
            data = (await self.whole(entry))[offset:]
        if completes and offset + len(data) == entry.size:
            self._view.note_fetch(entry)
        return data

    async def whole(self, entry: Entry) -> bytes:
        if entry.is_blob:
            ref = BlobRef(entry.hash, entry.size)
            offsets = range(0, entry.size, CHUNK_SIZE)
            return b"".join([await self._from_blob(entry.path, ref, offset) for offset in offsets])
        await build(self._kind.space, entry.version)
        if (data := self._kind.state.read(entry.version)) is None:
            raise _elsewhere(entry.path)
        return data

    async def store(self, entry: Entry) -> None:
        """Put a blob in the store, if only the folder has it."""
        ref, blobs = BlobRef(entry.hash, entry.size), self._kind.space.blobs
        if not blobs.has(ref):
            with closing(self._source(entry.path, ref)) as source:
                await trio.to_thread.run_sync(blobs.put, map(source.chunk, range(ref.chunk_count)))
            await trio.to_thread.run_sync(blobs.sync)

    async def _from_blob(self, path: bytes, ref: BlobRef, offset: int) -> bytes:
        if not 0 <= offset < ref.size:
            raise refusal(HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE, f"{readable(path)} is not that long")
        index, start = divmod(offset, CHUNK_SIZE)
        with closing(self._source(path, ref)) as source:
            return (await trio.to_thread.run_sync(source.chunk, index))[start:]

    def _source(self, path: bytes, ref: BlobRef) -> BlobSource:
        if source := self._kind.blob_source(ref):
            return source
        raise _elsewhere(path)


def _elsewhere(path: bytes) -> RametError:
    return RametError(f"{readable(path)} has not reached this computer yet; try again later")
