"""A page that starts from the rows of one version, so that its cost follows its text and not its history.

An op that saw all the others needs no more of the past than the live rows and the names by which ops know
them. The rows that an earlier merge still shapes are pinned: they have no name here.
"""

from array import array
from collections.abc import Container
from itertools import product
from typing import Any, Final, NamedTuple

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import (
    DELETE,
    EDIT,
    FLOW,
    INDENT,
    MOVE,
    ORG,
    OWN_TAG,
    RIVAL,
    SET,
    STARS,
    Parsed,
    Payload,
    Refs,
    parse,
)
from ramet.crdt.format.page.page import Page, PageOp
from ramet.crdt.rga import HEAD

RECENT_OPS: Final = 5
"""An author looks back this far, to know a paste by its cut."""

_TAG_SIZE, _INDEX_SIZE = 8, 4
_NAME_SIZE = _TAG_SIZE + _INDEX_SIZE
_PINNED = bytes(_NAME_SIZE)
_KINDS = list(product((False, True), (False, True), range(ORG + 1)))
"""Whether an op was alone, whether it is of rule set 2, and its syntax."""


class Checkpoint(NamedTuple):
    """Plain data. Its versions are the first of each row's line, then the live one of each edited row."""

    tag: bytes
    """Of the last op that it includes."""
    style: list[bool]
    text: bytes
    edited: bytes
    """The numbers of the edited rows, as an array."""
    names: bytes
    """For each version, the tag of its op and its index there. Zeros if its row is pinned."""
    kinds: bytes
    """For each version, its op's place in `_KINDS`."""
    stars: list[Any]
    """Pairs of a row's number and the level that a Set gave it."""
    has_merged: bool
    has_conflicts: bool
    takes_moves: bool


def ops_to_keep(page: Page) -> int:
    """How many ops must follow a checkpoint, since an author looks at the last one and at recent cuts."""
    count = len(page.lines.history.by_tag)
    ages = (count - change.index for change, _ in page.lines.deletions[-RECENT_OPS:])
    return max((age for age in ages if age <= RECENT_OPS), default=1)


def ops_since_merge(page: Page) -> int:
    """How many ops follow the one that saw both sides of the last merge. At most these can be kept."""
    apart = page.lines.concurrent_changes
    return len(page.lines.history.by_tag) - 1 - (apart[-1].index + 1 if apart else 0)


def checkpoint_of(page: Page) -> Checkpoint | None:
    """None for a page that shows text which compaction dropped, or whose merge cannot be pinned."""
    from ramet.crdt.format.page.pinned import has_merged_rewrap, pinned_lines

    lines, view = page.lines, page.view
    earlier = page.start if isinstance(page, ShortPage) else None
    if not view.rows or not page.complete or (isinstance(page, ShortPage) and not page.is_exact):
        return None
    if (pinned := pinned_lines(page) if view.has_merges else set()) is None:
        return None
    live = lines.edited_heads()
    edited = [row for row, line in enumerate(view.slots, start=1) if line in live]
    versions = [*view.slots, *(live[view.slots[row - 1]] for row in edited)]
    writers = list(map(lines.writers.__getitem__, versions))
    kinds = {each: _KINDS.index((each.alone, each.by_structure, each.syntax)) for each in set(writers)}
    stars = {line: level for (line, key), level in lines.marks.items() if key == STARS}
    return Checkpoint(
        lines.history.heads()[0],
        list(lines.style),
        b"\n".join(view.rows),
        array("I", edited).tobytes(),
        _packed_names(lines, versions, pinned.union(live[line] for line in pinned if line in live)),
        bytes(map(kinds.__getitem__, writers)),
        [[row, stars[line]] for row, line in enumerate(view.slots if stars else (), 1) if line in stars],
        earlier.has_merged if earlier else view.has_merges,
        earlier.has_conflicts if earlier else view.has_merges and page.has_conflicts(),
        earlier.takes_moves if earlier else not has_merged_rewrap(lines),
    )


def _packed(tag: bytes, index: int) -> bytes:
    return tag + index.to_bytes(_INDEX_SIZE)


def _packed_names(lines: Lines, versions: list[int], pinned: Container[int]) -> bytes:
    known = lines.names if isinstance(lines, _ShortLines) else b""
    return b"".join(
        [
            _PINNED
            if version in pinned
            else known[(version - 1) * _NAME_SIZE : version * _NAME_SIZE] or _packed(*lines.name_of(version))
            for version in versions
        ]
    )


class _ShortLines(Lines):
    """The checkpoint's rows are one insert here, but ops still name each by the op that wrote it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.names = checkpoint.names
        self._found_at = 0
        rows, edited = checkpoint.text.split(b"\n"), array("I", checkpoint.edited)
        versions = range(1, len(checkpoint.kinds) + 1)
        self._start = self.history.add(checkpoint.tag, [], versions)
        self.reserve([*rows, *(rows[row - 1] for row in edited)], self._start)
        self.order.insert(versions[: len(rows)], HEAD)
        self.start_edited(dict(zip(edited, versions[len(rows) :], strict=True)))
        writers = [Change(checkpoint.tag, 0, 0, [0], True, versions) for _ in _KINDS]
        for writer, kind in zip(writers, _KINDS, strict=True):
            writer.alone, writer.by_structure, writer.syntax = kind
        self.writers[1:] = map(writers.__getitem__, checkpoint.kinds)
        self.style[:] = checkpoint.style
        self.marks |= {(row, STARS): level for row, level in checkpoint.stars}

    def is_pinned(self, line: int) -> bool:
        return self.names.startswith(_PINNED, (line - 1) * _NAME_SIZE)

    def name_of(self, version: int) -> tuple[bytes, int]:
        if name := self.names[(version - 1) * _NAME_SIZE : version * _NAME_SIZE]:
            return name[:_TAG_SIZE], int.from_bytes(name[_TAG_SIZE:])
        return super().name_of(version)

    def resolve(self, refs: Refs, own: range) -> list[int] | None:
        versions: list[int] = []
        for at in range(0, len(refs), 3):
            tag, index, count = run = refs[at : at + 3]
            if tag == OWN_TAG or self.history.by_tag.get(tag, self._start) is not self._start:
                found = super().resolve(run, own)
            else:
                found = self._find(tag, range(index, index + count))
            if found is None:
                return None
            versions += found
        return versions

    def _find(self, tag: bytes, indexes: range) -> list[int] | None:
        if len(tag) != _TAG_SIZE or not any(tag) or indexes.stop >> 8 * _INDEX_SIZE:
            return None
        versions = []
        for index in indexes:
            name = _packed(tag, index)
            at = self.names.find(name, self._found_at)  # An op mostly names lines from the top down.
            if at < 0:
                at = self.names.find(name)
            if at < 0 or at % _NAME_SIZE:
                return None
            self._found_at = at
            versions.append(at // _NAME_SIZE + 1)
        return versions


class ShortPage(Page):
    """A checkpoint and the ops after it. While it `is_exact`, it shows and names rows as the whole page does.

    It lacks the lines that were hidden before the checkpoint. An op may name one of those. They also decide
    which other hidden lines a Move or an Indent takes along, so the place of those is then in doubt.
    """

    lines: _ShortLines

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.start = checkpoint
        self.lines = _ShortLines(checkpoint)
        self._hidden: list[tuple[frozenset[int], frozenset[int]] | None] = [(frozenset(), frozenset())]
        """The lines that ops hid: those whose place is sure, and the others. None after an inexact op."""

    @property
    def is_exact(self) -> bool:
        return self._hidden[0] is not None and not self.lines.contested and self._has_plain_top()

    def has_conflicts(self) -> bool:
        """The rows of the checkpoint's conflicts are pinned. Rarely, one is settled all the same."""
        return self.start.has_conflicts or super().has_conflicts()

    def can_take(self, payload: Payload) -> bool:
        if self._hidden_after(parse(payload)) is None:
            return False
        if not self.start.has_merged:
            return True
        with self.trying(payload[1:]):
            return self.is_exact

    def _has_plain_top(self) -> bool:
        """Whether ops left a pinned first row first, and made no front matter of lines that may merge."""
        if not self.start.has_merged:
            return True
        from ramet.crdt.format.page.pinned import header_lines, was_written_apart

        lines = self.lines
        if lines.is_pinned(1):
            return not any(map(lines.heads, lines.order.before(1)))
        return not any(
            lines.is_pinned(line) or was_written_apart(lines, line) for line in header_lines(lines)
        )

    def _replay(self, op: PageOp, parsed: Parsed | None) -> None:
        self.lines.undo_log.assign(self._hidden, 0, self._hidden_after(parsed))
        super()._replay(op, parsed)

    def _hidden_after(self, op: Parsed | None) -> tuple[frozenset[int], frozenset[int]] | None:
        lines = self.lines
        if self._hidden[0] is None or op is None or op.parents != lines.history.heads():
            return None
        sure, doubtful = self._hidden[0]
        own = range(len(lines.texts), len(lines.texts) + len(op.texts))
        for step, fields in zip(op.steps, op.refs, strict=True):
            versions = lines.resolve([part for field in fields for part in field], own)
            if versions is None or (step[0] == MOVE and not self.start.takes_moves):
                return None
            named = set(map(lines.line_of, versions))
            if step[0] == DELETE:
                sure |= named
            elif step[0] not in (FLOW, SET) and not doubtful.isdisjoint(named):
                return None
            elif step[0] in (EDIT, RIVAL):
                sure -= named
            elif step[0] in (MOVE, INDENT):
                sure, doubtful = frozenset(), doubtful | sure
        return sure, doubtful
