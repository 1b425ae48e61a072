"""Handing freed memory back to the system."""

import ctypes


def trim_heap() -> None:
    """After bulk work. glibc keeps freed pages that lie between used ones; musl has no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
