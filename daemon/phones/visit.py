"""What the door may ask of a space for one phone, and the paths that it may ask about."""

import unicodedata
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path
from typing import Protocol

from ramet.crdt.format.notes.names import is_safe, join, readable
from ramet.daemon.control.refusal import refusal
from ramet.daemon.control.shapes.phones import DoorItem

MAX_DEPTH = 100
MAX_PATH_SIZE = 4000
FOLDER_TIME = 946_684_800
"""Folders have no time of their own, so all show the start of the year 2000."""


class Visit(Protocol):
    """One phone's access to one space. A change is durable when its call returns."""

    async def ready(self) -> None:
        """Raises RametError while the space would look emptier than it is."""

    def resolve(self, path: bytes) -> bytes:
        """The path as the space spells it. All other methods take such paths."""

    def items(self, path: bytes, depth: int, looks: bool, relists: bool) -> list[DoorItem]: ...

    async def read(self, path: bytes, etag: str, offset: int, completes: bool) -> bytes: ...

    async def put(self, path: bytes, file: Path, time: int | None) -> None: ...

    async def make_folder(self, path: bytes) -> None: ...

    async def delete(self, path: bytes) -> None: ...

    async def move(self, path: bytes, to: bytes) -> None: ...

    async def copy(self, path: bytes, to: bytes) -> None: ...

    def set_time(self, path: bytes, time: int) -> None: ...

    async def run(self) -> None:
        """The work between requests. It ends by cancellation."""

    def forget(self) -> None:
        """The phone is removed: drop all that is stored of it."""


def folder_item(path: bytes) -> DoorItem:
    return {"path": path, "size": None, "time": FOLDER_TIME, "etag": "", "basis": ""}


def check_path(path: bytes) -> None:
    names = path.split(b"/") if path else []
    if len(names) > MAX_DEPTH or len(path) > MAX_PATH_SIZE:
        reason = f"a path has at most {MAX_DEPTH} names and {MAX_PATH_SIZE:,} bytes"
        raise refusal(HTTPStatus.REQUEST_URI_TOO_LONG, reason)
    for name in names:
        if not is_safe(name):
            raise refusal(HTTPStatus.FORBIDDEN, f"the name {readable(name)[:80]!r} is reserved or too long")


def spellings(path: bytes) -> list[bytes]:
    """As given, then composed and decomposed: iOS and Android write accents differently."""
    text = path.decode(errors="surrogateescape")
    forms = text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)
    return [each.encode(errors="surrogateescape") for each in dict.fromkeys(forms)]


def as_spelled(path: bytes, exists: Callable[[bytes], bool]) -> bytes:
    """Each name in the spelling that exists, or else as it is given."""
    if path.isascii():
        return path
    found = b""
    for name in path.split(b"/"):
        candidates = [join(found, each) for each in spellings(name)]
        found = next(filter(exists, candidates), candidates[0])
    return found
