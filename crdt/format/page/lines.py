"""The lines of one page: their order, their indentation and every version of their text.

Each text that an op writes is a version, numbered in replay order. A line has the number of its first
version, which is also its slot in the RGA. Most tables have an entry only for a line that changed after it
was inserted, so a first text of any length costs a few list operations.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final, NamedTuple, TypeAlias, TypeVar

from ramet.crdt.clock import Dot
from ramet.crdt.format.page.history import Change, History
from ramet.crdt.format.page.ops.payload import ORG, OWN_TAG, STARS, Refs
from ramet.crdt.format.page.shapes import shape_in
from ramet.crdt.format.page.syntax.org import DEEPEST_HEADING
from ramet.crdt.format.page.syntax.shape import (
    HEADING,
    TEXT,
    FoldedText,
    Shape,
    depth_of,
    digest_of,
)
from ramet.crdt.format.page.syntax.text import Style, body_of, indent_of
from ramet.crdt.reorder import UndoLog
from ramet.crdt.rga import Rga

Hunks: TypeAlias = list[int] | None
"""Flat triples of bytes kept, dropped and added. None says that the line was written anew."""

FOLDED_MARK: Final = b"\xff"
"""Starts the placeholder for a text that compaction dropped. UTF-8 never uses this byte."""


class Moved(NamedTuple):
    """The trace that a Move leaves on a line, so that a concurrent op can follow it or stay behind."""

    change: Change
    earlier: "Moved | None"
    reach: int
    """A line inserted after this one moves along if its depth is greater than this."""
    marker: int
    """The hidden slot that stays at the block's old place."""
    size: int
    """How many lines the Move named."""


class Shifted(NamedTuple):
    """The trace that an Indent leaves on a line: it replaced the indentation `old` by `new`."""

    change: Change
    earlier: "Shifted | None"
    reach: int
    old: bytes
    new: bytes


class Flow(NamedTuple):
    """Says where the content of some versions went, in the rows that an op wrote in their place."""

    kind: int
    olds: list[tuple[int, list[tuple[int, int, int]]]]
    """Each version replaced, with the spans of its content in that of all the new rows."""
    news: list[tuple[int, int]]
    """Each version written, with the size of its content."""
    lowest: int
    """The lowest of the versions written."""


_Written: TypeAlias = "tuple[int, _Written | None]"
"""A line's newest version, and those before it."""


TraceT = TypeVar("TraceT", Moved, Shifted)


def unseen(change: Change, trace: TraceT | None) -> list[TraceT]:
    """A line's traces that are newer than the last one that `change` saw, oldest first."""
    traces = []
    while trace is not None and not change.saw(trace.change):
        traces.append(trace)
        trace = trace.earlier
    return traces[::-1]


def has_trace_of(change: Change, trace: Moved | Shifted | None) -> bool:
    while trace and trace.change is not change:
        trace = trace.earlier
    return trace is not None


class Lines:
    """Owns the tables that a page's steps write and that rendering reads.

    A slot is never removed: a deleted line is only hidden, so a later op can still name it. Every write that
    affects a result must go through `undo_log`, because a late op undoes all the ops above it.
    """

    def __init__(self) -> None:
        self.undo_log = UndoLog()
        self.history = History(self.undo_log)
        self.order = Rga(self.undo_log)
        self.style: list[Any] = list(Style())
        self.texts: list[bytes | FoldedText] = [b""]
        """For each version, its text as the op wrote it."""
        self.writers: list[Change] = [Change(OWN_TAG, -1, 0, [], True, range(1))]
        """For each version, the op that wrote it."""
        self.rows: list[bytes | None] = [None]
        """For each slot, its indentation and the body of its first head, or None if it is hidden."""
        self.parents: dict[int, list[tuple[int, Hunks]]] = {}
        """For each version that an Edit wrote, the versions that it replaced and its hunks on each."""
        self.rivals: dict[int, bool] = {}
        """The versions that a Rival step of rule set 2 wrote. One that outlives a delete is listed."""
        self.ended: dict[int, tuple[Change, ...]] = {}
        """For each dead version, the ops that replaced or deleted it."""
        self.forks: list[int] = []
        """The versions that ops ended apart."""
        self.children: dict[int, tuple[int, ...]] = {}
        """For each version, those that an Edit or Flow of rule set 2 put in its place."""
        self.flows: dict[int, Flow] = {}
        """For each version that a Flow lists as written, that Flow."""
        self.rewraps: list[Flow] = []
        """The Flows that laid out several lines anew."""
        self.continuing: dict[int, bool] = {}
        """The lines that were inserted to continue the text of the line before them."""
        self.deleted: dict[int, Change] = {}
        """For each line that a Delete named, the latest such op."""
        self.deletions: list[tuple[Change, list[int]]] = []
        self.moved: dict[int, Moved] = {}
        self.shifted: dict[int, Shifted] = {}
        self.anchors: dict[int, int] = {}
        """The line that a line was last put after. Read it through `origin`."""
        self.slide_offsets: dict[int, int] = {}
        """The slide offset of each inserted run that has one, by the run's first line."""
        self.marks: dict[tuple[int, str], bool | int | None] = {}
        """The values that Set steps gave, by line and key."""
        self.sets: list[tuple[Change, int, str]] = []
        """The op, line and key of each Set step."""
        self.contested: dict[int, bool] = {}
        """True for the lines that have several live versions."""
        self.concurrent_changes: list[Change] = []
        """The ops that had not seen every op below them."""
        self.restated: list[Sequence[Dot]] = []
        """The `PageOp.restates` of each op that has it."""
        self.folded = False
        """True once an op has come with a text that compaction dropped."""
        self.merges: dict[int, tuple[object, Any]] = {}
        """Caches the merge of each contested line. Entries are checked on use, so undo skips them."""
        self._line_of_version: dict[int, int] = {}
        self._heads: dict[int, tuple[int, ...]] = {}
        self._written: dict[int, _Written] = {}
        self._indents: dict[int, bytes] = {}
        self._shapes: dict[tuple[bytes, int | None], Shape] = {}

    def reserve(self, texts: list[bytes | FoldedText], change: Change, has_folded: bool = False) -> range:
        """Give each text a version number and a slot. A slot shows only once it is inserted."""
        self.undo_log.extend(self.texts, texts)
        self.undo_log.extend(self.writers, [change] * len(texts))
        if has_folded:
            self.folded = True
            texts = [
                text.indent + _placeholder_for(text) if isinstance(text, FoldedText) else text
                for text in texts
            ]
        self.undo_log.extend(self.rows, texts)
        return self.order.reserve(len(texts))

    def resolve(self, refs: Refs, own: range) -> list[int] | None:
        """The versions that `refs` name, or None if one is missing. `own` are the current op's."""
        versions: list[int] = []
        for at in range(0, len(refs), 3):
            tag, index = refs[at], refs[at + 1]
            if tag == OWN_TAG:
                written = own
            else:
                written = change.versions if (change := self.history.by_tag.get(tag)) else range(0)
            if (stop := index + refs[at + 2]) > len(written):
                return None
            if stop == index + 1:  # As for most, and slicing a range is slow.
                versions.append(written[index])
            else:
                versions += written[index:stop]
        return versions

    def refs(self, versions: Iterable[int]) -> Refs:
        """The reverse of `resolve`: name versions as a payload does."""
        refs: Refs = []
        for version in versions:
            tag, index = self.name_of(version)
            if refs and refs[-3] == tag and refs[-2] + refs[-1] == index:
                refs[-1] += 1
            else:
                refs += tag, index, 1
        return refs

    def name_of(self, version: int) -> tuple[bytes, int]:
        """The tag of the op that wrote a version, and its index among that op's."""
        change = self.writers[version]
        return change.tag, version - change.versions.start

    def is_marker(self, slot: int) -> bool:
        """Whether the slot is no line, but marks the place that a moved block left."""
        return slot not in self.writers[slot].versions

    def origin(self, line: int) -> int:
        """The line that this line was last inserted or moved after."""
        return self.anchors[line] if line in self.anchors else self.line_of(line - 1)

    def line_of(self, version: int) -> int:
        """The line that a version belongs to now, after any fusing."""
        while version in self._line_of_version and (line := self._line_of_version[version]) != version:
            version = line
        return version

    def heads(self, line: int) -> tuple[int, ...]:
        """The line's live versions. A hidden line has none."""
        return self._heads.get(line, (line,))

    def edited_heads(self) -> dict[int, int]:
        """For each line whose first live version is not the one that was inserted, that version."""
        return {line: heads[0] for line, heads in self._heads.items() if heads and heads[0] != line}

    def start_edited(self, heads: dict[int, int]) -> None:
        """The reverse of `edited_heads`, for lines that no op has changed yet. It cannot be undone."""
        self._heads = {line: (head,) for line, head in heads.items()}
        self._written = {line: (head, None) for line, head in heads.items()}
        self._line_of_version = {head: line for line, head in heads.items()}

    def versions(self, line: int) -> Iterator[int]:
        """Every version of the line, live or ended, newest first."""
        written = self._written.get(line)
        while written:
            version, written = written
            yield version
        yield line

    def body(self, version: int) -> bytes:
        text = self.texts[version]
        return _placeholder_for(text) if isinstance(text, FoldedText) else body_of(text)

    def digest(self, version: int) -> bytes:
        text = self.texts[version]
        return text.digest if isinstance(text, FoldedText) else digest_of(body_of(text))

    def shape(self, version: int) -> Shape:
        text = self.texts[version]
        if isinstance(text, FoldedText):
            return text.shape
        change = self.writers[version]
        key = text, change.syntax if change.by_structure else None
        if key not in self._shapes:
            self._shapes[key] = shape_in(body_of(text), key[1])
        return self._shapes[key]

    def newest_shape(self, line: int) -> Shape:
        heads = self.heads(line)
        return self.line_shape(line, self.last_changed(heads) if heads else next(self.versions(line)))

    def last_changed(self, heads: Sequence[int]) -> int:
        """The last of these heads. Under rule set 2, one that only wrote an owner again gives way."""
        for head in reversed(heads) if len(heads) > 1 else ():
            if not self._was_only_written_again(head):
                return head
        return heads[-1]

    def wording_ops(self, line: int) -> list[Change]:
        """The ops that inserted or edited the line, without those that only wrote it again as an owner."""
        return [self.writers[each] for each in self.versions(line) if not self._was_only_written_again(each)]

    def _was_only_written_again(self, version: int) -> bool:
        parents = self.parents.get(version)
        return bool(self.writers[version].by_structure and parents and all(each == [] for _, each in parents))

    def line_shape(self, line: int, version: int) -> Shape:
        """The version's shape, unless it was not written as Org and a Set has since given its stars."""
        shape = self.shape(version)
        stars = self.marks.get((line, STARS)) if self.marks else None
        if stars is None or self.writers[version].syntax == ORG:
            return shape
        return (
            Shape(HEADING, stars, shape.plain)
            if 0 < stars <= DEEPEST_HEADING
            else Shape(TEXT, 0, shape.plain)
        )

    def indent(self, line: int) -> bytes:
        return self._indents[line] if line in self._indents else self.first_indent(line)

    def first_indent(self, line: int) -> bytes:
        text = self.texts[line]
        return text.indent if isinstance(text, FoldedText) else indent_of(text)

    def depth(self, line: int) -> int:
        return depth_of(self.indent(line), self.newest_shape(line))

    def known_version(self, change: Change, line: int) -> int | None:
        """The newest version of the line that the author of `change` had seen."""
        return next((version for version in self.versions(line) if change.saw(self.writers[version])), None)

    def showed(self, change: Change, line: int) -> bool:
        """Whether the line is in the page as the author of `change` left it."""
        for head in self.heads(line):
            if change.saw(self.writers[head]):
                return True
        version = self.known_version(change, line)
        return version is not None and not any(map(change.saw, self.ended.get(version, ())))

    def write(self, line: int, version: int, yielding: bool = False) -> None:
        """Add a live version. Where only one can show, the last wins, and a `yielding` one goes first."""
        self._adopt(line, version)
        heads = self.heads(line)
        self.set_heads(line, (version, *heads) if yielding else (*heads, version))

    def _adopt(self, line: int, version: int) -> None:
        self.undo_log.put(self._line_of_version, version, line)
        self.undo_log.put(self._written, line, (version, self._written.get(line)))

    def fuse(self, line: int, into: int) -> None:
        """Give a line's versions to the line `into`. Refs to either line then mean `into`."""
        heads = self.heads(line)
        for version in list(self.versions(line)):
            self.undo_log.put(self._line_of_version, version, into)
        self.set_heads(line, ())
        for head in heads:
            self.write(into, head)

    def end(self, version: int, change: Change, successor: int | None = None) -> None:
        """A `successor` is then written to the same line."""
        enders = self.ended.get(version, ())
        if enders and not change.saw(enders[-1]):
            self.undo_log.extend(self.forks, [version])
        self.undo_log.put(self.ended, version, (*enders, change))
        line = self.line_of(version)
        heads = self.heads(line)
        heads = () if heads == (version,) else tuple(head for head in heads if head != version)
        if successor is not None:
            self._adopt(line, successor)
            heads += (successor,)
        self.set_heads(line, heads)

    def add_children(self, version: int, children: Iterable[int]) -> None:
        self.undo_log.put(self.children, version, (*self.children.get(version, ()), *children))

    def set_heads(self, line: int, heads: tuple[int, ...]) -> None:
        self.undo_log.put(self._heads, line, heads)
        self.undo_log.assign(self.rows, line, self.indent(line) + self.body(heads[0]) if heads else None)
        if len(heads) > 1:
            self.undo_log.put(self.contested, line, True)
        elif line in self.contested:
            self.undo_log.put(self.contested, line, False)

    def set_indent(self, line: int, indent: bytes) -> None:
        self.undo_log.put(self._indents, line, indent)
        if (row := self.rows[line]) is not None:
            self.undo_log.assign(self.rows, line, indent + body_of(row))


def _placeholder_for(folded_text: FoldedText) -> bytes:
    return FOLDED_MARK + folded_text.digest.hex().encode()
