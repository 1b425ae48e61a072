"""OTLP/JSON, which is protobuf's JSON mapping but for ids in hex and enums as numbers.

Run as a program, it converts standard input to protobuf.
"""

import base64
import json
import sys
from collections.abc import Iterator
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import Message

from ramet.daemon.logs.otlp import MAX_REQUEST_FIELDS, BadRequestError, Request

EXIT_BAD_REQUEST = 65

# The library would also take the original field names, and read them as base64.
_ID_KEYS = ("traceId", "spanId", "trace_id", "span_id")
_RECORDS_PER_STEP = 32


def from_json(data: bytes, request: Request) -> Iterator[None]:
    """Fill `request`, yielding between short steps."""
    try:
        document = json.loads(data)
        records = [
            [
                _take(scope, "logRecords", "log_records")
                for scope in _list(resource, "scopeLogs", "scope_logs")
            ]
            for resource in _list(document, "resourceLogs", "resource_logs")
        ]
        if sum(len(each) for scopes in records for each in scopes) > MAX_REQUEST_FIELDS:
            raise ValueError(f"over {MAX_REQUEST_FIELDS:,} records")
        for resource, scopes in zip(_list(document, "resourceLogs", "resource_logs"), records, strict=True):
            yield
            resource_logs = _fill(request.resource_logs.add(), resource)
            for scope_logs, scope_records in zip(resource_logs.scope_logs, scopes, strict=True):
                for position, record in enumerate(scope_records, 1):
                    _fill(scope_logs.log_records.add(), _with_base64_ids(record))
                    if position % _RECORDS_PER_STEP == 0:
                        yield
    except (json_format.ParseError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise BadRequestError(f"the body is not an OTLP/JSON logs request ({str(error)[:200]})") from error


def to_json(message: Message) -> dict[str, Any]:
    document = json_format.MessageToDict(message, use_integers_for_enums=True)
    for resource in document.get("resourceLogs", ()):
        for scope in resource.get("scopeLogs", ()):
            for record in scope.get("logRecords", ()):
                record |= {key: base64.b64decode(record[key]).hex() for key in _ID_KEYS if key in record}
    return document


def _fill(message: Any, value: Any) -> Any:
    return json_format.ParseDict(value, message, ignore_unknown_fields=True)


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected an object, not {type(value).__name__}")
    return value


def _list(value: Any, key: str, original: str) -> list[Any]:
    found = _object(value).get(key, value.get(original))
    if found is not None and not isinstance(found, list):
        raise ValueError(f"{key} must be an array")
    return found or []


def _take(value: Any, key: str, original: str) -> list[Any]:
    found = _list(value, key, original)
    value.pop(key, None)
    value.pop(original, None)
    return found


def _with_base64_ids(record: Any) -> dict[str, Any]:
    for key in _ID_KEYS:
        if _object(record).get(key):
            try:
                record[key] = base64.b64encode(bytes.fromhex(record[key])).decode()
            except (ValueError, TypeError):
                raise ValueError(f"{key} must be in hex") from None
    return _object(record)


def _main() -> int:
    request = Request()
    try:
        for _ in from_json(sys.stdin.buffer.read(), request):
            pass
    except BadRequestError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        return EXIT_BAD_REQUEST
    sys.stdout.buffer.write(request.SerializeToString())
    return 0


if __name__ == "__main__":
    sys.exit(_main())
