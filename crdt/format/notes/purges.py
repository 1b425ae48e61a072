"""Files that were taken out of the history for good, and which devices have finished removing them."""

from typing import Any, Final

from ramet.crdt.clock import Dot, device_tag, writer_of
from ramet.crdt.format.notes.entry import KEY_SIZE, Version, dots_of, key_of
from ramet.crdt.format.notes.ops import parse_dots

PURGE: Final = 8  # topics, each writer's highest dot in them that the author had seen
PURGE_DONE: Final = 9  # the dots of purges


class Purges:
    """Owns the record of purges. No op in a purged topic counts, whenever it was written."""

    def __init__(self) -> None:
        self.topics: dict[bytes, list[Dot]] = {}
        """For each purged topic, the purges that name it."""
        self.seen: dict[Dot, tuple[Dot, ...]] = {}
        """For each purge, how far its author had seen each writer."""
        self._done_by: dict[Dot, set[bytes]] = {}

    def take(self, dot: Dot, body: Any) -> list[bytes]:
        """Record an op if it is about a purge. Returns the topics that it purges."""
        match body:
            case [int(kind), bytes(joined), seen] if kind == PURGE and len(joined) % KEY_SIZE == 0:
                self.seen[dot] = parse_dots(seen) or ()
                topics = [joined[at : at + KEY_SIZE] for at in range(0, len(joined), KEY_SIZE)]
                for topic in topics:
                    self.topics.setdefault(topic, []).append(dot)
                return topics
            case [int(kind), purges] if kind == PURGE_DONE:
                for purge in parse_dots(purges) or ():
                    self._done_by.setdefault(purge, set()).add(tag_of_author(dot))
        return []

    def owed_by(self, device: bytes) -> list[Dot]:
        """The purges that the device with this tag has not reported as done."""
        return sorted(purge for purge in self.seen if device not in self._done_by.get(purge, ()))

    def was_seen(self, version: Version) -> bool:
        """Whether whoever purged the file knew this version. If not, it holds writing that they never saw."""
        seen = [dot for purge in self.topics.get(key_of(version), ()) for dot in self.seen[purge]]
        return all(
            any(writer_of(head) == writer_of(dot) and head <= dot for dot in seen)
            for head in dots_of(version)
        )

    def was_ordered_by(self, device: bytes, topic: bytes) -> bool:
        return device in map(tag_of_author, self.topics[topic])


def tag_of_author(dot: Dot) -> bytes:
    return device_tag(writer_of(dot))
