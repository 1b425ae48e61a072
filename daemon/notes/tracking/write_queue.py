"""The paths that the writer has yet to look at."""

from collections.abc import Callable, Iterable

from ramet.daemon.engine.kind import Arrival
from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import LEFTOVER, Record


class WriteQueue:
    """Paths where the state and the ledger may differ. Adding one needlessly costs only a look."""

    def __init__(self, ledger: Ledger, on_written: Callable[[Arrival], None]) -> None:
        self._ledger = ledger
        self._on_written = on_written
        self._paths: dict[bytes, None] = {}

    def __len__(self) -> int:
        return len(self._paths)

    def add(self, path: bytes) -> None:
        self._paths[path] = None

    def add_all(self, paths: Iterable[bytes]) -> None:
        self._paths.update(dict.fromkeys(paths))

    def note_and_add(self, record: Record) -> None:
        """Note in the ledger what the disk holds, and queue the path, since the state may hold more."""
        self._ledger.put(record)
        self._paths[record.path] = None

    def add_vacated(self, path: bytes) -> None:
        """The state may want something else there, and a leftover folder above it may now be empty."""
        self._paths[path] = None
        if (parent := self._ledger.get(parent_of(path))) and parent.version == LEFTOVER:
            self._paths[parent.path] = None

    def written(self, old: Record | None, new: Record | None) -> None:
        """Report that the writer has made, replaced, moved or removed a file."""
        stays = bool(old and new and old.path == new.path)
        if old and old.stat.is_file and not stays:
            self._on_written(Arrival(old.path, was_there=True, is_there=False))
        if new and new.stat.is_file:
            self._on_written(Arrival(new.path, was_there=stays, is_there=True))

    def take_all(self) -> list[bytes]:
        """In reverse order, so that popping from the end gives parents first."""
        paths = sorted(self._paths, reverse=True)
        self._paths.clear()
        return paths
