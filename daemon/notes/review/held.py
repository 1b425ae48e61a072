"""The control method `held`, which shows a mass change that waits to be confirmed or undone."""

import hashlib
import os
from contextlib import closing
from typing import Any

import trio

from ramet.crdt.author.notes.forms import MAX_PAGE_SIZE
from ramet.daemon.control.method import Method
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.disk.folder import Folder
from ramet.daemon.notes.history.access import locate, record_what_can_be
from ramet.daemon.notes.history.patch import compared
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.scan.held_changes import Harm
from ramet.daemon.notes.tracking.log_reading import text_at


async def held(
    spaces: Spaces, *, space: str | None = None, path: str = ".", diff: bool = False, words: bool = False
) -> dict[str, Any]:
    """The held changes at or beneath `path`. The `token` lets `confirm` release just what is held now."""
    kind, inner = locate(spaces, path, space)
    await record_what_can_be(kind)
    token, changes = token_of(kind), []
    for at, harm in _harms(kind, inner):
        record = kind.engine.ledger.get(at)
        is_folder = record is not None and record.stat.is_folder
        changes.append({"path": os.fsdecode(at) + "/" * is_folder, "change": harm.value})
        if (diff or words) and record and not is_folder:
            folder = kind.engine.folder.for_another_thread()
            on_disk = b"" if harm is Harm.DELETED else await trio.to_thread.run_sync(_read, folder, at)
            changes[-1] |= await compared(await text_at(kind.space, record.version), on_disk, words)
    return {"space": kind.space.name, "changes": changes, "token": token}


def token_of(kind: NotesKind) -> str:
    listed = (b"%b\0%b\0" % (path, harm.value.encode()) for path, harm in _harms(kind, b""))
    return hashlib.sha256(b"".join(listed)).hexdigest()[:16]


def _harms(kind: NotesKind, folder: bytes) -> list[tuple[bytes, Harm]]:
    """What is held and is no change on disk is a phone's delete."""
    on_disk = kind.engine.held_changes.waiting
    return [
        (at, on_disk[at].harm if at in on_disk else Harm.DELETED) for at in sorted(kind.held_under(folder))
    ]


def _read(folder: Folder, path: bytes) -> bytes | None:
    try:
        with closing(folder.open(path)) as file:
            size = file.stat().size
            return file.read(0, size) if size <= MAX_PAGE_SIZE else None
    except OSError:
        return None
    finally:
        folder.release()


METHODS: dict[str, Method] = {"held": held}
