"""The daemon's side of systemd's protocols: sd_listen_fds(3) and sd_notify(3). Inert without systemd."""

import contextlib
import os
import socket
import time

_FIRST_PASSED_FD = 3
_SIGN_PAUSE = 1.0
_MORE_TIME_USEC = 180_000_000


def inherited_socket() -> socket.socket | None:
    """The control socket, if systemd is listening on our behalf."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()) or os.environ.get("LISTEN_FDS") != "1":
        return None
    os.set_inheritable(_FIRST_PASSED_FD, False)
    return socket.socket(fileno=_FIRST_PASSED_FD)


def supervised() -> bool:
    return bool(os.environ.get("NOTIFY_SOCKET"))


def is_journal(fd: int) -> bool:
    stream = os.fstat(fd)
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        target = "\0" + address[1:] if address.startswith("@") else address
        # A supervisor that is restarting or gone is no reason to stop syncing.
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, contextlib.suppress(OSError):
            sender.sendto("\n".join(assignments).encode(), socket.MSG_DONTWAIT, target)


class SignOfLife:
    """Long work that blocks the event loop calls `give`, or systemd would kill the daemon as hung."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _SIGN_PAUSE

    def give(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + _SIGN_PAUSE
            notify("WATCHDOG=1", f"EXTEND_TIMEOUT_USEC={_MORE_TIME_USEC}")


def watchdog_interval() -> float | None:
    """Seconds between signs of life, if systemd wants any."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    return int(microseconds) / 1e6 / 3 if ours and microseconds.isdigit() and int(microseconds) else None
