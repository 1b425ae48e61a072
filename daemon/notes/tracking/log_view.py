"""The log as the folder is to show it, and the commits that add to it."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import NoReturn

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.forms import MAX_TEXT_SIZE
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.clock import Dot, writer_of
from ramet.crdt.format.notes.entry import Entry, Version, are_of_one_file, key_of
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.state import MAIN_TOPIC
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import LEFTOVER, Record
from ramet.storage.blobs.content import BlobRef
from ramet.storage.errors import DamagedError

_MAX_INLINE_HISTORY = 4 << 20


class LogView:
    """Owns the choice between the real state and a joiner's preview, and every commit made for the folder.

    A commit and the ledger changes that go with it succeed or fail together. It never touches the folder.
    """

    def __init__(self, space: Space, ledger: Ledger, folder: ExactFolder) -> None:
        self._space = space
        self._ledger = ledger
        self._folder = folder
        self.record_at = ledger.get
        self.own_tag = space.identity.tag
        self.preview: NotesState | None = None
        """A peer's snapshot, which a joiner shows while the history is still on its way."""

    @property
    def state(self) -> NotesState:
        return self.preview or self._space.replica.checkout.state  # type: ignore[return-value]

    @contextlib.contextmanager
    def recording(self) -> Iterator[Draft]:
        """One commit. The ledger keeps what the block changed only if the commit succeeds."""
        with self._ledger.transaction(), self._space.commit(hurry=True) as mint:
            yield Draft(self.state, _refuse if self.receives_only else mint, self._read_blob)
        self._ledger.save()

    def text_of(self, version: Version) -> bytes | None:
        """Unlike the state, it also reads a blob that is small enough to merge."""
        if (text := self.state.read(version)) is not None:
            return text
        content = self.state.content(version)
        return content and self._read_blob(content.hash, content.size)

    def has_room_for_text(self, version: Version) -> bool:
        """Whether larger text may still go inline. A file's inline versions are all read to edit it."""
        log = self.state.short_logs.knowing(version) or self.state.logs.get(key_of(version))
        return log.weight < _MAX_INLINE_HISTORY

    def _read_blob(self, content_hash: bytes, size: int) -> bytes | None:
        with contextlib.suppress(OSError, DamagedError):
            return self._space.blobs.read(BlobRef(content_hash, size)) if size <= MAX_TEXT_SIZE else None
        return None

    @property
    def receives_only(self) -> bool:
        return self._space.trust.receives_only

    @property
    def has_unknown_ops(self) -> bool:
        return bool(self._space.replica.checkout.unknown)

    def awaits_upgrade(self, topic: bytes) -> bool:
        """Whether an op of a later release may touch this file. One on the folders may touch any file."""
        unknown = self._space.replica.checkout.unknown
        return topic in unknown or MAIN_TOPIC in unknown

    def was_vacated(self, path: bytes) -> bool:
        """Whether something has lately left this path, or one that the file system takes for it."""
        ledger, abilities = self._ledger, self._folder.abilities
        return ledger.was_vacated(path) or (
            abilities.folds and ledger.was_namesake_vacated(path, abilities.folded)
        )

    def is_purged(self, record: Record) -> bool:
        return not record.stat.is_folder and key_of(record.version) in self.state.purges.topics

    def has_own_op(self, dots: Iterable[Dot]) -> bool:
        """Whether this device made any of these ops."""
        return any(writer_of(dot).startswith(self.own_tag) for dot in dots)

    @property
    def member_count(self) -> int:
        return len(self._space.trust.members())

    def target_of(self, record: Record) -> Entry | None:
        """Where the state shows this file now. None if it is gone, or another file on disk has that place."""
        entry = self.state.entry(record.path)
        if entry and (entry.version == record.version or are_of_one_file(entry.version, record.version)):
            return entry
        entries = self.state.entries_of(record.version) if record.version != LEFTOVER else []
        if entry in entries:
            return entry
        entries = sorted(entries, key=lambda each: each.hash != record.hash)
        # A folder that has nowhere to go is as good as the one that the state has in its place.
        in_its_place = entry if entry and entry.is_folder and record.stat.is_folder else None
        return next((each for each in entries if not self._is_taken(each)), in_its_place)

    def _is_taken(self, entry: Entry) -> bool:
        occupant = self._ledger.get(entry.path)
        return bool(occupant and occupant.version and entry in self.state.entries_of(occupant.version))


def _refuse(*_: object, **__: object) -> NoReturn:
    raise RefusedError("this device is receive-only")
