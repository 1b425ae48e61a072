"""Works out which line of a saved file is which line of the page: kept, edited, moved or new."""

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ramet.crdt.author.page.align import Pairs, align, unique_pairs
from ramet.crdt.author.page.alike import Unpaired, rank_alike
from ramet.crdt.author.page.memo import memo
from ramet.crdt.author.page.order import Order
from ramet.crdt.author.page.slide import NEW, Side, slide
from ramet.crdt.author.page.stretches import Stretch
from ramet.crdt.author.page.structure.notes import Notes
from ramet.crdt.author.page.syntax.choice import Syntax
from ramet.crdt.author.page.syntax.front_matter import holds_next_row
from ramet.crdt.author.page.words import LineSample
from ramet.crdt.format.page.syntax.layout import content_of, may_have_layout
from ramet.crdt.format.page.syntax.shape import TEXT_DEPTH, is_distinctive, shape_of
from ramet.crdt.format.page.syntax.text import (
    COLON,
    ENDS_CRLF,
    ENDS_LF,
    INDENT_BYTES,
    SPACE,
    body_of,
    has_writing,
    indent_of,
)
from ramet.crdt.format.page.syntax.values import BODY, YAML, field_of, header_size, toml_header_size
from ramet.crdt.numbers import numbers

_CONTEXT = 50
_ENDS = ENDS_CRLF + ENDS_LF
_ABOVE = -2
"""Stands for an owner above the rows that may differ."""


class Match(NamedTuple):
    """Which row of the saved file is which row of the page."""

    source: list[int]
    """For each new row, the index of the old row that it comes from, or NEW."""
    moved: set[int]
    """New rows that have a source, but changed their order among the others."""
    head: int
    """How many rows at the start are unchanged."""
    tail: int
    """How many rows at the end are unchanged."""
    slide_offsets: dict[int, int]
    """The `Slid.slide_offset` of each added run that has one, by its first row."""
    stretches: Sequence[Stretch] = ()
    """Long unchanged runs between `head` and `tail`."""
    distinct: Container[int] = ()
    """Added rows that must not fuse with a peer's equal ones."""


def _content_of(row: bytes) -> bytes:
    return content_of(row.lstrip(INDENT_BYTES).rstrip(_ENDS))


def _before_repeated_owner(old: list[bytes], new: list[bytes], head: int, tail: int, syntax: Syntax) -> int:
    """Blocks may start with equal rows too. If the first change is inside such a block, return its start."""
    for at in reversed(range(head)[-_CONTEXT:]):
        if syntax.is_owner(old[at]):
            is_inside = all(syntax.depth(rows[head]) > syntax.depth(old[at]) for rows in (old, new))
            later = map(body_of, old[head : len(old) - tail])
            return at if is_inside and body_of(old[at]) in later else head
        if not old[at]:
            break
    return head


def _unpaired_from(at: int, step: int, partners: list[int], window: range) -> list[int]:
    rows = []
    while at in window and partners[at] == NEW:
        rows.append(at)
        at += step
    return rows


class Matcher:
    """Pairs old and new rows in passes, from the surest evidence to the weakest.

    `source` maps new rows to old ones, and `target` old rows to new ones. NEW means unpaired in both.
    """

    def __init__(
        self, old: list[bytes], new: list[bytes], ends: tuple[int, int], seams: Pairs, syntax: Syntax
    ) -> None:
        """`ends` are the `common_ends` of both, and `seams` are pairs of equal rows that have not moved."""
        self.old, self.new, self._seams, self._syntax = old, new, seams, syntax
        head, tail = ends
        if min(len(old), len(new)) - head - tail > 1:
            # Blocks often end in equal rows. Leave those unpaired, as they may belong to a moved block.
            limit = max(tail - _CONTEXT, 0)
            while tail > limit and (
                not old[-tail]
                or old[-tail].startswith((b" ", b"\t", b"```", b"~~~"))
                or syntax.is_attached(old[-tail])
            ):
                tail -= 1
            head = _before_repeated_owner(old, new, head, tail, syntax)
        self.head, self.tail = head, tail
        self.olds, self.news = range(head, len(old) - tail), range(head, len(new) - tail)
        self.source = numbers(0, head) + [NEW] * len(self.news) + numbers(self.olds.stop, len(old))
        self.target = numbers(0, head) + [NEW] * len(self.olds) + numbers(self.news.stop, len(new))
        header = header_size(old)
        self.headers = header, header if 0 < header <= head else header_size(new)

    def run(self) -> Match:
        moved: set[int] = set()
        if self._is_one_edit():
            self._pair(self.head, self.head)
            return Match(self.source, moved, self.head, self.tail, {})
        if self.olds and self.news:
            moved = self._pair_rows()
        old, new = Side(self.old, self.target), Side(self.new, self.source)
        moved_olds = [self.source[j] for j in moved]
        added = slide(new, old, self.news, self._syntax.depth)
        moved = {self.target[i] for i in moved_olds}  # A slide within a moved block shifts its rows.
        removed = slide(old, new, self.olds, self._syntax.depth)
        if not (added or removed):
            return Match(self.source, moved, self.head, self.tail, {})
        margin = sum(max((run.distance for run in runs), default=0) for runs in (added, removed))
        slide_offsets = {run.start: run.slide_offset for run in added}
        return Match(
            self.source, moved, max(self.head - margin, 0), max(self.tail - margin, 0), slide_offsets
        )

    def _pair_rows(self) -> set[int]:
        """Do the passes, and return the new rows that moved."""
        inner = [(i, j) for i, j in self._seams if i in self.olds]
        seams = [(self.head - 1, self.head - 1), *inner, (self.olds.stop, self.news.stop)]
        self._order = Order(self.old, self.new, self.target, seams, self._syntax)
        self._content_of = memo(_content_of)
        notes = Notes(self.old, self.new, self.olds, self.news)
        self._pair_unique(body_of, *self._beside(notes.pairs()))
        if self._is_open():
            self._pair_by_content()
            self._pair_equal(has_writing)
            self._pair_alike()
        self._unpair_chance_moves()
        if self._is_open():
            self._pair_equal(lambda row: True)
            self._pair_replacements()
            self._pair_rules()
        self._keep_with_owners()
        for i, j in notes.mistaken(self.target):
            self.target[i] = self.source[j] = NEW
        return self._order.moved()

    def _is_one_edit(self) -> bool:
        """Whether one row of words took another's place, as in most saves. The passes would pair them."""
        if not len(self.olds) == len(self.news) == 1:
            return False
        old, new = self.old[at := self.head], self.new[at]
        is_level = indent_of(old) == indent_of(new) and has_writing(old) and has_writing(new)
        return is_level and self._key(0, at) == self._key(1, at) and not self._syntax.is_attached(new)

    def _is_open(self) -> bool:
        """Whether both sides still have unpaired rows."""
        olds, news = self.olds, self.news
        return NEW in self.target[olds.start : olds.stop] and NEW in self.source[news.start : news.stop]

    def _pair(self, i: int, j: int) -> None:
        self.target[i], self.source[j] = j, i

    def _beside(self, pairs: Pairs) -> tuple[Sequence[int], Sequence[int]]:
        """Make these pairs, and return the other rows."""
        if not pairs:
            return self.olds, self.news
        for i, j in pairs:
            self._pair(i, j)
        return [i for i in self.olds if self.target[i] == NEW], [
            j for j in self.news if self.source[j] == NEW
        ]

    def _open_gaps(self) -> Iterator[tuple[list[int], list[int]]]:
        """The unpaired rows between rows that stayed in place, where both sides have some."""
        target, source = self.target, self.source
        for left, right in self._order.gaps() if self._is_open() else ():
            olds = [i for i in left if target[i] == NEW]
            if olds and (news := [j for j in right if source[j] == NEW]):
                yield olds, news

    def _beside_moves(self, step: int) -> Iterator[tuple[list[int], list[int]]]:
        """The unpaired rows just below a moved row, or just above it, where both sides have some."""
        for j in sorted(self._order.moved()):
            olds = _unpaired_from(self.source[j] + step, step, self.target, self.olds)
            if olds and (news := _unpaired_from(j + step, step, self.source, self.news)):
                yield olds, news

    def _pair_and_extend(self, pairs: list[tuple[int, int]]) -> None:
        """Make these pairs, and pair their equal neighbours too.

        A property first takes its own block. Then rows below go, because a block's children are below it.
        """
        target, source = self.target, self.source
        for i, j in pairs:
            target[i], source[j] = j, i
        upward = [(i, j) for i, j in pairs if source[j - 1] == NEW == target[i - 1]]
        for i, j in upward:
            while self._syntax.is_attached(self.new[j]) and self._pair_if_equal(i := i - 1, j := j - 1):
                pass
        for step, ends in (1, pairs), (-1, upward):
            for i, j in ends:
                is_next_paired = 0 <= i + step < len(target) and target[i + step] != NEW  # As for most.
                while not is_next_paired and self._pair_if_equal(i := i + step, j := j + step):
                    pass

    def _pair_if_equal(self, i: int, j: int) -> bool:
        if not (self.head <= i < self.olds.stop and self.target[i] == NEW):
            return False
        if not (self.head <= j < self.news.stop and self.source[j] == NEW):
            return False
        old, new = self.old[i], self.new[j]
        if is_equal := old == new or self._content_of(old) == self._content_of(new):
            self.target[i], self.source[j] = j, i
        return is_equal

    def _pair_unique(self, key: Callable[[bytes], bytes], olds: Sequence[int], news: Sequence[int]) -> None:
        old, new = self.old, self.new
        left, right = [key(old[i]) for i in olds], [key(new[j]) for j in news]
        self._pair_and_extend(
            [(olds[i], news[j]) for i, j in unique_pairs(left, right) if has_writing(left[i])]
        )

    def _pair_by_content(self) -> None:
        news = [j for j in self.news if self.source[j] == NEW]
        if any(may_have_layout(body_of(self.new[j])) for j in news):
            self._pair_unique(self._content_of, [i for i in self.olds if self.target[i] == NEW], news)

    def _pair_equal(self, counts: Callable[[bytes], bool]) -> None:
        old, new, content = self.old, self.new, self._content_of
        for olds, news in list(self._open_gaps()):
            if {content(old[i]) for i in olds}.isdisjoint([content(new[j]) for j in news]):
                continue
            olds, news = [i for i in olds if counts(old[i])], [j for j in news if counts(new[j])]
            for key in bytes, content:
                if not (olds and news):
                    break
                if pairs := align([key(old[i]) for i in olds], [key(new[j]) for j in news]):
                    for i, j in pairs:
                        self._pair(olds[i], news[j])
                    olds = [i for i in olds if self.target[i] == NEW]
                    news = [j for j in news if self.source[j] == NEW]

    def _key(self, side: int, index: int) -> bytes | None:
        row, in_header = (self.new if side else self.old)[index], index < self.headers[side]
        field = field_of(body_of(row), YAML if in_header else BODY) if COLON in row else None
        return field.key if field else None

    def _unpaired(self, side: int) -> list[int]:
        rows, partners, window = (
            (self.new, self.source, self.news) if side else (self.old, self.target, self.olds)
        )
        return [at for at in window if partners[at] == NEW and has_writing(rows[at])]

    def _sampled(self, side: int, indexes: list[int], samples: dict[bytes, LineSample]) -> Unpaired:
        rows, header = self.new if side else self.old, self.headers[side]
        keyed = [at for at in indexes if at < header or COLON in rows[at]]
        keys = {at: key for at in keyed if (key := self._key(side, at))}
        return Unpaired({at: samples[rows[at]] for at in indexes}, keys, header)

    def _pair_alike(self) -> None:
        if not (olds := self._unpaired(0)) or not (news := self._unpaired(1)):
            return
        places = [*self._open_gaps(), *self._beside_moves(1), *self._beside_moves(-1)]
        rows = dict.fromkeys([*map(self.old.__getitem__, olds), *map(self.new.__getitem__, news)])
        samples = {row: LineSample(self._content_of(row)) for row in rows}
        chosen = []
        for i, j in rank_alike(self._sampled(0, olds, samples), self._sampled(1, news, samples), places):
            if self.target[i] == NEW and self.source[j] == NEW:
                self._pair(i, j)
                chosen.append((i, j))
        self._pair_and_extend(chosen)

    def _unpair_chance_moves(self) -> None:
        """Undo a move that has no distinctive line, since such lines are equal by chance.

        So are the blank lines around a moved list item, which belong to the list, and those after a moved
        paragraph, which would take a peer's next paragraph along.
        """
        for _, group in groupby(sorted(self._order.moved()), lambda j: j - self.source[j]):
            run = list(group)
            written = [j for j in run if self.new[j].strip(SPACE)]
            if not any(is_distinctive(shape_of(body_of(self.new[j]))) for j in written):
                chance = run
            elif min(written, key=lambda j: self._syntax.depth(self.new[j])) == written[0] and self._is_item(
                written[0]
            ):
                chance = [j for j in run if not written[0] <= j <= written[-1]]
            elif all(self._syntax.depth(self.new[j]) >= TEXT_DEPTH for j in written):
                chance = [j for j in run if j > written[-1]]
            else:
                continue
            for j in chance:
                self.target[self.source[j]] = self.source[j] = NEW

    def _is_item(self, j: int) -> bool:
        return self._syntax.is_owner(self.new[j]) and self._syntax.depth(self.new[j]) >= TEXT_DEPTH

    def _pair_replacements(self) -> None:
        """Pair a line with the one line that took its place, which may bring children."""
        within_moves = [
            (olds, news)
            for olds, news in self._beside_moves(1)
            if self.target[olds[-1] + 1 : olds[-1] + 2] == [news[-1] + 1]
            or self._ends_block(olds[0], news[0])
        ]
        for olds, news in [*within_moves, *self._open_gaps()]:
            olds = [i for i in olds if self.target[i] == NEW and has_writing(self.old[i])]
            if len(olds) != 1:
                continue
            if not (news := [j for j in news if self.source[j] == NEW and has_writing(self.new[j])]):
                continue
            if self._key(0, olds[0]) != self._key(1, news[0]) and not self._is_renamed(olds[0], news[0]):
                continue
            first, *rest = (len(indent_of(self.new[j])) for j in news)
            if all(width > first for width in rest) and self._same_level(olds[0], news[0]):
                self._pair(olds[0], news[0])

    def _is_renamed(self, i: int, j: int) -> bool:
        """Whether both are keys of front matter that have the same row under them."""
        is_kept = j + 1 < self.headers[1] and self.source[j + 1] == i + 1
        return is_kept and holds_next_row(self.old, i) and holds_next_row(self.new, j)

    def _pair_rules(self) -> None:
        """A rule of front matter that gained text was edited. If it were deleted, a peer would restore it."""
        size = self.headers[0] or toml_header_size(self.old)
        for i in (0, size - 1) if size else ():
            j = self.target[i - 1] + 1 if i else 0
            is_free = self.target[i] == NEW and j in self.news and self.source[j] == NEW and (j or not i)
            if is_free and self.old[i].rstrip(SPACE) in self.new[j]:
                self._pair(i, j)

    def _ends_block(self, i: int, j: int) -> bool:
        """Whether both rows are indented, and the last of their blocks."""
        return all(
            len(indent_of(rows[at])) > len(indent_of(b"".join(rows[at + 1 : at + 2])))
            for rows, at in ((self.old, i), (self.new, j))
        )

    def _keep_with_owners(self) -> None:
        """Part a property from an equal one of another block, and pair it in its own block instead."""
        is_attached, header = self._syntax.is_attached, self.headers[1]
        rows = (j for j in self.news if COLON in self.new[j] and j >= header and self.source[j] != NEW)
        pairs = [(self.source[j], j) for j in rows if is_attached(self.new[j])]
        if not pairs:
            return
        loose = [i for i in self.olds if self.target[i] == NEW and is_attached(self.old[i])]
        old_blocks = self._blocks(self.old, [*loose, *(i for i, _ in pairs)])
        new_blocks = self._blocks(self.new, [j for _, j in pairs])
        free: dict[tuple[int, bytes], int] = {}
        for i, j in pairs:
            if (_ABOVE if old_blocks[i] < 0 else self.target[old_blocks[i]]) != new_blocks[j]:
                self.target[i] = self.source[j] = NEW
        for i in reversed(old_blocks):
            if self.target[i] == NEW and is_attached(self.old[i]):
                free[_ABOVE if old_blocks[i] < 0 else self.target[old_blocks[i]], body_of(self.old[i])] = i
        bodies = {body for _, body in free}
        takers = (
            [j for j in self.news if self.source[j] == NEW and body_of(self.new[j]) in bodies] if free else []
        )
        for j, block in self._blocks(self.new, takers).items():
            if (key := (block, body_of(self.new[j]))) in free:
                self._pair(free.pop(key), j)

    def _blocks(self, rows: list[bytes], indexes: list[int]) -> dict[int, int]:
        """For these rows in order, the nearest bullet or heading that is not below it, or `_ABOVE`."""
        blocks, block, done = {}, _ABOVE, self.head - 1
        for index in sorted(indexes):
            for at in range(index, done, -1):
                if self._syntax.is_owner(rows[at]):
                    block = at
                    break
            blocks[index], done = block, index
        return blocks

    def _same_level(self, i: int, j: int) -> bool:
        """Whether the row's indentation is unchanged, or changed by as much as the row above."""
        growth = len(indent_of(self.new[j])) - len(indent_of(self.old[i]))
        if not growth or not i or self.target[i - 1] != j - 1:
            return not growth
        return growth == len(indent_of(self.new[j - 1])) - len(indent_of(self.old[i - 1]))
