"""Takes a file from one version to the next without its page, whose cost grows with its history.

An op names lines by the ops that wrote them. Its author adds which rows of the file those were. That is only
a hint, and can be wrong: the caller checks the result against the version's hash.
"""

from typing import cast

from ramet.crdt.format.page.ops.payload import DELETE, EDIT, INSERT, STYLE, Payload, Refs, Step, parse
from ramet.crdt.format.page.syntax.text import Style, indent_of, join, split

ROW_SIZE = 3
MOST_PLACES = 500


def patched(text: bytes, payload: Payload, hint: bytes) -> bytes | None:
    """Apply an op to the bytes of its parent version. None if the hint does not fit them."""
    op = parse(payload)
    if op is None or op.has_folded:
        return None
    texts = cast("list[bytes]", op.texts)
    rows, style = split(text)
    numbers = [int.from_bytes(hint[at : at + ROW_SIZE]) for at in range(0, len(hint), ROW_SIZE)]
    places = [(step, run) for step in op.steps for run in hinted_runs(step)]
    if not len(numbers) == len(places) <= MOST_PLACES or max(numbers, default=0) > len(rows):
        return None
    changes, used = [], 0
    for (step, run), row in zip(places, numbers, strict=True):
        if step[0] == INSERT:
            changes.append((row, row, texts[used : used + step[2]]))
        elif not row:
            return None
        elif step[0] == EDIT:
            changes.append((row - 1, row, [indent_of(rows[row - 1]) + texts[used]]))
        else:
            changes.append((row - 1, row - 1 + run[2], []))
        used += len(changes[-1][2])
    for start, stop, new in sorted(changes, reverse=True):
        rows[start:stop] = new
    restyled = {Style._fields[step[1]]: step[2] for step in op.steps if step[0] == STYLE}
    return join(rows, style._replace(**restyled))


def hinted_runs(step: Step) -> list[Refs]:
    """An insert's anchor, which is empty at the top; an edit's line; or each run that a delete names."""
    if step[0] == DELETE:
        return [step[1][at : at + 3] for at in range(0, len(step[1]), 3)]
    return [step[1][:3]] if step[0] in (INSERT, EDIT) else []
