"""Time, behind an interface that a simulator can replace."""

import time
from typing import Protocol


class Clock(Protocol):
    def wall(self) -> float:
        """Seconds since 1970. May be wrong, and may jump."""

    def monotonic(self) -> float:
        """Seconds for timeouts."""


class SystemClock:
    wall = staticmethod(time.time)
    monotonic = staticmethod(time.monotonic)
