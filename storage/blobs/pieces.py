"""Versions of large files, stored as lists of pieces, so that what they have in common is stored once.

A piece is up to one chunk long, in a file of its own. A version takes over each piece of the one before it
that it holds whole, at whatever offset. So a piece never keeps a byte that its versions lack, and the
content never chooses where a piece ends, which the sizes of the files would give away.
"""

import bisect
import contextlib
import errno
import hmac
import itertools
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ramet.storage.blobs.content import CHUNK_SIZE, HASH_SIZE, BlobRef, digest
from ramet.storage.blobs.matching import Matcher, outline_of
from ramet.storage.crypto.keys import SEAL_OVERHEAD, Identity, Sealer, derive
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk

SUFFIX = ".piece"
_FAMILY_SIZE = 4
_MAGIC = b"\xf7pieces\n"
_HEAD = struct.Struct(f">{_FAMILY_SIZE}sQI")
_ENTRY = struct.Struct(f">{HASH_SIZE}sI")
_SMALLEST_REUSED = 64 << 10
"""Smaller pieces are joined to the new bytes beside them, or each append would lengthen the list."""
_PATIENCE = 8
"""After this many pieces in a row that are gone, only one in so many is searched for."""

Read = Callable[[int, int], bytes]


class Piece(NamedTuple):
    hash: bytes
    length: int


class PieceList(NamedTuple):
    family: bytes
    """A short hash of the file's path. With `serial`, it finds the version that was stored last."""
    serial: int
    pieces: list[Piece]
    manifest: bytes

    def pack(self) -> bytes:
        head = _HEAD.pack(self.family, self.serial, len(self.pieces))
        return b"".join((head, *itertools.starmap(_ENTRY.pack, self.pieces), self.manifest))


def family_of(path: bytes) -> bytes:
    """Short enough to name no path, should a version outlive the purge of this one."""
    return digest(path)[:_FAMILY_SIZE]


def unpack_list(data: bytes) -> PieceList:
    family, serial, count = _HEAD.unpack_from(data.ljust(_HEAD.size))
    if (end := _HEAD.size + count * _ENTRY.size) > len(data):
        raise DamagedError("a list of pieces is cut short")
    pieces = list(map(Piece._make, _ENTRY.iter_unpack(data[_HEAD.size : end])))
    return PieceList(family, serial, pieces, data[end:])


class Pieces:
    """Reads and writes the files of pieces and of their lists. The store orders writing and removing."""

    def __init__(self, disk: Disk, identity: Identity) -> None:
        self._disk = disk
        self._sealer = Sealer(derive(identity.secret, "blob pieces"))
        self._naming_key = derive(identity.secret, "blob piece names")
        self._latest: dict[bytes, tuple[int, str]] | None = None
        """The serial and file of each family's last version."""

    def name(self, piece: Piece) -> str:
        return hmac.digest(self._naming_key, piece.hash, "sha256")[:16].hex() + SUFFIX

    def read(self, piece: Piece) -> bytes:
        try:
            sealed = self._disk.read(self.name(piece), 0, piece.length + SEAL_OVERHEAD)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.EIO):
                raise
            sealed = b""
        if len(sealed) != piece.length + SEAL_OVERHEAD:
            raise DamagedError("a piece of a stored version is missing, or cut short")
        return self._sealer.open(sealed, piece.hash)

    def read_list(self, name: str) -> PieceList | None:
        """None if the file holds a whole blob."""
        if self._disk.read(name, 0, len(_MAGIC)) != _MAGIC:
            return None
        return unpack_list(self._sealer.open(self._disk.read(name, len(_MAGIC)), _MAGIC))

    def write_list(self, name: str, listed: PieceList) -> None:
        self._disk.write(name, _MAGIC + self._sealer.seal(listed.pack(), _MAGIC))

    def latest(self, family: bytes) -> PieceList | None:
        with contextlib.suppress(KeyError, OSError, DamagedError):
            if self._latest is None:
                self._survey()
            return self.read_list((self._latest or {})[family][1])
        return None

    def note_latest(self, name: str, listed: PieceList) -> None:
        if self._latest is not None:
            self._latest[listed.family] = listed.serial, name

    def sweep(self) -> None:
        """Remove the pieces that no list names."""
        self._disk.sync_names()  # A removed list must not come back without its pieces.
        used = self._survey()
        for name in self._disk.names():
            if name.endswith(SUFFIX) and name not in used:
                self._disk.remove(name)
        self._disk.sync_names()

    def _survey(self) -> set[str]:
        """Read every list. Returns the names of the pieces in use."""
        names, used = self._disk.names(), set[Piece]()
        latest: dict[bytes, tuple[int, str]] = {}
        for name in names if any(name.endswith(SUFFIX) for name in names) else ():
            with contextlib.suppress(FileNotFoundError, DamagedError):
                if "." not in name and (listed := self.read_list(name)):
                    used.update(listed.pieces)
                    latest[listed.family] = max(latest.get(listed.family, (-1, "")), (listed.serial, name))
        self._latest = latest
        return set(map(self.name, used))

    def mend(self, listed: PieceList, read: Read, size: int) -> None:
        """Write the damaged pieces anew, as far as another version of the file has them."""
        for start, piece in self._find(read, size, listed.pieces, smallest=0):
            if digest(data := read(start, piece.length)) == piece.hash:
                self._ensure(piece, data, [])
        self._make_durable(listed.pieces)

    def _make_durable(self, pieces: list[Piece]) -> None:
        """Also those that were here: a run that crashed may have left them unsynced."""
        self._disk.sync_many(dict.fromkeys(map(self.name, pieces)))
        self._disk.sync_names()

    def store(self, read: Read, size: int, earlier: list[Piece]) -> tuple[list[Piece], bytes]:
        """Make a file's pieces durable. Returns them, and the file's manifest."""
        pieces, hashes, rest = [], [], b""
        created: list[str] = []
        try:
            for start, length in _layout(self._find(read, size, earlier, _SMALLEST_REUSED), size):
                data = read(start, length)
                pieces.append(piece := Piece(digest(data), length))
                self._ensure(piece, data, created)
                if not rest and length == CHUNK_SIZE:
                    hashes.append(piece.hash)
                elif len(rest := rest + data) >= CHUNK_SIZE:
                    hashes.append(digest(memoryview(rest)[:CHUNK_SIZE]))
                    rest = rest[CHUNK_SIZE:]
            self._make_durable(pieces)
        except BaseException:
            for name in created:
                self._disk.remove(name)
            raise
        return pieces, b"".join(hashes + [digest(rest)] * bool(rest))

    def _ensure(self, piece: Piece, data: bytes, created: list[str]) -> None:
        """A piece that is here is read before it is relied on. Writing it anew mends older versions too."""
        name = self.name(piece)
        try:
            self._disk.size(name)
            self.read(piece)
        except FileNotFoundError:
            created.append(name)
        except DamagedError:
            self._disk.remove(name)
        else:
            return
        self._disk.write(name, self._sealer.seal(data, piece.hash))

    def _find(
        self, read: Read, size: int, earlier: list[Piece], smallest: int
    ) -> Iterator[tuple[int, Piece]]:
        """Each earlier piece that the file holds, and where it starts there."""
        matcher, misses = Matcher(read, size, sum(piece.length for piece in earlier)), 0
        damaged: list[tuple[int, Piece]] = []
        for position, piece in zip(_starts(earlier), earlier, strict=False):
            if piece.length < smallest:
                continue
            found = matcher.guess(position, piece.length, piece.hash)
            if not found and (misses < _PATIENCE or misses % _PATIENCE == 0):
                try:
                    if matcher.locate(position, outline_of(self.read(piece))):
                        found, misses = matcher.guess(position, piece.length, piece.hash), -1
                except DamagedError:
                    damaged.append((position, piece))
            misses = 0 if found else misses + 1
            if found:
                yield found[0], piece
                while damaged:  # It cannot be searched for, but may have moved as this one did.
                    earlier_position, lost = damaged.pop()
                    if found := matcher.guess(earlier_position, lost.length, lost.hash):
                        yield found[0], lost


def _starts(pieces: list[Piece]) -> list[int]:
    return list(itertools.accumulate((piece.length for piece in pieces), initial=0))


def _layout(reused: Iterable[tuple[int, Piece]], size: int) -> Iterator[tuple[int, int]]:
    """Starts and lengths that cover a file: the reused pieces, and new ones in the gaps."""
    end = 0
    for start, length in [*sorted((start, piece.length) for start, piece in reused), (size, 0)]:
        if start >= end:
            yield from ((each, min(CHUNK_SIZE, start - each)) for each in range(end, start, CHUNK_SIZE))
            if length:
                yield start, length
            end = start + length


class ChunkReader:
    """Puts a version's chunks together from its pieces."""

    def __init__(self, pieces: Pieces, listed: PieceList) -> None:
        self._pieces = pieces
        self._listed = listed
        self._starts = _starts(listed.pieces)
        self._last = (-1, b"")  # A piece that has moved is part of two chunks.

    def chunk(self, ref: BlobRef, index: int) -> bytes:
        start, end = index * CHUNK_SIZE, index * CHUNK_SIZE + ref.chunk_size(index)
        if self._starts[-1] != ref.size:
            raise DamagedError("a list of pieces does not add up to its blob")
        parts = []
        for number in range(bisect.bisect(self._starts, start) - 1, bisect.bisect_left(self._starts, end)):
            if (last := self._last)[0] != number:
                last = self._last = number, self._pieces.read(self._listed.pieces[number])
            parts.append(last[1][max(0, start - self._starts[number]) : end - self._starts[number]])
        return b"".join(parts)
