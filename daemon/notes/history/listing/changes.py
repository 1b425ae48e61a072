"""Listing what has happened to a file, or to all that is in a folder."""

from bisect import insort
from collections.abc import Iterator
from operator import attrgetter

from ramet.crdt.author.notes.former_paths import FormerPaths
from ramet.crdt.author.notes.recognise import topics_at
from ramet.crdt.clock import Dot
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.entry import (
    FILE,
    dots_of,
    is_recovered,
    key_of,
    make_version,
)
from ramet.crdt.format.notes.names import RECOVERED, join
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree import folders
from ramet.crdt.format.notes.tree.view import WAS_MOVED, View
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.selection import Group, groups
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.folder import is_within
from ramet.daemon.notes.history.listing.change import (
    CREATED,
    DELETED,
    EDITED,
    MERGED,
    RENAMED,
    TOUCHED,
    Change,
    with_phones,
)
from ramet.daemon.notes.history.listing.file_changes import of_group, of_many_files
from ramet.daemon.notes.history.listing.merges import merges_of
from ramet.daemon.notes.tracking.log_reading import (
    above_ops,
    read_and_cache,
    read_ops,
    state_of,
    whole_content,
)

_MANY = 8
"""With one file in so many, one pass over the whole log is quicker than reading each file's ops."""


class Filter:
    """Chooses which changes are listed. This one lets all through."""

    passes_all = True

    def may_pass(self, views: tuple[View, ...]) -> bool:
        """False spares reading the file that has these views."""
        return True

    async def passed(self, changes: list[Change], of_topic: list[Op]) -> list[Change]:
        """`changes` are those of one topic, or with no ops those of the folders."""
        return changes


def is_folder_path(state: NotesState, path: bytes) -> bool:
    """Whether a folder is there, or was there when it was deleted."""
    if entry := state.entry(path):
        return entry.is_folder
    return any(place.path == path for place in state.folders.places.values())


async def changes_at(
    space: Space,
    path: bytes,
    limit: int | None = None,
    down_to: str | None = None,
    only: Filter = Filter(),  # noqa: B008
) -> list[Change]:
    """Newest first. A folder's list has no merges, and ends at the change whose id is `down_to`."""
    state = state_of(space)
    if not is_folder_path(state, path):
        return sorted(await _of_file(space, path, only), reverse=True)[:limit]
    inside = {node for node, place in state.folders.places.items() if is_within(place.path, path)}
    recovered = {
        key_of(view.version)
        for shown, view in state.projection.flagged.items()
        if is_recovered(view.version) and is_within(shown, path)
    }
    unread = []
    for topic, views in state.views.copy().items():
        await breathe()
        if (topic in recovered or any(view.folder in inside for view in views)) and only.may_pass(views):
            unread.append((above_ops(space, topic), topic))
    unread.sort()
    # A file is read only once the listing has got down to its newest op.
    main = await read_ops(space, MAIN_TOPIC)
    read = sorted(await only.passed(with_phones([*_of_folders(state, main, inside)], main), []))
    listed: list[Change] = []
    if limit is None and down_to is None and only.passes_all and len(unread) * _MANY >= len(state.views):
        listed, left = await of_many_files(space, [topic for _, topic in unread])
        unread = [each for each in unread if each[1] in left]
    while (read or unread) and len(listed) != limit and not (down_to and listed and listed[-1].id == down_to):
        if read and not (unread and read[-1].dot <= unread[-1][0]):
            listed.append(read.pop())
            continue
        topic = unread.pop()[1]
        of_topic, log = await read_and_cache(space, topic)
        here = groups(log, state.folders.places)
        here = [group for group in here if topic in recovered or group.location.folder in inside]
        found = [change for group in here for change in await of_group(state, of_topic, log, group)]
        found = await only.passed(found, of_topic)
        if limit is None and down_to is None:
            listed += found
        else:
            for change in found:
                insort(read, change)
    return sorted(listed, key=attrgetter("dot"), reverse=True)


async def with_merged_content(space: Space, changes: list[Change]) -> list[Change]:
    """Adds what only building a merge tells: its size and hash, and whether a save changed it."""
    whole = {}
    for change in reversed(changes):  # A page moves forward cheaply.
        if change.action == MERGED and change.version:
            whole[change.version] = await whole_content(space, change.version)

    def completed(change: Change) -> Change:
        if change.action == MERGED and change.version:
            content = whole[change.version]
            return (
                change._replace(size=content.size, hash=content.hash)
                if content
                else change._replace(kept=False)
            )
        before = whole.get(change.before or b"")
        is_same = change.action == EDITED and before and before.hash == change.hash
        return change._replace(action=TOUCHED) if is_same else change

    return list(map(completed, changes))


async def _of_file(space: Space, path: bytes, only: Filter) -> list[Change]:
    """The file that is there and those deleted from there. With neither, one that was renamed from there."""
    state = state_of(space)
    places, entry = state.folders.places, state.entry(path)

    def is_at_path(folder: Dot, name: bytes) -> bool:
        return folder in places and join(places[folder].path, name) == path

    name = path.rpartition(b"/")[2]
    topics = [
        topic
        for topic, views in state.views.items()
        for view in views
        if view.name == name and is_at_path(view.folder, name)
    ]
    shown = [key_of(entry.version)] if entry else []
    files: list[tuple[list[Op], FileLog, list[Group]]] = []
    for topic in dict.fromkeys(shown + topics):
        of_topic, log = await read_and_cache(space, topic)
        lineages = log.lineages(dots_of(entry.version) if entry else ())
        here = [
            group
            for group in groups(log, places)
            if lineages & group.lineages.keys()
            or (
                is_at_path(group.location.folder, group.location.name)
                and (group.deleted or places[group.location.folder].deleted)
            )
        ]
        if here:
            files.append((of_topic, log, here))
    if not files and path.startswith(RECOVERED + b"/"):
        return await _of_file(space, path.removeprefix(RECOVERED + b"/"), only)
    for topic in [] if files else (topics_at(state, path) or await _moved_through(space, path))[:1]:
        of_topic, log = await read_and_cache(space, topic)
        files.append((of_topic, log, groups(log, places)))
    found: list[Change] = []
    for of_topic, log, here in files:
        found += await only.passed(await _with_merges(space, of_topic, log, here), of_topic)
    return found


async def _moved_through(space: Space, path: bytes) -> list[bytes]:
    """The files that had the path between two renames."""
    state = state_of(space)
    former = FormerPaths(state)
    for topic, views in state.views.copy().items():
        if any(view.flags & WAS_MOVED for view in views):
            await read_and_cache(space, topic)
            former.add_file(topic)
    return former.files_at(path)


async def _with_merges(space: Space, of_topic: list[Op], log: FileLog, chosen: list[Group]) -> list[Change]:
    found = []
    for group in chosen:
        saved = await of_group(state_of(space), of_topic, log, group)
        by_dot = {change.dot: change for change in saved}
        found += saved
        for heads in merges_of(space, of_topic, log, group.lineages):
            if all(dot in by_dot for dot in heads):
                found.append(_merge_of([by_dot[dot] for dot in heads], of_topic[0].topic))
    return found


def _merge_of(saves: list[Change], topic: bytes) -> Change:
    """It has the time of its latest save, and is compared with the newest."""
    newest, dots = saves[0], [save.dot for save in saves]
    wall_ms, kept = max(save.wall_ms for save in saves), all(save.kept for save in saves)
    version = make_version(FILE, topic, dots)
    merge = Change(b"".join(dots), wall_ms, MERGED, newest.path, newest.now, version, newest.version)
    return merge._replace(kept=kept, phone=newest.phone)


def _of_folders(state: NotesState, main: list[Op], inside: set[Dot]) -> Iterator[Change]:
    places = state.folders.places
    where: dict[Dot, tuple[Dot, bytes]] = {}
    for op in main:
        match op.body:
            case [folders.CREATE_FOLDER, _, parent, name] if op.dot in inside:
                action, node, where[op.dot] = CREATED, op.dot, (parent, name)
            case [folders.MOVE_FOLDER, nodes, parent, name] if ops.is_destination(parent, name):
                action, node = RENAMED, (ops.parse_dots(nodes) or (b"",))[0]
                if node in where:
                    where[node] = parent if parent in places else where[node][0], name or where[node][1]
            case [folders.DELETE_FOLDER, nodes, _, _]:
                action, node = DELETED, (ops.parse_dots(nodes) or (b"",))[0]
            case _:
                continue
        if node in where and where[node][0] in places:
            path = join(places[where[node][0]].path, where[node][1])
            yield Change(op.dot, op.wall_ms, action, path + b"/", places[node].path + b"/")
