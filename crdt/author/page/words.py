"""Compares two texts of a line by their words."""

import re
from itertools import accumulate
from typing import TypeAlias

from ramet.crdt.author.page.align import Change, changes_between, common_ends, pairs_around
from ramet.crdt.author.page.syntax.prose import may_have_values, values_near
from ramet.crdt.format.page.lines import FOLDED_MARK, Hunks
from ramet.crdt.format.page.syntax.footnotes import NUMBER
from ramet.crdt.format.page.syntax.shape import BULLET_MARK, STATUS
from ramet.crdt.format.page.syntax.text import IDEOGRAPH, SPACE

_WORD = re.compile(IDEOGRAPH + rb"|(?:\w+|[\xc2-\xe2\xea-\xf4][\x80-\xbf]+)+")
_CHECKBOX = rb"(?!(?<=: )\[\w)\[[ -~]\]"
"""A letter in brackets after a key, as in `tags: [a]`, is an item of a list."""
_TOKEN = re.compile(
    rb"[^\w\[\x80-\xff]%(space)b|\w++(?![\x80-\xff])%(space)b"  # Most tokens need not meet the slower rest.
    rb"|\[(?:\^|fn:)\w{1,4}\]|(?:%(box)b|%(word)b|.)%(space)b"
    % {b"space": rb"[ \t\r\xfd\xfe]*+", b"box": _CHECKBOX, b"word": _WORD.pattern},
    re.S,
)
_NOTE_START = re.compile(rb"\[(?:\^|fn:)")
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

Labels: TypeAlias = dict[bytes, bytes] | None
"""The notes' new labels by the old, if known. Any other change of a reference is an edit of it."""


class LineSample:
    """The start of a line, without its bullet, status or capitals."""

    __slots__ = ("text", "words")

    def __init__(self, body: bytes) -> None:
        lead = _LEAD.match(body)
        self.text = text = body[lead.end() if lead else 0 : _SAMPLE].lower()
        self.words = set(text.translate(_ONLY_WORDS).split() if text.isascii() else _WORD.findall(text))


def likeness(one: LineSample, other: LineSample, least: float = 0) -> float:
    """From 0 to 1, and exact from `least` up. Above a half, one line is probably an edit of the other."""
    short, long = one.text, other.text
    if len(short) > len(long):
        short, long = long, short
    fewest, most = len(one.words), len(other.words)
    if fewest > most:
        fewest, most = most, fewest
    by_words = 0.0
    if shared := len(one.words & other.words):
        by_words, held = 2 * shared / (fewest + most), 0.7 * shared / fewest
        if held > by_words:
            by_words = held
    # To reach `least` by its bytes, a pair needs this many of them equal at one end.
    size = (by_words + 0.01 < least and int(least * len(short) / 2)) or 1
    if short[:size] != long[:size] and short[-size:] != long[-size:]:
        return by_words
    head, tail = common_ends(short, long)
    by_bytes = 2 * (head + tail) / (len(short) + len(long) or 1)
    is_telling = fewest > 1 or (fewest == 1 and len(short) >= _TELLING_WORD)
    grew = is_telling and long.startswith(b" ", head) and head == len(short)
    return max(by_words, 0.9 * by_bytes, 0.75 * grew) + 0.01 * by_bytes


def hunks_between(old: bytes, new: bytes, labels: Labels = None) -> Hunks:
    """The word-level changes from `old` to `new`, or None if the line was written anew."""
    if old == new:
        return []
    if old.startswith(FOLDED_MARK) or _is_rewritten(old, new):
        return None
    ends = common_ends(old, new)
    hunks: list[int] = []
    done = 0
    changes = _one_word(old, new, *ends) or _changes(old, new, ends, labels)
    for start, stop, new_start, new_stop in _with_whole_values(old, new, changes):
        hunks += start - done, stop - start, new_stop - new_start
        done = stop
    return hunks


def _one_word(old: bytes, new: bytes, head: int, tail: int) -> list[Change]:
    """The change, if one plain word took another's place, as in most saves while someone types."""
    if len(old) > _SAMPLE or old.find(b" ", head, len(old) - tail) >= 0:
        return []
    start, stop = old.rfind(b" ", 0, head) + 1, (old + b" ").find(b" ", len(old) - tail)
    new_stop = stop + len(new) - len(old)
    is_plain = old[start:stop].isalpha() and new[start:new_stop].isalpha()
    return [(start, stop, start, new_stop)] if is_plain else []


def _changes(old: bytes, new: bytes, ends: tuple[int, int], labels: Labels) -> list[Change]:
    changes: list[Change] = []
    left = _MAX_COMPARED
    for stretch in _differing(old, new, (0, len(old), 0, len(new)), ends, _MAX_HALVINGS):
        start, stop, new_start, new_stop = stretch
        if (size := stop - start + new_stop - new_start) <= left:
            left -= size
            changes += _changed_words(old, new, stretch, labels)
        else:
            changes.append(stretch)
    return changes


def _differing(old: bytes, new: bytes, whole: Change, ends: tuple[int, int], halvings: int) -> list[Change]:
    """The stretches that hold all changes. A long one is cut where its middle is the same on both sides.

    `ends` are the `common_ends` of the two sides of `whole`.
    """
    start, stop, new_start, new_stop = whole
    is_long = stop - start + new_stop - new_start > _MAX_COMPARED
    head, tail = _common_words(old[start:stop], *ends)
    start, stop, new_start, new_stop = start + head, stop - tail, new_start + head, new_stop - tail
    if is_long and halvings and stop - start + new_stop - new_start > _MAX_COMPARED // 8:
        i = _word_start(old, (start + stop) // 2)
        near, probe = new_start + i - start, old[i : min(i + _PROBE, stop)]
        found = new.find(probe, near, new_stop), new.rfind(probe, new_start, min(near + _PROBE, new_stop))
        if i > start and len(probe) == _PROBE and max(found) >= 0:
            j = min((at for at in found if at >= 0), key=lambda at: abs(at - near))
            stretches = []
            for half in (start, i, new_start, j), (i, stop, j, new_stop):
                if (olds := old[half[0] : half[1]]) != (news := new[half[2] : half[3]]):
                    stretches += _differing(old, new, half, common_ends(olds, news), halvings - 1)
            return stretches
    return [(start, stop, new_start, new_stop)]


def _changed_words(old: bytes, new: bytes, part: Change, labels: Labels) -> list[Change]:
    start, stop, new_start, new_stop = part
    olds, news = _TOKEN.findall(old, start, stop), _TOKEN.findall(new, new_start, new_stop)
    if olds and news and olds[-1] != news[-1]:
        _free_last_word(olds, news)
        _free_last_word(news, olds)
    # Footnotes may have been renumbered, so a reference goes by its place among the words.
    has_notes = _NOTE_START.search(old, start, stop)
    keys = ([*map(_unnumbered, olds)], [*map(_unnumbered, news)]) if has_notes else (olds, news)
    changed = changes_between(*keys)
    if len(changed) > _MAX_HUNKS:
        changed = [(0, len(olds), 0, len(news))]
    old_at = list(accumulate(map(len, olds), initial=start))
    new_at = list(accumulate(map(len, news), initial=new_start))
    changes = []
    for i, after, j, new_after in changed:
        start, stop, new_start, new_stop = old_at[i], old_at[after], new_at[j], new_at[new_after]
        if i < after and j < new_after:
            # A word that only gained or lost the space after it has not changed.
            if olds[i].rstrip(SPACE) == news[j].rstrip(SPACE):
                same = common_ends(olds[i], news[j])[0]
                start, new_start = start + same, new_start + same
            if old[stop - 1] in SPACE:
                spaces = _common_spaces(old[start:stop], new[new_start:new_stop])
                stop, new_stop = stop - spaces, new_stop - spaces
        changes.append((start, stop, new_start, new_stop))
    if not has_notes:
        return changes
    for i, j in pairs_around(changed, len(olds)):
        if olds[i] != news[j] and (was := NUMBER.search(olds[i])) and (now := NUMBER.search(news[j])):
            if labels is None or labels.get(olds[i]) == news[j]:
                i, j = old_at[i], new_at[j]
                changes.append((i + was.start(), i + was.end(), j + now.start(), j + now.end()))
            else:  # A hunk of only the number would give way in a merge.
                changes.append((old_at[i], old_at[i + 1], new_at[j], new_at[j + 1]))
    return sorted(changes)


def _common_spaces(old: bytes, new: bytes) -> int:
    """How many of the spaces at the end both have."""
    left, right = old[len(old.rstrip(SPACE)) :], new[len(new.rstrip(SPACE)) :]
    return len(left) if left == right else common_ends(left[::-1], right[::-1])[0]


def _unnumbered(token: bytes) -> bytes:
    """With no number at all, a reference would equal the `[^]` that is typed on the way to it."""
    return NUMBER.sub(b"0", token) if token[0] == ord("[") else token


def _with_whole_values(old: bytes, new: bytes, changes: list[Change]) -> list[Change]:
    """Widen each change to all of a date or tuple that it cuts, so that any other change to that overlaps."""
    if len(old) + len(new) < _SAMPLE and not may_have_values(old + b"\n" + new):
        return changes
    result: list[Change] = []
    owed = 0
    limits = [*(each[0] for each in changes[1:]), len(old)]
    for (start, stop, new_start, new_stop), limit in zip(changes, limits, strict=False):
        before = after = 0
        for text, low, high in (old, start, stop), (new, new_start, new_stop):
            for value in values_near(text, low, high, tuples=start < stop):
                before, after = max(before, low - value.start), max(after, value.stop - high)
        gap = start - (result[-1][1] if result else 0)
        if result and (owed or before > gap):
            start, _, new_start, _ = result.pop()
        elif before:
            start, new_start = start - min(before, gap), new_start - min(before, gap)
        grown = min(after, limit - stop)
        owed = after - grown
        result.append((start, stop + grown, new_start, new_stop + grown))
    return result


def _free_last_word(tokens: list[bytes], others: list[bytes]) -> None:
    """Let a line's last word match the same word in the other text, where a space follows it."""
    if tokens[-1] != others[-1] and tokens[-1] + b" " in others:
        at = len(others) - 1 - others[::-1].index(tokens[-1] + b" ")
        others[at : at + 1] = tokens[-1], b" "


def _is_rewritten(old: bytes, new: bytes) -> bool:
    others = set(new[: _SAMPLE // 2].split())
    for word in old[: _SAMPLE // 2].split():  # A quick test, which most edits pass.
        if word in others and word.isalpha() and word.islower():
            return False
    was, now = LineSample(old), LineSample(new)
    return len(was.words) > 1 and was.words.isdisjoint(now.words) and likeness(was, now, 0.5) < 0.5


def _common_words(old: bytes, head: int, tail: int) -> tuple[int, int]:
    """The sizes of the equal ends, each cut back by two spaces so as not to part a word or a "[ ]"."""
    for _ in 1, 2:
        if head:
            head = _word_start(old, head - 1)
        if tail:
            limit = len(old) - tail + _MAX_WORD
            end = old.find(b" ", -tail, limit) + 1 or _character_start(old, min(limit, len(old)))
            tail = len(old) - end
    return head, tail


def _word_start(text: bytes, at: int) -> int:
    limit = at - _MAX_WORD if at > _MAX_WORD else 0
    return text.rfind(b" ", limit, at) + 1 or _character_start(text, limit)


def _character_start(text: bytes, at: int) -> int:
    while 0 < at < len(text) and text[at] & 0xC0 == 0x80:
        at -= 1
    return at
