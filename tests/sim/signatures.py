"""A cheap stand-in for Ed25519, which is not what the simulator is there to try."""

import contextlib
import hashlib
from unittest import mock

from cryptography.exceptions import InvalidSignature

from ramet.storage.crypto import keys


class _Key:
    """Both halves of a signing key. Anyone could forge its signatures, but damage still shows."""

    def __init__(self, data):
        self._data = bytes(data)

    from_private_bytes = from_public_bytes = classmethod(lambda cls, data: cls(data))

    def public_key(self):
        return self

    def public_bytes_raw(self):
        return self._data

    def sign(self, message):
        return hashlib.blake2b(message, key=self._data).digest()

    def verify(self, signature, message):
        if signature != self.sign(message):
            raise InvalidSignature


@contextlib.contextmanager
def cheap_signatures():
    with (
        mock.patch.object(keys, "Ed25519PrivateKey", _Key),
        mock.patch.object(keys, "Ed25519PublicKey", _Key),
    ):
        yield
