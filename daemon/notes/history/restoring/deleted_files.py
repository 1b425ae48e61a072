"""Which deleted files can come back."""

from ramet.crdt.format.notes.names import RECOVERED
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.history.listing.change import Change
from ramet.daemon.notes.history.restoring.newer_files import came_back
from ramet.daemon.notes.tracking.log_reading import state_of, whole_content


async def restorable(space: Space, deletes: list[Change]) -> list[Change]:
    """The last delete at each path, if that file is still kept and has not come back. Newest first."""
    last: dict[bytes, Change] = {}
    for delete in deletes:
        last.setdefault(delete.now, delete._replace(path=delete.now))
    shown = {view.hash for view in state_of(space).projection.files.values()}
    found = []
    for path, delete in last.items():
        await breathe()
        if delete.version and delete.kept and not await came_back(space, path, delete.version):
            # A recovered file that was moved is recorded as deleted, and as a new file.
            was_recovered = path.startswith(RECOVERED + b"/")
            copy = await whole_content(space, delete.version) if was_recovered else None
            if not (copy and copy.hash in shown):
                found.append(delete)
    return found
