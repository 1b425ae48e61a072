"""When a picture was taken, in a form that no device's time zone can change."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Any, NamedTuple, Self

_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)
_MINUTE = timedelta(minutes=1)
EARLIEST = (datetime.min - _EPOCH) // _SECOND
LATEST = (datetime.max - _EPOCH) // _SECOND


class Date(NamedTuple):
    seconds: int
    """What the camera's clock read, counted from when it would have read 1970-01-01 00:00."""
    offset: int | None
    """Minutes east of UTC, if the camera said."""

    @classmethod
    def of(cls, moment: datetime) -> Self:
        offset = moment.utcoffset()
        seconds = (moment.replace(tzinfo=None) - _EPOCH) // _SECOND
        return cls(seconds, None if offset is None else int(offset / _MINUTE))

    @classmethod
    def utc(cls, timestamp: float) -> Self:
        return cls(max(EARLIEST, min(int(timestamp), LATEST)), 0)

    def timestamp(self) -> int:
        return self.seconds - 60 * (self.offset or 0)

    def in_zone(self, offset: int) -> Self:
        """The same moment, as a clock so many minutes east of UTC read it."""
        return type(self)(max(EARLIEST, min(self.timestamp() + 60 * offset, LATEST)), offset)

    def iso(self) -> str:
        moment = _EPOCH + self.seconds * _SECOND
        if self.offset is not None:
            moment = moment.replace(tzinfo=timezone(self.offset * _MINUTE) if self.offset else UTC)
        return moment.isoformat()


def is_date(value: Any) -> bool:
    """Whether an op's field is a `Date`."""
    if type(value) is not list or len(value) != 2:
        return False
    seconds, offset = value
    in_range = type(seconds) is int and EARLIEST <= seconds <= LATEST
    return in_range and (offset is None or (type(offset) is int and abs(offset) < 24 * 60))
