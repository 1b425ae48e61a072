"""What one phone is shown of a notes space. It all comes from the log, so no request names a file on disk."""

import functools
from collections.abc import Container, Iterable
from http import HTTPStatus
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ramet.crdt.format.notes.content import Content
from ramet.crdt.format.notes.entry import Entry
from ramet.crdt.format.notes.names import readable
from ramet.daemon.control.refusal import refusal
from ramet.daemon.control.shapes.phones import DoorItem
from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.phones.notes.conflict_copies import ConflictCopies, original_of
from ramet.daemon.phones.notes.copies import Copy, etag_of, time_shown
from ramet.daemon.phones.table import PathTable
from ramet.daemon.phones.visit import MAX_DEPTH, as_spelled, folder_item, spellings

_TIME_TO_CHECK = 10.0
"""A phone that has not looked at its upload by then is not going to."""
_TIME_AFTER_CHECK = 2.0
_LISTINGS_TO_FORGET = 2
"""An app uploads an edit in the run that first misses the file. What comes in a later run is a new file."""
_REMEMBERED_VERDICTS = 1 << 14
_ORGZLY_ENDINGS = b".org", b".org.txt"

_paths_by_folder = WeakKeyDictionary[NotesKind, tuple[int, dict[bytes, list[bytes]]]]()


class _Upload(NamedTuple):
    content: Content
    shown_until: float
    was_checked: bool = False


class View:
    """Owns the sizes, times and ETags that a phone is shown, and which of its uploads it still sees as such.

    It never shows an ignored path, or one that the phone has deleted. It changes nothing in the space.
    """

    def __init__(self, kind: NotesKind, copies: PathTable[Copy], deleted: Container[bytes]) -> None:
        self._kind = kind
        self._copies = copies
        self._deleted = deleted
        self._now = kind.space.clock.monotonic
        self._uploads: dict[bytes, _Upload] = {}
        self._verdicts = functools.lru_cache(maxsize=_REMEMBERED_VERDICTS)(self._is_ignored)
        self._offered: set[bytes] = set()
        self.conflict_copies = ConflictCopies()

    def resolve(self, path: bytes) -> bytes:
        state, shown = self._kind.state, self.conflict_copies.content
        return as_spelled(path, lambda each: each in self._copies or bool(state.entry(each) or shown(each)))

    def is_ignored(self, path: bytes, is_folder: bool) -> bool:
        return self._verdicts(path, is_folder, self._kind.engine.ignore.changes)

    def _is_ignored(self, path: bytes, is_folder: bool, _rules: int) -> bool:
        covers = self._kind.engine.ignore.covers
        if path.isascii():
            return bool(path) and covers(path, is_folder)
        return any(covers(each, is_folder) for each in spellings(path))

    def entry(self, path: bytes) -> Entry | None:
        entry = None if path in self._deleted else self._kind.state.entry(path)
        return None if entry is None or self.is_ignored(path, entry.is_folder) else entry

    def existing(self, path: bytes) -> Entry:
        if entry := self.entry(path):
            return entry
        raise refusal(HTTPStatus.NOT_FOUND, f"{readable(path)} is not there")

    def beneath(self, folder: bytes, depth: int = MAX_DEPTH) -> list[bytes]:
        """The paths that the log has there, shown or not. A folder comes before what it holds."""
        space = self._kind.space
        changes, index = _paths_by_folder.get(self._kind, (-1, {}))
        if changes != space.changed.count:
            index, projection = {}, self._kind.state.projection
            for path in filter(None, (*projection.folders, *projection.files)):
                index.setdefault(parent_of(path), []).append(path)
            _paths_by_folder[self._kind] = space.changed.count, index
        found, level = [], [folder]
        for _ in range(depth):
            found += (level := [path for above in level for path in index.get(above, ())])
        return found

    def item(self, path: bytes) -> DoorItem | None:
        entry, copy = self.entry(path), self._copies.get(path)
        if copy and self.upload(path):
            return _item_of(path, copy)
        if entry is None:
            original = original_of(path)
            return self.conflict_copies.item(path) if original and self.entry(original) else None
        if entry.is_folder:
            return folder_item(path)
        time, basis = time_shown(entry, copy), etag_of(copy.hash) if copy else ""
        return {"path": path, "size": entry.size, "time": time, "etag": etag_of(entry.hash), "basis": basis}

    def items(self, path: bytes, depth: int, looks: bool, relists: bool) -> list[DoorItem]:
        top = self.item(path)
        if top is None:
            if looks:
                self.note_absence([path])
            return []
        if top["size"] is not None or not depth:
            if looks:
                self._note_check(path)
            return [top]
        paths = self.beneath(path, depth)
        if looks:
            folders = self._kind.state.projection.folders
            inner = [each for each in self.beneath(path, depth - 1) if each in folders]
            for folder in path, *inner:
                paths += self._note_listing(folder) + self.conflict_copies.in_folder(folder)
        items = [top, *filter(None, map(self.item, paths))]
        return items if relists or not looks else [*map(self._in_turns, items)]

    # A phone checks size or time right after a PUT, so at first it sees its upload and not the merge.

    def note_upload(self, path: bytes, content: Content) -> None:
        self._uploads.pop(path, None)
        self._uploads[path] = _Upload(content, self._now() + _TIME_TO_CHECK)

    def upload(self, path: bytes) -> Content | None:
        upload = self._uploads.get(path)
        return upload.content if upload and self._now() < upload.shown_until else None

    def drop_upload(self, path: bytes) -> None:
        self._uploads.pop(path, None)

    def drop_old_uploads(self) -> bool:
        """Returns whether any are left."""
        self._uploads = {path: each for path, each in self._uploads.items() if self.upload(path)}
        return bool(self._uploads)

    def _note_check(self, path: bytes) -> None:
        if (content := self.upload(path)) and not self._uploads[path].was_checked:
            self._uploads[path] = _Upload(content, self._now() + _TIME_AFTER_CHECK, was_checked=True)

    def _note_listing(self, folder: bytes) -> list[bytes]:
        """Returns the uploads that are to be shown in it, though the log has them elsewhere."""
        files, uploads = self._kind.state.projection.files, []
        missed: dict[bytes, Copy | None] = {}
        for path, copy in self._copies.in_folder(folder).items():
            if path in self._uploads:
                if self._uploads[path].was_checked:
                    self.drop_upload(path)
                self._note_check(path)
            if path in files or path in self._deleted:
                continue
            if self.upload(path):
                uploads.append(path)
            elif copy.missed + 1 < _LISTINGS_TO_FORGET:
                missed[path] = copy._replace(missed=copy.missed + 1)
            else:
                missed[path] = None
        self._copies.update(missed)
        return uploads

    def note_absence(self, paths: Iterable[bytes]) -> None:
        """The phone has learnt, other than from a listing, that there are no files at these paths."""
        copies = ((path, self._copies.get(path)) for path in paths if not self._kind.state.entry(path))
        self._copies.update({path: copy._replace(missed=1) for path, copy in copies if copy})

    def _in_turns(self, item: DoorItem) -> DoorItem:
        """Orgzly neither uploads nor fetches a file that changed on both sides.

        So if a phone was offered a change and did not fetch it, its next listing shows the file as the phone
        had it. That lets it upload.
        """
        path = item["path"]
        if item["basis"] not in ("", item["etag"]) and path.endswith(_ORGZLY_ENDINGS):
            self._offered ^= {path}
            return item if path in self._offered else _item_of(path, self._copies[path])
        self._offered.discard(path)
        return item

    def note_fetch(self, entry: Entry) -> None:
        known = self._copies.get(entry.path)
        earlier = b"" if not known else known.earlier if known.hash == entry.hash else known.version
        time = time_shown(entry, known)
        self._copies.update({entry.path: Copy(entry.version, entry.hash, entry.size, time, False, earlier)})
        self._offered.discard(entry.path)
        self.conflict_copies.note_fetch(entry.path)


def _item_of(path: bytes, copy: Copy) -> DoorItem:
    etag = etag_of(copy.hash)
    return {"path": path, "size": copy.size, "time": copy.time, "etag": etag, "basis": etag}
