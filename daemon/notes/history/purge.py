"""Taking a file or folder out of the history for good: what would go, and the op that orders it."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.author.notes.naming import unused_key
from ramet.crdt.author.notes.recognise import created_at
from ramet.crdt.clock import Dot
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.entry import FILE, is_recovered, key_of
from ramet.crdt.format.notes.names import join, readable
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.view import View
from ramet.crdt.state import Op
from ramet.daemon.engine.pace import breathe
from ramet.daemon.notes.disk.folder import is_within
from ramet.daemon.notes.history.listing.changes import changes_at
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.tracking.log_reading import read_ops


class PurgeTarget(NamedTuple):
    """One file, with all its versions and names."""

    paths: list[bytes]
    """Where it is, or else where it was when it was deleted."""
    deleted: bool
    versions: int
    kept_here: bool
    """It is ignored, so this device's folder keeps it."""
    topic: bytes
    dots: list[Dot]
    hashes: list[bytes]


async def purge_targets(kind: NotesKind, path: bytes) -> list[PurgeTarget]:
    """The files that are at or under `path`, or were when they were deleted.

    Raises RametError if their going would harm another file.
    """
    state = kind.state
    topics = {key_of(view.version) for at, view in state.projection.files.items() if is_within(at, path)}
    for topic in list(state.views):
        await breathe()
        if any(is_within(each, path) for each in _last_paths(state, topic)):
            topics.add(topic)
    targets = []
    for topic in topics:
        of_topic = await read_ops(kind.space, topic)
        shown = [state.projection.path_of(*wanted) for wanted in state.wanted(topic)]
        _check_harmless(state, topic, path)
        paths = sorted(set(shown or _last_paths(state, topic)))
        versions = sum(isinstance(ops.parse(op), ops.Save) for op in of_topic)
        kept_here = bool(shown) and all(kind.engine.ignore.covers(each, False) for each in paths)
        dots = [op.dot for op in of_topic]
        targets.append(PurgeTarget(paths, not shown, versions, kept_here, topic, dots, _hashes(of_topic)))
    return sorted(targets)


def _check_harmless(state: NotesState, topic: bytes, path: bytes) -> None:
    shown = [view.at(state.projection.path_of(at, view)) for at, view in state.wanted(topic)]
    if any(entry.path == IGNORE_FILE for entry in shown):
        raise RametError(
            "nothing was purged: without `.rametignore`, every device would send the files that it covers"
        )
    for entry in shown:
        if not is_recovered(entry.version) and not is_within(entry.path, path):
            raise RametError(
                f"nothing was purged: {readable(entry.path)} would go too, as the two share a history; "
                "delete it first, and to keep it, copy it to a new name and run `ramet wait` before that"
            )


async def copies_of(kind: NotesKind, targets: list[PurgeTarget]) -> list[bytes]:
    """Other files with the last bytes of a purged one, and deleted ones that ended with any of its versions.

    A file that was deleted, restored and then renamed is two files to the history.
    """
    ever = {digest for each in targets for digest in each.hashes}
    last = {digest for each in targets for digest in each.hashes[-1:]}
    paths: set[bytes] = set()
    for topic in kind.state.views.keys() - {each.topic for each in targets}:
        await breathe()
        state = kind.state
        if shown := state.wanted(topic):
            paths.update(state.projection.path_of(at, view) for at, view in shown if view.hash in last)
        elif ever.intersection(_hashes(await read_ops(kind.space, topic))[-1:]):
            paths.update(_last_paths(state, topic))
    return sorted(paths)


def _hashes(of_topic: list[Op]) -> list[bytes]:
    """Of the versions that are not empty, oldest first."""
    return [save.hash for op in of_topic if isinstance(save := ops.parse(op), ops.Save) and save.size]


async def explain_absence(kind: NotesKind, path: bytes) -> RametError:
    """A file that only began at `path` is not purged by that name: many notes begin as `Untitled.md`."""
    for change in await changes_at(kind.space, path, 1):
        if change.version and change.path != path:
            return RametError(f"{readable(path)} is now {readable(change.path)}; purge it by that name")
    return RametError(f"the history has no version of {readable(path)}; see `ramet history` of its folder")


def token_of(targets: list[PurgeTarget]) -> str:
    """Stands for what was shown, so that a file which comes later is not purged unseen."""
    return hashlib.sha256(repr([(each.topic, each.paths) for each in targets]).encode()).hexdigest()[:16]


def purge(kind: NotesKind, path: bytes, targets: list[PurgeTarget]) -> None:
    folder = kind.state.entry(path)
    with kind.drafting() as draft:
        topics = {each.topic for each in targets}
        topics |= set(_keys_of_new_names(kind.state, topics))
        draft.purge(topics, (dot for each in targets for dot in each.dots))
        if folder and folder.is_folder:
            draft.delete_folder(folder.version, ())


def _keys_of_new_names(state: NotesState, topics: set[bytes]) -> Iterator[bytes]:
    """A key derives from a file's first name. These extra keys identify a copy under its last name."""
    for topic in topics:
        for path, view in _last_places(state, topic):
            if topic not in created_at(state, path):
                above = state.folders.keys[view.folder]
                yield unused_key(FILE, above, view.name, state.views.__contains__)


def _last_paths(state: NotesState, topic: bytes) -> list[bytes]:
    return [path for path, _ in _last_places(state, topic)]


def _last_places(state: NotesState, topic: bytes) -> list[tuple[bytes, View]]:
    places, views = state.folders.places, state.views[topic]
    return [(join(places[view.folder].path, view.name), view) for view in views if view.folder in places]
