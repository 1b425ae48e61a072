"""What merges could not settle in one version of a file."""

import functools
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

from ramet.crdt.author.page.compare import only_removes
from ramet.crdt.clock import Dot, writer_of
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import FILE, Version, dots_of, is_recovered, key_of, make_version
from ramet.crdt.format.notes.ops import ASIDE, COPY, DISCARD, DROPS, FOLDED, REVIVES, Save
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.view import HAS_DROPPED, TO_REVIEW, View
from ramet.crdt.format.page.syntax.text import readable, split

DROPPED, REVIVED, RECOVERED_ITEM = "dropped", "revived", "recovered"
_ID_SIZE = 6
_COMPARED_LINES = 50
_COMPARED_VERSIONS = 32

LineCache: TypeAlias = dict[tuple[str, Dot], list[bytes]]
"""The lines that saves dropped or revived, which spares building old pages again."""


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


def items_of(state: NotesState, path: bytes, view: View, cache: LineCache) -> Iterator[Item]:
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
        yield from _dropped(state, path, view.version, cache)
        yield from _revived(state, path, view.version, cache)


def _flagged_saves(state: NotesState, version: Version, flag: int) -> list[Save]:
    saves = state.logs.get(key_of(version)).replaced_by(dots_of(version))
    return [save for _, save in sorted(saves.items()) if save.flags & (flag | FOLDED) == flag]


def _dropped(state: NotesState, path: bytes, version: Version, cache: LineCache) -> Iterator[Item]:
    """For each save that may have come from an old buffer, the lines that are gone since."""
    topic = key_of(version)
    present = functools.cache(lambda form: _lines(state, version, form))
    for save in _flagged_saves(state, version, DROPS):
        if (item := _id(topic + save.dot)) not in state.dismissed:
            if (key := (DROPPED, save.dot)) not in cache:
                cache[key] = _removed_by(state, topic, save)
            if lost := [line.decode(errors="replace") for line in Counter(cache[key]) - present(save.form)]:
                yield Item(path, 0, item, DROPPED, [], lost, make_version(FILE, topic, save.parents))


def _revived(state: NotesState, path: bytes, version: Version, cache: LineCache) -> Iterator[Item]:
    """For each save that brought back deleted lines, each run of them that still stands unchanged."""
    topic = key_of(version)
    for save in _flagged_saves(state, version, REVIVES):
        if (key := (REVIVED, save.dot)) not in cache:
            cache[key] = _revived_by(state, topic, save)
        revived, number = set(cache[key]), 1
        for is_revived, rows in groupby(_rows(state, version), revived.__contains__):
            run = b"\n".join(rows)
            if is_revived:
                yield Item(path, number, _id(topic + save.dot + run), REVIVED, [readable(run)], [])
            number += run.count(b"\n") + 1


def _revived_by(state: NotesState, topic: bytes, save: Save) -> list[bytes]:
    """The buffer held one of the latest versions, or else the last that its own device saved."""
    from ramet.daemon.notes.record.basis.stale_saves import revived_lines

    def text(dots: Sequence[Dot]) -> bytes:
        return b"\n".join(_rows(state, make_version(FILE, topic, dots)))

    older = sorted(state.logs.get(topic).replaced_by(save.parents))
    own = [dot for dot in older if writer_of(dot) == writer_of(save.dot)]
    before, after = text(save.parents), text([save.dot])
    lines = revived_lines(before, after, (text([dot]) for dot in own[-1:] + older[-_COMPARED_VERSIONS:]))
    return list(lines or revived_lines(before, after, [after]))  # If none had them, all that it added.


def _rows(state: NotesState, version: Version) -> list[bytes]:
    return [row.rstrip(b"\r") for row in split(state.read(version) or b"")[0]]


def _removed_by(state: NotesState, topic: bytes, save: Save) -> list[bytes]:
    """Each line of which the save left fewer, as many times as it was there before."""
    from ramet.daemon.notes.record.basis.texts import NOT_WRITING

    before, after = (
        _lines(state, make_version(FILE, topic, dots), save.form) for dots in (save.parents, [save.dot])
    )
    if state.lacks_lines(make_version(FILE, topic, save.parents)):
        # A compaction that had not seen the save kept those lines only in the versions made beside it.
        for dot in _made_beside(state, topic, save):
            before |= _lines(state, make_version(FILE, topic, [dot]), save.form)
    added = list((after - before).keys())[:_COMPARED_LINES]
    gone = [line for line in before - after if line.strip() not in NOT_WRITING]
    # A line that only gained words has lost nothing.
    gone = [line for line in gone if not any(only_removes(new, line) for new in added)]
    return [line for line in gone for _ in range(before[line])]


def _made_beside(state: NotesState, topic: bytes, save: Save) -> list[Dot]:
    log = state.logs.get(topic)
    others = sorted(log.saves.keys() - log.replaced_by([save.dot]).keys())[:_COMPARED_VERSIONS]
    return [dot for dot in others if save.dot not in log.replaced_by([dot])]


def _lines(state: NotesState, version: Version, form: int) -> Counter[bytes]:
    """A file may change its form, so all versions are read as the listed save's."""
    from ramet.daemon.notes.record.basis.texts import lines_to_compare

    return Counter(lines_to_compare(state.read(version) or b"", form == Form.JSON))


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
        # A touch is no edit, and neither is a save that supplies compacted text, which keeps the time.
        parents = map(saves.__getitem__, save.parents)
        heads += (each for each in parents if each.hash == save.hash or each.mtime_ns == save.mtime_ns)
    return True


def _id(subject: bytes) -> bytes:
    return hashlib.sha256(subject).digest()[:_ID_SIZE]
