"""Which concurrent versions of code or data make one text."""

from typing import NamedTuple

from ramet.crdt.format.notes.ops import BLANK, FOLDED, Save
from ramet.crdt.format.notes.text.lines import Lines, is_tracked, lines_of, stamp_of
from ramet.crdt.format.notes.versions.file_log import FileLog


class MergedText(NamedTuple):
    members: list[Save]
    lines: Lines | None


def may_merge(save: Save) -> bool:
    return is_tracked(save) and not save.flags & (BLANK | FOLDED)


def merge_texts(log: FileLog, saves: list[Save]) -> MergedText:
    """The first of `saves`, with each later one that does not overlap what is merged so far."""
    merged = log.remembered(("text", *(save.dot for save in saves)), lambda: _merged(log, saves))
    return log.remembered(("text", *(save.dot for save in merged.members)), lambda: merged)


def _merged(log: FileLog, saves: list[Save]) -> MergedText:
    from ramet.crdt.format.notes.text.merge import Side, merge  # It loads the reader of each syntax.

    first, *others = saves
    if (lines := lines_of(first, first.data)) is None:
        return MergedText([first], None)
    members, our_past = [first], log.ancestry([first.dot])

    def side(lines: Lines, past: dict[bytes, Save]) -> Side:
        return Side(lines, {stamp_of(past[dot]): dot for dot in sorted(past, reverse=True)})

    ours, syntax = side(lines, our_past), (first.detail or b"")[:1]
    for other in others:
        if (other.detail or b"")[:1] != syntax or (lines := lines_of(other, other.data)) is None:
            continue
        their_past = log.ancestry([other.dot])
        if merged := merge(ours, side(lines, their_past), syntax[0]):
            ours = merged
            members.append(other)
            our_past |= their_past
    return MergedText(members, ours.lines)
