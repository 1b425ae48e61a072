"""What a phone holds of a file, and the time that it is shown for the file.

Apps that find both sides changed keep the newer file, which would throw away the phone's edit. So the times
that a phone is shown lie long before any edit that it can have made, and it always uploads first.
"""

from typing import NamedTuple

from ramet.crdt.format.notes.entry import Entry, Version

_YEARS_BACK = 20
_SECONDS_BACK = int(_YEARS_BACK * 365.25) * 86400
_CLOCK_ERROR = 86400
_EARLIEST = 315_705_600
"""Early in 1980, before which some phones' storage has no dates."""


class Copy(NamedTuple):
    """The bytes that a phone last fetched or put at a path."""

    version: Version
    """Empty if no version is exactly those bytes."""
    hash: bytes
    size: int
    time: int
    """As the phone was shown it, in seconds."""
    is_upload: bool
    earlier: Version = b""
    """What the phone had before it fetched this. It still has that, if the answer never reached it."""
    missed: int = 0
    """How many listings have since shown that the file is gone."""


def backdated(seconds: int) -> int:
    """Keeps the order of files, which apps sort by."""
    return max(seconds - _SECONDS_BACK, _EARLIEST)


def true_time(given: int | None, now: float) -> int:
    """In nanoseconds, for the computers' files. An early time may be one that the phone was shown."""
    is_true = given is not None and given > backdated(int(now)) + _CLOCK_ERROR
    return given * 10**9 if given and is_true else int(now * 1e9)


def time_shown(entry: Entry, copy: Copy | None) -> int:
    """It stays while the bytes are the phone's, and is later as soon as they are not."""
    time = backdated(entry.mtime_ns // 10**9)
    if copy is None:
        return time
    return copy.time if copy.hash == entry.hash else max(time, copy.time + 1)


def etag_of(content_hash: bytes) -> str:
    return content_hash[:12].hex()
