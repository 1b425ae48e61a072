"""Merges two versions of a text by line, or finds that they overlap. It knows no syntax."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ramet.crdt.clock import Dot
from ramet.crdt.format.notes.text.lines import MAX_LINES, ROW_BITS, Lines
from ramet.crdt.format.notes.text.syntax import outline_of
from ramet.crdt.format.notes.text.syntax.outline import Outline
from ramet.crdt.format.notes.text.time_stamps import later_stamp

_Line: TypeAlias = tuple[bytes, int, int]
"""A text, an id and who wrote it."""


class Side(NamedTuple):
    lines: Lines
    seen: dict[int, Dot]
    """The versions that it builds on, by stamp."""


class _OverlapError(Exception):
    pass


def merge(ours: Side, theirs: Side, syntax: int, is_bounded: bool = True) -> Side | None:
    """None if the changes overlap, or if their sum might not mean what both authors meant.

    If it `is_bounded`, also None for a text that is too much to read without holding up the daemon.
    """
    if ours.lines.ids[0] != theirs.lines.ids[0]:  # The two did not start from one text.
        return None
    seen = ours.seen | theirs.seen
    try:
        lines = _merged(ours, theirs, seen)
    except _OverlapError:
        return None
    if ours.lines.texts == theirs.lines.texts != lines.texts or (
        is_bounded and len(lines.texts) > MAX_LINES + 2
    ):
        return None
    if not any(lines.texts[1:]):  # Each deleted what the other kept.
        return None
    is_new = lines.texts not in (ours.lines.texts, theirs.lines.texts)
    if is_new and not _is_sound(lines, ours.lines, theirs.lines, syntax, is_bounded):
        return None
    return Side(lines, seen)


def _merged(ours: Side, theirs: Side, seen: dict[int, Dot]) -> Lines:
    our_rows, their_rows = (
        dict(zip(side.lines.ids, range(len(side.lines.ids)), strict=True)) for side in (ours, theirs)
    )
    our_runs, their_runs = _added(ours, their_rows, theirs.seen), _added(theirs, our_rows, ours.seen)
    their_texts, _, their_written = theirs.lines
    last_id = next(filter(their_rows.__contains__, reversed(ours.lines.ids)))
    merged: list[_Line] = []
    for line in zip(*ours.lines, strict=True):
        text, line_id, written = line
        if (row := their_rows.get(line_id)) is None:
            continue
        ours_here, theirs_here = our_runs.get(line_id), their_runs.get(line_id)
        if written == their_written[row] and text == their_texts[row]:
            merged.append(line)
        else:
            merged.append(_newer(line, (their_texts[row], line_id, their_written[row]), ours, theirs))
        if ours_here and theirs_here:
            run = _both(ours_here, theirs_here, seen.get)
            if len(run) == len(ours_here) + len(theirs_here):
                if written not in theirs.seen and their_written[row] not in ours.seen:
                    raise _OverlapError  # Each may have replaced this line with several.
                if line_id == last_id and merged[-1][0]:
                    # A final newline is an empty last line, and must not become a blank between the runs.
                    ends = [side[-1] for side in (ours_here, theirs_here) if not side[-1][0]]
                    run = [each for each in run if each not in ends] + sorted(ends)[:1]
            merged += run
        else:
            merged += ours_here or theirs_here or ()
    texts, ids, writers = zip(*merged, strict=True)
    return Lines(list(texts), list(ids), list(writers))


def _added(side: Side, shared: dict[int, int], seen_by_other: dict[int, Dot]) -> dict[int, list[_Line]]:
    """The lines that the other side has never had, by the shared line above them."""
    runs: dict[int, list[_Line]] = {}
    ids, above, deleted_above, is_inside_a_delete = side.lines.ids, 0, False, False
    for row in [row for row, line_id in enumerate(ids) if line_id not in shared]:
        if ids[row - 1] in shared:
            above, deleted_above, is_inside_a_delete = ids[row - 1], False, False
        line = side.lines.texts[row], ids[row], side.lines.written[row]
        if ids[row] >> ROW_BITS not in seen_by_other:
            runs.setdefault(above, []).append(line)
            is_inside_a_delete = deleted_above
        elif is_inside_a_delete or line[2] not in seen_by_other:  # The other deleted what this side changed.
            raise _OverlapError
        else:
            deleted_above = True
    return runs


def _newer(ours: _Line, theirs: _Line, our_side: Side, their_side: Side) -> _Line:
    we_wrote, they_wrote = ours[2] not in their_side.seen, theirs[2] not in our_side.seen
    if we_wrote != they_wrote:
        return ours if we_wrote else theirs
    if ours[0] == theirs[0]:
        return min(ours, theirs)
    if (later := later_stamp(ours[0], theirs[0])) is None:
        raise _OverlapError
    return ours if later == ours[0] else theirs


def _both(ours: list[_Line], theirs: list[_Line], dot_of: Callable[[int], Dot | None]) -> list[_Line]:
    """Two runs that were added at one place. The result does not depend on which is ours."""
    short, long = sorted((ours, theirs), key=len)
    for start in (0, len(long) - len(short)):
        end = start + len(short)
        if all(one[0] == other[0] for one, other in zip(short, long[start:end], strict=True)):
            # A line that both added keeps the lower id, so that no two merges each drop the other's.
            return [*long[:start], *map(min, short, long[start:end]), *long[end:]]

    def rank(run: list[_Line]) -> tuple[bool, int, bool, bool, Dot, int]:
        """A run that goes on with the block above comes before one that starts a block."""
        first = next((text for text, _, _ in run if text.strip()), b"")
        start, line_id = first.lstrip(), run[0][1]
        added = dot_of(line_id >> ROW_BITS) or b""
        return not first, len(start) - len(first), start[:1] == b"[", start[:2] != b"- ", added, line_id

    return ours + theirs if rank(ours) < rank(theirs) else theirs + ours


def _is_sound(merged: Lines, ours: Lines, theirs: Lines, syntax: int, is_bounded: bool) -> bool:
    """Whether the merge has no oddity of its own, and each line has an owner that an author gave it."""
    outlines = []
    for lines in (merged, ours, theirs):
        if (outline := outline_of(lines.texts[1:], syntax, is_bounded)) is None:
            return False
        outlines.append(outline)
    if outlines[0].oddities - (outlines[1].oddities | outlines[2].oddities):
        return False
    if any(outlines[1].columns.get(name, place) != place for name, place in outlines[2].columns.items()):
        return False  # One side's rows would stand under the wrong names.
    now, by_us, by_them = map(_owners, (merged, ours, theirs), outlines)
    if not (changed := now.items() - by_us.items() - by_them.items()):
        return True
    # Equal lines, such as closing braces, may have been told apart wrongly. So an equal owner will do.
    texts = {
        line_id: text for lines in (theirs, ours, merged) for text, line_id, _ in zip(*lines, strict=True)
    }
    return all(
        not texts[line_id].strip(b" \t\r)]},;")
        or any(texts[owners[line_id]] == texts[owner] for owners in (by_us, by_them) if line_id in owners)
        for line_id, owner in changed
    )


def _owners(lines: Lines, outline: Outline) -> dict[int, int]:
    ids = [*lines.ids[1:], lines.ids[0]]  # So that row -1, for no owner, has an id too.
    return dict(zip(ids, map(ids.__getitem__, outline.owners), strict=False))
