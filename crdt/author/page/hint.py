"""The row numbers that let a peer patch its file without building the page."""

from ramet.crdt.format.page.ops.patch import MOST_PLACES, ROW_SIZE, hinted_runs
from ramet.crdt.format.page.ops.payload import INSERT, MOVE, OWN_TAG, RIVAL, Payload, Refs
from ramet.crdt.format.page.page import Page
from ramet.crdt.rga import HEAD


def rows_of(page: Page, payload: Payload) -> bytes | None:
    """The hint for an op just made on `page`, if it changes few places."""
    steps = payload[1:]
    runs = list(map(hinted_runs, steps))
    if sum(map(len, runs)) > MOST_PLACES or any(step[0] == RIVAL for step in steps):
        return None
    if (old_rows := _old_rows(page, [run for named in runs for run in named])) is None:
        return None
    numbers: list[int] = []
    place, moved = 0, list[range]()
    for step, named in zip(steps, runs, strict=True):
        rows = old_rows[len(numbers) : len(numbers) + len(named)]
        if step[0] in (INSERT, MOVE):
            # Steps go down the page, so an anchor that this op has placed is the last row that it placed.
            if named[-1][:1] != [OWN_TAG] and not any(rows[-1] in span for span in moved):
                place = rows[-1]
            rows[-1] = place
            moved += (range(row, row + run[2]) for row, run in zip(rows[:-1], named, strict=False))
        numbers += rows
    return b"".join([number.to_bytes(ROW_SIZE) for number in numbers])


def _old_rows(page: Page, runs: list[Refs]) -> list[int] | None:
    """The row at which each run starts, or 0 for the top and for new lines. None if one is not shown."""
    named = []
    for run in runs:
        if not (versions := page.lines.resolve(run, range(0)) if run and run[0] != OWN_TAG else [HEAD]):
            return None
        named.append(page.lines.line_of(versions[0]))
    slots, rows, row = page.view.slots, {HEAD: 0}, 0
    try:
        # Lines mostly stand in the order of their numbers, so this reads a long page about once.
        for line in sorted(set(named) - {HEAD}):
            row = rows[line] = _index_from(slots, line, row) + 1
    except ValueError:
        return None
    return [rows[line] for line in named]


def _index_from(slots: list[int], line: int, start: int) -> int:
    try:
        return slots.index(line, start)
    except ValueError:
        return slots.index(line, 0, start)
