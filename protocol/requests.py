"""What streams are opened for, and how pieces of blobs are asked for."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from ramet.protocol.wire import ProtocolError, expect, fields, pack, unpack
from ramet.storage.blobs.content import HASH_SIZE, MAX_BLOB_SIZE, BlobRef

# A stream's first message is [purpose, space id].
GOSSIP, NOTICE, BLOBS, ADDRESSES, ASK = range(5)

# Priorities.
URGENT, EDITS, RECORDS, BULK = range(4)

# Answers to GOSSIP.
ACCEPTED = pack(True)
SHOW_ADMISSION = pack(False)

# Reset codes, after the stream layer's own.
CLOSED, NOT_SHARED, DUPLICATE, FAILED, UNKNOWN_PURPOSE = range(1, 6)

MANIFEST = -1
"""The index of the piece that comes before a blob's chunks."""
DETAIL = -2
"""Stands in the place of the index for a `Detail`. Lower ones belong to later releases."""
MAX_PIECES = 256
"""In one request."""
MAX_ROLE = 128

_SPAN = struct.Struct(">II")
_MAX_SPANS = 256


class Detail(NamedTuple):
    """Asks for these spans of a chunk, each a start and a length. With none, it asks for the outline."""

    chunk: int
    spans: tuple[tuple[int, int], ...] = ()


Piece = tuple[BlobRef, int]
Request = tuple[BlobRef, int | Detail]


def opening(purpose: int, space_id: bytes) -> bytes:
    return pack([purpose, space_id])


def read_opening(message: bytes) -> tuple[int, bytes]:
    purpose, space_id = fields(unpack(message), int, bytes)
    return purpose, space_id


def read_statements(message: bytes) -> list[bytes]:
    return [each for each in expect(unpack(message), list) if type(each) is bytes]


def request_for(pieces: Sequence[Request]) -> bytes:
    return pack([[*ref, *_fields_of(wanted)] for ref, wanted in pieces])


def _fields_of(wanted: int | Detail) -> list[int | bytes]:
    if isinstance(wanted, int):
        return [wanted]
    return [DETAIL, wanted.chunk, b"".join(_SPAN.pack(*span) for span in wanted.spans)]


def read_request(message: bytes) -> list[Request]:
    """A message that is no array is a later release's, and asks for nothing."""
    if type(wanted := unpack(message)) is not list:
        return []
    if len(wanted) > MAX_PIECES:
        raise ProtocolError("the peer asked for too many pieces at once")
    return [_piece(each) for each in wanted]


def _piece(value: Any) -> Request:
    blob_id, size, role, index = fields(value, bytes, int, str, int)
    ref = BlobRef(blob_id, size, role)
    if len(blob_id) != HASH_SIZE or len(role) > MAX_ROLE or not 0 <= size <= MAX_BLOB_SIZE:
        raise ProtocolError("the peer asked for a blob that cannot exist")
    if index >= ref.chunk_count:
        raise ProtocolError("the peer asked for a chunk beyond a blob's end")
    return ref, _detail(ref, *fields(value[4:], int, bytes)) if index == DETAIL else index


def _detail(ref: BlobRef, chunk: int, packed: bytes) -> Detail:
    if not 0 <= chunk < ref.chunk_count or len(packed) % _SPAN.size or len(packed) > _MAX_SPANS * _SPAN.size:
        raise ProtocolError("the peer asked for a part of a blob that cannot exist")
    spans, end = tuple(_SPAN.iter_unpack(packed)), 0
    for start, length in spans:
        if not end <= start < start + length <= ref.chunk_size(chunk):
            raise ProtocolError("the peer asked for spans that overlap, or lie outside their chunk")
        end = start + length
    return Detail(chunk, spans)


def size_of(piece: Request) -> int:
    """The bytes that are read to answer it."""
    ref, wanted = piece
    if wanted == MANIFEST:
        return ref.chunk_count * HASH_SIZE
    return ref.chunk_size(wanted if isinstance(wanted, int) else wanted.chunk)
