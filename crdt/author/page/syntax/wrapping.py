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
        rows = {row.strip(_AROUND) for row in set(self._changed)} - {b"$$"}
        words = set[bytes]().union(*[row.split()[1:] for row in rows])
        text = b"\n".join(rows)
        if b"#+" in text and any(word.startswith(b"#+") for word in words):
            words.add(b"#+")
        if b"$$" in text:
            words.add(b"$$")
        return words

    def is_false_fence(self, row: bytes) -> bool:
        return (start := row.lstrip(_AROUND)[:2]) in _FENCES and start in self._inner_words

    def continues(self, above: bytes, row: bytes) -> bool:
        if _ENDS_PARAGRAPH.match(text := row.strip(_AROUND)):
            return False
        lead_above, lead = above[: -len(above.lstrip(_AROUND))], row[: -len(row.lstrip(_AROUND))]
        if lead_above.count(b">") != lead.count(b">"):
            return False
        is_next_item = NUMBERED.match(row) and len(lead) < len(lead_above) + bool(NUMBERED.match(above))
        return not is_next_item and (
            not self._inner_words.isdisjoint(text.split(None, 1)[:1]) or self.is_false_fence(row)
        )
