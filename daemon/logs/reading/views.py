"""Other schemas for OTLP's bytes, with which protobuf takes a batch apart without a Python loop.

Where OTLP repeats a message, a view may declare just one. Protobuf then merges them all, and each repeated
field of the result has the values of every one. Messages that are joined end to end merge in the same way.
"""

import functools
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_ONE, _MANY = _Field.LABEL_OPTIONAL, _Field.LABEL_REPEATED
_BYTES, _TIME = _Field.TYPE_BYTES, _Field.TYPE_FIXED64
_SCHEMA: dict[str, list[tuple[str, int, Any, Any]]] = {
    "items": [("items", 1, _MANY, _BYTES)],
    "groups": [("groups", 1, _MANY, "group")],
    "group": [("resource", 1, _ONE, _BYTES), ("scope", 2, _ONE, "scope")],
    "scope": [("records", 2, _MANY, _BYTES)],
    "scopes": [("scopes", 2, _MANY, "scope")],
    "raw_records": [("group", 1, _ONE, "group")],
    "records": [("group", 1, _ONE, "parsed_group")],
    "parsed_group": [("scope", 2, _ONE, "parsed_scope")],
    "parsed_scope": [("records", 2, _MANY, "record")],
    "record": [
        ("time", 1, _ONE, _TIME),
        ("severity_number", 2, _ONE, _Field.TYPE_INT32),
        ("severity_text", 3, _ONE, _BYTES),
        ("body", 5, _ONE, _BYTES),
        ("attribute", 6, _ONE, _BYTES),  # Overwriting a field is quicker than keeping an unknown one.
        ("trace_id", 9, _ONE, _BYTES),
        ("observed_time", 11, _ONE, _TIME),
        ("event_name", 12, _ONE, _BYTES),
    ],
    "attributes": [("pairs", 6, _MANY, _BYTES)],
    "pairs": [("keys", 1, _MANY, _BYTES), ("values", 2, _MANY, _BYTES)],
    "values": [
        ("strings", 1, _MANY, _BYTES),
        ("booleans", 2, _MANY, _Field.TYPE_BOOL),
        ("integers", 3, _MANY, _Field.TYPE_INT64),
        ("doubles", 4, _MANY, _Field.TYPE_DOUBLE),
        ("arrays", 5, _MANY, _BYTES),
        ("maps", 6, _MANY, _BYTES),
        ("binaries", 7, _MANY, _BYTES),
    ],
}


class Views(NamedTuple):
    """A group is a resource with its records. Piped lines of mixed services make one for nearly each line."""

    items: Any
    """As bytes: the groups of a request, the values of an array, or the pairs of a map or a resource."""
    groups: Any
    """Of a request: each group's resource and records, as bytes."""
    scopes: Any
    """Of one group: the records of each scope, as bytes. All else is kept, to be written out again."""
    raw_records: Any
    """Of a request: all records, as bytes."""
    records: Any
    """Of a request: all records, with their simple fields parsed."""
    attributes: Any
    """Of joined records: all attributes, as bytes."""
    pairs: Any
    """Of joined pairs: the keys and the values."""
    values: Any
    """Of joined values: those of each type."""


@functools.cache
def views() -> Views:
    """The message classes. They are built on first use, to keep them out of the daemon's start."""
    file = descriptor_pb2.FileDescriptorProto(name="views.proto", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field, number, label, kind in fields:
            typed: dict[str, Any] = {"type_name": f".{kind}"} if isinstance(kind, str) else {"type": kind}
            message.field.add(name=field, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return Views(*(message_factory.GetMessageClass(pool.FindMessageTypeByName(n)) for n in Views._fields))


def items_of(message: bytes) -> list[bytes]:
    return views().items.FromString(message).items[:]  # type: ignore[no-any-return]


def sizes_of(groups: Sequence[Any]) -> list[int]:
    """How many records each has, for the groups of `Views.groups`."""
    return list(map(len, map(attrgetter("scope.records"), groups)))
