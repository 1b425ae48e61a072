"""Types for one device's choices: a pause, ignore rules, local changes and the place of a folder."""

from typing import Literal, TypedDict

from ramet.daemon.control.shapes.common import Named


class Paused(TypedDict):
    spaces: list[str]


class DeviceRules(Named):
    rules: list[str]
    files: int
    """With `bytes`: what the space has and the rules leave out."""
    bytes: int


class LocalChange(TypedDict):
    path: str
    change: Literal["added", "changed", "deleted"]


class LocalChanges(Named):
    receive_only: bool
    changes: list[LocalChange]


class Reverted(Named):
    changes: list[LocalChange]
    set_aside: str | None
    """The folder that now has the files as they were here."""


class Kept(Named):
    changes: list[LocalChange]
    rules: list[str]
    """The ignore rules that were added for them."""


class FolderMoved(Named):
    path: str
    former_path: str
    moved_files: bool
    """False if they were at the new path already."""
    left_behind: list[str]
    """Files that are still in the former folder, and may be newer there."""
    problems: list[str]
