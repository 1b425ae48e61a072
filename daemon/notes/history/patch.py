"""A unified diff of two versions, by the same near-linear matching that merges use."""

import io
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import trio

from ramet.crdt.author.page.align import align, common_ends, gaps

_CONTEXT = 2
# Chinese and Japanese put no spaces between words, so each character counts as one.
_TOKEN = re.compile(
    r"[\u3040-\u9fff]|(?:(?![\u3040-\u9fff])[\w\u0300-\u036f\u0591-\u05c7\u064b-\u065f])+|.", re.S
)
_MOST_COMPARED = 200_000


async def compared(old: bytes | None, new: bytes | None, words: bool) -> dict[str, Any]:
    """The keys of a result that show a change: `diff`, and with `words` also that."""

    def compare() -> dict[str, Any]:
        diff = patch(old, new)
        return {"diff": diff} | ({"words": marked_words(diff or "")} if words else {})

    return await trio.to_thread.run_sync(compare)


def marked_words(diff: str) -> list[list[str]]:
    """Each line of a unified diff as its mark, and then its text in parts: the same and changed in turn."""
    lines = [line.removesuffix("\r") for line in diff.split("\n") if line[:1] in ("+", "-", " ", "@")]
    marked = []
    for is_change, run in groupby(lines, lambda line: line[0] in "+-"):
        found = list(run)
        if not is_change:
            marked += [["@", line] if line[0] == "@" else [" ", line[1:]] for line in found]
            continue
        gone, added = ("".join(f"{line[1:]}\n" for line in found if line[0] == mark) for mark in "-+")
        is_compared = gone and added and len(gone) + len(added) < _MOST_COMPARED
        old, new = (_TOKEN.findall(text) if is_compared else re.split("(\n)", text) for text in (gone, added))
        pairs = align(old, new) if is_compared else []
        marked += _in_parts("-", old, {i for i, _ in pairs})
        marked += _in_parts("+", new, {j for _, j in pairs})
    return marked


def _in_parts(mark: str, tokens: list[str], same: set[int]) -> Iterator[list[str]]:
    parts: list[list[str]] = [[]]
    for index, token in enumerate(tokens):
        if token == "\n":
            yield [mark, *map("".join, parts)]
            parts = [[]]
        elif token:
            is_changing = len(parts) % 2 == 0
            # A space between two changed words is part of the change, which reads better.
            is_changed = index not in same or (token == " " and is_changing and index + 1 not in same)
            if is_changed != is_changing:
                parts.append([])
            parts[-1].append(token)


def patch(old: bytes | None, new: bytes | None) -> str | None:
    """None unless both are text."""
    if old is None or new is None or b"\0" in old or b"\0" in new:
        return None
    before, after = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    hunks: list[list[tuple[range, range]]] = []
    head, tail = common_ends(before, after)
    olds, news = range(head, len(before) - tail), range(head, len(after) - tail)
    pairs = align(before[head : olds.stop], after[head : news.stop])
    for gone, added in gaps(((head + i, head + j) for i, j in pairs), olds, news):
        if not hunks or gone.start - hunks[-1][-1][0].stop > 2 * _CONTEXT:
            hunks.append([])
        hunks[-1].append((gone, added))
    return b"".join(line for hunk in hunks for line in _hunk(before, after, hunk)).decode(
        errors="surrogateescape"
    )


def _hunk(before: list[bytes], after: list[bytes], changes: list[tuple[range, range]]) -> Iterator[bytes]:
    (first_gone, first_added), (last_gone, last_added) = changes[0], changes[-1]
    lead, trail = min(_CONTEXT, first_gone.start), min(_CONTEXT, len(before) - last_gone.stop)
    at, end = first_gone.start - lead, last_gone.stop + trail
    yield b"@@ -%b +%b @@\n" % (_span(at, end), _span(first_added.start - lead, last_added.stop + trail))
    for gone, added in changes:
        yield from _marked(b" ", before[at : gone.start])
        yield from _marked(b"-", before[gone.start : gone.stop])
        yield from _marked(b"+", after[added.start : added.stop])
        at = gone.stop
    yield from _marked(b" ", before[at:end])


def _span(start: int, stop: int) -> bytes:
    return b"%d,%d" % (start + (stop > start), stop - start)


def _marked(mark: bytes, lines: list[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield mark + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")
