"""Blobs on their way in. Peers and remotes both come through here, so that none is fetched twice at once."""

from collections.abc import Awaitable, Callable, Iterator
from typing import TypeAlias

import trio

from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.stored.local_space import LocalSpace
from ramet.protocol.requests import Piece
from ramet.storage.blobs.content import BlobRef, BlobSink

PieceReader: TypeAlias = Callable[[list[Piece]], Awaitable[list[bytes]]]
"""Reads pieces of blobs, unchecked, and stores nothing. One that it lacks is empty."""

GATHERING = 0.05
"""While downloads flow, those that end within this time are dealt with together, and share one sync."""


class Downloads:
    """Owns the set of blobs that are under way, and counts those that are not yet synced to disk.

    It moves no bytes itself: peers and remotes call `start` and `end`, and add their `fetchers`.
    """

    def __init__(
        self, space: LocalSpace, has_links: Callable[[], bool], on_arrival: Callable[[], None]
    ) -> None:
        self._space = space
        self._has_links = has_links
        self._on_arrival = on_arrival
        self._active: set[BlobRef] = set()
        self._stalled = False
        self.arrivals = Signal()
        """Fires for each blob that has come into the store, and so needs a sync."""
        self._synced = 0
        self.fetchers: list[Callable[[BlobRef], Awaitable[bool]]] = []
        self.piece_readers: list[PieceReader] = []
        """One for each connected peer."""

    @property
    def stalled(self) -> bool:
        """No connected peer can supply what is wanted, so nobody waits for it."""
        return self._stalled and not self._space.paused

    @stalled.setter
    def stalled(self, stalled: bool) -> None:
        if stalled != self._stalled:
            self._stalled = stalled
            self._space.settled()

    @property
    def unsynced(self) -> bool:
        return self._synced != self.arrivals.count

    def note_synced(self, arrivals: int) -> None:
        self._synced = arrivals
        self._space.settled()

    @property
    def busy(self) -> bool:
        if self._active or self.unsynced:
            return True
        may_arrive = not self._stalled and not self._space.paused and self._has_links()
        return may_arrive and any(True for _ in self.wanted())

    @property
    def flowing(self) -> bool:
        return bool(self._active)

    async def gather(self) -> None:
        """Wait for more downloads to end: until none is under way, and at most for GATHERING."""
        with trio.move_on_after(GATHERING):
            while self.flowing:
                await self._space.changed.wait_past(self._space.changed.count)

    def under_way(self, ref: BlobRef) -> bool:
        return ref in self._active

    def wanted(self) -> Iterator[BlobRef]:
        yield from list(self._space.blobs.damaged)
        yield from self._space.kind.wanted_blobs()

    def start(self, ref: BlobRef) -> BlobSink | None:
        """None if the blob is unwanted or already under way. Otherwise `end` must follow."""
        if ref in self._active or self._space.paused:
            return None
        blobs = self._space.blobs
        sink = blobs.sink(ref) if ref in blobs.damaged else self._space.kind.blob_sink(ref)
        if sink is not None:
            self._active.add(ref)
        return sink

    def end(self, ref: BlobRef, finished: bool) -> None:
        """Call after closing the sink."""
        self._active.discard(ref)
        if finished:
            if self._space.blobs.needs_sync:
                self.arrivals.fire()
            self._space.kind.blob_arrived(ref)
            self._on_arrival()
        self._space.changed.fire()
        self._space.settled()

    async def fetch(self, ref: BlobRef) -> bool:
        """Get one blob now, from wherever it can be had."""
        while ref in self._active:
            await self._space.changed.wait_past(self._space.changed.count)
        if self._space.blobs.has(ref):
            return True
        self._space.refuse_if_paused()
        for fetcher in list(self.fetchers):
            if await fetcher(ref):
                return True
        return False
