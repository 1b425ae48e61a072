"""What the state shows, and the tokens that name a version of it.

A path is bytes, relative to the space's folder and joined by `/`. The folder itself is the empty path.
"""

from collections.abc import Iterable
from typing import Final, NamedTuple, TypeAlias

from ramet.crdt.clock import DOT_SIZE, Dot

KEY_SIZE: Final = 12

Version: TypeAlias = bytes
"""Opaque outside this package, and valid for ever on every device. A rename does not change it.

A tag, a key, then dots: a file's topic and its heads, or a folder's key and its Creates.
"""

FILE: Final = b"f"
RECOVERED_FILE: Final = b"r"
FOLDER: Final = b"d"
IMPLIED_FOLDER: Final = b"i"
"""A folder that is shown only to hold recovered files. Its path follows the tag."""

ROOT_KEY: Final = bytes(KEY_SIZE)
ROOT_VERSION: Final = FOLDER + ROOT_KEY
"""The version of the space's own folder."""


class Entry(NamedTuple):
    path: bytes
    version: Version
    hash: bytes = b""
    """The id that the file's bytes have as a blob, however they are carried."""
    size: int = 0
    mtime_ns: int = 0
    executable: bool = False
    is_blob: bool = False
    """The bytes travel beside the ops. Otherwise `NotesState.read` gives them."""
    closed: int = 0
    """Who may not read it, in the bits of `privacy`."""

    @property
    def is_folder(self) -> bool:
        return is_folder(self.version)


def is_folder(version: Version) -> bool:
    return version[:1] in (FOLDER, IMPLIED_FOLDER)


def is_recovered(version: Version) -> bool:
    """Whether a merge put it under `Recovered/`, as opposed to a person."""
    return version[:1] in (RECOVERED_FILE, IMPLIED_FOLDER)


def key_of(version: Version) -> bytes:
    """For a file, its topic: the same through edits and renames. Several entries can share one."""
    return version[1 : 1 + KEY_SIZE]


def are_of_one_file(version: Version, other: Version) -> bool:
    """False if either is a folder or a recovered copy."""
    return version[:1] == FILE and version[: 1 + KEY_SIZE] == other[: 1 + KEY_SIZE]


def dots_of(version: Version) -> tuple[Dot, ...]:
    return split_dots(version[1 + KEY_SIZE :])


def split_dots(joined: bytes) -> tuple[Dot, ...]:
    if len(joined) == DOT_SIZE:
        return (joined,)
    return tuple(joined[start : start + DOT_SIZE] for start in range(0, len(joined), DOT_SIZE))


def make_version(tag: bytes, key: bytes, dots: Iterable[Dot]) -> Version:
    return tag + key + b"".join(sorted(dots))
