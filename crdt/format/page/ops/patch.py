"""Takes a file from one version to the next without its page, whose cost grows with its history.

An op names lines by the ops that wrote them. Its author adds which rows of the file those were. That is only
a hint, and can be wrong: the caller checks the result against the version's hash.
"""

from typing import cast

from ramet.crdt.format.page.ops.payload import (
    DELETE,
    EDIT,
    INDENT,
    INSERT,
    MOVE,
    OWN_TAG,
    STYLE,
    Payload,
    Refs,
    Step,
    parse,
)
from ramet.crdt.format.page.syntax.text import Style, indent_of, join, split

ROW_SIZE = 3
MOST_PLACES = 20_000
_MOST_PASSES = 16
"""How often the steps may go over the text. Otherwise a few Indents could double it again and again."""


def patched(text: bytes, payload: Payload, hint: bytes) -> bytes | None:
    """Apply an op to the bytes of its parent version. None if the hint does not fit them."""
    op = parse(payload)
    if op is None or op.has_folded or len(hint) > ROW_SIZE * MOST_PLACES:
        return None
    texts = cast("list[bytes]", op.texts)
    rows, style = split(text)
    numbers = [int.from_bytes(hint[at : at + ROW_SIZE]) for at in range(0, len(hint), ROW_SIZE)]
    runs = list(map(hinted_runs, op.steps))
    if len(numbers) != sum(map(len, runs)) or max(numbers, default=0) > len(rows):
        return None
    rows.insert(0, b"")  # The top, so that rows count from 1.
    places, used, budget = iter(numbers), 0, _MOST_PASSES * len(text) + 4096
    gone: list[range] = []
    # What comes after a row: new texts, or rows that a later step may still indent.
    added: dict[int, list[list[bytes] | range]] = {}
    for step, named in zip(op.steps, runs, strict=True):
        spans = [range(row, row + run[2] if run else row) for run, row in zip(named, places, strict=False)]
        if (kind := step[0]) == INSERT:
            added.setdefault(spans[0].start, []).append(texts[used : used + step[2]])
            used += step[2]
        elif kind == EDIT:
            budget -= len(row := rows[spans[0].start])
            rows[spans[0].start] = indent_of(row) + texts[used]
            used += 1
        elif kind == DELETE:
            gone += spans
        elif kind == MOVE:
            added.setdefault(spans.pop().start, []).extend(spans)
            gone += spans
        elif kind == INDENT:
            parent = texts[step[2][1]] if step[2][:1] == [OWN_TAG] else rows[spans[-1].start]
            budget = _indent(rows, spans[:-1], indent_of(parent) + step[3], budget - len(parent))
        elif kind == STYLE:
            style = style._replace(**{Style._fields[step[1]]: step[2]})
        if budget < 0:
            return None
    new = _rearranged(rows, gone, added)
    return None if new is None else join(new, style)


def hinted_runs(step: Step) -> list[Refs]:
    """Each run of lines that a step changes, and then its anchor or parent, which is empty at the top."""
    if step[0] in (INSERT, EDIT):
        return [step[1][:3]]
    if step[0] in (DELETE, MOVE, INDENT):
        return [*(step[1][at : at + 3] for at in range(0, len(step[1]), 3)), *step[2:3]]
    return []


def _indent(rows: list[bytes], spans: list[range], new: bytes, budget: int) -> int:
    """Returns what is left of the budget, and stops if that is negative."""
    old = indent_of(rows[first := spans[0].start])
    for span in spans:
        for at, row in enumerate(rows[span.start : span.stop], span.start):
            if (budget := budget - len(row) - len(new) - 1) < 0:
                return budget
            if (row or at == first) and row.startswith(old):
                rows[at] = new + row[len(old) :]
    return budget


def _rearranged(
    rows: list[bytes], gone: list[range], added: dict[int, list[list[bytes] | range]]
) -> list[bytes] | None:
    """None if a row goes twice."""
    new, at = [], 1
    cuts = [(row + 1, row + 1) for row in added] + [(span.start, span.stop) for span in gone]
    for start, stop in sorted(cuts):
        new += rows[at:start]
        if start == stop:
            for piece in added[start - 1]:
                new += rows[piece.start : piece.stop] if isinstance(piece, range) else piece
        elif start < at:
            return None
        at = max(at, stop)
    return new + rows[at:]
