"""The ops in a file's own topic. docs/notes-format.md gives their meaning."""

from typing import Any, Final, NamedTuple, TypeAlias

from ramet.crdt.clock import DOT_SIZE, Dot
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import split_dots
from ramet.crdt.format.notes.names import is_safe
from ramet.crdt.format.notes.privacy import EVERYONE, is_closed_to
from ramet.crdt.state import FIRST_RULES, Op

CREATE: Final = 0
SAVE: Final = 1
MOVE: Final = 2
DELETE: Final = 3
DELETE_WITH_FOLDER: Final = 4
DISCARD: Final = 5
SET_PRIVACY: Final = 6

FORM_BITS: Final = 3
EXECUTABLE: Final = 1 << 2
CONTINUES: Final = 1 << 3
"""A page's payload changes its parents' page, where otherwise it would start a new one."""
UNSETTLED: Final = 1 << 4
"""The page holds something to review."""
BLANK: Final = 1 << 5
MODE_CHANGED: Final = 1 << 6
ASIDE: Final = 1 << 7
"""The version belongs under `Recovered/`, and never competes for the file's own path."""
COPY: Final = 1 << 8
"""The version is a copy that was set aside, and does not replace its parents."""
FOLDED: Final = 1 << 9
"""Compaction has dropped the content."""
CLOSED_SHIFT: Final = 10
"""Two bits from here say whom a Create is closed to."""
DROPS: Final = 1 << 12
"""The save removes writing of another device that its writer may never have seen."""
RETURNS: Final = 1 << 13
"""The file came back as it was, so deletes of the version's parents no longer count."""
BY_ITEM: Final = 1 << 14
"""Inline text merges by line, and lists in JSON merge by item."""
VIEW_STATE: Final = 1 << 15
"""An editor's note of what is on its screen. A version that loses is not recovered."""
RESTATES: Final = 1 << 16
"""A page's first text, with the bytes of its one parent. All such saves of a parent give the same lines."""
REVIVES: Final = 1 << 17
"""The save brings back lines that another device deleted, and its writer may not know of that."""
ALL_FLAGS: Final = (REVIVES << 1) - 1

HASH_SIZE: Final = 32
MAX_SIZE: Final = 1 << 40
MAX_TIME: Final = 1 << 63


class Save(NamedTuple):
    """A version of the content. A Create is one with no parents, and with a folder and a name."""

    dot: Dot
    parents: tuple[Dot, ...]
    folder: bytes
    name: bytes
    flags: int
    hash: bytes
    size: int
    mtime_ns: int
    data: Any
    """A page's payload, the bytes of a file carried inline, or None."""
    detail: bytes | None
    """Where it differs from its parents: for JSON the keys, for a page the rows, for other text the lines."""
    rules: int = FIRST_RULES

    @property
    def form(self) -> int:
        return self.flags & FORM_BITS

    @property
    def closed(self) -> int:
        return 0 if self.parents else self.flags >> CLOSED_SHIFT & EVERYONE

    @property
    def touched(self) -> bytes | None:
        """For JSON, the marks of the keys that changed. None means all keys."""
        return self.detail if self.form == Form.JSON else None

    def body(self) -> list[Any]:
        start = [SAVE, b"".join(self.parents)] if self.parents else [CREATE, [self.folder, self.name]]
        return [*start, self.flags, self.hash, self.size, self.mtime_ns, self.data, self.detail]


class Move(NamedTuple):
    dot: Dot
    parents: tuple[Dot, ...]
    folder: bytes | None
    name: bytes | None


class Delete(NamedTuple):
    dot: Dot
    parents: tuple[Dot, ...]
    kind: int
    folder: bytes | None
    """For DELETE_WITH_FOLDER, where the author saw the file."""


class SetPrivacy(NamedTuple):
    dot: Dot
    parents: tuple[Dot, ...]
    closed: int
    replaces: tuple[Dot, ...]


FileOp: TypeAlias = Save | Move | Delete | SetPrivacy


def parse(op: Op) -> FileOp | None:
    """None for a malformed op."""
    body = op.body
    if type(body) is not list or len(body) < 2 or type(body[0]) is not int:
        return None
    kind = body[0]
    if kind == CREATE:
        place = body[1]
        if type(place) is list and len(place) == 2 and is_folder_id(place[0]) and is_safe(place[1]):
            return _parse_save(op, (), place[0], place[1])
        return None
    parents = parse_dots(body[1])
    if not parents or max(parents) >= op.dot:
        return None
    if kind == SAVE:
        return _parse_save(op, parents, b"", b"")
    if kind == MOVE and len(body) == 4 and is_destination(body[2], body[3]):
        return Move(op.dot, parents, body[2], body[3])
    if kind in (DELETE, DISCARD) and len(body) == 2:
        return Delete(op.dot, parents, kind, None)
    if kind == DELETE_WITH_FOLDER and len(body) == 3 and is_folder_id(body[2]):
        return Delete(op.dot, parents, kind, body[2])
    if kind == SET_PRIVACY and len(body) == 4 and is_closed_to(body[2]):
        return None if (dots := parse_dots(body[3])) is None else SetPrivacy(op.dot, parents, body[2], dots)
    return None


def parse_dots(value: Any) -> tuple[Dot, ...] | None:
    return split_dots(value) if type(value) is bytes and len(value) % DOT_SIZE == 0 else None


def is_folder_id(value: Any) -> bool:
    return type(value) is bytes and len(value) in (0, DOT_SIZE)


def is_destination(folder: Any, name: Any) -> bool:
    return (folder is None or is_folder_id(folder)) and (name is None or is_safe(name))


def _parse_save(op: Op, parents: tuple[Dot, ...], folder: bytes, name: bytes) -> Save | None:
    if len(op.body) != 8:
        return None
    _, _, flags, digest, size, mtime_ns, data, detail = op.body
    if not (
        type(flags) is int
        and type(size) is int
        and type(mtime_ns) is int
        and type(digest) is bytes
        and len(digest) == HASH_SIZE
        and 0 <= flags <= ALL_FLAGS
        and 0 <= size <= MAX_SIZE
        and -MAX_TIME <= mtime_ns < MAX_TIME
        and (detail is None or type(detail) is bytes)
        and (parents or not flags & (ASIDE | CONTINUES | RETURNS))
    ):
        return None
    if flags & FORM_BITS == Form.BLOB or (flags & FOLDED and flags & FORM_BITS != Form.PAGE):
        data = None
    elif flags & FORM_BITS != Form.PAGE and (type(data) is not bytes or len(data) != size):
        return None
    return Save(op.dot, parents, folder, name, flags, digest, size, mtime_ns, data, detail, op.rules)
