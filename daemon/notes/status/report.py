"""What `status` and `doctor` say about a notes folder."""

import os
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from ramet.crdt.author.notes.recognise import topics_at
from ramet.crdt.format.notes.names import readable
from ramet.daemon.control.text import quoted
from ramet.daemon.engine.kind import HOLD_PROBLEM
from ramet.daemon.notes.content.reader import steady_chunks
from ramet.daemon.notes.disk.folder import Folder, name_of, parent_of
from ramet.daemon.notes.engine import Engine
from ramet.daemon.notes.ledger.records import Record
from ramet.storage.blobs.content import digest

_LISTED = 20


def status_of(engine: Engine) -> dict[str, Any]:
    count = engine.ledger.file_count
    status: dict[str, Any] = {
        "summary": f"{count:,} file{'s' * (count != 1)}",
        "files": count,
    }
    if rules := engine.space.settings.get("ignore"):
        status["ignore"] = rules
    if engine.log.receives_only:
        status["local_changes"] = len(engine.local_changes.listed())
    if progress := _progress(engine):
        status["progress"] = progress
    if findings := engine.file_recorder.findings:
        status["differences"] = {
            finding.value: {"count": len(paths), "paths": [readable(p) for p in sorted(paths)[:_LISTED]]}
            for finding, paths in findings.items()
        }
    return status


def _progress(engine: Engine) -> dict[str, Any] | None:
    attachments, installer = engine.attachments, engine.installer
    if to_read := len(engine.scanner.files) + len(engine.reader.pending):
        return {
            "what": "reading files",
            "done": engine.file_recorder.done,
            "total": engine.file_recorder.done + to_read,
        }
    if attachments.outstanding and not (engine.space.downloads.stalled or engine.space.paused):
        done, left = attachments.received >> 20, -(-attachments.outstanding >> 20)
        return {"what": "receiving attachments, MiB", "done": done, "total": done + left}
    if left := engine.writer.remaining:
        return {"what": "writing files", "done": installer.done, "total": installer.done + left}
    return None


def problems_of(engine: Engine) -> list[str]:
    if engine.fault:
        return [engine.fault]
    problems = list(filter(None, [_local_changes(engine)]))
    space = engine.space
    if engine.held_changes.need_confirmation and engine.held_changes.waiting:
        harms = engine.held_changes.harmed_files()
        problems.append(
            f"{HOLD_PROBLEM}: of {engine.ledger.file_count:,} files, "
            f"{' and '.join(f'{count:,} were {harm.value}' for harm, count in harms.items())}; "
            f"`ramet confirm {quoted(space.name)}` sends it to the other devices, and "
            f"`ramet restore {quoted(space.settings.get('path', ''))}` undoes it"
        )
    unheld = engine.problems.unheld
    paths = {path: cause for path, cause in unheld.items() if parent_of(path) not in unheld}
    paths |= _owed(engine) | engine.problems.skipped
    problems += [_not_synced(path, paths[path]) for path in sorted(paths)[:_LISTED]]
    if len(paths) > _LISTED:
        problems.append(
            f"{len(paths) - _LISTED:,} more paths are not synced; `.rametignore` hides any for good"
        )
    return problems


def stuck_reason(engine: Engine) -> str | None:
    """A link or a held mass change is a reason only while it keeps a peer's change from the disk."""
    return engine.fault or _summary(_owed(engine))


def unrecorded_reason(engine: Engine) -> str | None:
    return _summary(engine.problems.unread()) or _local_changes(engine)


def _local_changes(engine: Engine) -> str | None:
    if not (engine.log.receives_only and (changes := engine.local_changes.listed())):
        return None
    others = f" and {len(changes) - 1:,} more" * (len(changes) > 1)
    return (
        f"this device is receive-only, so what was changed here is not sent: {readable(min(changes))}"
        f"{others}; see `ramet local list {quoted(engine.space.name)}`"
    )


def why_not_on_disk(engine: Engine, paths: list[bytes]) -> str | None:
    """Why any of these paths, which should just have been written, is not. None if all are."""
    owed = dict.fromkeys(engine.attachments.missing_paths(), "its content has not arrived yet")
    owed |= _owed(engine) | engine.problems.unheld
    causes = {}
    for path, entry in zip(paths, map(engine.log.state.entry, paths), strict=True):
        if path in owed:
            causes[path] = owed[path]
        elif entry and engine.ignore.excludes(path, entry.is_folder):
            causes[path] = "it is ignored, and is written once no rule covers it"
    return _summary(causes)


def why_left_out(engine: Engine, path: bytes, on_disk: Path) -> str | None:
    """Why a path that someone waits for is not synced, though the space as a whole may be."""
    state, name = engine.log.state, name_of(path)
    if engine.ignore.excludes(path, on_disk.is_dir()):
        return f"{readable(path)} is ignored, so it is not synced"
    if engine.held_changes.held_under(path):
        return f"{readable(path)} is part of a mass change that is held; see `ramet status`"
    if cause := engine.problems.skipped.get(path):
        return _not_synced(path, cause)
    # A file that was deleted or renamed is worth waiting for, but a mistyped name is not.
    names = chain(
        (name_of(place.path) for place in state.folders.places.values()),
        (view.name for views in state.views.values() for view in views),
    )
    if not (os.path.lexists(on_disk) or topics_at(state, path) or name in names):
        return f"there is no {readable(path)}, and none was synced; check the path"
    return None


def _owed(engine: Engine) -> dict[bytes, str]:
    """The paths that should be written or recorded and are not, each with its cause."""
    space = engine.space
    paths: dict[bytes, str] = {}
    # Gossip asks several times for each save, and nearly always nothing waits.
    may_owe = engine.writer.has_waiting or space.downloads.stalled or engine.problems.obstructed
    if may_owe and not engine.busy() and not space.joining:
        if not space.upgrade_advice():
            blocker = (
                "a held mass change"
                if engine.held_changes.need_confirmation
                else "a link or something unreadable"
            )
            paths = dict.fromkeys(engine.writer.behind(), f"{blocker} keeps it from being written")
        if space.downloads.stalled:
            give_up = f"`ramet confirm {quoted(space.name)} --lost`"
            absent = f"no connected device has its content; if none ever will, run {give_up}"
            paths |= dict.fromkeys(engine.attachments.missing_paths(), absent)
        in_the_way = "another file, folder or link has that name here; rename that"
        paths |= dict.fromkeys(engine.problems.obstructed, in_the_way)
        if engine.log.receives_only and (changes := engine.local_changes.all()):
            cause = "a local change is in its way; run `ramet local revert` or `ramet local keep`"
            paths |= {path: cause for path in paths if path in changes or parent_of(path) in changes}
    return paths | engine.problems.unwritable | engine.problems.unread() | engine.displaced.failures


def _summary(causes: dict[bytes, str]) -> str | None:
    if not causes:
        return None
    first, others = min(causes), len(causes) - 1
    return _not_synced(first, causes[first]) + (f"; {others:,} more are not synced" if others else "")


def _not_synced(path: bytes, cause: str) -> str:
    return f"{readable(path) or '.'} is not synced: {cause}"


def unwritten(engine: Engine) -> list[str]:
    """Files that the folder lacks, or has in another version, for no reason that `status` gives."""
    if engine.busy() or engine.guard.cautious or engine.scanner.writing or problems_of(engine):
        return []
    if engine.space.upgrade_advice():
        return []
    awaited = set(engine.attachments.missing_paths())
    return [
        f"{readable(entry.path)} is not on disk as the log has it; `ramet stop`, then start the daemon again"
        for entry in engine.log.state.entries()
        if ((record := engine.ledger.get(entry.path)) is None or record.hash != entry.hash)
        and entry.path not in awaited
        and not engine.ignore.excludes(entry.path, entry.is_folder)
    ]


def silently_changed(records: list[Record], folder: Folder) -> list[Record]:
    """The files whose bytes are not as recorded, although their size and times are."""
    changed = []
    try:
        for record in records:
            try:
                with closing(folder.open(record.path)) as file:
                    chunks = steady_chunks(file, record.stat, lambda: False)
                    if digest(b"".join(map(digest, chunks))) != record.hash:
                        changed.append(record)
            except OSError:
                continue  # An ordinary change, which the scanner finds.
    finally:
        folder.release()
    return changed
