"""Whole words, which a merge never blends. In a long line, each function reads little more than it must."""

import re

from ramet.crdt.format.page.syntax.text import IDEOGRAPH, SPACE

_WHOLE_WORD = re.compile(
    IDEOGRAPH + rb"|(?:[^ \t\r\xfd\xfe\xe3-\xe9\xef]++|(?!" + IDEOGRAPH + rb")[\xe3-\xe9\xef])++"
)
_LONGEST_CHARACTER = 3
_NEAR = 200


def whole_words(text: bytes) -> list[bytes]:
    return _WHOLE_WORD.findall(text)


def word_at(text: bytes, at: int) -> range | None:
    """The word that has the byte at `at`, if that is no space."""
    if not any(map(text.__contains__, SPACE)) and text.isascii():
        return range(len(text)) if 0 <= at < len(text) else None
    reach = 64
    while 0 <= at < len(text) and text[at] not in SPACE:
        start, stop = max(at - reach, 0), at + reach
        found = next(each for each in _WHOLE_WORD.finditer(text, start, stop) if each.end() > at)
        if (
            found.start() > start + _LONGEST_CHARACTER or not start
        ) and found.end() < stop - _LONGEST_CHARACTER:
            return range(*found.span())
        reach *= 64
    return None


def has_word(text: bytes, word: bytes, near: int) -> bool:
    """It looks around `near` first, and then everywhere."""
    for start, stop in (max(near - _NEAR, 0), near + len(word) + _NEAR), (0, len(text)):
        while (at := text.find(word, start, stop)) >= 0 and (found := word_at(text, at)):
            if found == range(at, at + len(word)):
                return True
            start = found.stop
    return False
