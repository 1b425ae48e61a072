"""Types for phones, and for the door that they reach a space by."""

from typing import TypedDict

from ramet.daemon.control.shapes.common import Named


class Phone(Named):
    id: str
    """What the `door` methods call it."""
    name: str
    url: str
    user: str
    certificate: str | None
    """The PEM file that the phone must trust. None for plain HTTP."""
    made_certificate: bool
    """Whether ramet made that, as opposed to the user."""
    fingerprint: str | None
    """SHA-256 of that certificate."""
    listen: str
    added: float
    problem: str | None
    """Why the door does not answer."""


class AddedPhone(Phone):
    password: str


class Phones(TypedDict):
    phones: list[Phone]


class DoorItem(TypedDict):
    path: bytes
    size: int | None
    """None for a folder."""
    time: int
    etag: str
    basis: str
    """The ETag of what the phone last fetched or put there. Empty if that is nothing."""
