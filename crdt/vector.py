"""Version vectors: for each writer, the sequence number of its newest frame."""

from collections.abc import Mapping
from typing import TypeAlias

from ramet.crdt.clock import Writer

Vector: TypeAlias = dict[Writer, int]


def covers(vector: Mapping[Writer, int], other: Mapping[Writer, int]) -> bool:
    return all(vector.get(writer, 0) >= seq for writer, seq in other.items())


def advance(vector: Vector, other: Mapping[Writer, int]) -> None:
    """Raise `vector`, in place, until it covers `other`."""
    for writer, seq in other.items():
        if seq > vector.get(writer, 0):
            vector[writer] = seq
