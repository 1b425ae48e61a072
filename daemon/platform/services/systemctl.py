"""The command line's side of systemd: where units go, how they are quoted, and running `systemctl`."""

import os
import subprocess
from pathlib import Path

from ramet.crdt.errors import RametError

SYSTEM_UNITS = Path("/etc/systemd/system")
SERVICE_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "JOURNAL_STREAM")
"""These belong to whatever service a command runs under. A daemon that it starts must not inherit them."""


def systemctl(*words: str) -> None:
    try:
        done = subprocess.run(["systemctl", *words], capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise RametError("this machine has no systemd; have its own supervisor start `ramet run`") from None
    if done.returncode:
        raise RametError(f"`systemctl {' '.join(words)}` failed: {' '.join(done.stderr.split())}")


def quote(word: str) -> str:
    """One word of a unit file, escaped as systemd.syntax(7) says, with `%` taken literally."""
    if not word.isprintable():
        raise RametError(f"a systemd unit cannot hold {word!r}; use a path of printable UTF-8 characters")
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def is_lingering() -> bool:
    """Whether this user's services run from boot, and not only during a login."""
    import pwd

    return Path("/var/lib/systemd/linger", pwd.getpwuid(os.getuid()).pw_name).exists()
