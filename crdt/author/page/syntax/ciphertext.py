"""Armoured blocks and other wrapped ciphertext. It has no words, so all of it is one value."""

import re

from ramet.crdt.format.page.syntax.shape import ARMOUR
from ramet.crdt.format.page.syntax.text import SPACE

_ENCODED = re.compile(rb"[ \t>]*[A-Za-z0-9+/=_-]+[ \t\r\xfd\xfe]*")
_BASE64 = re.compile(rb"(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{40,}={0,2}")
_NAMED = re.compile(rb"\$ANSIBLE_VAULT;|crypt|cipher|secret", re.I)
_MAX_HEADERS = 8


def is_encoded(row: bytes) -> bool:
    return _ENCODED.fullmatch(row[:200]) is not None


def encoded_run(rows: list[bytes], index: int) -> range:
    """The rows around this one that could be base64 or hex. Empty if it could not."""

    def fits(at: int) -> bool:
        return 0 <= at < len(rows) and is_encoded(rows[at])

    start = stop = index
    while fits(stop):
        stop += 1
    while stop > index and fits(start - 1):
        start -= 1
    return range(start, stop)


def value_of(rows: list[bytes], run: range) -> range | None:
    """The rows of the value that an `encoded_run` is the body of, if it is ciphertext."""
    if not run:
        return None
    if run.stop < len(rows) and (end := ARMOUR.search(rows[run.stop][:200])) and not end[1]:
        for at in range(run.start - 1, max(run.start - _MAX_HEADERS, -1), -1):
            if begin := ARMOUR.search(rows[at][:200]):
                return range(at, run.stop + 1) if begin[1] else None
    first = rows[run.start].strip(SPACE + b">")
    is_named = run.start > 0 and len(first) >= 40 and _NAMED.search(rows[run.start - 1][:200])
    return run if is_named or (len(run) > 1 and _BASE64.fullmatch(first[:200])) else None
