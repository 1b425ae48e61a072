"""Where one device keeps its keys, state, settings and control socket."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ramet.crdt.errors import RametError
from ramet.daemon.platform.descriptors import open_directory, path_of, try_lock


class AlreadyRunningError(RametError):
    """Another daemon holds this home's lock."""


class Home(NamedTuple):
    state_dir: Path
    config_file: Path

    @classmethod
    def at(cls, directory: str | os.PathLike[str]) -> "Home":
        """The home that `RAMET_HOME=directory` names."""
        root = Path(directory).expanduser().absolute()
        return cls(root, root / "config.toml")

    @classmethod
    def locate(cls) -> "Home":
        if directory := os.environ.get("RAMET_HOME"):
            return cls.at(directory)
        state, config = xdg_dir("XDG_STATE_HOME", ".local/state"), xdg_dir("XDG_CONFIG_HOME", ".config")
        return cls(state / "ramet", config / "ramet" / "config.toml")

    @property
    def socket_path(self) -> Path:
        # Not in XDG_RUNTIME_DIR, which a login has and cron or a system service does not.
        return self.state_dir / "control.sock"

    @property
    def log_file(self) -> Path:
        """Where a daemon that `share` or `join` started writes its log."""
        return self.state_dir / "daemon.log"

    @property
    def phones_file(self) -> Path:
        """It exists only while a phone does."""
        return self.state_dir / "phones" / "list"

    @property
    def events_file(self) -> Path:
        """It exists only once a hook or the switch for notifications has been set."""
        return self.state_dir / "events"

    def create(self) -> None:
        self.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Be this home's one daemon, making the directory if need be. The lock dies with the process."""
        self.create()
        fd = os.open(self.state_dir / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if not try_lock(fd):
                raise AlreadyRunningError(
                    f"a daemon is already running in {self.state_dir}; see `ramet status`, or `ramet stop` it"
                )
            yield
        finally:
            os.close(fd)

    @contextlib.contextmanager
    def short_path(self, name: str) -> Iterator[str]:
        """A path to `name` in the state directory that fits a socket address, however deep the home is."""
        fd = open_directory(self.state_dir)
        try:
            yield f"{path_of(fd)}/{name}"
        finally:
            os.close(fd)


def xdg_dir(variable: str, default: str) -> Path:
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else Path.home() / default
