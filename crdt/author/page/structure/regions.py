"""Finds the rows that a save replaced as a whole: a rewrapped paragraph, or a value of several rows."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from ramet.crdt.author.page.alike import Unpaired, rank_alike
from ramet.crdt.author.page.memo import memo
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.author.page.structure.flows import contents_of, kept_spans
from ramet.crdt.author.page.syntax import ciphertext, front_matter
from ramet.crdt.author.page.syntax.choice import Syntax
from ramet.crdt.author.page.syntax.wrapping import Wrapping, is_lone_formula_mark, stands_apart
from ramet.crdt.author.page.words import LineSample
from ramet.crdt.format.page.ops.payload import NEW_LAYOUT, SOLE_VALUE, VALUE
from ramet.crdt.format.page.render.splice import Spans
from ramet.crdt.format.page.syntax.layout import MAX_LAID_OUT
from ramet.crdt.format.page.syntax.text import DOLLAR, body_of
from ramet.crdt.format.page.syntax.values import header_size

_MAX_PARAGRAPH = 200
_LEAST_SPAN = 6


class Region(NamedTuple):
    olds: range
    news: range
    kind: int
    """The kind of its Flow."""
    kept: Spans | None = None
    """What its new rows kept of the old, if that is known. It assumes that no note got a new label."""


def may_have_regions(old: list[bytes], new: list[bytes], head: int, tail: int) -> bool:
    """False for most saves: those below the front matter that edit one row, or only add or remove some."""
    olds, news = old[head : len(old) - tail], new[head : len(new) - tail]
    if (olds and news and len(olds) + len(news) > 2) or head < header_size(new):
        return True
    # Where a run was only added or only removed, it may be part of the value beside it.
    is_run = max(len(olds), len(news)) > 1
    beside = new[max(head - 1, 0) : len(new) - tail + 1] if is_run else olds + news
    return any(map(ciphertext.is_encoded, beside))


def regions(
    old: list[bytes],
    new: list[bytes],
    source: list[int],
    old_parts: list[range],
    new_parts: list[range],
    syntax: Syntax,
) -> list[Region]:
    """`source` is a match of single rows, and the parts are the rows that it has not found equal."""
    olds, news = list(chain(*old_parts)), list(chain(*new_parts))
    same = {
        j: i
        for j in news
        if (i := source[j]) != NEW
        if old[i] == new[j] or body_of(old[i]) == body_of(new[j])
    }
    for at in [j for j in same if DOLLAR in new[j] and _is_equal_by_chance(old, new, same[j], j)]:
        del same[at]
    kept = set(same.values())
    removed, added = [i for i in olds if i not in kept], [j for j in news if j not in same]
    headers = header_size(old), header_size(new)
    targets = {source[j]: j for j in news}
    beside_removed = (j for i in removed for near in (i - 1, i + 1) if (j := targets.get(near)) is not None)
    edges = (j for part in new_parts for j in (part.start - 1, part.stop) if 0 <= j < len(new))
    near = {*added, *beside_removed, *edges}
    near_values = sorted([j for j in near if j < headers[1] or (new[j] and ciphertext.is_encoded(new[j]))])
    found = list(_values(old, new, source, near_values, headers, set(removed)))
    if removed and added and len(removed) + len(added) > 2:
        for rows, side, header in (removed, 0, headers[0]), (added, 1, headers[1]):
            taken = {index for region in found for index in (region.news if side else region.olds)}
            rows[:] = [index for index in rows if index >= header and index not in taken]
        if _may_be_wrapped(old, removed) or _may_be_wrapped(new, added):
            wrapping = Wrapping([*map(old.__getitem__, removed), *map(new.__getitem__, added)])
            paragraphs = (
                _paragraphs(old, removed, syntax, wrapping),
                _paragraphs(new, added, syntax, wrapping),
            )
            found += _rewrapped(old, new, *paragraphs)
    return found


def _is_equal_by_chance(old: list[bytes], new: list[bytes], i: int, j: int) -> bool:
    """The `$$` of one formula equals that of any other, so among changed rows it goes with its paragraph."""
    return is_lone_formula_mark(new[j]) and all(
        old[max(i + by, 0) : i + by + 1] != new[max(j + by, 0) : j + by + 1] for by in (-1, 1)
    )


def _values(
    old: list[bytes],
    new: list[bytes],
    source: list[int],
    near_changes: list[int],
    headers: tuple[int, int],
    removed: set[int],
) -> Iterator[Region]:
    """`removed` are the old rows whose text is gone."""
    done, scanned, taken = 0, 0, set[int]()
    for j in near_changes:
        if j < max(done, scanned):
            continue
        scanned, news, kind = _value_around(new, headers[1], j)
        if news and news.start >= done:
            above = source[news.start - 1] if news.start else NEW
            for i in dict.fromkeys([*(source[at] for at in news[:1]), source[j], above + 1, above + 3]):
                _, olds, old_kind = _value_around(old, headers[0], i) if 0 <= i < len(old) else (0, None, 0)
                is_changed = olds and (source[news.start] in olds or not removed.isdisjoint(olds))
                if olds and is_changed and old_kind == kind and _is_replaced(olds, news, kind, source, taken):
                    taken.update(olds)
                    if [*map(body_of, old[olds.start : olds.stop])] != [
                        *map(body_of, new[news.start : news.stop])
                    ]:
                        yield Region(olds, news, kind)
                    break
        done = max(done, news.stop if news else 0)


def _value_around(rows: list[bytes], header: int, index: int) -> tuple[int, range | None, int]:
    """How far it has looked, the rows of the value that the row is in, and its kind."""
    if 0 < index < header - 1 and (value := front_matter.value_around(rows, header, index)):
        return index, *value
    run = ciphertext.encoded_run(rows, index)
    return run.stop, ciphertext.value_of(rows, run), SOLE_VALUE if index < header else VALUE


def _is_replaced(olds: range, news: range, kind: int, source: list[int], taken: set[int]) -> bool:
    """False if the old value lives on beside the new one, or if a list of numbers only changed its length."""
    beside = (
        *source[max(news.start - len(olds), 0) : news.start],
        *source[news.stop : news.stop + len(olds)],
    )
    only_grew = (
        kind == SOLE_VALUE and len(olds) < len(news) and set(olds) <= set(source[news.start : news.stop])
    )
    return taken.isdisjoint(olds) and olds.start not in beside and not only_grew


def _may_be_wrapped(rows: list[bytes], changed: list[int]) -> bool:
    """Whether a changed row may continue another. If none does, nothing was rewrapped."""
    return any(above + 1 == at and not stands_apart(rows[at]) for above, at in pairwise(changed))


def _paragraphs(rows: list[bytes], changed: list[int], syntax: Syntax, wrapping: Wrapping) -> list[range]:
    runs: list[range] = []
    starts = memo(lambda row: syntax.starts_prose(row) or wrapping.is_false_fence(row))
    stop = -1
    for index in changed:
        if not (row := rows[index]) or len(row) > MAX_LAID_OUT:
            continue
        follows, above = index == stop and not stands_apart(row), rows[index - 1]
        if follows and (syntax.continues_prose(above, row) or wrapping.continues(above, row)):
            runs[-1] = range(runs[-1].start, stop := index + 1)
        elif starts(row):
            runs.append(range(index, stop := index + 1))
    return [run for run in runs if len(run) <= _MAX_PARAGRAPH]


def _rewrapped(old: list[bytes], new: list[bytes], olds: list[range], news: list[range]) -> Iterator[Region]:
    if not olds or not news or all(len(run) == 1 for run in olds + news):
        return
    contents = [
        [contents_of(rows[run.start : run.stop]) for run in runs] for rows, runs in ((old, olds), (new, news))
    ]
    sample = memo(LineSample)
    left, right = ({at: sample(b"".join(each)) for at, each in enumerate(side)} for side in contents)
    for i, j in rank_alike(Unpaired(left, {}), Unpaired(right, {}), [(list(left), list(right))]):
        if i in left and j in right:
            del left[i], right[j]
            was, now = contents[0][i], contents[1][j]
            if len(was) != len(now) or (len(was) > 1 and _words_at_breaks(was) != _words_at_breaks(now)):
                kept = kept_spans(b"".join(was), b"".join(now), {})
                if _words_changed_rows(was, now, kept):
                    yield Region(olds[i], news[j], NEW_LAYOUT, kept)


def _words_changed_rows(olds: list[bytes], news: list[bytes], kept: Spans) -> bool:
    """Whether words of one row are now in two, or the reverse."""
    old_ends, new_ends = (list(accumulate(map(len, side))) for side in (olds, news))
    links = set()
    for i, j, size in kept:
        done = 0
        while size >= _LEAST_SPAN and done < size:
            old_row, new_row = bisect_right(old_ends, i + done), bisect_right(new_ends, j + done)
            length = min(old_ends[old_row] - i, new_ends[new_row] - j, size) - done
            if length > 1:
                links.add((old_row, new_row))
            done += length
    return any(len(set(side)) < len(links) for side in zip(*links, strict=True))


def _words_at_breaks(contents: list[bytes]) -> list[list[bytes]]:
    return [above.rsplit(None, 1)[-1:] + below.split(None, 1)[:1] for above, below in pairwise(contents)]
