"""States that a space has been in, made by leaving ops out."""

from ramet.crdt.clock import WRITER_SIZE, Dot, HybridClock, make_dot
from ramet.crdt.notes import folders, ops
from ramet.crdt.notes.content import Content, Form
from ramet.crdt.notes.entry import Version, dots_of, key_of
from ramet.crdt.notes.file_log import ABOVE_ALL_DOTS
from ramet.crdt.notes.state import NotesState
from ramet.crdt.state import MAIN_TOPIC, Op


def as_of(state: NotesState, wall_ms: int) -> NotesState:
    """What all devices had written by a time, each by its own clock."""

    def until_then(of_topic: list[Op]) -> list[Op]:
        # An op that was built on by then had happened by then, whatever a fast clock stamped on it.
        kept: list[Op] = []
        built_on: set[Dot] = set()
        for op in reversed(of_topic):
            if op.wall_ms <= wall_ms or op.dot in built_on:
                kept.append(op)
                if op.topic != MAIN_TOPIC and (parsed := ops.parse(op)):
                    built_on.update(parsed.parents)
            elif _is(op, folders.CREATE_FOLDER):
                kept.append(op)
        return kept[::-1]

    # A dot's clock is never behind its author's wall time.
    return state.without(until_then, make_dot(HybridClock().tick(max(0, wall_ms)), bytes(WRITER_SIZE)))


def undeleted(state: NotesState, since_ms: int) -> NotesState:
    """The present, had nothing been deleted since a time."""

    def is_delete(op: Op) -> bool:
        return _is(op, folders.DELETE_FOLDER) or (
            op.topic != MAIN_TOPIC and isinstance(ops.parse(op), ops.Delete)
        )

    return state.without(
        lambda of_topic: [op for op in of_topic if op.wall_ms < since_ms or not is_delete(op)], ABOVE_ALL_DOTS
    )


def late_folders(state: NotesState, wall_ms: int) -> set[bytes]:
    """Directory nodes that `as_of` keeps only in case a file of that time is in them."""
    return {
        op.dot
        for op in state.read_topic(MAIN_TOPIC)
        if op.wall_ms > wall_ms and _is(op, folders.CREATE_FOLDER)
    }


def whole_content(state: NotesState, version: Version) -> Content | None:
    """None if compaction has dropped any of it."""
    content = state.content(version)
    if content is None or content.form != Form.PAGE:
        return content
    if state.logs.get(key_of(version)).saves[dots_of(version)[0]].hash == content.hash:
        return content
    page = state.page(version)
    return content if page and page.complete else None


def _is(op: Op, kind: int) -> bool:
    return op.topic == MAIN_TOPIC and type(op.body) is list and op.body[:1] == [kind]
