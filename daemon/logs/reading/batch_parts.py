"""The parts of one request that a search needs, each read when it is first asked for."""

import functools
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, compress, groupby

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from ramet.daemon.logs.otlp.protobuf import Request
from ramet.daemon.logs.otlp.severity import HIGHEST
from ramet.daemon.logs.reading.columns import severities_in, views
from ramet.daemon.logs.reading.records import severity_of, time_of

# Two severities that OTLP does not have. In a column, they show where each record and each group ends.
_END, _GROUP_END = b"\x7f", b"\x7e"
_END_OF_RECORD = b"\x10" + _END
_END_OF_GROUP = b"\x12\x04\x12\x02\x10" + _GROUP_END  # A scope with one record.
_LARGE_GROUP = 32
_IS_ZERO = b"\1" + bytes(255)


class BatchParts:
    """A group is a resource with its records. Piped lines of mixed services make one for nearly each line."""

    def __init__(self, payload: bytes, written: int) -> None:
        self._payload = payload
        self._written = written
        self._groups: list[bytes] = views().groups.FromString(payload).groups[:]
        self._joined = views().group.FromString(_END_OF_GROUP.join([*self._groups, b""]))
        self.size = len(self._joined.scope.records) - len(self._groups)

    @functools.cached_property
    def _records_and_ends(self) -> list[bytes]:
        return self._joined.scope.records[:]  # type: ignore[no-any-return]

    @functools.cached_property
    def records(self) -> list[bytes]:
        return views().records.FromString(self._payload).group.scope.records[:]  # type: ignore[no-any-return]

    @functools.cached_property
    def group_sizes(self) -> list[int]:
        if len(self._groups) == 1:
            return [self.size]
        # Parsing each group is quicker than making the column, if the groups are few.
        if len(self._groups) * _LARGE_GROUP >= self.size and (column := self._numbers):
            return list(map(len, column.split(_GROUP_END)[:-1]))
        return [len(views().group.FromString(group).scope.records) for group in self._groups]

    @functools.cached_property
    def resources(self) -> list[bytes]:
        """One for each group."""
        if len(resources := self._joined.resources[:]) == len(self._groups):
            return resources  # type: ignore[no-any-return]
        return [b"".join(views().group.FromString(group).resources) for group in self._groups]

    @functools.cached_property
    def distinct_resources(self) -> set[bytes]:
        return set(self.resources)

    @functools.cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(self.group_sizes)]

    def group_of(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def record(self, position: int) -> LogRecord:
        return LogRecord.FromString(self.records[position])

    def excerpt(self, positions: Sequence[int]) -> Request:
        """The request with only these records. The others are never parsed."""
        if len(positions) == self.size:
            return Request.FromString(self._payload)
        request = Request()
        for group, members in groupby(positions, self.group_of):
            inside = [at - self._starts[group] for at in members]
            whole = len(inside) == self.group_sizes[group]
            data = self._groups[group] if whole else _with_only(self._groups[group], inside)
            request.resource_logs.add().ParseFromString(data)
        return request

    def times(self) -> Sequence[int]:
        merged = views().times.FromString(self._payload).group.scope.record
        column: list[int] = merged.times[:] or merged.observed_times[:]
        if len(column) == self.size and all(column):
            return column
        return [time_of(LogRecord.FromString(record), self._written) for record in self.records]

    def severities(self) -> bytes:
        """One for each record."""
        return self._severities.translate(None, _GROUP_END)

    def severities_by_group(self) -> list[bytes]:
        return self._severities.split(_GROUP_END)[:-1]

    @functools.cached_property
    def _numbers(self) -> bytes | None:
        """Each record's severity number or 0, and the end of each group. None if a number is unusual."""
        records = self._records_and_ends
        column = _aligned(severities_in(_END_OF_RECORD.join([b"", *records, b""])), len(records))
        return column if column and column.count(_GROUP_END) == len(self._groups) else None

    @functools.cached_property
    def _severities(self) -> bytes:
        """Like `_numbers`, but a record that only names its level has that level's number."""
        if column := self._numbers:
            unnumbered = compress(self._records_and_ends, column.translate(_IS_ZERO)) if 0 in column else ()
            if not any(views().level_names.FromString(b"".join(unnumbered)).severity_texts):
                return column
        return b"".join(
            bytes(map(_severity_byte, views().group.FromString(group).scope.records)) + _GROUP_END
            for group in self._groups
        )


def groups_with(patterns: list[re.Pattern[bytes]], payload: bytes) -> bytes:
    """The request with only the groups in which one of the patterns is found."""
    if not patterns:
        return b""
    if len(groups := views().groups.FromString(payload).groups[:]) == 1:
        return payload
    found = (compress(range(len(groups)), map(pattern.search, groups)) for pattern in patterns)
    kept = [groups[at] for at in sorted(set().union(*found))]
    return payload if len(kept) == len(groups) else bytes(views().groups(groups=kept).SerializeToString())


def _severity_byte(record: bytes) -> int:
    """A number that is too high has no level, and passes every filter, as the next above the highest does."""
    return min(max(0, severity_of(LogRecord.FromString(record))), HIGHEST + 1)


def _with_only(group: bytes, positions: list[int]) -> bytes:
    message, end = views().scopes.FromString(group), 0
    for scope in message.scopes:
        start, end = end, end + len(scope.records)
        inside = positions[bisect_left(positions, start) : bisect_left(positions, end)]
        kept = [scope.records[at - start] for at in inside]
        scope.ClearField("records")
        scope.records.extend(kept)
    for at in reversed(range(len(message.scopes))):
        if not message.scopes[at].records:
            del message.scopes[at]
    return bytes(message.SerializeToString())


def _aligned(column: bytes, size: int) -> bytes | None:
    """A severity for each record, with 0 for none, from a column that has `_END` around each record."""
    for _ in range(2):  # Neighbours share an end, so one pass fills only every other gap.
        column = column.replace(_END * 2, _END + b"\0" + _END)
    severities = column[1::2]
    is_sound = column[::2] == _END * (size + 1) and _END not in severities and severities.isascii()
    return severities if is_sound else None
