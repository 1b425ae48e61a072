"""One save as the oracle sees it: the texts, and what the file system told of reads just before it."""

import os
import re
from typing import NamedTuple

from ramet.crdt.format.notes.names import join
from ramet.daemon.notes.disk.folder import name_of, parent_of
from ramet.daemon.notes.record.basis.texts import lines_to_compare
from tests.sim.words import words_of


class Evidence(NamedTuple):
    """What inotify has told of a file that the daemon wrote, just before a save."""

    is_unread: bool = False
    was_read: bool = False
    was_read_at_leisure: bool = False


class Save(NamedTuple):
    path: bytes
    evidence: Evidence
    replaced: bytes | None
    seen: bytes | None
    """What its writer had loaded."""
    data: bytes


def any_words(data):
    """Also those that nobody typed, such as a template's."""
    return set(re.findall(rb"\w+", data or b""))


def changed_words(before, after):
    """Those of `before`, from its first line that differs to its last."""
    old, new = (before or b"").splitlines(), (after or b"").splitlines()
    same = len(os.path.commonprefix([old, new]))
    old, new = old[same:][::-1], new[same:][::-1]
    return set(words_of(b" ".join(old[len(os.path.commonprefix([old, new])) :])))


def only_removes(before, after, path=b""):
    """JSON has a key with its value in place of a line."""
    is_json = path.endswith(b".json") and after.startswith(b"{")
    old, new = (lines_to_compare(data or b"", is_json) for data in (before, after))
    remaining = iter(old)
    return all(line in remaining for line in new)


def reordered_words(before, after):
    """Those in the part that changed, if the shared words are in another order or no word came or went."""
    old, new = (
        [word for word in words_of(one) if word in words_of(other)]
        for one, other in ((before, after), (after, before))
    )
    is_moved = old != new or words_of(before) == words_of(after)
    return changed_words(before, after) & words_of(after) if is_moved else set()


def moved_and_reworded(before, after):
    """The words of lines that have another place, and have lost or gained a word."""
    unchanged = {frozenset(words_of(line)) for line in after.splitlines()}
    reworded = (line for line in (before or b"").splitlines() if frozenset(words_of(line)) not in unchanged)
    return reordered_words(before, after) & words_of(b" ".join(reworded))


def before_saving(folder, path, seen, data, is_anew=False):
    """`is_anew`: it deletes the file first. Only a generation tells that from a read and a write."""
    evidence = Evidence()
    if folder.watcher and (folder.has_generations or not is_anew) and (inode := folder.inode_at(path)):
        read_at, now = folder.watcher.read_at.get(inode), folder.now()
        is_at_leisure = bool(read_at) and now - read_at >= 10**9 and now - inode.ctime >= 3 * 10**9
        is_unread = inode in folder.watcher.unread and bool(inode.data)  # Else a read gives no event.
        evidence = Evidence(is_unread, bool(read_at), is_at_leisure)
    if not folder.inode_at(path):  # A new file goes into its folder, however the program spells that.
        path = join(folder.spelled(parent_of(path)), name_of(path))
    # A save in the instant for which the path is empty counts as one just after it.
    replaced = folder.peek(path) if folder.inode_at(path) else folder.about_to_arrive.get(path)
    return Save(folder.spelled(path), evidence, replaced, seen, data)
