"""This device's choices for a library: `inbox`, a folder, and `budget`, in bytes. None turns either off."""

import os
from pathlib import Path
from typing import Any

from ramet.crdt.errors import RametError


def checked_settings(options: dict[str, Any], state_dir: Path) -> dict[str, Any]:
    if "path" in options:
        raise RametError("this is a photo library, which has no folder; leave DIR out")
    if unknown := options.keys() - {"inbox", "budget"}:
        raise RametError(f"a photo library has no option {min(unknown)!r}; it has inbox and budget")
    settings = dict(options)
    budget, inbox = options.get("budget"), options.get("inbox")
    if budget is not None and (type(budget) is not int or budget < 0):
        raise RametError("the budget must be a number of bytes, 0 or more")
    if inbox is not None:
        if not isinstance(inbox, str) or not os.path.isabs(inbox) or not os.path.isdir(inbox):
            raise RametError(f"the inbox {inbox} is not a folder; make it first, and give its whole path")
        if Path(inbox).resolve() in (state := state_dir.resolve(), *state.parents):
            raise RametError(f"{inbox} holds ramet's own state; choose a folder that is just for photos")
        settings["inbox"] = os.fsencode(os.path.normpath(inbox))  # It need not be UTF-8.
    return settings
