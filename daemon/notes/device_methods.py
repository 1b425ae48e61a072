"""Control methods for what one device keeps apart: its own ignore rules, and changes that it may not send."""

import contextlib
import os
from pathlib import Path
from typing import Any, cast

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Method
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.record.local_changes import LocalChange
from ramet.daemon.notes.rules.device_rules import checked_rules, device_rules, rule_for
from ramet.daemon.notes.status.report import why_not_on_disk


async def list_rules(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    return _rules_of(spaces.find(space, "notes"))


async def add_rules(spaces: Spaces, *, rules: list[str], space: str | None = None) -> dict[str, Any]:
    found = spaces.find(space, "notes")
    return await _add_rules(found, checked_rules(rules, found.settings["path"]))


async def remove_rules(spaces: Spaces, *, rules: list[str], space: str | None = None) -> dict[str, Any]:
    found = spaces.find(space, "notes")
    present, gone = found.settings.get("ignore", []), checked_rules(rules, found.settings["path"])
    if unknown := [rule for rule in gone if rule not in present]:
        raise RametError(f"this device has no rule {unknown[0]!r}; `ramet ignore list` shows those it has")
    return await _set_rules(found, [rule for rule in present if rule not in gone])


async def list_local(spaces: Spaces, *, space: str | None = None) -> dict[str, Any]:
    found = spaces.find(space, "notes")
    await _compare_folder(found)
    changes = _described(_kind_of(found).engine.local_changes.listed())
    return {"space": found.name, "receive_only": found.trust.receives_only, "changes": changes}


async def revert_local(
    spaces: Spaces, *, paths: list[str] | None = None, space: str | None = None
) -> dict[str, Any]:
    """What was written here is moved to the folder `set_aside`, so that even this loses nothing."""
    found = spaces.find(space, "notes")
    kind, (under, changes) = _kind_of(found), await _chosen_changes(found, paths)
    reverted = [path for each in under for path in kind.engine.local_changes.all(each)]
    aside = kind.engine.local_changes.revert(under)
    set_aside = aside and str(kind.root / os.fsdecode(aside))
    await kind.flush()
    while found.downloads.busy and not set(reverted).isdisjoint(kind.engine.attachments.missing_paths()):
        await spaces.changed.wait_past(spaces.changed.count)
    await kind.flush(rescan=False)
    if reason := why_not_on_disk(kind.engine, reverted):
        yours = f"; your versions are in {set_aside}" if aside else ""
        raise RametError(f"the revert is not complete: {reason}{yours}")
    return {"space": found.name, "changes": changes, "set_aside": set_aside}


async def keep_local(
    spaces: Spaces, *, paths: list[str] | None = None, space: str | None = None
) -> dict[str, Any]:
    """This device ignores the changed paths from now on, so they stay as they are."""
    found = spaces.find(space, "notes")
    under, changes = await _chosen_changes(found, paths)
    changed = {path for each in under for path in _kind_of(found).engine.local_changes.all(each)}
    rules = [rule_for(path) for path in sorted(changed) if parent_of(path) not in changed]
    await _add_rules(found, rules)
    return {"space": found.name, "changes": changes, "rules": rules}


async def _chosen_changes(space: Space, paths: list[str] | None) -> tuple[list[bytes], list[dict[str, str]]]:
    """The paths within the folder, and the changes at or beneath them."""
    kind = _kind_of(space)
    if not space.trust.receives_only:
        raise RametError(f"this device is not receive-only in {space.name}, so it sends its changes")
    await _compare_folder(space)
    under: list[bytes] = []
    changes: dict[bytes, LocalChange] = {}
    for path in ["."] if paths is None else paths:
        whole = Path(os.path.normpath(kind.root / path))
        whole = whole if whole.is_relative_to(kind.root) else whole.resolve()
        if not whole.is_relative_to(kind.root):
            raise RametError(f"{path} is not in {kind.root}, the folder of {space.name}")
        under.append(b"/".join(map(os.fsencode, whole.relative_to(kind.root).parts)))
        if not (found := kind.engine.local_changes.listed(under[-1])) and under[-1]:
            raise RametError(f"{path} has no local change; `ramet local list` shows what has")
        changes |= found
    return under, _described(changes)


async def _compare_folder(space: Space) -> None:
    if space.joining:
        space.refuse_if_paused()
        raise RametError(f"{space.name} is still waiting for its history; try again after `ramet wait`")
    await _kind_of(space).flush()


def _described(changes: dict[bytes, LocalChange]) -> list[dict[str, str]]:
    return [{"path": os.fsdecode(path), "change": change.value} for path, change in changes.items()]


async def _add_rules(space: Space, rules: list[str]) -> dict[str, Any]:
    """The last rule that matches wins, so one that is added again moves to the end."""
    return await _set_rules(
        space, [each for each in space.settings.get("ignore", []) if each not in rules] + rules
    )


async def _set_rules(space: Space, rules: list[str]) -> dict[str, Any]:
    space.change_settings(ignore=rules)
    kind = _kind_of(space)
    kind.engine.hint(b"")
    with contextlib.suppress(RametError):  # The rules hold once the folder can be used again.
        await kind.catch_up()
    space.gossip.gained_extras()  # So that peers ask again what is left out here.
    space.gossiped.fire()
    space.changed.fire()
    return _rules_of(space)


def _rules_of(space: Space) -> dict[str, Any]:
    """`files` and `bytes` count what the space has and these rules leave out."""
    ignore = Ignore(device=device_rules(space.settings))
    files = _kind_of(space).state.projection.files if ignore.has_rules else {}
    sizes = [view.size for path, view in files.items() if ignore.covers_locally(path, is_folder=False)]
    rules = space.settings.get("ignore", [])
    return {"space": space.name, "rules": rules, "files": len(sizes), "bytes": sum(sizes)}


def _kind_of(space: Space) -> NotesKind:
    return cast("NotesKind", space.kind)


METHODS: dict[str, Method] = {
    "ignore.list": list_rules,
    "ignore.add": add_rules,
    "ignore.remove": remove_rules,
    "local.list": list_local,
    "local.revert": revert_local,
    "local.keep": keep_local,
}
