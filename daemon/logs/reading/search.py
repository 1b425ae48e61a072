"""Finds the records of one batch that pass a filter. It parses only those that the quick tests leave."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, compress, repeat

from google.protobuf.message import DecodeError
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from ramet.daemon.logs.otlp.protobuf import Request
from ramet.daemon.logs.reading.batch_parts import BatchParts, groups_with
from ramet.daemon.logs.reading.filters import Equals, Filter
from ramet.daemon.logs.reading.records import plain_map

_MARK = re.compile(b"\1")
_FEW = 8
"""When under one record in so many is left, it is quicker to look each up than to go through all."""


class Search:
    """Every device skips a malformed op, so a payload that does not parse has no records.

    It first drops the groups that cannot match, so its positions mean something only to `excerpt`.
    """

    def __init__(self, wanted: Filter, payload: bytes, written: int) -> None:
        self._filter = wanted
        self._payload = payload
        self.written = written

    def positions(self) -> Sequence[int]:
        try:
            return self._passing()
        except DecodeError:
            return []

    def excerpt(self, positions: Sequence[int]) -> Request | None:
        """The request with only these records."""
        try:
            return self._batch.excerpt(positions)
        except DecodeError:
            return None

    def severities_by_service(self, service_of: Callable[[bytes], str]) -> list[tuple[str, bytes]]:
        """Of the records that pass. A service can come more than once."""
        runs: dict[bytes, bytearray] = defaultdict(bytearray)
        try:
            for resource, severities in self._severities_by_resource():
                runs[resource] += severities
            return [(service_of(resource), bytes(run)) for resource, run in runs.items() if run]
        except DecodeError:
            return []

    @functools.cached_property
    def _batch(self) -> BatchParts:
        return BatchParts(self._payload, self.written)

    def _severities_by_resource(self) -> Iterable[tuple[bytes, bytes]]:
        if not (passed := self._passing()):
            return []
        batch = self._batch
        if len(passed) == batch.size:
            return zip(batch.resources, batch.severities_by_group(), strict=True)
        severities = batch.severities()
        return zip(self._resources_of(passed), [severities[at : at + 1] for at in passed], strict=True)

    def _passing(self) -> Sequence[int]:
        wanted, payload = self._filter, self._payload
        if wanted.trace_bytes not in payload:
            return []
        if wanted.service:
            payload = groups_with(wanted.service.encodings_in(payload), payload)
        encodings = wanted.where[0].encodings_in(payload) if wanted.where else []
        if wanted.where:
            payload = groups_with(encodings, payload)
        if not payload:
            return []
        self._payload = payload
        sieve = wanted.text.sieve_for(payload) if wanted.text else None
        if wanted.text and not sieve:
            return []
        batch = self._batch
        passed = self._by_columns()
        if passed and wanted.trace:
            start, records = wanted.trace_bytes, batch.records
            passed = [at for at in passed if start in records[at]]
            passed = [at for at in passed if batch.record(at).trace_id.hex().startswith(wanted.trace)]
        if passed and wanted.service:
            passed = self._by_resource(wanted.service, passed)
        if passed and wanted.where:
            passed = self._by_attributes(passed, encodings)
        if passed and sieve and wanted.text:
            passed = [at for at in sieve.narrow(batch.records, passed) if wanted.text.holds(batch.record(at))]
        return passed

    def _by_columns(self) -> Sequence[int]:
        since, until, least = self._filter.since, self._filter.until, self._filter.severity
        passed: Sequence[int] = range(self._batch.size)
        if passed and (since or until is not None):
            times, until = self._batch.times(), 2**64 if until is None else until
            if (latest := max(times)) < since or (earliest := min(times)) >= until:
                return []
            if earliest < since or latest >= until:
                passed = [at for at in passed if since <= times[at] < until]
        if passed and least:
            severities = self._batch.severities()
            if len(passed) == len(severities):
                marks = severities.translate(bytes(least).ljust(256, b"\1"))
                return [mark.start() for mark in _MARK.finditer(marks)]
            passed = [at for at in passed if severities[at] >= least]
        return passed

    def _by_resource(self, condition: Equals, passed: Sequence[int]) -> list[int]:
        if not condition.may_be_in(b"".join(distinct := self._batch.distinct_resources)):
            return []
        wanted = {each for each in distinct if condition.holds(Resource.FromString(each).attributes)}
        return list(compress(passed, map(wanted.__contains__, self._resources_of(passed)))) if wanted else []

    def _by_attributes(self, passed: Sequence[int], encodings: list[re.Pattern[bytes]]) -> Sequence[int]:
        """The quick tests of all conditions go first, so that only what passes them all is parsed.

        `encodings` are those of the first condition's value that the batch has.
        """
        batch = self._batch
        inherited: dict[Equals, set[int]] = {}
        for condition in self._filter.where:
            left = batch.records if len(passed) == batch.size else [batch.records[at] for at in passed]
            patterns = condition.encodings_in(b"".join(left)) if inherited else encodings
            inherited[condition] = sure = set(self._by_resource(condition, passed))
            likely = (compress(passed, map(pattern.search, left)) for pattern in patterns)
            if not (passed := sorted(sure.union(*likely))):
                break
        for condition, sure in inherited.items():
            passed = [at for at in passed if at in sure or condition.holds(batch.record(at).attributes)]
        return passed

    def _resources_of(self, passed: Sequence[int]) -> list[bytes]:
        batch = self._batch
        if len(passed) * _FEW < batch.size:
            return [batch.resources[batch.group_of(at)] for at in passed]
        resources = list(chain.from_iterable(map(repeat, batch.resources, batch.group_sizes)))
        return resources if len(passed) == batch.size else [resources[at] for at in passed]


def service_in(resource: bytes) -> str:
    return str(plain_map(Resource.FromString(resource).attributes).get("service.name", ""))
