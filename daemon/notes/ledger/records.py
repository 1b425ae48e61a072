"""What is known of each path on disk."""

from itertools import starmap
from typing import NamedTuple

import cbor2

from ramet.crdt.format.notes.entry import Version, key_of
from ramet.crdt.format.notes.names import with_suffix
from ramet.daemon.notes.disk.folder import Stat

_FIELDS_OF_FIRST_RELEASE = 10
_MOST_EARLIER = 32
LEFTOVER: Version = b""
"""The version of a folder that was deleted elsewhere, and stays here because it holds unsynced files."""
NO_FILE: Version = b""
"""In `Record.earlier`: there was no file yet, but an editor may have had a new one of that name."""
UNSEEN = -1
"""For `Record.shut`: the privacy on disk has yet to be compared with the state's."""


class PastArrival(NamedTuple):
    """A peer's change that has since been saved over here."""

    before: Version
    after: Version
    saves_left: int
    time_ns: int = 0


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
    own_copy: bytes = b""
    """The hash of what the disk held, if the first of `earlier` has more, as with a joiner's copy."""
    past_arrivals: tuple[PastArrival, ...] = ()
    was_followed_by_words: bool = False
    """It vanished, and a file much like it came at this path. That one may be unrelated."""

    @property
    def first_text(self) -> Version:
        """The oldest of `earlier` that was a file, or else `NO_FILE`."""
        return next((each for each in self.earlier if each != NO_FILE), NO_FILE)

    def earlier_with(self, version: Version) -> tuple[Version, ...]:
        """`earlier`, and one more version that an editor may hold and can still save."""
        earlier = (*self.earlier, version)
        return earlier if len(earlier) <= _MOST_EARLIER else earlier[:1] + earlier[2:]


def parked_path(record: Record) -> bytes:
    """The temporary name of a file or folder that is in the way of a move. An older record gives the same."""
    return with_suffix(record.path, b"parked" + key_of(record.version))


_PAST_ARRIVALS = Record._fields[1:].index("past_arrivals")


def pack(record: Record) -> bytes:
    """All but the path, in a quarter of the memory that its objects take."""
    return cbor2.dumps(record[1:])


def unpack(path: bytes, packed: bytes) -> Record:
    fields = cbor2.loads(packed)
    fields[1], fields[8] = Stat._make(fields[1]), tuple(fields[8])
    if len(fields) == _FIELDS_OF_FIRST_RELEASE and fields[1].mode & 0o044 == 0o044:
        fields += [0, 0]
    if len(fields) > _PAST_ARRIVALS:
        fields[_PAST_ARRIVALS] = tuple(starmap(PastArrival, fields[_PAST_ARRIVALS]))
    return Record(path, *fields)
