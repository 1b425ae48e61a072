"""When each peer was last seen, and which frames it held then."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from ramet.crdt.vector import Vector
from ramet.storage.errors import DamagedError
from ramet.storage.files.private import PrivateFiles, parsing

_FILE = "last-seen"
_REFRESH = 900.0
"""While only the time moves on, it is stored this rarely, so that an idle disk can rest."""


class Sighting(NamedTuple):
    time: float
    vector: Vector


class LastSeen:
    """Owns the last sighting of each device, by its key, and a sealed copy that outlasts a restart.

    It serves reports alone. Nothing is sent, kept or deleted because of it, so a lost copy costs no data.
    """

    def __init__(self, private: PrivateFiles, wall: Callable[[], float]) -> None:
        self._private = private
        self._wall = wall
        self.by_key: dict[bytes, Sighting] = {}
        self.since = wall()
        """When the record began. Nothing is known of what peers took before then."""
        self._stored: dict[bytes, Sighting] | None = None
        with contextlib.suppress(DamagedError, OSError), parsing(_FILE):
            if stored := private.read(_FILE):
                self.since, seen = stored
                self.by_key = {key: Sighting(*each) for key, each in seen.items()}
                self._stored = dict(self.by_key)

    def note(self, key: bytes, time: float, vector: Vector) -> None:
        self.by_key[key] = Sighting(time, dict(vector))

    def store(self, *, exactly: bool) -> bool:
        """Returns whether there was news. Unless `exactly`, a time that is only a little later is none."""
        slack = 0 if exactly else _REFRESH
        if (stored := self._stored) is not None and all(
            key in stored and stored[key].vector == vector and abs(time - stored[key].time) <= slack
            for key, (time, vector) in self.by_key.items()
        ):
            return False
        with contextlib.suppress(OSError):  # A full disk is reported by what needs it more.
            self._private.write(_FILE, [self.since, self.by_key])
            self._stored = dict(self.by_key)
        return True
