"""Tells a file that git wrote. git replaces files without reading them, and means what it writes."""

import contextlib
import functools
import os
import re
import struct
from pathlib import Path
from typing import NamedTuple

from ramet.daemon.notes.disk.folder import Stat

_POINTER = b"gitdir: "


class Repository(NamedTuple):
    folder: Path
    work_tree: Path


def is_from_git(file: Path, found: Stat) -> bool:
    """Whether git is at work in the file's repository, or has this very file in its index."""
    with contextlib.suppress(OSError):
        if repository := repository_of(file.parent):
            # git writes the files under the lock, and then renames the lock to the index.
            if (repository.folder / "index.lock").exists():
                return True
            seconds, nanoseconds = divmod(found.mtime_ns, 10**9)
            mtime, size = (
                struct.pack(">II", seconds % 2**32, nanoseconds),
                struct.pack(">I", found.size % 2**32),
            )
            # A coarse time alone fits many files. Device, inode, mode, user and group lie in between.
            entry = re.compile(re.escape(mtime) + b".{20}" + re.escape(size), re.DOTALL)
            return (index := repository.folder / "index").is_file() and bool(entry.search(index.read_bytes()))
    return False


@functools.lru_cache(maxsize=16)
def _places_for_git(folder: Path) -> list[tuple[Path, str]]:
    """Every arrival has them looked at, and making paths costs more than the looking."""
    return [(tree, f"{tree}/.git") for tree in (folder, *folder.parents)]


def repository_of(folder: Path) -> Repository | None:
    """The nearest one, at or above the folder."""
    for tree, git in _places_for_git(folder):
        if os.access(git, os.F_OK):
            with contextlib.suppress(OSError):
                if os.path.isdir(git):
                    return Repository(Path(git), tree)
                # A linked work tree, or a submodule.
                pointer = Path(git).read_bytes().removeprefix(_POINTER).strip().partition(b"\0")[0]
                return Repository(tree / os.fsdecode(pointer), tree)
    return None
