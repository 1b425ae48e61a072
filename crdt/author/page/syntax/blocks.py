"""Fenced blocks and callouts: without the rows that enclose it, a row of code would be read as prose."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import compress, count

from ramet.crdt.format.page.syntax.shape import BULLET_MARK, fenced_blocks, shape_of
from ramet.crdt.format.page.syntax.text import body_of

_MAY_BE_FENCE = re.compile(rb"[ \t]*+(?:%b )?(?:```|~~~|\$\$|#\+[bBeE])" % BULLET_MARK)
_CALLOUT = re.compile(rb"[ \t]*(?:> ?)+\[![\w-]+\]")
_MAX_BLOCK = 300
_MARKS = b"```", b"~~~", b"$$", b"#+"
_RAREST = b"`~$+"
"""A byte of each mark. Searching for one byte is far faster than for several."""


def fence_rows(rows: list[bytes], indexes: list[int]) -> Iterator[int]:
    """Both fences of each block that has one of the sorted `indexes`."""
    if not indexes:
        return
    # Most rows have no fence below them that could close a block. Only the others need the whole page read.
    stop = indexes[-1] + _MAX_BLOCK
    near = b"\n".join(rows[indexes[0] : stop])
    if not any(map(near.__contains__, compress(_MARKS, map(near.__contains__, _RAREST)))):
        return
    fences = list(compress(count(), map(_MAY_BE_FENCE.match, rows[:stop])))
    shapes = {row: shape_of(body_of(row)) for row in set(map(rows.__getitem__, fences))}
    for block in fenced_blocks([shapes[rows[at]] for at in fences]):
        first, last = fences[block.start], fences[block[-1]]
        if bisect_left(indexes, first) < bisect_left(indexes, last + 1):
            yield from (first, last)


def callout_rows(rows: list[bytes], indexes: list[int]) -> Iterator[int]:
    """The title of each callout that has one of the sorted `indexes`."""
    done = len(rows)
    for index in reversed(indexes):
        while 0 <= index < done and body_of(rows[index]).startswith(b">"):
            if _CALLOUT.match(rows[index]):
                yield index
            done, index = index, index - 1
