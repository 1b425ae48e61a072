"""The paths that `.rametnomerge` marks. Their saves are recorded whole, so no device can merge them."""

import contextlib
from typing import Final

from ramet.crdt.author.notes.forms import MAX_IGNORE_SIZE
from ramet.daemon.notes.disk.folder import Folder, Stat, parent_of, read_file
from ramet.daemon.notes.ignore.gitignore import GitRules

MARKS_FILE: Final = b".rametnomerge"


class NeverMerged:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._read_as: Stat | None = None
        self._rules: GitRules | None = None

    def refresh(self) -> None:
        """While the file cannot be read, the marks stay as they were, and the scan lists the file."""
        with contextlib.suppress(OSError):
            found = self._folder.stat(MARKS_FILE)
            if found is None or not found.is_file:
                self._read_as = self._rules = None
            elif found != self._read_as:
                found, text = read_file(self._folder, MARKS_FILE, MAX_IGNORE_SIZE)
                if text is not None:
                    self._read_as, self._rules = found, GitRules(text)

    def covers(self, path: bytes) -> bool:
        """By the last rule for the file itself, or else for the nearest folder above it."""
        above = path
        while self._rules and above and path != MARKS_FILE:
            if (verdict := self._rules.ignores(above, is_folder=above != path)) is not None:
                return verdict
            above = parent_of(above)
        return False
