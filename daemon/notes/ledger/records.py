"""What is known of each path on disk, and a table of that which is small in memory."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cbor2

from ramet.crdt.format.notes.entry import Version, key_of
from ramet.daemon.notes.disk.folder import Stat, parent_of

_FIELDS_OF_FIRST_RELEASE = 10
LEFTOVER: Version = b""
"""The version of a folder that was deleted elsewhere, and stays here because it holds unsynced files."""
NO_FILE: Version = b""
"""In `Record.earlier`: there was no file yet, but an editor may have had a new one of that name."""
UNSEEN = -1
"""For `Record.shut`: the privacy on disk has yet to be compared with the state's."""


class Record(NamedTuple):
    path: bytes
    version: Version
    stat: Stat
    generation: int
    hash: bytes = b""
    mtime_ns: int = 0
    """This and `executable` are the version's values. The file system may have rounded or dropped them."""
    executable: bool = False
    manifest: bytes = b""
    """The chunk hashes of a file that is served from the folder, if known."""
    unsure: bool = False
    """The disk may never have held all of `version`, so what it lacks is not a deletion."""
    earlier: tuple[Version, ...] = ()
    """What was on disk since the last local save, oldest first. An editor may still hold any of them."""
    tail: Version = b""
    """The version with lines that were appended to a displaced copy. Later appends go after those."""
    closed: int = 0
    """Who may not read it according to the log, as of the last time that disk and log agreed."""
    shut: int = UNSEEN
    """Who could not read it on disk then. A umask or a file system without modes makes the two differ."""
    came_back: bool = False
    """The last save was taken for an old buffer, so what it lacked was written back."""
    came_with_join: bool = False
    """The file was first written here by a join, and has not been saved here since."""
    was_touched: bool = False
    """It has had another time or inode since it arrived, which wipes the evidence of earlier reads."""
    earlier_is_unsure: bool = False
    """The first of `earlier` is not quite what the disk held, as after a joiner's copy was merged in."""


def pack(record: Record) -> bytes:
    """All but the path, in a quarter of the memory that its objects take."""
    return cbor2.dumps(record[1:])


def unpack(path: bytes, packed: bytes) -> Record:
    fields = cbor2.loads(packed)
    fields[1], fields[8] = Stat._make(fields[1]), tuple(fields[8])
    if len(fields) == _FIELDS_OF_FIRST_RELEASE and fields[1].mode & 0o044 == 0o044:
        fields += [0, 0]
    return Record(path, *fields)


class _Index:
    """Paths by some key. Nearly every key has one, which then takes no container."""

    def __init__(self) -> None:
        self._paths: dict[object, bytes | dict[bytes, None]] = {}

    def __getitem__(self, key: object) -> Iterable[bytes]:
        found = self._paths.get(key, ())
        return (found,) if isinstance(found, bytes) else found

    def add(self, key: object, path: bytes) -> None:
        found = self._paths.setdefault(key, path)
        if isinstance(found, dict):
            found[path] = None
        elif found != path:
            self._paths[key] = {found: None, path: None}

    def remove(self, key: object, path: bytes) -> None:
        found = self._paths[key]
        if isinstance(found, bytes) or len(found) == 1:
            del self._paths[key]
        else:
            del found[path]


class RecordTable:
    def __init__(self) -> None:
        self.packed: dict[bytes, bytes] = {}
        self.folders: dict[bytes, Record] = {}
        """These are few and often asked for, so they are also kept as they are."""
        self._children = _Index()
        # Keyed by `hash`, since a number is smaller than the bytes.
        self._by_key, self._by_hash = _Index(), _Index()

    def __iter__(self) -> Iterator[Record]:
        return (unpack(*each) for each in self.packed.items())

    def get(self, path: bytes) -> Record | None:
        packed = self.packed.get(path)
        return None if packed is None else self.folders.get(path) or unpack(path, packed)

    def children(self, folder: bytes) -> list[bytes]:
        return list(self._children[folder])

    def with_key(self, key: bytes) -> Iterator[Record]:
        return (each for each in self.at(self._by_key[hash(key)]) if key_of(each.version) == key)

    def with_hash(self, content_hash: bytes) -> Iterator[Record]:
        return (each for each in self.at(self._by_hash[hash(content_hash)]) if each.hash == content_hash)

    def at(self, paths: Iterable[bytes]) -> Iterator[Record]:
        return filter(None, map(self.get, paths))

    def set(self, path: bytes, packed: bytes | None, record: Record | None = None) -> bytes | None:
        """None drops the path. `record` spares unpacking. Returns what was there."""
        before = self.packed.get(path)
        if before is not None:
            former = self.folders.pop(path, None) or unpack(path, before)
            self._by_key.remove(hash(key_of(former.version)), path)
            self._by_hash.remove(hash(former.hash), path)
            if packed is None:
                self._children.remove(parent_of(path), path)
                del self.packed[path]
        if packed is not None:
            record = record or unpack(path, packed)
            self.packed[path] = packed
            if record.stat.is_folder:
                self.folders[path] = record
            self._by_key.add(hash(key_of(record.version)), path)
            self._by_hash.add(hash(record.hash), path)
            self._children.add(parent_of(path), path)
        return before
