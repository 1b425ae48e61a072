"""Makes a folder that ignores case or Unicode form answer only to names as they are listed."""

from ramet.crdt.format.notes.names import join
from ramet.daemon.notes.disk.abilities import Abilities
from ramet.daemon.notes.disk.folder import OWN_FOLDER, Folder, Stat, is_within, name_of, parent_of


class ExactFolder:
    """A `Folder` in which `plan.md` is absent if the file is called `Plan.md`, whatever the file system.

    It holds the `abilities` that the other parts consult. Where names do not fold, it only passes calls on.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.abilities = Abilities()
        self._listings: dict[bytes, dict[str, list[bytes]]] = {}
        """Until `release`: the names in each folder, by their folded form."""
        # Named one by one, since a `__getattr__` slows every use of every attribute.
        self.open, self.open_to_write, self.sync = folder.open, folder.open_to_write, folder.sync
        self.names, self.generation, self.last_read_ns = folder.names, folder.generation, folder.last_read_ns
        self.acl, self.usual_access = folder.acl, folder.usual_access
        self.make_folder, self.set_folder_mode = folder.make_folder, folder.set_folder_mode
        self.replace, self.remove, self.remove_folder = folder.replace, folder.remove, folder.remove_folder
        self.boot_id, self.free_space = folder.boot_id, folder.free_space
        self.for_another_thread = folder.for_another_thread

    def probe(self) -> Abilities:
        self.abilities = self._folder.probe()
        return self.abilities

    def release(self) -> None:
        self._listings.clear()
        self._folder.release()

    def stat(self, path: bytes) -> Stat | None:
        if self.abilities.folds and not is_within(path, OWN_FOLDER) and not self._is_listed(path):
            return None
        return self._folder.stat(path)

    def rename(self, old: bytes, new: bytes) -> None:
        self._folder.rename(old, new)
        if self._listings:
            self._listings = {path: each for path, each in self._listings.items() if not is_within(path, old)}
            self._listings.pop(parent_of(old), None)
            if (listing := self._listings.get(parent_of(new))) is not None:
                listing[self.abilities.folded(name_of(new))] = [name_of(new)]

    def namesake(self, path: bytes) -> bytes | None:
        """What is on disk under another spelling of the last name in `path`, as far as a listing tells."""
        if not self.abilities.folds or self._is_listed(path) or not self._is_listed(parent_of(path)):
            return None
        return next((join(parent_of(path), name) for name in self._spellings(path)), None)

    def is_taken(self, path: bytes) -> bool:
        """Whether the file system takes `path` for something that is listed under another name."""
        return self.abilities.folds and not self._is_listed(path) and self._folder.stat(path) is not None

    def _is_listed(self, path: bytes) -> bool:
        if not path:
            return True
        folder, name = parent_of(path), name_of(path)
        if not self._is_listed(folder):
            return False
        is_fresh, spellings = folder not in self._listings, self._spellings(path)
        if is_fresh or name in spellings:
            return name in spellings
        # The listing may be out of date. Asking for a wrong spelling is avoided, as FUSE would cache it.
        if not spellings and self._folder.stat(path) is None:
            return False
        del self._listings[folder]
        return name in self._spellings(path)

    def _spellings(self, path: bytes) -> list[bytes]:
        folder, folded = parent_of(path), self.abilities.folded
        if folder not in self._listings:
            found = self._folder.stat(folder)
            listing: dict[str, list[bytes]] = {}
            for name in self._folder.names(folder) if found and found.is_folder else ():
                listing.setdefault(folded(name), []).append(name)
            self._listings[folder] = listing
        return self._listings[folder].get(folded(name_of(path)), [])
