"""The row numbers that let a peer patch its file without building the page."""

from ramet.crdt.format.page.ops.patch import ROW_SIZE, hinted_runs
from ramet.crdt.format.page.ops.payload import DELETE, EDIT, FLOW, INSERT, SET, STYLE, SYNTAX, Payload
from ramet.crdt.format.page.page import Page

_MOST_ROWS = 32
_PATCHABLE = INSERT, EDIT, DELETE, STYLE, SET, FLOW, SYNTAX


def rows_of(page: Page, payload: Payload) -> bytes | None:
    """The hint for an op just made on `page`, if it only inserts, edits and deletes, in few places."""
    steps = payload[1:]
    if any(step[0] not in _PATCHABLE for step in steps):
        return None
    runs = [run for step in steps for run in hinted_runs(step)]
    if len(runs) > _MOST_ROWS:
        return None
    lines, slots, hint = page.lines, page.view.slots, b""
    for run in runs:
        row = 0
        if run:
            versions = lines.resolve(run, range(0))
            if not versions or (line := lines.line_of(versions[0])) not in slots:
                return None
            row = slots.index(line) + 1
        hint += row.to_bytes(ROW_SIZE)
    return hint
