"""Frames: one writer's ops, sealed and signed. The same bytes go to the log, to peers and to remotes."""

import hashlib
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import cbor2
import zstandard

from ramet.crdt.clock import DOT_SIZE, MAX_CLOCK, WRITER_SIZE, Writer, clock_of, make_dot
from ramet.crdt.plain import MAX_NESTING, MISSHAPEN, load_plain
from ramet.crdt.state import FIRST_RULES, BareOp, Op
from ramet.crdt.vector import Vector
from ramet.storage.crypto.keys import (
    SEAL_OVERHEAD,
    SIGNATURE_SIZE,
    Identity,
    Sealer,
    SpaceKey,
    derive,
    verify,
)
from ramet.storage.errors import DamagedError, NewerFormatError

VERSION = 2
"""Version 1 has the same layout. Its readers know nothing of rule sets, so the higher number makes them
refuse our frames.
"""
TARGET_BODY_SIZE = 32 << 10  # Frames are kept small, since reading one page decodes a whole frame.
MAX_OP_SIZE = 24 << 20
MAX_BODY_SIZE = 31 << 20
MAX_SEQ = 2**32 - 1
MAX_PARTS = 2**16 - 1
HASH_SIZE = 16
NO_PREVIOUS = bytes(HASH_SIZE)
COMPRESSED, BASE = 1, 2

_HEADER = struct.Struct(">BB16sIHHHQ8s16s")
_COMPRESS_FROM = 512
"""Compressing less saves some 50 bytes, and delays a save more than they do."""


class Header(NamedTuple):
    version: int
    flags: int
    writer: Writer
    seq: int
    part: int
    """This frame's place in its commit, from 0."""
    parts: int
    op_count: int
    clock: int
    """The clock of the first op. Each later op's is one higher."""
    key_id: bytes
    previous: bytes

    @property
    def is_base(self) -> bool:
        return bool(self.flags & BASE)

    @property
    def commit_seqs(self) -> range:
        return range(self.seq - self.part, self.seq - self.part + self.parts)


class Frame(NamedTuple):
    header: Header
    links: Vector
    """In a commit's first frame: the frames that its author had newly seen, or those that a base covers."""
    ops: list[Op]
    size: int
    """The length of the body before compression."""


class Keyring(Protocol):
    @property
    def space_id(self) -> bytes: ...

    def sealing_key(self) -> SpaceKey: ...

    def key(self, key_id: bytes) -> SpaceKey | None: ...

    def signer(self, writer: Writer, seq: int) -> bytes | None:
        """The public key that signs this frame, or None if no frame of that number counts, so far."""

    def author(self, writer: Writer) -> bytes | None:
        """The public key of the present or former member."""

    def needs_proof(self, writer: Writer) -> bool:
        """Whether a signature is not enough, and its frames must lead to a mark."""

    def is_marked(self, writer: Writer, seq: int, hashed: bytes) -> bool: ...

    def next_mark(self, writer: Writer, seq: int) -> int | None: ...

    @property
    def rulings(self) -> object:
        """Changes whenever a mark may have stopped counting."""


def header_of(raw: bytes) -> Header:
    if raw[:1] > bytes([VERSION]):
        raise NewerFormatError("a newer ramet wrote a frame that this one cannot read; upgrade this device")
    if not _HEADER.size + SEAL_OVERHEAD + SIGNATURE_SIZE <= len(raw) <= MAX_BODY_SIZE + 1024:
        raise DamagedError(f"a frame cannot be {len(raw)} bytes long")
    header = Header._make(_HEADER.unpack_from(raw))
    if (
        not header.version
        or header.flags > COMPRESSED | BASE
        or header.part >= min(header.parts, header.seq)
        or header.clock > MAX_CLOCK
        or (header.is_base and header.seq != header.part + 1)
    ):
        raise DamagedError("a frame's header is malformed")
    return header


def tops_of(raws: Iterable[bytes]) -> Vector:
    """The highest frame of each writer. It checks nothing, and is much quicker than reading the headers."""
    places = sorted(raw[2 : 2 + WRITER_SIZE + 4] for raw in raws if len(raw) >= _HEADER.size)
    return {place[:WRITER_SIZE]: int.from_bytes(place[WRITER_SIZE:]) for place in places}


def _signed_hash(raw: bytes) -> bytes:
    return hashlib.sha256(memoryview(raw)[:-SIGNATURE_SIZE]).digest()


def frame_hash(raw: bytes) -> bytes:
    """Covers the signature too, so that a frame vouched for by its successor also stands alone."""
    return hashlib.sha256(raw).digest()[:HASH_SIZE]


def encode_op(topic: bytes, body: Any, rules: int) -> bytes:
    return cbor2.dumps([topic, body] if rules == FIRST_RULES else [topic, body, rules])


def encode_base_op(op: Op) -> bytes:
    fields = [op.topic, op.body, op.dot, op.wall_ms]
    return cbor2.dumps(fields if op.rules == FIRST_RULES else [*fields, op.rules])


def split_entries(entries: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    """Cut a commit's encoded ops into frames' worth. An empty commit is one empty frame."""
    start = size = 0
    for index, entry in enumerate(entries):
        if size and size + len(entry) > TARGET_BODY_SIZE:
            yield entries[start:index]
            start, size = index, 0
        size += len(entry)
    yield entries[start:]


class FrameCodec:
    """Compresses, encrypts and signs frames, and opens them again.

    `open` checks no signature: for a frame from outside, call `is_signed_by` as well.
    """

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring
        self._sealers: dict[bytes, Sealer] = {}
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._decompressor = zstandard.ZstdDecompressor()

    def seal(
        self, identity: Identity, header: Header, wall_ms: int, links: Vector, entries: Sequence[bytes]
    ) -> tuple[bytes, Frame]:
        """The frame's bytes, and its content as every other device will decode it."""
        plain = b"".join([b"\x9f", cbor2.dumps(wall_ms), cbor2.dumps(links), *entries, b"\xff"])
        body = plain
        if len(plain) >= _COMPRESS_FROM and len(packed := self._compressor.compress(plain)) < len(plain):
            body, header = packed, header._replace(flags=header.flags | COMPRESSED)
        head = _HEADER.pack(*header)
        unsigned = head + self._sealer(header.key_id, header.writer).seal(body, self._keyring.space_id + head)
        signature = identity.sign("frame", self._keyring.space_id + hashlib.sha256(unsigned).digest())
        return unsigned + signature, _decode(header, plain)

    def is_signed_by(self, raw: bytes, public_key: bytes) -> bool:
        return verify(public_key, "frame", self._keyring.space_id + _signed_hash(raw), raw[-SIGNATURE_SIZE:])

    def open(self, raw: bytes, header: Header | None = None) -> Frame:
        """`header` is `header_of(raw)`, if the caller has it."""
        header = header or header_of(raw)
        context = self._keyring.space_id + raw[: _HEADER.size]
        body = self._sealer(header.key_id, header.writer).open(raw[_HEADER.size : -SIGNATURE_SIZE], context)
        return _decode(header, self._unpacked(body) if header.flags & COMPRESSED else body)

    def skim(self, raws: Sequence[bytes]) -> list[BareOp]:
        """The ops of frames that `open` has accepted before. It checks their seals, and not their shapes."""
        headers = list(map(_HEADER.unpack_from, raws))
        space_id, start, plains, sealed_by = self._keyring.space_id, _HEADER.size, [], None
        for raw, header in zip(raws, headers, strict=True):
            if sealed_by != (sealed_by := (header[8], header[2])):
                unseal = self._sealer(*sealed_by).open
            body = unseal(raw[start:-SIGNATURE_SIZE], space_id + raw[:start])
            plains.append(self._unpacked(body) if header[1] & COMPRESSED else body)
        bodies = load_plain(b"\x9f%b\xff" % b"".join(plains), MAX_NESTING + 1)
        ops: list[BareOp] = []
        for (_, flags, writer, seq, _, _, _, clock, _, _), body in zip(headers, bodies, strict=True):
            for op in body[2:]:
                if flags & BASE:
                    ops.append((op[2], op[0], op[1], op[3], 0, op[4] if len(op) > 4 else FIRST_RULES))
                else:
                    rules = op[2] if len(op) > 2 else FIRST_RULES
                    ops.append((make_dot(clock, writer), op[0], op[1], body[0], seq, rules))
                    clock += 1
        return ops

    def _unpacked(self, body: bytes) -> bytes:
        try:
            if not 0 <= zstandard.frame_content_size(body) <= MAX_BODY_SIZE:
                raise DamagedError(f"a frame would unpack to over {MAX_BODY_SIZE >> 20} MiB")
            return self._decompressor.decompress(body, allow_extra_data=False)
        except zstandard.ZstdError as error:
            raise DamagedError(f"a frame does not unpack: {error}") from None

    def _sealer(self, key_id: bytes, writer: Writer) -> Sealer:
        name = key_id + writer
        if name not in self._sealers:
            key = self._keyring.key(key_id)
            if key is None:
                raise DamagedError("a frame is sealed under a key that this device does not have")
            if len(self._sealers) >= 256:
                self._sealers.clear()
            self._sealers[name] = Sealer(derive(key.secret, "frame key", writer))
        return self._sealers[name]


def _decode(header: Header, plain: bytes) -> Frame:
    """Fields that follow an op's rules are a later release's, and are skipped."""
    try:
        wall_ms, links, *entries = load_plain(plain)
        if header.is_base:
            ops = [Op(dot, topic, body, wall, 0, *rest[:1]) for topic, body, dot, wall, *rest in entries]
            sound = all(_is_dot(op.dot) and _is_time(op.wall_ms) for op in ops)
        else:
            writer, seq = header.writer, header.seq
            ops = [
                Op(make_dot(clock, writer), topic, body, wall_ms, seq, *rest[:1])
                for clock, (topic, body, *rest) in enumerate(entries, header.clock)
            ]
            sound = _is_time(wall_ms)
        if (
            sound
            and len(ops) == header.op_count
            and is_vector(links)
            and all(type(op.topic) is bytes and type(op.rules) is int and 0 < op.rules < 2**32 for op in ops)
        ):
            return Frame(header, links, ops, len(plain))
    except MISSHAPEN:
        pass
    raise DamagedError("a frame's body is malformed")


def _is_dot(value: object) -> bool:
    return type(value) is bytes and len(value) == DOT_SIZE and clock_of(value) <= MAX_CLOCK


def _is_time(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**47


def is_vector(value: object) -> bool:
    return type(value) is dict and all(
        type(writer) is bytes and len(writer) == WRITER_SIZE and type(seq) is int and 0 < seq <= MAX_SEQ
        for writer, seq in value.items()
    )
