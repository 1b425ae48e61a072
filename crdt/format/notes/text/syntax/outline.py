"""The steps that the readers of all syntaxes share. Each takes time in proportion to the text."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Final

TOP: Final = -1
"""The owner of a line that has none."""
CONTINUED: Final = b"\0"
"""In masked code, it starts a line that begins inside a string."""
DOUBLE_QUOTED: Final = rb'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
SINGLE_QUOTED: Final = DOUBLE_QUOTED.replace(b'"', b"'")
"""The closing quote is optional, because a pattern that can fail is tried again from every quote."""
BLOCK_COMMENT: Final = rb"/\*[\s\S]*?(?:\*/|\Z)"

_MAX_WORK = 60_000
_WORK_OF_A_LINE = 6
_OPENER_OF = dict(zip(b")]}", b"([{", strict=True))
_END = b"\1"


class TooDenseError(Exception):
    pass


class Outline:
    """One text, with each line's owner and with its oddities.

    An oddity is anything that may keep the text from parsing. It need not be a fault, since only one that
    neither side had counts against a merge.
    """

    def __init__(self, lines: list[bytes], is_bounded: bool) -> None:
        self.lines = lines
        self.is_bounded = is_bounded
        self.text = b"\n".join(lines)
        self.owners = [TOP] * len(lines)
        self.oddities: Counter[Hashable] = Counter()
        self.columns: dict[bytes, int] = {}
        """For a table, the place of each name in its header."""
        self.code = lines
        """The lines with no comments, and with `"` for each string."""
        self.openers = [b""] * len(lines)
        """The bracket or quote that each line begins in."""

    def odd(self, kind: str, *rows: int) -> None:
        self.oddities[kind, *(self.lines[row].strip() for row in rows)] += 1

    def limit(self, costly: bytes, work_of_a_line: int = _WORK_OF_A_LINE) -> None:
        """Give up on a text with too many lines and `costly` bytes."""
        found = len(self.text) - len(self.text.translate(None, costly))
        if self.is_bounded and found + work_of_a_line * len(self.lines) > _MAX_WORK:
            raise TooDenseError

    def mask(self, strings: bytes, comments: bytes) -> None:
        def masked(match: re.Match[bytes]) -> bytes:
            ends = match[0].count(b"\n")
            return b"\n" * ends if match.lastindex else b'"' + b'\n\0"' * ends

        text = re.sub(b"(?m)%s|(%s)" % (strings, comments), masked, b"\n".join([*self.code, _END]))
        *self.code, end = map(bytes.rstrip, text.split(b"\n"))
        if end != _END:
            self.odd("a string or comment has no end")

    def nest(self, brackets: bytes) -> list[int]:
        """Give each line in brackets or a string to the line that opened it. Returns the other rows."""
        others = bytes(set(range(256)) - set(brackets))
        stack: list[tuple[int, int]] = []
        outer, start = [], TOP
        for row, line in enumerate(self.code):
            if line[:1] == CONTINUED:
                self.owners[row], self.openers[row] = start, b'"'
            elif line:
                start = row
                if stack:
                    self.owners[row], self.openers[row] = stack[-1][0], bytes(stack[-1][1:])
                else:
                    outer.append(row)
            for bracket in line.translate(None, others):
                if bracket not in _OPENER_OF:
                    stack.append((row, bracket))
                elif not stack or stack.pop()[1] != _OPENER_OF[bracket]:
                    self.odd("a bracket closes nothing")
        self.oddities["a bracket stays open"] = len(stack)
        return outer

    def seams(self) -> Iterator[tuple[int, int]]:
        """Each row that begins in brackets, with the row of code before it."""
        before = TOP
        for row, line in enumerate(self.code):
            if line:
                if self.openers[row] not in (b"", b'"'):
                    yield before, row
                before = row

    def check_commas(self) -> None:
        for before, row in self.seams():
            last, line = self.code[before][-1:], self.code[row].lstrip()
            starts_an_item = line[:1] not in b",@.%|&^<>=/" and line[:2] != b"- "
            if line[:1] not in b")]}" and not (last in b",([{" and starts_an_item):
                self.odd("a comma is missing or out of place", before, row - 1, row)

    def check_keys(self, key: bytes) -> None:
        """`key` matches from a line's start, and its group is the name that an owner may have only once."""
        found = enumerate(map(re.compile(key).match, self.lines))
        self.check_repeats(
            (self.owners[row], match[1].strip(b"\"'"))
            for row, match in found
            if match and self.openers[row] != b'"' and self.code[row]
        )

    def check_repeats(self, keys: Iterable[tuple[int, bytes]]) -> None:
        for (_, key), times in Counter(keys).items():
            if times > 1:
                self.oddities["a key is repeated", key] += times - 1

    def own_by_indentation(self) -> None:
        rows = [row for row, line in enumerate(self.lines) if line.strip()]
        parents, _ = family([indentation(self.lines[row]) for row in rows])
        for row, parent in zip(rows, parents, strict=True):
            if parent != TOP:
                self.owners[row] = rows[parent]


def indentation(line: bytes) -> int:
    return len(line) - len(line.lstrip())


def family(depths: list[int]) -> tuple[list[int], list[int]]:
    """For each item, the index of its parent, and of the last child of that parent before it."""
    parents, siblings, stack = [], [], [TOP]
    for index, depth in enumerate(depths):
        sibling = TOP
        while stack[-1] != TOP and depths[stack[-1]] >= depth:
            sibling = stack.pop()
        parents.append(stack[-1])
        siblings.append(sibling)
        stack.append(index)
    return parents, siblings
