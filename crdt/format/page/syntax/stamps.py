"""What editors and plugins write into a note by themselves, such as the time of a save. It is no conflict."""

import re

from ramet.crdt.format.page.syntax.layout import MAX_LAID_OUT

_KEY_AND_VALUE = (
    rb"(?i)(?:- |#[+ ]|:)?[\"']?(?:(?:date|time|last|file)[-_ ]?){0,2}(?:%b)"
    rb"(?:[-_ ]?(?:at|on|date|time)){0,2}[\"']?(?:::?| ?=)[ \t]+(.{6,60})"
)
_STAMP = _KEY_AND_VALUE % (
    rb"modified|modification|updated?|edited|changed|saved|viewed|opened|accessed|lastmod|mtime|time-stamp"
)
_CREATION = _KEY_AND_VALUE % rb"created|creation|ctime"
_EMACS_USER = rb"(?<=:\d\d) [a-z_][\w.-]{2,}>"
_UPKEEP = rb'(?<="list-collapse":)\[[a-z,]*\]|(?<=%b )\d{4}-\d\d-\d\d' % "✅".encode()
"""Which lanes of a Kanban board are folded, and the day that the Tasks plugin notes with a tick."""
_ORG_COOKIE = rb"(?<= )\[\d*(?:/\d*|%)\]"
_MONTHS = b"jan feb mar apr may jun jul aug sep oct nov dec".split()
_NAMES = frozenset([*_MONTHS, *b"mon tue wed thu fri sat sun am pm st nd rd th at t z utc gmt".split()])
_CLOCK = re.compile(rb"(\d\d?):(\d\d)(?::(\d\d))?(?:\.\d+)? ?([ap]m)?(?: ?([-+]\d\d):?(\d\d))?")


def without_upkeep(body: bytes, is_org: bool) -> bytes:
    """The row with a NUL for each part that its editor keeps up to date, such as Org's count of tasks."""
    return body if len(body) > MAX_LAID_OUT else re.sub(_ORG_COOKIE if is_org else _UPKEEP, b"\0", body)


def is_later_stamp(one: bytes, other: bytes, were_added: bool = False) -> bool | None:
    """Whether `other` holds over `one`, as it does if their order is unclear. None unless both are stamps.

    If both `were_added`, they may also be times of creation, of which the earlier holds.
    """
    is_later = _is_later(_STAMP, one, other)
    return _is_later(_CREATION, other, one) if is_later is None and were_added else is_later


def _is_later(pattern: bytes, one: bytes, other: bytes) -> bool | None:
    matches = (re.fullmatch(pattern, body) for body in (one, other))
    values = [re.sub(_EMACS_USER, b"", found[1].lower()) for found in matches if found]
    if len(values) < 2 or not all(map(_is_time, values)):
        return None
    first, second = map(_minutes_and_seconds, values)
    return first is None or second is None or second >= first


def _is_time(value: bytes) -> bool:
    has_date = re.search(rb"\d{4}|\d\d?[-./]\d\d?[-./]\d\d", value) is not None
    is_cut = re.fullmatch(rb"\d{4}([-./]\d\d?)?|.*[-/:]", value.strip(b" \"'")) is not None
    return has_date and not is_cut and all(word[:3] in _NAMES for word in re.findall(rb"[a-z]+", value))


def _minutes_and_seconds(value: bytes) -> tuple[int, int] | None:
    """A key that orders times, or None for a date such as 01/02/2027, which has two readings."""
    clock = _CLOCK.search(value)
    date = value[: clock.start()] + b" " + value[clock.end() :] if clock else value
    numbers = [int(digits) for digits in re.findall(rb"\d+", date)]
    month = next((_MONTHS.index(word) + 1 for word in re.findall(rb"[a-z]{3}", date) if word in _MONTHS), 0)
    if month and len(numbers) == 2:
        numbers = [max(numbers), month, min(numbers)]
    elif len(numbers) == 3 and numbers[2] > 999 and b"." in date:
        numbers.reverse()
    if len(numbers) == 1 and not clock:
        return numbers[0], 0
    if len(numbers) != 3 or numbers[0] < 1000:
        return None
    minutes = _day_number(*numbers) * 1440
    if not clock:
        return minutes, 0
    hour = int(clock[1]) % 12 + 12 * (clock[4] == b"pm") if clock[4] else int(clock[1])
    zone = int(clock[5]) * 60 + int(clock[5][:1] + clock[6]) if clock[5] else 0
    return minutes + hour * 60 + int(clock[2]) - zone, int(clock[3] or 0)


def _day_number(year: int, month: int, day: int) -> int:
    """Counts days in years that start in March, so that a leap day comes last."""
    year, month = divmod(12 * year + month - 3, 12)
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
