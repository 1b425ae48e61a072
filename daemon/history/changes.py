"""Listing what has happened to a file, or to all that is in a folder."""

import hashlib
import heapq
from collections.abc import Iterator
from typing import NamedTuple

import trio

from ramet.crdt.clock import Dot
from ramet.crdt.notes import folders, ops
from ramet.crdt.notes.entry import FILE, Version, dots_of, is_recovered, key_of, make_version
from ramet.crdt.notes.file_log import ABOVE_ALL_DOTS, FileLog
from ramet.crdt.notes.names import RECOVERED, join
from ramet.crdt.notes.recognise import topics_at
from ramet.crdt.notes.selection import Group, groups
from ramet.crdt.notes.state import NotesState
from ramet.crdt.notes.view import newest_op
from ramet.crdt.state import MAIN_TOPIC

CREATED, EDITED, TOUCHED, RENAMED, DELETED = "created", "edited", "touched", "renamed", "deleted"


class Change(NamedTuple):
    dot: Dot
    wall_ms: int
    action: str
    path: bytes
    """The name is the one of that time. The folders above it have their present names."""
    version: Version | None = None
    """What the file held after the change, or when it was deleted. None for a folder."""
    before: Version | None = None
    size: int | None = None
    kept: bool = True
    """False once compaction has dropped the content."""

    @property
    def id(self) -> str:
        return hashlib.sha256(self.dot).hexdigest()[:8]


def is_within(path: bytes, folder: bytes) -> bool:
    return not folder or path == folder or path.startswith(folder + b"/")


def is_folder_path(state: NotesState, path: bytes) -> bool:
    """Whether a folder is there, or was there when it was deleted."""
    if entry := state.entry(path):
        return entry.is_folder
    return any(place.path == path for place in state.folders.places.values())


async def changes_at(state: NotesState, path: bytes, limit: int | None = None) -> list[Change]:
    """Newest first."""
    if not is_folder_path(state, path):
        return sorted(_of_file(state, path), reverse=True)[:limit]
    inside = {node for node, place in state.folders.places.items() if is_within(place.path, path)}
    topics = {
        topic: views for topic, views in state.views.items() if any(view.folder in inside for view in views)
    }
    topics |= {
        key_of(entry.version): ()
        for entry in state.entries()
        if is_recovered(entry.version) and not entry.is_folder and is_within(entry.path, path)
    }
    # A file is read only once the listing has got down to its newest op.
    found = [(_descending(change.dot), change) for change in _of_folders(state, inside)]
    heapq.heapify(found)
    unread = sorted((newest_op(views) or ABOVE_ALL_DOTS, topic) for topic, views in topics.items())
    listed: list[Change] = []
    while (found or unread) and len(listed) != limit:
        if found and (not unread or found[0][1].dot > unread[-1][0]):
            listed.append(heapq.heappop(found)[1])
            continue
        topic = unread.pop()[1]
        log = state.logs.get(topic)
        here = [
            g for g in groups(log, state.folders.places) if not topics[topic] or g.location.folder in inside
        ]
        for change in _of_groups(state, topic, log, here):
            heapq.heappush(found, (_descending(change.dot), change))
        await trio.lowlevel.checkpoint()
    return listed


def _descending(dot: Dot) -> int:
    return -int.from_bytes(dot)


def _of_file(state: NotesState, path: bytes) -> list[Change]:
    """The file that is there and those deleted from there. With neither, those that began there."""
    places, entry = state.folders.places, state.entry(path)

    def is_at_path(folder: Dot, name: bytes) -> bool:
        return folder in places and join(places[folder].path, name) == path

    name = path.rpartition(b"/")[2]
    topics = [
        topic
        for topic, views in state.views.items()
        if any(view.name == name and is_at_path(view.folder, name) for view in views)
    ]
    shown = [key_of(entry.version)] if entry else []
    found: list[Change] = []
    for topic in dict.fromkeys(shown + topics):
        log = state.logs.get(topic)
        lineages = (
            {log.lineage(dot) for dot in dots_of(entry.version) if dot in log.saves} if entry else set()
        )
        here = [
            group
            for group in groups(log, places)
            if lineages & group.lineages.keys()
            or (
                is_at_path(group.location.folder, group.location.name)
                and (group.deleted or places[group.location.folder].deleted)
            )
        ]
        found += _of_groups(state, topic, log, here)
    if not found and path.startswith(RECOVERED + b"/"):
        return _of_file(state, path.removeprefix(RECOVERED + b"/"))
    for topic in [] if found else topics_at(state, path)[:1]:
        log = state.logs.get(topic)
        found += _of_groups(state, topic, log, groups(log, places))
    return found


def _of_groups(state: NotesState, topic: bytes, log: FileLog, chosen: list[Group]) -> Iterator[Change]:
    where = {
        lineage: (log.saves[lineage].folder, log.saves[lineage].name)
        for g in chosen
        for lineage in g.lineages
    }
    for op in state.read_topic(topic) if chosen else ():
        parsed = ops.parse(op)
        if parsed is None or not log.knows(parsed.parents or [op.dot]):
            continue
        lineage = log.lineage(parsed.parents[0] if parsed.parents else op.dot)
        if lineage not in where:
            continue
        folder, name = where[lineage]
        if isinstance(parsed, ops.Move):
            folder, name = where[lineage] = (
                folder if parsed.folder is None else parsed.folder,
                parsed.name or name,
            )
        place = state.folders.places.get(folder)
        parents = make_version(FILE, topic, parsed.parents) if parsed.parents else None
        change = Change(
            op.dot, op.wall_ms, RENAMED, join(place.path if place else b"", name), parents, parents
        )
        if isinstance(parsed, ops.Save):
            same = all(log.saves[parent].hash == parsed.hash for parent in parsed.parents)
            action = CREATED if not parents else TOUCHED if same else EDITED
            kept = not parsed.flags & ops.FOLDED
            yield change._replace(action=action, version=FILE + topic + op.dot, size=parsed.size, kept=kept)
        else:
            kept = not any(log.saves[parent].flags & ops.FOLDED for parent in parsed.parents)
            yield change._replace(action=RENAMED if isinstance(parsed, ops.Move) else DELETED, kept=kept)


def _of_folders(state: NotesState, inside: set[Dot]) -> Iterator[Change]:
    places = state.folders.places
    where: dict[Dot, tuple[Dot, bytes]] = {}
    for op in state.read_topic(MAIN_TOPIC):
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
            yield Change(op.dot, op.wall_ms, action, join(places[where[node][0]].path, where[node][1]) + b"/")
