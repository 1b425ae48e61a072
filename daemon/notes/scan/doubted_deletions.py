"""Finds deletions that would take along a peer's change which nobody here has seen."""

from collections import Counter
from collections.abc import Generator

from ramet.crdt.format.page.syntax.text import has_writing
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.scan.by_words import ByWords, Moves
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.reads import Reads


def _written_lines(text: bytes | None) -> Counter[bytes]:
    return Counter(filter(has_writing, map(bytes.strip, (text or b"").splitlines())))


class DoubtedDeletions:
    def __init__(
        self, log: LogView, held_changes: HeldChanges, scanner: Scanner, reads: Reads, by_words: ByWords
    ) -> None:
        self._log = log
        self._held_changes = held_changes
        self._scanner = scanner
        self._reads = reads
        self._by_words = by_words

    def mark(self, replaced: list[Record], gone: Moves) -> Generator[None, None, None]:
        """A file may have been saved, and then moved onto another. That looks like a save and a deletion.

        It counts as those, since so does a pasted note. But an unseen arrival must not go with it.
        """
        gone = {path: each for path, each in gone.items() if path not in self._scanner.files}
        changed = {path: each for path, each in gone.items() if each.first_text}
        unread: dict[bytes, bool] = {}
        for record in replaced if gone else ():
            is_unread = bool(record.first_text) and self._reads.is_unread(record)
            if (is_unread or changed) and not self._by_words.is_edit_of(record):
                unread[record.path] = is_unread
            yield
        found: Moves = {}
        yield from self._by_words.match([path for path in unread if unread[path]], gone, found)
        yield from self._by_words.match([path for path in unread if not unread[path]], changed, found)
        for path, origin in found.items():
            if unread[path] or self._lacks_an_arrival(path, origin):
                self._held_changes.to_recover.add(origin.path)
            yield

    def _lacks_an_arrival(self, path: bytes, record: Record) -> bool:
        """Whether the file at `path` lacks a line that came to the recorded one since some text.

        That it has others proves nothing, since an old buffer may have those by chance.
        """
        lines = _written_lines(self._by_words.text(record))
        lacking = lines - _written_lines(self._by_words.read(path))
        versions = {record.first_text, record.earlier[-1]} - {NO_FILE}
        return any(lacking & (lines - _written_lines(self._log.state.read(each))) for each in versions)
