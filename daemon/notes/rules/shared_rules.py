"""`.rametignore` in the log. It travels whole, and any device that finds rival versions saves their union.

A line goes only if a version or a delete that lacks it descends from every save that added it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.clock import Dot
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import (
    FILE,
    ROOT_VERSION,
    Version,
    dots_of,
    is_recovered,
    key_of,
    make_version,
)
from ramet.crdt.format.notes.names import RECOVERED, join
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.view import View
from ramet.crdt.format.notes.versions.selection import locations
from ramet.crdt.tree import ROOT
from ramet.daemon.notes.content.reader import Reading, content_hash
from ramet.daemon.notes.ignore.union import Outline, Side, added_lines, outline_of, unite
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.tracking.log_view import LogView

TextOf: TypeAlias = Callable[[Version], bytes | None]


class _Head(NamedTuple):
    """A version of the file, or its end."""

    text: bytes
    past: set[Dot]
    may_delete: bool = True


def contenders(state: NotesState, path: bytes) -> list[View]:
    """The file at `path` first, then the versions that lost that name to it or to a delete."""
    projection = state.projection
    found = projection.wanting(path)
    if recovered := projection.wanting(join(RECOVERED, path)):
        found += (view for view in recovered if is_recovered(view.version))
    return sorted(found, key=lambda view: view != projection.files.get(path)) if found else found


def united_text(state: NotesState, versions: list[Version], text_of: TextOf) -> bytes:
    shown = {dot for view in contenders(state, IGNORE_FILE) for dot in dots_of(view.version)}
    sides: list[Side] = []
    topics = set(map(key_of, versions))
    for topic in topics:
        history = _History(state, topic, text_of)
        heads = history.heads({dot for version in versions for dot in dots_of(version)}, shown)
        for head in heads:
            kept = set(outline_of(head.text))
            added = set(kept) if len(topics) > 1 else set()
            for other in heads:
                unseen = history.added_in(head.past - other.past)
                added |= unseen
                if other.may_delete:
                    kept &= outline_of(other.text).keys() | unseen
            sides.append(Side(head.text, kept, added))
    return unite(sides)


class _History:
    def __init__(self, state: NotesState, topic: bytes, text_of: TextOf) -> None:
        self._log = state.logs.get(topic)
        self._topic = topic
        self._text_of = text_of

    def heads(self, dots: set[Dot], shown: set[Dot]) -> list[_Head]:
        """Those of these versions that still count, and the ops that took the file away."""
        log = self._log
        discarded = (dot for op in log.deletes if op.kind == ops.DISCARD for dot in op.parents)
        dots = (dots & log.saves.keys()) - (log.replaced_by(discarded).keys() - shown)
        pasts = {dot: set(log.replaced_by([dot])) for dot in dots}
        found = [
            _Head(text, past, may_delete=not log.saves[dot].flags & ops.ASIDE)
            for dot, past in pasts.items()
            if not any(past < other for other in pasts.values()) and (text := self._text(dot)) is not None
        ]
        return found + [_Head(b"", set(log.replaced_by(seen))) for seen in self._ends()]

    def added_in(self, dots: set[Dot]) -> set[bytes]:
        added: set[bytes] = set()
        for save in map(self._log.saves.__getitem__, dots):
            parents = () if save.flags & ops.COPY else save.parents
            added |= added_lines(self._outline(save.dot), list(map(self._outline, parents)))
        return added

    def _ends(self) -> Iterator[tuple[Dot, ...]]:
        """What each delete had seen, and each rename away, which 0.1.0 could record."""
        log = self._log
        yield from (op.parents for op in log.deletes if op.kind == ops.DELETE)
        places = locations(log)
        for move in log.moves:
            where = places[log.lineage(move.parents[0])]
            if (where.folder, where.name) != (ROOT, IGNORE_FILE):
                yield move.parents

    def _text(self, dot: Dot) -> bytes | None:
        return self._text_of(FILE + self._topic + dot)

    def _outline(self, dot: Dot) -> Outline:
        """Empty once compaction has dropped it, so that all lines of the next version count as added."""
        return outline_of(self._text(dot) or b"")


def record_union(log: LogView, views: list[View], basis: Version, text: bytes) -> None:
    """Put `text` in the place of all `views`. It takes its mode from `basis`."""
    shown = log.state.entry(IGNORE_FILE)
    holder = views[0] if shown else None
    alike = [v for v in views if holder and (key_of(v.version), v.placed) == (key_of(basis), holder.placed)]
    if (content := log.state.content(basis)) is None:
        return
    latest = max((view.mtime_ns for view in views), default=content.mtime_ns)
    content = content._replace(
        form=Form.INLINE, hash=content_hash(text), size=len(text), mtime_ns=latest + 1, data=text
    )
    closed = next((view.at(b"").closed for view in views), 0)
    with log.recording() as draft:
        for view in views:
            if view not in alike:
                draft.withdraw(view.version)
        if alike:
            heads = {dot for view in alike for dot in dots_of(view.version)}
            draft.save(make_version(FILE, key_of(basis), heads), IGNORE_FILE, content)
        elif text.strip():
            draft.create(ROOT_VERSION, IGNORE_FILE, content._replace(closed=closed))


def may_be_unaware(log: LogView, record: Record, reading: Reading, is_unread: bool) -> bool:
    """Whether a save may come from a backup, or from an editor that never showed the rules that it lacks."""

    def lines(version: Version) -> set[bytes]:
        return set(outline_of(log.state.read(version) or b""))

    saved, current = set(outline_of(reading.content.data or b"")), lines(record.version)
    gone, new = current - saved, saved - current
    if gone and reading.stat.mtime_ns < record.stat.ctime_ns:
        return True  # These bytes were written before the ones that they replace.
    earlier = [each for each in record.earlier if each != NO_FILE]
    pasts = list(map(lines, earlier))
    first = (*earlier, record.version)[0]
    is_peers = not log.has_own_op(dots_of(first))
    arrived = current if is_peers else current - lines(first)
    if gone & arrived and is_unread:
        return True
    if not new:
        return bool(saved) and saved not in pasts and any(saved < past and gone - past for past in pasts)
    if is_peers:
        pasts.append(set())  # A new file may have been in an editor when this one came.
    return any(gone - past and len(past ^ saved) <= len(current ^ saved) for past in pasts)
