"""Where loggers put the parts of a record in a JSON object."""

from collections.abc import Callable
from typing import Any, TypeVar

_T = TypeVar("_T")

# In lower case, and the first that is understood wins. A dot is part of a key, or leads into an object.
TIME_KEYS = [
    "time",
    "timestamp",
    "@timestamp",
    "ts",
    "@t",
    "asctime",
    "datetime",
    "timemillis",
    "__realtime_timestamp",
    "instant",
    "timestampseconds",
    "record.time.repr",
    "docker.time",
]
LEVEL_KEYS = [
    "levelname",
    "level_name",
    "severity",
    "severity_text",
    "severitytext",
    "level",
    "level.name",
    "log.level",
    "loglevel",
    "lvl",
    "@l",
    "@level",
    "record.level.name",
]
MESSAGE_KEYS = [
    "message",
    "msg",
    "@m",
    "@mt",
    "@message",
    "short_message",
    "renderedmessage",
    "messagetemplate",
    "fields.message",
    "record.message",
    "textpayload",
    "jsonpayload.message",
    "event",
    "body",
    "log",
]
SERVICE_KEYS = [
    "service.name",
    "service_name",
    "service",
    "servicecontext.service",
    "syslog_identifier",
    "_systemd_unit",
]
TRACE_KEYS = [
    "trace_id",
    "traceid",
    "trace.id",
    "oteltraceid",
    "@tr",
    "trace",
    "logging.googleapis.com/trace",
]
SPAN_KEYS = ["span_id", "spanid", "span.id", "otelspanid", "@sp", "logging.googleapis.com/spanid"]

_OUTER_KEYS = {
    key[:at]
    for key in (*TIME_KEYS, *LEVEL_KEYS, *MESSAGE_KEYS, *SERVICE_KEYS, *TRACE_KEYS, *SPAN_KEYS)
    for at in range(len(key))
    if key[at] == "."
}


class Fields:
    """An object's fields. Those that are taken out leave the attributes."""

    def __init__(self, values: dict[str, Any], prefix: str = "") -> None:
        self.rest = values
        self._spellings = {prefix + key.lower(): key for key in reversed(values)}
        self._inner: dict[str, Fields] = {}
        for outer in sorted(_OUTER_KEYS.intersection(self._spellings)):
            if isinstance(value := values[key := self._spellings[outer]], dict):
                self._inner[key] = inner = Fields(value, outer + ".")
                self._spellings = dict.fromkeys(inner._spellings, key) | self._spellings
        self._prefix = prefix

    def take(self, names: list[str], read: Callable[[Any], _T | None]) -> _T | None:
        for name in filter(self._spellings.__contains__, names):
            if (key := self._spellings[name]) not in self.rest:
                continue
            inner = None if name == self._prefix + key.lower() else self._inner[key]
            if (value := inner.take([name], read) if inner else read(self.rest[key])) is not None:
                if not (inner and inner.rest):
                    del self.rest[key]
                return value
        return None
