"""The control method that gives a notes space another folder."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Method
from ramet.daemon.engine.space import Space
from ramet.daemon.host.running_spaces import RunningSpaces
from ramet.daemon.notes.disk.tree_copy import TreeCopy, finish_cut_files
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.marker import marker_path

_one_at_a_time = trio.Lock()


async def move(
    spaces: RunningSpaces, *, path: str, space: str | None = None, merge: bool = False
) -> dict[str, Any]:
    """Moves the folder to `path`, or takes it up there if the user has moved it already."""
    async with _one_at_a_time:
        found = spaces.find(space, "notes")
        old, new = Path(found.settings["path"]), _checked_target(spaces, found, path)
        marker = Path(os.fsdecode(marker_path(found.id)))
        is_there, left = (new / marker).exists(), []
        if is_taken_up := is_there or (merge and new.is_dir()):
            await _take_up(spaces, found, new, has_marker=is_there)
        else:
            _require_movable(found, old, new, marker)
            left = await _move_files(spaces, found, old, new, marker)
        kind = spaces[found.id].kind
        with contextlib.suppress(RametError):  # `problems` has the cause.
            await kind.flush()
        return {
            "space": found.name,
            "path": str(new),
            "former_path": str(old),
            "moved_files": not is_taken_up,
            "left_behind": list(map(str, left)),
            "problems": kind.problems(),
        }


def _checked_target(spaces: RunningSpaces, space: Space, path: str) -> Path:
    new = Path(spaces.settings_for("notes", {"path": path}, joining=True, but=space)["path"])
    for each in spaces.values():
        for name, remote in each.settings.get("remotes", {}).items():
            if "://" not in remote["url"] and Path(remote["url"]).resolve().is_relative_to(new):
                raise RametError(f"{new} holds the remote {name} of {each.name}; choose another folder")
    return new


async def _take_up(spaces: RunningSpaces, space: Space, new: Path, has_marker: bool) -> None:
    """Sync a folder that the user has moved or copied. What it may lack by accident is deleted nowhere."""
    kind = cast("NotesKind", space.kind)
    with contextlib.suppress(RametError):  # If the former folder is still there, it may have edits.
        await kind.catch_up()
    async with spaces.stopped(space):
        ledger = kind.engine.ledger
        is_copy = (kind.root / os.fsdecode(marker_path(space.id))).exists()
        if has_marker and is_copy:
            files = [record.path for record in ledger.records() if record.stat.is_file]
            with _making(new, kind.root):
                await trio.to_thread.run_sync(finish_cut_files, kind.root, new, files)
        kind.engine.doubts.add(_lacking_in_copy(ledger, new, is_copy) if has_marker else ledger.paths())
        ledger.save(sync=True)
        space.change_settings(path=str(new), marked=has_marker)


def _lacking_in_copy(ledger: Ledger, new: Path, is_copy: bool) -> list[bytes]:
    """A copy may have been cut short. A folder that was renamed is whole, so nothing counts as lacking."""
    lacking = []
    for record in ledger.records():
        try:
            inode = (new / os.fsdecode(record.path)).lstat().st_ino
            # A copy made of hard links has the same inodes too.
            if not is_copy and inode == record.stat.inode and record.stat.is_file:
                return []
        except OSError:
            lacking.append(record.path)
    return lacking


def _require_movable(space: Space, old: Path, new: Path, marker: Path) -> None:
    if new.exists() and set(os.listdir(new)) - {"lost+found"}:
        raise RametError(
            f"{new} is not empty, and lacks the .ramet marker of {space.name}; give a new or empty folder, "
            "or add --merge if it holds these notes, which merges them and deletes nothing"
        )
    if not (old / marker).exists():
        raise RametError(
            f"the folder of {space.name} is neither at {old} nor at {new}; give the path that it has now"
        )
    if new.is_relative_to(old):
        raise RametError(f"{new} is inside {old}, which cannot be moved into itself; choose another folder")


async def _move_files(spaces: RunningSpaces, space: Space, old: Path, new: Path, marker: Path) -> list[Path]:
    """Returns the files that are still in the old folder."""
    with _making(new, old):
        async with spaces.stopped(space):
            if _rename(old, new):
                space.change_settings(path=str(new))
                return []
        space, copy = spaces[space.id], TreeCopy(old, new)
        try:
            # The bulk is copied while syncing goes on. The marker is last, so half a copy is never taken up.
            await trio.to_thread.run_sync(copy.update, marker)
            async with spaces.stopped(space):
                await trio.to_thread.run_sync(copy.update, marker)
                await trio.to_thread.run_sync(copy.update)
                space.change_settings(path=str(new))
        finally:
            if space.settings["path"] != str(new):
                with trio.CancelScope(shield=True):
                    await trio.to_thread.run_sync(copy.remove_copy)
    with trio.CancelScope(shield=True):
        left = await trio.to_thread.run_sync(copy.remove_originals)
    return sorted(left)


@contextlib.contextmanager
def _making(new: Path, old: Path) -> Iterator[None]:
    is_made = not new.exists()
    try:
        new.parent.mkdir(parents=True, exist_ok=True)
        new.mkdir(0o700, exist_ok=True)
        yield
    except OSError as error:
        with contextlib.suppress(OSError):
            if is_made:
                new.rmdir()
        where = f" ({error.filename})" if error.filename else ""
        raise RametError(f"{old} cannot be moved to {new}: {error.strerror}{where}") from None


def _rename(old: Path, new: Path) -> bool:
    """False if it must be copied: the two are on different file systems, or one is a mount point."""
    try:
        old.rename(new)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.EBUSY, errno.ENOTEMPTY):
            raise
        return False
    return True


METHODS: dict[str, Method] = {"move": move}
