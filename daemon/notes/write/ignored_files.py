"""Keeps a peer's change to a folder from exposing or harming the files that are ignored here."""

from ramet.crdt.format.notes.entry import Entry
from ramet.crdt.format.notes.names import join
from ramet.daemon.notes.disk.folder import Folder, parent_of
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.tracking.log_view import LogView


def move_would_expose(folder: Folder, ignore: Ignore, old: bytes, new: bytes) -> bool:
    """Whether the folder `old` holds something that a rule covers there, and none would under `new`."""
    for name in folder.names(old) if ignore.has_rules and not ignore.is_alike_beneath(old, new) else ():
        before, after = join(old, name), join(new, name)
        if found := folder.stat(before):
            is_covered = ignore.covers(before, found.is_folder)
            if not (is_covered or found.is_folder) or ignore.covers(after, found.is_folder):
                continue
            if is_covered or move_would_expose(folder, ignore, before, after):
                return True
    return False


def excluded_parent(ledger: Ledger, log: LogView, ignore: Ignore, path: bytes) -> Entry | None:
    """The folder above `path`, if it has not been made because only an exception in it calls for it."""
    above = parent_of(path)
    if not above or above in ledger or ignore.covers(above, is_folder=True):
        return None
    return log.state.entry(above) if ignore.excludes(above, is_folder=True) else None


def is_out_of_reach(ledger: Ledger, ignore: Ignore, record: Record, target: Entry) -> bool:
    """Whether a peer moved the file into a folder that this device alone does without."""
    above = parent_of(target.path)
    if record.stat.is_folder or not above or above in ledger:
        return False
    return ignore.covers_locally(target.path, is_folder=False)
