"""The three-way merge of one line. It needs the new texts and their hunks, but never the old text."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter
from typing import Final, NamedTuple, TypeAlias

from ramet.crdt.format.page.lines import Hunks
from ramet.crdt.format.page.syntax.footnotes import LABEL, NUMBER
from ramet.crdt.format.page.syntax.shape import STATUS
from ramet.crdt.format.page.syntax.text import SPACE
from ramet.crdt.format.page.syntax.words import has_word, whole_words, word_at

Spans: TypeAlias = list[tuple[int, int, int]]
"""The byte ranges that a text kept of an older one: offset in the old, offset in the new, length.

The last range is endless, so that the old text's length need not be known.
"""

ENDLESS: Final = 1 << 62
UNCHANGED: Final[Spans] = [(0, 0, ENDLESS)]

_GAP = re.compile(rb" ")
_LINK = re.compile(rb"\[\[(?! )([^\[\]|#]{1,200}+)[\]|#]")
_LONG = 10_000
_LABEL_REMAINS = re.compile(rb"\[(?:\^|fn:|\d*\])")
_STATUS = re.compile(rb"(?:(" + STATUS + rb")( .*)?)?", re.S)
_OPEN = (None, b"[ ]")


class Side(NamedTuple):
    text: bytes
    spans: Spans


class Spliced(NamedTuple):
    text: bytes
    spans: tuple[Spans, Spans]
    """What the merged text kept of each side."""
    outvoted: int | None
    """The side whose task status was dropped, 0 or 1, if either's was."""


class _Hunk(NamedTuple):
    start: int
    stop: int
    side: int
    added: bytes
    at: int
    """Where the side has the added bytes."""


def spans_of(hunks: Hunks) -> Spans | None:
    if hunks is None:
        return None
    spans, old, new = [], 0, 0
    for at in range(0, len(hunks), 3):
        kept, dropped, added = hunks[at : at + 3]
        spans.append((old, new, kept))
        old, new = old + kept + dropped, new + kept + added
    return [span for span in spans if span[2]] + [(old, new, ENDLESS)]


def compose(first: Spans | None, second: Spans | None) -> Spans | None:
    """Chain two edits: from spans of A in B and of B in C, the spans of A in C."""
    if first is None or second is None:
        return None
    spans, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        (old, middle, size), (source, new, length) = first[i], second[j]
        start, stop = middle if middle > source else source, middle + size
        if stop <= source + length:
            i += 1
        else:
            stop, j = source + length, j + 1
        if start < stop:
            spans.append((old + start - middle, new + start - source, stop - start))
    return spans


def kept_by_relabelling(old: bytes, new: bytes) -> Spans:
    """What a text kept when only its labels changed. A label of the same length counts as kept."""
    olds, news = ([each.span() for each in LABEL.finditer(text)] for text in (old, new))
    spans, i, j = [], 0, 0
    for (start, stop), (new_start, new_stop) in (
        zip(olds, news, strict=True) if len(olds) == len(news) else ()
    ):
        if stop - start != new_stop - new_start:
            number = NUMBER.search(old, start, stop), NUMBER.search(new, new_start, new_stop)
            spans.append((i, j, (number[0].start() if number[0] and number[1] else start + 1) - i))
            i, j = stop - 1, new_stop - 1
    return [*spans, (i, j, ENDLESS)]


def adds_nothing(side: Side) -> bool:
    """Whether the side at most added empty cells, and renumbered footnotes."""
    return all(not hunk.added.strip(b" |") or _renumbers(side, hunk) for hunk in _hunks(side, 0))


def splice(
    one: Side, other: Side, by_structure: bool, first_cells: int | None = None, prefer: int | None = None
) -> Spliced | None:
    """Apply both sides' edits of one ancestor, or return None if they overlap. `other` is the later.

    If both put a table's cells at one point, they stay, with those of the side `first_cells` first.
    With `prefer`, that side's bytes hold where the edits overlap.
    """
    sides = one, other
    text = bytearray()
    kept: tuple[Spans, Spans] = [], []
    offsets, done, outvoted = [0, 0], 0, None
    seams = []
    for cluster in _clusters(sorted([*_hunks(one, 0), *_hunks(other, 1)])):
        start, stop = cluster[0].start, max(hunk.stop for hunk in cluster)
        for side in 0, 1:
            kept[side].append((done + offsets[side], len(text), start - done))
        text += one.text[done + offsets[0] : start + offsets[0]]
        seams.append(len(text))
        starts = [start + offset for offset in offsets]
        for hunk in cluster:
            offsets[hunk.side] += len(hunk.added) - (hunk.stop - hunk.start)
        versions = [sides[side].text[starts[side] : stop + offsets[side]] for side in (0, 1)]
        if all(hunk.side == cluster[0].side for hunk in cluster):
            chosen = versions[cluster[0].side]
        elif first_cells is not None and start == stop and all(map(_are_cells, versions)):
            for side in first_cells, 1 - first_cells:
                kept[side].append((starts[side], len(text), len(versions[side])))
                text += versions[side]
            chosen = b""
        elif (joined := _join(versions[0], versions[1], start == stop)) is not None:
            chosen = joined
        elif by_structure and (side := _over_renumbering(sides, cluster, versions)) >= 0:
            chosen = versions[side]
        elif prefer is not None:
            chosen = versions[prefer]
        elif vote := _vote(versions[0], versions[1]):
            chosen, outvoted = vote
        else:
            return None
        for side in 0, 1:
            if versions[side] == chosen:
                kept[side].append((starts[side], len(text), len(chosen)))
        text += chosen
        seams.append(len(text))
        done = stop
    for side in 0, 1:
        kept[side].append((done + offsets[side], len(text), ENDLESS))
    merged = bytes(text) + one.text[done + offsets[0] :]
    if by_structure and not {*_LINK.findall(one.text), *_LINK.findall(other.text)}.issuperset(
        _LINK.findall(merged)
    ):
        return None  # It would lead to a page that neither side named.
    return Spliced(merged, kept, outvoted) if _has_only_their_words(merged, seams, kept, sides) else None


def _renumbers(side: Side, hunk: _Hunk) -> bool:
    found = NUMBER.match(side.text, hunk.at)
    return found is not None and found[0] == hunk.added and hunk.start < hunk.stop


def _over_renumbering(sides: tuple[Side, Side], cluster: list[_Hunk], versions: list[bytes]) -> int:
    """The side that removed or moved references which the other only renumbered, or -1."""
    for side in 0, 1:
        others = [hunk for hunk in cluster if hunk.side != side]
        if all(_renumbers(sides[1 - side], hunk) for hunk in others) and not any(
            _renumbers(sides[side], hunk) for hunk in cluster if hunk.side == side
        ):
            kept, renumbered = set(NUMBER.findall(versions[side])), {hunk.added for hunk in others}
            # A label that is emptied, half typed or given a long name is edited, and not removed.
            if kept >= renumbered or not _LABEL_REMAINS.search(versions[side]):
                return side
    return -1


def _are_cells(added: bytes) -> bool:
    """At the ends of a row without outer pipes, a new cell brings its pipe on the inner side."""
    return added.endswith((b"|", b"| ")) or added.startswith(b"| ")


def _has_only_their_words(
    merged: bytes, seams: list[int], kept: tuple[Spans, Spans], sides: tuple[Side, Side]
) -> bool:
    """Whether one side has each word of the result. Only words in or beside a cluster can fail."""
    if len(merged) < _LONG:
        return {*whole_words(sides[0].text), *whole_words(sides[1].text)}.issuperset(whole_words(merged))
    places = {at for seam in seams for at in (seam - 1, seam)}
    for start, stop in zip(seams[::2], seams[1::2], strict=True):
        if stop - start < _LONG:  # Tags that were joined, and a status with its remainder, have seams inside.
            places.update(found.end() for found in _GAP.finditer(merged, start, stop))
    words: list[range] = []
    for at in sorted(places):
        if not (words and at in words[-1]) and (word := word_at(merged, at)):
            words.append(word)
    return all(
        any(
            has_word(side.text, merged[word.start : word.stop], _near(spans, word.start))
            for side, spans in zip(sides, kept, strict=True)
        )
        for word in words
    )


def _near(spans: Spans, at: int) -> int:
    """Roughly where a side has the bytes that are at `at` in the result."""
    old, new, _ = spans[max(bisect_right(spans, at, key=itemgetter(1)) - 1, 0)]
    return max(old + at - new, 0)


def _hunks(side: Side, number: int) -> Iterator[_Hunk]:
    old = new = 0
    for next_old, next_new, size in side.spans:
        if (next_old, next_new) != (old, new):
            yield _Hunk(old, next_old, number, side.text[new:next_new], new)
        old, new = next_old + size, next_new + size


def _clusters(hunks: list[_Hunk]) -> Iterator[list[_Hunk]]:
    """Group the hunks that overlap, insert at one point, or touch and add the same word."""
    cluster: list[_Hunk] = []
    stop = 0
    for hunk in hunks:
        if cluster and hunk.start >= stop:
            touches = hunk.start == stop and (
                cluster[-1].start == hunk.stop or set(cluster[-1].added.split()) & set(hunk.added.split())
            )
            if not touches:
                yield cluster
                cluster = []
        stop = max(stop, hunk.stop)
        cluster.append(hunk)
    if cluster:
        yield cluster


def _vote(one: bytes, other: bytes) -> tuple[bytes, int] | None:
    """Choose between two task statuses, and return the merged text and the side that lost.

    The later status wins unless it is absent or `[ ]`. Words that one side added after its status are kept.
    """
    found = [match for text in (one, other) if (match := _STATUS.fullmatch(text))]
    if len(found) < 2:
        return None
    tails = [match[2] or b"" for match in found]
    if all(tail.strip(SPACE) for tail in tails):
        return None
    loser = int(found[1][1] in _OPEN)
    return (found[1 - loser][1] or b"") + max(tails, key=len), loser


def _join(one: bytes, other: bytes, inserted: bool) -> bytes | None:
    """Merge two changes to the same range if they agree or only add tags. Otherwise None."""
    shorter, longer = sorted((one, other), key=len)
    short_words, long_words = shorter.split(), longer.split()
    if short_words == long_words or (inserted and short_words == long_words[: len(short_words)]):
        return longer
    if (
        inserted
        and one[:1] == other[:1] == b" "
        and all(word[:1] == b"#" for word in short_words + long_words)
    ):
        return b" " + b" ".join(dict.fromkeys(one.split() + other.split()))
    return None
