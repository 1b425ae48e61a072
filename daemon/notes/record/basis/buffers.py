"""What an editor's buffer may hold, and for how long."""

from ramet.crdt.author.notes import recognise
from ramet.crdt.format.notes.entry import Version, key_of
from ramet.crdt.format.notes.names import RECOVERED
from ramet.daemon.notes.disk.folder import is_within
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.tracking.log_view import LogView

LIFE_OF_A_BUFFER_NS = 7 * 86400 * 10**9
LIFE_OF_AN_UNSAVED_BUFFER_NS = 24 * 3600 * 10**9


def has_had_another_file(log: LogView, path: bytes) -> bool:
    """An editor may still hold the file that was at this path before. Under `Recovered/` many come and go."""
    return (
        is_within(path, RECOVERED) or log.was_vacated(path) or len(recognise.topics_at(log.state, path)) > 1
    )


def has_lately_had_another_file(log: LogView, record: Record, now_ns: int) -> bool:
    if not has_had_another_file(log, record.path):
        return False
    creates = log.state.logs.get(key_of(record.version)).creates
    is_young = any(now_ns - each.mtime_ns < LIFE_OF_A_BUFFER_NS for each in creates)
    return is_young or NO_FILE in record.earlier or is_within(record.path, RECOVERED)


class Buffers:
    """Reads the versions that were on disk, and notes those that compaction took all or some lines of."""

    def __init__(self, log: LogView) -> None:
        self._log = log
        self.gone: set[Version] = set()
        self.are_cut = False
        """One that was read is gone or lacks lines, so a buffer of it is like none of them."""

    def text(self, version: Version) -> bytes | None:
        if version == NO_FILE:
            return b""
        if (text := self._log.text_of(version)) is None:
            self.gone.add(version)
            self.are_cut = True
        elif self._log.state.lacks_lines(version):
            self.are_cut = True
        return text
