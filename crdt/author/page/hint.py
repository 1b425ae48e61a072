"""The row numbers that let a peer patch its file without building the page."""

from itertools import compress, count, islice

from ramet.crdt.format.page.ops.patch import MOST_PLACES, ROW_SIZE, hinted_runs
from ramet.crdt.format.page.ops.payload import EDIT, INSERT, MOVE, OWN_TAG, RIVAL, Payload, Refs
from ramet.crdt.format.page.page import Page
from ramet.crdt.rga import HEAD


def rows_of(page: Page, payload: Payload) -> bytes | None:
    """The hint for an op just made on `page`, or None if a peer must build the page."""
    steps = payload[1:]
    runs = list(map(hinted_runs, steps))
    if sum(map(len, runs)) > MOST_PLACES or any(step[0] == RIVAL for step in steps):
        return None
    if (old_rows := _old_rows(page, [run for named in runs for run in named])) is None:
        return None
    numbers: list[int] = []
    place, moved = 0, set[int]()
    for step, named in zip(steps, runs, strict=True):
        rows = old_rows[len(numbers) : len(numbers) + len(named)]
        if step[0] in (INSERT, MOVE):
            # Steps go down the page, so an anchor that this op has placed is the last row that it placed.
            if named[-1][:1] != [OWN_TAG] and rows[-1] not in moved:
                place = rows[-1]
            rows[-1] = place
            for row, run in zip(rows[:-1], named, strict=False):
                moved.update(range(row, row + run[2]))
        elif step[0] == EDIT and named[0][0] == OWN_TAG:  # It writes the line of the last Edit once more.
            rows = numbers[-1:]
        numbers += rows
    return b"".join([number.to_bytes(ROW_SIZE) for number in numbers])


def _old_rows(page: Page, runs: list[Refs]) -> list[int] | None:
    """The row at which each run starts, or 0 for the top and for new lines. None if one is not shown."""
    named = []
    for run in runs:
        if not (versions := page.lines.resolve(run, range(0)) if run and run[0] != OWN_TAG else [HEAD]):
            return None
        named.append(page.lines.line_of(versions[0]))
    slots, wanted = page.view.slots, set(named) - {HEAD}
    found = islice(compress(count(), map(wanted.__contains__, slots)), len(wanted))
    rows = {slots[at]: at + 1 for at in found}
    return [rows.get(line, 0) for line in named] if len(rows) == len(wanted) else None
