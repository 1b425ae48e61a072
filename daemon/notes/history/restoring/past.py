"""States that a space has been in, made by leaving ops out. Each has only the files that bear on one path."""

from collections.abc import Callable
from itertools import takewhile

from ramet.crdt.author.notes.recognise import topics_at
from ramet.crdt.clock import WRITER_SIZE, Dot, HybridClock, make_dot
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.entry import dots_of, key_of
from ramet.crdt.format.notes.names import RECOVERED, join
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree import folders
from ramet.crdt.format.notes.tree.view import (
    CLOSED,
    HAS_DROPPED,
    IN_SEVERAL_FOLDERS,
    IS_PLAIN,
    PRIVACY_WAS_SET,
    WAS_MOVED,
    View,
)
from ramet.crdt.format.notes.versions.file_log import ABOVE_ALL_DOTS
from ramet.crdt.format.notes.versions.resolve import is_plain, plain_view, resolve
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.folder import is_within
from ramet.daemon.notes.tracking.log_reading import above_ops, log_from, read_ops, state_of

_STEM_KEPT = 200
"""A name that gets a suffix keeps at least so much of what comes before its first dot."""


async def as_of(space: Space, path: bytes, wall_ms: int) -> NotesState:
    """What all devices had written by a time, each by its own clock."""

    def until_then(of_topic: list[Op]) -> list[Op]:
        # An op that was built on by then had happened by then, whatever a fast clock stamped on it.
        kept: list[Op] = []
        built_on: set[Dot] = set()
        early = list(takewhile(lambda op: op.wall_ms <= wall_ms, of_topic))
        for op in reversed(of_topic[len(early) :]):
            if op.wall_ms <= wall_ms or op.dot in built_on:
                kept.append(op)
                if op.topic != MAIN_TOPIC and (parsed := ops.parse(op)):
                    built_on.update(parsed.parents)
            elif _is(op, folders.CREATE_FOLDER):
                kept.append(op)
        return early + kept[::-1]

    return await _without(space, path, until_then, wall_ms, only_deletes=False)


async def undeleted(space: Space, path: bytes, since_ms: int) -> NotesState:
    """The present, had nothing been deleted since a time."""

    def is_delete(op: Op) -> bool:
        return _is(op, folders.DELETE_FOLDER) or (
            op.topic != MAIN_TOPIC and isinstance(ops.parse(op), ops.Delete)
        )

    def spared(of_topic: list[Op]) -> list[Op]:
        return [op for op in of_topic if op.wall_ms < since_ms or not is_delete(op)]

    return await _without(space, path, spared, since_ms, only_deletes=True)


async def late_folders(space: Space, wall_ms: int) -> set[bytes]:
    """Directory nodes that `as_of` keeps only in case a file of that time is in them."""
    main = await read_ops(space, MAIN_TOPIC)
    return {op.dot for op in main if op.wall_ms > wall_ms and _is(op, folders.CREATE_FOLDER)}


def _first_dot_at(wall_ms: int) -> Dot:
    """A dot's clock is never behind its author's wall time."""
    return make_dot(HybridClock().tick(max(0, wall_ms)), bytes(WRITER_SIZE))


async def _without(
    space: Space, path: bytes, leave_out: Callable[[list[Op]], list[Op]], wall_ms: int, only_deletes: bool
) -> NotesState:
    """`leave_out` keeps every op from before `wall_ms`."""
    state, since = state_of(space), _first_dot_at(wall_ms)
    past = NotesState(lambda topic: leave_out(state.read_topic(topic)), state.content_hash)
    past.apply(leave_out(await read_ops(space, MAIN_TOPIC)))
    bears = _bearing_on(path, state, past, ABOVE_ALL_DOTS if only_deletes else since)
    named = {*topics_at(state, path), *(key_of(entry.version) for entry in [state.entry(path)] if entry)}
    for topic, views in state.views.copy().items():
        await breathe()
        if topic not in named and not any(map(bears, views)):
            continue
        undeleted = only_deletes and any(view.flags & IS_PLAIN for view in views)
        if any(view.flags & IN_SEVERAL_FOLDERS for view in views) or not (
            undeleted or above_ops(space, topic) < since
        ):
            if not only_deletes and (view := await _before_later_saves(space, topic, views, wall_ms)):
                views = (view,)
            else:
                log = await log_from(leave_out(await read_ops(space, topic)))
                views = resolve(topic, log, past.folders.places, state.content_hash)
        past.set_views(topic, views)
    return past


async def _before_later_saves(
    space: Space, topic: bytes, views: tuple[View, ...], wall_ms: int
) -> View | None:
    """The view at a time, of a file that since had only one save after another. It reads no older op."""
    view = views[0] if views else None
    if view is None or view.flags & (IS_PLAIN | WAS_MOVED | PRIVACY_WAS_SET | HAS_DROPPED) != IS_PLAIN:
        return None
    expected = dots_of(view.version)
    for op in reversed(await read_ops(space, topic, _first_dot_at(wall_ms + 1))):
        await breathe()
        save = ops.parse(op)
        if (op.dot,) != expected or not isinstance(save, ops.Save) or not is_plain(save):
            return None
        if op.wall_ms <= wall_ms:
            return plain_view(topic, save, view.folder, view.name, view.placed, view.flags & CLOSED)
        expected = save.parents
    return None


def _bearing_on(path: bytes, state: NotesState, past: NotesState, moved_since: Dot) -> Callable[[View], bool]:
    """A test of whether a file is at or under `path`, or may have been where that was."""
    above, _, name = path.rpartition(b"/")
    now, then = state.folders.places, past.folders.places
    tops = {path}
    tops |= {place.path for node, place in then.items() if node in now and now[node].path == path}
    tops |= {
        join(place.path, name) for node, place in then.items() if node in now and now[node].path == above
    }
    if any(is_within(top, RECOVERED) for top in tops):  # A file from anywhere can be shown there.
        return lambda view: True
    places = [*now.items(), *then.items()]
    inside = {node for node, place in places if any(is_within(place.path, top) for top in tops)}
    parents = {top.rpartition(b"/")[0] for top in tops}
    beside = {node for node, place in places if place.path in parents}

    def bears(view: View) -> bool:
        may_have_moved = view.placed >= moved_since and bool(view.flags & WAS_MOVED or not view.hash)
        return (
            may_have_moved
            or view.folder in inside
            or (view.folder in beside and name.startswith(view.name.partition(b".")[0][:_STEM_KEPT]))
        )

    return bears


def _is(op: Op, kind: int) -> bool:
    return op.topic == MAIN_TOPIC and type(op.body) is list and op.body[:1] == [kind]
