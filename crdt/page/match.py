"""Works out which line of a saved file is which line of the page: kept, edited, moved or new."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby, product
from typing import Final, NamedTuple

from ramet.crdt.page.align import align, common_ends, gaps, longest_rising, unique_pairs
from ramet.crdt.page.shape import BLANK, FENCE, FIELD, PUNCTUATION, depth_of, is_wordless, shape_of
from ramet.crdt.page.text import body_of, has_writing, indent_of
from ramet.crdt.page.values import field_of, header_size
from ramet.crdt.page.words import gist_of, likeness

NEW: Final = -1

_CONTEXT = 50
_ALL_PAIRS = 100
_RARE = 3
_MAX_CANDIDATES = 4
_LIKE_IN_PLACE = 0.5
_LIKE_ELSEWHERE = 0.72


class Match(NamedTuple):
    source: list[int]
    """For each new row, the old row that it is, or NEW."""
    moved: set[int]
    """New rows that have a source and are out of its order."""
    head: int
    """So many rows at the start are as they were."""
    tail: int
    """And so many at the end."""


def match(old: list[bytes], new: list[bytes]) -> Match:
    return _Matcher(old, new).run()


class _Matcher:
    def __init__(self, old: list[bytes], new: list[bytes]) -> None:
        self.old, self.new = old, new
        head, tail = common_ends(old, new)
        if min(len(old), len(new)) - head - tail > 1:
            # Blocks often end alike, and the last one's ending must be free to travel with it.
            limit = max(tail - _CONTEXT, 0)
            while tail > limit and (indent_of(old[-tail]) or old[-tail].startswith((b"```", b"~~~"))):
                tail -= 1
        self.head, self.tail = head, tail
        self.olds, self.news = range(head, len(old) - tail), range(head, len(new) - tail)
        self.source = [*range(head), *[NEW] * len(self.news), *range(self.olds.stop, len(old))]
        self.target = [*range(head), *[NEW] * len(self.olds), *range(self.news.stop, len(new))]
        self.headers = header_size(old), header_size(new)

    def run(self) -> Match:
        moved: set[int] = set()
        if self.olds and self.news:
            self._pair_unique()
            self._pair_equal(has_writing)
            self._pair_alike()
            self._unpair_accidents()
            self._pair_equal(lambda row: True)
            self._pair_replacements()
            moved = self._moved()
        self._slide(self.new, self.source, self.old, self.target, self.news)
        self._slide(self.old, self.target, self.new, self.source, self.olds)
        return Match(self.source, moved, self.head, self.tail)

    def _pair(self, i: int, j: int) -> None:
        self.target[i], self.source[j] = j, i

    def _pairs(self) -> list[tuple[int, int]]:
        return [(i, j) for i in self.olds if (j := self.target[i]) != NEW]

    def _moved(self) -> set[int]:
        pairs = self._pairs()
        return {j for _, j in pairs}.difference(j for _, j in longest_rising(pairs))

    def _open_gaps(self) -> Iterator[tuple[list[int], list[int]]]:
        """The unpaired rows between rows that stayed in place, where both sides have some."""
        if NEW not in self.target[self.olds.start : self.olds.stop]:
            return
        for left, right in gaps(longest_rising(self._pairs()), self.olds, self.news):
            olds, news = (
                [i for i in left if self.target[i] == NEW],
                [j for j in right if self.source[j] == NEW],
            )
            if olds and news:
                yield olds, news

    def _pair_and_extend(self, pairs: list[tuple[int, int]]) -> None:
        """Equal neighbours of a pair are a pair too. Those below go first, being a block's own."""
        for i, j in pairs:
            self._pair(i, j)
        for step, (i, j) in product((1, -1), pairs):
            while (i := i + step) in self.olds and (j := j + step) in self.news:
                if (
                    self.target[i] != NEW
                    or self.source[j] != NEW
                    or body_of(self.old[i]) != body_of(self.new[j])
                ):
                    break
                self._pair(i, j)

    def _pair_unique(self) -> None:
        start = self.olds.start
        olds = list(map(body_of, self.old[start : self.olds.stop]))
        news = list(map(body_of, self.new[start : self.news.stop]))
        self._pair_and_extend(
            [(start + i, start + j) for i, j in unique_pairs(olds, news) if has_writing(olds[i])]
        )

    def _pair_equal(self, counts: Callable[[bytes], bool]) -> None:
        for olds, news in list(self._open_gaps()):
            for key in bytes, body_of:
                olds = [i for i in olds if self.target[i] == NEW and counts(self.old[i])]
                news = [j for j in news if self.source[j] == NEW and counts(self.new[j])]
                for i, j in align([key(self.old[i]) for i in olds], [key(self.new[j]) for j in news]):
                    self._pair(olds[i], news[j])

    def _key(self, side: int, index: int) -> bytes | None:
        field = field_of(body_of((self.old, self.new)[side][index]), index < self.headers[side])
        return field.key if field else None

    def _pair_alike(self) -> None:
        olds = {
            i: gist_of(body_of(self.old[i]))
            for i in self.olds
            if self.target[i] == NEW and has_writing(self.old[i])
        }
        news = (
            {
                j: gist_of(body_of(self.new[j]))
                for j in self.news
                if self.source[j] == NEW and has_writing(self.new[j])
            }
            if olds
            else {}
        )
        if not news:
            return
        gap_of_old, gap_of_new = {}, {}
        candidates: set[tuple[int, int]] = set()
        for number, (left, right) in enumerate(self._open_gaps()):
            left, right = [i for i in left if i in olds], [j for j in right if j in news]
            gap_of_old.update(dict.fromkeys(left, number))
            gap_of_new.update(dict.fromkeys(right, number))
            small = len(left) * len(right) <= _ALL_PAIRS
            candidates.update(product(left, right) if small else zip(left, right, strict=False))
        if len(candidates) < len(olds) * len(news):
            holders = defaultdict(list)
            for i, gist in olds.items():
                for word in gist.words:
                    holders[word].append(i)
            for j, gist in news.items():
                votes: dict[int, int] = defaultdict(int)
                for word in gist.words:
                    if len(holders.get(word, ())) <= _RARE:
                        for i in holders.get(word, ()):
                            votes[i] += 1
                candidates.update(
                    (i, j) for i in sorted(votes, key=lambda i: (-votes[i], i))[:_MAX_CANDIDATES]
                )
        scored = []
        for i, j in candidates:
            in_place = gap_of_old.get(i, -1) == gap_of_new.get(j)
            keys = self._key(0, i), self._key(1, j)
            score = likeness(olds[i], news[j])
            if keys[0] and keys[1]:
                score = (keys[0] == keys[1] and (in_place or j < self.headers[1])) * (1 + score)
            if score >= (_LIKE_IN_PLACE if in_place else _LIKE_ELSEWHERE):
                scored.append((-score - 0.1 * in_place, i, j))
        chosen = []
        for _, i, j in sorted(scored):
            if self.target[i] == NEW and self.source[j] == NEW:
                self._pair(i, j)
                chosen.append((i, j))
        self._pair_and_extend(chosen)

    def _unpair_accidents(self) -> None:
        """Nobody moves a lone fence or `collapsed:: true`: one went, and another came."""
        moved = self._moved()
        for _, group in groupby(sorted(moved), lambda j: j - self.source[j]):
            run = list(group)
            shapes = (shape_of(body_of(self.new[j])) for j in run)
            if all(is_wordless(shape) or shape.kind in (FENCE, FIELD, PUNCTUATION) for shape in shapes):
                for j in run:
                    self.target[self.source[j]] = self.source[j] = NEW

    def _pair_replacements(self) -> None:
        """A line whose place one other line took was rewritten, even if that one brought children."""
        for olds, news in list(self._open_gaps()):
            olds, news = (
                [i for i in olds if has_writing(self.old[i])],
                [j for j in news if has_writing(self.new[j])],
            )
            if len(olds) != 1 or not news or self._key(0, olds[0]) != self._key(1, news[0]):
                continue
            indent = indent_of(self.new[news[0]])
            if indent == indent_of(self.old[olds[0]]) and all(
                len(indent_of(self.new[j])) > len(indent) for j in news[1:]
            ):
                self._pair(olds[0], news[0])

    def _slide(
        self, rows: list[bytes], partner: list[int], others: list[bytes], back: list[int], window: range
    ) -> None:
        """Where repeated lines let an added or removed run lie in several places, choose a whole block."""
        runs = [list(run) for lone, run in groupby(window, lambda at: partner[at] == NEW) if lone]
        for start, stop in [(run[0], run[-1] + 1) for run in runs]:
            before = partner[start - 1] if start else -1
            if (partner[stop] if stop < len(rows) else len(others)) != before + 1 or (
                start and before == NEW
            ):
                continue
            if partner[start:stop].count(NEW) < stop - start:
                continue
            up = down = 0
            while up < min(_CONTEXT, start, before + 1) and partner[start - up - 1] == before - up:
                if not rows[stop - up - 1] == rows[start - up - 1] == others[before - up]:
                    break
                up += 1
            while down < min(_CONTEXT, len(rows) - stop) and partner[stop + down] == before + down + 1:
                if not rows[start + down] == rows[stop + down] == others[before + down + 1]:
                    break
                down += 1
            if up or down:
                shift = min(
                    range(down, -up - 1, -1),
                    key=lambda by: _awkwardness(rows[start + by], rows[stop + by - 1]),
                )
                for by in range(-up, down):
                    at = start + by if by < shift else stop + by
                    partner[at], back[before + 1 + by] = before + 1 + by, at
                partner[start + shift : stop + shift] = [NEW] * (stop - start)
                self.head, self.tail = (
                    max(min(self.head, start - up, before + 1 - up), 0),
                    max(min(self.tail, len(rows) - stop - down), 0),
                )


def _awkwardness(first: bytes, last: bytes) -> tuple[bool, int, bool, bool]:
    shape = shape_of(body_of(first))
    return shape.kind == BLANK, depth_of(indent_of(first), shape), bool(last.strip()), shape.kind != FENCE
