"""Deciding which blobs go to a remote, come from it, and leave it."""

from itertools import chain, filterfalse, islice

from ramet.daemon.engine.space import Space
from ramet.daemon.remotes.blobs.download import Download
from ramet.daemon.remotes.blobs.inventory import Inventory
from ramet.daemon.remotes.blobs.upload import Upload
from ramet.daemon.remotes.frames.members import MemberFiles
from ramet.daemon.remotes.frames.push import Push
from ramet.daemon.remotes.objects.store import ObjectStore
from ramet.storage.blobs.content import BlobRef
from ramet.storage.crypto.keys import KEY_ID_SIZE
from ramet.storage.remotes.backend import BLOBS, LEFTOVER
from ramet.storage.remotes.blob_parts import ListedParts, parts_of, stem_in

_SCAN = 1024
_LONGEST_TRUST = 86400.0


class BlobSync:
    """Compares the blobs that a space refers to with one remote's inventory, and moves the difference.

    A blob is sent only after the frames that refer to it. A large library is slow to list, so the inventory
    is refreshed only when there is a reason.
    """

    def __init__(self, space: Space, store: ObjectStore, members: MemberFiles, push: Push) -> None:
        self._push = push
        self._space = space
        self._store = store
        self.inventory = Inventory(space.trust)
        self.upload = Upload(space, store, self.inventory, members)
        self.download = Download(space, store, self.inventory)
        self.absent: list[BlobRef] = []
        """Blobs that the state refers to and the remote lacked at the last survey."""
        self.missing: list[BlobRef] = []
        """Absent blobs that current files need, and that no device or remote in reach had at the last try."""
        self.old_versions: list[BlobRef] = []
        """Absent blobs that only history needs, and that no device or remote in reach had at the last try."""
        self._old_versions_since = 0.0
        self._unsendable: list[BlobRef] = []
        self._supply_tried: object = None
        self._dead: list[BlobRef] = []
        self._unused: set[bytes] = set()
        self._has_blobs = False
        self._listed_at: float | None = None
        self._surveyed: object = None
        self._marks: tuple[int | None, int | None] = None, None

    def distrust(self) -> None:
        self._listed_at = None

    async def stems_now(self) -> set[bytes]:
        """List the remote's whole blobs. The inventory is left alone, since a sync may be under way."""
        return (await self._list())[1].whole - self.inventory.damaged.keys()

    async def refresh_inventory(self) -> list[str]:
        names, listed = await self._list()
        self.inventory.loose_parts = listed.loose_parts()
        self.inventory.replace(listed.whole)
        self._listed_at = self._space.clock.monotonic()
        return names

    async def receive(self, eager: bool) -> None:
        """With `eager`, blobs that are absent are looked for however recent the last listing is."""
        await self.survey()
        if self._is_worth_listing(eager):
            await self.refresh_inventory()
            await self.survey()
        await self._fetch_wanted()

    async def has_work(self) -> bool:
        """Whether a sync would move a blob, as far as can be told without asking the remote."""
        await self.survey()
        space = self._space
        if self._dead or any(self.inventory.copies(ref) for ref in space.downloads.wanted()):
            return True
        return bool(self.absent) and (self.absent, self._supply()) != (self._unsendable, self._supply_tried)

    async def send(self, eager: bool) -> None:
        """Without `eager`, a blob that is on its way to this device is not fetched a second time."""
        await self.survey()
        await self._delete_dead()
        tried, self._supply_tried = set(self.absent), self._supply()
        downloads = self._space.downloads
        coming = set(downloads.wanted() if tried and downloads.busy and not eager else ())
        if self.absent:
            await self._push.run()  # Frames go first, or another device could delete these blobs as unused.
        await self.upload.run(self.absent, coming)
        await self.survey()
        self._unsendable = [ref for ref in self.absent if ref in tried]
        nowhere = [ref for ref in self._unsendable if ref not in coming]
        self.missing = self._space.kind.current_among(nowhere)
        old_versions = list(filterfalse(set(self.missing).__contains__, nowhere))
        if not set(old_versions).issubset(self.old_versions):
            self._old_versions_since = self._space.clock.monotonic()
        self.old_versions = old_versions

    def owed(self) -> list[BlobRef]:
        """The absent blobs, except old versions that were overwritten before they could be sent."""
        inventory = self.inventory
        lost = inventory.gone | inventory.damaged.keys()
        never_there = [ref for ref in self.old_versions if lost.isdisjoint(inventory.stems_of(ref))]
        excused = set(never_there).difference(self._space.kind.current_among(never_there))
        return [ref for ref in self.absent if ref not in excused]

    async def survey(self) -> None:
        """Compare the state's blobs with the inventory: only the changes, where both can tell them."""
        space, kind, inventory = self._space, self._space.kind, self.inventory
        state, marks = (space.changed.count, inventory.version), (kind.blob_mark(), inventory.version)
        if state == self._surveyed:
            return
        if inventory.added.since(self._marks[1]) is not None and (news := kind.blobs_since(self._marks[0])):
            live, dead = chain(self.absent, news[0]), chain(self._dead, news[1])
            unused, has_blobs = set(self._unused), self._has_blobs
        else:
            live, dead, news = chain(kind.live_blobs()), chain(kind.dead_blobs()), None
            unused, has_blobs = set(inventory.stems), False
        absent: dict[BlobRef, None] = {}
        doomed: dict[BlobRef, None] = {}
        async for ref in self._store.paced(live):
            has_blobs, copies = True, inventory.copies(ref)
            unused.difference_update(copies)
            # This blob was unused, so another device may have deleted it. List again.
            if not self._unused.isdisjoint(copies):
                self.distrust()
            if not copies:
                absent[ref] = None
        async for ref in self._store.paced(dead):
            has_blobs, copies = True, inventory.copies(ref)
            if news:
                absent.pop(ref, None)
                unused.update(copies)
            if not unused.isdisjoint(copies):
                doomed[ref] = None
        self.absent, self._dead, self._has_blobs = list(absent), list(doomed), has_blobs
        self.missing = [ref for ref in self.missing if ref in absent]
        self.old_versions = [ref for ref in self.old_versions if ref in absent]
        self._unused, self._surveyed, self._marks = unused, state, marks

    async def sweep(self, names: list[str]) -> None:
        """Delete what nothing refers to, out of a listing that is older than the last complete fetch.

        A blob is sent only after the frames that refer to it, so that fetch has shown every use of these.
        """
        trust, inventory = self._space.trust, self.inventory
        keys, live = trust.keys(), self._store.paced(self._space.kind.live_blobs())
        used = {inventory.stem(ref, key) async for ref in live for key in keys}
        listed = self._store.paced(names)
        stems = {name: stem async for name in listed if (stem := stem_in(name)) and stem not in used}
        unused = {name: stem for name, stem in stems.items() if trust.key(stem[:KEY_ID_SIZE]) is not None}
        inventory.discard(unused.values())
        inventory.gone &= used
        inventory.loose_parts -= unused.keys()
        await self._store.delete([*unused, *(name for name in names if name.endswith(LEFTOVER))])

    async def _list(self) -> tuple[list[str], ListedParts]:
        names, listed = await self._store.names(BLOBS), ListedParts()
        async for name in self._store.paced(names):
            listed.add(name)
        return names, listed

    def _supply(self) -> object:
        """Changes whenever a blob may have come within reach."""
        space, downloads = self._space, self._space.downloads
        peers = list(downloads.piece_readers), [space.links.blob_version(peer) for peer in space.linked()]
        return downloads.arrivals.count, downloads.busy, peers, space.remotes and space.remotes.blob_version()

    def _is_worth_listing(self, eager: bool) -> bool:
        if not self._has_blobs:
            return False
        now, pause = self._space.clock.monotonic(), self._store.backend.poll_interval
        if self._listed_at is None or now - self._listed_at >= _LONGEST_TRUST:
            return True
        if len(self.absent) == len(self.old_versions):
            # These may never come, so each listing doubles the wait for the next.
            pause = max(pause, self._listed_at - self._old_versions_since)
        return bool(self.absent) and (eager or now - self._listed_at >= pause)

    async def _fetch_wanted(self) -> None:
        progress, wanted = True, self._space.downloads.wanted
        while progress:
            before = self.download.taken, self.inventory.version
            passed: set[BlobRef] = set()
            # Each scan walks past all that did not arrive, so scans must get rarer as that grows.
            while refs := list(islice(filterfalse(passed.__contains__, wanted()), max(_SCAN, len(passed)))):
                passed |= set(refs) - await self.download.fetch(refs)
            # A copy that failed leaves the inventory, and there may be another.
            progress = before != (self.download.taken, self.inventory.version)

    async def _delete_dead(self) -> None:
        copies = [(ref, stem) for ref in self._dead for stem in self.inventory.copies(ref)]
        await self._store.delete([part.name for ref, stem in copies for part in parts_of(ref, stem)])
        self.inventory.discard(stem for _, stem in copies)
