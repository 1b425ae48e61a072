"""The records of some batches, laid out so that a filter need not parse any of them."""

from array import array
from binascii import hexlify
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, chain, count, islice, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import zstandard
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from ramet.crdt.format.logs.ops import MAX_BATCH_RECORDS
from ramet.daemon.logs.otlp.protobuf import BadRequestError, bytes_field, parse
from ramet.daemon.logs.reading.records import plain_value, severity_from
from ramet.daemon.logs.reading.spelling import SEPARATOR, folded_lines, lines, spell_pairs, spell_values
from ramet.daemon.logs.reading.views import items_of, sizes_of, views
from ramet.daemon.logs.store.batches import StoredBatch
from ramet.storage.steps import Steps

VERSION = 2
"""Raise it when the same records would give other columns. Files of other versions are then built again."""
END_OF_RECORD, FIRST_PAIR = "\n", 128
_NO_PAIR = b"\xff"  # No valid attribute has these bytes, so they can mark where a record ends.
_PACKED = ("kinds", "resource_facts", "times", "traces", "bodies", "pairs", "pair_texts", "pair_facts")
_STEP_BYTES = 128 << 10
_STEP_PAIR_BYTES = 32 << 10
_LARGEST_BATCH = 2 << 20  # More than any release writes. It keeps the numbers of pairs within Unicode.


class Columns(NamedTuple):
    """Large columns are compressed, and a filter unpacks only those that it needs.

    A column of numbers is a string with a character for each, since `str` can search and translate quickly.
    """

    sizes: list[int]
    """For each batch, its records. A malformed batch has none, as every device skips it."""
    group_starts: list[bytes]
    """For each batch, the position at which each group starts, and its end, as 16-bit numbers."""
    kinds: bytes
    """For each record, a character: its place in `kind_table`."""
    kind_table: list[tuple[int, int]]
    """A resource's number and a severity."""
    services: list[str]
    """For each resource."""
    resource_facts: bytes
    """A line for each resource."""
    earliest: int
    latest: int
    times: bytes
    traces: bytes
    """A line for each record: a separator, and the id in hex."""
    bodies: bytes
    """A line for each record: the text of its body, and its event name."""
    pairs: bytes
    """For each record, a character for each attribute, and `END_OF_RECORD`. Equal attributes share one."""
    pair_texts: bytes
    """A line for each of those characters, from `FIRST_PAIR` on."""
    pair_facts: bytes


def unpacked(column: bytes) -> bytes:
    return zstandard.decompress(column)


def characters(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def build_columns(batches: Iterable[StoredBatch | None]) -> Steps[Columns]:
    """None stands for a batch that cannot be read. A step takes a few milliseconds."""
    builder = _ColumnBuilder()
    for batch in batches:
        builder.add(batch)
        yield
    return (yield from builder.finish())


class _ColumnBuilder:
    def __init__(self) -> None:
        self._sizes: list[int] = []
        self._group_counts: list[int] = []
        self._group_sizes: list[int] = []
        self._waiting: list[StoredBatch] = []
        self._waiting_bytes = 0
        self._kind_numbers: dict[tuple[bytes, int, bytes], str] = defaultdict(map(chr, count()).__next__)
        self._pair_numbers: dict[bytes, str] = defaultdict(map(chr, count(FIRST_PAIR)).__next__)
        self._pair_numbers[_NO_PAIR] = END_OF_RECORD
        self._times = array("Q")
        self._parts: dict[str, list[bytes]] = defaultdict(list)

    def add(self, batch: StoredBatch | None) -> None:
        groups = _count_groups(batch) if batch else 0
        self._group_counts.append(groups)
        self._sizes.append(batch.records if batch and groups else 0)
        if batch and groups:
            self._waiting.append(batch)
            self._waiting_bytes += len(batch.payload)
        if self._waiting_bytes >= _STEP_BYTES:
            self._add_waiting()

    def finish(self) -> Steps[Columns]:
        self._add_waiting()
        pairs = list(self._pair_numbers)[1:]
        step = 1 + len(pairs) * _STEP_PAIR_BYTES // (1 + sum(map(len, pairs)))
        for start in range(0, len(pairs), step):
            yield
            spelled = spell_pairs(pairs[start : start + step])
            self._parts["pair_texts"].append(folded_lines(spelled.texts))
            self._parts["pair_facts"].append(lines(spelled.facts))
        resources: dict[bytes, int] = defaultdict(count().__next__)
        kind_table = [
            (resources[resource], severity_from(number, name.decode()))
            for resource, number, name in self._kind_numbers
        ]
        services = []
        for resource in resources:
            yield
            services.append(_service_in(resource))
            self._parts["resource_facts"].append(lines([b"".join(spell_pairs(items_of(resource)).facts)]))
        self._parts["times"].append(self._times.tobytes())
        packed, compressor = {}, zstandard.ZstdCompressor(level=1)
        for name in _PACKED:
            yield
            packed[name] = compressor.compress(b"".join(self._parts.pop(name, ())))
        sizes = iter(self._group_sizes)
        starts = (accumulate(islice(sizes, groups), initial=0) for groups in self._group_counts)
        return Columns(
            sizes=self._sizes,
            group_starts=[array("H", each).tobytes() for each in starts],
            kind_table=kind_table,
            services=services,
            earliest=min(self._times, default=0),
            latest=max(self._times, default=0),
            **packed,
        )

    def _add_waiting(self) -> None:
        """Small batches go together, since requests that are joined end to end are one request."""
        batches, self._waiting, self._waiting_bytes = self._waiting, [], 0
        payload = b"".join(batch.payload for batch in batches)
        records = views().records.FromString(payload).group.scope.records[:]

        def field(name: str) -> list[Any]:
            return list(map(attrgetter(name), records))

        groups = views().groups.FromString(payload).groups[:]
        sizes = sizes_of(groups)
        self._group_sizes += sizes
        resources = chain.from_iterable(map(repeat, map(attrgetter("resource"), groups), sizes))
        kinds = zip(resources, field("severity_number"), field("severity_text"), strict=True)
        self._parts["kinds"].append(_encoded(map(self._kind_numbers.__getitem__, kinds)))

        if not all(times := field("time")):
            written = chain.from_iterable(repeat(batch.written, batch.records) for batch in batches)
            choices = zip(times, field("observed_time"), written, strict=True)
            times = [time or observed or handed_over for time, observed, handed_over in choices]
        self._times.extend(times)
        self._parts["traces"].append(lines([SEPARATOR + hexlify(each) for each in field("trace_id")]))

        texts = spell_values(field("body")).texts
        if any(events := field("event_name")):
            texts = list(map(SEPARATOR.join, zip(texts, events, strict=True)))
        self._parts["bodies"].append(folded_lines(texts))

        ended = bytes_field(6, _NO_PAIR).join([*_raw_records(payload)[:], b""])
        pairs = views().attributes.FromString(ended).pairs[:]
        self._parts["pairs"].append(_encoded(map(self._pair_numbers.__getitem__, pairs)))


def _count_groups(batch: StoredBatch) -> int:
    """0 if the batch is malformed."""
    if len(batch.payload) > _LARGEST_BATCH or batch.records > MAX_BATCH_RECORDS:
        return 0
    try:
        groups = len(parse(batch.payload).resource_logs)
    except BadRequestError:
        return 0
    return groups if len(_raw_records(batch.payload)) == batch.records else 0


def _raw_records(payload: bytes) -> Any:
    return views().raw_records.FromString(payload).group.scope.records


def _encoded(numbers: Iterable[str]) -> bytes:
    return "".join(numbers).encode(errors="surrogatepass")


def _service_in(resource: bytes) -> str:
    names = [pair.value for pair in Resource.FromString(resource).attributes if pair.key == "service.name"]
    return str(plain_value(names[-1])) if names else ""
