"""What can be wrong with stored or received bytes."""

from ramet.crdt.errors import RametError


class DamagedError(RametError):
    """Bytes that fail their checksum, seal or signature, or do not parse."""


class NewerFormatError(RametError):
    """Bytes written by a later ramet. They are left as they are."""
