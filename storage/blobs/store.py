"""Blobs at rest: one file each, with the sealed chunks and the sealed manifest, or a list of pieces."""

import contextlib
import errno
import hmac
import os
import threading
from collections.abc import Iterable

from ramet.storage.blobs import content as blobs
from ramet.storage.blobs.blob_file import BlobFile
from ramet.storage.blobs.content import BlobRef, BlobSink, BlobSource, OlderVersion
from ramet.storage.blobs.pieces import SUFFIX, ChunkReader, Piece, PieceList, Pieces, Read, family_of
from ramet.storage.crypto.keys import Identity, Sealer, derive
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk


def _new_name() -> str:
    return os.urandom(16).hex() + ".new"


class BlobStore:
    """Safe to use from several threads. A new blob is readable at once, and durable after `sync`.

    It takes its final name only once its bytes are durable, so a name never stands for half a blob.
    """

    def __init__(self, disk: Disk, identity: Identity) -> None:
        self._disk = disk
        self._sealer = Sealer(derive(identity.secret, "blobs"))
        self._naming_key = derive(identity.secret, "blob names")
        self._unsynced: dict[str, str] = {}  # final name -> present name
        self._being_written: set[str] = set()
        self._renaming = threading.RLock()
        self._syncing = threading.Lock()
        self._pieces = Pieces(disk, identity)
        self._sharing = threading.Lock()  # Held while a version takes up pieces, or while pieces go.
        self._was_swept = False
        self.needs_sweep = False
        self.damaged: dict[BlobRef, None] = {}
        """Those that a read found damaged. They count as missing, and stay until a good copy comes."""

    @property
    def needs_sync(self) -> bool:
        return bool(self._unsynced)

    def put(self, chunks: Iterable[bytes], role: str = "file") -> BlobRef:
        """Store `chunks`, which are all CHUNK_SIZE long but the last."""
        file = self._file(_new_name(), role)
        self._being_written.add(file.name)
        try:
            hashes, size = [], 0
            for index, chunk in enumerate(chunks):
                hashes.append(blobs.digest(chunk))
                file.write_chunk(index, hashes[-1], chunk)
                size += len(chunk)
            manifest = b"".join(hashes)
            ref = BlobRef(blobs.digest(manifest), size, role)
            file.write_manifest(ref, manifest)
            self._adopt(ref, file.name)
        except BaseException:
            self._disk.remove(file.name)
            raise
        finally:
            self._being_written.discard(file.name)
        return ref

    def put_bytes(self, data: bytes, role: str = "file") -> BlobRef:
        return self.put(blobs.chunks_of(data), role)

    def put_version(self, read: Read, size: int, path: bytes) -> BlobRef:
        """Durably store a version of the file at `path`. It shares pieces with those stored before."""
        with self._sharing:
            last = self._pieces.latest(family := family_of(path))
            pieces, manifest = self._pieces.store(read, size, last.pieces if last else [])
            listed = PieceList(family, last.serial + 1 if last else 0, pieces, manifest)
            ref, written = BlobRef(blobs.digest(manifest), size), _new_name()
            self._being_written.add(written)
            try:
                self._pieces.write_list(written, listed)
                self._adopt(ref, written)
                self.sync()
            except BaseException:
                self.needs_sweep = True
                raise
            finally:
                self._being_written.discard(written)
            self._pieces.note_latest(self._name(ref), listed)
        return ref

    def family(self, ref: BlobRef) -> bytes:
        """Empty unless the blob is a list of pieces."""
        listed = self._list_of(ref)
        return listed.family if listed else b""

    def mend(self, ref: BlobRef, read: Read, size: int) -> None:
        """Take the damaged pieces of a version from another version of its file."""
        with self._sharing:
            if listed := self._list_of(ref):
                self._pieces.mend(listed, read, size)
        if self.verify(ref):
            self.damaged.pop(ref, None)

    def measure(self, refs: Iterable[BlobRef], cap: float) -> tuple[dict[BlobRef, bool], int]:
        """Whether each that is stored fits under `cap`, if they are taken in order; and the bytes of all."""
        fits, kept_size, own_sizes = {}, 0, 0
        kept, every = set[Piece](), set[Piece]()
        for ref in refs:
            with contextlib.suppress(FileNotFoundError, DamagedError):
                listed, own = self._list_of(ref), self._disk.size(self._present_name(ref))
                pieces = set(listed.pieces if listed else ())
                size = kept_size + own + sum(piece.length for piece in pieces - kept)
                fits[ref], own_sizes = size <= cap, own_sizes + own
                every |= pieces
                if fits[ref]:
                    kept_size = size
                    kept |= pieces
        return fits, own_sizes + sum(piece.length for piece in every)

    def has(self, ref: BlobRef) -> bool:
        """Takes no lock, which another thread may hold while it waits for the disk."""
        name = self._name(ref)
        for present in dict.fromkeys((self._unsynced.get(name, name), name)):
            with contextlib.suppress(FileNotFoundError):
                self._disk.size(present)
                return ref not in self.damaged
        return False

    def source(self, ref: BlobRef) -> BlobSource | None:
        return _Source(self, ref) if self.has(ref) else None

    def sink(self, ref: BlobRef) -> BlobSink:
        return _Sink(self, ref)

    def read(self, ref: BlobRef) -> bytes:
        """The whole blob. Raises FileNotFoundError or DamagedError."""
        source = _Source(self, ref)
        return b"".join(source.chunk(index) for index in range(ref.chunk_count))

    def verify(self, ref: BlobRef, note_damage: bool = True) -> bool:
        """Read every chunk, and tell whether the blob is here and whole."""
        source = _Source(self, ref, note_damage)
        try:
            source.manifest()
            for index in range(ref.chunk_count):
                source.chunk(index)
        except (FileNotFoundError, DamagedError):
            return False
        return True

    def remove(self, ref: BlobRef) -> None:
        name = self._name(ref)
        with self._renaming:
            self.damaged.pop(ref, None)
            for doomed in (self._unsynced.pop(name, name + ".part"), name):
                self._disk.remove(doomed)
            self.needs_sweep = True

    def keep_only(self, refs: Iterable[BlobRef]) -> None:
        """Remove every other durable blob, and what interrupted writes of others left. `sweep` follows."""
        kept = {self._name(ref) for ref in refs}
        with self._renaming:
            in_use = self._being_written | set(self._unsynced.values())
            names = self._disk.names()
            files = [name for name in names if not name.endswith(SUFFIX)]
            doomed = [name for name in files if name.removesuffix(".part") not in kept and name not in in_use]
            self.needs_sweep |= len(files) < len(names) and (bool(doomed) or not self._was_swept)
            for name in doomed:
                self._disk.remove(name)
            self.damaged = {ref: None for ref in self.damaged if self._name(ref) in kept}

    def sweep(self) -> None:
        """Remove the pieces that no stored version has. Slow."""
        with self._sharing:
            self.needs_sweep, self._was_swept = False, True
            try:
                self.sync()  # Every list then has its final name.
                self._pieces.sweep()
            except BaseException:
                self.needs_sweep = True
                raise

    def sync(self) -> None:
        with self._syncing:
            with self._renaming:
                batch = dict(self._unsynced)
                if not batch:
                    return
            self._disk.sync_many(batch.values())
            for name, present in batch.items():
                with self._renaming:
                    if self._unsynced.get(name) == present:
                        self._disk.rename(present, name)
                        del self._unsynced[name]
            self._disk.sync_names()

    def _adopt(self, ref: BlobRef, written: str) -> None:
        name = self._name(ref)
        with self._renaming:
            spare = self._unsynced.get(name)
            if spare is None or ref in self.damaged:
                self._unsynced[name] = written
                self.damaged.pop(ref, None)
            else:
                spare = written
            if spare is not None:
                self._disk.remove(spare)

    def _name(self, ref: BlobRef) -> str:
        return hmac.digest(self._naming_key, ref.role.encode() + b"\0" + ref.id, "sha256")[:16].hex()

    def _present_name(self, ref: BlobRef) -> str:
        name = self._name(ref)
        return self._unsynced.get(name, name)

    def _list_of(self, ref: BlobRef) -> PieceList | None:
        return self._pieces.read_list(self._present_name(ref))

    def _file(self, name: str, role: str) -> BlobFile:
        return BlobFile(self._disk, self._sealer, name, role)


class _Source:
    def __init__(self, store: BlobStore, ref: BlobRef, note_damage: bool = True) -> None:
        self._store = store
        self._ref = ref
        self._note_damage = note_damage
        self._file = store._file(store._present_name(ref), ref.role)
        self._manifest: bytes | None = None
        self._from_pieces: ChunkReader | None = None

    def manifest(self) -> bytes:
        if self._manifest is None:
            self._manifest = self._read(None)
        return self._manifest

    def chunk(self, index: int) -> bytes:
        return self._read(index)

    def close(self) -> None:
        """No file is held open."""

    def _read_manifest(self) -> bytes:
        pieces = self._store._pieces
        if self._ref.chunk_count > 1 and (listed := pieces.read_list(self._file.name)):
            blobs.check_manifest(self._ref, listed.manifest)
            self._from_pieces = ChunkReader(pieces, listed)
            return listed.manifest
        self._from_pieces = None
        return self._file.read_manifest(self._ref)

    def _read_chunk(self, index: int) -> bytes:
        self.manifest()
        try:
            return self._read_as_laid_out(index)
        except DamagedError:
            self._read_manifest()  # It may have been removed, or stored the other way, since it was opened.
            return self._read_as_laid_out(index)

    def _read_as_laid_out(self, index: int) -> bytes:
        if self._from_pieces:
            return self._from_pieces.chunk(self._ref, index)
        return self._file.read_chunk(self._ref, self.manifest(), index)

    def _read(self, index: int | None) -> bytes:
        try:
            return self._read_manifest() if index is None else self._read_chunk(index)
        except FileNotFoundError:
            with self._store._renaming:
                present = self._store._present_name(self._ref)
            if present == self._file.name:
                raise
            self._file.name = present  # A sync gave it its final name.
            return self._read(index)
        except (DamagedError, OSError) as error:
            # Of the system's errors, only EIO shows that the file's bytes are bad.
            if isinstance(error, OSError) and error.errno != errno.EIO:
                raise
            if self._note_damage:
                self._store.damaged[self._ref] = None
            raise DamagedError(f"the stored blob {self._ref.id.hex()[:16]} is damaged") from None


class _Sink:
    older: OlderVersion | None = None

    def __init__(self, store: BlobStore, ref: BlobRef) -> None:
        self._store = store
        self._ref = ref
        name = store._name(ref)
        # The part of an earlier download that finished is no longer ours: a sync may rename it at any time.
        self._file = store._file(_new_name() if name in store._unsynced else name + ".part", ref.role)
        self._manifest = b""
        self._next = 0
        self._finished = False
        store._being_written.add(self._file.name)

    def resume(self, manifest: bytes) -> int:
        self._manifest = manifest
        try:
            while self._next < self._ref.chunk_count:
                self._file.read_chunk(self._ref, manifest, self._next)
                self._next += 1
        except (FileNotFoundError, DamagedError):
            pass
        return self._next

    def write(self, chunk: bytes) -> None:
        self._file.write_chunk(self._next, blobs.chunk_hash(self._manifest, self._next), chunk)
        self._next += 1

    def finish(self) -> None:
        self._file.write_manifest(self._ref, self._manifest)
        self._store._adopt(self._ref, self._file.name)
        self._finished = True

    def close(self) -> None:
        self._store._being_written.discard(self._file.name)
        if not self._finished and not self._file.name.endswith(".part"):
            self._store._disk.remove(self._file.name)  # No later try would find it.
