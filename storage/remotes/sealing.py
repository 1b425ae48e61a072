"""Objects, each sealed as a whole and bound to its name."""

import os
import struct
import zlib
from collections.abc import Callable, Sequence

from ramet.crdt.errors import RametError
from ramet.storage.crypto.keys import Identity, Sealer, SpaceKey, derive
from ramet.storage.crypto.wrapping import WRAP_SIZE, unwrap, wrap
from ramet.storage.errors import DamagedError, NewerFormatError

VERSION = 1
NEWEST_VERSION = 2
"""Read like 1. It marks added fields, which release 0.1.0 would otherwise take for damage."""
_MAGIC = b"ramet"
_SALT_SIZE = 16
# The version comes twice, the second time inverted, so that damage is not taken for a newer format.
_HEADER = struct.Struct(f">5sBB8s{_SALT_SIZE}sH")
_CHECKSUM = struct.Struct(">I")
_SLOT_INFO = b"ramet remote slot\0"


class LockedError(RametError):
    """An object whose header is intact, sealed under a key that is not at hand."""


def seal(key: SpaceKey, name: str, plain: bytes, readers: Sequence[bytes] = ()) -> bytes:
    """The exchange keys in `readers` can open it too, with no space key."""
    salt = os.urandom(_SALT_SIZE)
    secret = derive(key.secret, "remote object", salt)
    slots = sorted(wrap(secret, reader, _SLOT_INFO) for reader in readers)
    header = _HEADER.pack(_MAGIC, VERSION, VERSION ^ 0xFF, key.id, salt, len(slots)) + b"".join(slots)
    header += _CHECKSUM.pack(zlib.crc32(header))
    return Sealer(secret).seal(plain, header + name.encode(), prefix=header)


def unseal(
    name: str, sealed: bytes, key_of: Callable[[bytes], SpaceKey | None], reader: Identity | None = None
) -> bytes:
    if sealed.startswith(_MAGIC) and len(sealed) > 6 and NEWEST_VERSION < sealed[5] == sealed[6] ^ 0xFF:
        raise NewerFormatError("a newer ramet wrote to this remote; upgrade this device")
    try:
        *_, key_id, salt, slot_count = _HEADER.unpack_from(sealed)
        end = _HEADER.size + slot_count * WRAP_SIZE
        intact = _CHECKSUM.unpack_from(sealed, end)[0] == zlib.crc32(sealed[:end])
    except struct.error:
        intact = False
    if not intact:
        raise DamagedError("its header is damaged")
    secret = None
    if (key := key_of(key_id)) is not None:
        secret = derive(key.secret, "remote object", salt)
    elif reader is not None:
        slots = (sealed[at : at + WRAP_SIZE] for at in range(_HEADER.size, end, WRAP_SIZE))
        secret = next(filter(None, (unwrap(slot, reader, _SLOT_INFO) for slot in slots)), None)
    if secret is None:
        raise LockedError("it is sealed under a key that this device does not have")
    end += _CHECKSUM.size
    try:
        return Sealer(secret).open(memoryview(sealed)[end:], sealed[:end] + name.encode())
    except DamagedError:
        raise DamagedError("it was damaged, altered or renamed") from None
