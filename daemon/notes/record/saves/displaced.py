"""Files that we replaced or removed. Each waits in `.ramet/` until all that it holds is recorded.

A program may have opened one just before it was displaced, and write to it afterwards. A file's name here
says which version it was, so that this also works after a crash.
"""

import base64
import contextlib
import math
import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ramet.crdt.author.notes.forms import is_text, needs_bytes
from ramet.crdt.author.notes.naming import RefusedError
from ramet.crdt.format.notes.entry import key_of
from ramet.crdt.format.notes.names import join, readable, with_suffix
from ramet.daemon.notes.content.reader import ChangingError, Reader, Reading
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import OWN_FOLDER, Folder, Stat, name_of, parent_of
from ramet.daemon.notes.disk.jobs import Jobs, reason
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.record.basis.basis import Unknown, listed
from ramet.daemon.notes.record.basis.finder import BasisFinder
from ramet.daemon.notes.record.saves.appends import late_append, put_in_order
from ramet.daemon.notes.record.saves.saves import Saves
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.timing import time_slice
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.storage.blobs.content import BlobRef
from ramet.storage.blobs.store import BlobStore

_PREFIX = b"old "
_LINGER = 1.0
"""Covers a program that was already inside open(2), which a lease does not see."""
_LINGER_WITHOUT_LEASE = 15.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 4.0
_AFTER_FAILURE = 60.0
_LONGEST_VERSION = 135
_PRINT_SIZE = 8


class Successor(NamedTuple):
    """A finished temporary file that is to take another's place."""

    path: bytes
    hash: bytes


class _Item:
    __slots__ = ("aside", "checked", "due", "failed_until", "is_being_stored", "known", "record", "since")

    def __init__(self, aside: bytes, record: Record, now: float, known: bytes = b"") -> None:
        self.aside = aside
        self.record = record
        self.known = known
        self.checked: Stat | None = None
        self.since = self.due = now
        self.failed_until = -math.inf
        self.is_being_stored = False


def _aside_name(record: Record, incoming_hash: bytes) -> bytes:
    known = record.hash[:_PRINT_SIZE] + incoming_hash[:_PRINT_SIZE]
    version = record.version if len(record.version) <= _LONGEST_VERSION else b""
    fields = (base64.urlsafe_b64encode(field) for field in (os.urandom(6), known, version))
    return join(OWN_FOLDER, _PREFIX + b" ".join((*fields, os.path.splitext(record.path)[1][:12])))


def _is_same_file(one: Record, other: Record) -> bool:
    """Another note may have taken the path since."""
    return key_of(one.version) == key_of(other.version)


def _remove_all(asides: list[bytes], folder: Folder) -> None:
    for aside in asides:
        with contextlib.suppress(OSError):  # The next start finds it again.
            folder.remove(aside)


class Displaced:
    """The gate by which a user's bytes leave the disk: `discard` moves a file aside, and this then owns it.

    It deletes one only after checking that its bytes are known, and that no program still writes to it.
    """

    def __init__(
        self,
        blobs: BlobStore,
        now: Callable[[], float],
        folder: ExactFolder,
        jobs: Jobs,
        ledger: Ledger,
        log: LogView,
        write_queue: WriteQueue,
        reader: Reader,
        basis_finder: BasisFinder,
        saves: Saves,
        on_stored: Callable[[bytes], None],
    ) -> None:
        self._blobs = blobs
        self._now = now
        self._folder = folder
        self._jobs = jobs
        self._ledger = ledger
        self._log = log
        self._write_queue = write_queue
        self._reader = reader
        self._basis_finder = basis_finder
        self._saves = saves
        self._on_stored = on_stored
        self._items: dict[bytes, _Item] = {}
        self._from: dict[bytes, list[_Item]] = {}
        self._to_remove: list[bytes] = []
        self._is_removing = False
        self._due = math.inf
        self._failed: dict[_Item, str] = {}

    @property
    def failures(self) -> dict[bytes, str]:
        """For each path, why a copy that was displaced from it cannot go."""
        return {item.record.path: why for item, why in self._failed.items()}

    def __len__(self) -> int:
        return len(self._items)

    def discard(self, record: Record, successor: Successor | None = None, purged: bool = False) -> None:
        """Take a file off its path. A purge unlinks it at once, if it is surely unchanged."""
        aside = _aside_name(record, successor.hash if successor else b"")
        if successor:
            self._folder.replace(record.path, successor.path, aside)
        else:
            self._folder.rename(record.path, aside)
        self._add(aside, record)
        if purged and (found := self._folder.stat(aside)) and self._is_unchanged(record, found):
            self._folder.remove(aside)
            self._forget(self._items[aside])
            self._folder.sync([parent_of(record.path), OWN_FOLDER])  # If it came back, it would count as new.

    def _add(self, aside: bytes, record: Record, known: bytes = b"") -> None:
        item = self._items[aside] = _Item(aside, record, self._now(), known)
        self._from.setdefault(record.path, []).append(item)
        self._due = -math.inf

    def adopt_leftovers(self) -> None:
        state = self._log.state
        for name in sorted(self._folder.names(OWN_FOLDER)):
            if name.startswith(_PREFIX) and (aside := join(OWN_FOLDER, name)) not in self._items:
                with contextlib.suppress(ValueError):  # Not a name of ours.
                    _, *fields, extension = name.split(b" ", 4)
                    _, known, version = map(base64.urlsafe_b64decode, fields)
                    entries = state.entries_of(version) if version else []
                    path = entries[0].path if entries else with_suffix(b"Rescued" + extension, name)
                    self._add(aside, Record(path, version, Stat(0, 0, 0, 0, 0), 0, unsure=True), known)

    def deadline(self) -> float:
        return self._due

    def check_all_soon(self) -> None:
        for item in self._items.values():
            if item.failed_until < self._now():
                item.due = self._due = -math.inf

    def finish(self) -> None:
        """The daemon is stopping. Whatever is not surely recorded stays for the next start."""
        for item in list(self._items.values()):
            for _ in range(2):
                if item.aside in self._items:
                    with contextlib.suppress(OSError, RefusedError, ChangingError):
                        self._check(item, item.since + _LINGER_WITHOUT_LEASE)
        _remove_all(self._to_remove, self._folder)
        self._to_remove = []

    def has_news(self, path: bytes) -> bool:
        """Whether a copy displaced from `path` has been written to. If so, the next step records that."""
        news = False
        for item in self._from.get(path, ()):
            found = self._folder.stat(item.aside)
            grew = found and found.size > (item.checked or item.record.stat).size
            if grew and item.aside not in self._reader.pending and item.failed_until < self._now():
                news, item.due, self._due = True, -math.inf, -math.inf
        return news

    def step(self) -> None:
        now = self._now()
        if now < self._due:
            return
        due = [item for item in self._items.values() if item.due <= now]
        for _, item in zip(time_slice(self._now, 1024), due, strict=False):
            # One that stays open for long is left to `check_all_soon`.
            pause = max(now - item.since, _SHORTEST_PAUSE)
            item.due = now + pause if pause < _LONGEST_PAUSE else math.inf
            try:
                self._failed.pop(item, None)
                self._check(item, now)
            except ChangingError:
                continue
            except FileNotFoundError:
                self._forget(item)
            except (OSError, RefusedError) as error:
                item.due = item.failed_until = now + _AFTER_FAILURE
                self._failed[item] = f"its former bytes wait in `{readable(item.aside)}` ({reason(error)})"
        self._due = min((item.due for item in self._items.values()), default=math.inf)
        self._start_removing()

    def _start_removing(self) -> None:
        """In a job, since freeing a file's blocks can take a millisecond."""
        if self._to_remove and not (self._is_removing or self._jobs.stopping):
            to_remove, self._to_remove, self._is_removing = self._to_remove, [], True
            self._jobs.start(partial(_remove_all, to_remove), self._removed)

    def _removed(self, _: object) -> None:
        self._is_removing = False
        self._start_removing()

    def _check(self, item: _Item, now: float) -> None:
        folder = self._folder
        found = folder.stat(item.aside)
        if found and not found.is_file:
            folder.rename(item.aside, with_suffix(name_of(item.record.path), item.aside))
        with closing(folder.open(item.aside)) as file:
            writers, found = file.has_writers(), file.stat()
        if found != item.checked:
            if writers and found.size < item.record.stat.size:
                return  # Emptied, and about to be rewritten.
            # A job's blob shows in the store before it is durable, and before anyone has been told of it.
            if item.is_being_stored or not self._is_stored(item.record, found):
                reading = self._reader.read(item.aside, item.record.path, found, self._wake, keep=True)
                item.is_being_stored = reading is None
                if reading is None:
                    item.due = math.inf
                    return
                self._record(item, reading)
                found = reading.stat
            item.checked = found
        elif not writers and now >= item.since + (_LINGER_WITHOUT_LEASE if writers is None else _LINGER):
            self._to_remove.append(item.aside)
            self._forget(item)
            return
        if writers is False:
            # On a whole second, so that one step and one job remove the files of many saves.
            item.due = max(now + _SHORTEST_PAUSE, math.ceil(item.since + _LINGER))

    def _is_unchanged(self, record: Record, found: Stat) -> bool:
        return found.same_but_for_ctime(record.stat) and not self._folder.abilities.may_hide_a_save

    def _is_stored(self, record: Record, found: Stat) -> bool:
        is_known = self._is_unchanged(record, found) and not needs_bytes(name_of(record.path), found.size)
        return is_known and self._blobs.has(BlobRef(record.hash, found.size))

    def _record(self, item: _Item, reading: Reading) -> None:
        record, content = item.record, reading.content
        if content.data is None:
            self._on_stored(content.hash)
        if content.hash == record.hash or content.hash[:_PRINT_SIZE] in item.known or not content.size:
            return
        may_be_half_a_save = content.size * 2 <= record.stat.size
        can_be_listed = content.data and is_text(name_of(record.path), content.data)
        is_restored = item.checked and reading.stat.is_backdated  # A backup has our own folder too.
        if is_restored or (may_be_half_a_save and not can_be_listed):
            record = record._replace(unsure=True)
        basis = self._basis_finder.basis_of(record, reading, item.aside)
        if isinstance(basis, Unknown):
            basis = basis._replace(is_same_file=True)
        elif may_be_half_a_save:
            basis = listed(basis)
        is_new = content.hash not in self._log.state.logs.get(key_of(record.version)).hashes
        with self._log.recording() as draft:
            saved, _ = self._saves.record(draft, record.path, record, reading, basis)
            append = late_append(self._log, record, saved, content)
            # Its writer knows nothing of where the note has gone since, such as under `Recovered/`.
            tag = record.version[:1] if _is_same_file(record, saved) else saved.version[:1]
            saved = saved._replace(path=record.path, version=tag + saved.version[1:])
            if is_new and (current := self._ledger.get(record.path)) and _is_same_file(current, saved):
                if current.earlier and not saved.unsure:  # Its writer has not seen what took its place.
                    current = current._replace(earlier=current.earlier_with(saved.version))
                self._write_queue.note_and_add(current._replace(tail=saved.version))
        item.record = saved
        if append:
            put_in_order(self._log, append)
        copies = self._from[record.path]
        for later in copies[copies.index(item) + 1 :] if is_new else ():
            if _is_same_file(later.record, saved):
                later.record = later.record._replace(tail=saved.version)

    def _wake(self, aside: bytes) -> None:
        if item := self._items.get(aside):
            item.due = self._due = -math.inf

    def _forget(self, item: _Item) -> None:
        del self._items[item.aside]
        self._failed.pop(item, None)
        self._from[item.record.path].remove(item)
        if not self._from[item.record.path]:
            del self._from[item.record.path]
