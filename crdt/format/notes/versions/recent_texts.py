"""Keeps texts that have just arrived or been restored, so that writing their files reads no ops again."""

from ramet.crdt.format.notes.entry import Version

_MOST_BYTES = 4 << 20
_OVERHEAD = 150


class RecentTexts:
    """A bounded cache of the bytes of versions. Losing it costs only time."""

    def __init__(self) -> None:
        self._texts: dict[Version, bytes] = {}
        self._size = 0

    def add(self, version: Version, text: bytes | None) -> None:
        """When it is full the older ones stay, since they are written first."""
        if text and self._size + len(text) < _MOST_BYTES:
            self._texts[version] = text
            self._size += len(text) + _OVERHEAD

    def take(self, version: Version) -> bytes | None:
        if text := self._texts.pop(version, None):
            self._size -= len(text) + _OVERHEAD
        return text

    def clear(self) -> None:
        self._texts, self._size = {}, 0
