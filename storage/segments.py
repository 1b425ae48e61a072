"""The log's files. Each is a run of records; only the newest is ever appended to."""

import re
from collections.abc import Iterable, Sequence

from ramet.storage.disk import Disk, replace_file
from ramet.storage.errors import DamagedError
from ramet.storage.records import HEADER_SIZE, Record, pack_record, record_at, scan_records

SEGMENT_SIZE = 4 << 20

_OFFSET_BITS = 28
# New segments are numbered this far apart, so that a rewrite can take a fresh number and keep its turn.
_SPACING = 1 << 12
_NAME = re.compile(r"[0-9a-f]{9}\.seg")


def position_in(segment: int, offset: int) -> int:
    return segment << _OFFSET_BITS | offset


def segment_of(position: int) -> int:
    return position >> _OFFSET_BITS


def offset_of(position: int) -> int:
    return position & ((1 << _OFFSET_BITS) - 1)


def name_of(segment: int) -> str:
    return f"{segment:09x}.seg"


class Segments:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self.sizes: dict[int, int] = {}
        """How much of each segment is known to be durable and has been looked at."""
        self._active: int | None = None

    def on_disk(self) -> dict[int, int]:
        return {
            int(name[:9], 16): self._disk.size(name) for name in self._disk.names() if _NAME.fullmatch(name)
        }

    def scan(self, segment: int, start: int = 0) -> tuple[list[Record], bool]:
        """The records from `start` on, and whether damage lies among them. A torn tail is not damage."""
        data = self._disk.read(name_of(segment), start)
        records, end, damaged = [], 0, False
        for record in scan_records(data):
            damaged |= record.offset != end
            end = record.end
            records.append(record._replace(offset=start + record.offset))
        if end < len(data):
            self.stop_appending_to(segment)
        return records, damaged

    def make_durable(self, segment: int) -> None:
        """For bytes that a killed process may have written and not synced."""
        self._disk.sync(name_of(segment))
        self._disk.sync_names()

    def continue_in(self, segment: int) -> None:
        """Append to this one, unless a scan then finds it torn."""
        self._active = segment

    def stop_appending_to(self, segment: int) -> None:
        if segment == self._active:
            self._active = None

    def append(self, payloads: Sequence[bytes], arrival: int, lost: Iterable[int]) -> list[int]:
        """Durably add records, and return their positions. A snapshot may still name the `lost` segments."""
        segment, self._active = self._active, None  # After any error, the next append starts afresh.
        fresh = segment is None or self.sizes[segment] >= SEGMENT_SIZE
        if segment is None or fresh:
            segment = (max([0, *self.sizes, *self.on_disk(), *lost]) // _SPACING + 1) * _SPACING
        start = self.sizes.get(segment, 0)
        records = [pack_record(payload, arrival) for payload in payloads]
        try:
            self._disk.write(name_of(segment), b"".join(records), start)
            self._disk.sync(name_of(segment))
            if fresh:
                self._disk.sync_names()
        except OSError:
            if fresh:
                self._disk.remove(name_of(segment))  # A full disk must not collect a stub for each try.
            raise
        self._active = segment
        return self._place(segment, start, records)

    def read(self, position: int, length: int) -> Record:
        name = name_of(segment_of(position))
        try:
            record = record_at(self._disk.read(name, offset_of(position), HEADER_SIZE + length))
        except OSError as error:
            raise DamagedError(f"log segment {name} cannot be read: {error.strerror}") from None
        if record is None:
            raise DamagedError(f"log segment {name} is damaged")
        return record

    def write_after(self, segment: int, records: Iterable[Record]) -> list[int] | None:
        """Durably make a segment that sorts right after `segment`. None if no number is free there."""
        number = segment + 1
        if number % _SPACING == 0 or number in self.sizes:
            return None
        packed = [pack_record(record.payload, record.arrival) for record in records]
        replace_file(self._disk, name_of(number), b"".join(packed))
        return self._place(number, 0, packed)

    def forget(self, segments: Iterable[int]) -> None:
        for segment in segments:
            del self.sizes[segment]
            self.stop_appending_to(segment)

    def delete(self, segments: Iterable[int]) -> None:
        leftovers = [name for name in self._disk.names() if name.endswith(".tmp")]
        for name in [*map(name_of, segments), *leftovers]:
            self._disk.remove(name)
        self._disk.sync_names()

    def _place(self, segment: int, offset: int, records: list[bytes]) -> list[int]:
        positions = []
        for record in records:
            positions.append(position_in(segment, offset))
            offset += len(record)
        self.sizes[segment] = offset
        return positions
