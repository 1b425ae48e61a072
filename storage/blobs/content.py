"""Content too large for a frame: how it is named, and the two ends of a transfer.

A blob is cut into chunks. Its manifest is the SHA-256 of each chunk in order, and its id is the SHA-256 of
the manifest, so every chunk can be checked as it arrives.
"""

import hashlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from ramet.storage.errors import DamagedError

CHUNK_SIZE = 1 << 20
HASH_SIZE = 32
MAX_BLOB_SIZE = 1 << 40


class BlobRef(NamedTuple):
    id: bytes
    size: int
    role: str = "file"

    @property
    def chunk_count(self) -> int:
        return -(-self.size // CHUNK_SIZE)

    def chunk_size(self, index: int) -> int:
        return min(CHUNK_SIZE, self.size - index * CHUNK_SIZE)


class OlderVersion(NamedTuple):
    """A file here that a wanted blob probably resembles. Nothing vouches for its bytes."""

    read: Callable[[int, int], bytes]
    size: int


class BlobSource(Protocol):
    """Raises OSError or DamagedError once it cannot supply the blob. May be used from a worker thread."""

    def manifest(self) -> bytes: ...

    def chunk(self, index: int) -> bytes: ...

    def close(self) -> None: ...


class BlobSink(Protocol):
    """Takes chunks that the caller has checked. May be used from a worker thread."""

    older: OlderVersion | None

    def resume(self, manifest: bytes) -> int:
        """Called first. Returns how many leading chunks an earlier try left, checked against `manifest`."""

    def write(self, chunk: bytes) -> None: ...

    def finish(self) -> None:
        """Every chunk is written."""

    def close(self) -> None:
        """Always called last. Without `finish`, what was written stays for the next try."""


def digest(data: bytes | memoryview) -> bytes:
    """A chunk's entry in the manifest, and a manifest's id."""
    return hashlib.sha256(data).digest()


def chunks_of(data: bytes) -> Iterator[bytes]:
    return (data[start : start + CHUNK_SIZE] for start in range(0, len(data), CHUNK_SIZE))


def manifest_of(data: bytes) -> bytes:
    return b"".join(map(digest, chunks_of(data)))


def check_manifest(ref: BlobRef, manifest: bytes) -> None:
    if len(manifest) != ref.chunk_count * HASH_SIZE or digest(manifest) != ref.id:
        raise DamagedError(f"the manifest of blob {ref.id.hex()[:16]} does not match its id")


def chunk_hash(manifest: bytes, index: int) -> bytes:
    return manifest[index * HASH_SIZE : (index + 1) * HASH_SIZE]


def chunk_matches(manifest: bytes, index: int, chunk: bytes) -> bool:
    return digest(chunk) == chunk_hash(manifest, index)


def check_chunk(ref: BlobRef, manifest: bytes, index: int, chunk: bytes) -> None:
    if len(chunk) != ref.chunk_size(index) or not chunk_matches(manifest, index, chunk):
        raise DamagedError(f"chunk {index} of blob {ref.id.hex()[:16]} does not match its hash")
