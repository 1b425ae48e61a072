"""The paths that the writer has yet to look at."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from heapq import heappush
from itertools import islice

from ramet.daemon.engine.kind import Arrival
from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.paths import Paths
from ramet.daemon.notes.ledger.records import LEFTOVER, Record

_AT_ONCE = 1024


class WriteQueue:
    """Paths where the state and the ledger may differ. Adding one needlessly costs only a look.

    It also reports what was written. For a large folder, both are put off until `catch_up`.
    """

    def __init__(self, ledger: Ledger, on_written: Callable[[Arrival], None]) -> None:
        self._ledger = ledger
        self._on_written = on_written
        self._paths: set[bytes] = set()
        self._heap: list[bytes] = []
        self._unsorted = Paths()
        self._unreported: deque[Iterator[Arrival]] = deque()

    def __len__(self) -> int:
        return len(self._paths) + len(self._unsorted) + len(self._unreported)

    def add(self, path: bytes) -> None:
        if path not in self._paths:
            self._paths.add(path)
            heappush(self._heap, path)

    def add_all(self, paths: Iterable[bytes]) -> None:
        self._unsorted.add(paths)
        self._sort_some()

    def note_and_add(self, record: Record) -> None:
        """Note in the ledger what the disk holds, and queue the path, since the state may hold more."""
        self._ledger.put(record)
        self.add(record.path)

    def add_vacated(self, path: bytes) -> None:
        """The state may want something else there, and a leftover folder above it may now be empty."""
        self.add(path)
        if (parent := self._ledger.get(parent_of(path))) and parent.version == LEFTOVER:
            self.add(parent.path)

    def written(self, old: Record | None, new: Record | None) -> None:
        """Report that the writer has made, replaced or removed a file."""
        if (record := new or old) and record.stat.is_file:
            self._report([Arrival(record.path, was_there=old is not None, is_there=new is not None)])

    def moved(self, old_paths: Paths, new_paths: Paths) -> None:
        """Queue and report what the writer has moved. The lists match, and start with what was renamed."""
        self.add_all(old_paths)
        self.add_all(new_paths)
        folders = set(self._ledger.folders_under(next(iter(new_paths))))
        self._report(
            arrival
            for old, new in zip(old_paths, new_paths, strict=True)
            if new not in folders
            for arrival in (Arrival(old, was_there=True), Arrival(new, is_there=True))
        )

    def catch_up(self) -> bool:
        """Do a little of what was put off. Returns True if more remains."""
        if self._unsorted or self._unreported:
            self._sort_some()
            self._report_some()
        return bool(self._unsorted or self._unreported)

    def take_sorted(self) -> list[bytes]:
        """A heap, which gives parents first."""
        heap, self._heap, self._paths = self._heap, [], set()
        return heap

    def _sort_some(self) -> None:
        for path in self._unsorted.take_some():
            self.add(path)

    def _report(self, arrivals: Iterable[Arrival]) -> None:
        self._unreported.append(iter(arrivals))
        self._report_some()

    def _report_some(self) -> None:
        while self._unreported:
            for arrival in (some := list(islice(self._unreported[0], _AT_ONCE))):
                self._on_written(arrival)
            if len(some) == _AT_ONCE:
                return
            self._unreported.popleft()
