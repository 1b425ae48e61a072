"""Whether a run gives the quote below it a callout's title, or adds to the top of that quote."""

from collections.abc import Sequence

from ramet.crdt.format.page.history import Change
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.syntax.shape import BLANK, HEADING

_ONE_QUOTE_MARK = 2


def title_start(lines: Lines, run: Sequence[int], below: int) -> int | None:
    """Where in the run the title of the quoted line `below` is, if the run ends in that callout."""
    for start in reversed(range(len(run))):
        if (shape := lines.newest_shape(run[start])).marks < _ONE_QUOTE_MARK:
            break
        if shape.opens:
            quoted = lines.newest_shape(below)
            return start if quoted.marks >= shape.marks and not quoted.opens else None
    return None


def starts_block(lines: Lines, change: Change, run: Sequence[int], below: int) -> bool:
    """Whether the author of `change` wrote the run as the first rows of the block that `below` is in."""
    if (known := lines.known_version(change, below)) is None:
        return False
    # Rule set 1 does not tell whether the line was quoted already.
    marks = lines.shape(known).marks if lines.writers[known].by_structure else _ONE_QUOTE_MARK
    return all(
        shape.kind not in (BLANK, HEADING) and shape.marks >= marks and not shape.opens
        for shape in map(lines.newest_shape, run)
    )
