"""Finds long runs that a save left alone, so that the work of a match grows only with what changed."""

from typing import NamedTuple

from ramet.crdt.author.page.align import common_ends, heaviest_rising
from ramet.crdt.numbers import numbers

_MARGIN = 6
"""So many equal rows stay beside a change, since they tell where it belongs."""
_PROBE = 16
_STRIDE = 3
_LEAST = 2 * _MARGIN + 4


class Stretch(NamedTuple):
    olds: range
    news: range


def equal_stretches(old: list[bytes], new: list[bytes], head: int, tail: int) -> list[Stretch]:
    """In order, between the first change and the last. Each has more equal rows on both sides of it."""
    runs = _equal_runs(old, new, range(head, len(old) - tail), range(head, len(new) - tail))
    stretches, floor = [], 0
    for i, j in heaviest_rising(list(runs), {i: size for (i, _), size in runs.items()}):
        skipped, stop = max(floor - j, 0), runs[i, j] - _MARGIN
        if runs[i, j] - skipped >= _LEAST:
            start, floor = skipped + _MARGIN, j + runs[i, j]
            stretches.append(Stretch(range(i + start, i + stop), range(j + start, j + stop)))
    return stretches


def _equal_runs(old: list[bytes], new: list[bytes], olds: range, news: range) -> dict[tuple[int, int], int]:
    """The size of each, by its first old and new row. They rise in the old text."""
    runs: dict[tuple[int, int], int] = {}
    places: dict[bytes, int] = {}
    i, done, shift = olds.start + _STRIDE, olds.start, 0
    while i + _PROBE <= olds.stop and len(news) > _PROBE:
        probe, j = old[i : i + _PROBE], i + shift
        if new[j : j + _PROBE] != probe:
            places = places or _last_places(new, news)
            j = places.get(probe[0], news.stop)
        if j not in news[: 1 - _PROBE] or new[j : j + _PROBE] != probe:
            i += _STRIDE
            continue
        while i > done and j > news.start and old[i - 1] == new[j - 1]:
            i, j = i - 1, j - 1
        size, limit = _PROBE, min(olds.stop - i, news.stop - j)
        while (chunk := min(size, limit - size)) and (left := old[i + size : i + size + chunk]):
            if left != (right := new[j + size : j + size + chunk]):
                size += common_ends(left, right)[0]
                break
            size += chunk
        runs[i, j] = size
        shift, done = j - i, i + size
        i = done + 1
    return runs


def _last_places(rows: list[bytes], window: range) -> dict[bytes, int]:
    return dict(zip(rows[window.start : window.stop], numbers(window.start, window.stop), strict=True))


def around(whole: range, holes: list[range]) -> list[range]:
    """What `holes`, which are in order, leave of `whole`."""
    if not holes:
        return [whole]
    starts, stops = (
        [whole.start, *(hole.stop for hole in holes)],
        [*(hole.start for hole in holes), whole.stop],
    )
    return [
        range(max(start, whole.start), min(stop, whole.stop))
        for start, stop in zip(starts, stops, strict=True)
    ]
