"""The time of the last change, which programs rewrite at each save. Of two, the later holds."""

import re

_STAMP = (
    rb"(?i)([\s#%/;\"':-]{0,40}(?:last|date)?[-_ ]?(?:modified|updated|edited|saved|mtime)"
    rb"(?:[-_ ]?(?:at|on|date|time))?[\"':= ]{1,40})"
    rb"(\d{4}-\d\d-\d\d(?:[T ]\d\d[\d:.+Z-]{0,24})?|\d{10}|\d{13})([\"',;}\s]{0,8})"
)


def later_stamp(one: bytes, other: bytes) -> bytes | None:
    """Of two lines that differ only in such a time, the later. None for any other lines."""
    first, second = re.fullmatch(_STAMP, one), re.fullmatch(_STAMP, other)
    if not first or not second or first.group(1, 3) != second.group(1, 3):
        return None
    return one if first[2] >= second[2] else other
