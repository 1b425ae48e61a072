"""A faster `write` for a binding made by UniFFI, which copies each byte for Rust in a Python loop."""

import contextlib
import ctypes
from collections.abc import Callable
from typing import Any

_LAYOUT = [("capacity", ctypes.c_uint64), ("len", ctypes.c_uint64), ("data", ctypes.POINTER(ctypes.c_char))]
_SAMPLES = b"a", b"", bytes(range(256)), b"\0z"


def speed_up_binding(binding: Any) -> bool:
    """Returns whether it did. The method is private, so it is left alone unless all is as expected."""
    with contextlib.suppress(AttributeError, BufferError, TypeError):
        builder = binding._UniffiRustBufferBuilder
        is_known = binding._UniffiRustBuffer._fields_ == _LAYOUT
        if is_known and _trial(builder(), _write) == _trial(builder(), builder.write):
            builder.write = _write
            return True
    return False


def _write(builder: Any, value: bytes) -> None:
    data = bytes(value)
    with builder._reserve(len(data)):
        buffer = builder.rbuf
        if buffer.len + len(data) > buffer.capacity:
            raise BufferError("the binding reserved too little room")
        ctypes.memmove(ctypes.addressof(buffer.data.contents) + buffer.len, data, len(data))


def _trial(builder: Any, write: Callable[[Any, bytes], None]) -> bytes:
    try:
        for sample in _SAMPLES:
            write(builder, sample)
        return bytes(builder.rbuf.data[: min(builder.rbuf.len, builder.rbuf.capacity)])
    finally:
        builder.discard()
