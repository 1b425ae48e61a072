"""Tells which file of the history each file is, in a folder that was restored from a backup."""

import contextlib
from collections.abc import Generator

from ramet.crdt.author.notes import recognise
from ramet.crdt.author.notes.former_paths import FormerPaths
from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.format.notes.entry import FILE, RECOVERED_FILE, Version, key_of
from ramet.crdt.format.notes.names import RECOVERED, without_suffix
from ramet.crdt.format.notes.state import NotesState
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.notes.disk.folder import Folder, Stat, is_within, read_file
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.scan.likeness import READ_LIMIT, resemble


def identify(
    state: NotesState, folder: Folder, files: dict[bytes, Stat], by_words: bool
) -> Generator[None, None, dict[bytes, Record]]:
    """Unsure records for those of `files` that are at a path which they have left since."""
    former = FormerPaths(state)
    for topic in list(state.views):
        former.add_file(topic)
        yield
    records: dict[bytes, Record] = {}
    for path, found in list(files.items()):
        entry = state.entry(path)
        topics = _once_shown_at(former, path)
        if not topics and not entry and is_within(path, RECOVERED):
            with contextlib.suppress(OSError):
                records |= _recovered(state, former, folder, path, found)
        if path != IGNORE_FILE and topics and (not entry or topics != [key_of(entry.version)]):
            with contextlib.suppress(OSError):  # The recorder meets the same error, and reports it.
                topics.sort(key=lambda topic: not entry or topic != key_of(entry.version))
                data = read_file(folder, path, READ_LIMIT)[1]
                was_purged = not state.purges.topics.keys().isdisjoint(recognise.created_at(state, path))
                if was_purged or not by_words:
                    # A purged file may be much like the clean one that took its place.
                    known = None if data is None else _by_bytes(state, topics, found, data)
                else:
                    known = _by_bytes(state, topics, found, data) or _by_words(state, topics, data)
                if known and not (entry and key_of(known[0]) == key_of(entry.version)):
                    unread = found._replace(ctime_ns=0)
                    records[path] = Record(path, known[0], unread, 0, known[1], unsure=True)
        yield
    return records


def _recovered(
    state: NotesState, former: FormerPaths, folder: Folder, path: bytes, found: Stat
) -> dict[bytes, Record]:
    """The record of a copy that was under `Recovered/`, and that someone has settled since."""
    original, digest = path.partition(b"/")[2], content_hash(read_file(folder, path, READ_LIMIT)[1] or b"")
    for topic in _once_shown_at(former, original):
        if version := _still_held(state, RECOVERED_FILE, topic, digest):
            return {path: Record(path, version, found._replace(ctime_ns=0), 0, digest, unsure=True)}
    return {}


def _once_shown_at(former: FormerPaths, path: bytes) -> list[bytes]:
    """A file shows with a suffix while another has its name. No op tells of that."""
    return former.files_at(path) or former.files_at(without_suffix(path))


def _still_held(state: NotesState, tag: bytes, topic: bytes, digest: bytes) -> Version | None:
    """A version with this hash whose bytes the history can give back, so that a file of them may go."""
    versions = (tag + topic + dot for dot, save in state.logs.get(topic).saves.items() if save.hash == digest)
    return next((each for each in versions if (held := state.content(each)) and held.hash == digest), None)


def _live_version(state: NotesState, topic: bytes) -> Version | None:
    return next((view.version for _, view in state.wanted(topic) if view.version.startswith(FILE)), None)


def _by_bytes(
    state: NotesState, topics: list[bytes], found: Stat, data: bytes | None
) -> tuple[Version, bytes] | None:
    """A version, and the hash to expect. Without a hash, the recorder looks for the version itself."""
    digest = None if data is None else content_hash(data)
    for topic in topics:
        saves = state.logs.get(topic).saves.values()
        if any(save.hash == digest or (digest is None and save.size == found.size) for save in saves):
            if live := _live_version(state, topic):
                return live, b""
            if digest and (version := _still_held(state, FILE, topic, digest)):
                return version, digest
    if data and digest and (merge := recognise.match_merge(state, topics, data)):
        if live := _live_version(state, key_of(merge)):
            return live, b""
        if state.read(merge) == data:  # Else it is the last copy.
            return merge, digest
    return None


def _by_words(state: NotesState, topics: list[bytes], data: bytes | None) -> tuple[Version, bytes] | None:
    for topic in topics:
        live = _live_version(state, topic)
        if data and live and resemble(recognise.closest_text(state, live, data), data):
            return live, b""
    return None
