"""The undo, do, redo loop of Kleppmann, Mulligan, Gomes and Beresford's move operation.

A structure is what comes of doing its ops in stamp order. A late op is put in its place by undoing the ones
above it and doing them again, so undo must be the exact inverse of do, also for an op that did nothing.
"""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable
from itertools import groupby, islice
from operator import itemgetter, lt
from typing import Any, Generic, TypeVar

OpT = TypeVar("OpT", bound=tuple[Any, ...])
UndoT = TypeVar("UndoT")

_stamp = itemgetter(0)


def _in_order(ops: list[OpT]) -> list[OpT]:
    """Sorted, and each stamp once. Usually they are already."""
    stamps = list(map(_stamp, ops))
    if all(map(lt, stamps, islice(stamps, 1, None))):
        return ops
    return [next(same) for _, same in groupby(sorted(ops, key=_stamp), _stamp)]


class ReplayNeededError(Exception):
    """An op belongs inside a snapshot, which cannot be undone. Apply all the ops to an empty structure."""


class Reordering(ABC, Generic[OpT, UndoT]):
    """Ops are tuples that start with a stamp. Stamps are unique and totally ordered."""

    def __init__(self) -> None:
        self._log: list[OpT] = []
        self._undo: list[UndoT] = []
        self._floor: Any = None
        """The highest stamp in the snapshot that was loaded, if one was."""

    @abstractmethod
    def do_op(self, op: OpT) -> UndoT:
        """Returns what `undo_op` needs, which stays in memory and is never stored or sent."""

    @abstractmethod
    def undo_op(self, op: OpT, before: UndoT) -> None:
        """Take back the op that was done last."""

    def apply(self, ops: Iterable[OpT]) -> list[OpT]:
        """Take in ops, in any order and with repeats. Returns those done or redone.

        Raises ReplayNeededError, and changes nothing, if one is at or below the snapshot that was loaded.
        """
        window = _in_order(list(ops))
        if not window:
            return window
        if self._floor is not None and window[0][0] <= self._floor:
            raise ReplayNeededError
        log, undo = self._log, self._undo
        start = bisect_left(log, window[0][0], key=_stamp)
        if start < len(log):
            window = _in_order(self._undo_from(start) + window)
        undo += map(self.do_op, window)
        log += window
        return window

    def _undo_from(self, start: int) -> list[OpT]:
        log, undone = self._log, self._log[start:]
        while len(log) > start:
            self.undo_op(log.pop(), self._undo.pop())
        return undone


class UndoLog:
    """Writes to lists and dicts, and records what was there, so that `rewind` undoes any op exactly."""

    _ABSENT = object()

    def __init__(self) -> None:
        self._entries: list[Any] = []

    def put(self, table: dict[Any, Any], key: Any, value: Any) -> None:
        self._entries += table, key, table.get(key, self._ABSENT)
        table[key] = value

    def assign(self, items: list[Any], index: int, value: Any) -> None:
        self._entries += items, index, items[index]
        items[index] = value

    def extend(self, items: list[Any], values: Iterable[Any]) -> None:
        self._entries += items, None, len(items)
        items += values

    def mark(self) -> int:
        return len(self._entries)

    def rewind(self, mark: int) -> None:
        entries = self._entries
        while len(entries) > mark:
            old, key, container = entries.pop(), entries.pop(), entries.pop()
            if key is None:
                del container[old:]
            elif old is self._ABSENT:
                del container[key]
            else:
                container[key] = old
