"""How one blob lies in its file: the sealed chunks, and then the sealed manifest."""

from ramet.storage.blobs import content as blobs
from ramet.storage.blobs.content import CHUNK_SIZE, BlobRef
from ramet.storage.crypto.keys import SEAL_OVERHEAD, Sealer
from ramet.storage.files.disk import Disk

_STRIDE = CHUNK_SIZE + SEAL_OVERHEAD


class BlobFile:
    """The manifest is bound to the id and role, and each chunk to its entry in the manifest."""

    def __init__(self, disk: Disk, sealer: Sealer, name: str, role: str) -> None:
        self.name = name
        self._disk = disk
        self._sealer = sealer
        self._role = role.encode() + b"\0"

    def write_chunk(self, index: int, chunk_hash: bytes, chunk: bytes) -> None:
        sealed = self._sealer.seal(chunk, self._role + index.to_bytes(8) + chunk_hash)
        self._disk.write(self.name, sealed, index * _STRIDE)

    def read_chunk(self, ref: BlobRef, manifest: bytes, index: int) -> bytes:
        length = ref.chunk_size(index) + SEAL_OVERHEAD
        context = self._role + index.to_bytes(8) + blobs.chunk_hash(manifest, index)
        return self._sealer.open(self._disk.read(self.name, index * _STRIDE, length), context)

    def write_manifest(self, ref: BlobRef, manifest: bytes) -> None:
        self._disk.write(self.name, self._sealer.seal(manifest, self._role + ref.id), _manifest_offset(ref))

    def read_manifest(self, ref: BlobRef) -> bytes:
        return self._sealer.open(self._disk.read(self.name, _manifest_offset(ref)), self._role + ref.id)


def _manifest_offset(ref: BlobRef) -> int:
    return ref.size + ref.chunk_count * SEAL_OVERHEAD
