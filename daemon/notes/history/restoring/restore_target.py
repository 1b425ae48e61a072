"""Finding the earlier state that someone asks for."""

from typing import TypeAlias

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import FILE, FOLDER, Entry, Version, dots_of, key_of, make_version
from ramet.crdt.format.notes.names import RECOVERED, join, readable
from ramet.crdt.format.notes.state import NotesState
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.folder import is_within
from ramet.daemon.notes.history.listing import changes
from ramet.daemon.notes.history.listing.change import DELETED, Change
from ramet.daemon.notes.history.restoring import past
from ramet.daemon.notes.history.restoring.plan import find_in_past, successor
from ramet.daemon.notes.tracking.log_reading import read_and_cache, state_of, whole_content

# A large folder's deletion can be recorded in several commits.
_ONE_DELETION_MS = 1000


RestoreTarget: TypeAlias = dict[bytes, Entry]
"""The entries that are to be at some paths."""


async def at_time(space: Space, path: bytes, wall_ms: int) -> RestoreTarget:
    source = await past.as_of(space, path, wall_ms)
    entries = await _beneath(state_of(space), source, path)
    late, occupied = await past.late_folders(space, wall_ms), set()
    for inner in sorted(entries, reverse=True):
        await breathe()
        entry = entries[inner]
        is_late = entry.version.startswith(FOLDER) and late.issuperset(dots_of(entry.version))
        if is_late and inner and inner not in occupied:
            del entries[inner]
        else:
            occupied.add(inner.rpartition(b"/")[0])
    if not any(entries):
        raise RametError(f"{_shown(path)} held nothing at that time; `ramet history` lists its versions")
    return entries


async def at_version(space: Space, path: bytes, change: Change) -> RestoreTarget:
    entry = await entry_of(space, path, change.version) if change.version and change.kept else None
    if entry is None:
        raise RametError("that version is older than the history that is kept; choose a newer one")
    return {path: entry}


async def entry_of(space: Space, path: bytes, version: Version) -> Entry | None:
    """None if the version is no longer kept."""
    if (content := await whole_content(space, version)) is None:
        return None
    entry = Entry(path, version, content.hash, content.size, content.mtime_ns, content.executable)
    return entry._replace(is_blob=content.form == Form.BLOB)


def under_present_name(state: NotesState, path: bytes, wanted: RestoreTarget) -> tuple[bytes, RestoreTarget]:
    """A single file keeps the name that it has now, also if it was asked for by an old one."""
    then = wanted[path]
    present = None if then.is_folder or path.startswith(RECOVERED + b"/") else successor(state, then)
    if present is None or present.path == path:
        return path, wanted
    if state.entry(path):
        raise RametError(
            f"the file that was {_shown(path)} then is now {readable(present.path)}; restore it by that name"
        )
    return present.path, {present.path: then}


async def before_last_change(space: Space, path: bytes) -> RestoreTarget:
    """What was deleted comes back as it last was, and a file that is there goes back one version."""
    state = state_of(space)
    present = state.entry(path)
    if present and present.is_folder:
        raise RametError(f'say when to take {_shown(path)} back to, as in --at "2 hours ago"')
    if present and (earlier := await _before_newest_save(space, present)):
        return {path: earlier}
    history = await changes.changes_at(space, path)
    if present:
        for change in history:  # Earlier files of that name, and versions that lost to this one.
            if change.version and change.kept and change.hash != present.hash:
                earlier = await entry_of(space, path, change.version)
                if earlier and earlier.hash != present.hash:
                    return {path: earlier}
        raise RametError(f"no earlier version of {_shown(path)} is kept, so there is nothing to restore")
    if not history:
        raise unknown(path)
    deletes = [change for change in history if change.action == DELETED]
    if not deletes and not changes.is_folder_path(state, path):
        raise RametError(f"{_shown(path)} was not deleted: it is now {readable(history[0].now)}")
    since = (deletes or history)[0].wall_ms
    for change in deletes if changes.is_folder_path(state, path) else ():
        since = change.wall_ms if 0 < since - change.wall_ms < _ONE_DELETION_MS else since
    source = await past.undeleted(space, path, since)
    if not (entries := await _beneath(state_of(space), source, path)):
        raise RametError(f"{_shown(path)} was deleted before the history that is kept, and cannot come back")
    return entries


async def _before_newest_save(space: Space, present: Entry) -> Entry | None:
    """The file less its newest saves, as few as make it differ. What was saved apart from those stays."""
    topic, heads = key_of(present.version), set(dots_of(present.version))
    _, log = await read_and_cache(space, topic)
    while heads and log.knows(heads):
        heads.remove(newest := max(heads))
        heads |= log.saves[newest].parents - log.ancestry(heads).keys()
        if heads and {log.saves[dot].hash for dot in heads} != {present.hash}:
            earlier = await entry_of(space, present.path, make_version(FILE, topic, heads))
            if earlier is None or earlier.hash != present.hash:
                return earlier
    return None


def unknown(path: bytes) -> RametError:
    return RametError(f"{_shown(path)} has no history: it was never synced, or is ignored; check the path")


async def _beneath(state: NotesState, source: NotesState, path: bytes) -> RestoreTarget:
    """The entries of `source` for what is at `path`, by the paths that they are to have."""
    top = find_in_past(state, source, path)
    if top is None or not top.is_folder:
        return {path: top} if top else {}
    found = {path: top}
    for entry in source.entries():
        await breathe()
        if is_within(entry.path, top.path) and entry != top:
            found[join(path, entry.path[len(top.path) :].lstrip(b"/"))] = entry
    return found


def _shown(path: bytes) -> str:
    return readable(path) or "the folder"
