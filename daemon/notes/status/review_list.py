"""The items that wait for review in a space, kept up to date at little cost."""

import contextlib
import math
from collections import Counter
from typing import TypeAlias

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import Version, is_recovered, key_of
from ramet.crdt.format.notes.tree.view import TO_REVIEW, View
from ramet.daemon.engine.pace import Slice
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.status.review_items import Item, LineCache, items_of
from ramet.daemon.notes.tracking.log_reading import build, state_of
from ramet.daemon.release import RELEASE
from ramet.storage.files.private import parsing

_FILE = "review"
_PAUSE = 1.0
"""The list follows the log this much later, so that it is never in the way of a save."""
_STORE_EVERY = 60.0
_COUNTING_SECONDS = 0.01
_FEW_FRAMES, _SMALL_FILE = 200, 100_000

_Key: TypeAlias = tuple[bytes, Version, int, int]


class ReviewList:
    """Owns the items of each flagged file, and a sealed copy of them that spares reading ops after a start.

    Items are worked out once for each version, and for a recovered copy whenever its file has new ops.
    Files without a flag are never read. Compaction and purges take text out of the log, so the
    copy goes when they do.
    """

    def __init__(self, space: Space) -> None:
        self._space = space
        self._items: dict[_Key, list[Item]] = {}
        self._lines: LineCache = {}
        self._stored: set[_Key] = set()
        self._bases: list[bytes] | None = None
        """The log's bases that the items were worked out from. None until the stored copy is read."""
        self._count = 0
        self.latest: list[Item] = []
        """The list as it last was, at most about a second behind the log."""
        self.changed = Signal()
        """Fires when `latest` gains or loses an item."""

    async def items(self) -> list[Item]:
        """The list as it is now, by path."""
        for path, view in self._unread():
            await build(self._space, view.version)
            self._read(path, view)
        flagged = state_of(self._space).projection.flagged
        for path, view in self._unread():  # These changed meanwhile, and are likely to be cached.
            self._read(path, view)
        keys = sorted(self._key(path, view) for path, view in flagged.items())
        self._items = {key: self._items[key] for key in keys}
        dismissed = state_of(self._space).dismissed
        before = {item.id for item in self.latest}
        self.latest = [item for items in self._items.values() for item in items if item.id not in dismissed]
        if before != {item.id for item in self.latest}:
            self.changed.fire()
            self._space.changed.fire()
        return self.latest

    def count(self) -> int:
        """Takes a few milliseconds at most. A file that there is no time to read counts as an estimate."""
        if not self._is_readable():
            return self._count
        state, time = state_of(self._space), Slice(self._space.clock.monotonic, _COUNTING_SECONDS)
        estimate, earlier = 0, Counter(item.path for item in self.latest)
        for path, view in self._unread():
            if not time.is_over() and self._is_quick(view):
                with contextlib.suppress(RametError):  # A damaged log is reported elsewhere.
                    self._read(path, view)
            else:
                estimate += earlier[path] or bool(view.flags & TO_REVIEW or is_recovered(view.version))
        known = (self._items.get(self._key(*each), ()) for each in state.projection.flagged.items())
        self._count = estimate + sum(item.id not in state.dismissed for items in known for item in items)
        return self._count

    async def follow_log(self) -> None:
        seen, store_at = -1, -math.inf
        while True:
            await self._space.changed.wait_past(seen)
            await trio.sleep(_PAUSE)
            seen = self._space.changed.count
            if self._is_readable():
                with contextlib.suppress(RametError):  # A damaged log is reported elsewhere.
                    await self.items()
                if trio.current_time() >= store_at and self.store():
                    store_at = trio.current_time() + _STORE_EVERY
            elif not self._space.joining:
                seen = -1

    def store(self) -> bool:
        """Returns whether it wrote. A copy that is old or missing costs only time."""
        if self._items.keys() <= self._stored:
            return False
        with contextlib.suppress(OSError):
            self._space.private.write(_FILE, [RELEASE, self._bases, list(self._items.items())])
            self._stored = set(self._items)
        return True

    def follow_bases(self) -> None:
        """Read the stored copy the first time, and drop all that is known whenever the log has a new base."""
        bases = list(self._space.replica.checkout.bases)
        if bases == self._bases:
            return
        self._items, self._lines, self._stored, self._bases = {}, {}, set(), bases
        with contextlib.suppress(RametError, OSError), parsing(_FILE):
            if stored := self._space.private.read(_FILE):
                if stored[:2] == [RELEASE, bases]:
                    self._items = {tuple(key): list(map(Item._make, items)) for key, items in stored[2]}
                    self._stored = set(self._items)
                else:
                    self._space.private.remove(_FILE)

    def _is_readable(self) -> bool:
        space = self._space
        return not (space.joining or space.replica.needs_rebuild or state_of(space).unsettled)

    def _is_quick(self, view: View) -> bool:
        frames = self._space.replica.checkout.topic_frames(key_of(view.version))
        return view.size < _SMALL_FILE and len(frames) < _FEW_FRAMES

    def _unread(self) -> list[tuple[bytes, View]]:
        self.follow_bases()
        flagged = state_of(self._space).projection.flagged
        return [(path, view) for path, view in flagged.items() if self._key(path, view) not in self._items]

    def _key(self, path: bytes, view: View) -> _Key:
        """All that a file's items depend on. A recovered copy's also depend on its file's other versions."""
        if not is_recovered(view.version):
            return path, view.version, 0, 0
        topic = key_of(view.version)
        copies = sum(is_recovered(each.version) for _, each in state_of(self._space).wanted(topic))
        return path, view.version, len(self._space.replica.checkout.topic_frames(topic)), copies

    def _read(self, path: bytes, view: View) -> None:
        items = list(items_of(state_of(self._space), path, view, self._lines))
        self._items[self._key(path, view)] = items
