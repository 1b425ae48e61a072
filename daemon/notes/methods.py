"""Control methods for the folder of a notes space."""

from typing import Any, cast

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Method
from ramet.daemon.engine.pace import in_slices
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.review.held import token_of


async def confirm(
    spaces: Spaces, *, space: str | None = None, lost: bool = False, token: str | None = None
) -> dict[str, Any]:
    """With the `token` that `held` gave, it releases nothing if the held changes are others by now."""
    found = spaces.find(space, "notes")
    kind = cast("NotesKind", found.kind)
    if token is not None:
        await kind.flush()
        if token != token_of(kind):
            raise RametError("nothing was sent: the held changes are not those that were listed; look again")
        released = await in_slices(kind.engine.confirming())
        await kind.flush()
        return {"space": found.name, "released": released, "adopted": False, "dropped": 0}
    if not lost:
        adopted = kind.engine.marker.is_missing
        return {"space": found.name, "released": await kind.confirm(), "adopted": adopted, "dropped": 0}
    await kind.flush()
    if found.joining or (kind.engine.attachments.missing_paths() and not found.downloads.stalled):
        raise RametError(
            f"files of {found.name} may still arrive; wait until `ramet status` lists them as not synced"
        )
    dropped = kind.engine.attachments.give_up()
    await kind.flush()
    return {"space": found.name, "released": 0, "adopted": False, "dropped": dropped}


METHODS: dict[str, Method] = {"confirm": confirm}
