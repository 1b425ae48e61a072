"""Recognises a cut and a paste that autosave put in different saves, so that they become a move."""

from itertools import groupby

from ramet.crdt.author.page.align import align
from ramet.crdt.author.page.match import Match
from ramet.crdt.author.page.slide import NEW
from ramet.crdt.format.page.checkpoint import RECENT_OPS
from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.syntax.shape import is_distinctive, shape_of
from ramet.crdt.format.page.syntax.text import body_of, has_writing

_MAX_RUNS = 5


def pasted_lines(lines: Lines, new: list[bytes], match: Match) -> dict[int, int]:
    """Maps each pasted row to the line that one of the last few ops deleted."""
    if not lines.deletions:
        return {}
    oldest = len(lines.history.by_tag) - RECENT_OPS
    cuts = [versions for change, versions in lines.deletions[-RECENT_OPS:] if change.index >= oldest]
    window = range(match.head, len(new) - match.tail) if cuts else ()
    runs = [list(run) for added, run in groupby(window, lambda j: match.source[j] == NEW) if added]
    revived: dict[int, int] = {}
    for run in runs if len(runs) <= _MAX_RUNS else ():
        bodies = [body_of(new[j]) for j in run]
        for versions in reversed(cuts):
            taken = set(revived.values())
            cut = {line: version for version in versions if not lines.heads(line := lines.line_of(version))}
            cut = {line: version for line, version in cut.items() if line not in taken}
            # A row that a rewrap removed was not cut: its words live on in other rows.
            cut = {line: version for line, version in cut.items() if version not in lines.children}
            olds = list(map(lines.body, cut.values()))
            pairs = align(olds, bodies)
            found = [bodies[j] for _, j in pairs if has_writing(bodies[j])]
            if any(map(is_distinctive, map(shape_of, found))) and len(found) == min(
                sum(map(has_writing, side)) for side in (olds, bodies)
            ):
                slots = list(cut)
                revived.update((run[j], slots[i]) for i, j in pairs)
                break
    return revived
