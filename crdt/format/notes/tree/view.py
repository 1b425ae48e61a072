"""What stays in memory of a file: enough to list it, and nothing of its content or history."""

from typing import Final, NamedTuple

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.entry import Entry, Version, dots_of
from ramet.crdt.format.notes.privacy import EVERYONE

IS_EXECUTABLE: Final = 1 << 0
IS_BLOB: Final = 1 << 1
IF_FOLDER_LIVES: Final = 1 << 2
IF_FOLDER_DELETED: Final = 1 << 3
"""These two say when the view is shown. One with neither only records where a file was."""
TO_REVIEW: Final = 1 << 4
WAS_MOVED: Final = 1 << 5
IS_PLAIN: Final = 1 << 6
"""The topic has one head and no deletes, so a save on that head is taken in without reading it."""
IN_SEVERAL_FOLDERS: Final = 1 << 7
"""The topic has Creates in several directory nodes, which make one file only while they share a path."""
CLOSED_SHIFT: Final = 8
CLOSED: Final = EVERYONE << CLOSED_SHIFT
PRIVACY_WAS_SET: Final = 1 << 10
"""The topic has a privacy op. Its dot is not in the view, so `newest_op` cannot tell."""
HAS_DROPPED: Final = 1 << 11
"""Some save of the file has the flag `DROPS` or `REVIVES`."""


class View(NamedTuple):
    version: Version
    folder: Dot
    name: bytes
    placed: Dot
    """The op that gave it this place. Of two files on one path, the earlier keeps the name."""
    hash: bytes
    size: int
    mtime_ns: int
    flags: int

    @property
    def closed(self) -> int:
        return (self.flags & CLOSED) >> CLOSED_SHIFT

    def at(self, path: bytes) -> Entry:
        version, _, _, _, digest, size, mtime_ns, flags = self
        executable, is_blob = bool(flags & IS_EXECUTABLE), bool(flags & IS_BLOB)
        return Entry(path, version, digest, size, mtime_ns, executable, is_blob, self.closed)


def newest_op(views: tuple[View, ...]) -> Dot | None:
    """The highest dot in a topic, or None if its views do not tell."""
    if not views or views[0].flags & (IS_PLAIN | PRIVACY_WAS_SET) != IS_PLAIN:
        return None
    return max(views[0].placed, *dots_of(views[0].version))
