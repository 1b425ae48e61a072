"""Undoing one change, and keeping those that came after it."""

from collections.abc import Iterable

from ramet.crdt.author.notes.file_ops import FileOps
from ramet.crdt.author.notes.saver import Saver
from ramet.crdt.clock import Dot
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import Entry, dots_of, key_of
from ramet.crdt.format.notes.names import readable
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.merge import content_of, json_losers, outcomes
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.folder import name_of
from ramet.daemon.notes.history.listing import changes
from ramet.daemon.notes.history.listing.change import CREATED, DELETED, MERGED, RENAMED, Change
from ramet.daemon.notes.history.restoring import restore_target
from ramet.daemon.notes.history.restoring.newer_files import came_back
from ramet.daemon.notes.history.restoring.plan import successor
from ramet.daemon.notes.history.restoring.restore import Report, Restorer, save_content
from ramet.daemon.notes.history.restoring.trial import Trial
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.tracking.log_reading import build, build_in, log_from, read_ops, whole_content


async def undo(kind: NotesKind, change: Change, *, dry_run: bool, delete_newer: bool) -> Report:
    """Raises RametError, and changes nothing, if a later change would be lost."""
    space, state, path = kind.space, kind.state, change.now.rstrip(b"/")
    present = successor(state, Entry(path, change.version)) if change.version else state.entry(path)
    if change.action == MERGED:
        raise RametError("a merge is no change of its own; undo one of the edits that are listed below it")
    if change.action == DELETED:
        if await came_back(space, path, change.version) if change.version else present:
            return Report([], [], [])
        wanted = await (
            restore_target.at_version(space, path, change)
            if change.version
            else restore_target.before_last_change(space, path)
        )
        return await Restorer(kind, wanted, path).run(dry_run=dry_run, delete_newer=delete_newer)
    if present is None:
        raise RametError(f"{readable(path)} was deleted after that change; restore a version instead")
    if change.action == RENAMED:
        former = await _path_before(space, change, present)
        report = await Restorer(kind, {former: present}, former).run(dry_run=dry_run, delete_newer=False)
        return report._replace(kept=[])
    if change.action == CREATED:
        if present.hash != change.hash:
            raise RametError(f"{readable(path)} may hold later work; delete it if you are sure")
        if not dry_run:
            with kind.drafting() as draft:
                draft.delete(present.version)
        return Report([("delete", present.path, None)], [], [])
    content = await _without(space, present, change)
    if (content.hash, content.executable) == (present.hash, present.executable):
        return Report([], [], [])
    if content.form == Form.BLOB and change.before:
        wanted = await restore_target.at_version(space, path, change._replace(version=change.before))
        return await Restorer(kind, wanted, path).run(dry_run=dry_run, delete_newer=False)
    if not dry_run:
        await build(space, present.version)
        with kind.drafting() as draft:
            save_content(space, draft, present, content)
    return Report([("revert", present.path, None)], [], [])


async def _path_before(space: Space, rename: Change, present: Entry) -> bytes:
    if rename.path != rename.now:
        raise RametError(f"{readable(rename.path)} has been renamed again; undo that first")
    for change in await changes.changes_at(space, present.path):
        is_same = change.now == rename.now and key_of(change.version or b"") == key_of(rename.version or b"")
        if is_same and change.dot < rename.dot and change.action in (CREATED, RENAMED):
            if space.kind.state.entry(former := change.path.rstrip(b"/")):
                raise RametError(f"something else is named {readable(former)} now; rename that first")
            return former
    raise RametError(f"the earlier name of {readable(present.path)} is not known")


async def _without(space: Space, present: Entry, change: Change) -> Content:
    """Merges the file with a trial save, which is made on the change and puts back what was before it."""
    before = await whole_content(space, change.before) if change.before and change.kept else None
    if before is None or change.version is None:
        raise RametError("that change is older than the history that is kept; choose a newer one")
    topic, state = key_of(present.version), space.kind.state
    if change.dot not in state.logs.get(topic).ancestry(dots_of(present.version)):
        raise RametError(f"that change is not part of {readable(present.path)} as it is now")
    if present.hash == change.hash:
        return before
    await build(space, change.version)
    trial = Trial()
    undone = Saver(state, FileOps(state, trial.mint)).save(change.version, name_of(present.path), before)
    log = await log_from(await read_ops(space, topic) + trial.ops)
    heads = {*dots_of(present.version)} - {change.dot} | {*dots_of(undone)}
    await build_in(log, dots_of(present.version))
    known = _conflicts(log, dots_of(present.version))
    await build_in(log, heads)
    merged, *rivals = outcomes(log, heads)
    if rivals or json_losers(log, merged) or _conflicts(log, heads) - known:
        raise RametError(
            f"nothing was changed: a later change to {readable(present.path)} builds on that one;"
            " undo the later one first, or restore a version"
        )
    return content_of(log, merged, state.content_hash)


def _conflicts(log: FileLog, heads: Iterable[Dot]) -> set[str]:
    merged = outcomes(log, heads)[0]
    return {each.id for each in log.page(merged.members).conflicts()} if merged.form == Form.PAGE else set()
