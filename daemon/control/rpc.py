"""MessagePack-RPC messages to and from bytes, for both ends of the control socket. No I/O."""

import re
from collections.abc import Iterator
from typing import Any

import msgpack

from ramet.crdt.errors import RametError

REQUEST, RESPONSE, NOTIFICATION = 0, 1, 2
MAX_REQUEST = 32 * 2**20
MAX_ITEMS = 2**20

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
        limits = {"max_array_len": MAX_ITEMS, "max_map_len": MAX_ITEMS} if bounded else {}
        self._unpacker = msgpack.Unpacker(
            read_size=2**14, max_buffer_size=0, strict_map_key=bounded, ext_hook=_unwrap_raw_text, **limits
        )
        self._bounded = bounded
        self._fed = self._message_start = 0

    def feed(self, data: bytes | bytearray) -> Iterator[list[Any]]:
        self._fed += len(data)
        try:
            self._unpacker.feed(data)
            for message in self._unpacker:
                self._check_size(self._unpacker.tell())
                self._message_start = self._unpacker.tell()
                if not isinstance(message, list):
                    raise ValueError("not an array")
                yield message
        except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
            raise MalformedError(f"not a MessagePack-RPC message: {error or type(error).__name__}") from None
        self._check_size(self._fed)

    def _check_size(self, end: int) -> None:
        if self._bounded and end - self._message_start > MAX_REQUEST:
            raise MalformedError(f"a request is at most {MAX_REQUEST >> 20} MiB; send it in parts")
