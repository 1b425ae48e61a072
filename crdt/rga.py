"""A replicated growable array: slots, each made after another one, that are hidden but never removed.

Ops reach it in stamp order, through the reorder loop. A new slot therefore outranks all that share its
anchor, and goes straight after it with no comparison. Runs typed on two devices cannot interleave, since
each slot of a run is anchored on the one before.
"""

from collections.abc import Iterator, Sequence
from typing import Final

from ramet.crdt.numbers import numbers
from ramet.crdt.reorder import UndoLog

HEAD: Final = 0
"""The slot before the first, and after the last."""


class Rga:
    """Slots are consecutive integers, linked through two flat lists, so a long run costs no objects."""

    def __init__(self, undo_log: UndoLog) -> None:
        self._undo_log = undo_log
        self._next = [HEAD]
        self._previous = [HEAD]

    def reserve(self, count: int) -> range:
        """New slots, in no place until they are inserted."""
        start = len(self._next)
        self._undo_log.extend(self._next, numbers(start + 1, start + count + 1))
        self._undo_log.extend(self._previous, numbers(start - 1, start + count - 1))
        return range(start, start + count)

    def insert(self, run: range, anchor: int) -> None:
        """Place consecutive reserved slots, at a cost that does not depend on how many they are."""
        self._link(run[-1], self._next[anchor])
        self._link(anchor, run[0])

    def move(self, slots: Sequence[int], anchor: int) -> None:
        """`anchor` must not be one of `slots`."""
        for slot in slots:
            self._link(self._previous[slot], self._next[slot])
            self.insert(range(slot, slot + 1), anchor)
            anchor = slot

    def _link(self, left: int, right: int) -> None:
        self._undo_log.assign(self._next, left, right)
        self._undo_log.assign(self._previous, right, left)

    def after(self, slot: int) -> Iterator[int]:
        following = self._next
        while slot := following[slot]:
            yield slot

    def before(self, slot: int) -> Iterator[int]:
        previous = self._previous
        while slot := previous[slot]:
            yield slot

    def holding(self, values: Sequence[object | None]) -> list[int]:
        """In order, the slots whose entry in `values` is not None."""
        following, slot, slots = self._next, HEAD, []
        while slot := following[slot]:
            if values[slot] is not None:
                slots.append(slot)
        return slots
