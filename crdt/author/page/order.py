"""Tells which paired rows kept their order, and what lies between those."""

from itertools import compress, pairwise
from operator import itemgetter
from typing import NamedTuple

from ramet.crdt.author.page.align import Pairs, gaps
from ramet.crdt.author.page.memo import memo
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.structure.moves import staying
from ramet.crdt.author.page.syntax.choice import Syntax


class _Part(NamedTuple):
    targets: list[int]
    gaps: list[tuple[range, range]]
    moved: set[int]


class Order:
    """Follows `targets` as a matcher pairs more rows. It looks again only at the parts that changed.

    `seams` are pairs that stay, and so a row that crosses one has moved.
    """

    def __init__(
        self, old: list[bytes], new: list[bytes], targets: list[int], seams: Pairs, syntax: Syntax
    ) -> None:
        self._old, self._new, self._targets = old, new, targets
        self._syntax = syntax._replace(depth=memo(syntax.depth), is_owner=memo(syntax.is_owner))
        self._ranges = [(range(i + 1, k), range(j + 1, n)) for (i, j), (k, n) in pairwise(seams)]
        self._parts: list[_Part | None] = [None] * len(self._ranges)
        self._whole = _Part([], [], set())

    def gaps(self) -> list[tuple[range, range]]:
        return self._current().gaps

    def moved(self) -> set[int]:
        return self._current().moved

    def _current(self) -> _Part:
        if self._whole.targets == self._targets:
            return self._whole
        whole = self._whole = _Part(self._targets.copy(), [], set())
        for at, (olds, news) in enumerate(self._ranges):
            targets, part = self._targets[olds.start : olds.stop], self._parts[at]
            if not part or part.targets != targets:
                part = self._parts[at] = self._part(targets, olds, news)
            whole.gaps.extend(part.gaps)
            whole.moved.update(part.moved)
        return whole

    def _part(self, targets: list[int], olds: range, news: range) -> _Part:
        pairs = list(compress(enumerate(targets, olds.start), map(news.__contains__, targets)))
        kept = staying(self._old, self._new, pairs, self._syntax)
        moved = set[int]()
        if len(kept) + targets.count(NEW) < len(targets):
            moved = set(targets).difference([NEW], map(itemgetter(1), kept))
        return _Part(targets, list(gaps(kept, olds, news)), moved)
