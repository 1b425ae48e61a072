"""Control methods for the folder of a notes space."""

from typing import Any, cast

from ramet.daemon.control.table import Method
from ramet.daemon.host import Daemon
from ramet.daemon.notes.kind import NotesKind


async def confirm(daemon: Daemon, *, space: str | None = None) -> dict[str, Any]:
    found = daemon.find(space, "notes")
    kind = cast("NotesKind", found.kind)
    adopted = kind.engine.marker.is_missing
    return {"space": found.name, "released": await kind.confirm(), "adopted": adopted}


METHODS: dict[str, Method] = {"confirm": confirm}
