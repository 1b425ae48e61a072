"""Merges the content of rows apart from their layout, so that words may have changed rows on one side."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.render.splice import (
    ENDLESS,
    Side,
    Spans,
    adds_nothing,
    compose,
    kept_by_relabelling,
    splice,
)
from ramet.crdt.format.page.syntax.layout import Laid, laid_out
from ramet.crdt.format.page.syntax.text import body_of
from ramet.crdt.format.page.syntax.words import whole_words

_HARD_BREAKS = b"  ", b"\\"
_STARTS_BLOCK = re.compile(rb"(?:[-+]|\*+|#{1,6}|1[.)]) |>|```|~~~|(?:=+|-+) $")


@dataclass(eq=False)
class Piece:
    """Some rows as one run of content, in which a space ends each row."""

    content: bytes
    lead: bytes
    """The first row's indentation and quote marks."""
    marks: dict[int, bytes]
    """As in `Laid`. A line break is the mark of a space: LF, and the next row's lead."""
    origins: dict[int, Spans]
    """The versions that it comes from, and what it kept of their content."""
    heads: list[int] = field(default_factory=list)
    laid_by: int = -1
    """The index of the newest op that changed its layout."""
    insists: bool = False
    """True if an op wrote it again unchanged, so that it would outlive a delete."""
    one_wins: bool = False
    """True if it is a value that cannot stand beside another."""
    columns: Change | None = None
    """The newest op that added columns when it wrote the piece."""
    is_merge: bool = False
    is_kept: bool = False
    """True if it outlived a delete."""
    rivals: tuple[tuple[list[bytes], list[bytes]], ...] = ()
    """Some of its rows, each time with another wording of them that did not merge."""
    lost: tuple[bytes, ...] = ()

    @classmethod
    def of_row(cls, indent: bytes, body: bytes, head: int, relabelled: bytes | None) -> "Piece":
        content, lead, marks = laid_out(relabelled or body)
        written = laid_out(body).content if relabelled else content
        kept = [(0, 0, len(written) + 1)]
        if relabelled:
            kept = compose(kept, kept_by_relabelling(written, content)) or []
        return cls(content + b" ", indent + lead, marks, {head: kept}, [head])

    def rows(self) -> list[bytes]:
        end = len(self.content) - 1
        rows, start, lead, marks = [], 0, self.lead, dict[int, bytes]()
        for offset, mark in [*sorted(each for each in self.marks.items() if each[0] < end), (end, b"\n")]:
            if not mark.startswith(b"\n"):
                marks[offset - start] = mark
                continue
            content = self.content[start:offset]
            row = Laid(content, lead, marks).row()
            # Padding that a merge left in mid cell would change its words. A number or bullet stays.
            if laid_out(body_of(row)).content != content:
                marks = {at: each for at, each in marks.items() if each.isdigit() or each in (b"*", b"+")}
                row = Laid(content, lead, marks).row()
            rows.append(row)
            start, lead, marks = offset + 1, mark[1:], {}
        return rows if self.content else []


def in_sequence(pieces: list[Piece]) -> Piece:
    """One piece with the rows of all. A version that several come from is traced to the first."""
    parts, marks, origins, size = [], dict[int, bytes](), dict[int, Spans](), 0
    for piece in pieces:
        if size and piece.content:
            marks[size - 1] = b"\n" + piece.lead
        marks.update((size + offset, mark) for offset, mark in piece.marks.items())
        for version, spans in piece.origins.items():
            origins.setdefault(version, [(old, size + new, length) for old, new, length in spans])
        parts.append(piece.content)
        size += len(piece.content)
    lead = next((piece.lead for piece in pieces if piece.content), b"")
    return _with_history(Piece(b"".join(parts), lead, marks, origins), pieces)


def merged(one: Piece, other: Piece, roots: list[int], prefer: int | None = None) -> Piece | None:
    """Both pieces' changes to the versions `roots`, in the layout of `one`.

    Where they overlap, the side `prefer` holds. Without that, the result is None.
    """
    pieces = one, other
    first_cells = _first_cells(one.columns, other.columns)
    if one.content == other.content and first_cells is None:
        return _with_history(replace(one, origins=other.origins | one.origins), [one, other], is_merge=True)
    roots = _in_order(one, other, roots)
    windows = [_window(piece, roots) for piece in pieces]
    before = [piece.content[: window.start] for piece, window in zip(pieces, windows, strict=True)]
    after = [piece.content[window.stop :] for piece, window in zip(pieces, windows, strict=True)]
    sides = _sides(pieces, windows, roots)
    if all(before) or all(after) or sides is None or (middle := _spliced(sides, first_cells, prefer)) is None:
        return None
    text, spans, lost = middle
    start = len(b"".join(before))
    content = b"".join([*before, text, *after])
    content += b" " if content[-1:] not in b" " else b""
    # `splice` checks its own words, but not those at the edges of the windows, or beside a deleted row.
    if not {*whole_words(one.content), *whole_words(other.content)}.issuperset(whole_words(content)):
        return None
    onward = [
        [
            (0, 0, window.start),
            *(
                (window.start + old, start + new, size)
                for old, new, length in kept
                if (size := min(length, len(window) - old)) > 0
            ),
            (window.stop, start + len(text), len(tail)),
        ]
        for window, kept, tail in zip(windows, spans, after, strict=True)
    ]
    origins = {
        version: compose(kept, moved) or []
        for piece, moved in zip(pieces[::-1], onward[::-1], strict=True)
        for version, kept in piece.origins.items()
    }
    # Bytes that only `other` has bring their own layout, and a hard line break stays. So does a new bullet's.
    own = bytearray(len(content))
    for _, new, size in onward[0]:
        own[new : new + size] = b"\1" * size
    marks = {
        at: mark
        for at, mark in _moved_marks(other, onward[1], content).items()
        if not own[at] or content.endswith(_HARD_BREAKS, 0, at)
    }
    for at, mark in _block_starts(other, onward[1]):
        if at and not own[at] and content[at - 1] == ord(" "):
            marks[at - 1] = mark
    if after[1] and windows[1].stop - 1 in other.marks:
        marks[start + len(text) - 1] = other.marks[windows[1].stop - 1]
    marks |= _moved_marks(one, onward[0], content)
    result = Piece(content, other.lead if before[1] or not one.content else one.lead, marks, origins)
    result = _with_history(result, [one, other], is_merge=True)
    result.lost += tuple(map(body_of, pieces[lost].rows())) if lost is not None else ()
    return result


def beside(one: Piece, other: Piece) -> Piece:
    """`one`, with all of `other` as a rival wording."""
    result = _with_history(replace(one, origins=one.origins.copy()), [one, other], is_merge=True)
    result.rivals += ((one.rows(), other.rows()),) if other.content else ()
    return result


def with_rows_at(piece: Piece, offset: int, rows: Piece) -> Piece:
    """The piece with more rows after the space that is before `offset`."""
    size = len(rows.content)
    breaks = (mark for at, mark in sorted(piece.marks.items()) if at >= offset - 1 and mark.startswith(b"\n"))
    marks = {at + size * (at >= offset): mark for at, mark in piece.marks.items()}
    marks |= {offset + at: mark for at, mark in rows.marks.items()}
    marks |= {offset - 1: b"\n" + rows.lead, offset + size - 1: next(breaks, b"\n" + rows.lead)}
    moved = [(0, 0, offset), (offset, offset + size, ENDLESS)]
    origins = {version: compose(kept, moved) or [] for version, kept in piece.origins.items()}
    content = piece.content[:offset] + rows.content + piece.content[offset:]
    return _with_history(Piece(content, piece.lead, marks, origins), [piece, rows], is_merge=True)


def _first_cells(one: Change | None, other: Change | None) -> int | None:
    """If two ops added different columns, which side has the earlier op."""
    if not (one and other and one.concurrent(other)):
        return None
    are_same = one.columns == other.columns and not any(key.endswith(":") for key in one.columns)
    return None if are_same else int(other.index < one.index)


def _with_history(result: Piece, pieces: list[Piece], is_merge: bool = False) -> Piece:
    result.heads = [head for piece in pieces for head in piece.heads]
    result.laid_by = max(piece.laid_by for piece in pieces)
    result.insists = any(piece.insists for piece in pieces)
    result.one_wins = any(piece.one_wins for piece in pieces)
    result.columns = max(
        filter(None, (piece.columns for piece in pieces)), key=lambda op: op.index, default=None
    )
    result.is_merge = is_merge or any(piece.is_merge for piece in pieces)
    result.is_kept = any(piece.is_kept for piece in pieces)
    result.rivals = tuple(each for piece in pieces for each in piece.rivals)
    result.lost = tuple(text for piece in pieces for text in piece.lost)
    return result


def _extent(spans: Spans) -> range:
    return range(spans[0][1], spans[-1][1] + spans[-1][2]) if spans else range(0)


def _in_order(one: Piece, other: Piece, roots: list[int]) -> list[int]:
    """The roots as they stood, less those that are another wording of one that comes earlier in `roots`."""
    chosen: list[tuple[int, range, range]] = []
    for root in roots:
        own, theirs = _extent(one.origins[root]), _extent(other.origins[root])
        if not any(_cross(own, first) or _cross(theirs, second) for _, first, second in chosen):
            later = (
                at
                for at, (_, first, second) in enumerate(chosen)
                if (own and first and first.start > own.start)
                or (theirs and second and second.start > theirs.start)
            )
            chosen.insert(next(later, len(chosen)), (root, own, theirs))
    return [root for root, _, _ in chosen]


def _cross(one: range, other: range) -> bool:
    return max(one.start, other.start) < min(one.stop, other.stop)


def _window(piece: Piece, roots: list[int]) -> range:
    """The part of the piece that stands for the roots. What lies outside comes from other rows."""
    shared = [extent for root in roots if (extent := _extent(piece.origins[root]))]
    if not shared:
        return range(len(piece.content))
    first, last = min(each.start for each in shared), max(each.stop for each in shared)
    others = [extent for spans in piece.origins.values() if (extent := _extent(spans))]
    return range(
        max((each.stop for each in others if each.stop <= first), default=0),
        min((each.start for each in others if each.start >= last), default=len(piece.content)),
    )


def _sides(pieces: tuple[Piece, Piece], windows: list[range], roots: list[int]) -> list[Side] | None:
    """Both windows as edits of the roots, laid end to end. None if one has them in another order."""
    spans: list[Spans] = [[], []]
    size = 0
    for root in roots:
        for piece, window, kept in zip(pieces, windows, spans, strict=True):
            kept += [(size + old, new - window.start, length) for old, new, length in piece.origins[root]]
        size = max([size, *(kept[-1][0] + kept[-1][2] for kept in spans if kept)])
    for window, kept in zip(windows, spans, strict=True):
        kept.append((size, len(window), ENDLESS))
        if any(a[0] + a[2] > b[0] or a[1] + a[2] > b[1] for a, b in pairwise(kept)):
            return None
    return [
        Side(piece.content[window.start : window.stop], kept)
        for piece, window, kept in zip(pieces, windows, spans, strict=True)
    ]


def _spliced(
    sides: list[Side], first_cells: int | None, prefer: int | None
) -> tuple[bytes, tuple[Spans, Spans], int | None] | None:
    """As `splice`, but a side that kept nothing holds only over one that `adds_nothing`."""
    for number, side in enumerate(sides):
        if len(side.spans) == 1 and adds_nothing(sides[1 - number]):
            whole = [(0, 0, len(side.text))]
            return side.text, ([], whole) if number else (whole, []), None
    return (
        splice(sides[0], sides[1], True, first_cells, prefer)
        if all(len(side.spans) > 1 for side in sides)
        else None
    )


def _moved_marks(piece: Piece, spans: Spans, content: bytes) -> dict[int, bytes]:
    """Each mark goes with its byte. A line break whose space is gone takes the space before that place.

    It goes if it would make a bullet or a heading of a word that was none.
    """
    marks: dict[int, bytes] = {}
    at = end = 0
    for offset, mark in sorted(piece.marks.items()):
        while at < len(spans) and spans[at][0] + spans[at][2] <= offset:
            end = spans[at][1] + spans[at][2] if spans[at][2] else end
            at += 1
        if at < len(spans) and spans[at][0] <= offset:
            place = spans[at][1] + offset - spans[at][0]
        else:
            place = content.rfind(b" ", 0, end) if mark.startswith(b"\n") else -1
        is_kept = 0 <= place < len(content) and content[place] == piece.content[offset]
        if is_kept and _parts_blocks(content, place, mark) <= _parts_blocks(piece.content, offset, mark):
            marks.setdefault(place, mark)
    return marks


def _block_starts(piece: Piece, spans: Spans) -> Iterator[tuple[int, bytes]]:
    """For each row that starts with a bullet or the like: where that went, and the break before the row."""
    breaks = [(-1, b"\n" + piece.lead), *sorted(piece.marks.items())]
    starts = {at + 1: mark for at, mark in breaks if _parts_blocks(piece.content, at, mark)}
    for old, new, _ in compose([(at, at, 1) for at in starts], spans) or ():
        yield new, starts[old]


def _parts_blocks(content: bytes, at: int, mark: bytes) -> bool:
    return mark.startswith(b"\n") and _STARTS_BLOCK.match(content, at + 1) is not None
