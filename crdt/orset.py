"""The add-wins observed-remove set."""

from collections.abc import Iterable, Iterator

from ramet.crdt.clock import DOT_SIZE, Dot
from ramet.crdt.registers import Checksum


class ORSet:
    """An element is in the set while it has an add that no remove names.

    Removed dots are kept, since a remove can arrive before the add that it cancels.
    """

    def __init__(self, checksum: Checksum, label: bytes) -> None:
        self._adds: dict[bytes, bytes] = {}  # An element's dots, end to end.
        self._removed: set[bytes] = set()
        self._checksum = checksum
        self._label = label

    def __contains__(self, element: bytes) -> bool:
        return element in self._adds

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._adds)

    def observed(self, element: bytes) -> list[Dot]:
        """The dots of the element's live adds, which a remove made now must name."""
        dots = self._adds.get(element, b"")
        return [dots[start : start + DOT_SIZE] for start in range(0, len(dots), DOT_SIZE)]

    def ever_removed(self) -> set[bytes]:
        return {entry[:-DOT_SIZE] for entry in self._removed}

    def add(self, element: bytes, dot: Dot) -> None:
        dots = self.observed(element)
        if dot not in dots and element + dot not in self._removed:
            self._adds[element] = b"".join(sorted([*dots, dot]))
            self._checksum.add(self._label + b"+" + element + dot)

    def remove(self, element: bytes, observed: Iterable[Dot]) -> None:
        dots = self.observed(element)
        for dot in observed:
            if element + dot not in self._removed:
                self._removed.add(element + dot)
                self._checksum.add(self._label + b"-" + element + dot)
            if dot in dots:
                dots.remove(dot)
                self._checksum.remove(self._label + b"+" + element + dot)
        if dots:
            self._adds[element] = b"".join(dots)
        else:
            self._adds.pop(element, None)

    def dump(self) -> tuple[dict[bytes, bytes], list[bytes]]:
        return self._adds, sorted(self._removed)

    def load(self, adds: dict[bytes, bytes], removed: Iterable[bytes]) -> None:
        """Fill from `dump`. This leaves the checksum alone: its owner restores it."""
        self._adds, self._removed = adds, set(removed)
