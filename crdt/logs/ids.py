"""The record ids that a device still knows, in a tenth of the memory that a Python set would take."""

from collections import defaultdict

from ramet.crdt.logs.ops import ID_SIZE

RETIRED_IDS = 16_384
"""Ids outlive their records by this many, so that a late retry does not bring a dropped record back."""

_BUCKETS = 8191


class RecentIds:
    def __init__(self, retired: bytes = b"") -> None:
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._retired = bytearray()
        self.add(retired)
        self.retire(retired)

    def __contains__(self, record_id: bytes) -> bool:
        return _find(self._buckets[hash(record_id) % _BUCKETS], record_id) >= 0

    def add(self, ids: bytes) -> None:
        for record_id in _split(ids):
            self._buckets[hash(record_id) % _BUCKETS] += record_id
        # Old ones go in step with the new, so that no call is long.
        expired = min(2 * len(ids), len(self._retired) - RETIRED_IDS * ID_SIZE)
        if expired > 0:
            for record_id in _split(bytes(self._retired[:expired])):
                bucket = self._buckets[hash(record_id) % _BUCKETS]
                at = _find(bucket, record_id)
                del bucket[at : at + ID_SIZE]
            del self._retired[:expired]

    def retire(self, ids: bytes) -> None:
        """Their records have left. Each must have been added."""
        self._retired += ids

    def retired(self) -> bytes:
        """The last ones, for the next start."""
        return bytes(self._retired[-RETIRED_IDS * ID_SIZE :])


def _split(ids: bytes) -> list[bytes]:
    return [ids[at : at + ID_SIZE] for at in range(0, len(ids), ID_SIZE)]


def _find(bucket: bytearray, record_id: bytes) -> int:
    at = bucket.find(record_id)
    while at > 0 and at % ID_SIZE:
        at = bucket.find(record_id, at + 1)
    return at
