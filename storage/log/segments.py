"""The log's files. Each is a run of records; only the newest is ever appended to."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk, replace_file
from ramet.storage.files.records import HEADER_SIZE, Record, pack_record, record_at, scan_records
from ramet.storage.steps import Steps

SEGMENT_SIZE = 4 << 20

_OFFSET_BITS = 28
# New segments are numbered this far apart, so that a rewrite can take a fresh number and keep its turn.
_SPACING = 1 << 12
_READ_AHEAD = 32 << 10
_NAME = re.compile(r"[0-9a-f]{9}\.seg")


def position_in(segment: int, offset: int) -> int:
    return segment << _OFFSET_BITS | offset


def segment_of(position: int) -> int:
    return position >> _OFFSET_BITS


def offset_of(position: int) -> int:
    return position & ((1 << _OFFSET_BITS) - 1)


def name_of(segment: int) -> str:
    return f"{segment:09x}.seg"


def _pieces(payloads: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
    start = size = 0
    for end, payload in enumerate(payloads, 1):
        size += len(payload)
        if size >= SEGMENT_SIZE or end == len(payloads):
            yield payloads[start:end]
            start, size = end, 0


class ReadAhead:
    """What one reader has read beyond its last record."""

    def __init__(self) -> None:
        self.data = b""
        self.start = self.last_end = -1


class Segments:
    """Owns the segment files and their known sizes. An append is durable when it returns."""

    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self.sizes: dict[int, int] = {}
        """How much of each segment is known to be durable and has been looked at."""
        self._active: int | None = None

    def on_disk(self) -> dict[int, int]:
        return {
            int(name[:9], 16): self._disk.size(name) for name in self._disk.names() if _NAME.fullmatch(name)
        }

    def scan(self, segment: int, start: int = 0) -> Steps[tuple[list[Record], bool]]:
        """The records from `start` on, and whether damage lies among them. A torn tail is not damage."""
        data = self._disk.read(name_of(segment), start)
        records, end, damaged = [], 0, False
        for record in scan_records(data):
            damaged |= record.offset != end
            end = record.end
            records.append(record._replace(offset=start + record.offset) if start else record)
            yield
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
        if sum(map(len, payloads)) > SEGMENT_SIZE:
            segment = None  # It goes into new files, so that a failure can be undone by removing them.
        positions: list[int] = []
        made: list[int] = []
        try:
            for piece in _pieces(payloads):
                if segment is None or self.sizes[segment] >= SEGMENT_SIZE:
                    segment = self._next_number(lost)
                    made.append(segment)
                start, records = self.sizes.get(segment, 0), [pack_record(each, arrival) for each in piece]
                self._disk.write(name_of(segment), b"".join(records), start)
                self._disk.sync(name_of(segment))
                if segment in made:
                    self._disk.sync_names()
                positions += self._place(segment, start, records)
        except OSError:
            self._take_back(made)
            raise
        self._active = segment
        return positions

    def adopt(self, names: Iterable[str], lost: Iterable[int]) -> list[int]:
        """Durably make the newest segments of files that hold synced records, and return their numbers."""
        self._active = None
        made: list[int] = []
        try:
            for name in names:
                made.append(segment := self._next_number(lost))
                self._disk.rename(name, name_of(segment))
                self._disk.sync_names()  # Sync after each one, so that a crash leaves no gap.
                self.sizes[segment] = self._disk.size(name_of(segment))
        except OSError:
            self._take_back(made)
            raise
        return made

    def read(self, position: int, length: int, ahead: ReadAhead) -> Record:
        size = HEADER_SIZE + length
        if not ahead.start <= position <= ahead.start + len(ahead.data) - size:
            name = name_of(segment_of(position))
            extra = _READ_AHEAD if position == ahead.last_end else 0
            try:
                ahead.data, ahead.start = self._disk.read(name, offset_of(position), size + extra), position
            except OSError as error:
                raise DamagedError(f"log segment {name} cannot be read: {error.strerror}") from None
        ahead.last_end = position + size
        record = record_at(ahead.data, position - ahead.start)
        if record is None:
            raise DamagedError(f"log segment {name_of(segment_of(position))} is damaged")
        return record

    def unchecked_payloads(self, places: Iterable[tuple[int, int]]) -> list[bytes]:
        """What is at each position and length, for a caller that checks it. Raises OSError."""
        payloads, data, start = [], b"", 0
        for position, length in places:
            if not 0 <= (at := position - start) <= len(data) - HEADER_SIZE - length:
                follows = 0 <= at <= len(data)
                size = HEADER_SIZE + length + _READ_AHEAD * follows
                data = self._disk.read(name_of(segment_of(position)), offset_of(position), size)
                start, at = position, 0
            payloads.append(data[at + HEADER_SIZE : at + HEADER_SIZE + length])
        return payloads

    def write_after(self, segment: int, records: Iterable[Record]) -> list[int] | None:
        """Durably make a segment that sorts right after `segment`. None if no number is free there."""
        number = segment + 1
        while number % _SPACING and number in self.sizes:  # An interrupted rewrite left its copy there.
            number += 1
        if number % _SPACING == 0:
            return None
        packed = [pack_record(record.payload, record.arrival) for record in records]
        replace_file(self._disk, name_of(number), b"".join(packed))
        return self._place(number, 0, packed)

    def close_active(self) -> None:
        self._active = None

    def forget(self, segments: Iterable[int]) -> None:
        for segment in segments:
            del self.sizes[segment]
            self.stop_appending_to(segment)

    def delete(self, segments: Iterable[int]) -> None:
        for segment in segments:
            self._disk.remove(name_of(segment))
        self.remove_leftovers()
        self._disk.sync_names()

    def remove_leftovers(self) -> None:
        for name in self._disk.names():
            if name.endswith(".tmp"):
                self._disk.remove(name)

    def _next_number(self, lost: Iterable[int]) -> int:
        return (max([0, *self.sizes, *self.on_disk(), *lost]) // _SPACING + 1) * _SPACING

    def _take_back(self, made: list[int]) -> None:
        """Remove what a failed append wrote, so that retries on a full disk do not pile up."""
        for segment in reversed(made):
            self.sizes.pop(segment, None)
            self._disk.remove(name_of(segment))

    def _place(self, segment: int, offset: int, records: list[bytes]) -> list[int]:
        positions = []
        for record in records:
            positions.append(position_in(segment, offset))
            offset += len(record)
        self.sizes[segment] = offset
        return positions
