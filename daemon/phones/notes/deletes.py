"""A phone's deletes, which wait out a grace. Too many at once wait for `ramet confirm`."""

import contextlib
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import NamedTuple

import trio

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import Entry, Version, is_folder, key_of
from ramet.crdt.format.notes.names import readable
from ramet.daemon.control.refusal import refusal
from ramet.daemon.control.text import count, quoted
from ramet.daemon.engine.kind import HOLD_PROBLEM
from ramet.daemon.engine.signal import Signal
from ramet.daemon.notes.disk.folder import parent_of
from ramet.daemon.notes.kind import NotesKind
from ramet.daemon.notes.scan.held_changes import is_mass_change
from ramet.daemon.notes.tracking.timing import GRACE
from ramet.daemon.phones.notes.copies import Copy
from ramet.daemon.phones.table import PathTable

_ONE_RUN = 600.0
"""Deletes within this time count together, since a phone sends them one by one and may pause."""
_LONG_GRACE = 60.0
_BATCHES_OF_A_TRICKLE = 2
_RETRY_AFTER = 10.0


class Delete(NamedTuple):
    version: Version
    was_seen: bool
    """Whether the phone had that version. If not, its writing is kept under `Recovered/`."""
    after: int
    """How many files the phone had deleted shortly before."""


class Deletes:
    """Owns the deletes that the phone was told are done, and that the log does not have yet.

    They are durable. The grace lets an app delete a file and then put it again, which must merge.
    """

    def __init__(self, kind: NotesKind, phone: str, waiting: PathTable[Delete], copies: PathTable[Copy]):
        self._kind = kind
        self._phone = phone
        self.waiting = waiting
        self._copies = copies
        self._now = kind.space.clock.monotonic
        self._last_sent = self._now()
        self._grace = GRACE
        self._recorded_at: list[float] = []
        self._changed = Signal()
        self._failure: str | None = None

    def add(self, entries: Iterable[Entry]) -> None:
        self._recorded_at = [each for each in self._recorded_at if each > self._now() - _ONE_RUN]
        if not self.waiting:
            self._grace = _LONG_GRACE if self._is_trickle() else GRACE
        self.waiting.update({entry.path: self.as_seen(entry) for entry in entries})
        self._last_sent = self._now()
        self._note_change()

    def as_seen(self, entry: Entry) -> Delete:
        copy, after = self._copies.get(entry.path), len(self._recorded_at)
        if entry.is_folder or not entry.size or (copy and copy.hash == entry.hash):
            return Delete(entry.version, True, after)
        if copy and key_of(copy.version) == key_of(entry.version) and self._kind.state.knows(copy.version):
            return Delete(copy.version, True, after)
        return Delete(entry.version, False, after)

    def take_back(self, path: bytes) -> None:
        """The phone has put something there again. More may follow, so the others wait on."""
        if path in self.waiting:
            self.waiting.update({path: None})
            self._last_sent = self._now()
            self._note_change()

    def record_file(self, draft: Draft, delete: Delete) -> None:
        if not delete.was_seen and (content := self._kind.state.content(delete.version)):
            draft.set_aside(delete.version, content)
        draft.delete(delete.version)

    def record_unless_held(self) -> None:
        if self.waiting and not self._is_held():
            self.confirm()

    def clear_the_way(self, path: bytes) -> None:
        """Record now what waits at or beneath a path, unless that is a mass delete by itself."""
        waiting = self.waiting.within(path)
        if is_mass_change(_file_count(waiting), self._kind.state.file_count):
            raise refusal(
                HTTPStatus.CONFLICT, f"a mass delete in {readable(path)} is held; see `ramet status`"
            )
        self._commit(waiting)

    async def run(self) -> None:
        while True:
            seen = self._changed.count
            if self.waiting and (pause := self._left_of(self._grace)) > 0:
                with trio.move_on_after(pause):
                    await self._changed.wait_past(seen)
                continue
            with contextlib.suppress(RametError, OSError):
                self.record_unless_held()
            self._kind.space.settled()
            with trio.move_on_after(_RETRY_AFTER if self.waiting else float("inf")):
                await self._changed.wait_past(seen)

    # For the notes space.

    def busy(self) -> bool:
        return bool(self.waiting) and self._left_of(GRACE if self._is_held() else self._grace) > 0

    async def wait_out_grace(self) -> None:
        """Somebody is waiting, so the short grace will do."""
        while self.waiting and (pause := self._left_of(GRACE)) > 0:
            await trio.sleep(pause)
        self.record_unless_held()

    def held_under(self, path: bytes) -> list[bytes]:
        return list(self.waiting.within(path)) if self._is_held() else []

    def problems(self) -> list[str]:
        space = self._kind.space
        if not self._is_held():
            return [self._failure] if self._failure and self.waiting else []
        return [
            f"{HOLD_PROBLEM}: {self._phone} deleted {count(_file_count(self.waiting), 'file')} of "
            f"{self._kind.state.file_count:,}; `ramet confirm {quoted(space.name)}` deletes them "
            f"everywhere, and `ramet restore {quoted(self._kind.root)}` gives them back to the phone"
        ]

    def confirm(self) -> int:
        self._commit(waiting := dict(self.waiting))
        return len(waiting)

    def revert(self, path: bytes) -> None:
        paths = self.held_under(path)
        while paths and (path := parent_of(path)):
            paths.append(path)
        self._forget(paths)

    def _commit(self, waiting: dict[bytes, Delete]) -> None:
        try:
            with self._kind.drafting(self._phone) as draft:
                self._record(draft, waiting)
        except (RametError, OSError) as error:
            self._failure = f"deletes from {self._phone} cannot be recorded yet: {error}"
            raise
        self._failure = None
        self._recorded_at += [self._now()] * _file_count(waiting)
        self._forget(waiting)

    def _record(self, draft: Draft, waiting: dict[bytes, Delete]) -> None:
        """What is in a deleted folder and was not seen is left to show as recovered."""
        state = self._kind.state
        tops: dict[bytes, bytes] = {}
        contents: dict[bytes, list[Version]] = {}
        for path, delete in sorted(waiting.items()):
            top = tops[path] = tops.get(parent_of(path), path)
            if not state.knows(delete.version):
                continue
            if top == path and not is_folder(delete.version):
                self.record_file(draft, delete)
            elif delete.was_seen:
                contents.setdefault(top, []).append(delete.version)
        for top, versions in contents.items():
            draft.delete_folder(waiting[top].version, versions)

    def _forget(self, paths: Iterable[bytes]) -> None:
        gone = dict.fromkeys(paths)
        self._copies.update(gone)
        self.waiting.update(gone)
        self._note_change()

    def _is_trickle(self) -> bool:
        """Such deletes wait longer for the next, so that a slow mass delete is held like a quick one."""
        files = self._kind.state.file_count + len(self._recorded_at)
        batches = {each for each in self._recorded_at if each > self._now() - _LONG_GRACE}
        return len(batches) >= _BATCHES_OF_A_TRICKLE and is_mass_change(files, files)

    def _left_of(self, grace: float) -> float:
        return self._last_sent + grace - self._now()

    def _is_held(self) -> bool:
        if not (files := _file_count(self.waiting)):
            return False
        before = max(each.after for each in self.waiting.values())
        return is_mass_change(files + before, self._kind.state.file_count + before)

    def _note_change(self) -> None:
        self._changed.fire()
        self._kind.space.settled()


def _file_count(deletes: Mapping[bytes, Delete]) -> int:
    return sum(not is_folder(each.version) for each in deletes.values())
