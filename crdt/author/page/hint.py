"""The row numbers that let a peer patch its file without building the page."""

from ramet.crdt.format.page.ops.patch import MOST_PLACES, ROW_SIZE, hinted_runs
from ramet.crdt.format.page.ops.payload import DELETE, EDIT, FLOW, INSERT, SET, STYLE, SYNTAX, Payload
from ramet.crdt.format.page.page import Page
from ramet.crdt.rga import HEAD

_PATCHABLE = INSERT, EDIT, DELETE, STYLE, SET, FLOW, SYNTAX


def rows_of(page: Page, payload: Payload) -> bytes | None:
    """The hint for an op just made on `page`, if it only inserts, edits and deletes, in few places."""
    steps = payload[1:]
    if any(step[0] not in _PATCHABLE for step in steps):
        return None
    runs = [run for step in steps for run in hinted_runs(step)]
    if len(runs) > MOST_PLACES:
        return None
    named = []
    for run in runs:
        if not (versions := page.lines.resolve(run, range(0)) if run else [HEAD]):
            return None
        named.append(page.lines.line_of(versions[0]))
    slots, rows, row = page.view.slots, {HEAD: 0}, 0
    try:
        # Lines mostly stand in the order of their numbers, so this reads a long page about once.
        for line in sorted(set(named) - {HEAD}):
            row = rows[line] = _index_from(slots, line, row) + 1
    except ValueError:
        return None
    return b"".join([rows[line].to_bytes(ROW_SIZE) for line in named])


def _index_from(slots: list[int], line: int, start: int) -> int:
    try:
        return slots.index(line, start)
    except ValueError:
        return slots.index(line, 0, start)
