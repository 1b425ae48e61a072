"""What ramet needs of a place to keep objects."""

import re
from collections.abc import Mapping, Sequence
from typing import Protocol, TypeAlias

from ramet.crdt.errors import RametError

MEMBERS, OPERATIONS, BLOBS = "members", "operations", "blobs"
MAX_OBJECT_SIZE = 48 << 20
LEFTOVER = ".tmp"
"""Ends the name of anything that an interrupted write may leave. Removing one is always safe."""
SHARD = re.compile("[0-9a-f]{2}")
"""The name of a folder of blobs."""

Access: TypeAlias = dict[str, str]
"""How to reach a remote, and as whom. `location.py` lists the settings that each kind takes."""


class RemoteError(RametError):
    """The remote as a whole cannot be used just now."""


class Backend(Protocol):
    """Calls block, may come from several threads, and raise RemoteError. Names look like `folder/name`."""

    parallelism: int
    """How many calls are worth making at once."""
    poll_interval: float
    retry_interval: float
    """The longest pause, in seconds, between tries to reach it."""

    def create(self) -> None:
        """Make the place ready for its first `put`. Nothing else ever does."""

    def list(self, folder: str) -> list[str]:
        """Every name under it, at any depth. What comes or goes meanwhile may be left out."""

    def get(self, name: str) -> bytes | None:
        """None if it is not there. DamagedError if this one object is unreadable or over the size limit."""

    def put(self, objects: Mapping[str, bytes]) -> None:
        """All are durable on return. Until then, each is wholly there or as it was."""

    def delete(self, names: Sequence[str]) -> None:
        """Those that are not there are skipped."""
