"""Keeps recent small edits, so that a file on disk can be updated without building its page."""

import cbor2

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import Version, dots_of
from ramet.crdt.format.notes.ops import CONTINUES, Save
from ramet.crdt.format.page import patched

_MOST_BYTES = 4 << 20
_OVERHEAD = 200
_MAX_CHAIN = 16
"""Each edit on the way copies the whole text, so past this a page is cheaper."""


class RecentPatches:
    """A bounded cache of page edits and their hints. Losing it costs only time."""

    def __init__(self) -> None:
        self._next: dict[Dot, tuple[Dot, bytes]] = {}
        """For a version, the one that replaced it, and that one's payload and hint, encoded, or nothing."""
        self._size = 0

    def add(self, save: Save) -> None:
        """Keep a save that replaces its file's only head, if there is room."""
        if self._size < _MOST_BYTES and save.form == Form.PAGE and save.flags & CONTINUES:
            packed = b"" if save.detail is None else cbor2.dumps([save.data, save.detail])
            self._next[save.parents[0]] = save.dot, packed
            self._size += len(packed) + _OVERHEAD

    def clear(self) -> None:
        self._next, self._size = {}, 0

    def starts_at(self, dots: tuple[Dot, ...]) -> bool:
        return len(dots) == 1 and dots[0] in self._next

    def between(self, old: Version, new: Version) -> list[bytes] | None:
        """The edits from `old` to `new` for `apply_patches`, or None if they are missing or too many."""
        here, goal, patches = dots_of(old), dots_of(new), list[bytes]()
        while self.starts_at(here) and len(patches) < _MAX_CHAIN:
            dot, packed = self._next[here[0]]
            if not packed:
                break
            patches.append(packed)
            if (here := (dot,)) == goal:
                return patches
        return None


def apply_patches(patches: list[bytes], text: bytes | None) -> bytes | None:
    """Patch a file's bytes. A hint can be wrong, so check the result against the version's hash."""
    for packed in patches:
        if text is not None:
            text = patched(text, *cbor2.loads(packed))
    return text
