"""From the log to the folder. It touches only what is on disk exactly as the ledger has it."""

import math
from collections.abc import Callable
from heapq import heappop

from ramet.daemon.notes.content.attachments import Attachments
from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.notes.disk.jobs import reason
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.privacy.root import RootPrivacy
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PathProblems
from ramet.daemon.notes.tracking.timing import time_slice
from ramet.daemon.notes.tracking.urgency import Urgency
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.notes.write.guard import NameRefusedError, NotYetError, WriteGuard
from ramet.daemon.notes.write.ignored_files import is_out_of_reach
from ramet.daemon.notes.write.installer import Installer
from ramet.daemon.notes.write.placer import Placer
from ramet.daemon.notes.write.remover import Remover
from ramet.daemon.notes.write.updater import Updater
from ramet.daemon.platform.watching import Change

_FIRST_RETRY, _LAST_RETRY = 4.0, 60.0
_MOST_STAGED = 2048


class Writer:
    """Owns the order in which queued paths are written, and the paths that must wait or be tried again.

    For each path it compares the record with the state, and has `Placer`, `Updater` or `Remover` close the
    gap. A path that cannot be written yet stays waiting, or is listed as a problem.

    A change on disk that is not recorded is never overwritten: it goes to the scanner first.
    """

    def __init__(
        self,
        now: Callable[[], float],
        ledger: Ledger,
        log: LogView,
        ignore: Ignore,
        write_queue: WriteQueue,
        problems: PathProblems,
        urgency: Urgency,
        root_privacy: RootPrivacy,
        attachments: Attachments,
        held_changes: HeldChanges,
        scanner: Scanner,
        installer: Installer,
        guard: WriteGuard,
        placer: Placer,
        remover: Remover,
        updater: Updater,
    ) -> None:
        self._now = now
        self._ledger = ledger
        self._log = log
        self._ignore = ignore
        self._write_queue = write_queue
        self._problems = problems
        self._urgency = urgency
        self._root_privacy = root_privacy
        self._attachments = attachments
        self._held_changes = held_changes
        self._scanner = scanner
        self._installer = installer
        self._guard = guard
        self._placer = placer
        self._remover = remover
        self._updater = updater
        self._queue: list[bytes] = []
        self._take_next: Callable[[list[bytes]], bytes] = heappop
        self._edits: dict[bytes, int] = {}
        self._waiting: dict[bytes, None] = {}
        self._waited_at: object = None
        self._retry_at, self._retried_at, self._retry_after = math.inf, -math.inf, _FIRST_RETRY

    @property
    def remaining(self) -> int:
        return len(self._queue) + len(self._write_queue) + len(self._installer.paths)

    @property
    def has_work(self) -> bool:
        if self._installer.has_work or self._attachments.has_work:
            return True
        if len(self._installer.paths) >= _MOST_STAGED:
            return False
        return bool(self._queue or self._write_queue or (self._waiting and self._waiting_may_go_on()))

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    def behind(self) -> list[bytes]:
        """The files that wait for something before they can be written as the log has them."""
        entries = filter(None, map(self._log.state.entry, self._waiting))
        return [
            entry.path
            for entry in entries
            if not entry.is_folder
            and entry.path not in self._scanner.writing
            and entry.path not in self._problems.unheld
            and not ((record := self._ledger.get(entry.path)) and record.hash == entry.hash)
        ]

    def deadline(self) -> float:
        if not self._problems.unwritable and not self._problems.unrecorded:
            self._retry_at = math.inf
        elif self._retry_at == math.inf:
            now = self._now()
            # Doubles for as long as each retry fails again.
            again = now < self._retried_at + _LAST_RETRY
            self._retry_after = min(2 * self._retry_after, _LAST_RETRY) if again else _FIRST_RETRY
            self._retry_at = now + self._retry_after
        return self._retry_at

    def retry(self) -> None:
        self._write_queue.add_all((*self._problems.unwritable, *self._waiting))
        for path in list(self._problems.unrecorded):
            del self._problems.unrecorded[path]
            self._scanner.hint(path, Change.WRITTEN)

    def note_changes(self, paths: list[bytes]) -> None:
        if not paths:
            return
        self._write_queue.add_all(paths)
        self._waited_at = None  # A file may wait under an old name, which is not among these.
        files = self._log.state.projection.files
        self._edits |= {
            path: view.mtime_ns
            for path in paths
            if (view := files.get(path)) and (record := self._ledger.get(path)) and record.hash != view.hash
        }

    def step_edits(self) -> None:
        """Write files that a peer edited by hand before any bulk work, so that typing stays fast."""
        if not self._edits:
            return
        edits, self._edits = list(filter(self._is_edited_in_place, self._urgency.among(self._edits))), {}
        for path in edits:
            self._attempt(path)
        self._installer.finish(edits)

    def step(self) -> None:
        if self._now() >= self._retry_at:
            self._retry_at, self._retried_at = math.inf, self._now()
            self.retry()
        if not self.has_work:
            return
        self._installer.install()
        for _ in time_slice(self._now, 1024):
            if not self._queue and self._write_queue.catch_up():
                continue
            if len(self._installer.paths) >= _MOST_STAGED or not (self._queue or self._refill()):
                break
            self._attempt(self._take_next(self._queue))
        self._attachments.start_copies()
        self._installer.sync()
        self._installer.install()

    def _is_edited_in_place(self, path: bytes) -> bool:
        record, entry = self._ledger.get(path), self._log.state.entry(path)
        if not record or not entry or record.hash == entry.hash or path in self._scanner.files:
            return False
        return self._log.target_of(record) == entry

    def _attempt(self, path: bytes) -> None:
        self._waiting.pop(path, None)
        self._problems.obstructed.discard(path)
        self._attachments.forget(path)
        self._problems.unwritable.pop(path, None)
        was_unheld = self._problems.unheld.pop(path, None)
        try:
            self._reconcile(path)
        except NotYetError:
            self._waiting[path] = None
        except NameRefusedError as refusal:
            self._leave_out(path, refusal)
        except OSError as error:
            self._problems.unwritable[path] = f"it cannot be written ({reason(error)})"
        if bool(was_unheld) != (path in self._problems.unheld) and self._is_folder(path):
            self._write_queue.add_all(each for each in self._waiting if parent_of(each) == path)

    def _is_folder(self, path: bytes) -> bool:
        return path in self._log.state.projection.folders

    def _leave_out(self, path: bytes, refusal: NameRefusedError) -> None:
        self._waiting[path] = None
        entry = refusal.entry
        if entry.path != path:  # This is the old name of something that was moved. The new one is listed.
            if entry.path not in self._problems.unheld and entry.path not in self._problems.unwritable:
                self._write_queue.add(entry.path)
            return
        if entry.is_blob and not any(self._ledger.with_hash(entry.hash)):
            # The log lacks its bytes, so no peer may take this device for a copy of it.
            self._problems.unwritable[path] = str(refusal)
        else:
            self._problems.unheld[path] = str(refusal)

    def _circumstances(self) -> object:
        return (
            self._ledger.revision,
            len(self._held_changes.waiting),
            self._held_changes.need_confirmation,
            self._guard.cautious,
        )

    def _waiting_may_go_on(self) -> bool:
        return bool(self._waiting) and self._waited_at != self._circumstances()

    def _refill(self) -> bool:
        if self._write_queue:
            self._queue, self._take_next = self._write_queue.take_sorted(), heappop
        elif self._waiting_may_go_on():
            self._waited_at = self._circumstances()
            # Children first, so that folders are empty in their turn.
            self._queue, self._take_next = sorted(self._waiting), list.pop
        return bool(self._queue)

    def _reconcile(self, path: bytes) -> None:
        if not path:
            self._update_root()
            return
        record = self._ledger.get(path)
        if (
            record
            and not record.unsure
            and self._log.state.projection.shows(path, record.version, record.hash, record.closed)
        ):
            return
        entry = self._log.state.entry(path)
        if path in self._installer.paths:
            raise NotYetError
        if record and self._log.is_purged(record):
            self._remover.remove_purged(record)
        elif record and not self._guard.is_ignored(record):
            target = self._log.target_of(record)
            if target is None or is_out_of_reach(self._ledger, self._ignore, record, target):
                self._remover.remove(record)
            elif target.path == path:
                self._updater.update(record, target)
                return
            else:
                self._placer.move(record, target)
        if entry and path not in self._ledger and not self._ignore.excludes(path, entry.is_folder):
            self._placer.bring(entry)

    def _update_root(self) -> None:
        record, entry = self._root_privacy.record(), self._log.state.entry(b"")
        if self._guard.cautious:
            self._waiting[b""] = None  # Look again once the history is whole, as it may then be less private.
        if record and entry:
            self._root_privacy.keep(
                self._updater.follow_privacy(record, entry, may_open=not self._guard.cautious)
            )
