"""The hybrid logical clock, and the dots that it hands out.

A dot is 8 bytes of clock, big-endian, then the 16-byte writer, so comparing the bytes gives the total order.
A writer is 8 bytes that name the device, then 8 random ones for the run.
"""

from typing import TypeAlias

Dot: TypeAlias = bytes
Writer: TypeAlias = bytes

DEVICE_TAG_SIZE = 8
WRITER_SIZE = 16
DOT_SIZE = 8 + WRITER_SIZE

_COUNTER_BITS = 16
# Wall clocks are capped at half of this, in the year 4199, so even the wrongest leaves room to count on.
MAX_CLOCK = 2**63
BEFORE_RAMET = 1_735_689_600
"""The start of 2025, in seconds. A wall clock below it has not been set."""


def make_dot(clock: int, writer: Writer) -> Dot:
    return clock.to_bytes(8) + writer


def clock_of(dot: Dot) -> int:
    return int.from_bytes(dot[:8])


def wall_ms_of(clock: int) -> int:
    return clock >> _COUNTER_BITS


def writer_of(dot: Dot) -> Writer:
    return dot[8:]


def device_tag(writer: Writer) -> bytes:
    return writer[:DEVICE_TAG_SIZE]


def format_dot(dot: Dot) -> str:
    return f"{clock_of(dot)}@{writer_of(dot).hex()}"


class HybridClock:
    """Milliseconds and a counter in one integer, above everything that it has minted or seen."""

    def __init__(self, latest: int = 0) -> None:
        self.latest = latest

    def tick(self, wall_ms: int) -> int:
        self.latest = max(self.latest + 1, min(wall_ms << _COUNTER_BITS, MAX_CLOCK // 2))
        return self.latest

    def observe(self, clock: int) -> None:
        self.latest = max(self.latest, clock)
