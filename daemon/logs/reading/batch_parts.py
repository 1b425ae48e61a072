"""The parts of one request that a search needs, each read when it is first asked for."""

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, compress, groupby, pairwise

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from ramet.daemon.logs.otlp.protobuf import Request
from ramet.daemon.logs.reading.columns import severities_in, views
from ramet.daemon.logs.reading.records import severity_of, time_of

# A scope with one empty record. Put after each group, it shows among the records where the group ends.
_END_OF_GROUP = b"\x12\x02\x12\x00"
# An impossible severity. Put around each record, it shows in a column which records have no number.
_END = b"\x7f"
_END_OF_RECORD = b"\x10" + _END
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
        if len(records := list(filter(None, self._records_and_ends))) == self.size:
            return records
        # Some are empty themselves, and look like ends.
        return [record for group in self._groups for record in views().group.FromString(group).scope.records]

    @functools.cached_property
    def group_sizes(self) -> list[int]:
        if len(self._groups) == 1:
            return [self.size]
        if len(self._groups) * _LARGE_GROUP < self.size:
            return self._sizes_one_by_one()
        *runs, _ = bytes(map(bool, self._records_and_ends)).split(b"\0")
        if len(runs) == len(self._groups):
            return list(map(len, runs))
        return self._sizes_one_by_one()

    def _sizes_one_by_one(self) -> list[int]:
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

    def by_group(self, column: bytes) -> Iterator[bytes]:
        """A column with a value for each record, cut into one part for each group."""
        return (column[start:end] for start, end in pairwise(self._starts))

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

    @functools.cached_property
    def severities(self) -> Sequence[int]:
        column = severities_in(_END_OF_RECORD.join([b"", *self.records, b""]))
        if aligned := _aligned(column, self.size):
            unnumbered = (
                b"".join(compress(self.records, aligned.translate(_IS_ZERO))) if 0 in aligned else b""
            )
            if not any(views().level_names.FromString(unnumbered).severity_texts):
                return aligned
        return [severity_of(LogRecord.FromString(record)) for record in self.records]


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
