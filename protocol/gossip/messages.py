"""The gossip messages. Each is a MessagePack array: its number, then its fields."""

from collections.abc import Callable
from typing import Any, Final, NamedTuple, TypeAlias

from ramet.crdt.clock import WRITER_SIZE
from ramet.crdt.vector import Vector
from ramet.protocol.gossip.summary import ALL_BUCKETS, EMPTY_SUMMARY
from ramet.protocol.wire import ProtocolError, binary_entries, expect, fields, pack, plain_text, unpack
from ramet.storage.log.frame import MAX_SEQ
from ramet.storage.log.index import Range

BUSY: Final = 0
WAITING: Final = 1
"""Idle, but possibly short of history."""
PAUSED: Final = "it is paused; run `ramet resume` there"
"""A reason with a meaning: the device sends and takes no frames until it says otherwise."""
HOLDING: Final = "a mass change is held there; see `ramet status` there"
"""Another: the device is idle and has applied all that it holds, but keeps back a change of its own."""
DIGEST_SIZE = 12
PEER_ID_SIZE = 4
MAX_REASON = 500
Condition: TypeAlias = bytes | int | str
"""BUSY, WAITING, the digest of a device that has nothing left to do, or why an idle one is stuck."""

UNASKED, ANSWER_PART, ANSWER_END = range(3)


class Hello(NamedTuple):
    summary: bytes
    trust_digest: bytes
    wall: int
    """Seconds since 1970, so that a wrong clock can be named."""


class Holdings(NamedTuple):
    """The sender's vector in `buckets`. In the others it equals the one in the receiver's Hello."""

    buckets: int
    entries: Vector


class Update(NamedTuple):
    frames: list[bytes]
    entries: Vector
    """Those of the sender's vector that rose since its last message, unless `frames` shows it."""
    condition: Condition
    extras: int
    """Changes when the sender gains something that its vector does not show: a blob, or a gap's frames."""
    answer: int


class Want(NamedTuple):
    ranges: list[Range]


class Statements(NamedTuple):
    statements: list[bytes]


class Snapshot(NamedTuple):
    vector: Vector
    state: bytes


class Receipts(NamedTuple):
    """From an author: these peers, and the receiver, have said that they are level with it, and idle."""

    entries: Vector
    digest: bytes
    peers: bytes
    """Their short ids, joined."""


Message: TypeAlias = Hello | Holdings | Update | Want | Statements | Snapshot | Receipts


def _within(low: int, high: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        if not low <= expect(value, int) <= high:
            raise ProtocolError("the peer sent a number that is out of range")
        return int(value)

    return check


def _sized(size: int) -> Callable[[Any], bytes]:
    def check(value: Any) -> bytes:
        if len(expect(value, bytes)) != size:
            raise ProtocolError(f"the peer sent {len(value)} bytes where {size} belong")
        return bytes(value)

    return check


_writer, _seq, _count = _sized(WRITER_SIZE), _within(1, MAX_SEQ), _within(0, 2**63)


def _bytes(value: Any) -> bytes:
    return expect(value, bytes)


def _byte_strings(value: Any) -> list[bytes]:
    return [expect(each, bytes) for each in expect(value, list)]


def _vector(value: Any) -> Vector:
    return {_writer(writer): _seq(seq) for writer, seq in binary_entries(expect(value, dict)).items()}


def _ranges(value: Any) -> list[Range]:
    ranges = (fields(each, bytes, int, int) for each in expect(value, list))
    return [(_writer(writer), _seq(low), _seq(high)) for writer, low, high in ranges]


def _condition(value: Any) -> Condition:
    if type(value) is str:
        return plain_text(value, MAX_REASON)
    if type(value) is bytes:
        return _sized(DIGEST_SIZE)(value)
    # A condition that is unknown here must not pass for idle.
    return WAITING if type(value) is int and value == WAITING else BUSY


def _answer(value: Any) -> int:
    """One that is unknown here must not pass for the last."""
    return ANSWER_PART if _count(value) > ANSWER_END else int(value)


_FIELDS: dict[Callable[..., Message], tuple[Callable[[Any], Any], ...]] = {
    Hello: (_sized(len(EMPTY_SUMMARY)), _bytes, _count),
    Holdings: (_within(0, ALL_BUCKETS), _vector),
    Update: (_byte_strings, _vector, _condition, _count, _answer),
    Want: (_ranges,),
    Statements: (_byte_strings,),
    Snapshot: (_vector, _bytes),
    Receipts: (_vector, _sized(DIGEST_SIZE), _bytes),
}
_TYPES = list(_FIELDS)


def encode(message: Message) -> bytes:
    if type(message) is Update and type(message.condition) is str:
        message = message._replace(condition=plain_text(message.condition, MAX_REASON))
    return pack([_TYPES.index(type(message)), *message])


def decode(data: bytes) -> Message | None:
    """None for a message of a later release. The fields that one has added are skipped."""
    number, *values = expect(unpack(data), list) or [None]
    if _count(number) >= len(_TYPES):
        return None
    checks = _FIELDS[_TYPES[number]]
    if len(values) < len(checks):
        raise ProtocolError("the peer sent a message with too few fields")
    message: Message = _TYPES[number](*(check(value) for check, value in zip(checks, values, strict=False)))
    return message
