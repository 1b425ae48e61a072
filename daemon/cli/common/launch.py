"""Starts a daemon in the background, and knows when it can answer."""

import os
import subprocess
import sys
import time
from typing import Self

from ramet.crdt.errors import RametError
from ramet.daemon.control.home import AlreadyRunningError, Home
from ramet.daemon.platform.services.systemctl import SERVICE_VARIABLES

# -P: a file in the working directory must not shadow a module.
RAMET = [sys.executable, "-P", "-X", "utf8", "-m", "ramet.daemon.cli"]

# What `ramet run --ready-fd` writes. Anything else is the reason why it could not start.
READY, TAKEN = b"ready", b"taken"

_MAX_LOG = 2**20


class Launch:
    """A `ramet run` in a session of its own, with its output in the home's log file."""

    def __init__(self, home: Home, *options: str) -> None:
        self.home = home
        home.create()
        if home.log_file.exists() and home.log_file.stat().st_size > _MAX_LOG:
            home.log_file.replace(home.log_file.with_suffix(".log.old"))
        environment = {key: value for key, value in os.environ.items() if key not in SERVICE_VARIABLES}
        if home == Home.at(home.state_dir):
            environment["RAMET_HOME"] = str(home.state_dir)
        self._ready_pipe, writing_end = os.pipe()
        with open(os.open(home.log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as log:
            self.process = subprocess.Popen(
                [*RAMET, "run", "--ready-fd", str(writing_end), *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[writing_end],
                cwd="/",
                env=environment,
                start_new_session=True,
            )
        os.close(writing_end)

    def ready(self) -> Self:
        """Wait until the daemon answers, or raise the reason why it never will."""
        with open(self._ready_pipe, "rb") as pipe:
            answer = pipe.read()
        if answer == READY:
            return self
        self.process.wait()
        if answer == TAKEN:
            raise AlreadyRunningError(f"a daemon is already running in {self.home.state_dir}")
        raise RametError(os.fsdecode(answer) or f"the daemon ended as it started; see {self.home.log_file}")


def wait_until_gone(home: Home, patience: float = 120) -> None:
    """Wait for a daemon that was told to stop to let go of its home."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        try:
            with home.lock():
                return
        except AlreadyRunningError:
            time.sleep(0.005)
    raise RametError(f"the daemon has not stopped after {patience:.0f} s; see `ramet status` and its log")
