"""Cutting work into bounded pieces."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def batches(
    items: Iterable[T], size_of: Callable[[T], int], max_size: int, max_count: int
) -> Iterator[list[T]]:
    """An item over `max_size` has a batch to itself."""
    batch: list[T] = []
    size = 0
    for item in items:
        weight = size_of(item)
        if batch and (size + weight > max_size or len(batch) == max_count):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += weight
    if batch:
        yield batch
