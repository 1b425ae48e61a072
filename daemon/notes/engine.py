"""Keeps one folder and one log in step. It is synchronous: hints come in, and `step` does a little work."""

import contextlib
import math

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.state import NotesState
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.folder import Folder
from ramet.daemon.notes.disk.jobs import reason
from ramet.daemon.notes.ignore.text import RulesError
from ramet.daemon.notes.ledger.marker import FolderMatch, UnavailableError
from ramet.daemon.notes.parts import Parts
from ramet.daemon.platform.watching import Change
from ramet.storage.errors import DamagedError
from ramet.storage.steps import Steps

_RETRY_AFTER, _RETRY_REFUSAL_AFTER = 3.0, 60.0
_TIDY_FIRST, _TIDY_EVERY = 60.0, 3600.0
_WHILE_PAUSED = 0.1
_LITTLE = 3
_NOW = -math.inf


class Engine(Parts):
    """Owns the order in which the parts work.

    A step takes in new ops, checks the marker, records changes on disk, and only then writes. It is short,
    and leaves slow I/O to jobs. A failure pauses the folder with a `fault`, and is tried again.

    Nothing in it awaits or starts a thread.
    """

    def __init__(self, space: Space, disk: Folder) -> None:
        super().__init__(space, disk, self._tidy)
        self.fault: str | None = None
        """Why nothing can be done for now."""
        self.steps = 0
        self._must_resume = self._must_adopt = True
        self._look_at = _NOW
        self._tidy_at = self.now() + _TIDY_FIRST

    # Input.

    def hint(self, path: bytes, change: Change = Change.WRITTEN) -> None:
        """Something may have changed at or beneath `path`."""
        self.reader.note_event(path)
        self.scanner.hint(path, change)

    def state_replaced(self, preview: NotesState | None = None) -> None:
        self.log.preview = preview
        self.checkpoints.follow_state()
        self.follower.must_compare = True

    def resume(self) -> None:
        """Scan the whole folder again, since events may have been missed."""
        self.jobs.stopping = False
        self._must_resume, self._look_at = True, _NOW

    def poke(self) -> None:
        """Call every few seconds: no event tells of a mount over the folder, or of a rename above it."""
        if not self.fault:
            self._look_at = _NOW
            self.displaced.check_all_soon()

    def hurry(self, rescan: bool) -> None:
        """Skip every wait that is not a grace."""
        self._look_at = _NOW
        self.scanner.take_open_files_as_they_are()
        self.displaced.check_all_soon()
        if rescan:
            self.scanner.hint(b"")
            self.writer.retry()

    def confirming(self) -> Steps[int]:
        """Release a hold, or accept a folder that has no marker. Returns the number of paths released."""
        if self.marker.is_missing:
            try:
                self.marker.make()
            finally:
                self.folder.release()
            self.folder_check.doubt_everything()
            self._look_at = _NOW
            return 0
        return (yield from self.mass_change.confirming())

    # Driving it.

    def deadline(self) -> float:
        """When to call `step`, by the monotonic clock. Ask again after anything has happened."""
        if self.jobs.finished:
            return _NOW
        if self.space.replica.needs_replay:
            return math.inf  # The end of the replay fires `space.changed`, which wakes the driver.
        if self.fault:
            return self._look_at
        if self.has_work:
            return _NOW
        timers = [self._look_at, self.displaced.deadline(), self.marker.deadline(), self.writer.deadline()]
        timers += self.attachments.deadline(), self.rules.deadline(), self.checkpoints.due
        if not self.guard.cautious:
            finder = self.scanner if self.log.receives_only else self.recorder
            timers += finder.deadline(), self.purging.due
        return min(timers)

    @property
    def has_work(self) -> bool:
        # A save and an arrival come first, so that neither waits for the other questions.
        if (not self.guard.cautious and self.recorder.has_work) or self.follower.has_work:
            return True
        return (
            self._must_resume
            or self.old_versions.has_work
            or self.doubts.restore_goes_on
            or self.writer.has_work
        )

    @property
    def is_behind(self) -> bool:
        """Whether a note that was saved has yet to be recorded, or there is other work for a step."""
        return self.has_work or self.rewrites.are_waiting

    def busy(self) -> bool:
        if self.fault:
            return False
        if self.is_behind or self.reader.pending or self.installer.paths or self.attachments.busy:
            return True
        if self.old_versions.is_mending or self.large_merges.is_working:
            return True
        if self.guard.cautious:
            return not self.space.joining
        if self.rules.deadline() < math.inf or not self.problems.obstructed.isdisjoint(self.scanner.writing):
            return True
        if self.scanner.deferred or not self.held_changes.waiting:
            return bool(self.scanner.deferred)
        return not (self.held_changes.need_confirmation or self.log.receives_only)

    def step(self) -> None:
        """Raises only DamagedError, after which the log must be replayed."""
        self.steps += 1
        before = self._idle_state()
        try:
            self._step()
        except (OSError, RametError) as error:
            self._fail(error)
            if isinstance(error, DamagedError):
                raise
        finally:
            self.folder.release()
        if self.installer.is_first_fill and not (self.space.joining or self.busy()):
            self.installer.end_first_fill()
        if self.attachments.take_news():
            self.space.downloads.stalled = False
            self.space.changed.fire()
        if before != (after := self._idle_state()) and after is not None:
            self.space.settled()

    def _idle_state(self) -> object:
        """None while busy. Otherwise it changes when peers must hear that we are stuck, or no longer."""
        if self.busy():
            return None
        causes = self.problems.unwritable, self.problems.unread(), self.displaced.failures
        return self.fault, *map(len, causes)

    def run_jobs(self) -> None:
        """Run the waiting jobs in this thread, as at shutdown and in the simulator."""
        jobs = self.jobs
        while jobs.waiting:
            jobs.finished.append(job := jobs.waiting.popleft())
            job.run()

    def close(self) -> None:
        """No job may be running. If this fails or is skipped, the next start is merely more careful."""
        try:
            with contextlib.suppress(OSError, RametError):
                self.jobs.stopping = True
                self.run_jobs()
                self.jobs.conclude()
                if self.fault is None and self.ledger.is_open and self.marker.verify() is FolderMatch.SAME:
                    self.installer.abandon()
                    self.displaced.finish()
                    self.marker.advance()
                    if self.ledger.unsettled:
                        self.marker.checkpoint()
                        self.run_jobs()
                        self.jobs.conclude()
                if self.ledger.is_open and not self.doubts.without_record:
                    self.ledger.close()
                self.checkpoints.finish()
        finally:
            self.folder.release()

    def _step(self) -> None:
        now = self.now()
        self.jobs.conclude()
        if self.space.replica.needs_replay or (self.fault and now < self._look_at):
            return
        self.checkpoints.sweep()  # Also while the folder is away.
        self.installer.is_first_fill |= self.space.joining
        self.follower.step()
        self._verify_folder(now)
        self.guard.cautious = self.space.joining or self.folder_check.must_wait(now)
        self.displaced.step()
        self.attachments.hand_over()
        changes = self.space.changed.count
        receives_only = self.log.receives_only
        may_commit = not (receives_only or self.space.removed)
        self._follow_rules(may_commit)
        if self.guard.cautious and not self.space.joining:
            self._look_at = now + _WHILE_PAUSED
        if not self.guard.cautious and not self.log.state.unsettled:
            if self._must_adopt:
                self.displaced.adopt_leftovers()
                self._must_adopt = False
            if not (receives_only or self.recorder.has_work) and self._may_write():
                self.writer.step_edits()
            (self.local_changes if receives_only else self.recorder).step()
        if has_committed := changes != self.space.changed.count:
            self.follower.step()
        self._write(only_little=has_committed)
        if has_committed:
            self.space.links.send_now()  # To the peers that the commit itself did not hurry to.
        if has_committed and not self.has_work:
            self.checkpoints.prepare_next_save()
        self.log.state.trim_caches()
        self.checkpoints.step(now, lambda: self.has_work)
        if not self.guard.cautious:
            self.purging.step()
        is_recording = bool(self.scanner.files) and not self.guard.cautious
        self.reader.start_jobs(more_to_come=is_recording and not self.file_recorder.has_scanned)
        self.marker.advance()
        self.ledger.save()
        if now >= self.marker.deadline():
            self.marker.checkpoint()
        if now >= self._tidy_at and not self.busy() and not self.guard.cautious:
            self._tidy_at = now + _TIDY_EVERY
            self._tidy()
        if may_commit and not self.guard.cautious:
            self.large_merges.step(self.busy)
        self.old_versions.step(lambda: not (self.busy() or self.guard.cautious))

    def _may_write(self) -> bool:
        if self.log.state.unsettled or self.follower.is_behind:
            return False
        return self.guard.cautious or not self.rules.are_behind_the_log()

    def _write(self, only_little: bool) -> None:
        state, writer = self.log.state, self.writer
        if not self._may_write():
            return
        if not self.recorder.is_searching and not self.guard.cautious:
            writer.step_edits()
        is_recorded = self.guard.cautious or not self.recorder.has_work
        if is_recorded and not (only_little and writer.remaining > _LITTLE):
            writer.step()
        if not writer.remaining:
            state.forget_recent()

    def _verify_folder(self, now: float) -> None:
        match = self.folder_check.verify(now, is_first_step=self.steps <= 1)
        self._look_at = math.inf
        if match is not FolderMatch.SAME or self._must_resume:
            self.folder.probe()
            self.installer.temporaries.remove_leftovers()
            self.recorder.start_over()
            self.writer.retry()
            self.fault, self._must_resume, self._must_adopt = None, False, True

    def _follow_rules(self, may_commit: bool) -> None:
        may_unite = may_commit and not (self.guard.cautious or self.log.preview)
        if not self.log.state.unsettled and self.rules.follow(may_unite):
            self.recorder.start_over()
            self.follower.must_compare = True
        self.guard.cautious |= self.rules.awaits_text

    def _fail(self, error: OSError | RametError) -> None:
        self.fault = str(error)
        if not isinstance(error, UnavailableError | RulesError):
            self.fault = (
                f"changes cannot be recorded: {reason(error)}; they stay in the folder until they can"
            )
        may_pass = isinstance(error, OSError | UnavailableError | RulesError | DamagedError)
        self._look_at = self.now() + (_RETRY_AFTER if may_pass else _RETRY_REFUSAL_AFTER)
        self._must_resume = True

    def _tidy(self) -> bool:
        """Remove the downloads and blobs that nothing needs. Returns False if that has to wait."""
        if self.busy():
            return False
        self.attachments.tidy()
        if not self.space.knows_all_history or len(self.displaced):
            return False
        return self.old_versions.keep_only_named()
