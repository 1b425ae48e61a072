"""Checks of the place and the access that a caller names."""

from pathlib import Path

from ramet.crdt.errors import RametError
from ramet.storage.remotes.backend import Access
from ramet.storage.remotes.location import (
    FILE_SETTINGS,
    check_access,
    is_directory,
    normal_url,
)


def whole_url(given: str) -> str:
    url = normal_url(given)
    if "://" not in given:
        _require_whole_path(given)
    return url


def _require_whole_path(path: str) -> None:
    """The daemon's working directory is not the caller's, so a relative path would mean another place."""
    if not path.startswith(("/", "~/")):
        raise RametError(f"{path!r} is not a whole path; give one that starts with a slash")


def checked_access(url: str, given: Access | None) -> Access:
    """Only what the caller gave: the daemon's own variables may be for another service, or another user."""
    access = given if given and not is_directory(url) else {}
    for setting in access.keys() & FILE_SETTINGS:
        _require_whole_path(access[setting])
    check_access(url, access)
    return access


def keep_apart(directory: str, folders: list[str | None]) -> None:
    """A remote inside a synced folder would be synced to itself without end."""
    for folder in filter(None, folders):
        if Path(directory).resolve().is_relative_to(Path(folder).resolve()):
            raise RametError(f"{directory} is inside the synced folder {folder}; choose a place outside it")
