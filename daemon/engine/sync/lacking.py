"""Counts and dates the changes that another device or a remote lacks."""

import contextlib
import functools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from ramet.crdt.clock import Writer, device_tag
from ramet.crdt.vector import Vector
from ramet.daemon.engine.stored.local_space import LocalSpace
from ramet.storage.errors import DamagedError
from ramet.storage.log.frame import header_of
from ramet.storage.log.index import Range

_MOST_READ = 256


class Lacking:
    """Reads few frames, and each only once, since `status` is asked for up to ten times a second."""

    def __init__(self, space: LocalSpace) -> None:
        self._space = space
        self._changes_in = functools.lru_cache(4 * _MOST_READ)(self._read_count)
        self._made_at = functools.lru_cache(_MOST_READ)(self._read_time)
        self._links_of = functools.lru_cache(4 * _MOST_READ)(self._read_links)

    def beyond(self, vector: Mapping[Writer, int]) -> Iterator[Range]:
        """The frames that are counted here, and not by `vector`."""
        for writer, top in self._space.replica.vector.items():
            if (theirs := vector.get(writer, 0)) < top:
                yield writer, theirs + 1, top

    def with_own_frames(self, held: Vector, tag: bytes) -> Vector:
        """A device that had `held` also has what it wrote since, which came here by another way."""
        return held | {w: seq for w, seq in self._space.replica.vector.items() if device_tag(w) == tag}

    def with_linked_frames(self, held: Vector, tag: bytes) -> Vector:
        """Like `with_own_frames`, and all that those link to. Of a long backlog, the newest are read."""
        known, to_read = dict(held), _MOST_READ if self._space.kind.causal else 0
        shown = deque(self.with_own_frames(held, tag).items())
        while shown:
            writer, top = shown.popleft()
            unread = range(top, known.get(writer, 0), -1)
            if unread:
                known[writer] = top
            for seq in unread[:to_read]:
                shown += self._links_of(writer, seq).items()
                to_read -= 1
        return known

    def count(self, ranges: Iterable[Range]) -> int:
        """A change is an op. A frame that is not read, as in a long backlog or in logs, counts as one."""
        total, to_read = 0, 0 if self._space.kind.windowed else _MOST_READ
        for writer, low, high in ranges:
            read = range(low, min(high + 1, low + to_read))
            to_read -= len(read)
            total += sum(self._changes_in(writer, seq) for seq in read) + high + 1 - read.stop
        return total

    def oldest_time(self, ranges: Iterable[Range]) -> float | None:
        """When the first of these changes was made. None if there are none; 0 if too long ago to tell."""
        floors, times = self._space.replica.floors, []
        for writer, low, high in ranges:
            if self._space.kind.windowed:  # What the window has dropped is not waiting to be copied.
                low = max(low, floors.get(writer, 0) + 1)
            seqs = range(low, high + 1)[:_MOST_READ]
            if first := next((seq for seq in seqs if self._changes_in(writer, seq)), None):
                times.append(self._made_at(writer, first))
        return min(times, default=None)

    def _read_count(self, writer: Writer, seq: int) -> int:
        with contextlib.suppress(DamagedError, OSError):  # Damage is reported elsewhere.
            for frame in self._space.replica.frames([(writer, seq, seq)]):
                header = header_of(frame)
                return 0 if header.is_base else header.op_count  # A base only restates old changes.
        return 1

    def _read_links(self, writer: Writer, seq: int) -> Vector:
        with contextlib.suppress(DamagedError, OSError):  # Or compaction has taken the frame.
            return self._space.replica.log.frame(writer, seq).links
        return {}

    def _read_time(self, writer: Writer, seq: int) -> float:
        replica = self._space.replica
        with contextlib.suppress(DamagedError, OSError):
            if replica.log.index.get(writer, seq):
                return min((op.wall_ms for op in replica.read_frame(writer, seq)), default=0) / 1000
        return 0
