"""An /etc/hosts of a process's own, for a library whose resolver cannot be configured."""

import ctypes
import os
import tempfile
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from ramet.daemon.platform import libc

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_SLAVE = 0x1000, 0x4000, 0x80000
_SIZE = 4096
_THREADS = 4


class PrivateHosts:
    """Replaces /etc/hosts for the calling thread and those that it starts later, in a mount namespace.

    Make it before any other thread starts. Raises OSError where the system allows no such namespace.
    """

    def __init__(self) -> None:
        if os.geteuid():
            libc.call("unshare", _CLONE_NEWUSER)
        self.outside = ThreadPoolExecutor(_THREADS)
        """Threads that still see the system's file."""
        all_started = threading.Barrier(_THREADS)
        list(self.outside.map(lambda _: all_started.wait(), range(_THREADS)))
        libc.call("unshare", _CLONE_NEWNS)
        # Without this, the next mount would spread to the whole system.
        libc.call("mount", None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None)
        with tempfile.NamedTemporaryFile() as file:
            libc.call("mount", os.fsencode(file.name), b"/etc/hosts", None, ctypes.c_ulong(_MS_BIND), None)
            self._descriptor = os.dup(file.fileno())

    def set(self, name: str, addresses: Iterable[str]) -> None:
        """Make `name` the only one in the file. It is overwritten in place, so no reader finds it empty."""
        lines = "".join(f"{address} {name}\n" for address in addresses)
        os.pwrite(self._descriptor, lines.encode().ljust(_SIZE, b"\n"), 0)
