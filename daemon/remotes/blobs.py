"""Deciding which blobs go to a remote, come from it, and leave it."""

from ramet.daemon.engine.space import Space
from ramet.daemon.remotes.download import Download
from ramet.daemon.remotes.inventory import Inventory
from ramet.daemon.remotes.members import MemberFiles
from ramet.daemon.remotes.push import Push
from ramet.daemon.remotes.store import Store
from ramet.daemon.remotes.upload import Upload
from ramet.storage.blobs import BlobRef
from ramet.storage.keys import KEY_ID_SIZE
from ramet.storage.remotes.backend import BLOBS, LEFTOVER
from ramet.storage.remotes.blob_parts import parts_of, stem_in, take_stock

_STEP = 2000
_LONGEST_TRUST = 86400.0


class Blobs:
    """A large library is slow to list, so the inventory is renewed only when there is a reason."""

    def __init__(self, space: Space, store: Store, members: MemberFiles, push: Push) -> None:
        self._push = push
        self._space = space
        self._store = store
        self.inventory = Inventory(space.trust)
        self.upload = Upload(space, store, self.inventory, members)
        self.download = Download(space, store, self.inventory)
        self.absent: list[BlobRef] = []
        """Live, and not on the remote, at the last survey."""
        self._unsendable: list[BlobRef] = []
        self._arrivals = 0
        self._dead: list[BlobRef] = []
        self._unused: set[bytes] = set()
        self._has_blobs = False
        self._listed_at: float | None = None
        self._surveyed: object = None

    def distrust(self) -> None:
        self._listed_at = None

    async def take_stock(self) -> list[str]:
        names = await self._store.names(BLOBS)
        stems, self.inventory.loose_parts = await self._store.threads.finish(lambda: take_stock(names))
        self.inventory.replace(stems)
        self._listed_at = self._space.clock.monotonic()
        return names

    async def receive(self, eager: bool) -> None:
        """With `eager`, blobs that are absent are looked for however recent the last listing is."""
        await self.survey()
        if self._is_worth_listing(eager):
            await self.take_stock()
            await self.survey()
        await self._fetch_wanted()

    async def has_work(self) -> bool:
        """Whether a sync would move a blob, as far as can be told without asking the remote."""
        await self.survey()
        space = self._space
        if self._dead or any(self.inventory.copies(ref) for ref in space.downloads.wanted()):
            return True
        return bool(self.absent) and (self.absent, space.downloads.arrivals) != (
            self._unsendable,
            self._arrivals,
        )

    async def send(self) -> None:
        await self.survey()
        await self._delete_dead()
        tried, self._arrivals = set(self.absent), self._space.downloads.arrivals
        if self.absent:
            await self._push.run()  # Another device would sweep a blob that no frame there refers to.
        await self.upload.run(self.absent)
        await self.survey()
        self._unsendable = [ref for ref in self.absent if ref in tried]

    async def survey(self) -> None:
        """Compare the state's blobs with the inventory."""
        space, inventory = self._space, self.inventory
        standing = (space.changed.count, inventory.version)
        if standing == self._surveyed:
            return
        live, dead = dict.fromkeys(space.kind.live_blobs()), list(space.kind.dead_blobs())
        absent: list[BlobRef] = []
        doomed: list[BlobRef] = []
        used: set[bytes] = set()
        for count, ref in enumerate([*live, *dead], 1):
            copies = inventory.copies(ref)
            if ref in live:
                used.update(copies)
                absent += [] if copies else [ref]
            elif copies:
                doomed.append(ref)
            if count % _STEP == 0:
                await self._store.pause()
        self.absent, self._dead, self._has_blobs = absent, doomed, bool(live or dead)
        # Another device may sweep what is not in use, so it cannot be counted on if it comes back into use.
        if not used.isdisjoint(self._unused):
            self.distrust()
        self._unused, self._surveyed = inventory.stems - used, standing

    async def sweep(self, names: list[str]) -> None:
        """Delete what nothing refers to, out of a listing that is older than the last complete fetch.

        A blob is sent only after the frames that refer to it, so that fetch has shown every use of these.
        """
        trust, inventory = self._space.trust, self.inventory
        keys, live = trust.keys(), list(self._space.kind.live_blobs())
        used = await self._store.threads.finish(
            lambda: {inventory.stem(r, key) for r in live for key in keys}
        )
        stems = {name: stem for name in names if (stem := stem_in(name)) and stem not in used}
        unused = {name: stem for name, stem in stems.items() if trust.key(stem[:KEY_ID_SIZE]) is not None}
        inventory.discard(unused.values())
        inventory.loose_parts -= unused.keys()
        await self._store.delete([*unused, *(name for name in names if name.endswith(LEFTOVER))])

    def _is_worth_listing(self, eager: bool) -> bool:
        if not self._has_blobs:
            return False
        age = _LONGEST_TRUST if self._listed_at is None else self._space.clock.monotonic() - self._listed_at
        if age >= _LONGEST_TRUST:
            return True
        return bool(self.absent) and (eager or age >= self._store.backend.poll_interval)

    async def _fetch_wanted(self) -> None:
        progress = True
        while progress:
            version = self.inventory.version
            arrived = await self.download.fetch(list(self._space.downloads.wanted()))
            # A copy that failed leaves the inventory, and there may be another.
            progress = arrived > 0 or version != self.inventory.version

    async def _delete_dead(self) -> None:
        copies = [(ref, stem) for ref in self._dead for stem in self.inventory.copies(ref)]
        await self._store.delete([part.name for ref, stem in copies for part in parts_of(ref, stem)])
        self.inventory.discard(stem for _, stem in copies)
