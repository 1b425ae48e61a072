"""The one path by which bytes enter the folder: a temporary file, a sync, and a rename or an exchange."""

import contextlib
from collections import deque
from collections.abc import Callable, Collection
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.format.notes.entry import Entry, key_of
from ramet.crdt.format.notes.versions.log_cache import MAX_CACHED_FILES
from ramet.crdt.format.notes.versions.recent_patches import apply_patches
from ramet.daemon.notes.content.attachments import Attachments, Part
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.notes.disk import databases
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import Folder, Stat, parent_of, read_file
from ramet.daemon.notes.disk.jobs import Failure, Jobs, reason
from ramet.daemon.notes.disk.modes import shut_by, with_run_bit, without
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.record.basis import past_arrivals
from ramet.daemon.notes.record.saves.displaced import Displaced, Successor
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PathProblems
from ramet.daemon.notes.tracking.reads import Reads
from ramet.daemon.notes.tracking.timing import time_slice
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.notes.write.temporaries import Temporaries
from ramet.daemon.platform.access import Access
from ramet.daemon.platform.watching import WATCHED_FILES

_INLINE = 3
"""Up to this many notes are synced without the delay of a thread."""
_WRITTEN_TOGETHER, _SMALL = 64, 64 << 10
"""Small files are written in runs. Going back and forth between log and disk empties the CPU's caches."""
_LARGEST_REMEMBERED = 32 << 10


class _Staged(NamedTuple):
    temporary: bytes
    entry: Entry
    replaces: Record | None
    stat: Stat
    generation: int
    shut: int
    part: Part | None

    @property
    def is_note(self) -> bool:
        return not (self.part or self.entry.is_blob)


def restamped(folder: Folder, record: Record) -> Record:
    """With the change time that our own rename gave the file, unless someone has written to it since."""
    with contextlib.suppress(OSError):
        found = folder.stat(record.path)
        if found and found.same_but_for_ctime(record.stat):
            return record._replace(stat=found)
    return record


class Installer:
    """Owns the temporary files in `.ramet/`, from `stage` until each is in place or removed.

    A file appears whole, and only once its bytes are durable. The one that it replaces goes to
    `Displaced`.

    It never writes into a user's file, and does not replace one that has changed since it was recorded.
    """

    def __init__(
        self,
        now: Callable[[], float],
        folder: ExactFolder,
        jobs: Jobs,
        ledger: Ledger,
        log: LogView,
        write_queue: WriteQueue,
        problems: PathProblems,
        attachments: Attachments,
        displaced: Displaced,
        reads: Reads,
        hint: Callable[[bytes], None],
    ) -> None:
        self._now = now
        self._folder = folder
        self._jobs = jobs
        self._ledger = ledger
        self._log = log
        self._write_queue = write_queue
        self._problems = problems
        self._attachments = attachments
        self._displaced = displaced
        self._reads = reads
        self._hint = hint
        self.temporaries = Temporaries(folder)
        self._joined_notes = 0
        self._unwritten: deque[tuple[Entry, Record | None, Access, bytes | Part]] = deque()
        self._unsynced: list[_Staged] = []
        self._synced: deque[_Staged] = deque()
        self._is_syncing = False
        self._patched: dict[bytes, bytes] = {}
        """The last texts that edits gave, by hash. A peer who is typing will soon change them again."""
        self.paths: set[bytes] = set()
        """The paths for which a file is staged."""
        self.done = 0
        self.is_first_fill = False
        """From the start of a join until the folder first rests."""

    @property
    def has_work(self) -> bool:
        return bool(self._synced or self._unwritten) or (bool(self._unsynced) and not self._is_syncing)

    def stage(self, entry: Entry, replaces: Record | None) -> None:
        """Call `sync` or `finish` afterwards, in the same step."""
        access = self._access_for(entry, replaces)
        source: bytes | Part | None = None if entry.is_blob else self._text_of(entry, replaces)
        if source is None and (source := self._attachments.obtain(entry)) is None:
            return
        self.paths.add(entry.path)
        self._unwritten.append((entry, replaces, access, source))
        if len(self._unwritten) >= _WRITTEN_TOGETHER or entry.size > _SMALL:
            self._write_temporaries()

    def sync(self) -> None:
        self._write_temporaries()
        if not self._unsynced:
            return
        notes = [staged.entry.path for staged in self._unsynced if staged.is_note]
        if len(notes) <= _INLINE:
            self.finish(notes)
        if self._unsynced and not self._is_syncing:
            batch, self._unsynced, self._is_syncing = self._unsynced, [], True
            paths = [staged.temporary for staged in batch]
            self._jobs.start(lambda folder: folder.sync(paths), partial(self._job_ended, batch))

    def finish(self, paths: list[bytes]) -> None:
        """Sync and install a few notes at once, ahead of all else that is staged."""
        self._write_temporaries(urgent=paths)
        if not paths or not (batch := [s for s in self._unsynced if s.entry.path in paths and s.is_note]):
            return
        records = [self._get_ready(staged, may_watch=True) for staged in batch]  # While the disk writes.
        self._unsynced = [s for s in self._unsynced if s.entry.path not in paths or not s.is_note]
        try:
            self._folder.sync([staged.temporary for staged in batch])
        except OSError as error:
            self._take_synced(batch, error)
            return
        for staged, record in zip(batch, records, strict=True):
            self._try_install(staged, record)
        if any(staged.replaces for staged in batch):
            self.temporaries.make_spare()

    def install(self) -> None:
        for _ in time_slice(self._now, 1024) if self._synced else ():
            if not self._synced:
                return
            record = self._get_ready(staged := self._synced[0], self._allot_watch(staged))
            self._try_install(self._synced.popleft(), record)

    def end_first_fill(self) -> None:
        self.is_first_fill, self._joined_notes = False, 0

    def abandon(self) -> None:
        self._write_temporaries()
        for staged in (*self._unsynced, *self._synced):
            self._discard(staged, None)
        self._unsynced, self._synced = [], deque()
        self.temporaries.remove_spare()

    def _allot_watch(self, staged: _Staged) -> bool:
        """Whether a file of a batch is worth a watch for reads. Only the latest are kept."""
        if staged.replaces or not self.is_first_fill:
            return len(self.paths) <= WATCHED_FILES
        # Nothing tells how many files of a join are yet to come, and the first serve as well as the last.
        self._joined_notes += not staged.entry.is_blob
        return self._joined_notes <= WATCHED_FILES

    def _write_temporaries(self, urgent: Collection[bytes] = ()) -> None:
        while self._unwritten:
            entry, replaces, access, source = self._unwritten.popleft()
            self._write_temporary(entry, replaces, access, source, is_urgent=entry.path in urgent)

    def _write_temporary(
        self, entry: Entry, replaces: Record | None, access: Access, source: bytes | Part, is_urgent: bool
    ) -> None:
        folder, part = self._folder, source if isinstance(source, Part) else None
        # A new note gets no spare, since editors show when its file was made.
        spare = self.temporaries.take_spare() if is_urgent and replaces and not part else None
        temporary = part.path if part else spare or self.temporaries.new_path()
        try:
            with closing(folder.open(temporary) if part else folder.open_to_write(temporary)) as file:
                if isinstance(source, bytes):
                    file.write(0, source)
                    if is_urgent:
                        file.start_sync()
                file.set_mtime(entry.mtime_ns)
                file.set_access(access)
                found = file.stat()
                if found.size != entry.size and part:
                    raise OSError(0, "its download has the wrong size")
                generation = file.generation()
                shut = shut_by(found, file.acl() if access.attributes else None)
        except OSError as error:
            self._drop(temporary, entry, error)
        else:
            self._unsynced.append(_Staged(temporary, entry, replaces, found, generation, shut, part))

    def _access_for(self, entry: Entry, replaces: Record | None) -> Access:
        folder = self._folder
        if replaces:
            with closing(folder.open(replaces.path)) as file:
                access = file.access()
            return access._replace(mode=with_run_bit(access.mode, entry.executable))
        access = folder.usual_access(parent_of(entry.path))
        return access._replace(
            mode=without(with_run_bit(access.mode & 0o666, entry.executable), entry.closed)
        )

    def _text_of(self, entry: Entry, replaces: Record | None) -> bytes | None:
        """None if compaction dropped some of the text here. The file is then fetched from a peer."""
        state = self._log.state
        if replaces and (patches := state.recent_patches.between(replaces.version, entry.version)):
            with contextlib.suppress(OSError):
                text = self._patched.pop(replaces.hash, None)
                text = text or self._read(replaces)
                text = apply_patches(patches, text)
                if text is not None and content_hash(text) == entry.hash:
                    self._remember(entry.hash, text)
                    return text
        if replaces:
            state.short_logs.note_edit(key_of(entry.version))
        text = state.recent_texts.take(entry.version) or state.read(entry.version)
        return text if text is not None and content_hash(text) == entry.hash else None

    def _read(self, record: Record) -> bytes | None:
        with self._reads.own_read(record.path, record):
            return read_file(self._folder, record.path, record.stat.size)[1]

    def _remember(self, text_hash: bytes, text: bytes) -> None:
        if len(text) <= _LARGEST_REMEMBERED:
            self._patched[text_hash] = text
            if len(self._patched) > MAX_CACHED_FILES:
                del self._patched[next(iter(self._patched))]

    def _job_ended(self, batch: list[_Staged], failure: Failure | None) -> None:
        self._is_syncing = False
        self._take_synced(batch, failure)

    def _take_synced(self, batch: list[_Staged], failure: Failure | None) -> None:
        if failure is None:
            self._synced += batch
        else:
            for staged in batch:
                self._discard(staged, failure)

    def _try_install(self, staged: _Staged, record: Record) -> None:
        path = staged.entry.path
        self.paths.discard(path)
        try:
            if self._ledger.get(path) == staged.replaces and self._ledger.has_folder_above(path):
                self._install(staged, record)
            else:
                self._discard(staged, None)
        except FileExistsError:
            self._discard(staged, None)
            self._hint(path)
        except FileNotFoundError:
            self._discard(staged, None)
            self._hint(parent_of(path))
        except OSError as error:
            self._discard(staged, error)

    def _get_ready(self, staged: _Staged, may_watch: bool) -> Record:
        """Sets its watch and returns its record. This can fail, so the file must still be queued."""
        entry, old = staged.entry, staged.replaces
        record = Record(
            entry.path,
            entry.version,
            staged.stat._replace(ctime_ns=0),
            staged.generation,
            entry.hash,
            entry.mtime_ns,
            entry.executable,
            staged.part.manifest if staged.part else b"",
            closed=old.closed if old else entry.closed,
            shut=staged.shut,
            earlier=old.earlier_with(old.version) if old else (NO_FILE,),
            past_arrivals=past_arrivals.after_write(self._log.state, old, entry.version) if old else (),
            came_back=bool(old and old.came_back),
            came_with_join=old.came_with_join if old else self.is_first_fill,
            own_copy=self._own_copy_of(old) if old else b"",
        )
        # Few buffers of attachments are older than the join.
        gets_a_watch = may_watch and not (entry.is_blob and self.is_first_fill)
        # A watch would see us read the rules.
        if gets_a_watch and entry.path != IGNORE_FILE:
            self._reads.expect(staged.temporary, record)
        return record

    def _install(self, staged: _Staged, record: Record) -> None:
        folder, entry, old = self._folder, staged.entry, staged.replaces
        if old is None:
            folder.rename(staged.temporary, entry.path)
        else:
            if folder.stat(entry.path) != old.stat:
                raise FileExistsError
            databases.require_closed(folder, entry.path)
            self._displaced.discard(old, Successor(staged.temporary, entry.hash))
            is_as_joined = old.came_with_join and len(old.earlier) == 1
            if not is_as_joined and self._reads.end_if_unread(old):
                record = record._replace(earlier=old.earlier)
        stamped = restamped(folder, record)
        if old and stamped is record and not folder.abilities.exchanges:
            # The path was empty for an instant, so whoever has just saved may have found no file.
            stamped = record._replace(earlier=record.earlier_with(NO_FILE))
        self._ledger.put(stamped)
        if not self._log.state.projection.shows(entry.path, entry.version, entry.hash, record.closed):
            self._write_queue.add(entry.path)
        self._write_queue.written(old, record)
        self.done += 1
        if staged.part:
            self._attachments.give_back(entry.hash, None)

    def _own_copy_of(self, old: Record) -> bytes:
        held = self._log.state.content(old.version) if old.unsure else None
        return old.hash if held and held.hash != old.hash else old.own_copy

    def _discard(self, staged: _Staged, failure: Failure | None) -> None:
        self._drop(staged.temporary, staged.entry, failure, staged.part)

    def _drop(
        self, temporary: bytes, entry: Entry, failure: Failure | None, part: Part | None = None
    ) -> None:
        """Without a failure, the path is tried again and a download is kept for that."""
        self.paths.discard(entry.path)
        kept = part if failure is None else None
        if not kept:
            with contextlib.suppress(OSError):  # Else the next start removes it.
                self._folder.remove(temporary)
        self._attachments.give_back(entry.hash, kept)
        if failure is None:
            self._write_queue.add(entry.path)
        else:
            self._problems.unwritable[entry.path] = f"it cannot be written ({reason(failure)})"
