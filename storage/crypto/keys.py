"""Keys, and the only calls into the ciphers."""

import functools
import hashlib
import os
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from ramet.crdt.clock import DEVICE_TAG_SIZE
from ramet.storage.errors import DamagedError

SECRET_SIZE = 32
KEY_ID_SIZE = 8
SIGNATURE_SIZE = 64
_NONCE_SIZE = 12
SEAL_OVERHEAD = _NONCE_SIZE + 16
_QUICKER_TO_COPY = 4096


def _label(purpose: str) -> bytes:
    return b"ramet " + purpose.encode() + b"\0"


def derive(secret: bytes, purpose: str, context: bytes = b"") -> bytes:
    return HKDF(SHA256(), SECRET_SIZE, None, _label(purpose) + context).derive(secret)


def tag_of(public_key: bytes) -> bytes:
    """The bytes that every writer of this device starts with."""
    return hashlib.sha256(public_key).digest()[:DEVICE_TAG_SIZE]


@functools.lru_cache(maxsize=64)
def _verifier(public_key: bytes) -> Ed25519PublicKey:
    return Ed25519PublicKey.from_public_bytes(public_key)


def verify(public_key: bytes, purpose: str, message: bytes, signature: bytes) -> bool:
    try:
        _verifier(public_key).verify(signature, _label(purpose) + message)
    except (InvalidSignature, ValueError):
        return False
    return True


class Sealer:
    """AES-256-GCM under one key, with a random nonce in front. `context` is bound but not stored."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def seal(self, data: bytes, context: bytes, prefix: bytes = b"") -> bytes:
        """`prefix` goes in front of the result, which saves a caller a copy of large data."""
        nonce = os.urandom(_NONCE_SIZE)
        return prefix + nonce + self._cipher.encrypt(nonce, data, context)

    def open(self, sealed: bytes | memoryview, context: bytes) -> bytes:
        view = memoryview(sealed) if len(sealed) > _QUICKER_TO_COPY else sealed
        try:
            return self._cipher.decrypt(view[:_NONCE_SIZE], view[_NONCE_SIZE:], context)
        except (InvalidTag, ValueError):
            raise DamagedError("sealed data is damaged, or was sealed under another key") from None


class SpaceKey(NamedTuple):
    id: bytes
    secret: bytes


class Identity:
    """A member's keys, all derived from one secret."""

    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self.signing_key = Ed25519PrivateKey.from_private_bytes(derive(secret, "signing key"))
        self.exchange_key = X25519PrivateKey.from_private_bytes(derive(secret, "exchange key"))
        self.public_key = self.signing_key.public_key().public_bytes_raw()
        self.exchange_public_key = self.exchange_key.public_key().public_bytes_raw()
        self.tag = tag_of(self.public_key)

    def sign(self, purpose: str, message: bytes) -> bytes:
        return self.signing_key.sign(_label(purpose) + message)
