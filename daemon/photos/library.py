"""What every part of a photo library works on: its state, its settings and its local blobs."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from typing import cast

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.state import PhotosState
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.daemon.photos.blobs.local import LocalBlobs
from ramet.daemon.photos.blobs.refs import dead_refs, live_refs, owner_of
from ramet.daemon.photos.draft import Draft
from ramet.daemon.photos.finding.finder import Finder
from ramet.daemon.photos.finding.index import FEW_ROWS, Index
from ramet.daemon.remotes.recent import Recent
from ramet.storage.blobs.content import BlobRef, BlobSource

_ITEMS_PER_COMMIT = 250
_REMOVALS_PER_THREAD_CALL = 256
_INDEX_PAUSE = 0.1


class Library:
    """One device's copy of a photo library. It knows nothing of import, export, eviction or peers.

    Every edit goes through `draft`, which refuses until the history has arrived. Whoever adds or removes
    a blob must call `recheck`. Do not keep `state` or `local` across an await: a replay replaces both.
    """

    local: LocalBlobs

    def __init__(self, space: Space) -> None:
        """The replica is not open yet. `reset` follows when it is."""
        self.space = space
        self.changed = Signal()
        """Fires when the settings change, or which blobs this device, a peer or a remote holds."""
        self.changes = Recent[bytes]()
        """Items that were created, deleted or made companions."""
        self.previewed: PhotosState | None = None
        """A peer's snapshot, shown while this device waits for the history."""
        self._finder: Finder | None = None
        self._index_behind = Signal()
        self._updating = trio.Lock()

    @property
    def state(self) -> PhotosState:
        return cast(PhotosState, self.space.replica.state)

    @property
    def shown(self) -> PhotosState:
        """The state that listings read: the preview if there is one."""
        return self.previewed or self.state

    @property
    def finder(self) -> Finder:
        return self._finder if self._finder and self._finder.state is self.shown else self._new_finder()

    def _new_finder(self) -> Finder:
        self._finder = Finder(self.shown, Index(self.shown, self.space.private, self._index_behind))
        self._index_behind.fire()
        return self._finder

    @property
    def budget(self) -> int | None:
        return self.space.settings.get("budget")

    @property
    def inbox_path(self) -> str | None:
        path: bytes | None = self.space.settings.get("inbox")
        return os.fsdecode(path) if path else None

    def reset(self) -> None:
        """Start over with the new state that opening or a replay has made."""
        self.local = LocalBlobs(self.state.media, self.space.blobs)
        self._new_finder()
        self.changes.reset()
        self.local.catch_up()
        self.notify()

    def notify(self) -> None:
        """Wake the library's tasks, and whoever watches the space's status."""
        self.changed.fire()
        self.space.changed.fire()
        self.space.settled()

    def preview(self, state: PhotosState | None) -> None:
        self.previewed = state
        self._index_behind.fire()

    # The search index.

    async def keep_index_ready(self) -> None:
        """Read what a start or many changes left unread, so that the next query need not."""
        while True:
            await trio.sleep(_INDEX_PAUSE)  # A start goes first, and an import's commits are read together.
            if self.finder.index.backlog > FEW_ROWS:
                await self.finder.index.catch_up()
            else:
                await self._index_behind.wait_past(self._index_behind.count)

    def save_index(self) -> None:
        if self._finder and not self.previewed:
            self._finder.index.save()

    # Editing.

    def require_history(self) -> None:
        if self.space.joining:
            raise RametError(
                f"{self.space.name} is read-only until its history has arrived; "
                "connect another of its devices, or see `ramet status`"
            )

    @contextlib.contextmanager
    def draft(self) -> Iterator[Draft]:
        """One commit. Its ops are durable when the block ends."""
        self.require_history()
        with self.space.commit() as mint:
            yield Draft(self.state, mint)

    async def edit_many(self, items: list[bytes], edit: Callable[[Draft, list[bytes]], int]) -> int:
        """Run `edit` on a few hundred items per commit, and sum its results.

        One large commit would block the event loop, here and on each device that receives it.
        """
        total = 0
        for start in range(0, len(items), _ITEMS_PER_COMMIT):
            await breathe()
            with self.draft() as draft:
                total += edit(draft, items[start : start + _ITEMS_PER_COMMIT])
        return total

    # Blobs.

    def live_blobs(self) -> Iterable[BlobRef]:
        return live_refs(self.state.media, list(self.state.media.records))

    def dead_blobs(self) -> Iterable[BlobRef]:
        return dead_refs(self.state.media, list(self.state.media.tombstones.packed))

    def blob_source(self, ref: BlobRef) -> BlobSource | None:
        """None if the blob is not here, or its item has been deleted."""
        return self.space.blobs.source(ref) if self.state.media.is_live(owner_of(ref)) else None

    def bytes_over_budget(self) -> int:
        budget = self.budget
        return 0 if budget is None else max(0, self.local.held_bytes - budget)

    def recheck(self, items: Iterable[bytes]) -> None:
        """Check again which blobs of these items are on the disk."""
        self.local.recheck(items)
        self.notify()

    async def update_local_blobs(self) -> None:
        """Return once every item has been checked, and the blobs of deleted items are removed."""
        async with self._updating:
            while (local := self.local).has_work:
                if refs := local.to_remove[:_REMOVALS_PER_THREAD_CALL]:
                    await trio.to_thread.run_sync(local.discard, refs)
                    del local.to_remove[: len(refs)]
                else:
                    await breathe()
                    local.catch_up()
                self.notify()
