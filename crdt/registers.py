"""Registers that keep one write each, chosen by dot, and a checksum that follows them."""

import hashlib
from collections.abc import Iterable
from typing import Any

import msgpack

from ramet.crdt.clock import DOT_SIZE, Dot
from ramet.crdt.packed import SHORT_LENGTHS, SHORT_TEXT, unpack_each

_NO_ENTRIES = msgpack.packb({})


class Checksum:
    """A hash of a set of facts that does not depend on their order, and is updated one fact at a time."""

    def __init__(self) -> None:
        self._sum = 0

    def add(self, fact: bytes) -> None:
        self._sum += int.from_bytes(hashlib.sha256(fact).digest())

    def remove(self, fact: bytes) -> None:
        self._sum -= int.from_bytes(hashlib.sha256(fact).digest())

    def digest(self) -> bytes:
        return (self._sum % 2**256).to_bytes(32)

    def load(self, digest: bytes) -> None:
        self._sum = int.from_bytes(digest)


class Registers:
    """Named registers for each entity. The highest dot wins, or with `first_wins` the lowest.

    An entity's registers are kept packed, which takes a fifth of the memory and loads without parsing.
    """

    def __init__(self, checksum: Checksum, label: bytes, *, first_wins: bool = False) -> None:
        self.packed: dict[bytes, bytes] = {}
        self._checksum = checksum
        self._label = label
        self._first_wins = first_wins

    def __contains__(self, entity: bytes) -> bool:
        return entity in self.packed

    def entries(self, entity: bytes) -> dict[str, tuple[Dot, Any]]:
        packed = self.packed.get(entity)
        return msgpack.unpackb(packed, use_list=False) if packed else {}

    def get(self, entity: bytes, field: str) -> Any:
        """None if it was never written."""
        if entity not in self.packed:
            return None
        entry = self.entries(entity).get(field)
        return entry[1] if entry else None

    def mentioning(self, text: str) -> list[bytes]:
        """Every entity that has `text` in the name of a field, and maybe some others. It unpacks nothing."""
        wanted = text.encode()
        return [entity for entity, packed in self.packed.items() if packed.find(wanted) >= 0]

    def entries_of(self, entities: list[bytes]) -> tuple[dict[str, tuple[Dot, Any]], ...]:
        """`entries` for many, and faster."""
        return unpack_each([self.packed.get(entity, _NO_ENTRIES) for entity in entities])

    def get_texts(self, entities: Iterable[bytes], field: str) -> list[str | None]:
        """`get` for many, without unpacking. The field must hold text, and its name end no other's."""
        # The field's name and the bytes that start its dot. They are not UTF-8, so no text holds them.
        start = msgpack.packb({field: (bytes(DOT_SIZE), "")})[1 : -DOT_SIZE - 1]
        skip, get = len(start) + DOT_SIZE, self.packed.get
        return [
            None
            if (at := (packed := get(entity, b"")).find(start) + skip) < skip
            else packed[at + 1 : at + 1 + length].decode()
            if (length := packed[at] - SHORT_TEXT) < SHORT_LENGTHS
            else self.get(entity, field)
            for entity in entities
        ]

    def write(self, entity: bytes, field: str, dot: Dot, value: Any) -> None:
        entries = self.entries(entity)
        if field in entries:
            held = entries[field][0]
            if held <= dot if self._first_wins else held >= dot:
                return
        entries[field] = (dot, value)
        self.drop(entity)
        self.packed[entity] = packed = msgpack.packb(dict(sorted(entries.items())))
        self._checksum.add(self._label + entity + packed)

    def drop(self, entity: bytes) -> None:
        """Forget an entity. The caller must ignore its later writes, or order would matter."""
        if packed := self.packed.pop(entity, None):
            self._checksum.remove(self._label + entity + packed)
