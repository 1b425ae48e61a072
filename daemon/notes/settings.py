"""Which folders may be shared."""

import contextlib
import os
from pathlib import Path
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.control.text import quoted
from ramet.daemon.engine.kind import Surroundings
from ramet.daemon.notes.disk.real_folder import RealFolder
from ramet.daemon.notes.ledger.marker import marker_path
from ramet.daemon.notes.rules.device_rules import checked_rules
from ramet.daemon.notes.rules.rule_files import RuleFiles


def checked_settings(options: dict[str, Any], around: Surroundings, joining: bool) -> dict[str, Any]:
    given = options.get("path")
    if not isinstance(given, str) or not os.path.isabs(given) or "\0" in given:
        raise RametError("a notes space needs a folder; add one to the command, such as ~/notes")
    path = Path(os.path.realpath(given))
    state = around.state_dir.resolve()
    if state.is_relative_to(path) or path.is_relative_to(state):
        raise RametError(
            f"{path} overlaps ramet's state in {state}, whose keys must not be synced; "
            "choose another folder, or set RAMET_HOME to one outside it"
        )
    for name, settings in around.same_kind.items():
        other = Path(settings["path"])
        if other == path:
            raise RametError(
                f"{path} is already the space {name}; `ramet invite {quoted(name)}` adds a device"
            )
        marker = os.fsdecode(marker_path(around.ids[name]))
        if os.path.exists(path / marker) and not os.path.exists(other / marker):
            command = f"ramet move {quoted(name)} {quoted(path)}"
            raise RametError(
                f"{path} is the space {name}, moved from {other}; to sync it there, run `{command}`"
            )
        if path.is_relative_to(other) or other.is_relative_to(path):
            relation = "is inside" if path.is_relative_to(other) else "holds"
            raise RametError(
                f"{path} {relation} {other}, which is already the space {name}; "
                f"choose another folder, or run `ramet leave {quoted(name)}` first"
            )
    if not path.exists() and not joining:
        raise RametError(f"{path} does not exist; check the name, or make the folder first")
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not nearest.is_dir():
        raise RametError(f"{nearest} is not a folder; give the folder that holds the notes")
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        raise RametError(
            f"{nearest} is not readable and writable by you; change that, or choose another folder"
        )
    checked: dict[str, Any] = {"path": str(path)}
    if "ignore" in options:
        checked["ignore"] = checked_rules(options["ignore"], str(path))
    if path.exists():
        folder = RealFolder(path)
        try:
            RuleFiles(folder, path)  # Refuses rules that cannot be understood.
        finally:
            folder.release()
        return checked | ({"empty": True} if joining and not os.listdir(path) else {})
    return checked | {"made": True}


def make_folder_if_new(settings: dict[str, Any]) -> None:
    """Once the space is joined. It is private until the history says who may read it."""
    if settings.get("made") and not settings.get("marked"):
        with contextlib.suppress(OSError):  # The engine then says that the folder cannot be used.
            Path(settings["path"]).mkdir(0o700, parents=True)
