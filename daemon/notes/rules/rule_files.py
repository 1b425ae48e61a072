"""Reads the files that hold ignore rules, and tells when any of them has changed."""

import os
import stat
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ramet.crdt.author.notes.forms import IGNORE_FILE, MAX_IGNORE_SIZE
from ramet.crdt.format.notes.names import readable
from ramet.daemon.notes.disk.folder import Folder, Stat, read_file
from ramet.daemon.notes.disk.jobs import reason
from ramet.daemon.notes.ignore.text import LOCAL_FILE, RulesError, lines_of

if TYPE_CHECKING:
    from ramet.daemon.notes.ignore.stignore import Rule


class RuleFiles:
    """Raises RulesError for any file that is there and cannot be used."""

    def __init__(self, folder: Folder, root: Path) -> None:
        self._folder = folder
        self._root = root
        self.stamps: dict[bytes, object] = {}
        """For each path that was read, a value that changes when the file does. None if it is missing."""
        self.shared = self.read(IGNORE_FILE)
        self._local_text = self.read(LOCAL_FILE) or b""
        self.local = self._parse_local(self.read)

    def local_with(self, included: bytes, text: bytes) -> "tuple[Rule, ...]":
        """The local rules, if one included file held another text."""
        return self._parse_local(lambda path: text if path == included else self.read(path))

    def _parse_local(self, read: Callable[[bytes], bytes | None]) -> "tuple[Rule, ...]":
        if not self._local_text:
            return ()
        from ramet.daemon.notes.ignore import stignore

        return stignore.parse(self._local_text, read)

    def have_changed(self) -> bool:
        try:
            return any(self._stamp(path) != stamp for path, stamp in self.stamps.items())
        except OSError:
            return True

    def read(self, path: bytes) -> bytes | None:
        """None if there is no such file. Links are followed, and an included file may lie anywhere."""
        try:
            self.stamps[path] = self._stamp(path)
            data = self._bytes_of(path) if self.stamps[path] else None
        except OSError as error:
            raise RulesError(readable(path), f"it cannot be read ({reason(error)})") from None
        for number, line in enumerate(lines_of(data or b""), 1):
            if b"\0" in line:
                raise RulesError(f"{readable(path)}, line {number}", "it is not text; save it as UTF-8")
        return data

    def _stamp(self, path: bytes) -> object:
        """A `Stat` if `Folder` can reach the file, which follows no link and never leaves the folder."""
        if b"/" not in path and path != b"..":
            found = self._folder.stat(path)
            if found is None or found.is_folder:
                return None
            if found.is_file:
                return found
        file = self._root / os.fsdecode(path)
        if not os.path.lexists(file):
            return None
        target = file.stat()
        if not stat.S_ISREG(target.st_mode):
            raise OSError(0, "it is not a regular file")
        return target.st_ino, target.st_size, target.st_mtime_ns, target.st_ctime_ns

    def _bytes_of(self, path: bytes) -> bytes:
        if isinstance(self.stamps[path], Stat):
            data = read_file(self._folder, path, MAX_IGNORE_SIZE)[1]
        else:
            with (self._root / os.fsdecode(path)).open("rb") as file:
                data = file.read(MAX_IGNORE_SIZE + 1)
        if data is None or len(data) > MAX_IGNORE_SIZE:
            raise OSError(0, "it is over 1 MiB, or is being written")
        return data
