"""Leaves out of very long texts the blocks that all of them have, so that comparing them is quick."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

_LONG = 1 << 20
_KEPT = 100_000
"""The start stays, since it has the template and shows whether a text is this note at all."""
_BLOCK = 10_000
_MOST_MISSING = 16
"""Each missing block costs a search of the whole text."""


def without_shared_parts(model: bytes, others: Iterable[bytes | None]) -> Callable[[bytes], bytes]:
    """A function that shortens `model` and each of `others`. Those are read only if `model` is long."""
    if len(model) < _LONG:
        return bytes
    # A block has the line end or space on either side, so that no edited line or word begins in it.
    blocks = [memoryview(model)[start : stop + 1] for start, stop in pairwise(_cuts(model))]
    for text in filter(None, others):
        blocks = [block for block, _ in _places(blocks, text)]

    def shortened(text: bytes) -> bytes:
        pieces, done = [], 0
        for block, at in _places(blocks, text):
            pieces.append(text[done:at])
            done = at + len(block) - 1
        return b"".join([*pieces, text[done:]])

    return shortened


def _cuts(text: bytes) -> Iterator[int]:
    for start in range(_KEPT, len(text), _BLOCK):
        for separator in b"\n", b" ":
            if (end := text.find(separator, start, start + _BLOCK)) >= 0:
                yield end
                break


def _places(blocks: list[memoryview], text: bytes) -> Iterator[tuple[memoryview, int]]:
    """The blocks that the text has in that order, and where."""
    at = missing = 0
    for block in blocks:
        if (found := at if text.startswith(block, at) else text.find(block, at)) >= 0:
            yield block, found
            at = found + len(block) - 1
        elif (missing := missing + 1) > _MOST_MISSING:
            return
