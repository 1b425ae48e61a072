"""Prepares the paths among a call's arguments for the daemon, which has another working directory."""

import os
import re
from typing import Any

_SPACE_OPTIONS = ("options.path", "options.inbox")
_REMOTE = ("url", "access.file", "access.ca", "access.identity", "access.known_hosts")

# The arguments that name a place on this machine. The `path` of a note is not one: it is within its space.
_LOCAL_PATHS = {
    "create": _SPACE_OPTIONS,
    "pair": _SPACE_OPTIONS,
    "move": ("path",),
    "recover": (*_REMOTE, *_SPACE_OPTIONS),
    "remote.join": (*_REMOTE, *_SPACE_OPTIONS),
    "remote.add": _REMOTE,
    "phone.add": ("certificate", "key"),
    "door.put": ("file",),
    "photos.import": ("paths",),
    "photos.export": ("directory",),
    "photos.settings": ("changes.inbox",),
}


def with_plain_paths(method: str, arguments: dict[str, Any]) -> Any:
    """A copy of `arguments` in which every path object is a string, and every local path is absolute."""
    local = _LOCAL_PATHS.get(method, ())

    def convert(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: convert(f"{name}.{key}", item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [convert(name, item) for item in value]
        if isinstance(value, os.PathLike):
            value = os.fsdecode(value)
        if name not in local or not isinstance(value, str):
            return value
        return value if name == "url" and re.match(r"\w+://", value) else _absolute(value)

    return {name: convert(name, value) for name, value in arguments.items()}


def _absolute(path: str) -> str:
    path = os.path.expanduser(path)
    # An empty path is a mistake for the daemon to refuse. It must not become the working directory.
    return os.path.join(os.getcwd(), path) if path and not os.path.isabs(path) else path
