"""Which originals the space's remotes hold, going by their cached listings."""

from __future__ import annotations

from typing import TYPE_CHECKING

import trio

from ramet.crdt.photos.record import Media
from ramet.daemon.photos.inventory import Inventory
from ramet.daemon.photos.refs import original_ref

if TYPE_CHECKING:
    from ramet.daemon.photos.kind import PhotosKind
    from ramet.daemon.remotes.serve import Remotes

_SLICE = 500
_SECONDS_PER_ITEM = 1e-4  # Of rest after going over the library, so that it takes a small share of the time.


class RemoteCopies:
    def __init__(self, kind: PhotosKind) -> None:
        self._kind = kind
        self._inventories: dict[str, Inventory] = {}
        self._generation: int | None = None
        self._unseen: list[bytes] = []

    def _remotes(self) -> Remotes | None:
        if not self._kind.space.settings.get("remotes"):
            return None
        from ramet.daemon.remotes.serve import remotes_of

        return remotes_of(self._kind.space)

    def inventories(self) -> list[Inventory]:
        return list(self._inventories.values())

    def note(self, items: list[bytes] | None) -> None:
        """Some items, or with None all, are new."""
        if items is None:
            self._generation = None
        elif self._inventories:
            self._unseen += items

    def catch_up(self) -> bool:
        """Do a slice of the work, if there is any."""
        remotes, table = self._remotes(), self._kind.state.media
        names = remotes.names() if remotes else []
        if names != list(self._inventories):
            self._inventories, self._generation = {name: Inventory() for name in names}, None
            self._unseen = []
        if remotes and not self._unseen and self._generation != remotes.generation:
            self._generation, self._unseen = remotes.generation, list(table.records)
        if not remotes or not self._unseen:
            return False
        changed = False
        for item in self._unseen[-_SLICE:]:
            holders = remotes.holders(original_ref(media)) if (media := table.get(item)) else []
            for name, held in self._inventories.items():
                changed |= held.set(item, name in holders)
        del self._unseen[-_SLICE:]
        if changed:
            self._kind.stir()
        return True

    async def follow(self) -> None:
        gossiped = self._kind.space.gossiped
        while True:
            seen, slices = gossiped.count, 0
            while self.catch_up() and self._unseen:
                slices += 1
                await trio.lowlevel.checkpoint()
            await trio.sleep(slices * _SLICE * _SECONDS_PER_ITEM)
            await gossiped.wait_past(seen)

    def is_owed(self, media: Media) -> bool:
        """Whether a working remote still lacks the original. Other devices may have no way to that remote."""
        remotes = self._remotes()
        if remotes is None:
            return False
        holders = remotes.holders(original_ref(media))
        return any(not served.error and name not in holders for name, served in remotes.served.items())

    async def verify(self, media: Media) -> bool:
        """Read the original whole from some remote."""
        remotes = self._remotes()
        return remotes is not None and await remotes.verify_blob(original_ref(media))
