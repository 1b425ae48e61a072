"""What a device must vouch for: the frames of former members that it holds, and that no member has marked."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Protocol

from ramet.crdt.clock import Writer, device_tag
from ramet.protocol.membership.roster import Roster
from ramet.protocol.membership.statement import Vouch
from ramet.storage.log.index import Range
from ramet.storage.log.vouching import Mark

_MARKS_PER_STATEMENT = 20_000


class Held(Protocol):
    """The frames in this device's log."""

    def stretches(self) -> Iterable[Range]: ...
    def forks(self) -> dict[Writer, int]: ...
    def hash_of(self, writer: Writer, seq: int) -> bytes | None: ...
    def marks_for(self, stretches: list[Range]) -> Iterator[Mark]: ...


def vouchers_owed(roster: Roster, held: Held, forked: set[Writer]) -> Iterator[Vouch]:
    """The statements to sign. The first may have no marks: any `Vouch` ends vouching by number."""
    unmarked = [
        (writer, low, high)
        for writer, low, high in _of_former_members(roster, held)
        if writer not in forked and not roster.is_marked(writer, high, held.hash_of(writer, high))
    ]
    marks = held.marks_for(unmarked)
    is_owed = bool(roster.out) and not roster.vouches_by_hash
    while (some := list(itertools.islice(marks, _MARKS_PER_STATEMENT))) or is_owed:
        is_owed = False
        yield Vouch.of(some)


def forked_writers(roster: Roster, held: Held, own_key: bytes) -> set[Writer]:
    """Former members' writers whose frames here differ from those that their remover vouches for."""
    forked = set()
    for writer, low, high in _of_former_members(roster, held):
        removers = roster.removers.get(device_tag(writer), set())
        if own_key in removers:
            continue
        marks = [hashes for author, hashes in roster.marks.get(writer, ()) if author in removers]
        for hashes in marks:
            seq = max((seq for seq in hashes if low <= seq <= high), default=0)
            if seq and held.hash_of(writer, seq) not in (None, hashes[seq]):
                forked.add(writer)
        # A fork after the last mark that is held shows only once the next frame comes.
        if held.forks().get(writer) == high and not any(high in hashes for hashes in marks):
            forked.add(writer)
    return forked


def _of_former_members(roster: Roster, held: Held) -> Iterator[Range]:
    stretches = held.stretches() if roster.out else ()
    return (each for each in stretches if device_tag(each[0]) not in roster.writing_tags)
