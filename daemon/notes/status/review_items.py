"""What merges could not settle in one version of a file."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ramet.crdt.author.page.compare import only_removes
from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import FILE, Version, dots_of, is_recovered, key_of, make_version
from ramet.crdt.format.notes.ops import ASIDE, COPY, DISCARD, DROPS, FOLDED, Save
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.view import HAS_DROPPED, TO_REVIEW, View

DROPPED, RECOVERED_ITEM = "dropped", "recovered"
_ID_SIZE = 6
_COMPARED_LINES = 50


class Item(NamedTuple):
    path: bytes
    line: int
    """From 1, or 0 for a whole file."""
    id: bytes
    kind: str
    shown: list[str]
    lost: list[str]
    source: Version = b""
    """For lines that a save dropped, the version that had them."""


def items_of(state: NotesState, path: bytes, view: View, removed: dict[Dot, list[bytes]]) -> Iterator[Item]:
    """`removed` is a cache of the lines that saves took away, which spares building old pages again."""
    if not state.logs.get(key_of(view.version)).knows(dots_of(view.version)):
        return  # It has just been purged.
    if is_recovered(view.version) and (
        _has_a_rival(state, path, view) or not _was_edited_there(state, view.version)
    ):
        yield Item(path, 0, _id(view.version), RECOVERED_ITEM, [], [])
    page = state.page(view.version) if view.flags & TO_REVIEW else None
    for conflict in page.conflicts() if page else ():
        item = _id(key_of(view.version) + conflict.id.encode())
        yield Item(path, conflict.line, item, conflict.kind, conflict.shown, conflict.lost)
    if view.flags & HAS_DROPPED:
        yield from _dropped(state, path, view.version, removed)


def _dropped(
    state: NotesState, path: bytes, version: Version, removed: dict[Dot, list[bytes]]
) -> Iterator[Item]:
    """For each save that may have come from an old buffer, the lines that are gone since."""
    topic = key_of(version)
    present = _lines(state, version)
    for dot, save in sorted(state.logs.get(topic).replaced_by(dots_of(version)).items()):
        if save.flags & DROPS and not save.flags & FOLDED and _id(topic + dot) not in state.dismissed:
            if dot not in removed:
                removed[dot] = _removed_by(state, topic, save)
            if lost := [line.decode(errors="replace") for line in Counter(removed[dot]) - present]:
                source = make_version(FILE, topic, save.parents)
                yield Item(path, 0, _id(topic + dot), DROPPED, [], lost, source)


def _removed_by(state: NotesState, topic: bytes, save: Save) -> list[bytes]:
    """Each line of which the save left fewer, as many times as it was there before."""
    from ramet.daemon.notes.record.basis.stale_saves import NOT_WRITING

    before, after = (_lines(state, make_version(FILE, topic, dots)) for dots in (save.parents, [save.dot]))
    added = list((after - before).keys())[:_COMPARED_LINES]
    gone = [line for line in before - after if line.strip() not in NOT_WRITING]
    # A line that only gained words has lost nothing.
    gone = [line for line in gone if not any(only_removes(new, line) for new in added)]
    return [line for line in gone for _ in range(before[line])]


def _lines(state: NotesState, version: Version) -> Counter[bytes]:
    from ramet.daemon.notes.record.basis.stale_saves import lines_to_compare

    is_json = state.logs.get(key_of(version)).saves[dots_of(version)[-1]].form == Form.JSON
    return Counter(lines_to_compare(state.read(version) or b"", is_json))


def _has_a_rival(state: NotesState, path: bytes, view: View) -> bool:
    """Whether another version of the same file has its name under `Recovered/`, as when both were edited."""
    wanted = state.wanted(key_of(view.version))
    return (path, view) not in wanted and sum(is_recovered(each.version) for _, each in wanted) > 1


def _was_edited_there(state: NotesState, version: Version) -> bool:
    log = state.logs.get(key_of(version))
    saves, heads = log.saves, [log.saves[dot] for dot in dots_of(version)]
    discarded = {dot for op in log.deletes if op.kind == DISCARD for dot in op.parents}
    discarded |= {dot for dot, save in log.replaced_by(discarded).items() if save.flags & ASIDE}
    if discarded and not discarded.isdisjoint(log.replaced_by(dots_of(version))):
        return False  # Another device moved or deleted it meanwhile.
    for save in heads:
        if save.flags & (ASIDE | COPY) != ASIDE:
            return False
        # A touch is no edit, and neither is a save that supplies text which compaction dropped.
        heads += (saves[dot] for dot in save.parents if saves[dot].hash == save.hash)
    return True


def _id(subject: bytes) -> bytes:
    return hashlib.sha256(subject).digest()[:_ID_SIZE]
