"""Records as plain data."""

import base64
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from ramet.crdt.errors import RametError
from ramet.daemon.logs.otlp.protobuf import Request
from ramet.daemon.logs.otlp.severity import level_of, severity_number


def time_of(record: LogRecord, written: int) -> int:
    """When it happened, else when it was observed, else when it was handed over."""
    return record.time_unix_nano or record.observed_time_unix_nano or written


def plain_records(request: Request, device: str, written: int) -> Iterator[dict[str, Any]]:
    """As JSON-ready dictionaries."""
    for resource_logs in request.resource_logs:
        resource = plain_map(resource_logs.resource.attributes)
        for scope_logs in resource_logs.scope_logs:
            scope = {
                "name": scope_logs.scope.name,
                "version": scope_logs.scope.version,
                "attributes": plain_map(scope_logs.scope.attributes),
            }
            for record in scope_logs.log_records:
                yield {
                    "device": device,
                    "body": plain_value(record.body),
                    "time": time_of(record, written),
                    "level": level_of(severity_from(record.severity_number, record.severity_text)),
                    "time_unix_nano": record.time_unix_nano,
                    "observed_time_unix_nano": record.observed_time_unix_nano,
                    "severity_number": record.severity_number,
                    "severity_text": record.severity_text,
                    "event_name": record.event_name,
                    "trace_id": record.trace_id.hex(),
                    "span_id": record.span_id.hex(),
                    "flags": record.flags,
                    "attributes": plain_map(record.attributes),
                    "resource": resource,
                    "scope": scope,
                }


def plain_map(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: plain_value(pair.value) for pair in pairs}


def plain_value(value: AnyValue) -> Any:
    """What JSON has no type for is written as OTLP/JSON writes it."""
    match value.WhichOneof("value"):
        case "string_value" | "int_value" | "bool_value" as kind:
            return getattr(value, kind)
        case "double_value":
            number = value.double_value
            return number if math.isfinite(number) else {"doubleValue": json.dumps(number)}
        case "bytes_value":
            return {"bytesValue": base64.b64encode(value.bytes_value).decode()}
        case "array_value":
            return [plain_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return plain_map(value.kvlist_value.values)
    return None


def severity_from(number: int, text: str) -> int:
    """A record that only names its level has that level's number."""
    try:
        return number or severity_number(text or 0)
    except RametError:
        return 0
