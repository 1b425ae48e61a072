"""Works out the edit of a note in a job if it changes many lines, so that the event loop is not held."""

from collections import deque
from functools import partial
from typing import NamedTuple

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.file_ops import outcome_in
from ramet.crdt.author.page.diff import diff
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import Version, dots_of, key_of
from ramet.crdt.format.page import Page, PageOp, Payload
from ramet.daemon.notes.content.reader import Reader
from ramet.daemon.notes.disk.folder import Folder, name_of
from ramet.daemon.notes.disk.jobs import Failure, Jobs
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.platform.watching import Change

_MANY_LINES = 600
"""A diff takes up to 0.1 ms for each line that differs."""
_STRIDE = 64


class _Rewrite(NamedTuple):
    path: bytes
    base: Version
    hash: bytes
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


def _edit(page: Page, ops: list[PageOp], name: bytes, data: bytes, _: Folder) -> Payload | None:
    page.apply(ops)
    payload = diff(page, data, name=name)
    return payload if payload and page.can_take(payload) else None


class Rewrites:
    """One job runs at a time, on a page of its own. A file that waits counts as being read.

    A file gets one job for each save. If it has changed again by then, or the job failed, it is recorded
    as any other.
    """

    def __init__(self, jobs: Jobs, log: LogView, reader: Reader, scanner: Scanner) -> None:
        self._jobs = jobs
        self._log = log
        self._reader = reader
        self._scanner = scanner
        self._is_working = False
        self._done: _Rewrite | None = None
        self._next: deque[bytes] = deque()

    def must_wait(self, draft: Draft, path: bytes, base: Version, content: Content) -> bool:
        """If so, the path is hinted again later. Otherwise `draft` gets any edit that is ready."""
        if (done := self._done) and done.path == path:
            self._done = None
            if done.payload:
                draft.offer_edit(done.base, done.hash, done.payload)
            return False
        data = content.data or b""
        if content.form != Form.PAGE or (lines := data.count(b"\n")) < _MANY_LINES:
            return False
        state = self._log.state
        log = state.short_logs.holding(base) or state.logs.get(key_of(base))
        outcome = outcome_in(log, base) if log.knows(dots_of(base)) else None
        if not outcome or outcome.form != Form.PAGE or not log.has_whole_page(outcome.heads):
            return False
        if not _differ_widely(log.page(outcome.members).render(), data, lines):
            return False
        self._reader.pending.add(path)
        if self._is_working or self._done:
            self._next.append(path)
            return True
        ops = log.payloads(log.ancestry((save.dot for save in outcome.members), one_page=True))
        work = partial(_edit, log.empty_page(), ops, name_of(path), data)
        self._is_working = True
        self._jobs.start(work, partial(self._conclude, _Rewrite(path, base, content.hash)))
        return True

    def move_on(self) -> None:
        """Call when all hinted files have had their turn."""
        self._done = None
        if self._next and not self._is_working:
            self._wake(self._next.popleft())

    def start_over(self) -> None:
        while self._next:
            self._wake(self._next.popleft())

    def _conclude(self, rewrite: _Rewrite, result: Payload | Failure | None) -> None:
        self._is_working = False
        self._done = rewrite if isinstance(result, Exception) else rewrite._replace(payload=result)
        self._wake(rewrite.path)

    def _wake(self, path: bytes) -> None:
        self._reader.pending.remove(path)
        self._scanner.hint(path, Change.WRITTEN)
