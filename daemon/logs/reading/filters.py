"""What a reader asks for. Each condition has an exact test, and a quick one on bytes that never misses."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from ramet.crdt.errors import RametError
from ramet.daemon.logs.otlp.severity import severity_number
from ramet.daemon.logs.otlp.values import any_value, valid_text
from ramet.daemon.logs.reading.text_search import Contains


class Equals:
    """An attribute has a value. The text `7` also stands for the number, and `true` for the boolean."""

    def __init__(self, key: str, value: str | float) -> None:
        text = str(value).lower() if isinstance(value, bool) else valid_text(value)
        meanings: list[object] = [text]
        if text.lower() in ("true", "false"):
            meanings.append(text.lower() == "true")
        if re.fullmatch(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
            with contextlib.suppress(ValueError):
                meanings.append(int(text))
            if len(meanings) == 1 or float(text) == meanings[1]:
                meanings.append(float(text))
        self._key = key
        self._values = [any_value(meaning) for meaning in meanings]
        # For a few bytes, a pattern is quicker than `in`.
        self._patterns = [re.compile(re.escape(each.SerializeToString())) for each in self._values]

    def may_be_in(self, data: bytes) -> bool:
        return any(pattern.search(data) for pattern in self._patterns)

    def encodings_in(self, data: bytes) -> list[re.Pattern[bytes]]:
        """A pattern for each encoding of the value that the data has."""
        return [pattern for pattern in self._patterns if pattern.search(data)]

    def holds(self, attributes: Iterable[KeyValue], prefix: str = "") -> bool:
        """A key with dots also reaches into maps."""
        for pair in attributes:
            key = prefix + pair.key
            if key == self._key and pair.value in self._values:
                return True
            if self._key.startswith(key + ".") and self.holds(pair.value.kvlist_value.values, key + "."):
                return True
        return False


class Filter(NamedTuple):
    since: int
    """Nanoseconds since 1970, inclusive."""
    until: int | None
    """Exclusive."""
    severity: int
    trace: str
    text: Contains | None
    service: Equals | None
    where: list[Equals]

    @classmethod
    def of(
        cls,
        since: int | None,
        until: int | None,
        severity: str | int | None,
        trace: str | None,
        text: str | None,
        service: str | None,
        where: Mapping[str, str | float] | None,
    ) -> "Filter":
        if not re.fullmatch("[0-9a-f]*", trace := (trace or "").strip().lower()):
            raise RametError("a trace id is written in hex, as `ramet logs show` prints it")
        if not all(isinstance(value, str | int | float) for value in (where or {}).values()):
            raise RametError("an attribute can be compared only with text, a number or a boolean")
        return cls(
            since or 0,
            until,
            severity_number(severity or 0),
            trace,
            Contains(text) if text else None,
            Equals("service.name", service) if service else None,
            [Equals(key, value) for key, value in (where or {}).items()],
        )

    @property
    def trace_bytes(self) -> bytes:
        return bytes.fromhex(self.trace[: len(self.trace) // 2 * 2])
