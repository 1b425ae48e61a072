"""Registers that keep one write each, chosen by dot, and a checksum that follows them."""

import hashlib
from typing import Any

import msgpack

from ramet.crdt.clock import Dot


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
