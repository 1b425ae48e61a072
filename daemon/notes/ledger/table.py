"""The ledger's records in memory."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from ramet.crdt.format.notes.entry import is_recovered, key_of
from ramet.daemon.notes.disk.folder import is_within
from ramet.daemon.notes.ledger.paths import Paths
from ramet.daemon.notes.ledger.records import Record, unpack


class _Listing:
    """The packed records directly in one folder, by name."""

    __slots__ = ("folders", "packed", "prefix")

    def __init__(self, folder: bytes) -> None:
        self.prefix = folder + b"/" if folder else b""
        self.packed: dict[bytes, bytes] = {}
        self.folders: dict[bytes, None] = {}

    def paths(self) -> list[bytes]:
        prefix = self.prefix
        return [prefix + name for name in self.packed]


_Slot: TypeAlias = tuple[_Listing, bytes]
"""Where a record is kept. It stays the same when a folder above the record moves."""


class _Index:
    """Slots by some key. Nearly every key has one, which then takes no container."""

    def __init__(self) -> None:
        self._slots: dict[int, _Slot | dict[_Slot, None]] = {}

    def __getitem__(self, key: int) -> Iterable[_Slot]:
        found = self._slots.get(key)
        return (found,) if isinstance(found, tuple) else found or ()

    def add(self, key: int, slot: _Slot) -> None:
        found = self._slots.setdefault(key, slot)
        if isinstance(found, dict):
            found[slot] = None
        elif found != slot:
            self._slots[key] = {found: None, slot: None}

    def remove(self, key: int, slot: _Slot) -> None:
        found = self._slots[key]
        if isinstance(found, tuple) or len(found) == 1:
            del self._slots[key]
        else:
            del found[slot]


class RecordTable:
    """Owns the records, packed and kept by folder, so that moving a folder touches none of its files."""

    def __init__(self) -> None:
        self.count = 0
        self.folders: dict[bytes, Record] = {}
        """These are few and often asked for, so they are also kept as they are."""
        self._listings: dict[bytes, _Listing] = {}
        # Keyed by `hash`, since a number is smaller than the bytes.
        self._by_key, self._by_hash = _Index(), _Index()
        self._recovered: dict[_Slot, None] = {}
        self._latest: tuple[bytes, Record] | None = None
        """The last record that was used, packed and not. One save asks for it many times."""

    def __contains__(self, path: bytes) -> bool:
        folder, _, name = path.rpartition(b"/")
        listing = self._listings.get(folder)
        return listing is not None and name in listing.packed

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        """Each path with its packed record."""
        for listing in self._listings.values():
            yield from zip(listing.paths(), listing.packed.values(), strict=True)

    def by_folder(self) -> Iterator[tuple[bytes, dict[bytes, bytes]]]:
        """`items` as prefixes, each with its packed records by name. It makes no object for a record."""
        return ((listing.prefix, listing.packed) for listing in self._listings.values())

    def get(self, path: bytes) -> Record | None:
        folder, _, name = path.rpartition(b"/")
        listing = self._listings.get(folder)
        packed = listing.packed.get(name) if listing else None
        return None if packed is None else self._unpacked(path, packed)

    def packed(self, path: bytes) -> bytes | None:
        folder, _, name = path.rpartition(b"/")
        listing = self._listings.get(folder)
        return listing.packed.get(name) if listing else None

    def children(self, folder: bytes) -> list[bytes]:
        listing = self._listings.get(folder)
        return listing.paths() if listing else []

    def paths_under(self, path: bytes) -> Paths:
        """`path` and all beneath it, parents first. Empty if it has no record."""
        found = Paths([path] if path in self else [])
        for listing in self._listings_under(path):
            found.add(listing.packed, listing.prefix)
        return found

    def count_files_under(self, path: bytes) -> int:
        return sum(len(listing.packed) - len(listing.folders) for listing in self._listings_under(path))

    def folders_under(self, path: bytes) -> list[bytes]:
        """The folders at and beneath `path`, parents first."""
        found = [path] if path in self.folders else []
        for folder in found:
            if (listing := self._listings.get(folder)) and listing.folders:
                found += [listing.prefix + name for name in listing.folders]
        return found

    def with_key(self, key: bytes) -> Iterator[Record]:
        return (each for each in self._in(self._by_key[hash(key)]) if key_of(each.version) == key)

    def with_hash(self, content_hash: bytes) -> Iterator[Record]:
        return (each for each in self._in(self._by_hash[hash(content_hash)]) if each.hash == content_hash)

    def recovered(self) -> list[Record]:
        return list(self._in(self._recovered))

    def set(self, path: bytes, packed: bytes | None, record: Record | None = None) -> bytes | None:
        """None drops the path. `record` spares unpacking. Returns what was there."""
        folder, _, name = path.rpartition(b"/")
        if (listing := self._listings.get(folder)) is None:
            listing = self._listings[folder] = _Listing(folder)
        slot, before = (listing, name), listing.packed.get(name)
        if before is not None:
            former = self._unpacked(path, before)
            self.folders.pop(path, None)
            self._by_key.remove(hash(key_of(former.version)), slot)
            self._by_hash.remove(hash(former.hash), slot)
            self._recovered.pop(slot, None)
            listing.folders.pop(name, None)
            self.count -= 1
        if packed is None:
            listing.packed.pop(name, None)
            if not listing.packed:
                del self._listings[folder]
            return before
        record = record or unpack(path, packed)
        listing.packed[name], self._latest = packed, (packed, record)
        if record.stat.is_folder:
            self.folders[path], listing.folders[name] = record, None
        if is_recovered(record.version):
            self._recovered[slot] = None
        self._by_key.add(hash(key_of(record.version)), slot)
        self._by_hash.add(hash(record.hash), slot)
        self.count += 1
        return before

    def move(self, old: bytes, new: bytes) -> list[tuple[bytes, bytes | None]]:
        """Move a record with all beneath it. Returns the paths and packed records that had to make way."""
        if is_within(old, new) or is_within(new, old) or old not in self:
            raise ValueError("that record cannot be moved there")
        moves = [(folder, new + folder[len(old) :]) for folder in self.folders_under(old)]
        in_the_way = [new, *(path for _, target in moves for path in self.children(target))]
        dropped = [(path, self.set(path, None)) for path in in_the_way]
        self.set(new, self.set(old, None))
        for folder, target in moves:
            if folder != old:
                self.folders[target] = Record(target, *self.folders.pop(folder)[1:])
            if listing := self._listings.pop(folder, None):
                self._listings[target], listing.prefix = listing, target + b"/"
        return dropped

    def _unpacked(self, path: bytes, packed: bytes) -> Record:
        if folder := self.folders.get(path):
            return folder
        if not (self._latest and self._latest[0] is packed and self._latest[1].path == path):
            self._latest = packed, unpack(path, packed)
        return self._latest[1]

    def _listings_under(self, path: bytes) -> Iterator[_Listing]:
        return filter(None, map(self._listings.get, self.folders_under(path)))

    def _in(self, slots: Iterable[_Slot]) -> Iterator[Record]:
        return (unpack(listing.prefix + name, listing.packed[name]) for listing, name in slots)
