"""Compares two texts of a line by their words."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ramet.crdt.author.page.align import align, common_ends, gaps
from ramet.crdt.author.page.syntax.prose import REACH, may_have_values, values_in
from ramet.crdt.format.page.lines import FOLDED_MARK, Hunks
from ramet.crdt.format.page.syntax.footnotes import NUMBER
from ramet.crdt.format.page.syntax.shape import BULLET_MARK, STATUS
from ramet.crdt.format.page.syntax.text import IDEOGRAPH, SPACE

_WORD = re.compile(IDEOGRAPH + rb"|(?:\w+|[\xc2-\xe2\xea-\xf4][\x80-\xbf]+)+")
_CHECKBOX = rb"(?!(?<=: )\[\w)\[[ -~]\]"
"""A letter in brackets after a key, as in `tags: [a]`, is an item of a list."""
_TOKEN = re.compile(rb"\[(?:\^|fn:)\w{1,4}\]|(?:%b|%b|.)[ \t\r\xfd\xfe]*" % (_CHECKBOX, _WORD.pattern), re.S)
_ONLY_WORDS = re.sub(rb"\W", b" ", bytes(range(256)))
"""A table that finds the words of ASCII text far faster than `_WORD` does."""
_LEAD = re.compile(rb"(?:" + BULLET_MARK + rb" +)?(?:" + STATUS + rb" +)?")
_SAMPLE = 2000
_MAX_COMPARED = 60_000
"""The most bytes of one line that are compared word by word."""
_MAX_HALVINGS = 5
_PROBE = 64
_MAX_WORD = 1000
_MAX_HUNKS = 500
_TELLING_WORD = 6
"""Two lines may start with the same word by chance, if it is shorter than this."""


class LineSample(NamedTuple):
    """The start of a line, without its bullet, status or capitals."""

    text: bytes
    words: frozenset[bytes]


class _Change(NamedTuple):
    old_start: int
    old_stop: int
    new_start: int
    new_stop: int


def sample_of(body: bytes) -> LineSample:
    lead = _LEAD.match(body)
    text = body[lead.end() if lead else 0 : _SAMPLE].lower()
    words = text.translate(_ONLY_WORDS).split() if text.isascii() else _WORD.findall(text)
    return LineSample(text, frozenset(words))


def likeness(one: LineSample, other: LineSample) -> float:
    """From 0 to 1. Above a half, one line is probably an edit of the other."""
    (short, words), (long, others) = (one, other) if len(one.text) < len(other.text) else (other, one)
    shared, fewest = len(words & others), min(len(words), len(others))
    by_words = max(2 * shared / (len(words) + len(others)), 0.7 * shared / fewest) if shared else 0.0
    if short[:1] != long[:1] and short[-1:] != long[-1:]:
        return by_words
    by_bytes = 2 * sum(common_ends(short, long)) / (len(short) + len(long) or 1)
    is_telling = fewest > 1 or (fewest == 1 and len(short) >= _TELLING_WORD)
    grew = is_telling and long.startswith(short + b" ")
    return max(by_words, 0.9 * by_bytes, 0.75 * grew) + 0.01 * by_bytes


def hunks_between(old: bytes, new: bytes) -> Hunks:
    """The word-level changes from `old` to `new`, or None if the line was written anew."""
    if old == new:
        return []
    if old.startswith(FOLDED_MARK) or _is_rewritten(old, new):
        return None
    changes = _one_word(old, new) or _changes(old, new)
    hunks: list[int] = []
    done = 0
    for change in _with_whole_values(old, new, changes):
        hunks += (
            change.old_start - done,
            change.old_stop - change.old_start,
            change.new_stop - change.new_start,
        )
        done = change.old_stop
    return hunks


def _one_word(old: bytes, new: bytes) -> list[_Change]:
    """The change, if one plain word took another's place, as in most saves while someone types."""
    if len(old) > _SAMPLE or old.count(b" ") != new.count(b" "):
        return []
    head, tail = common_ends(old, new)
    start, stop = old.rfind(b" ", 0, head) + 1, (old + b" ").find(b" ", len(old) - tail)
    new_stop = stop + len(new) - len(old)
    is_plain = old[start:stop].isalpha() and new[start:new_stop].isalpha()
    return [_Change(start, stop, start, new_stop)] if is_plain else []


def _changes(old: bytes, new: bytes) -> list[_Change]:
    changes: list[_Change] = []
    left = _MAX_COMPARED
    for stretch in _differing(old, new, _Change(0, len(old), 0, len(new)), _MAX_HALVINGS):
        if (size := _size(stretch)) <= left:
            left -= size
            changes += sorted(_changed_words(old, new, stretch))
        else:
            changes.append(stretch)
    return changes


def _size(change: _Change) -> int:
    return change.old_stop - change.old_start + change.new_stop - change.new_start


def _differing(old: bytes, new: bytes, whole: _Change, halvings: int) -> Iterator[_Change]:
    """The stretches that hold all changes. A long one is cut where its middle is the same on both sides."""
    olds, news = old[whole.old_start : whole.old_stop], new[whole.new_start : whole.new_stop]
    if olds == news:
        return
    head, tail = _common_words(olds, news)
    part = _Change(
        whole.old_start + head, whole.old_stop - tail, whole.new_start + head, whole.new_stop - tail
    )
    if halvings and _size(part) > _MAX_COMPARED // 8 and _size(whole) > _MAX_COMPARED:
        i = _word_start(old, (part.old_start + part.old_stop) // 2)
        near, probe = part.new_start + i - part.old_start, old[i : min(i + _PROBE, part.old_stop)]
        found = (
            new.find(probe, near, part.new_stop),
            new.rfind(probe, part.new_start, min(near + _PROBE, part.new_stop)),
        )
        if i > part.old_start and len(probe) == _PROBE and max(found) >= 0:
            j = min((at for at in found if at >= 0), key=lambda at: abs(at - near))
            yield from _differing(old, new, part._replace(old_stop=i, new_stop=j), halvings - 1)
            yield from _differing(old, new, part._replace(old_start=i, new_start=j), halvings - 1)
            return
    yield part


def _changed_words(old: bytes, new: bytes, part: _Change) -> Iterator[_Change]:
    olds, news = _TOKEN.findall(old, *part[:2]), _TOKEN.findall(new, *part[2:])
    _free_last_word(olds, news)
    _free_last_word(news, olds)
    # Footnotes may have been renumbered, so a reference goes by its place among the words.
    has_notes = old.find(b"]", *part[:2]) >= 0
    pairs = align([*map(_unnumbered, olds)], [*map(_unnumbered, news)]) if has_notes else align(olds, news)
    changed = list(gaps(pairs, range(len(olds)), range(len(news))))
    if len(changed) > _MAX_HUNKS:
        pairs, changed = [], [(range(len(olds)), range(len(news)))]
    old_at = list(accumulate(map(len, olds), initial=part.old_start))
    new_at = list(accumulate(map(len, news), initial=part.new_start))
    for i, j in pairs if has_notes else ():
        if olds[i] != news[j] and (was := NUMBER.search(olds[i])) and (now := NUMBER.search(news[j])):
            yield _Change(
                old_at[i] + was.start(), old_at[i] + was.end(), new_at[j] + now.start(), new_at[j] + now.end()
            )
    for left, right in changed:
        # A word that only gained or lost the space after it has not changed.
        same = 0
        if left and right and olds[left.start].rstrip(SPACE) == news[right.start].rstrip(SPACE):
            same = common_ends(olds[left.start], news[right.start])[0]
        i, j = old_at[left.start] + same, new_at[right.start] + same
        dropped, added = old[i : old_at[left.stop]], new[j : new_at[right.stop]]
        spaces = common_ends(*(text[len(text.rstrip(SPACE)) :][::-1] for text in (dropped, added)))[0]
        yield _Change(i, i + len(dropped) - spaces, j, j + len(added) - spaces)


def _unnumbered(token: bytes) -> bytes:
    return NUMBER.sub(b"", token) if token[0] == ord("[") else token


def _with_whole_values(old: bytes, new: bytes, changes: list[_Change]) -> list[_Change]:
    """Widen each change to all of a date or tuple that it cuts, so that any other change to that overlaps."""
    if len(old) + len(new) < _SAMPLE and not may_have_values(both := old + b"\n" + new, 0, len(both)):
        return changes
    result: list[_Change] = []
    owed = 0
    for change, following in zip(
        changes, [*(each.old_start for each in changes[1:]), len(old)], strict=False
    ):
        before = after = 0
        replaces = change.old_start < change.old_stop
        for text, start, stop in (old, *change[:2]), (new, *change[2:]):
            near = max(start - REACH, 0), stop + REACH
            if stop - start >= REACH or may_have_values(text, *near):
                ends = [near] if stop - start < REACH else [(near[0], start + REACH), (stop - REACH, near[1])]
                for value in (each for end in ends for each in values_in(text, *end, tuples=replaces)):
                    if value.start < stop and start < value.stop:
                        before, after = max(before, start - value.start), max(after, value.stop - stop)
        gap = change.old_start - (result[-1].old_stop if result else 0)
        if result and (owed or before > gap):
            start, new_start = result[-1].old_start, result.pop().new_start
        else:
            start, new_start = change.old_start - min(before, gap), change.new_start - min(before, gap)
        grown = min(after, following - change.old_stop)
        owed = after - grown
        result.append(_Change(start, change.old_stop + grown, new_start, change.new_stop + grown))
    return result


def _free_last_word(tokens: list[bytes], others: list[bytes]) -> None:
    """Let a line's last word match the same word in the other text, where a space follows it."""
    if tokens and others and tokens[-1] != others[-1] and tokens[-1] + b" " in others:
        at = len(others) - 1 - others[::-1].index(tokens[-1] + b" ")
        others[at : at + 1] = tokens[-1], b" "


def _is_rewritten(old: bytes, new: bytes) -> bool:
    shared = set(old[: _SAMPLE // 2].split()).intersection(new[: _SAMPLE // 2].split())
    if any(map(bytes.islower, filter(bytes.isalpha, shared))):  # A quick test, which most edits pass.
        return False
    was, now = sample_of(old), sample_of(new)
    return len(was.words) > 1 and was.words.isdisjoint(now.words) and likeness(was, now) < 0.5


def _common_words(old: bytes, new: bytes) -> tuple[int, int]:
    """The sizes of the equal ends, each cut back by two spaces so as not to part a word or a "[ ]"."""
    start, tail = common_ends(old, new)
    end = len(old) - tail
    for _ in range(2):
        start = _word_start(old, max(start - 1, 0))
        limit = min(end + _MAX_WORD, len(old))
        end = old.find(b" ", end, limit) + 1 or _character_start(old, limit)
    return start, len(old) - end


def _word_start(text: bytes, at: int) -> int:
    limit = max(at - _MAX_WORD, 0)
    return text.rfind(b" ", limit, at) + 1 or _character_start(text, limit)


def _character_start(text: bytes, at: int) -> int:
    while 0 < at < len(text) and text[at] & 0xC0 == 0x80:
        at -= 1
    return at
