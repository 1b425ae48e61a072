"""Makes `rclone bisync` merge a file that changed on both sides.

It moves the door's `a.md` to `a.md.conflict2` and fetches that, then puts its own as `a.md.conflict1`.
The door leaves `a.md` in place, records the upload against it, and shows the two copies to that phone alone.
"""

import re
from typing import NamedTuple

from ramet.crdt.format.notes.content import Content
from ramet.daemon.control.shapes.phones import DoorItem
from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.phones.notes.copies import etag_of

_NUMBERED = re.compile(rb"(.+)\.conflict(\d{1,9})", re.DOTALL)


def original_of(path: bytes) -> bytes | None:
    return match[1] if (match := _NUMBERED.fullmatch(path)) else None


class _Shown(NamedTuple):
    content: Content
    time: int
    is_upload: bool


class ConflictCopies:
    """Owns the copies that a phone believes in. The log has all their bytes, so a restart may forget them.

    They go in separate runs, since bisync stops if more than half of the files are gone at once.
    """

    def __init__(self) -> None:
        self._shown: dict[bytes, _Shown] = {}
        self._awaited: dict[bytes, set[bytes]] = {}
        """By original, the names under which the phone's version may come."""

    def note_move(self, to: bytes, content: Content, time: int) -> None:
        """The two sides get numbers in a row. Any other copy is of unknown age, and so a file of its own."""
        original, _, number = to.rpartition(b".conflict")
        self._shown[to] = _Shown(content, time, is_upload=False)
        self._awaited[original] = {b"%s.conflict%d" % (original, int(number) + step) for step in (-1, 1)}

    def target_of(self, path: bytes) -> bytes:
        """The file that an upload to `path` is a version of."""
        original = original_of(path)
        return original if original and path in self._awaited.get(original, ()) else path

    def note_upload(self, path: bytes, target: bytes, content: Content, time: int) -> None:
        if path == target:
            self._awaited.pop(target, None)
            self.drop(path)
        else:
            self._awaited[target] = {path}
            self._shown[path] = _Shown(content, time, is_upload=True)

    def content(self, path: bytes) -> Content | None:
        return self._shown[path].content if path in self._shown else None

    def item(self, path: bytes) -> DoorItem | None:
        if (shown := self._shown.get(path)) is None:
            return None
        etag = etag_of(shown.content.hash)
        return {"path": path, "size": shown.content.size, "time": shown.time, "etag": etag, "basis": etag}

    def in_folder(self, folder: bytes) -> list[bytes]:
        return [path for path in self._shown if parent_of(path) == folder]

    def drop(self, path: bytes) -> bool:
        return self._shown.pop(path, None) is not None

    def note_fetch(self, path: bytes) -> None:
        """The door's version goes once the phone has it, and the upload once the phone has the merge."""
        if self._awaited.pop(path, None):
            self._shown = {each: shown for each, shown in self._shown.items() if original_of(each) != path}
        elif path in self._shown and not self._shown[path].is_upload:
            self.drop(path)
