"""What the fitters read and write."""

from typing import NamedTuple

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines


class Note(NamedTuple):
    """A Set step whose key is a prefix and a number."""

    change: Change
    row: int
    prefix: str
    number: int
    key: str


class Sheet(NamedTuple):
    lines: Lines
    slots: list[int]
    rows: list[bytes]
    lost: dict[int, bytes]
    """For each row that lost words, what it was."""

    def is_apart(self, index: int, change: Change) -> bool:
        """Whether an op that is apart from `change` added the row, or moved it here."""
        lines, line = self.lines, self.slots[index]
        if not line:
            return False
        if (trace := lines.moved.get(line)) and trace.change.concurrent(change):
            return True
        return lines.known_version(change, line) is None and not any(
            lines.writers[head].saw(change) for head in lines.heads(line)
        )
