"""Works out the edit of a note in a job if that is slow: it changes many lines, or the note is huge."""

import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.page.diff import diff
from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import Version, key_of
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.versions.short_logs import ShortLog
from ramet.crdt.format.page import Page, PageOp, Payload
from ramet.daemon.notes.content.reader import Reader, Reading
from ramet.daemon.notes.disk.folder import Folder, name_of
from ramet.daemon.notes.disk.jobs import Failure, Jobs
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.record.basis.basis import Basis, OneOfSeveral, Sure, Unknown
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.platform.watching import Change

_MANY_LINES = 600
"""A diff takes up to 0.1 ms for each line that differs."""
_STRIDE = 64
_HUGE = 2 << 20
"""In such a note, finding the basis and committing are both slow. The job puts them in two steps."""
_USUAL_TURN, _SHORT_TURN = sys.getswitchinterval(), 0.001
"""While the job computes, the loop waits one turn after each system call. Short ones slow bulk work."""


class _Rewrite(NamedTuple):
    state: NotesState
    record: Record
    reading: Reading
    basis: Sure | OneOfSeveral
    payload: Payload | None = None


def _differ_widely(old: bytes, new: bytes, lines: int) -> bool:
    """A guess, since every save of a long note asks. Each sample is a line long, and stands for `_STRIDE`."""
    size, shift, differing = len(new) // lines + 1, 0, 0
    for at in range(0, len(new), _STRIDE * size):
        if not old.startswith(sample := new[at : at + size], at + shift):
            found = old.find(sample)
            # One that is only elsewhere may follow a single added line, or be one of many that moved.
            differing += _STRIDE if found < 0 else _STRIDE // 4
            shift = shift if found < 0 else found - at
            if differing >= _MANY_LINES:
                return True
    return False


def _edit(empty_page: Callable[[], Page], ops: list[PageOp], name: bytes, data: bytes, _: Folder) -> Payload:
    sys.setswitchinterval(_SHORT_TURN)
    try:
        (page := empty_page()).apply(ops)
        payload = diff(page, data, name=name)
        return payload if payload and page.can_take(payload) else None
    finally:
        sys.setswitchinterval(_USUAL_TURN)


class Rewrites:
    """One job runs at a time, on a page of its own. A file that waits counts as being read.

    A file gets one job before it is recorded. If it has changed again by then, or the job failed, its edit
    is worked out on the loop.
    """

    def __init__(self, jobs: Jobs, log: LogView, reader: Reader, scanner: Scanner) -> None:
        self._jobs = jobs
        self._log = log
        self._reader = reader
        self._scanner = scanner
        self._is_working = False
        self._done: dict[bytes, _Rewrite] = {}
        self._next: deque[bytes] = deque()
        self._reopened: set[bytes] = set()
        """Those that were being written again when their wait ended. The end of that save hints them."""

    @property
    def are_waiting(self) -> bool:
        return self._is_working or bool(self._next) or not self._reopened.isdisjoint(self._scanner.writing)

    def known_basis(self, record: Record, reading: Reading) -> Basis | None:
        """The one that was found before the job, if it still holds."""
        done = self._done.get(record.path)
        return done.basis if done and done[:3] == (self._log.state, record, reading) else None

    def must_wait(self, draft: Draft, record: Record, reading: Reading, basis: Basis) -> bool:
        """If so, the path is hinted again later. Otherwise `draft` gets any edit that is ready."""
        if done := self._done.pop(record.path, None):
            if done.payload:
                draft.offer_edit(done.basis.version, done.reading.content.hash, done.payload)
            return False
        content = reading.content
        if content.form != Form.PAGE or content.hash == record.hash or isinstance(basis, Unknown):
            return False
        if not (work := self._slow_work(name_of(record.path), basis.version, content.data or b"")):
            return False
        self._reader.pending.add(record.path)
        if self._is_working:
            self._next.append(record.path)
        else:
            self._is_working = True
            self._jobs.start(work, partial(self._conclude, _Rewrite(self._log.state, record, reading, basis)))
        return True

    def move_on(self) -> None:
        """Call when all hinted files have had their turn."""
        self._reopened &= self._scanner.writing.keys()
        self._done = {path: done for path, done in self._done.items() if path in self._scanner.writing}
        while self._next and not (self._is_working or self._scanner.queue):
            self._wake(self._next.popleft())

    def start_over(self) -> None:
        while self._next:
            self._wake(self._next.popleft())

    def _slow_work(self, name: bytes, base: Version, data: bytes) -> Callable[[Folder], Payload] | None:
        is_huge, lines = len(data) >= _HUGE, data.count(b"\n")
        if base == NO_FILE or not (is_huge or lines >= _MANY_LINES):
            return None
        state = self._log.state
        log, outcome = state.outcome(base, state.short_logs.holding(base))
        if not outcome or outcome.form != Form.PAGE or not log.has_whole_page(outcome.heads):
            return None
        if not is_huge and not _differ_widely(log.page(outcome.members).render(), data, lines):
            return None
        if isinstance(log, ShortLog) and log.start.page.has_merged:  # It may refuse edits of merged lines.
            log = state.logs.get(key_of(base))
        ops = log.payloads(log.ancestry((save.dot for save in outcome.members), one_page=True))
        return partial(_edit, log.empty_page, ops, name, data)

    def _conclude(self, rewrite: _Rewrite, result: Payload | Failure | None) -> None:
        self._is_working, path = False, rewrite.record.path
        self._done[path] = rewrite if isinstance(result, Exception) else rewrite._replace(payload=result)
        self._wake(path)

    def _wake(self, path: bytes) -> None:
        self._reader.pending.remove(path)
        if path in self._scanner.writing:
            self._reopened.add(path)
        else:
            self._scanner.hint(path, Change.WRITTEN)
