"""Lines of a stream as records."""

import time
from collections.abc import Iterable, Iterator

from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber

from ramet.daemon.logs.otlp import MAX_RECORD_SIZE, Request
from ramet.daemon.logs.severity import level_of
from ramet.daemon.logs.values import key_values

MAX_LINE = MAX_RECORD_SIZE // 2


def split_lines(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The lines that each block completes. One that is too long for a record comes in pieces."""
    rest = b""
    for block in blocks:
        *lines, rest = (rest + block).split(b"\n")
        *pieces, rest = _pieces(rest)
        if lines or pieces:
            yield [piece for line in lines for piece in _pieces(line)] + pieces
    if rest:
        yield [rest]


def request_of(lines: list[bytes], service: str | None, severity: int) -> Request:
    """A line that is not UTF-8 is kept as bytes."""
    request, now = Request(), time.time_ns()
    resource_logs = request.resource_logs.add()
    resource_logs.resource.attributes.extend(key_values({"service.name": service} if service else {}))
    records = resource_logs.scope_logs.add().log_records
    number, text = SeverityNumber.ValueType(severity), level_of(severity).upper()
    for line in lines:
        body = records.add(observed_time_unix_nano=now, severity_number=number, severity_text=text).body
        try:
            body.string_value = line.decode()
        except UnicodeDecodeError:
            body.bytes_value = line
    return request


def _pieces(line: bytes) -> list[bytes]:
    pieces = []
    while len(line) > MAX_LINE:
        starts_of_characters = (at for at in range(MAX_LINE, MAX_LINE - 4, -1) if line[at] & 0xC0 != 0x80)
        end = next(starts_of_characters, MAX_LINE)
        pieces.append(line[:end])
        line = line[end:]
    return [*pieces, line]
