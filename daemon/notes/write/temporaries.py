"""Names the temporary files in `.ramet/`, and keeps an empty one ready for a peer's next edit."""

import contextlib
import os
from contextlib import closing

from ramet.crdt.format.notes.names import join
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import OWN_FOLDER, Stat

_PREFIX = b"new "


class Temporaries:
    """A spare is worth having since making a file takes longer than filling it."""

    def __init__(self, folder: ExactFolder) -> None:
        self._folder = folder
        self._prefix = _PREFIX + os.urandom(4).hex().encode()
        self._count = 0
        self._spare: tuple[bytes, Stat] | None = None

    def new_path(self) -> bytes:
        self._count += 1
        return b"%b/%b %d" % (OWN_FOLDER, self._prefix, self._count)

    def make_spare(self) -> None:
        if self._spare is None:
            with contextlib.suppress(OSError):
                path = self.new_path()
                with closing(self._folder.open_to_write(path)) as file:
                    self._spare = path, file.stat()

    def take_spare(self) -> bytes | None:
        """None if anyone has touched it. A backup may have made a hard link to it, for example."""
        if self._spare:
            path, made = self._spare
            with contextlib.suppress(OSError):
                if self._folder.stat(path) == made:
                    self._spare = None
                    return path
            self.remove_spare()
        return None

    def remove_spare(self) -> None:
        if self._spare:
            (path, _), self._spare = self._spare, None
            with contextlib.suppress(OSError):
                self._folder.remove(path)

    def remove_leftovers(self, also_own: bool = False) -> None:
        """Those of earlier runs. `also_own` is for when this run writes no more."""
        for name in self._folder.names(OWN_FOLDER):
            if name.startswith(_PREFIX) and (also_own or not name.startswith(self._prefix)):
                self._folder.remove(join(OWN_FOLDER, name))
