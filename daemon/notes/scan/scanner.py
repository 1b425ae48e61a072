"""Turns hints into lists of what differs from the ledger. It reads no file."""

import errno
import math
from collections.abc import Callable

from ramet.crdt.author.notes.forms import needs_bytes
from ramet.crdt.format.notes.names import MAX_DEPTH, join
from ramet.daemon.notes.disk import databases
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import Stat, name_of, parent_of
from ramet.daemon.notes.disk.jobs import reason
from ramet.daemon.notes.disk.modes import shut_out
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.paths import Paths
from ramet.daemon.notes.ledger.records import UNSEEN, Record
from ramet.daemon.notes.privacy.root import RootPrivacy
from ramet.daemon.notes.rules.current import Rules
from ramet.daemon.notes.scan.held_changes import Harm, HeldChanges
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.problems import PathProblems
from ramet.daemon.notes.tracking.reads import Reads
from ramet.daemon.notes.tracking.timing import GRACE, time_slice
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.platform.watching import Change

# How to look at a path, weakest first. The first needs no look: its folder lacks it, or is itself gone.
_ABSENT, _LISTED, _BENEATH_A_HINT, _HINTED, _WRITTEN = range(5)
_TIME_TO_COMMIT = 0.1


class Scanner:
    """Owns the queue of hinted paths, and the lists of what differs from the ledger.

    A hint only says where to look, so a wrong or repeated one is harmless. What is ignored or cannot be
    looked at never counts as deleted.

    It makes no op, and writes no file. In the ledger it only marks records as unsure.
    """

    def __init__(
        self,
        now: Callable[[], float],
        folder: ExactFolder,
        ledger: Ledger,
        ignore: Ignore,
        write_queue: WriteQueue,
        problems: PathProblems,
        doubts: Doubts,
        root_privacy: RootPrivacy,
        rules: Rules,
        held_changes: HeldChanges,
        reads: Reads,
    ) -> None:
        self._now = now
        self._folder = folder
        self._ledger = ledger
        self._ignore = ignore
        self._write_queue = write_queue
        self._problems = problems
        self._doubts = doubts
        self._root_privacy = root_privacy
        self._rules = rules
        self._held_changes = held_changes
        self._reads = reads
        self._was_unwatched = False
        self._arrivals: list[Record] = []
        self._moved_away = Paths()
        self._to_read_anyway: set[bytes] = set()
        """Those of `files` whose `Stat` is as recorded."""
        self.watch: Callable[[bytes], None] = lambda folder: None
        self.queue: dict[bytes, int] = {}
        self.writing: dict[bytes, float] = {}
        """Files that are open for writing, each with the time at which it is read even so."""
        self.deferred: dict[bytes, float] = {}
        """Files that may be a stage of somebody's save, each with the time at which it is recorded."""
        self.overdue: set[bytes] = set()
        """Files whose wait in `writing` or `deferred` has run out. They are not deferred again."""
        self.folders: dict[bytes, Stat] = {}
        self.files: dict[bytes, Stat] = {}
        """With `folders`: what is new or changed on disk, for the recorder to take."""
        self.replaced: dict[bytes, None] = {}
        """Those of `files` that may be another file than the recorded one."""
        self.edits: dict[bytes, int] = {}
        """Those of `files` that have a record, with their times, until the recorder has ranked them."""
        self.modes: dict[bytes, None] = {}
        """Recorded paths whose privacy is to be looked at, though no content has changed."""
        self.links: set[bytes] = set()
        """Recorded paths that now hold a link. What was there may have moved, but is never deleted."""
        self.unmatched = False
        """A path appeared or vanished since renames were last looked for."""
        self.expects_hints = False
        """The last step found new rules or a moved file, so recording waits a step for related events."""

    def hint(self, path: bytes, change: Change = Change.OTHER) -> None:
        self._rules.hint(path)
        if (database := databases.database_of(path)) and (
            database in self._ledger or database in self._problems.skipped
        ):
            is_news = self._problems.skipped.get(database) != databases.ROWS_OWED
            if is_news and change is Change.WRITING and path.endswith(b"-wal"):
                # Peers must soon hear that rows are owed. No event tells when the commit has ended.
                self.deferred.setdefault(database, self._now() + _TIME_TO_COMMIT)
            self.hint(database, change)
        if change is Change.WRITING:
            if not self._ignore.covers(path, is_folder=False):
                self.writing.setdefault(path, self._now() + GRACE)
            return
        if change is Change.WRITTEN:
            self.writing.pop(path, None)
        self.queue[path] = max(self.queue.pop(path, 0), _WRITTEN if change is Change.WRITTEN else _HINTED)

    def note_folder_move(self, former_paths: Paths, path: bytes) -> None:
        """What seemed deleted has moved. That is noted before any further look."""
        self._moved_away.add(former_paths)
        self.hint(next(iter(former_paths)))
        self.hint(path)

    def deadline(self) -> float:
        return min([math.inf, *self.writing.values(), *self.deferred.values()])

    def run_timers(self) -> None:
        now = self._now()
        for timers in filter(None, (self.writing, self.deferred)):
            for path in [path for path, due in timers.items() if due <= now]:
                del timers[path]
                self.overdue.add(path)
                self.hint(path, Change.WRITTEN)

    def take_open_files_as_they_are(self) -> None:
        for path in list(self.writing):
            self.hint(path, Change.WRITTEN)

    def start_over(self) -> None:
        self.files.clear()
        self.folders.clear()
        self._was_unwatched = True
        self.hint(b"")

    def step(self) -> None:
        self.expects_hints = False
        if not self.files:
            self._to_read_anyway.clear()
        for _ in time_slice(self._now, 4096) if self.queue or self._moved_away else ():
            if self._moved_away:
                self._held_changes.clear_all(self._moved_away.take_some())
                continue
            if not self.queue:
                break
            path, how = self.queue.popitem()
            if how == _ABSENT:
                self._note_absent(path)
                continue
            self._problems.skipped.pop(path, None)
            self._problems.unrecorded.pop(path, None)
            try:
                self._look(path, how)
            except OSError as error:
                if error.errno == errno.ELOOP and path:
                    self.hint(parent_of(path))  # A link has taken a folder's place, and only that is listed.
                    continue
                self._problems.unrecorded[path] = f"it cannot be read ({reason(error)})"
                self._spare(path)
        if self._was_unwatched and not self.queue:
            self._reads.resume(self._arrivals)
            self._was_unwatched, self._arrivals = False, []
        if self.files or self.folders:
            self.expects_hints |= self._rules.are_stale()

    def _look(self, path: bytes, how: int) -> None:
        if not path:
            self._problems.skipped.clear()
            if self._root_privacy.has_changed():
                self.modes[path] = None
            self._list(path)
            return
        record = self._ledger.get(path)
        found = self._folder.stat(path)
        self.links.discard(path)
        known = found or (record and record.stat)
        if self._ignore.covers(path, is_folder=bool(known and known.is_folder)):
            self._mark_ignored(record)
            if found is None:
                self._write_queue.add_vacated(path)
        elif found is None:
            self._missing(path, record)
            if how == _WRITTEN and (namesake := self._folder.namesake(path)):
                self.hint(namesake, Change.WRITING)  # Saved by another spelling. Its size may show late.
        elif not found.is_file and not found.is_folder:
            self._skip(path, "it is a link, a special file or a mount point")
            if record:
                self.links.add(path)
                self.unmatched = True
        elif databases.is_side_file(self._folder, path):
            self._spare(path)
        elif record and record.stat.is_folder != found.is_folder:
            self._missing(path, record)  # The recorder looks again once that has gone.
        elif found.is_folder:
            self._look_at_folder(path, found, record, how)
        else:
            self._look_at_file(path, found, record, how)

    def _look_at_file(self, path: bytes, found: Stat, record: Record | None, how: int) -> None:
        if how == _WRITTEN and path in self._problems.unwritable:
            self._write_queue.add(path)  # The program that held it may have let go.
        if databases.has_changes_beside(self._folder, path):
            if databases.is_half_written(self._folder, path):
                self.files.pop(path, None)
                self._skip(path, databases.ROWS_OWED)
                return
            is_behind = databases.has_rows_in_wal(self._folder, path)
            self._problems.skipped[path] = databases.ROWS_OWED if is_behind else databases.IN_USE
            if is_behind:
                how = _LISTED  # A write to the WAL is no reason to read the whole file again.
        if record and found == record.stat and not self._must_read(path, found, how):
            self._held_changes.clear(path)
            if path not in self._to_read_anyway:
                self.files.pop(path, None)  # It seemed new until its folder was found to have moved.
            if record.unsure:
                self._write_queue.add(path)
            if record.shut == UNSEEN:
                self.modes[path] = None
            if self._was_unwatched and record.earlier[record.came_with_join :]:
                self._arrivals.append(record)
        elif path not in self.writing:
            self.files[path] = found
            if record and found == record.stat:
                self._to_read_anyway.add(path)
            if self._ledger.is_ahead_of_folder:
                self.unmatched = True  # Another file may have been restored over this one.
            elif record:
                self.edits[path] = found.mtime_ns
            if record and (record.stat.inode != found.inode or not self._folder.abilities.stable_inodes):
                self.replaced[path] = None
                self.expects_hints |= found.is_backdated
            self.unmatched |= record is None or path in self.replaced

    def _must_read(self, path: bytes, found: Stat, how: int) -> bool:
        """Whether a file must be read although its `Stat` is as recorded."""
        if how == _WRITTEN or not self._folder.abilities.may_hide_a_save:
            return how == _WRITTEN
        had_no_event = self._was_unwatched or how == _BENEATH_A_HINT  # Another folder may have moved here.
        return how == _HINTED or (had_no_event and needs_bytes(name_of(path), found.size))

    def _look_at_folder(self, path: bytes, found: Stat, record: Record | None, how: int) -> None:
        if path.count(b"/") >= MAX_DEPTH:
            self._skip(path, f"it is more than {MAX_DEPTH} folders deep")
            return
        self._held_changes.clear(path)
        if record is None or record.stat.inode != found.inode:
            self.folders[path] = found
        elif record.shut != shut_out(self._folder, path, found):
            self.modes[path] = None
        self._list(path, min(how, _BENEATH_A_HINT))

    def _list(self, folder: bytes, how: int = _LISTED) -> None:
        self.watch(folder)
        queue, prefix = self.queue, join(folder, b"")
        for name in sorted(self._folder.names(folder), reverse=True):
            path = prefix + name
            queue[path] = max(queue.get(path, _ABSENT), how)
        self._queue_absent(folder)

    def _queue_absent(self, folder: bytes) -> None:
        """Those of a folder's records that are not in the queue to be looked at."""
        for path in self._ledger.children(folder):
            self.queue.setdefault(path, _ABSENT)

    def _note_absent(self, path: bytes) -> None:
        if record := self._ledger.get(path):
            if self._ignore.covers(path, record.stat.is_folder):
                self._mark_ignored(record)
            else:
                self._missing(path, record)

    def _missing(self, path: bytes, record: Record | None) -> None:
        self.files.pop(path, None)
        self.folders.pop(path, None)
        self.writing.pop(path, None)
        self.deferred.pop(path, None)
        if record:
            self.unmatched = True
            self._held_changes.add(record, Harm.DELETED)
            self._doubts.add_after_power_cut(path)
            self._queue_absent(path)
        else:
            self._write_queue.add_vacated(path)

    def _mark_ignored(self, record: Record | None) -> None:
        """Nothing that happens to a file while it is ignored may later count as a deletion."""
        for each in self._ledger.subtree(record.path) if record else ():
            self._held_changes.clear(each.path)
            self.files.pop(each.path, None)
            if not each.unsure:
                self._ledger.put(each._replace(unsure=True))

    def _skip(self, path: bytes, why: str) -> None:
        self._problems.skipped[path] = why
        self._spare(path)

    def _spare(self, path: bytes) -> None:
        """What cannot be looked at does not count as deleted."""
        self._held_changes.clear_all(self._ledger.paths_under(path))
