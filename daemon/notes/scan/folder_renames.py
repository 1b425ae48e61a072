"""Spots a folder that was renamed file by file, as `git pull` does it, so that it has a new inode."""

from collections import Counter

from ramet.crdt.format.notes.entry import FOLDER
from ramet.daemon.notes.disk.folder import name_of, parent_of
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record


class FolderRenames:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._votes: dict[bytes, Counter[bytes]] = {}
        """For each folder, how many of its files went to the same place beneath another."""

    def note_move(self, old: bytes, new: bytes, files: int = 1) -> None:
        while name_of(old) == name_of(new) and (old := parent_of(old)) and (new := parent_of(new)):
            self._votes.setdefault(old, Counter())[new] += files

    def forget(self, folder: bytes) -> None:
        self._votes.pop(folder, None)

    def renamed_to(self, gone: Record) -> Record | None:
        """The folder that got most of this one's files, and holds little else."""
        for path, count in self._votes.get(gone.path, Counter()).most_common(1):
            successor = self._ledger.get(path)
            if (
                successor
                and path != gone.path
                and all(each.version.startswith(FOLDER) and not each.unsure for each in (gone, successor))
                and self.files_in(gone.path) < count
                and self.files_in(path) <= 2 * count
            ):
                return successor
        return None

    def files_in(self, folder: bytes) -> int:
        return self._ledger.count_files_under(folder)
