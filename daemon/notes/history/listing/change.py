"""One row of a history."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.entry import Version
from ramet.crdt.format.notes.phones import phones_in
from ramet.crdt.state import Op

CREATED, EDITED, TOUCHED, RENAMED, DELETED = "created", "edited", "touched", "renamed", "deleted"
MERGED = "merged"


class Change(NamedTuple):
    dot: Dot
    """For a merge, the dots of its saves, newest first. So it sorts just above the newest."""
    wall_ms: int
    action: str
    path: bytes
    """The name is the one of that time. The folders above it have their present names."""
    now: bytes
    """The path that the file or folder has now, or had when it was deleted."""
    version: Version | None = None
    """What the file held after the change, or when it was deleted. None for a folder."""
    before: Version | None = None
    size: int | None = None
    kept: bool = True
    """False once compaction has dropped the content."""
    hash: bytes | None = None
    phone: str | None = None

    @property
    def id(self) -> str:
        return ids_of([self.dot])[0]


def ids_of(dots: Iterable[Dot]) -> list[str]:
    return [hashed.hexdigest()[:8] for hashed in map(hashlib.sha256, dots)]


def with_phones(changes: list[Change], ops: list[Op]) -> list[Change]:
    """Names the phone in each change that one of `ops` says was made for one."""
    if not (phones := phones_in(ops)):
        return changes
    return [each._replace(phone=phones[each.dot]) if each.dot in phones else each for each in changes]
