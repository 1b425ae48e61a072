"""Which lines of code or data a save kept, edited and added."""

from ramet.crdt.author.page.align import Pairs, align, common_ends, gaps, longest_rising
from ramet.crdt.format.notes.content import Syntax
from ramet.crdt.format.notes.text.lines import THIS_SAVE, Lines, all_new, is_tracked, lines_of, runs_of, split
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.merge import Outcome
from ramet.crdt.format.notes.versions.text_merge import merge_texts

_MAX_RUNS = 4096
_MAX_COMPARED = 100
_SAMPLE_SIZE = 80


def lines_shown(log: FileLog, outcome: Outcome, text: bytes | None) -> Lines | None:
    """The lines that a save builds on. None makes all of its lines new, so it overlaps any other save."""
    # An absorbed version may know a line by another id. Saves on each would then delete each other's.
    absorbed = set(outcome.heads) - {save.dot for save in outcome.members}
    if text is None or any(is_tracked(log.saves[dot]) for dot in absorbed):
        return None
    if len(outcome.members) > 1 and is_tracked(outcome.members[0]):
        return merge_texts(log, outcome.members).lines
    return lines_of(outcome.members[0], text) if len(outcome.members) == 1 else None


def detail_of(old: Lines | None, data: bytes, syntax: Syntax) -> bytes | None:
    """None if the text has too many lines to merge."""
    if (texts := split(data)) is None:
        return None
    runs = list(runs_of(traced(old, texts, THIS_SAVE))) if old else []
    if not 0 < len(runs) <= _MAX_RUNS:
        runs = list(runs_of(all_new(texts, THIS_SAVE)))
    return b"".join((bytes([syntax]), *runs))


def traced(old: Lines, texts: list[bytes], stamp: int) -> Lines:
    """`texts` as the version `stamp`, whose lines keep the ids that they had in `old`."""
    new = all_new(texts, stamp)
    head, tail = common_ends(old.texts[1:], texts[1:])
    before, after = range(head + 1, len(old.texts) - tail), range(head + 1, len(texts) - tail)
    new.ids[: after.start], new.ids[after.stop :] = old.ids[: before.start], old.ids[before.stop :]
    new.written[: after.start] = old.written[: before.start]
    new.written[after.stop :] = old.written[before.stop :]
    if texts[0] != old.texts[0]:
        new.written[0] = stamp
    middle = _align_writing(old.texts[before.start : before.stop], texts[after.start : after.stop])
    kept = [(i + before.start, j + after.start) for i, j in middle]
    for i, j in kept:
        new.ids[j], new.written[j] = old.ids[i], old.written[i] if old.texts[i] == texts[j] else stamp
    for gone, added in gaps(kept, before, after):
        for i, j in _edits(old.texts, gone, texts, added):
            new.ids[j] = old.ids[i]
    return new


def _align_writing(old: list[bytes], new: list[bytes]) -> Pairs:
    """Blank lines are matched last, or one that moved could make the lines that it passed seem new."""
    olds, news = ([at for at, line in enumerate(side) if line.strip()] for side in (old, new))
    pairs = [(olds[i], news[j]) for i, j in align([old[at] for at in olds], [new[at] for at in news])]
    whole = range(len(old)), range(len(new))
    pairs += [pair for left, right in gaps(pairs, *whole) for pair in _sure_edits(old, left, new, right)]
    for left, right in list(gaps(sorted(pairs), *whole)):
        inner = align(old[left.start : left.stop], new[right.start : right.stop])
        pairs += ((left.start + i, right.start + j) for i, j in inner)
    return sorted(pairs)


def _sure_edits(old: list[bytes], gone: range, new: list[bytes], added: range) -> Pairs:
    """Lines of writing that are most like each other, and share at least half of the old text."""
    if len(gone) * len(added) > _MAX_COMPARED:
        return []
    shared = {(i, j): _shared(old[i], new[j]) for i in gone for j in added}
    return longest_rising(
        [
            (i, j)
            for (i, j), size in shared.items()
            if 2 * size >= len(old[i].strip()[:_SAMPLE_SIZE]) > 0
            and all(size > other for pair, other in shared.items() if (pair[0] == i) != (pair[1] == j))
        ]
    )


def _shared(old: bytes, new: bytes) -> int:
    return sum(common_ends(old.strip()[:_SAMPLE_SIZE], new.strip()[:_SAMPLE_SIZE]))


def _edits(old: list[bytes], gone: range, new: list[bytes], added: range) -> Pairs:
    """Which lines replace which. All on the shorter side are paired, so two rewordings always overlap."""
    length, spare = min(len(gone), len(added)), abs(len(gone) - len(added))

    def paired(skip_at: int) -> Pairs:
        """With the spare lines of the longer side left out, from this index on."""
        shifted = [index + spare * (index >= skip_at) for index in range(length)]
        if len(gone) > len(added):
            return [(gone[i], j) for i, j in zip(shifted, added, strict=True)]
        return [(i, added[j]) for i, j in zip(gone, shifted, strict=True)]

    def likeness(pairs: Pairs) -> int:
        return sum(_shared(old[i], new[j]) for i, j in pairs)

    if not spare or length * length > _MAX_COMPARED:
        return paired(length)
    return max(map(paired, range(length, -1, -1)), key=likeness)
