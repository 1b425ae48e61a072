"""Reading blobs: to keep them, to pass them on, or only to prove that they are whole."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import attrgetter

from ramet.daemon.engine.space import Space
from ramet.daemon.remotes.batches import batches
from ramet.daemon.remotes.blobs.inventory import Inventory
from ramet.daemon.remotes.blobs.upload import BATCH_BYTES, BATCH_OBJECTS
from ramet.daemon.remotes.objects.store import ObjectStore, ReadResult
from ramet.protocol.requests import Piece
from ramet.storage.blobs.content import BlobRef, BlobSink
from ramet.storage.errors import DamagedError
from ramet.storage.remotes.blob_parts import Part, part_with, parts_of

_GROUP_BYTES = 4 * BATCH_BYTES
"""Blobs are taken up several batches at a time, so that one batch is stored while the next is read."""


class _Transfer:
    """One blob. With no sink, its chunks are checked and dropped."""

    def __init__(self, ref: BlobRef, stem: bytes, sink: BlobSink | None) -> None:
        self.parts = parts_of(ref, stem)
        self.finished = False
        self.missing = False
        self.fault: str | None = None
        self._sink = sink
        self._manifest = b""
        self._next_chunk = 0

    def needs(self, part: Part) -> bool:
        ended = self.finished or self.missing or self.fault is not None
        return not ended and (part.number == 0 or part.chunks.stop > self._next_chunk)

    def take(self, part: Part, content: ReadResult) -> None:
        if not self.needs(part):
            return
        try:
            if not isinstance(content, bytes):
                self.missing, self.fault = content is None, None if content is None else str(content)
                return
            self._manifest, chunks = part.unpack(content, self._manifest)
        except DamagedError as error:
            self.fault = str(error)
            return
        if self._sink is not None:
            if part.number == 0:
                self._next_chunk = self._sink.resume(self._manifest)
            for chunk in chunks[max(0, self._next_chunk - part.chunks.start) :]:
                self._sink.write(chunk)
        self._next_chunk = max(self._next_chunk, part.chunks.stop)
        if self._next_chunk == part.ref.chunk_count:
            if self._sink is not None:
                self._sink.finish()
            self.finished = True


class Download:
    """Reads blobs from one remote, and checks each chunk before it is stored."""

    def __init__(self, space: Space, store: ObjectStore, inventory: Inventory) -> None:
        self._space = space
        self._store = store
        self._inventory = inventory
        self.taken = 0
        self.checked = 0

    async def fetch(self, refs: Iterable[BlobRef]) -> set[BlobRef]:
        """Bring in those that the remote holds, and return those that arrived."""
        arrived: set[BlobRef] = set()
        downloads = self._space.downloads
        for batch in batches(refs, attrgetter("size"), _GROUP_BYTES, BATCH_OBJECTS):
            sinks: dict[BlobRef, BlobSink] = {}
            transfers: dict[BlobRef, _Transfer] = {}
            try:
                for ref in batch:
                    if (stems := self._inventory.copies(ref)) and (sink := downloads.start(ref)) is not None:
                        sinks[ref], transfers[ref] = sink, _Transfer(ref, stems[0], sink)
                await self._run(transfers)
            finally:
                for ref, sink in sinks.items():
                    sink.close()
                    downloads.end(ref, transfers[ref].finished)
                    if transfers[ref].finished:
                        arrived.add(ref)
                        self.taken += 1
            await self._store.threads.pause()
        return arrived

    async def read_pieces(self, pieces: list[Piece]) -> list[bytes]:
        """Read pieces of blobs for another remote, unchecked and without storing them."""
        copies = self._inventory.copies
        parts = [part_with(ref, stems[0], index) if (stems := copies(ref)) else None for ref, index in pieces]
        due = list(dict.fromkeys(filter(None, parts)))
        contents: dict[Part, bytes] = {}
        for part, content in zip(due, await self._store.read([part.name for part in due]), strict=True):
            if isinstance(content, bytes):
                contents[part] = content
            else:
                self._give_up(part.stem, None if content is None else str(content))
        return [
            part.piece(contents[part], index) if part in contents else b""
            for part, (_, index) in zip(parts, pieces, strict=True)
        ]

    async def check(self, refs: Iterable[BlobRef]) -> None:
        """Read one copy of each whole. Any that is not whole leaves the inventory."""
        for batch in batches(refs, attrgetter("size"), _GROUP_BYTES, BATCH_OBJECTS):
            await self.whole_among(batch)
            await self._store.threads.pause()

    async def whole_among(self, refs: list[BlobRef]) -> set[BlobRef]:
        """The blobs of which a whole copy can be read from the remote just now."""
        whole: set[BlobRef] = set()
        copies = self._inventory.copies
        self.checked += len(refs)
        while due := {ref: stems[0] for ref in refs if ref not in whole and (stems := copies(ref))}:
            whole |= await self.read_through(due)
        return whole

    async def read_through(self, copies: Mapping[BlobRef, bytes]) -> set[BlobRef]:
        """Those that are whole under these stems, which need not be in the inventory yet."""
        whole: set[BlobRef] = set()
        for batch in batches(copies, attrgetter("size"), _GROUP_BYTES, BATCH_OBJECTS):
            transfers = {ref: _Transfer(ref, copies[ref], None) for ref in batch}
            await self._run(transfers)
            whole.update(ref for ref, transfer in transfers.items() if transfer.finished)
        return whole

    async def _run(self, transfers: Mapping[BlobRef, _Transfer]) -> None:
        parts = (part for transfer in transfers.values() for part in transfer.parts)
        take: Callable[[], None] | None = None
        for batch in batches(parts, attrgetter("size"), BATCH_BYTES, BATCH_OBJECTS):
            if due := [part for part in batch if transfers[part.ref].needs(part)]:
                read = partial(self._store.read, [part.name for part in due])
                contents = (await self._store.threads.beside(take, read))[1] if take else await read()
                take = partial(_take_all, transfers, due, contents)
        if take:
            await self._store.threads.finish(take)
        for transfer in transfers.values():
            if not transfer.finished:
                self._give_up(transfer.parts[0].stem, transfer.fault)

    def _give_up(self, stem: bytes, fault: str | None) -> None:
        self._inventory.discard([stem])
        if fault is None:
            self._inventory.gone.add(stem)
        else:
            self._inventory.damaged[stem] = fault


def _take_all(transfers: Mapping[BlobRef, _Transfer], parts: list[Part], contents: list[ReadResult]) -> None:
    for part, content in zip(parts, contents, strict=True):
        transfers[part.ref].take(part, content)
