"""Settling a file under `Recovered/`: keep it as a file, let it replace the original, or discard it."""

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import Entry, is_recovered, key_of
from ramet.crdt.format.notes.names import RECOVERED, readable, with_suffix
from ramet.crdt.format.notes.state import NotesState
from ramet.daemon.notes.history.restoring.plan import successor
from ramet.daemon.notes.history.restoring.restore import Restorer
from ramet.daemon.notes.kind import NotesKind


def original_path(state: NotesState, recovered: Entry) -> bytes:
    """Where the file that it is a version of is now, or else was."""
    if original := successor(state, recovered):
        return original.path
    wanted = (
        path for path, view in state.wanted(key_of(recovered.version)) if view.version == recovered.version
    )
    return next(wanted, recovered.path).removeprefix(RECOVERED + b"/")


async def settle_recovered(kind: NotesKind, recovered: Entry, action: str) -> bytes | None:
    """Returns the path that has its content afterwards."""
    state, path = kind.state, None
    if action != "discard":
        path = original_path(state, recovered)
        while (taken := state.entry(path)) and (
            taken.is_folder or (action == "keep" and taken.hash != recovered.hash)
        ):
            path = with_suffix(path, recovered.version)
        if kind.held_under(path):
            raise RametError(f"{readable(path)} is part of a mass change that is held; see `ramet status`")
        report = await Restorer(kind, {path: recovered}, path).run(dry_run=False, delete_newer=True)
        if report.unavailable:
            raise RametError(f"nothing was changed: no connected device has {readable(recovered.path)}")
    # It goes only now that its content is safe. By its hash, since a save of JSON sets it aside anew.
    with kind.drafting() as draft:
        for entry in kind.state.entries_of(recovered.version):
            if is_recovered(entry.version) and entry.hash == recovered.hash:
                draft.delete(entry.version)
    return path
