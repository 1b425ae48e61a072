"""A row on its way from the lines to the view."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from ramet.crdt.format.page.lines import Lines

Listed: TypeAlias = Literal["overlap", "value", "kept"]


class Listing(NamedTuple):
    """A conflict whose wordings may each have several rows."""

    kind: Listed
    line: int
    wordings: tuple[bytes, ...]
    lost: tuple[bytes, ...] = ()


class Row(NamedTuple):
    text: bytes
    line: int
    contested: bool
    """Its line has several live versions."""
    lost: tuple[bytes, ...] = ()
    """Values that the merge dropped in favour of this row. Review lists them."""
    settled: bool = False
    """True if a merge made or changed the row, so that it is not simply its line's text."""
    by_structure: bool = False
    """True if an op of rule set 2 wrote one of its line's live versions."""
    listed: Listing | None = None
    """A conflict that starts at this row."""
    wordings: tuple[bytes, ...] = ()
    """The live versions of a contested line, under rule set 2."""


Apart: TypeAlias = Callable[[int, int], bool]
"""Whether two lines were written concurrently. Only those merge: a key that one person repeated stays."""


def is_by_structure(lines: Lines, line: int) -> bool:
    return any(lines.writers[head].by_structure for head in lines.heads(line))
