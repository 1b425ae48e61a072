"""The file that tells the shared folder from an empty mount point, and from a backup of itself.

It is named for the space, and holds the ledger's turn: a number that rises with every change.
"""

import contextlib
import enum
import math
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.names import join
from ramet.daemon.control.text import quoted
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.folder import OWN_FOLDER, Folder, Stat, parent_of, read_file
from ramet.daemon.notes.disk.jobs import Failure, Jobs, reason
from ramet.daemon.notes.ledger.ledger import Ledger

GIT_IGNORE = join(OWN_FOLDER, b".gitignore")
_CHECKPOINT_AFTER = 3.0
_MOST_LOST_TURNS = 10_000
_YEAR_2000_NS, _COARSEST_GRAIN_NS = 946_684_800 * 10**9, 2 * 10**9


class UnavailableError(RametError):
    """The folder cannot be trusted to be the shared one. Nothing is read from it or written to it."""


class FolderMatch(enum.Enum):
    """How the folder compares with the one that the ledger describes."""

    SAME = enum.auto()
    COPY = enum.auto()
    """It is up to date, but its files have other inodes."""
    OLDER = enum.auto()
    """The folder was restored from a backup."""
    NEWER = enum.auto()
    """The state was restored from a backup."""


def marker_path(space_id: bytes) -> bytes:
    return join(OWN_FOLDER, space_id.hex().encode())


def _write_turn(folder: Folder, path: bytes, turn: int) -> Stat:
    """Each turn has a time of its own, also on FAT. Else `rsync` could skip the marker in a restore."""
    with closing(folder.open_to_write(path)) as file:
        file.write(0, b"%020d\n" % turn)
        file.set_mtime(_YEAR_2000_NS + turn * _COARSEST_GRAIN_NS)
        return file.stat()


class Marker:
    def __init__(
        self, space: Space, now: Callable[[], float], folder: Folder, jobs: Jobs, ledger: Ledger
    ) -> None:
        self._space = space
        self._now = now
        self._folder = folder
        self._jobs = jobs
        self._ledger = ledger
        self._path = marker_path(space.id)
        self._seen: Stat | None = None
        self._next_turn = self._revision = self.checkpoints = 0
        self._due = math.inf
        self.is_missing = False
        self._is_checkpointing = False

    def make(self) -> None:
        folder = self._folder
        with contextlib.suppress(FileExistsError):
            folder.make_folder(OWN_FOLDER, 0o700)
        with closing(folder.open_to_write(GIT_IGNORE)) as file:
            file.write(0, b"*\n")
        _write_turn(folder, self._path, self._ledger.turn)
        self._sync([GIT_IGNORE, self._path], folder)

    def remove(self) -> None:
        """Leaves `.ramet` if it holds displaced files, or the marker of another space."""
        folder = self._folder
        folder.remove(self._path)
        if folder.names(OWN_FOLDER) == [b".gitignore"]:
            folder.remove(GIT_IGNORE)
            folder.remove_folder(OWN_FOLDER)

    def verify(self) -> FolderMatch:
        """Raises UnavailableError."""
        space, folder, ledger = self._space, self._folder, self._ledger
        self.is_missing = False
        try:
            if not space.settings.get("marked"):
                self.make()
                space.settings["marked"] = True
                space.save_settings()
            found = folder.stat(self._path)
            if found is None:
                self.is_missing = True
                raise self._unavailable(
                    f"has lost its {OWN_FOLDER.decode()} marker, so it may be unmounted or another "
                    "folder; sync resumes when the folder is back, or run "
                    f"`ramet confirm {quoted(space.name)}` to use this one, which deletes nothing"
                )
            if found == self._seen:
                return FolderMatch.SAME
            if (own := folder.stat(OWN_FOLDER)) and own.mode & 0o077:  # As after a copy of the folder.
                folder.set_folder_mode(OWN_FOLDER, own.mode & ~0o077)
            data = read_file(folder, self._path, 64)[1]
        except OSError as error:
            raise self._unavailable(
                f"cannot be used: {reason(error)}; sync resumes when it is back and readable"
            ) from None
        is_copy, self._seen = self._seen is not None and self._seen.inode != found.inode, found
        turn = int(data) if data and data.strip().isdigit() else -1
        lowest, highest = ledger.expected_turns
        self._next_turn = max(turn, ledger.turn) + 1
        if highest == math.inf:  # A power cut has taken the last turns, but a backup may have one of them.
            self._next_turn += _MOST_LOST_TURNS
            self._revision = -1
        if lowest <= turn <= highest:
            if turn != ledger.turn:
                ledger.take_turn(turn)
            return FolderMatch.COPY if is_copy else FolderMatch.SAME
        self._revision = -1
        return FolderMatch.NEWER if turn > highest else FolderMatch.OLDER

    def _unavailable(self, why: str) -> UnavailableError:
        where = self._space.settings.get("path", "the folder")
        advice = f"If you moved it, run `ramet move {quoted(self._space.name)} NEW_PATH`"
        return UnavailableError(f"{where} {why}. {advice}")

    def advance(self) -> None:
        """Raise the turn if the ledger has changed, so that any earlier backup shows as out of date."""
        ledger = self._ledger
        if self._revision != ledger.revision:
            with contextlib.suppress(OSError):  # It is tried again at the next step.
                if self._folder.stat(self._path) != self._seen:
                    return  # A backup has just replaced it, which `verify` must get to see.
                self._seen = _write_turn(self._folder, self._path, self._next_turn)
                ledger.take_turn(self._next_turn)
                ledger.unsettled[self._path] = None
                self._next_turn += 1
                self._revision = ledger.revision

    def deadline(self) -> float:
        if self._is_checkpointing or not self._ledger.unsettled:
            return math.inf
        self._due = min(self._due, self._now() + _CHECKPOINT_AFTER)
        return self._due

    def hurry(self) -> int:
        """Returns what `checkpoints` will be once all that the ledger now says is durable in the folder."""
        if self._ledger.unsettled:
            self._due = -math.inf
        return self.checkpoints + self._is_checkpointing + bool(self._ledger.unsettled)

    def checkpoint(self) -> None:
        paths = self._ledger.begin_checkpoint()
        self._is_checkpointing, self._due = True, math.inf
        self._jobs.start(partial(self._sync, paths), partial(self._end, paths))

    def _sync(self, paths: Iterable[bytes], folder: Folder) -> None:
        if folder.stat(self._path) is None:
            raise UnavailableError("the folder went away; sync resumes when it is back")
        folder.sync(dict.fromkeys((*paths, *map(parent_of, paths), b"")))

    def _end(self, paths: Iterable[bytes], failure: Failure | None) -> None:
        ledger = self._ledger
        self._is_checkpointing = False
        try:
            if failure is not None:
                raise failure
            ledger.end_checkpoint()
        except Exception:
            ledger.unsettled.update(dict.fromkeys(paths))  # So that it is tried again.
            raise
        self.checkpoints += 1
