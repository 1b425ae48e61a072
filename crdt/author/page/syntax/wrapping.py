"""Rows that only look like the start of a block, because wrapping put `$$` or `24.` first in them."""

import re
from functools import cached_property

from ramet.crdt.format.page.syntax.lists import NUMBERED
from ramet.crdt.format.page.syntax.text import SPACE

_AROUND = SPACE + b">"
_FENCES = b"$$", b"#+"
_ENDS_PARAGRAPH = re.compile(rb"(?:[-*+]|\*+|#{1,6}|1[.)])(?:[ \t]|$)|```|~~~|[-=*_ ]+$|\|.*\|$|$")


def is_lone_formula_mark(row: bytes) -> bool:
    return row.strip(_AROUND) == b"$$"


def stands_apart(row: bytes) -> bool:
    """A quick test for the commonest rows that continue no paragraph: blank ones and bullets."""
    return not (body := row.lstrip(SPACE)) or body.startswith((b"- ", b"* "))


class Wrapping:
    """Knows such a row by its first word, which one of the save's changed rows has among its text."""

    def __init__(self, changed: list[bytes]) -> None:
        self._changed = changed

    @cached_property
    def _inner_words(self) -> set[bytes]:
        rows = [row.strip(_AROUND) for row in self._changed if not is_lone_formula_mark(row)]
        words = {word for row in rows for word in row.split()[1:]}
        words.update(b"#+" for word in list(words) if word.startswith(b"#+"))
        return words | {b"$$" for row in rows if b"$$" in row}

    def is_false_fence(self, row: bytes) -> bool:
        return (start := row.lstrip(_AROUND)[:2]) in _FENCES and start in self._inner_words

    def continues(self, above: bytes, row: bytes) -> bool:
        text, leads = row.strip(_AROUND), [each[: -len(each.lstrip(_AROUND))] for each in (above, row)]
        if _ENDS_PARAGRAPH.match(text) or leads[0].count(b">") != leads[1].count(b">"):
            return False
        is_next_item = NUMBERED.match(row) and len(leads[1]) < len(leads[0]) + bool(NUMBERED.match(above))
        return not is_next_item and (
            self.is_false_fence(row) or not self._inner_words.isdisjoint(text.split()[:1])
        )
