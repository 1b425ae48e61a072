"""A table of paths that outlives the daemon."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from ramet.daemon.notes.disk.folder import is_within, parent_of
from ramet.storage.files.private import Journal

Row = TypeVar("Row", bound=tuple[Any, ...])

_SPARE_RECORDS = 1000


class PathTable(Mapping[bytes, Row]):
    """Owns one journal. A change is durable when `update` returns, and shows only then."""

    def __init__(self, journal: Journal, make_row: Callable[..., Row]) -> None:
        self._journal = journal
        self._rows: dict[bytes, Row] = {}
        self._by_folder: dict[bytes, dict[bytes, Row]] = {}
        records = journal.read()
        self._records = len(records)
        for path, fields in records:
            self._set(path, fields and make_row(*fields))

    def __getitem__(self, path: bytes) -> Row:
        return self._rows[path]

    def __contains__(self, path: object) -> bool:
        return path in self._rows

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def in_folder(self, folder: bytes) -> Mapping[bytes, Row]:
        return self._by_folder.get(folder, {})

    def within(self, folder: bytes) -> dict[bytes, Row]:
        return {path: row for path, row in self._rows.items() if is_within(path, folder)}

    def update(self, changes: Mapping[bytes, Row | None]) -> None:
        """None removes a row."""
        news = [(path, row) for path, row in changes.items() if self._rows.get(path) != row]
        if not news:
            return
        if self._records > 2 * len(self._rows) + _SPARE_RECORDS:
            self._journal.rewrite(self._rows.items())
            self._records = len(self._rows)
        self._journal.append(news, sync=True)
        self._records += len(news)
        for path, row in news:
            self._set(path, row)

    def move(self, old: bytes, new: bytes) -> None:
        rows = self.within(old)
        self.update(dict.fromkeys(rows) | {new + path[len(old) :]: row for path, row in rows.items()})

    def _set(self, path: bytes, row: Row | None) -> None:
        for rows in self._rows, self._by_folder.setdefault(parent_of(path), {}):
            if row is None:
                rows.pop(path, None)
            else:
                rows[path] = row
