"""What the methods for history and review start with: a notes space, caught up with its folder."""

import contextlib
from typing import cast

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.status.report import why_not_on_disk
from ramet.daemon.notes.tracking.timing import GRACE


def notes_kinds(spaces: Spaces, space: str | None) -> list[NotesKind]:
    chosen = spaces.values() if space is None else [spaces.find(space, "notes")]
    return [cast("NotesKind", each.kind) for each in chosen if each.kind_name == "notes"]


def locate(spaces: Spaces, path: str, space: str | None) -> tuple[NotesKind, bytes]:
    found, inner = spaces.locate(path, space)
    return cast("NotesKind", found.kind), inner


async def record_what_can_be(kind: NotesKind) -> None:
    """So that a save or a delete of a moment ago is listed. History can be read while the folder is away."""
    if not kind.space.joining:
        with contextlib.suppress(RametError):
            await kind.catch_up()
            with trio.move_on_after(2 * GRACE):  # A program may go on deleting files for long.
                await kind.wait_out_graces()


async def record_all(kind: NotesKind) -> None:
    """Call before changing files through the log, so that the change is made on what the disk holds."""
    kind.require_history()
    await kind.flush()


async def write_out(kind: NotesKind, paths: list[bytes], what: str) -> None:
    """Return once the paths, which `what` has changed in the log, are on the disk."""
    await kind.flush(rescan=False)
    if reason := why_not_on_disk(kind.engine, paths):
        raise RametError(f"{what} is recorded, but {reason}")
