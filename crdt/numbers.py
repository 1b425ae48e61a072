"""Lists of consecutive numbers that share their integers, since a save of a long page makes several."""

_MOST_SHARED = 1 << 15
_shared: list[int] = []
"""Each is at its own index. It only grows, to 1.3 MB at most, so threads can share it."""


def numbers(start: int, stop: int) -> list[int]:
    """`list(range(start, stop))`, in a quarter of the time."""
    if not 0 <= start <= stop <= _MOST_SHARED:
        return list(range(start, stop))
    if (known := len(_shared)) < stop:
        _shared[known:stop] = range(known, stop)
    return _shared[start:stop]
