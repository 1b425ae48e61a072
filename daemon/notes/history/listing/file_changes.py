"""From the ops of files to their changes: for one file, or for many in one pass over the log."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from ramet.crdt.clock import Dot, clock_of, make_dot, writer_of
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.entry import FILE, KEY_SIZE, RECOVERED_FILE, make_version
from ramet.crdt.format.notes.names import RECOVERED, join
from ramet.crdt.format.notes.ops import FOLDED, MAX_SIZE, SAVE
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.selection import Group
from ramet.crdt.state import BareOp, Op
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.history.listing.change import (
    CREATED,
    DELETED,
    EDITED,
    RENAMED,
    TOUCHED,
    Change,
    with_phones,
)
from ramet.daemon.notes.tracking.log_reading import state_of

_OPS_AT_ONCE = 256


@dataclass(slots=True)
class _Lineage:
    """A Create and all that builds on it, as far as it has been read."""

    folder: Dot
    name: bytes
    path: bytes
    now: bytes
    saves: dict[Dot, Change]
    last: Dot = b""


class _Reader:
    """Owns the changes that some ops add up to, for one lineage in each topic.

    `lineage_of` is asked at each Create. None leaves it out, with all that builds on it.
    """

    def __init__(self, state: NotesState, lineage_of: Callable[[bytes, ops.Save], _Lineage | None]) -> None:
        self.out_of_order: set[bytes] = set()
        """The topics whose ops did not come in dot order, so that their changes may be wrong."""
        self._state = state
        self._lineage_of = lineage_of
        self._lineages: dict[bytes, _Lineage] = {}
        self._changes: list[Change] = []
        self._other_ops: list[Op] = []

    def changes(self) -> list[Change]:
        return with_phones(self._changes, self._other_ops)

    def read(self, some: Iterable[BareOp]) -> None:
        """Nearly every op is an edit of one version. Parsing those would take longer than all the rest."""
        lineages, add, make = self._lineages, self._changes.append, tuple.__new__
        for dot, topic, body, wall_ms, _, _ in some:
            try:
                kind, parent, flags, digest, size, _, data, _ = body
                file = lineages[topic]
                before = file.saves[parent]
                is_edit = kind == SAVE and not flags & FOLDED and data and before.hash != digest
            except (ValueError, TypeError, KeyError):
                is_edit = False
            if is_edit and type(size) is int and 0 <= size <= MAX_SIZE and dot > file.last:
                version, old = FILE + topic + dot, before.version
                row = dot, wall_ms, EDITED, file.path, file.now, version, old, size, True, digest, None
                file.saves[dot] = change = make(Change, row)
                file.last = dot
                add(change)
            else:
                self._read_any(Op(dot, topic, body, wall_ms))

    def _read_any(self, op: Op) -> None:
        parsed, topic = ops.parse(op), op.topic
        if parsed is None or isinstance(parsed, ops.SetPrivacy):
            self._other_ops.append(op)
            return
        if isinstance(parsed, ops.Save) and not parsed.parents:
            if lineage := self._lineage_of(topic, parsed):
                self._lineages[topic] = lineage
        else:
            lineage = self._lineages.get(topic)
        if not lineage or not all(dot in lineage.saves for dot in parsed.parents):
            return
        if op.dot <= lineage.last:
            self.out_of_order.add(topic)
        lineage.last, parents = op.dot, [lineage.saves[dot] for dot in parsed.parents]
        if isinstance(parsed, ops.Move):
            lineage.folder = lineage.folder if parsed.folder is None else parsed.folder
            lineage.name = parsed.name or lineage.name
            lineage.path = _path_of(self._state, lineage.folder, lineage.name)
        path, now = lineage.path, lineage.now
        before = make_version(FILE, topic, parsed.parents) if parents else None
        kept = all(parent.kept for parent in parents)
        if isinstance(parsed, ops.Save):
            action = CREATED if not parents else TOUCHED if _changes_no_text(parsed, parents) else EDITED
            kept, version = not parsed.flags & ops.FOLDED, FILE + topic + op.dot
            lineage.saves[op.dot] = change = Change(
                op.dot, op.wall_ms, action, path, now, version, before, parsed.size, kept, parsed.hash
            )
        elif isinstance(parsed, ops.Delete) and parsed.kind == ops.DISCARD:
            if parsed.parents == (make_dot(clock_of(op.dot) - 1, writer_of(op.dot)),):
                return  # It was saved for the history alone, and never shown.
            shown, copy = join(RECOVERED, path), make_version(RECOVERED_FILE, topic, parsed.parents)
            change = Change(op.dot, op.wall_ms, DELETED, path, shown, copy, copy, kept=kept)
        else:
            action = RENAMED if isinstance(parsed, ops.Move) else DELETED
            change = Change(op.dot, op.wall_ms, action, path, now, before, before, kept=kept)
        self._changes.append(change)


async def of_group(state: NotesState, of_topic: list[Op], log: FileLog, group: Group) -> list[Change]:
    """The changes of one of a topic's files."""
    topic, found = of_topic[0].topic, []
    now = _path_of(state, group.location.folder, group.location.name)
    now = now if group.deleted else _as_shown(state, topic, now)
    for first in group.lineages:
        creates = {each.dot for each in log.creates if log.lineage(each.dot) == first}
        lineage = _begun(state, log.saves[first], now)
        reader = _Reader(state, partial(_if_among, creates, lineage))
        for start in range(0, len(of_topic), _OPS_AT_ONCE):
            await breathe()
            reader.read(of_topic[start : start + _OPS_AT_ONCE])
        found += reader.changes()
    return found


async def of_many_files(space: Space, topics: list[bytes]) -> tuple[list[Change], set[bytes]]:
    """The changes of the topics that hold one file each, and the other topics, which need `of_group`."""
    state, checkout = state_of(space), space.replica.checkout
    unread, left = set(topics), set[bytes]()
    wanted = unread.copy()
    if len(checkout.bases) > 1:  # Each has a part of the same ops.
        return [], wanted

    def lineage_of(topic: bytes, create: ops.Save) -> _Lineage | None:
        if topic in unread and (views := state.views.get(topic)):
            unread.remove(topic)
            now = _as_shown(state, topic, _path_of(state, views[0].folder, views[0].name))
            return _begun(state, create, now)
        left.add(topic)
        return None

    reader = _Reader(state, lineage_of)
    with space.upkeep.segments_kept():
        for some in checkout.skim():
            reader.read(some)
            await breathe()
            if space.replica.checkout is not checkout:  # A base may have replaced the frames that are left.
                return [], wanted
    left = wanted & left.union(reader.out_of_order, checkout.unknown, state.purges.topics)
    if not left:
        return reader.changes(), left
    starts = {FILE + topic for topic in left} | {RECOVERED_FILE + topic for topic in left}
    return [each for each in reader.changes() if (each.version or b"")[: 1 + KEY_SIZE] not in starts], left


def _if_among(creates: set[Dot], lineage: _Lineage, _: bytes, create: ops.Save) -> _Lineage | None:
    return lineage if create.dot in creates else None


def _begun(state: NotesState, create: ops.Save, now: bytes) -> _Lineage:
    return _Lineage(create.folder, create.name, _path_of(state, create.folder, create.name), now, {})


def _path_of(state: NotesState, folder: Dot, name: bytes) -> bytes:
    place = state.folders.places.get(folder)
    return join(place.path if place else b"", name)


def _as_shown(state: NotesState, topic: bytes, path: bytes) -> bytes:
    """A file may show under a suffix."""
    for wanted, view in state.wanted(topic):
        if wanted == path:
            path = state.projection.path_of(wanted, view)
    return path


def _changes_no_text(save: ops.Save, parents: list[Change]) -> bool:
    if save.data is None and save.flags & (ops.CONTINUES | ops.FOLDED) == ops.CONTINUES:
        return True
    return all(parent.hash == save.hash for parent in parents)
