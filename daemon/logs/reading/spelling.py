"""Spells OTLP values as lines of bytes, so that a filter becomes a search for fixed bytes.

A value's *text* is what `--text` looks at. An attribute's *facts* are what `--where` looks at: its key, type
and text. A map has the facts of its members, under keys with dots, and an array those of its items.
UTF-8 never has the separators, so no value can pass for another.
Each function takes many values, and loops in Python only over maps and arrays.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from typing import NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from ramet.daemon.logs.reading.views import items_of, views

END_OF_LINE, SEPARATOR, _START, _FOUND = b"\xff", b"\xfe", b"\xfd", b"\xfc"
_FACT = _START + b"%b" + SEPARATOR + b"%b%b" + SEPARATOR
LONGEST_KEY = 256
"""In bytes, with dots. Each member repeats its map's key, so a longer one could fill the memory."""
_FACT_WITH_LONG_KEY = re.compile(b"%b[^%b]{%d}[^%b]*" % (_START, SEPARATOR, LONGEST_KEY + 1, _START))
_ALL_BUT_MARKS = bytes(byte for byte in range(256) if byte not in END_OF_LINE + _FOUND)
# A value's first byte gives its type.
_STRING, _BOOLEAN, _INTEGER, _DOUBLE, _ARRAY, _MAP, _BINARY = (bytes([tag]) for tag in b"\n\x10\x18!*2:")


class Values(NamedTuple):
    types: list[bytes]
    texts: list[bytes]
    map_facts: list[bytes]
    """For each value that is a map, the facts of its members."""
    array_facts: list[bytes]
    """For each value that is an array, the facts of its items, with empty keys."""


class Pairs(NamedTuple):
    keys: list[bytes]
    texts: list[bytes]
    facts: list[bytes]


def spell_values(values: list[bytes]) -> Values:
    """Each is an encoded `AnyValue`."""
    try:
        return _spell_plain(values)
    except DecodeError:
        return _spell_plain(list(map(_plain, values)))


def spell_pairs(pairs: list[bytes]) -> Pairs:
    """Each is an encoded `KeyValue`."""
    joined = views().pairs.FromString(b"".join(pairs))
    keys, values = joined.keys[:], joined.values[:]
    if not len(keys) == len(values) == len(pairs):  # An empty key or value may be left out.
        parsed = list(map(KeyValue.FromString, pairs))
        keys = [pair.key.encode() for pair in parsed]
        values = [pair.value.SerializeToString() for pair in parsed]
    spelled = spell_values(values)
    return Pairs(keys, spelled.texts, _facts(keys, spelled))


def folded_lines(texts: list[bytes]) -> bytes:
    """A line for each text, with its case folded."""
    if not b"".join(texts).isascii():
        texts = [text if text.isascii() else _folded(text) for text in texts]
    return lines(texts).lower()


def lines(texts: Iterable[bytes]) -> bytes:
    return END_OF_LINE.join([*texts, b""])


def lines_with(needles: Sequence[bytes], data: bytes) -> bytes | None:
    """A byte for each line: 1 if it has one of the needles, else 0. None if no line has."""
    if len(needles) == 1:  # This costs less for each match, and a pattern less for each further needle.
        marked = data.replace(needles[0], _FOUND)
    else:
        marked = re.sub(b"|".join(map(re.escape, needles)), _FOUND, data)
    if _FOUND not in marked:
        return None
    return line_marks(marked.translate(None, _ALL_BUT_MARKS), _FOUND, END_OF_LINE)


def line_marks(marks: bytes, found: bytes, end: bytes) -> bytes:
    """`marks` has only these two bytes. The result has one for each `end`: 1 if `found` is before it."""
    return marks.replace(found + end, b"\1").translate(bytes.maketrans(end, b"\0"), found)


def _spell_plain(values: list[bytes]) -> Values:
    """Raises DecodeError unless each value has just one field."""
    types = [value[:1] for value in values]
    typed, tags = views().values.FromString(b"".join(values)), b"".join(types)
    columns = {
        _STRING: typed.strings,
        _BOOLEAN: typed.booleans,
        _INTEGER: typed.integers,
        _DOUBLE: typed.doubles,
        _ARRAY: typed.arrays,
        _MAP: typed.maps,
        _BINARY: typed.binaries,
    }
    if any(len(column) != tags.count(tag) for tag, column in columns.items()):
        raise DecodeError
    if len(typed.strings) == len(values):
        return Values(types, typed.strings[:], [], [])
    arrays, maps = list(map(items_of, typed.arrays)), list(map(items_of, typed.maps))
    members = spell_pairs(list(chain.from_iterable(maps)))
    items = spell_values(list(chain.from_iterable(arrays)))
    texts: dict[bytes, Iterator[bytes]] = defaultdict(lambda: repeat(b""))
    texts |= {
        _STRING: iter(typed.strings[:]),
        _BOOLEAN: map((b"false", b"true").__getitem__, typed.booleans[:]),
        _INTEGER: map(b"%d".__mod__, typed.integers[:]),
        _DOUBLE: map(b"%r".__mod__, typed.doubles[:]),
        _ARRAY: _joined(items.texts, arrays),
        _MAP: _joined(map(SEPARATOR.join, zip(members.keys, members.texts, strict=True)), maps),
        _BINARY: (data.decode(errors="replace").encode() for data in typed.binaries),
    }
    return Values(
        types,
        list(map(next, map(texts.__getitem__, types))),
        list(_joined(members.facts, maps)),
        list(_joined(_facts([b""] * len(items.types), items), arrays)),
    )


def _facts(keys: list[bytes], values: Values) -> list[bytes]:
    facts = list(map(_FACT.__mod__, zip(keys, values.types, values.texts, strict=True)))
    for kind, dot, containers in ((_MAP, b".", values.map_facts), (_ARRAY, b"", values.array_facts)):
        at = -1
        for inner in containers:
            at = values.types.index(kind, at + 1)
            own = inner.replace(_START, _START + keys[at][: LONGEST_KEY + 1] + dot)
            facts[at] = _FACT_WITH_LONG_KEY.sub(b"", own) if len(own) > LONGEST_KEY else own
    return facts


def _joined(parts: Iterable[bytes], containers: list[list[bytes]]) -> Iterator[bytes]:
    """For each container, as many of the parts as it has members."""
    rest = iter(parts)
    return (SEPARATOR.join(islice(rest, len(members))) for members in containers)


def _plain(value: bytes) -> bytes:
    parsed = AnyValue.FromString(value)
    parsed.DiscardUnknownFields()
    return parsed.SerializeToString()


def _folded(text: bytes) -> bytes:
    return text.decode(errors="surrogateescape").casefold().encode(errors="surrogateescape")
