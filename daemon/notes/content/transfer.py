"""The two ends of a blob transfer, for files that are served from the folder and downloaded into it."""

from collections.abc import Callable

from ramet.daemon.notes.content.reader import ChangingError, steady_chunks
from ramet.daemon.notes.disk.folder import File, Stat
from ramet.storage.blobs.content import (
    CHUNK_SIZE,
    HASH_SIZE,
    BlobRef,
    OlderVersion,
    check_manifest,
    chunk_matches,
    digest,
)


class FolderSource:
    """Fails as soon as the file is no longer as the ledger has it."""

    def __init__(self, file: File, expected: Stat, ref: BlobRef, manifest: bytes) -> None:
        self._file = file
        self._expected = expected
        self._ref = ref
        self._manifest = manifest

    def manifest(self) -> bytes:
        if not self._manifest:
            manifest = b"".join(map(digest, steady_chunks(self._file, self._expected, lambda: False)))
            check_manifest(self._ref, manifest)
            self._manifest = manifest
        return self._manifest

    def chunk(self, index: int) -> bytes:
        data = self._file.read(index * CHUNK_SIZE, self._ref.chunk_size(index))
        if self._file.stat() != self._expected:
            raise ChangingError
        return data

    def close(self) -> None:
        self._file.close()


class FolderSink:
    """Writes the very file that will be renamed into place."""

    def __init__(self, file: File, on_finish: Callable[[bytes], None], replaces: File | None = None) -> None:
        self._file = file
        self._replaces = replaces
        self.older = OlderVersion(replaces.read, replaces.stat().size) if replaces else None
        self._on_finish = on_finish
        self._manifest = b""
        self._next = 0

    def resume(self, manifest: bytes) -> int:
        self._manifest = manifest
        while self._next * HASH_SIZE < len(manifest):
            chunk = self._file.read(self._next * CHUNK_SIZE, CHUNK_SIZE)
            if not chunk or not chunk_matches(manifest, self._next, chunk):
                break
            self._next += 1
        return self._next

    def write(self, chunk: bytes) -> None:
        self._file.write(self._next * CHUNK_SIZE, chunk)
        self._next += 1

    def finish(self) -> None:
        self._on_finish(self._manifest)

    def close(self) -> None:
        if self._replaces:
            self._replaces.close()
        self._file.close()
