"""Tells the settings that an editor wrote on first opening a folder from those that a person chose."""

import contextlib
import re

from ramet.crdt.author.notes.forms import is_page_name
from ramet.crdt.format.notes.names import join
from ramet.daemon.notes.disk.folder import Folder, Stat, parent_of
from ramet.daemon.notes.ledger.ledger import Ledger

_EDITORS_OWN = re.compile(rb"/(?:\.obsidian[^/]*|logseq)/[^/]+\Z")
_FIRST_OPENING_NS = 300 * 10**9


def is_default(folder: Folder, ledger: Ledger, path: bytes, found: Stat) -> bool:
    """Whether a joiner's file was written together with the first of its editor's, and never since."""
    if not _EDITORS_OWN.search(b"/" + path) or is_page_name(path):
        return False
    with contextlib.suppress(OSError):
        beside = (join(parent_of(path), name) for name in folder.names(parent_of(path)))
        own = (each for each in beside if not ((record := ledger.get(each)) and record.came_with_join))
        times = (each.mtime_ns for each in map(folder.stat, own) if each and each.is_file)
        return found.mtime_ns - min(times, default=0) < _FIRST_OPENING_NS
    return False
