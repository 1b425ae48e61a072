"""Finds the lines in doubt where a file became a page on one device, and its text met another first text.

The two have lines in common only where they are equal, so no op says that a line was deleted or reworded.
"""

from collections.abc import Iterator

from ramet.crdt.format.page.lines import Lines
from ramet.crdt.format.page.ops.payload import tag_of


def lines_in_doubt(lines: Lines, slots: list[int]) -> Iterator[int]:
    """The older lines that some first text lacks, or had deleted. An edit that saw them all settles one."""
    if not lines.restated or len(firsts := lines.history.roots()) < 2:
        return
    older = {tag_of(dot) for dots in lines.restated for dot in dots}.union(first.tag for first in firsts)
    for line in filter(None, slots):
        writers = lines.wording_ops(line)
        is_new = older.isdisjoint(writer.tag for writer in writers)
        if is_new or any(all(map(writer.saw, firsts)) for writer in writers):
            continue
        is_shared = all(any(writer.saw(first) for writer in writers) for first in firsts)
        delete = lines.deleted.get(line)
        if not is_shared or (delete and not any(writer.saw(delete) for writer in writers)):
            yield line
