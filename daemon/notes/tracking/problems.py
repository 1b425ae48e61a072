"""The paths that are not synced, each with the cause that `status` gives."""

from ramet.daemon.notes.disk.databases import ROWS_OWED

PURGED = (
    "it was purged, but has changes that the purge did not know of, or has come back; "
    "delete it, move it out of the folder, or add it to `.rametignore`"
)

UNPLACED = "it is compared with the history once this device is upgraded"


class PathProblems:
    def __init__(self) -> None:
        self.skipped: dict[bytes, str] = {}
        """Left out on purpose, such as links. Nothing is tried again until the path changes."""
        self.unrecorded: dict[bytes, str] = {}
        """Reading or recording failed. These are tried again after a while."""
        self.unwritable: dict[bytes, str] = {}
        """Writing failed. These are tried again after a while."""
        self.unheld: dict[bytes, str] = {}
        """This file system cannot hold the name. The log has the content, so nothing is owed to anyone."""
        self.obstructed: set[bytes] = set()
        """The log wants something there, and something unrecorded is in the way."""

    def unread(self) -> dict[bytes, str]:
        """The paths that hold something which the log lacks and should have."""
        if not self.skipped:
            return dict(self.unrecorded)
        owed = {path: cause for path, cause in self.skipped.items() if cause in (ROWS_OWED, UNPLACED)}
        return self.unrecorded | owed
