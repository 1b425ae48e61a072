"""The commit that is being built."""

from typing import Any

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.ops import MAX_NAME, MAX_VALUE, Body, Code, body, is_well_formed
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.state import MAIN_TOPIC, Mint

MAX_PROPERTIES = 256


class Draft:
    """Collects the ops of one commit, and refuses malformed ones. `state` shows them only after it."""

    def __init__(self, state: PhotosState, mint: Mint) -> None:
        self.state = state
        self._mint = mint
        self._added: set[str] = set()

    def add(self, code: Code, *fields: Any) -> None:
        self.add_body(body(code, *fields))

    def add_once(self, code: Code, *fields: Any) -> None:
        if (key := repr((code, fields))) not in self._added:
            self._added.add(key)
            self.add(code, *fields)

    def add_body(self, op: Body) -> None:
        if not is_well_formed(op):
            raise RametError(f"names may have {MAX_NAME:,} characters and values {MAX_VALUE:,}; shorten it")
        self._mint(MAIN_TOPIC, op)


def checked_text(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise RametError(f"{text[:80]!r} is not UTF-8; type it again") from None
    return text


def checked_name(name: str) -> str:
    if not name.strip() or "/" in name or "\0" in name:
        raise RametError(f"{name[:80]!r} cannot be a name; give one that is not blank and has no slash")
    return checked_text(name)
