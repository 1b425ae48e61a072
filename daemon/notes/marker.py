"""The file that tells the shared folder from an empty mount point, and from a backup of itself.

It is named for the space, and holds the number of the ledger's last checkpoint.
"""

import contextlib
import enum
import math
from collections.abc import Iterable
from contextlib import closing
from functools import partial

from ramet.crdt.errors import RametError
from ramet.crdt.notes.names import join
from ramet.daemon.notes.folder import OWN_FOLDER, Folder, Stat, parent_of, read_file
from ramet.daemon.notes.jobs import Failure, reason
from ramet.daemon.notes.workspace import Workspace

_GIT_IGNORE = join(OWN_FOLDER, b".gitignore")
_CHECKPOINT_AFTER = 3.0


class UnavailableError(RametError):
    """The folder cannot be trusted to be the shared one. Nothing is read from it or written to it."""


class Standing(enum.Enum):
    SAME = enum.auto()
    COPY = enum.auto()
    OLDER = enum.auto()
    """The folder was restored from a backup."""
    NEWER = enum.auto()
    """The state was."""


def _write(folder: Folder, path: bytes, data: bytes) -> None:
    with closing(folder.open_to_write(path)) as file:
        file.write(0, data)


class Marker:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._path = join(OWN_FOLDER, workspace.space.id.hex().encode())
        self._seen: Stat | None = None
        self._turn = 0
        self._due = math.inf
        self.is_missing = False
        self.is_checkpointing = False

    def make(self) -> None:
        folder = self._workspace.folder
        with contextlib.suppress(FileExistsError):
            folder.make_folder(OWN_FOLDER)
        _write(folder, _GIT_IGNORE, b"*\n")
        self._stamp(self._workspace.ledger.turn, [_GIT_IGNORE], folder)

    def remove(self) -> None:
        """Leaves `.ramet` if it holds displaced files, or the marker of another space."""
        folder = self._workspace.folder
        folder.remove(self._path)
        if folder.names(OWN_FOLDER) == [b".gitignore"]:
            folder.remove(_GIT_IGNORE)
            folder.remove_folder(OWN_FOLDER)

    def verify(self) -> Standing:
        """Raises UnavailableError."""
        space, folder, ledger = self._workspace.space, self._workspace.folder, self._workspace.ledger
        where = space.settings.get("path", "the folder")
        self.is_missing = False
        try:
            if not space.settings.get("marked"):
                self.make()
                space.settings["marked"] = True
                space.save_settings()
            found = folder.stat(self._path)
            if found is None:
                self.is_missing = True
                raise UnavailableError(
                    f"{where} has lost its {OWN_FOLDER.decode()} marker, so it may be unmounted or another "
                    "folder; sync resumes when the folder is back, or run "
                    f"`ramet confirm {space.name}` to use this one, which deletes nothing"
                )
            if found == self._seen:
                return Standing.SAME
            data = read_file(folder, self._path, 64)[1]
        except OSError as error:
            raise UnavailableError(
                f"{where} cannot be used: {reason(error)}; sync resumes when it is back and readable"
            ) from None
        is_copy = self._seen is not None and self._seen.inode != found.inode
        if self.is_checkpointing and not is_copy:
            return Standing.SAME
        self._seen = found
        self._turn = int(data) if data and data.strip().isdigit() else -1
        if ledger.settled_turn <= self._turn <= ledger.turn:
            return Standing.COPY if is_copy else Standing.SAME
        ledger.unsettled[self._path] = None
        return Standing.NEWER if self._turn > ledger.turn else Standing.OLDER

    def deadline(self) -> float:
        if self.is_checkpointing or not self._workspace.ledger.unsettled:
            return math.inf
        self._due = min(self._due, self._workspace.now() + _CHECKPOINT_AFTER)
        return self._due

    def hurry(self) -> None:
        if self._workspace.ledger.unsettled:
            self._due = -math.inf

    def checkpoint(self) -> None:
        """Make durable, in the folder, all that the ledger says of it."""
        ledger = self._workspace.ledger
        turn = max(ledger.turn, self._turn) + 1
        paths = ledger.begin_checkpoint(turn)
        self.is_checkpointing, self._due = True, math.inf
        self._workspace.jobs.start(partial(self._restamp, turn, paths), partial(self._end, paths))

    def _restamp(self, turn: int, paths: list[bytes], folder: Folder) -> None:
        if folder.stat(self._path) is None:
            raise UnavailableError("the folder went away")
        self._stamp(turn, paths, folder)

    def _stamp(self, turn: int, paths: Iterable[bytes], folder: Folder) -> None:
        _write(folder, self._path, b"%020d\n" % turn)
        files = [self._path, *paths]
        folder.sync(dict.fromkeys((*files, *map(parent_of, files), b"")))

    def _end(self, paths: list[bytes], failure: Failure | None) -> None:
        ledger = self._workspace.ledger
        self.is_checkpointing = False
        if failure is None:
            ledger.end_checkpoint()
        else:
            ledger.unsettled.update(dict.fromkeys(paths))
            raise failure
