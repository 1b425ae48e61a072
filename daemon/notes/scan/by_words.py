"""Tells by their words which recorded files those on disk came from."""

import contextlib
from collections import Counter
from collections.abc import Generator, Iterator
from typing import TypeAlias

from ramet.crdt.author.notes.forms import needs_bytes
from ramet.crdt.format.notes.entry import Version
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import name_of, read_file
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.scan.likeness import READ_LIMIT, resemble, sketch
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.reads import Reads

Moves: TypeAlias = dict[bytes, Record]
"""For each new path, the record of the file that is now there."""

_COMMON = 32  # A word that this many files share, as from a template, tells nothing.
_CANDIDATES = 3


def shared_names(one: bytes, other: bytes) -> int:
    return len(set(one.split(b"/")).intersection(other.split(b"/")))


class ByWords:
    def __init__(
        self, folder: ExactFolder, ledger: Ledger, log: LogView, scanner: Scanner, reads: Reads
    ) -> None:
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._scanner = scanner
        self._reads = reads
        self._sketches: dict[Version, set[int]] = {}

    def forget(self) -> None:
        self._sketches.clear()

    def match(self, new: list[bytes], gone: Moves, moves: Moves) -> Generator[None, None, None]:
        """Each of `gone` that one of `new` resembles goes to `moves`."""
        new = [path for path in new if needs_bytes(name_of(path), self._scanner.files[path].size)]
        holders: dict[int, list[bytes]] = {}
        for record in (record for record in gone.values() if new and not record.unsure):
            if record.version not in self._sketches:
                self._sketches[record.version] = {
                    word for text in self._texts_in_buffers(record) for word in sketch(text)
                }
                yield
            for word in self._sketches[record.version]:
                holders.setdefault(word, []).append(record.path)
        for path in new if holders else ():
            data = self.read(path) or b""
            if (entry := self._log.state.entry(path)) and entry.hash == content_hash(data):
                continue  # We wrote it, and a crash came before the ledger had noted that.
            lists = (holders.get(word, ()) for word in sketch(data))
            votes = Counter(old for paths in lists if len(paths) <= _COMMON for old in paths if old in gone)
            ranked = sorted((-count, -shared_names(old, path), old) for old, count in votes.items())
            for _, _, old in ranked[:_CANDIDATES]:
                if any(resemble(text, data) for text in self._texts_in_buffers(gone[old])):
                    moves[path] = gone.pop(old)._replace(was_followed_by_words=True)
                    break
            yield

    def is_edit_of(self, record: Record) -> bool:
        data = self.read(record.path)
        return data is not None and (content_hash(data) == record.hash or resemble(self.text(record), data))

    def _texts_in_buffers(self, record: Record) -> Iterator[bytes]:
        """An editor that has not reloaded may have saved the file just before it moved."""
        older = (*(each.before for each in record.past_arrivals), *record.earlier)
        versions = dict.fromkeys((record.version, *older[-2:], *older[:2]))
        return filter(None, (self._log.state.read(each) for each in versions if each != NO_FILE))

    def text(self, record: Record) -> bytes | None:
        return self._log.state.read(record.version)

    def read(self, path: bytes) -> bytes | None:
        # The recorder meets the same error, and reports it.
        with contextlib.suppress(OSError), self._reads.own_read(path, self._ledger.get(path)):
            return read_file(self._folder, path, READ_LIMIT)[1]
        return None
