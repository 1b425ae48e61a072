"""One space and one remote: the order in which a sync does things, and what is remembered between syncs."""

import contextlib
import hashlib
from typing import Any

from ramet.daemon.engine.space import Space
from ramet.daemon.remotes.blobs.sync import BlobSync
from ramet.daemon.remotes.frames.fetch import Fetch
from ramet.daemon.remotes.frames.listing import Listing
from ramet.daemon.remotes.frames.members import MemberFiles
from ramet.daemon.remotes.frames.merging import Merger
from ramet.daemon.remotes.frames.push import Push
from ramet.daemon.remotes.objects.store import ObjectStore, Threads
from ramet.storage.errors import DamagedError
from ramet.storage.remotes.backend import LEFTOVER, OPERATIONS, Backend, RemoteError
from ramet.storage.remotes.blob_parts import stem_name
from ramet.storage.remotes.coverage import Coverage
from ramet.storage.remotes.op_files import is_op_file
from ramet.storage.remotes.sealing import LockedError

_LISTINGS = 8
_STALE_TIME = 900
"""While a remote has no news, the time of its last sync is stored this rarely."""


class Remote:
    """Syncs one space with one remote, and owns the cache of what that remote holds.

    Run only one of its coroutines at a time. Any may be cancelled at any point, and nothing is lost.
    """

    def __init__(self, space: Space, url: str, backend: Backend, threads: Threads) -> None:
        self.space = space
        self.url = url
        self.store = store = ObjectStore(backend, threads, space.trust.key, space.identity)
        self.listing = Listing()
        self.members = MemberFiles(space, store)
        self.fetch = Fetch(space, store, self.listing)
        self.push = Push(space, store, self.listing, self.members)
        self.blobs = BlobSync(space, store, self.members, self.push)
        self._merger = Merger(space, store, self.listing, self.members)
        self.lost_frames = 0
        """The most frames ever found missing. It stays until a repair, since other devices' frames may be
        gone too.
        """
        self.synced_at: float | None = None
        self._swept_for: list[bytes] = []
        self._cache_name = "remote-" + hashlib.sha256(url.encode(errors="surrogateescape")).hexdigest()[:16]
        with contextlib.suppress(DamagedError):
            self._load()
        self._saved = self._cached_state()
        self._saved_time: float = self.synced_at or 0

    async def attach(self) -> None:
        """Prove that the place works, and start a remote there unless it has this space's already."""
        names = list(filter(is_op_file, await self.store.names(OPERATIONS)))
        await self.members.fetch()
        await self._check_ownership(names, may_be_empty=True)
        await self.store.prove()
        await self.members.publish()
        self.listing.seen, self.lost_frames = Coverage(), 0

    async def has_work(self) -> bool:
        """Whether a sync would do something, as far as can be told without asking the remote."""
        return bool(self.push.unsent()) or not self.members.is_current() or await self.blobs.has_work()

    async def sync(self, *, eager: bool = False) -> None:
        """Fetch, then push. `eager` is for when someone is waiting, and will take what there is."""
        space = self.space
        try:
            complete = await self.look()
            await self.store.threads.rebuilt(space)
            # An empty remote says nothing of the history that a newcomer waits for.
            if self.listing.files and space.replica.whole and (complete or (eager and space.record.newcomer)):
                space.caught_up()
            try:
                await self.push.run()
            except RemoteError:
                await self.blobs.receive(eager)  # A remote that is full or read-only can still be read.
                raise
            await self.blobs.receive(eager)
            await self.blobs.send(eager)
            await self._merger.run()
            if complete and self._swept_for != space.replica.checkout.bases:
                await self.sweep()
            self.synced_at = space.clock.wall()
        finally:
            self.save()

    async def look(self) -> bool:
        """Take in the remote's statements and frames. Returns whether the log now has all that it offers."""
        listing, previous, steady = self.listing, sorted(self.listing.files), False
        for attempt in range(_LISTINGS):
            # Keys reach the remote before what they seal, so they are listed after it.
            found = await self.store.names(OPERATIONS)
            names = list(filter(is_op_file, found))
            listing.leftovers = [name for name in found if name.endswith(LEFTOVER)]
            steady = [name for name in names if attempt or name not in listing.damaged] == previous
            if attempt and steady:
                break
            listing.locked.clear()
            await self.members.fetch()
            await self._check_ownership(names, may_be_empty=False)
            for name in listing.files.keys() - names:
                listing.drop(name)
            listing.damaged = {name: cause for name, cause in listing.damaged.items() if name in names}
            await self.fetch.run([n for n in names if n not in listing.files and n not in listing.damaged])
            if steady and not listing.lost(self.space.replica.floors):
                break
            # A listing that raced a merge may show neither the sources nor their replacement.
            previous, steady = names, False
        if steady and (lost := listing.lost(self.space.replica.floors)):
            self.lost_frames = max(self.lost_frames, len(lost))
            self.blobs.distrust()
        if steady:
            listing.forget_lost()
        return steady and not (listing.damaged or listing.locked or self.fetch.lacking())

    async def sweep(self) -> None:
        space = self.space
        if space.upgrade_advice():
            return
        bases, names = list(space.replica.checkout.bases), await self.blobs.refresh_inventory()
        complete = await self.look()
        if complete and space.knows_all_history:
            await self.blobs.sweep(names)
            self._swept_for = bases

    def is_compacted(self) -> bool:
        """Whether the remote has dropped every frame and blob that this device's bases left out."""
        replica, listing = self.space.replica, self.listing
        stale = listing.damaged or listing.coverage & Coverage.upto(replica.floors)
        return self._swept_for == replica.checkout.bases and not stale

    def moved(self) -> dict[str, int]:
        """How many frames and blobs were fetched and pushed since this object was made."""
        frames = {"frames_fetched": self.fetch.taken, "frames_pushed": self.push.sent}
        return {**frames, "blobs_fetched": self.blobs.download.taken, "blobs_pushed": self.blobs.upload.sent}

    def faults(self) -> list[str]:
        """What is known to be wrong with what the remote holds."""
        damaged = self.members.damaged | self.listing.damaged
        faults = [f"{name} is unusable: {cause}" for name, cause in damaged.items()]
        faults += [
            f"{stem_name(stem)} is unusable: {cause}" for stem, cause in self.blobs.inventory.damaged.items()
        ]
        if self.lost_frames:
            faults.append(
                f"it was rolled back or lost files: {self.lost_frames:,} of its frames went missing"
            )
        return faults

    def unfetched(self) -> list[str]:
        """What it holds that this device could not take in."""
        problems = []
        if locked := self.listing.locked:
            problems.append(f"{len(locked):,} of its files are sealed under a key that this device lacks")
        if lacking := self.fetch.lacking():
            problems.append(
                f"{len(lacking):,} of its frames build on ones that neither it nor this device has"
            )
        return problems

    def save(self, *, exactly: bool = False) -> None:
        is_stale = abs((self.synced_at or 0) - self._saved_time) > (0 if exactly else _STALE_TIME)
        if (state := self._cached_state()) != self._saved or is_stale:
            members = {name: sorted(ids) for name, ids in self.members.held.items()}
            notes = [members, self.listing.dump(), self.lost_frames, self._swept_for, self.synced_at]
            self.space.private.write(self._cache_name, notes)
            if state[-1] != self._saved[-1]:
                self.space.private.write(self._cache_name + "-damaged", state[-1])
            if state[-2] != self._saved[-2]:
                self.space.private.write(self._cache_name + "-gone", sorted(state[-2]))
            if state[0] != self._saved[0]:
                self.space.private.write(self._cache_name + "-blobs", self.blobs.inventory.dump())
            self._saved, self._saved_time = state, self.synced_at or 0

    def forget(self) -> None:
        for ending in ("", "-blobs", "-damaged", "-gone"):
            self.space.private.remove(self._cache_name + ending)

    def _load(self) -> None:
        if (notes := self.space.private.read(self._cache_name)) is not None:
            members, listing, self.lost_frames, self._swept_for, self.synced_at = notes
            self.members.held = {name: set(ids) for name, ids in members.items()}
            self.listing.load(listing)
            self.blobs.inventory.load(self.space.private.read(self._cache_name + "-blobs") or b"")
            self.blobs.inventory.damaged = self.space.private.read(self._cache_name + "-damaged") or {}
            self.blobs.inventory.gone = set(self.space.private.read(self._cache_name + "-gone") or ())

    def _cached_state(self) -> tuple[Any, ...]:
        versions = self.blobs.inventory.version, self.listing.version
        gone, damaged = set(self.blobs.inventory.gone), dict(self.blobs.inventory.damaged)
        return *versions, list(self.members.held), self.lost_frames, self._swept_for, gone, damaged

    async def _check_ownership(self, op_names: list[str], may_be_empty: bool) -> None:
        members = self.members
        if members.held:
            return
        # With its member files lost, a remote is still ours if an op file is.
        is_ours = not members.locked and (
            not op_names or not all(isinstance(r, LockedError) for r in await self.store.read(op_names[:2]))
        )
        if not is_ours:
            raise RemoteError(
                f"{self.url} holds another space, or this device was removed from this one; "
                "use a directory or prefix for each space, or see `ramet device list` on another device"
            )
        if not (may_be_empty or members.damaged or op_names):
            raise RemoteError(
                f"{self.url} is empty; mount or plug in its disk, or start it anew with `ramet remote add`"
            )
