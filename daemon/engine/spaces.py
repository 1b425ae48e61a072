"""The spaces of this device, as the network, remotes and control methods see them."""

import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ramet.crdt.errors import RametError
from ramet.daemon.engine.clock import Clock
from ramet.daemon.engine.kind import Arrival, Kind
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.storage.crypto.keys import Identity


class LocalDevice(NamedTuple):
    name: str
    identity: Identity
    state_dir: Path
    clock: Clock


class Spaces(Mapping[bytes, Space]):
    """The open spaces by id. This class finds them; the host's subclass opens and closes them."""

    def __init__(self) -> None:
        self._open: dict[bytes, Space] = {}
        self.opening: dict[bytes, Space] = {}
        """Those that are still reading their logs after a start. Only `status` may look at them."""
        self.changed = Signal()
        """A space came, went or changed."""
        self.arrival_listeners: list[Callable[[Space, Arrival], None]] = []

    def __getitem__(self, space_id: bytes) -> Space:
        return self._open[space_id]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._open)

    def __len__(self) -> int:
        return len(self._open)

    async def wait_opened(self) -> None:
        while self.opening:
            await self.changed.wait_past(self.changed.count)

    def find(self, name: str | None, kind: str | None = None) -> Space:
        """The space of that name, or with no name the only one that fits."""
        fitting = [space for space in self.values() if kind in (None, space.kind_name)]
        what = f"{kind} space" if kind else "space"
        names = ", ".join(sorted(space.name for space in fitting))
        if name is not None:
            for space in fitting:
                if space.name == name:
                    return space
            raise RametError(f"there is no {what} named {name!r}; this device has {names or 'none'}")
        if len(fitting) > 1:
            raise RametError(f"say which {what}: {names}")
        if not fitting:
            verb = "share DIR" if kind in (None, "notes") else f"{kind} init SPACE"
            raise RametError(f"this device has no {what}; start with `ramet {verb}` or `ramet join CODE`")
        return fitting[0]

    def chosen(self, name: str | None) -> list[Space]:
        """The space of that name, or with no name all of them."""
        return list(self.values()) if name is None else [self.find(name)]

    def locate(self, path: str, name: str | None = None) -> tuple[Space, bytes]:
        """The notes space that has `path`, and the path within its folder, to which it may be relative."""
        if name is None and os.path.isabs(path):
            fitting = [space for space in self.values() if space.kind_name == "notes"]
        else:
            fitting = [self.find(name, "notes")]
        for space in fitting:
            root = space.settings["path"]
            real_root, given = os.path.realpath(root), Path(os.path.normpath(os.path.join(root, path)))
            # Links are followed on the way to the folder, but inside it a path is only a name.
            for outer in (*reversed(given.parents), given):
                if os.path.realpath(outer) == real_root:
                    return space, b"/".join(map(os.fsencode, given.relative_to(outer).parts))
        shared = ", ".join(space.settings["path"] for space in fitting) or "none"
        raise RametError(f"{path} is not in a shared folder; this device shares {shared}")

    @abstractmethod
    def settings_for(self, kind: str, options: dict[str, Any], joining: bool) -> dict[str, Any]:
        """This device's settings for a space with these options. Raises RametError if they will not do."""

    @abstractmethod
    def kind_named(self, kind: str) -> type[Kind[Any]]: ...

    @abstractmethod
    def create(self, kind: str, name: str, options: dict[str, Any]) -> Space: ...

    @abstractmethod
    def join(self, statements: list[bytes], options: dict[str, Any]) -> Space:
        """`statements` must admit this device."""

    @abstractmethod
    def start_remotes(self, space: Space) -> None:
        """Call once a space has its first remote. Until then no code for remotes is loaded."""
