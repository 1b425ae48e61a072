"""Control methods: `history`, `restore` and `purge`.

A `path` is absolute, or else relative to the folder of `space`.
"""

import math
import os
from typing import Any

import trio

from ramet.crdt.clock import Dot
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import key_of
from ramet.crdt.format.notes.names import RECOVERED, readable
from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.history import purge as purging
from ramet.daemon.notes.history.access import locate, notes_kinds, record_all, record_what_can_be, write_out
from ramet.daemon.notes.history.listing.change import CREATED, EDITED, MERGED, Change
from ramet.daemon.notes.history.listing.changes import (
    changes_at,
    is_folder_path,
    with_merged_content,
)
from ramet.daemon.notes.history.listing.rows import Rows
from ramet.daemon.notes.history.listing.search import Search
from ramet.daemon.notes.history.patch import compared
from ramet.daemon.notes.history.restoring import restore_target
from ramet.daemon.notes.history.restoring import undo as undoing
from ramet.daemon.notes.history.restoring.deleted_files import restorable
from ramet.daemon.notes.history.restoring.restore import Report, Restorer
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.status.purges import pending_devices
from ramet.daemon.notes.status.review_items import RECOVERED_ITEM
from ramet.daemon.notes.tracking.log_reading import text_at
from ramet.storage.garbage_collector import room_for


async def history(
    spaces: Spaces,
    *,
    path: str,
    space: str | None = None,
    limit: int | None = 50,
    diff: bool = False,
    words: bool = False,
    version: str | None = None,
    name: str | None = None,
    search: str | None = None,
    deleted: bool = False,
    stream: bool = False,
    columns: bool = False,
    emit: Emit,
) -> dict[str, Any]:
    """The newest `limit` changes, or only the one whose id is `version`, with its text and diff.

    With `stream`, a long list comes as events, and the result has only what follows those.
    With `columns`, all of it comes as events that have a list for each key, which is quicker.
    """
    if limit is not None and limit < 1:
        raise RametError("the limit must be at least 1")
    if columns and (diff or words or version is not None):
        raise RametError("columns hold no text; leave out `diff`, `words` and `version`")
    kind, inner = locate(spaces, path, space)
    await record_what_can_be(kind)
    is_folder, only = is_folder_path(kind.state, inner), Search(kind.space, name, search, deleted)
    with room_for(2 * kind.space.replica.checkout.op_count if limit is None else 0):
        if version is not None:
            found = [await _find_version(kind.space, inner, version)]
        elif deleted:
            found = await restorable(kind.space, await changes_at(kind.space, inner, only=only))
        else:
            found = await changes_at(kind.space, inner, limit and limit + 1, only=only)
        if not found and not is_folder and not await changes_at(kind.space, inner, 1):
            raise restore_target.unknown(inner)
        more = limit is not None and len(found) > limit
        found = found[:limit] if is_folder else await with_merged_content(kind.space, found[:limit])
        diffs = await diffs_of(kind.space, found, words) if diff or words or version else {}
        if version:
            text = _decoded(await text_at(kind.space, found[0].version))
            diffs.setdefault(found[0].dot, {})["text"] = text
        versions: list[dict[str, Any]] = []
        rows = Rows(kind.space, found)
        while rows:
            await breathe()
            if columns:
                await emit(rows.take_columns())
                continue
            if stream and versions:
                await emit(versions)
                versions = []
            versions += rows.take_versions(diffs)
    subject = {"space": kind.space.name, "path": os.fsdecode(inner), "folder": is_folder}
    return subject | {"versions": versions, "more": more}


async def restore(
    spaces: Spaces,
    *,
    path: str,
    space: str | None = None,
    at: float | None = None,
    version: str | None = None,
    undo: str | None = None,
    dry_run: bool = False,
    delete_newer: bool = False,
) -> dict[str, Any]:
    """`at` is in seconds since 1970. `undo` is the id of the one change to take back."""
    given = sum(each is not None for each in (at, version, undo))
    if given > 1:
        raise RametError("give only one of a time, a version and a change to undo")
    if at is not None and not math.isfinite(at):
        raise RametError("the time must be a number of seconds")
    kind, inner = locate(spaces, path, space)
    await record_all(kind)
    held = sorted(kind.held_under(inner))
    if held and undo is not None:
        raise RametError("a mass change is held there; confirm or undo that first")
    if held and not dry_run:
        await kind.revert_held(inner)
    report, options = Report([], [], []), {"dry_run": dry_run, "delete_newer": delete_newer}
    if undo is not None:
        report = await undoing.undo(kind, await _find_version(kind.space, inner, undo), **options)
    elif given or not held:
        if not given:
            await _refuse_recovered(kind, inner)
        wanted = await _target_of(kind.space, inner, at, version)
        inner, wanted = restore_target.under_present_name(kind.state, inner, wanted)
        report = await Restorer(kind, wanted, inner).run(**options)
    if report.unavailable == [inner]:
        raise RametError(
            f"that version of {readable(inner)} is not kept here or on a connected device;"
            " connect the device that saved it, or choose another version"
        )
    done = [("undo", each, None) for each in held] + report.done
    if not dry_run:
        await write_out(
            kind, [to.rstrip(b"/") for action, to, _ in done if action != "delete"], "the restore"
        )
    return {
        "space": kind.space.name,
        "path": os.fsdecode(inner),
        "dry_run": dry_run,
        "changes": [
            {"action": action, "path": os.fsdecode(to), "from": origin and os.fsdecode(origin)}
            for action, to, origin in done
        ],
        "kept": list(map(os.fsdecode, report.kept)),
        "unavailable": list(map(os.fsdecode, report.unavailable)),
    }


async def purge(
    spaces: Spaces, *, path: str, space: str | None = None, token: str | None = None
) -> dict[str, Any]:
    """Lists what would go. Given the `token` of that list, purges it."""
    kind, inner = locate(spaces, path, space)
    if not inner:
        raise RametError("name a file or a folder inside the shared one; the whole space cannot be purged")
    await kind.flush()
    if not kind.space.knows_all_history:
        cause = kind.space.upgrade_advice() or "this device lacks some history; try again after `ramet wait`"
        raise RametError(f"nothing was purged: {cause}")
    if not (targets := await purging.purge_targets(kind, inner)):
        raise await purging.explain_absence(kind, inner)
    copies = list(map(os.fsdecode, await purging.copies_of(kind, targets)))
    if token is not None:
        if token != purging.token_of(targets):
            raise RametError(f"the files at {readable(inner)} have changed since they were listed; try again")
        purging.purge(kind, inner, targets)
        await kind.catch_up()
    files = [
        {"path": os.fsdecode(at), "versions": each.versions, "deleted": each.deleted, "kept": each.kept_here}
        for each in targets
        for at in each.paths
    ]
    subject = {"space": kind.space.name, "path": os.fsdecode(inner), "purged": token is not None}
    return subject | {"files": files, "copies": copies, "token": purging.token_of(targets)}


async def purge_pending(
    spaces: Spaces, *, space: str | None = None, timeout: float = 0
) -> list[dict[str, str]]:
    """The devices that have not finished, once none that is at work remains or `timeout` has passed."""
    kinds = notes_kinds(spaces, space)
    with trio.move_on_after(timeout):
        while any(may_finish for kind in kinds for *_, may_finish in pending_devices(kind.engine)):
            await spaces.changed.wait_past(spaces.changed.count)
    return [
        {"space": kind.space.name, "device": name, "cause": cause}
        for kind in kinds
        for name, cause, _ in pending_devices(kind.engine)
    ]


async def _refuse_recovered(kind: NotesKind, path: bytes) -> None:
    """Going back one version would take away the very writing that the file is there to keep."""
    for item in await kind.review.items() if path.startswith(RECOVERED + b"/") else ():
        if (item.kind, item.path) == (RECOVERED_ITEM, path):
            raise RametError(
                f"{readable(path)} is a recovered file; bring it back or discard it with"
                f" `ramet review --recovered {item.id.hex()} keep|replace|discard`"
            )


async def _target_of(
    space: Space, path: bytes, at: float | None, version: str | None
) -> restore_target.RestoreTarget:
    if at is not None:
        return await restore_target.at_time(space, path, math.floor(at * 1000))
    if version is None:
        return await restore_target.before_last_change(space, path)
    change = await _find_version(space, path, version)
    if is_folder_path(space.kind.state, path):
        return await restore_target.at_time(space, path, change.wall_ms)
    return await restore_target.at_version(space, path, change)


async def _find_version(space: Space, path: bytes, version: str) -> Change:
    for change in await changes_at(space, path, down_to=version):
        await breathe()
        if change.id == version:
            return change
    raise RametError(f"{readable(path)} has no version {version!r}; `ramet history` shows the ids")


async def diffs_of(space: Space, changes: list[Change], words: bool = False) -> dict[Dot, dict[str, Any]]:
    diffs = {}
    edits = [change for change in changes if change.action in (CREATED, EDITED, MERGED)]
    # Each file's from the oldest, since a page moves forward cheaply but is built anew to go back.
    for change in sorted(edits, key=lambda change: (key_of(change.version or b""), change.dot)):
        before = await text_at(space, change.before) if change.before else b""
        diffs[change.dot] = await compared(before, await text_at(space, change.version), words)
    return diffs


def _decoded(data: bytes | None) -> str | None:
    return None if data is None or b"\0" in data else data.decode(errors="surrogateescape")


METHODS: dict[str, Method] = {
    "history": history,
    "restore": restore,
    "purge": purge,
    "purge.pending": purge_pending,
}
