"""Cheap views of a request, so that a search need not visit each record in Python.

They are other schemas for the same bytes. Where OTLP repeats a message, a view may declare just one. Protobuf
then merges them all, and each repeated field of the result becomes a column with the values of every one.
"""

import functools
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_ONE, _MANY = _Field.LABEL_OPTIONAL, _Field.LABEL_REPEATED
_BYTES, _TIME = _Field.TYPE_BYTES, _Field.TYPE_FIXED64
_SCHEMA: dict[str, list[tuple[str, int, Any, Any]]] = {
    "Groups": [("groups", 1, _MANY, _BYTES)],
    "Group": [("resources", 1, _MANY, _BYTES), ("scope", 2, _ONE, "RawScope")],
    "RawScope": [("records", 2, _MANY, _BYTES)],
    "Records": [("group", 1, _ONE, "RecordsGroup")],
    "RecordsGroup": [("resource", 1, _ONE, _BYTES), ("scope", 2, _ONE, "RawScope")],
    "Scopes": [("scopes", 2, _MANY, "RawScope")],
    "Times": [("group", 1, _ONE, "TimesGroup")],
    "TimesGroup": [("scope", 2, _ONE, "TimesScope")],
    "TimesScope": [("record", 2, _ONE, "TimesRecord")],
    "TimesRecord": [("times", 1, _MANY, _TIME), ("observed_times", 11, _MANY, _TIME)],
    "Levels": [("severities", 2, _MANY, _Field.TYPE_INT32)],
    "PackedLevels": [("severities", 2, _ONE, _BYTES)],
    "LevelNames": [("severity_texts", 3, _MANY, _BYTES)],
    "Numbers": [("resource", 1, _ONE, "NumbersResource")],
    "NumbersResource": [("scope", 2, _ONE, "NumbersScope")],
    "NumbersScope": [("record", 2, _ONE, "NumbersRecord")],
    "NumbersRecord": [("body", 5, _ONE, "Value"), ("pair", 6, _ONE, "Pair")],
    # Protobuf gets past a key or a text that it may overwrite more quickly than past an unknown field.
    "Pair": [("key", 1, _ONE, _BYTES), ("value", 2, _ONE, "Value")],
    "Array": [("value", 1, _ONE, "Value")],
    "Map": [("pair", 1, _ONE, "Pair")],
    "Value": [
        ("text", 1, _ONE, _BYTES),
        ("booleans", 2, _MANY, _Field.TYPE_BOOL),
        ("integers", 3, _MANY, _Field.TYPE_INT64),
        ("doubles", 4, _MANY, _Field.TYPE_DOUBLE),
        ("array", 5, _ONE, "Array"),
        ("map", 6, _ONE, "Map"),
    ],
}


class Views(NamedTuple):
    groups: Any
    """Of a request: each resource with its records, as bytes."""
    group: Any
    """Of groups that are joined end to end: all resources and all records, as bytes."""
    records: Any
    """Of a request: all records, as bytes."""
    scopes: Any
    """Of one group: the records of each scope, as bytes. All else is kept, to be written out again."""
    times: Any
    """Of a request: the times of the records that have them."""
    levels: Any
    """Of records that are joined end to end: the severity numbers of those that have one."""
    packed_levels: Any
    level_names: Any
    numbers: Any


@functools.cache
def views() -> Views:
    """The message classes. They are built on first use, to keep them out of the daemon's start."""
    file = descriptor_pb2.FileDescriptorProto(name="views.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field, number, label, kind in fields:
            typed: dict[str, Any] = {"type_name": kind} if isinstance(kind, str) else {"type": kind}
            message.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    roots = map(
        pool.FindMessageTypeByName,
        ("Groups", "Group", "Records", "Scopes", "Times", "Levels", "PackedLevels", "LevelNames", "Numbers"),
    )
    return Views(*map(message_factory.GetMessageClass, roots))


def severities_in(records: bytes) -> bytes:
    """The severity numbers of records that are joined end to end. Each under 128 takes one byte."""
    levels = views().levels.FromString(records)
    levels.DiscardUnknownFields()
    return bytes(views().packed_levels.FromString(levels.SerializeToString()).severities)


def numbers_in(payload: bytes) -> list[float]:
    """Every number and boolean in the records' bodies and attributes."""
    record = views().numbers.FromString(payload).resource.scope.record
    numbers: list[float] = []
    values = [record.body, record.pair.value]
    for value in values:
        numbers += [*set(value.booleans[:]), *set(value.integers[:]), *value.doubles[:]]
        if value.HasField("array"):
            values.append(value.array.value)
        if value.HasField("map"):
            values.append(value.map.pair.value)
    return numbers
