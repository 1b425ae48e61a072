"""When freed memory goes back to the system, by calls that glibc has and musl lacks."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune_heap() -> None:
    """Keep the freed buffers of a transfer for reuse. By default each goes back to the system at once.

    Call it before any thread starts. All threads then share one heap, all of which `trim_heap` can reach.
    """
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 1)
        set_option(_M_MMAP_THRESHOLD, 4 << 20)
        set_option(_M_TRIM_THRESHOLD, 8 << 20)


def trim_heap() -> None:
    """Give freed pages back to the system after bulk work. malloc keeps those between used ones."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
