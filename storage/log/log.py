"""The log: frames in segments, found through the index. It is the truth; all else can be rebuilt from it."""

import struct
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import Any, TypeAlias

from ramet.crdt.clock import Writer, device_tag
from ramet.crdt.plain import MISSHAPEN
from ramet.crdt.state import BareOp, Op
from ramet.crdt.vector import Vector
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk
from ramet.storage.files.records import HEADER_SIZE, Record
from ramet.storage.log.frame import Frame, FrameCodec, Header, header_of
from ramet.storage.log.index import Entry, FrameIndex, Range
from ramet.storage.log.segments import ReadAhead, Segments, name_of, position_in, segment_of
from ramet.storage.steps import Steps, finish

_CACHE_BYTES = 512 << 10
_CACHE_FRAMES = 256
_SKIM_FRAMES, _SKIM_BYTES = 128, 128 << 10

_Found: TypeAlias = tuple[Header, int, int]  # with its position and length


class Log:
    """Owns a space's segment files, their index, and a cache of decoded frames.

    An appended frame is indexed only once it is durable, and damaged bytes are never removed unasked. All
    long work on a log reads frames, so `on_read` lets a watchdog tell slow from hung.
    """

    def __init__(
        self,
        disk: Disk,
        codec: FrameCodec,
        on_damage: Callable[[], None] = lambda: None,
        on_read: Callable[[], None] = lambda: None,
    ) -> None:
        self.disk = disk
        self.segments = Segments(disk)
        self.index = FrameIndex()
        self.base_writers: set[Writer] = set()
        self.damaged: dict[int, str] = {}
        """Segments with bytes that could not be read, and why. They are never removed unasked."""
        self.unreadable: dict[int, str] = {}
        """Segments whose read failed. They may be whole, so they are kept and tried again at each scan."""
        self.ceilings: Vector = {}
        """A scan leaves out these writers' later frames."""
        self.has_frames_left_out = False
        self._codec = codec
        self._on_damage = on_damage
        self.on_read = on_read
        self._cache: OrderedDict[tuple[Writer, int], Frame] = OrderedDict()
        self._cached_bytes = 0
        self._appended: dict[Entry, bytes] = {}

    @property
    def record_bytes(self) -> int:
        """What the frames in use take up."""
        return self.index.bytes + self.index.count * HEADER_SIZE

    def scan(self, found: list[Entry] | None = None, own_tag: bytes | None = None) -> None:
        finish(self.scanning(found, own_tag))

    def scanning(
        self, found: list[Entry] | None = None, own_tag: bytes | None = None, taken: FrameIndex | None = None
    ) -> Steps[None]:
        """Index whatever the segments hold beyond what is known. The frames that are new go into `found`.

        If the log ends inside a commit of the device with `own_tag`, a crash or a full disk cut that short.
        Unless they were `taken` before, its frames are left out: once peers had them, nobody could tell that
        the rest will never come.
        """
        unfinished: list[_Found] = []

        def index(frames: list[_Found]) -> None:
            entries = [self.note(*each) for each in frames if self._is_wanted(each[0].writer, each[0].seq)]
            if found is not None:
                found.extend(entries)
            frames.clear()

        def take(header: Header, position: int, length: int) -> None:
            if unfinished and (header.writer != unfinished[0][0].writer or header.part != len(unfinished)):
                index(unfinished)
            unfinished.append((header, position, length))
            if not header.part + 1 == len(unfinished) < header.parts or device_tag(header.writer) != own_tag:
                index(unfinished)

        on_disk = self.segments.on_disk()
        if on_disk:
            self.segments.continue_in(max(on_disk))
        for segment, size in on_disk.items():
            start = self.segments.sizes.get(segment, 0)
            self.segments.sizes[segment] = size
            if size > start:
                yield from self._scan_segment(segment, start, take)
        if self.damaged or (
            taken and any(not taken.lacks(each.writer, each.seq) for each, _, _ in unfinished)
        ):
            index(unfinished)
        self.has_frames_left_out = bool(unfinished or self.ceilings)

    def _is_wanted(self, writer: Writer, seq: int) -> bool:
        return self.index.lacks(writer, seq) and seq <= self.ceilings.get(writer, seq)

    def append(self, raws: Sequence[bytes], arrival: int) -> list[int]:
        """Durably add frames, and return their positions. After an OSError, a restart may yet find some."""
        return self.segments.append(raws, arrival, self.damaged)

    def note_appended(
        self, raws: Sequence[bytes], frames: Sequence[Frame], positions: list[int]
    ) -> list[Entry]:
        entries = list(map(self.note, map(attrgetter("header"), frames), positions, map(len, raws)))
        self._appended = dict(zip(entries[-1:], raws[-1:], strict=True))
        if len(frames) <= _CACHE_FRAMES:  # A larger batch is old history, which is not worth caching.
            for frame in frames:
                self.remember(frame)
        return entries

    def raw(self, entry: Entry) -> bytes:
        """A frame's bytes. The newest needs no read, since the next to arrive is checked against it."""
        return self._appended.get(entry) or self.record(entry).payload

    def note(self, header: Header, position: int, length: int) -> Entry:
        """Index a frame that is durable."""
        entry = Entry(header.clock, header.writer, header.seq, position, length)
        self.index.add(entry)
        if header.is_base:
            self.base_writers.add(header.writer)
        return entry

    def note_losses(self, before: FrameIndex) -> None:
        """Damage at a segment's end looks like a torn tail, unless the frames there are known."""
        lost = before.in_order(self.index.missing(before.tops() | self.ceilings))
        for segment in dict.fromkeys(segment_of(entry.position) for entry in lost):
            self.damaged.setdefault(segment, f"log segment {name_of(segment)} is damaged or cut short")
            self.segments.stop_appending_to(segment)

    def raise_floors(self, floors: Vector) -> None:
        self.index.raise_floors(floors)
        self.base_writers -= floors.keys()

    def record(self, entry: Entry, ahead: ReadAhead | None = None) -> Record:
        self.on_read()
        try:
            return self.segments.read(entry.position, entry.length, ahead or ReadAhead())
        except DamagedError as error:
            self._report(entry, str(error))
            raise

    def records(self, entries: Iterable[Entry]) -> Iterator[Record]:
        ahead = ReadAhead()
        return (self.record(entry, ahead) for entry in entries)

    def open(self, entry: Entry, ahead: ReadAhead | None = None) -> Frame:
        """Decode a frame without using the cache."""
        raw = self.record(entry, ahead).payload
        try:
            return self._codec.open(raw)
        except DamagedError as error:
            self._report(entry, f"log segment {name_of(segment_of(entry.position))} is damaged: {error}")
            raise

    def frame(self, writer: Writer, seq: int, ahead: ReadAhead | None = None) -> Frame:
        """Treat what it returns as read-only: it is shared."""
        if (cached := self._cache.get((writer, seq))) is not None:
            self.on_read()
            self._cache.move_to_end((writer, seq))
            return cached
        entry = self.index.get(writer, seq)
        if entry is None:
            raise DamagedError(f"the log no longer holds frame {seq} of writer {writer.hex()}")
        frame = self.open(entry, ahead)
        # A caller that reads many frames comes back to them only for other topics.
        if ahead is None or len(frame.ops) > 1:
            self.remember(frame)
        return frame

    def frames(self, names: Iterable[tuple[Writer, int]]) -> Iterator[Frame]:
        ahead = ReadAhead()
        return (self.frame(writer, seq, ahead) for writer, seq in names)

    def skim(self, ranges: Iterable[Range]) -> Iterator[list[BareOp]]:
        """The ops of frames that have been applied, `in_order`, in small batches. It is for reading many.

        No segment may be reclaimed until the last batch.
        """
        entries = self.in_order(ranges)
        while many := list(islice(entries, _SKIM_FRAMES)):
            is_small = sum(map(attrgetter("length"), many)) <= _SKIM_BYTES
            yield from map(self._skimmed, [many] if is_small else ([entry] for entry in many))

    def ops_in(self, names: Iterable[tuple[Writer, int]]) -> Iterator[list[Op]]:
        """The ops of applied frames, in batches. For small frames it takes half the time of `frames`."""
        small: list[Entry] = []
        for name in names:
            entry = None if name in self._cache else self.index.get(*name)
            is_small = entry and entry.length * _SKIM_FRAMES <= _SKIM_BYTES
            if entry and is_small:
                small.append(entry)
            if small and (not is_small or len(small) == _SKIM_FRAMES):
                yield list(map(Op._make, self._skimmed(small)))
                small = []
            if not is_small:
                yield self.frame(*name).ops
        yield list(map(Op._make, self._skimmed(small))) if small else []

    def _skimmed(self, entries: list[Entry]) -> list[BareOp]:
        self.on_read()
        try:
            places = map(attrgetter("position", "length"), entries)
            return self._codec.skim(self.segments.unchecked_payloads(places))
        except (OSError, DamagedError, struct.error, *MISSHAPEN):
            return [op for entry in entries for op in self.open(entry).ops]  # This reports any damage.

    def remember(self, frame: Frame) -> None:
        name = frame.header.writer, frame.header.seq
        if name not in self._cache:
            self._cache[name] = frame
            self._cached_bytes += frame.size
        while len(self._cache) > _CACHE_FRAMES or (
            self._cached_bytes > _CACHE_BYTES and len(self._cache) > 1
        ):
            self._cached_bytes -= self._cache.popitem(last=False)[1].size

    @property
    def has_cached(self) -> bool:
        return bool(self._cache)

    def drop_cache(self) -> None:
        self._cache, self._cached_bytes = OrderedDict(), 0

    def in_order(self, ranges: Iterable[Range]) -> Iterator[Entry]:
        """Bases first, since the frames that they replace may be needed by the rest."""
        ranges = list(ranges)
        yield from self.index.in_order(each for each in ranges if each[0] in self.base_writers)
        yield from self.index.in_order(each for each in ranges if each[0] not in self.base_writers)

    def dump(self) -> list[Any]:
        return [self.segments.sizes, self.index.dump(), sorted(self.base_writers), self.damaged]

    def load(self, dumped: list[Any]) -> bool:
        """Take the index from a snapshot, unless the segments that it describes are cut short or gone."""
        sizes, index, base_writers, damaged = dumped
        on_disk = self.segments.on_disk()
        short = [segment for segment, size in sizes.items() if on_disk.get(segment, -1) < size]
        self.damaged = damaged | {s: f"log segment {name_of(s)} is missing or cut short" for s in short}
        if short:
            return False
        self.segments.sizes = sizes
        self.index.load(index)
        self.base_writers = set(base_writers)
        return True

    def _scan_segment(
        self, segment: int, start: int, take: Callable[[Header, int, int], None]
    ) -> Steps[None]:
        self.on_read()
        try:
            records, damaged = yield from self.segments.scan(segment, start)
        except OSError as error:
            cause = f"log segment {name_of(segment)} cannot be read: {error.strerror}"
            self.damaged[segment] = self.unreadable[segment] = cause
            self.segments.forget([segment])
            if start:
                self.segments.sizes[segment] = start
            return
        self.segments.make_durable(segment)
        for record in records:
            yield
            try:
                header = header_of(record.payload)
            except DamagedError:
                damaged = True
                continue
            take(header, position_in(segment, record.offset), len(record.payload))
        if damaged:
            self.damaged[segment] = f"log segment {name_of(segment)} is damaged"
        if segment in self.damaged:
            self.segments.stop_appending_to(segment)

    def _report(self, entry: Entry, cause: str) -> None:
        self.damaged[segment_of(entry.position)] = cause
        self._on_damage()
