"""A list of paths that can take in a large folder without spelling out each path in it."""

from collections.abc import Iterable, Iterator

_RUN = 1024


class Paths:
    """Owns runs of names, each with the prefix that they share. Paths are made as they are read or taken."""

    def __init__(self, paths: Iterable[bytes] = ()) -> None:
        self._runs: list[tuple[bytes, tuple[bytes, ...]]] = []
        self._count = 0
        self.add(paths)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[bytes]:
        return (prefix + name for prefix, names in self._runs for name in names)

    def add(self, paths: Iterable[bytes], prefix: bytes = b"") -> None:
        """`prefix` is for plain names."""
        if isinstance(paths, Paths):
            self._runs += paths._runs
            self._count += len(paths)
        elif names := tuple(paths):
            for at in range(0, len(names), _RUN):
                self._runs.append((prefix, names[at : at + _RUN]))
            self._count += len(names)

    def moved(self, old: bytes, new: bytes) -> "Paths":
        """The same paths, which are all at or beneath `old`, after that has moved."""
        moved, cut = Paths(), len(old)
        moved._runs = [
            (new + prefix[cut:], names) if prefix else (new, tuple(name[cut:] for name in names))
            for prefix, names in self._runs
        ]
        moved._count = self._count
        return moved

    def take_some(self) -> list[bytes]:
        """Remove a thousand or two from the end."""
        taken: list[bytes] = []
        while self._runs and len(taken) < _RUN:
            prefix, names = self._runs.pop()
            taken += [prefix + name for name in names]
        self._count -= len(taken)
        return taken
