"""What a notes space shows now."""

import sys
from collections.abc import Iterator
from itertools import chain

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.content import ContentHash
from ramet.crdt.format.notes.entry import (
    FOLDER,
    IMPLIED_FOLDER,
    Entry,
    Version,
    dots_of,
    is_folder,
    key_of,
)
from ramet.crdt.format.notes.tree.folder_moves import FolderMoves
from ramet.crdt.format.notes.tree.folders import Folders
from ramet.crdt.format.notes.tree.projection import Projection, wanted_by
from ramet.crdt.format.notes.tree.view import IS_BLOB, IS_PLAIN, View
from ramet.crdt.format.notes.versions.log_cache import LogCache
from ramet.crdt.format.notes.versions.resolve import resolve

_MOVES_FOR_A_MERGE = 32
"""Showing this many files at new paths takes about as long as merging one."""


class ShownFiles:
    """Owns the folders, the views of each file, and the entries that they give at each path.

    Merging a file or following a folder's move may be put off, but every method that tells what is shown
    finishes that work first.
    """

    def __init__(self, logs: LogCache, content_hash: ContentHash) -> None:
        self.logs = logs
        self.content_hash = content_hash
        self.folders = Folders()
        self.not_plain: dict[bytes, dict[bytes, None]] = {}
        """By name, the topics that have been deleted or merged. A hint for finding a file that left."""
        self._views: dict[bytes, tuple[View, ...]] = {}
        self._topics_in: dict[Dot, dict[bytes, None]] = {}
        self._projection = Projection(self.folders)
        self._dirty: dict[bytes, None] = {}
        """The topics whose views are out of date, because an op needs the file's whole history."""
        self._moves = FolderMoves(self.folders, self._projection, self._views, self._dirty)

    @property
    def unsettled(self) -> bool:
        return bool(self._dirty or self._moves.pending)

    def settle(self, limit: int = 20) -> bool:
        """Bring up to `limit` files' views up to date. Returns True if more remain."""
        if self._moves.pending:
            self._moves.follow(limit * _MOVES_FOR_A_MERGE)
            return self.unsettled
        for _ in range(min(limit, len(self._dirty))):
            topic = next(reversed(self._dirty))
            self.set_views(
                topic, resolve(topic, self.logs.get(topic), self.folders.places, self.content_hash)
            )
            del self._dirty[topic]
        return bool(self._dirty)

    def set_views(self, topic: bytes, views: tuple[View, ...]) -> None:
        before = self._views.get(topic)
        if views == before:
            return
        places, projection = self.folders.places, self._projection
        if before and self._moves.pending:
            self._moves.follow_file(topic)
        for view in before or ():
            self._topics_in[view.folder].pop(topic, None)
            if wanted := wanted_by(view, places.get(view.folder)):
                projection.remove_file(*wanted)
        self._views[topic] = views
        for view in views:
            self._topics_in.setdefault(view.folder, {})[topic] = None
            if not view.flags & IS_PLAIN:
                self.not_plain.setdefault(view.name, {})[topic] = None
            if wanted := wanted_by(view, places.get(view.folder)):
                projection.add_file(*wanted)

    # These settle every file first.

    @property
    def projection(self) -> Projection:
        while self._dirty or self._moves.pending:
            self.settle(sys.maxsize)
        return self._projection

    @property
    def views(self) -> dict[bytes, tuple[View, ...]]:
        """The views of each topic, including those of deleted files."""
        while self._dirty or self._moves.pending:
            self.settle(sys.maxsize)
        return self._views

    @property
    def file_count(self) -> int:
        return len(self.projection.files)

    def entry(self, path: bytes) -> Entry | None:
        return self.projection.entry(path)

    def entries(self) -> Iterator[Entry]:
        """Folders, then files, in no particular order."""
        projection = self.projection
        return filter(None, map(projection.entry, chain(projection.folders, projection.files)))

    def entries_of(self, version: Version) -> list[Entry]:
        """Where the file or folder of some version is shown now."""
        if version.startswith(IMPLIED_FOLDER):
            paths = {version[1:]}
        elif version.startswith(FOLDER):
            places = (self.folders.places.get(node) for node in dots_of(version) or [b""])
            paths = {place.path for place in places if place and not place.deleted}
        else:
            paths = {self._projection.path_of(*wanted) for wanted in self._wanted_by_file_of(version)}
        entries = (self.entry(path) for path in sorted(paths))
        return [entry for entry in entries if entry and entry.is_folder == is_folder(version)]

    def wanted(self, topic: bytes) -> list[tuple[bytes, View]]:
        """The paths that a topic's files ask for, before suffixes."""
        places = self.folders.places
        return [w for view in self.views.get(topic, ()) if (w := wanted_by(view, places.get(view.folder)))]

    def _wanted_by_file_of(self, version: Version) -> list[tuple[bytes, View]]:
        """Of a topic's files, those in the version's place. All of them if its own is no longer shown.

        Files that were begun under one name share a topic, also after a rename has parted them.
        """
        if len(wanted := self.wanted(topic := key_of(version))) < 2:
            return wanted
        log = self.logs.get(topic)
        own = log.lineages(dots_of(version))
        places = {(view.folder, view.name) for _, view in wanted if own & log.lineages(dots_of(view.version))}
        return [(path, view) for path, view in wanted if (view.folder, view.name) in places] or wanted

    def drain_changes(self, most: int = sys.maxsize) -> list[bytes]:
        """Paths whose entries may have changed since they were given. The first call starts the record."""
        projection = self.projection
        changed = projection.changed or {}
        taken = sorted(changed.popitem()[0] for _ in range(min(most, len(changed))))
        projection.changed = changed or {}  # An emptied table keeps its size.
        return taken

    def blobs(self) -> Iterator[tuple[bytes, int]]:
        """The hash and size of each file shown that is a blob."""
        return ((view.hash, view.size) for view in self.projection.files.values() if view.flags & IS_BLOB)
