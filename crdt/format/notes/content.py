"""A file's bytes and the forms in which an op can carry them."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, TypeAlias

ContentHash: TypeAlias = Callable[[bytes], bytes]
"""The id that some bytes would have as a blob."""


class Form(IntEnum):
    PAGE = 0
    """Merged by line."""
    INLINE = 1
    """Whole, inside the op. Text merges by line where the changes are apart."""
    JSON = 2
    """Whole, inside the op, and merged by key if it parses."""
    BLOB = 3
    """Whole, beside the ops."""


class Syntax(IntEnum):
    """Which reader checks a merge of inline text. The save names it, so a rename changes no merge."""

    PLAIN = 0
    JSON = 1
    CSS = 2
    BIB = 3
    CSV = 4
    EDN = 5
    PYTHON = 6
    TOML = 7
    XML = 8
    YAML = 9


class Handling(IntEnum):
    """What a file's path says about merging it."""

    MERGED = 0
    WHOLE = 1
    """The user marked it as never merged."""
    VIEW_STATE = 2


class Content(NamedTuple):
    form: Form
    hash: bytes
    size: int
    mtime_ns: int
    executable: bool
    data: bytes | None
    """Not needed for a blob, which the caller stores."""
    closed: int = 0
    """Who may not read it. Only a Create carries this."""
    handling: Handling = Handling.MERGED
