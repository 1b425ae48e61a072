"""MessagePack-RPC messages to and from bytes, for both ends of the control socket. No I/O."""

import re
from collections.abc import Iterator
from typing import Any

import msgpack

from ramet.crdt.errors import RametError

REQUEST, RESPONSE, NOTIFICATION = 0, 1, 2
MAX_REQUEST = 32 * 2**20

# MessagePack strings must be UTF-8, and file names need not be. Those travel as this extension type.
_RAW_TEXT = 1


class MalformedError(RametError):
    """The bytes are not MessagePack-RPC, or pass a limit. The connection cannot go on."""


def encode(message: list[Any]) -> bytes:
    try:
        data: bytes = msgpack.packb(message)
    except UnicodeEncodeError:
        data = msgpack.packb(_wrap_raw_text(message))
    return data


def _wrap_raw_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {_wrap_raw_text(key): _wrap_raw_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_wrap_raw_text(item) for item in value]
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        escapes_only = re.sub("[\ud800-\udc7f\udd00-\udfff]", "\ufffd", value)
        return msgpack.ExtType(_RAW_TEXT, escapes_only.encode("utf-8", "surrogateescape"))
    return value


def _unwrap_raw_text(code: int, data: bytes) -> str:
    if code != _RAW_TEXT:
        raise ValueError(f"extension type {code}")
    return data.decode("utf-8", "surrogateescape")


class Decoder:
    """Bytes in, whole messages out. `bounded` is for requests; answers are as large as they need to be."""

    def __init__(self, *, bounded: bool) -> None:
        self._bounded = bounded
        self._pending = bytearray()
        # It only finds where messages end. Nothing is built, so a length that lies allocates nothing.
        self._scanner = msgpack.Unpacker(read_size=2**14, max_buffer_size=0)
        self._start = 0

    def feed(self, data: bytes | bytearray) -> Iterator[list[Any]]:
        self._pending += data
        try:
            self._scanner.feed(data)
            while True:
                self._scanner.skip()
                yield self._take(self._scanner.tell() - self._start)
        except msgpack.OutOfData:
            self._check_size(len(self._pending))
        except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
            raise MalformedError(f"not a MessagePack-RPC message ({type(error).__name__})") from None

    def _take(self, size: int) -> list[Any]:
        self._check_size(size)
        message = msgpack.unpackb(
            self._pending[:size], strict_map_key=self._bounded, ext_hook=_unwrap_raw_text
        )
        del self._pending[:size]
        self._start += size
        if not isinstance(message, list):
            raise MalformedError("not a MessagePack-RPC message, which is an array")
        return message

    def _check_size(self, size: int) -> None:
        if self._bounded and size > MAX_REQUEST:
            raise MalformedError(f"a request is at most {MAX_REQUEST >> 20} MiB; send it in parts")
