"""Tells which paired rows kept their order, and what lies between those."""

from itertools import pairwise

from ramet.crdt.author.page.align import Pairs
from ramet.crdt.author.page.memo import memo
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.structure.moves import moved_in, tangles
from ramet.crdt.author.page.syntax.choice import Syntax


class _Part:
    """The rows between two seams, as they were last seen."""

    def __init__(self, olds: range, news: range) -> None:
        self.olds, self.news = olds, news
        self.targets: list[int] | None = None
        self.moved: set[int] = set()
        self.gaps: list[tuple[range, range]] | None = None


class Order:
    """Follows `targets` as a matcher pairs more rows. It looks again only at the parts that changed.

    `seams` are pairs that stay, and so a row that crosses one has moved.
    """

    def __init__(
        self, old: list[bytes], new: list[bytes], targets: list[int], seams: Pairs, syntax: Syntax
    ) -> None:
        self._old, self._new, self._targets = old, new, targets
        self._syntax = syntax._replace(depth=memo(syntax.depth), is_owner=memo(syntax.is_owner))
        self._parts = [_Part(range(i + 1, k), range(j + 1, n)) for (i, j), (k, n) in pairwise(seams)]
        self._tangles: dict[tuple[tuple[int, int], ...], set[int]] = {}

    def gaps(self) -> list[tuple[range, range]]:
        """What lies between the rows that stayed, where both sides have some."""
        found = []
        for part in self._current():
            if part.gaps is None:
                part.gaps = self._gaps(part)
            found += part.gaps
        return found

    def moved(self) -> set[int]:
        return set().union(*[part.moved for part in self._current()])

    def _current(self) -> list[_Part]:
        for part in self._parts:
            if part.targets != (targets := self._targets[part.olds.start : part.olds.stop]):
                part.targets, part.moved, part.gaps = targets, self._moved(part, targets), None
        return self._parts

    def _moved(self, part: _Part, targets: list[int]) -> set[int]:
        start, stop = part.news.start, part.news.stop
        places, moved = [j for j in targets if start <= j < stop], set[int]()
        if len(places) + targets.count(NEW) < len(targets):
            moved = set(targets).difference(places, [NEW])
        sources: list[int] = []
        for run in tangles(places):
            sources = sources or [i for i, j in enumerate(targets, part.olds.start) if start <= j < stop]
            if (tangle := tuple(zip(sources[run], places[run], strict=True))) not in self._tangles:
                self._tangles[tangle] = moved_in(self._old, self._new, list(tangle), self._syntax)
            moved |= self._tangles[tangle]
        return moved

    def _gaps(self, part: _Part) -> list[tuple[range, range]]:
        gaps, moved = [], part.moved
        above, new_above = part.olds.start - 1, part.news.start - 1
        for i, j in enumerate([*(part.targets or ()), part.news.stop], part.olds.start):
            if j != NEW and j not in moved:
                if i - above > 1 and j - new_above > 1:
                    gaps.append((range(above + 1, i), range(new_above + 1, j)))
                above, new_above = i, j
        return gaps
