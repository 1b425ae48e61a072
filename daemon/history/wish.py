"""Finding the earlier state that someone asks for."""

from typing import NamedTuple

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.notes.entry import FOLDER, Entry, dots_of
from ramet.crdt.notes.names import join, readable
from ramet.crdt.notes.state import NotesState
from ramet.daemon.history import changes, past
from ramet.daemon.history.changes import Change, is_within
from ramet.daemon.history.plan import find_in_past

# A large folder's deletion can be recorded in several commits.
_ONE_DELETION_MS = 1000


class Wish(NamedTuple):
    """The entries to be at some paths, and the state that they can be read from."""

    source: NotesState
    entries: dict[bytes, Entry]


async def wish_for_time(state: NotesState, path: bytes, wall_ms: int) -> Wish:
    source = await _settled(past.as_of(state, wall_ms))
    entries = _beneath(state, source, path)
    late, occupied = past.late_folders(state, wall_ms), set()
    for inner, entry in sorted(entries.items(), reverse=True):
        is_late = entry.version.startswith(FOLDER) and late.issuperset(dots_of(entry.version))
        if is_late and inner and inner not in occupied:
            del entries[inner]
        else:
            occupied.add(inner.rpartition(b"/")[0])
    if not any(entries):
        raise RametError(f"{_shown(path)} held nothing at that time; `ramet history` lists its versions")
    return Wish(source, entries)


def wish_for_version(state: NotesState, path: bytes, change: Change) -> Wish:
    content = past.whole_content(state, change.version) if change.version and change.kept else None
    if content is None or change.version is None:
        raise RametError("that version is older than the history that is kept; choose a newer one")
    entry = Entry(path, change.version, content.hash, content.size, content.mtime_ns, content.executable)
    return Wish(state, {path: entry})


async def wish_to_undo(state: NotesState, path: bytes) -> Wish:
    """What was deleted comes back as it last was, and a file that is there goes back one version."""
    present = state.entry(path)
    if present and present.is_folder:
        raise RametError(f'say when to take {_shown(path)} back to, as in --at "2 hours ago"')
    history = await changes.changes_at(state, path)
    if present:
        for change in history:
            content = (
                past.whole_content(state, change.version)
                if change.version and change.size is not None
                else None
            )
            if content and content.hash != present.hash:
                return wish_for_version(state, path, change)
        raise RametError(f"no earlier version of {_shown(path)} is kept, so there is nothing to restore")
    if not history:
        raise unknown(path)
    deletes = [change for change in history if change.action == changes.DELETED]
    if not deletes and not changes.is_folder_path(state, path):
        raise RametError(f"{_shown(path)} was not deleted: it is now {readable(history[0].path)}")
    since = (deletes or history)[0].wall_ms
    for change in deletes if changes.is_folder_path(state, path) else ():
        since = change.wall_ms if 0 < since - change.wall_ms < _ONE_DELETION_MS else since
    source = await _settled(past.undeleted(state, since))
    if not (entries := _beneath(state, source, path)):
        raise RametError(f"{_shown(path)} was deleted before the history that is kept, and cannot come back")
    return Wish(source, entries)


def unknown(path: bytes) -> RametError:
    return RametError(f"{_shown(path)} has no history: it was never synced, or is ignored; check the path")


def _beneath(state: NotesState, source: NotesState, path: bytes) -> dict[bytes, Entry]:
    """The entries of `source` for what is at `path`, by the paths that they are to have."""
    top = find_in_past(state, source, path)
    if top is None or not top.is_folder:
        return {path: top} if top else {}
    inside = (entry for entry in source.entries() if is_within(entry.path, top.path) and entry != top)
    return {path: top} | {join(path, entry.path[len(top.path) :].lstrip(b"/")): entry for entry in inside}


async def _settled(state: NotesState) -> NotesState:
    while state.settle():
        await trio.lowlevel.checkpoint()
    return state


def _shown(path: bytes) -> str:
    return readable(path) or "the folder"
