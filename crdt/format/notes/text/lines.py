"""A text as lines that keep their identity from save to save.

A merge has no base to compare with, as compaction may have dropped it. Each save says instead which version
added each of its lines, and which wrote it last. A version is named by its stamp.
"""

import hashlib
import struct
from collections.abc import Iterator
from itertools import compress, count, pairwise, repeat
from operator import ne, or_, sub
from typing import Final, NamedTuple

from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.ops import BY_ITEM, Save

MAX_LINES: Final = 20_000
ROW_BITS: Final = 16
THIS_SAVE: Final = 0
"""Stands for a save's own stamp, which depends on its detail."""
RUN: Final = struct.Struct(">QHHQ")
_BOM = b"\xef\xbb\xbf"


class Lines(NamedTuple):
    """Row 0 is no line of the file. It holds the byte order mark and the line end, so those merge too."""

    texts: list[bytes]
    ids: list[int]
    """The stamp of the version that added the line, and then its row there."""
    written: list[int]
    """The stamp of the version that gave the line its text."""

    def text(self) -> bytes:
        style, *lines = self.texts
        newline = style.removeprefix(_BOM)
        return style.removesuffix(newline) + newline.join(lines)


def split(data: bytes, max_lines: int = MAX_LINES) -> list[bytes] | None:
    """None if there are too many lines."""
    if (ends := data.count(b"\n")) > max_lines:
        return None
    newline = b"\r\n" if ends and b"\r" in data and data.count(b"\r\n") == ends else b"\n"
    return [_BOM * data.startswith(_BOM) + newline, *data.removeprefix(_BOM).split(newline)]


def stamp_of(save: Save) -> int:
    """The same save made on two devices has one stamp."""
    return int.from_bytes(
        hashlib.sha256(b"".join((save.hash, *save.parents, save.detail or b""))).digest()[:8]
    )


def is_tracked(save: Save) -> bool:
    """Whether the save says where its lines came from."""
    return save.form == Form.INLINE and bool(save.flags & BY_ITEM and save.detail)


def all_new(texts: list[bytes], stamp: int) -> Lines:
    first = stamp << ROW_BITS
    return Lines(texts, list(range(first, first + len(texts))), [stamp] * len(texts))


def lines_of(save: Save, data: bytes) -> Lines | None:
    """None if there are too many, or if the save's detail does not fit them."""
    texts, own = split(data), stamp_of(save)
    if texts is None or not is_tracked(save):
        return None if texts is None else all_new(texts, own)
    runs = (save.detail or b"")[1:]
    if len(runs) % RUN.size or len(runs) > len(texts) * RUN.size:
        return None
    ids: list[int] = []
    written: list[int] = []
    for added_by, row, length, written_by in RUN.iter_unpack(runs):
        if len(ids) + length > len(texts) or row + length > 1 << ROW_BITS:
            return None
        first = (added_by or own) << ROW_BITS | row
        ids += range(first, first + length)
        written += [written_by or own] * length
    return Lines(texts, ids, written) if len(set(ids)) == len(ids) == len(texts) else None


def runs_of(lines: Lines) -> Iterator[bytes]:
    """What a save's detail holds after its syntax."""
    _, ids, written = lines
    breaks = map(or_, map(ne, map(sub, ids[1:], ids), repeat(1)), map(ne, written[1:], written))
    for start, end in pairwise([0, *compress(count(1), breaks), len(ids)]):
        yield RUN.pack(*divmod(ids[start], 1 << ROW_BITS), end - start, written[start])
