"""Keeps what this device leaves out from being deleted on the devices that have it."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from ramet.crdt.format.notes.names import join
from ramet.daemon.notes.disk.abilities import Abilities
from ramet.daemon.notes.disk.folder import Folder, is_within, name_of, parent_of
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.timing import exhausts
from ramet.storage.steps import Steps


class Spared:
    """Finds what other devices have at or beneath a record and this one does without, with the folders above.

    Either a rule covers it, or this file system cannot hold its name.
    """

    def __init__(
        self, log: LogView, ignore: Ignore, abilities: Abilities, ledger: Ledger, record: Record
    ) -> None:
        self.paths: set[bytes] = set()
        self._ignore = ignore
        self._start_on_rules = partial(self._ignored, log, ignore, record)
        self._rules_seen: int | None = None
        self._search: Iterator[None] = self._unheld(log, abilities, ledger, record)

    def search(self, now: Callable[[], float]) -> bool:
        """Do a slice of the search. Returns whether `paths` is whole. New rules add to it."""
        if self._rules_seen != self._ignore.changes:
            self._rules_seen, self._search = self._ignore.changes, chain(self._search, self._start_on_rules())
        return exhausts(now, self._search)

    def _ignored(self, log: LogView, ignore: Ignore, record: Record) -> Steps[None]:
        if not (ignore.has_rules and record.stat.is_folder):
            if ignore.covers(record.path, record.stat.is_folder):
                self.paths.add(record.path)
            return
        shown = log.state.projection
        for paths, are_folders in ((shown.files, False), (shown.folders, True)):
            for path in _within(record.path, paths):
                if ignore.excludes(path, are_folders):
                    self._add(path)
                yield

    def _unheld(self, log: LogView, abilities: Abilities, ledger: Ledger, record: Record) -> Steps[None]:
        if not (abilities.limits_names and (folders := set(ledger.folders_under(record.path)))):
            return
        held = {}
        for path in ledger.paths_under(record.path):
            held[abilities.folded(path)] = path
            yield
        for shown in _within(record.path, chain(log.state.projection.files, log.state.projection.folders)):
            if parent_of(shown) in folders and (
                abilities.refusal(name_of(shown)) or held.get(abilities.folded(shown), shown) != shown
            ):
                self._add(shown)
            yield

    def _add(self, path: bytes) -> None:
        while path and path not in self.paths:
            self.paths.add(path)
            path = parent_of(path)


def _within(folder: bytes, paths: Iterable[bytes]) -> Iterator[bytes]:
    """Picks them at once, so that `paths` may change, and the others take no step of the search."""
    alike = [path for path in paths if path.startswith(folder)]
    return (path for path in alike if is_within(path, folder))


class MovesOutOfSight:
    """A file that was moved to where only this device ignores it is not deleted, so it is put in doubt."""

    def __init__(
        self,
        now: Callable[[], float],
        folder: Folder,
        ignore: Ignore,
        ledger: Ledger,
        held_changes: HeldChanges,
        doubts: Doubts,
    ) -> None:
        self._now = now
        self._folder = folder
        self._ignore = ignore
        self._ledger = ledger
        self._held_changes = held_changes
        self._doubts = doubts
        self._rules_seen = ignore.changes
        self.forget()

    def forget(self) -> None:
        self.searched_for: set[bytes] = set()
        self._search: Iterator[None] = iter(())

    def search(self) -> bool:
        """Do a slice of the search. Returns whether it has covered every deletion that is released."""
        released = self._held_changes.released
        if self._rules_seen != self._ignore.changes:
            self._rules_seen = self._ignore.changes
            self.forget()
        if not exhausts(self._now, self._search):
            return False
        if self._ignore.has_device_rules and not released.keys() <= self.searched_for:
            self.searched_for, self._search = set(released), self._searching()
        return exhausts(self._now, self._search)

    def _searching(self) -> Steps[None]:
        left_out = yield from _files_left_out(self._folder, self._ignore)
        for record in filter(None, map(self._ledger.get, self._held_changes.deleted() if left_out else ())):
            if record.stat.is_file and (record.stat.inode, record.stat.mtime_ns) in left_out:
                path = record.path
                while path in self._held_changes:
                    self._doubts.add([path])
                    path = parent_of(path)
            yield


def _files_left_out(folder: Folder, ignore: Ignore) -> Steps[set[tuple[int, int]]]:
    """The inode and time of each file that a rule of `ramet ignore` covers. A move keeps both."""
    stamps, folders = set(), [b""] if ignore.has_device_rules else []
    while folders:
        with contextlib.suppress(OSError):
            above = folders.pop()
            for path in (join(above, name) for name in folder.names(above)):
                if found := folder.stat(path):
                    is_left_out = ignore.covers_by_device_rule(path, found.is_folder)
                    if found.is_folder and (is_left_out or not ignore.covers(path, is_folder=True)):
                        folders.append(path)
                    elif is_left_out:
                        stamps.add((found.inode, found.mtime_ns))
                yield
    return stamps
