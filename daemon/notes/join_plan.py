"""What joining would do to a folder. The joiner asks, the inviter answers, and neither writes anything."""

import bisect
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import trio

from ramet.crdt.author.notes import recognise
from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.format.notes.names import MAX_DEPTH, join, readable
from ramet.crdt.format.notes.state import NotesState
from ramet.daemon.notes.content.reader import steady_chunks
from ramet.daemon.notes.disk import databases
from ramet.daemon.notes.disk.folder import Folder
from ramet.daemon.notes.disk.real_folder import RealFolder
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ignore.stignore import SyncthingRules
from ramet.daemon.notes.rules.device_rules import device_rules
from ramet.daemon.notes.rules.rule_files import RuleFiles
from ramet.protocol.wire import ProtocolError, expect, fields
from ramet.storage.blobs.content import digest

_LISTED, _MATCHED = 5000, 100
"""Files in one answer. To match one, its history must be read."""
_OUTCOMES = "added", "updated", "removed", "merged", "sent", "kept", "ignored", "skipped"


def answer(state: NotesState, question: Any) -> Any:
    match question:
        case ["rules", *_]:
            entry = state.entry(IGNORE_FILE)
            return (entry and not entry.is_folder and state.read(entry.version)) or b""
        case ["files", bytes(after), *_]:
            paths = sorted(state.projection.files)
            entries = map(state.entry, paths[bisect.bisect(paths, after) :][:_LISTED])
            return [[each.path, each.hash, each.size] for each in entries if each]
        case ["known", list(files), *_] if len(files) <= _MATCHED:
            return [bool(recognise.match(state, *fields(each, bytes, bytes))) for each in files]
    raise ProtocolError("the question is not understood; upgrade ramet on both devices")


async def plan(
    settings: dict[str, Any], receive_only: bool, ask: Callable[[Any], Awaitable[Any]]
) -> dict[str, Any]:
    theirs: dict[bytes, tuple[bytes, int]] = {}
    while page := expect(await ask(["files", max(theirs, default=b"")]), list):
        rows = (fields(each, bytes, bytes, int) for each in page)
        theirs |= {path: (hashed, size) for path, hashed, size in rows}
    rules = expect(await ask(["rules"]), bytes)
    ignore, ours = await trio.to_thread.run_sync(_survey, settings, rules, abandon_on_cancel=True)

    outcomes = {path: "ignored" if ignore.covers(path, False) else "added" for path in theirs.keys() - ours}
    outcomes |= {path: "skipped" for path, hashed in ours.items() if hashed is None}
    differing = [[p, hashed] for p, hashed in ours.items() if hashed and hashed != theirs.get(p, [None])[0]]
    for start in range(0, len(differing), _MATCHED):
        batch = differing[start : start + _MATCHED]
        for (path, _), is_old in zip(batch, expect(await ask(["known", batch]), list), strict=False):
            if is_old and path != IGNORE_FILE:
                outcomes[path] = "updated" if path in theirs else "removed"
            else:
                outcomes[path] = "kept" if receive_only else "merged" if path in theirs else "sent"
    files: dict[str, list[str]] = {outcome: [] for outcome in _OUTCOMES}
    for path in sorted(outcomes):
        files[outcomes[path]].append(readable(path))
    return {
        "path": settings["path"],
        "files": files,
        "identical": len(ours.keys() - outcomes),
        "bytes_added": sum(theirs[path][1] for path, outcome in outcomes.items() if outcome == "added"),
    }


def _survey(settings: dict[str, Any], shared_rules: bytes) -> tuple[Ignore, dict[bytes, bytes | None]]:
    """The rules that would be in force, and the hash of each file that they do not cover."""
    root, own = Path(settings["path"]), device_rules(settings)
    if not os.path.isdir(root):
        return Ignore(shared_rules, device=own), {}
    folder = RealFolder(root)
    try:
        files = RuleFiles(folder, root)
        local = [SyncthingRules(files.local)] if files.local else []
        ignore = Ignore(*filter(None, (shared_rules, files.shared)), local=local, device=own)
        return ignore, dict(_hashes(folder, ignore, b""))
    finally:
        folder.release()


def _hashes(folder: Folder, ignore: Ignore, above: bytes) -> Iterator[tuple[bytes, bytes | None]]:
    """The hash is None for a link, and for what cannot be read."""
    for path in (join(above, name) for name in folder.names(above)):
        try:
            found = folder.stat(path)
            if not found or ignore.covers(path, found.is_folder) or databases.is_side_file(folder, path):
                continue
            if found.is_folder and path.count(b"/") < MAX_DEPTH:
                yield from _hashes(folder, ignore, path)
                continue
            with closing(folder.open(path)) as file:
                yield path, digest(b"".join(map(digest, steady_chunks(file, found, lambda: False))))
        except OSError:
            yield path, None
