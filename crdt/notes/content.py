"""A file's bytes as they are handed in, and the choice of how to carry them."""

from collections.abc import Callable
from enum import IntEnum
from typing import Final, NamedTuple, TypeAlias

from ramet.crdt.page import MAX_PAGE_SIZE, is_page, is_page_name

MAX_INLINE_SIZE: Final = 16 << 10
MAX_JSON_SIZE: Final = 1 << 20
_JSON_ENDINGS = (b".json", b".canvas")

ContentHash: TypeAlias = Callable[[bytes], bytes]
"""The id that some bytes would have as a blob."""


class Form(IntEnum):
    PAGE = 0
    """Merged by line."""
    INLINE = 1
    """Whole, inside the op."""
    JSON = 2
    """Whole, inside the op, and merged by key if it parses."""
    BLOB = 3
    """Whole, beside the ops."""


class Content(NamedTuple):
    form: Form
    hash: bytes
    size: int
    mtime_ns: int
    executable: bool
    data: bytes | None
    """Not needed for a blob, which the caller stores."""


def needs_bytes(name: bytes, size: int) -> bool:
    """False if the file is a blob whatever it holds."""
    return _whole_form(name, size) != Form.BLOB or (size <= MAX_PAGE_SIZE and is_page_name(name))


def form_of(name: bytes, data: bytes) -> Form:
    return Form.PAGE if is_page(name, data) else _whole_form(name, len(data))


def _whole_form(name: bytes, size: int) -> Form:
    if size <= MAX_JSON_SIZE and name.lower().endswith(_JSON_ENDINGS):
        return Form.JSON
    return Form.INLINE if size <= MAX_INLINE_SIZE else Form.BLOB
