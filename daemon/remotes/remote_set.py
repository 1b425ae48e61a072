"""All the remotes of a space, as the rest of the daemon sees them."""

import contextlib
from typing import Any

import trio

from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.sync.downloads import PieceReader
from ramet.daemon.remotes.remote import Remote
from ramet.daemon.remotes.scheduled_remote import ScheduledRemote
from ramet.storage.blobs.content import BlobRef
from ramet.storage.remotes.backend import RemoteError


class RemoteSet:
    """Owns a space's remotes and their saved settings, and reads blobs from whichever has them."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self.by_name: dict[str, ScheduledRemote] = {}
        self.changed = Signal(space.gossiped)
        self.relied_on = trio.Lock()
        """Held while evicting a blob or removing a remote, since each relies on the copy that the other would
        drop.
        """
        for name, setting in space.settings.get("remotes", {}).items():
            self.by_name[name] = ScheduledRemote(space, name, setting["url"], setting["access"])
        space.downloads.fetchers.append(self._fetch_blob)

    def names(self) -> list[str]:
        return list(self.by_name)

    def all_but(self, name: str | None) -> list[Remote]:
        return [each.remote for each in self.by_name.values() if each.name != name]

    def piece_readers(self) -> list[PieceReader]:
        return [each.remote.blobs.download.read_pieces for each in self.by_name.values()]

    def blob_version(self) -> object:
        """Changes whenever they may have gained blobs."""
        return [(each.remote.blobs.inventory.version, each.error is None) for each in self.by_name.values()]

    def holders(self, ref: BlobRef) -> list[str]:
        """The remotes that held the blob when last looked at."""
        return [name for name, each in self.by_name.items() if each.remote.blobs.inventory.copies(ref)]

    async def fetch_blobs(self, refs: list[BlobRef]) -> list[BlobRef]:
        """Returns those that did not arrive. A remote that is failing is asked last, since it may stall."""
        for each in sorted(self.by_name.values(), key=lambda each: each.error is not None):
            with contextlib.suppress(RemoteError):
                arrived = await each.remote.blobs.download.fetch(refs)
                refs = [ref for ref in refs if ref not in arrived]
        return refs

    async def verify_blobs(self, refs: list[BlobRef]) -> set[BlobRef]:
        """Those that some remote gives back whole, just now."""
        whole: set[BlobRef] = set()
        for each in list(self.by_name.values()):
            blobs, asked = each.remote.blobs, [ref for ref in refs if ref not in whole]
            with contextlib.suppress(RemoteError):
                whole |= await blobs.download.whole_among(asked)
        self._space.gossiped.fire()  # The inventory may have changed.
        return whole

    async def add(self, scheduled: ScheduledRemote) -> None:
        """Replaces one of the same name."""
        await self._stop(scheduled.name)
        settings = {**self._space.settings.get("remotes", {})}
        settings[scheduled.name] = {"url": scheduled.remote.url, "access": scheduled.access}
        self._save(settings)
        self.by_name[scheduled.name] = scheduled
        self.changed.fire()

    async def remove(self, name: str) -> None:
        remote = self.by_name[name].remote
        self._save({other: each for other, each in self._space.settings["remotes"].items() if other != name})
        await self._stop(name)
        remote.forget()
        self.changed.fire()

    def _save(self, settings: dict[str, Any]) -> None:
        self._space.settings["remotes"] = settings
        self._space.save_settings()

    async def _stop(self, name: str) -> None:
        if (scheduled := self.by_name.pop(name, None)) is not None:
            await scheduled.stop()

    async def _fetch_blob(self, ref: BlobRef) -> bool:
        return not await self.fetch_blobs([ref])


def remotes_of(space: Space) -> RemoteSet:
    if not isinstance(space.remotes, RemoteSet):
        space.remotes = RemoteSet(space)
    return space.remotes


async def serve_remotes(space: Space) -> None:
    remotes = remotes_of(space)
    running: list[ScheduledRemote] = []
    async with trio.open_nursery() as nursery:
        while True:
            for scheduled in remotes.by_name.values():
                if scheduled not in running:
                    nursery.start_soon(scheduled.keep_synced)
            running = list(remotes.by_name.values())
            await remotes.changed.wait_past(remotes.changed.count)
