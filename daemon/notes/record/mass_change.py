"""The user's two answers to a mass change that is held: send it on, or undo it."""

from ramet.daemon.notes.disk.folder import Folder, is_within
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.record.recorder import Recorder
from ramet.daemon.notes.scan.held_changes import RELEASED_AT_ONCE, HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.platform.watching import Change
from ramet.storage.steps import Steps


class MassChange:
    def __init__(
        self, folder: Folder, ledger: Ledger, held_changes: HeldChanges, scanner: Scanner, recorder: Recorder
    ) -> None:
        self._folder = folder
        self._ledger = ledger
        self._held_changes = held_changes
        self._scanner = scanner
        self._recorder = recorder

    def confirming(self) -> Steps[int]:
        """Have the held changes recorded. Returns how many paths they touch."""
        paths, waiting = self._held_changes.held_under(b""), self._held_changes.waiting
        for path in paths:
            if path in waiting and (record := self._ledger.get(path)) and (record.unsure or record.earlier):
                self._ledger.put(record._replace(unsure=False, earlier=()))
            yield
        paths.sort()  # A folder goes first, so that its deletion takes along all that is in it.
        for start in range(0, len(paths), RELEASED_AT_ONCE):
            yield
            some = [path for path in paths[start : start + RELEASED_AT_ONCE] if path in waiting]
            self._recorder.look_again(self._held_changes.release(some))
        return len(paths)

    def revert(self, folder: bytes) -> None:
        """Write back what held changes took away. Words that they added are recorded."""
        paths = self._held_changes.held_under(folder)
        try:
            for above in sorted(
                path for path in self._held_changes.deleted() if paths and is_within(folder, path)
            ):
                if above != folder and (record := self._ledger.get(above)):
                    self._folder.make_folder(above, record.stat.mode & 0o777)
                    self._scanner.hint(above, Change.WRITTEN)
        finally:
            self._folder.release()
        for record in filter(None, map(self._ledger.get, paths)):
            self._ledger.put(record._replace(unsure=True))
        self._recorder.look_again(self._held_changes.release(paths))
