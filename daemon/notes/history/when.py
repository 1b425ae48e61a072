"""Times as people type and read them, in the local time zone."""

import math
import re
from datetime import datetime, time
from itertools import repeat

from ramet.crdt.errors import RametError

_DAY = 86400
_UNITS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), _DAY),
    **dict.fromkeys(("w", "week"), 7 * _DAY),
    "month": 30 * _DAY,
    "year": 365 * _DAY,
}
_AMOUNT = rf"(\d{{1,12}}(?:\.\d+)?|an? ) ?({'|'.join(sorted(_UNITS, key=len, reverse=True))})s?"
_CLOCK = r"(?:(today|yesterday) ?)?(?:(\d\d?):(\d\d)(?::(\d\d))?)?"


def parse_time(text: str, now: float) -> float:
    """Seconds since 1970. A date alone is the start of that day."""
    words = " ".join(text.lower().split())
    try:
        if words == "now":
            return now
        if re.fullmatch(rf"(?:{_AMOUNT} ?)+(?: ago)?", words):
            amounts = re.findall(_AMOUNT, words.removesuffix("ago"))
            return now - sum((1 if n[0] == "a" else float(n)) * _UNITS[unit] for n, unit in amounts)
        if words and (clock := re.fullmatch(_CLOCK, words)):
            moment = now - _DAY * (clock[1] == "yesterday")
            if clock[2] is None and clock[1] == "yesterday":
                return moment
            hour, minute, second = (int(part or 0) for part in clock.groups()[1:])
            return datetime.combine(datetime.fromtimestamp(moment), time(hour, minute, second)).timestamp()
        if re.fullmatch(r"@\d{1,12}(\.\d+)?", words):
            return float(words[1:])
        return datetime.fromisoformat(words.upper()).timestamp()
    except (ValueError, OverflowError):
        raise RametError(
            f'{text!r} is not a time; write it like "2026-03-01 14:00", "2 hours ago" or "yesterday 18:30"'
        ) from None


def format_time(seconds: float) -> str:
    """Rounded up, so that restoring to the time shown for a version includes that version."""
    try:
        return str(datetime.fromtimestamp(math.ceil(seconds)))
    except (ValueError, OverflowError, OSError):
        return "(impossible date)"


def format_times(many: list[float]) -> list[str]:
    """`format_time` for each, in half the time."""
    try:
        return list(map(datetime.isoformat, map(datetime.fromtimestamp, map(math.ceil, many)), repeat(" ")))
    except (ValueError, OverflowError, OSError):
        return list(map(format_time, many))
