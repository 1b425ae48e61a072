"""A line of JSON as a record. A field that is not understood stays an attribute, so none is lost."""

import json
import math
import re
from datetime import datetime
from decimal import Decimal
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord, SeverityNumber

from ramet.daemon.logs.otlp.severity import HIGHEST, level_of
from ramet.daemon.logs.otlp.values import MAX_DEPTH, any_value, key_values, valid_text
from ramet.daemon.logs.parsing.json_fields import (
    LEVEL_KEYS,
    MESSAGE_KEYS,
    SERVICE_KEYS,
    SPAN_KEYS,
    TIME_KEYS,
    TRACE_KEYS,
    Fields,
)
from ramet.daemon.logs.parsing.levels import SEVERITIES
from ramet.daemon.logs.parsing.text_lines import severity_in

_PINO_LEVELS = {"10": "trace", "20": "debug", "30": "info", "40": "warn", "50": "error", "60": "fatal"}
_SYSLOG_LEVELS = dict(
    zip("01234567", ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"], strict=True)
)
_ISO_TIME = re.compile(
    r"(\d{4}[-/]\d\d[-/]\d\d[Tt ]\d\d:\d\d(?::\d\d)?)(?:[.,](\d+))? ?(Z|z|UTC|[-+][\d:]+)?"
)
_SLOG_LEVEL = re.compile(r"(DEBUG|INFO|WARN|ERROR)([-+][0-9]{1,3})")
_SECONDS_AND_NANOSECONDS = [("seconds", "nanos"), ("epochSecond", "nanoOfSecond")]
_DOCKER_KEYS = {"log", "stream", "time"}
_LONGEST_SERVICE = 256


def parse_json(line: bytes, find_service: bool) -> tuple[LogRecord, str | None] | None:
    """The record and its service, or None if the line is not a JSON object that a record can stand for."""
    if not (values := _object_in(line)):
        return None
    is_docker = values.keys() >= _DOCKER_KEYS and isinstance(values["log"], str)
    fields, record = Fields(_unwrapped(values) if is_docker else values), LogRecord()
    if "__REALTIME_TIMESTAMP" in values:
        record.time_unix_nano = fields.take(["__realtime_timestamp"], _microseconds) or 0
        level = fields.take(["priority"], lambda value: _level(_SYSLOG_LEVELS.get(str(value))))
        message = fields.take(["message"], _journal_message)
    else:
        # Serilog's compact format leaves out the usual level.
        usual = _level("Information") if "@t" in fields.rest and "@l" not in fields.rest else None
        record.time_unix_nano = fields.take(TIME_KEYS, _nanoseconds) or 0
        level = fields.take(LEVEL_KEYS, _level) or usual
        message = fields.take(MESSAGE_KEYS, lambda value: value)
    if is_docker and not level and isinstance(message, str):
        level = _level(level_of(severity_in(valid_text(message).encode())))
    if level:
        record.severity_text, record.severity_number = level[0], SeverityNumber.ValueType(level[1])
    if message is not None:
        record.body.CopyFrom(any_value(message))
    record.trace_id = fields.take(TRACE_KEYS, lambda value: _hex_id(value, 16)) or b""
    record.span_id = fields.take(SPAN_KEYS, lambda value: _hex_id(value, 8)) or b""
    service = fields.take(SERVICE_KEYS, _service_name) if find_service else None
    record.attributes.extend(key_values(fields.rest))
    return record, service


def _object_in(line: bytes) -> dict[str, Any] | None:
    try:
        values = _decode(line.decode().removeprefix("\x1e"))  # The separator of `json-seq`.
    except (ValueError, RecursionError):
        return None
    if not isinstance(values, dict):
        return None
    return None if line.count(b"{") + line.count(b"[") > MAX_DEPTH and _is_too_deep(values) else values


def _unwrapped(values: dict[str, Any]) -> dict[str, Any]:
    """Docker's `json-file` has a container's line as text under `log`, and that line may be JSON too."""
    outer = dict(values)
    text = outer.pop("log").removesuffix("\n").removesuffix("\r")
    if (inner := _object_in(text.encode(errors="surrogatepass"))) and "docker.time" not in outer:
        outer["docker.time"] = outer.pop("time")
        if inner.keys().isdisjoint(outer):
            return inner | outer
    return values | {"log": text}


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(values := dict(pairs)) < len(pairs):
        raise ValueError("a repeated key would lose one of its values")
    return values


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError("a number that is too large would become infinity")
    return number


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_float=_finite, strict=False).decode


def _is_too_deep(values: dict[str, Any]) -> bool:
    level: list[Any] = list(values.values())
    for _ in range(MAX_DEPTH):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [item for each in nested for item in (each.values() if isinstance(each, dict) else each)]
    return any(isinstance(each, dict | list) for each in level)


def _nanoseconds(value: Any) -> int | None:
    """From ISO 8601, where no zone means local time, or from a count since 1970 in any usual unit."""
    if isinstance(value, dict):
        return _from_two_counts(value)
    text = str(value).strip()
    if re.fullmatch(r"[0-9]{1,19}(\.[0-9]+)?(e\+[0-9]{2})?", text):
        # The units are a thousand apart, so only one of them gives a year from 2001 to 2286.
        counts = (Decimal(text) * unit for unit in (10**9, 10**6, 10**3, 1))
        return next((int(count) for count in counts if 10**18 <= count < 10**19), None)
    if not (match := _ISO_TIME.fullmatch(text)):
        return None
    moment, fraction, zone = match.groups("")
    try:
        seconds = datetime.fromisoformat(
            moment.replace("/", "-") + zone.upper().replace("UTC", "Z")
        ).timestamp()
    except (ValueError, OverflowError):
        return None
    return _if_possible(int(seconds) * 10**9 + int(fraction[:9].ljust(9, "0")))


def _from_two_counts(value: dict[str, Any]) -> int | None:
    """As Google Cloud and Log4j write a time."""
    for seconds, nanoseconds in _SECONDS_AND_NANOSECONDS:
        if value.keys() == {seconds, nanoseconds} and all(type(each) is int for each in value.values()):
            return _if_possible(value[seconds] * 10**9 + value[nanoseconds])
    return None


def _microseconds(value: Any) -> int | None:
    return _if_possible(int(value) * 1000) if re.fullmatch("[0-9]{1,19}", str(value)) else None


def _if_possible(nanoseconds: int) -> int | None:
    return nanoseconds if 0 < nanoseconds < 2**64 else None


def _level(value: Any) -> tuple[str, int] | None:
    """Its name and its severity. Go's slog writes one between two names as `INFO+2`."""
    name = str(value).strip()
    name = _PINO_LEVELS.get(name, name)
    if severity := SEVERITIES.get(name.lower()):
        return name, severity
    if match := _SLOG_LEVEL.fullmatch(name):
        return name, min(max(1, SEVERITIES[match[1].lower()] + int(match[2])), HIGHEST)
    return None


def _journal_message(value: Any) -> Any:
    """The journal writes a message that has colours or bad bytes as a list of numbers."""
    if not isinstance(value, list) or not all(type(each) is int and 0 <= each < 256 for each in value):
        return value
    try:
        return bytes(value).decode()
    except UnicodeDecodeError:
        return bytes(value)


def _hex_id(value: Any, size: int) -> bytes | None:
    """Google Cloud puts the project before a trace id."""
    pattern = f"(?:projects/[^/]+/traces/)?([0-9a-fA-F]{{{2 * size}}})"
    return (
        bytes.fromhex(match[1])
        if isinstance(value, str) and (match := re.fullmatch(pattern, value))
        else None
    )


def _service_name(value: Any) -> str | None:
    return valid_text(value) if isinstance(value, str) and 0 < len(value) <= _LONGEST_SERVICE else None
