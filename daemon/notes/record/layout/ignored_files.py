"""Keeps what this device leaves out from being deleted on the devices that have it."""

import contextlib

from ramet.crdt.format.notes.names import join
from ramet.daemon.notes.disk.abilities import Abilities
from ramet.daemon.notes.disk.folder import Folder, is_within, name_of, parent_of
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.tracking.log_view import LogView


def spared_from_deletion(log: LogView, ignore: Ignore, record: Record) -> set[bytes]:
    """What other devices have at or beneath a record and this one ignores, with the folders that hold it."""
    spared: set[bytes] = set()
    if not (ignore.has_rules and record.stat.is_folder):
        return {record.path} if ignore.covers(record.path, record.stat.is_folder) else spared
    shown = log.state.projection
    for paths, are_folders in ((shown.files, False), (shown.folders, True)):
        for path in paths:
            if is_within(path, record.path) and ignore.excludes(path, are_folders):
                _spare(spared, path)
    return spared


def files_left_out(folder: Folder, ignore: Ignore) -> set[tuple[int, int]]:
    """The inode and time of each file that a rule of `ramet ignore` covers. A move keeps both."""
    stamps, folders = set(), [b""] if ignore.has_device_rules else []
    while folders:
        with contextlib.suppress(OSError):
            above = folders.pop()
            for path in (join(above, name) for name in folder.names(above)):
                if found := folder.stat(path):
                    is_left_out = ignore.covers_by_device_rule(path, found.is_folder)
                    if found.is_folder and (is_left_out or not ignore.covers(path, is_folder=True)):
                        folders.append(path)
                    elif is_left_out:
                        stamps.add((found.inode, found.mtime_ns))
    return stamps


def spared_for_their_names(log: LogView, abilities: Abilities, ledger: Ledger, path: bytes) -> set[bytes]:
    """What other devices have beneath `path` and this file system cannot hold, with the folders above."""
    spared: set[bytes] = set()
    if abilities.limits_names and (folders := set(ledger.folders_under(path))):
        held = {abilities.folded(each): each for each in ledger.paths_under(path)}
        for shown in (*log.state.projection.files, *log.state.projection.folders):
            if parent_of(shown) in folders and (
                abilities.refusal(name_of(shown)) or held.get(abilities.folded(shown), shown) != shown
            ):
                _spare(spared, shown)
    return spared


def _spare(spared: set[bytes], path: bytes) -> None:
    while path and path not in spared:
        spared.add(path)
        path = parent_of(path)
