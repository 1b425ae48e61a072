"""Fenced blocks and callouts: without the rows that enclose it, a row of code would be read as prose."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import compress
from typing import Final

from ramet.crdt.author.page.memo import memo
from ramet.crdt.format.page.syntax.quotes import CALLOUT
from ramet.crdt.format.page.syntax.shape import BULLET_MARK, fenced_blocks, shape_of
from ramet.crdt.format.page.syntax.text import QUOTE, body_of

MAY_BE_FENCE: Final = re.compile(rb"[ \t]*+(?:%b )?(?:```|~~~|\$\$|#\+[bBeE])" % BULLET_MARK)
_FIRST_BYTES = frozenset(b" \t-*+0123456789`~$#")
"""Most rows start with none of these, and so need not meet the pattern."""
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
    fences = [
        at for at, row in enumerate(rows[:stop]) if row and row[0] in _FIRST_BYTES and MAY_BE_FENCE.match(row)
    ]
    shape = memo(lambda row: shape_of(body_of(row)))
    for block in fenced_blocks([shape(rows[at]) for at in fences]):
        first, last = fences[block.start], fences[block.stop - 1]
        if last >= indexes[0] and bisect_left(indexes, first) < bisect_right(indexes, last):
            yield from (first, last)


def callout_rows(rows: list[bytes], indexes: list[int]) -> Iterator[int]:
    """The title of each callout that has one of the sorted `indexes`."""
    done = len(rows)
    for index in reversed(indexes):
        while 0 <= index < done and QUOTE in rows[index] and body_of(rows[index]).startswith(b">"):
            if CALLOUT.match(rows[index]):
                yield index
            done, index = index, index - 1
