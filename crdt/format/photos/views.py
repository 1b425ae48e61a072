"""Home, Trash, Orphans and the contents of each collection, kept up to date item by item."""

from collections import defaultdict
from collections.abc import Callable

from ramet.crdt.format.photos.collections import Collection, Collections
from ramet.crdt.format.photos.media import MediaTable
from ramet.crdt.format.photos.record import SORT_KEY_SIZE, Record
from ramet.crdt.format.photos.timeline import Timeline

HOME, TRASH, ORPHANS = b"home", b"trash", b"orphans"


class Views:
    """Owns a timeline for each view. Call `touch` before an item changes, and `settle` after the last."""

    def __init__(self, media: MediaTable, collections: Collections) -> None:
        self.moved: list[bytes] = []
        """The sort key that an item had, for each change of a date since this state was loaded."""
        self.on_change: Callable[[dict[bytes, Record]], None] | None = None
        """Told by each `settle` which items were touched, with the records that they had before."""
        self._media = media
        self._collections = collections
        self._timelines: defaultdict[bytes, Timeline] = defaultdict(Timeline)
        self._visible: set[Collection] = set()
        self._before: dict[bytes, tuple[Record, tuple[bytes, ...]]] = {}

    def __getitem__(self, view: bytes) -> Timeline:
        """HOME, TRASH, ORPHANS or a visible collection."""
        return self._timelines[view]

    def places(self, media: bytes) -> tuple[bytes, ...]:
        """The views that list an item, counting hidden collections."""
        if not self._media.is_live(media) or media in self._media.owners:
            return ()
        if self._media.is_trashed(media):
            return (TRASH,)
        holding = self._collections.holding.get(media, ())
        return (HOME, ORPHANS, *holding) if self._visible.isdisjoint(holding) else (HOME, *holding)

    def touch(self, media: bytes) -> None:
        if media not in self._before:
            self._before[media] = self._media.current(media), self.places(media)

    def reshape(self) -> None:
        """Update which albums and groups are visible, and touch the members of those that changed."""
        visible = self._collections.project()
        for collection in visible ^ self._visible:
            for media in self._collections.members.get(collection, ()):
                self.touch(media)
        self._visible = visible

    def settle(self) -> None:
        removed, added = defaultdict(list), defaultdict(list)
        for media, (old_record, old_places) in self._before.items():
            record, places = self._media.current(media), self.places(media)
            if old_record and not record.startswith(key := old_record[:SORT_KEY_SIZE]):
                self.moved.append(key)
            for view in old_places:
                if record != old_record or view not in places:
                    removed[view].append(old_record)
            for view in places:
                if record != old_record or view not in old_places:
                    added[view].append(record)
        if self.on_change:
            self.on_change({media: record for media, (record, _) in self._before.items()})
        self._before = {}
        for view in removed.keys() | added.keys():
            self._timelines[view].update(removed[view], added[view])

    def build(self) -> None:
        """Fill empty views from loaded tables."""
        self._visible = self._collections.project()
        for media in self._media.records:
            record = self._media.current(media)
            for view in self.places(media):
                self._timelines[view].oldest_first.append(record)
        for timeline in self._timelines.values():
            timeline.oldest_first.sort()
