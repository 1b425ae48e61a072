"""The kinds of signed statement, and their bytes."""

import hashlib
import struct
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from ramet.crdt.clock import DEVICE_TAG_SIZE, WRITER_SIZE, Writer, device_tag
from ramet.crdt.vector import Vector
from ramet.protocol.membership.card import KEY_SIZE, Card, card_from, is_name
from ramet.protocol.wire import ProtocolError, binary_entries, pack, unpack
from ramet.storage.crypto.keys import KEY_ID_SIZE, SIGNATURE_SIZE, Identity, tag_of, verify
from ramet.storage.crypto.wrapping import WRAP_SIZE
from ramet.storage.errors import DamagedError, NewerFormatError
from ramet.storage.log.frame import HASH_SIZE

VERSION = 1
NEWEST_VERSION = 2
"""Parsed like version 1. It marks added fields and types, which 0.1.0 would otherwise take for damage."""
MAX_STATEMENT_SIZE = 1 << 20
MAX_TERM = 1 << 32
RECEIVE_ONLY_TERM = 1 << 31
"""Seats from this term on are receive-only, so that no seat can be admitted in both roles."""
INVITATION_TERM = 1 << 30
"""Seats from this term up to the receive-only ones are invitations. An odd one invites only to receive."""
ID_SIZE = 32
NONCE_SIZE = 16
_PURPOSE = "statement"
_MARK = struct.Struct(f">I{HASH_SIZE}s")


class Seat(NamedTuple):
    """One period of a device's membership. Readmission starts a new term, and revives no old statement."""

    key: bytes
    term: int

    @property
    def receives_only(self) -> bool:
        """Such a seat is given the keys, and can sign no statement and no frame."""
        return self.term >= RECEIVE_ONLY_TERM

    @property
    def may_write(self) -> bool:
        return self.term < INVITATION_TERM

    @property
    def is_invitation(self) -> bool:
        """Such a seat is given the keys, and can only admit a device and pass them on."""
        return not (self.may_write or self.receives_only)

    @property
    def invites_to_receive(self) -> bool:
        return self.is_invitation and self.term % 2 == 1


class Founding(NamedTuple):
    card: Card
    name: str
    kind: str
    nonce: bytes


class Admission(NamedTuple):
    card: Card
    term: int
    follows: int | None = None
    """In a change of role, the term of the seat that this one replaces."""
    expires: int | None = None
    """For an invitation, its end in Unix time."""
    remote: str | None = None
    """For an invitation, what its maker calls the remote that carries it."""

    @property
    def seat(self) -> Seat:
        return Seat(self.card.key, self.term)


class Removal(NamedTuple):
    """Ends `seat`, and vouches for the statements named. Only release 0.1.0 fills in `frames`."""

    seat: Seat
    frames: Vector
    accepted: list[bytes]


class Heard(NamedTuple):
    """The author knows that `seat` is out, and vouches for what it had accepted until then."""

    seat: Seat
    frames: Vector
    accepted: list[bytes]


class Vouch(NamedTuple):
    """The author holds these frames of former members. It counts only while the author is in."""

    marks: dict[Writer, bytes]
    """For each writer, pairs of a frame's number and hash."""

    @classmethod
    def of(cls, marks: Iterable[tuple[Writer, int, bytes]]) -> "Vouch":
        packed: dict[Writer, list[bytes]] = {}
        for writer, seq, hashed in marks:
            packed.setdefault(writer, []).append(_MARK.pack(seq, hashed))
        return cls({writer: b"".join(each) for writer, each in packed.items()})

    def hashes(self, writer: Writer) -> dict[int, bytes]:
        return dict(_MARK.iter_unpack(self.marks[writer]))


class Typed(NamedTuple):
    """The author, a phrase, was typed on the device with this key."""

    key: bytes


class Grant(NamedTuple):
    """A space key, wrapped for each device tag. The grant that mints a key says which seats were out."""

    key_id: bytes
    wraps: dict[bytes, bytes]
    excluded: list[Seat] | None


class Unknown(NamedTuple):
    """Of a type that a later release added. It is stored and passed on, and puts nobody in or out."""

    type_name: str


Body: TypeAlias = Founding | Admission | Removal | Heard | Grant | Vouch | Typed
_FIRST_TYPES = {Founding: "found", Admission: "admit", Removal: "remove", Heard: "heard", Grant: "grant"}
_TYPE_NAMES = {**_FIRST_TYPES, Vouch: "vouch", Typed: "typed"}


class Statement(NamedTuple):
    id: bytes
    raw: bytes
    space_id: bytes
    author: Seat
    body: Body | Unknown


def sign(identity: Identity, term: int, space_id: bytes, body: Body) -> Statement:
    """`space_id` is empty for a founding, whose own id becomes the space's."""
    version, values = VERSION if type(body) in _FIRST_TYPES else NEWEST_VERSION, list(body)
    while isinstance(body, Admission) and values[-1] is None:
        values.pop()
    if isinstance(body, Admission) and (not body.seat.may_write or body.follows is not None):
        version = NEWEST_VERSION
    signed = bytes([version]) + pack(
        [space_id, [identity.public_key, term], _TYPE_NAMES[type(body)], *values]
    )
    return parse(signed + identity.sign(_PURPOSE, signed), trusted=True)


def id_of(raw: bytes) -> bytes:
    return hashlib.sha256(raw).digest()


def parse(raw: bytes, *, trusted: bool = False) -> Statement:
    """`trusted` skips the signatures, for bytes that this device has checked before."""
    _require(SIGNATURE_SIZE < len(raw) <= MAX_STATEMENT_SIZE and raw[0] > 0)
    if raw[0] > NEWEST_VERSION:
        raise NewerFormatError("this space's membership was written by a newer ramet; upgrade this device")
    signed, signature = raw[:-SIGNATURE_SIZE], raw[-SIGNATURE_SIZE:]
    try:
        fields = unpack(signed[1:])
    except ProtocolError:
        raise _malformed() from None
    _require(type(fields) is list and len(fields) > 2)
    space_id, author = fields[0], _seat(fields[1])
    _require(not author.receives_only)
    if not trusted and not verify(author.key, _PURPOSE, signed, signature):
        raise DamagedError("a membership statement is damaged or forged: its signature does not match")
    body = _body(fields[2:], trusted)
    _require(not isinstance(body, Removal) or body.seat.key != author.key)
    _require(not author.is_invitation or _invitation_may_sign(author, body))
    statement_id = id_of(raw)
    if isinstance(body, Founding):
        _require(space_id == b"" and author == (body.card.key, 0))
        space_id = statement_id
    _require(_is_bytes(space_id, ID_SIZE))
    return Statement(statement_id, raw, space_id, author, body)


def founding_in(statements: Iterable[bytes]) -> Statement:
    for statement in map(parse, statements):
        if isinstance(statement.body, Founding):
            return statement
    raise DamagedError("the statement that founded the space is missing; pair with a member again")


def describe_space(statements: Iterable[bytes]) -> tuple[bytes, str, str]:
    """The id, name and kind of the space that these statements are about."""
    founding = founding_in(statements)
    assert isinstance(founding.body, Founding)
    return founding.id, founding.body.name, founding.body.kind


def _body(fields: list[Any], trusted: bool) -> Body | Unknown:
    match fields:
        case ["found", card, str(name), str(kind), nonce, *_]:
            _require(is_name(name) and is_name(kind) and _is_bytes(nonce, NONCE_SIZE))
            return Founding(card_from(card, trusted=trusted), name, kind, nonce)
        case ["admit", card, term, *added]:
            _require(_is_below(term, MAX_TERM))
            follows = added[0] if added and _is_below(added[0], MAX_TERM) else None
            admission = Admission(card_from(card, trusted=trusted), term, follows)
            if not admission.seat.is_invitation:
                return admission
            _require(admission.card.paper and len(added) > 2)
            _require(_is_below(added[1], 1 << 36) and type(added[2]) is str)
            return admission._replace(expires=added[1], remote=added[2])
        case ["remove" | "heard" as type_name, subject, dict(frames), list(accepted), *_]:
            seat, frames = _seat(subject), binary_entries(frames)
            tag = tag_of(seat.key)
            _require(all(_is_bytes(writer, WRITER_SIZE) and device_tag(writer) == tag for writer in frames))
            _require(all(_is_below(seq, 1 << 63) for seq in frames.values()))
            _require(all(_is_bytes(statement_id, ID_SIZE) for statement_id in accepted))
            return (Removal if type_name == "remove" else Heard)(seat, frames, accepted)
        case ["grant", key_id, dict(wraps), None | list() as excluded, *_]:
            wraps = binary_entries(wraps)
            _require(_is_bytes(key_id, KEY_ID_SIZE))
            _require(all(_is_bytes(t, DEVICE_TAG_SIZE) and _is_bytes(w, WRAP_SIZE) for t, w in wraps.items()))
            return Grant(key_id, wraps, None if excluded is None else [_seat(seat) for seat in excluded])
        case ["vouch", dict(marks), *_]:
            marks = binary_entries(marks)
            _require(all(_is_bytes(writer, WRITER_SIZE) for writer in marks))
            _require(
                all(type(each) is bytes and each and len(each) % _MARK.size == 0 for each in marks.values())
            )
            return Vouch(marks)
        case ["typed", key, *_]:
            _require(_is_bytes(key, KEY_SIZE))
            return Typed(key)
        case [str(type_name), *_] if type_name not in _TYPE_NAMES.values():
            return Unknown(type_name)
    raise _malformed()


def _invitation_may_sign(invitation: Seat, body: Body | Unknown) -> bool:
    match body:
        case Admission(card=card, follows=None) if not card.paper and card.key != invitation.key:
            return body.seat.receives_only == invitation.invites_to_receive
        case Grant(excluded=None):
            return True
    return False


def _seat(value: Any) -> Seat:
    _require(type(value) is list and len(value) >= 2)
    _require(_is_bytes(value[0], KEY_SIZE) and _is_below(value[1], MAX_TERM))
    return Seat(*value[:2])


def _is_bytes(value: object, size: int) -> bool:
    return type(value) is bytes and len(value) == size


def _is_below(value: object, limit: int) -> bool:
    return type(value) is int and 0 <= value < limit


def _require(condition: bool) -> None:
    if not condition:
        raise _malformed()


def _malformed() -> DamagedError:
    return DamagedError("a membership statement is malformed")
