"""Which space a folder is shared as, for the command line and the local page alike."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ramet.crdt.errors import RametError

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.spaces import Status


def shared_as(status: Status, folder: str, name: str | None) -> str | None:
    """The space that has `folder` already, if any does. It must then be the one that `name` asks for."""
    for space in status["spaces"]:
        if "path" in space and os.path.realpath(space["path"]) == os.path.realpath(folder):
            if name not in (None, space["name"]):
                raise RametError(f"{folder} is already shared as {space['name']!r}; leave out the name")
            return space["name"]
    return None


def name_after(folder: str) -> str:
    return "".join(c if c.isprintable() else "_" for c in os.path.basename(os.path.normpath(folder)))[:63]
