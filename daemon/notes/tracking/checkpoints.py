"""Stores a checkpoint of each long page that is edited here, so that a save need not read its history."""

import contextlib
import functools
import math
from collections.abc import Callable
from hashlib import blake2b
from typing import cast

from ramet.crdt.format.notes.content import Form
from ramet.crdt.format.notes.entry import Version, dots_of, key_of
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.format.notes.versions.short_logs import ShortLog, Start
from ramet.crdt.format.page.checkpoint import Checkpoint
from ramet.crdt.plain import MISSHAPEN
from ramet.crdt.state import Op
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.disk.jobs import reason
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.storage.crypto.keys import derive
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk
from ramet.storage.files.private import PrivateFiles

_FOLDER = "checkpoints"
_LAYOUT = 2
_DELAY = 10.0
"""Making one takes about as long as a save, so the saves of this many seconds share it."""


class Checkpoints:
    """Owns the checkpoint files. Each is sealed, and no fault of theirs costs anything but time.

    A checkpoint holds the text of an old version, so none outlasts a compaction or a purge: names begin with
    a mark that both change, and files with another mark are removed.
    """

    def __init__(self, space: Space, ledger: Ledger) -> None:
        self._space = space
        self._ledger = ledger
        self._names: set[str] = set()
        self._mark = ""
        self._swept_at: int | None = None
        """How many purges the state had seen."""
        self.obstacle: str | None = None
        """Why outdated files may be left."""
        self.due = math.inf

    @property
    def _state(self) -> NotesState:
        return cast("NotesState", self._space.replica.state)

    @functools.cached_property
    def _disk(self) -> Disk:
        return self._space.disk.sub(_FOLDER, sync=False)

    @functools.cached_property
    def _files(self) -> PrivateFiles:
        return PrivateFiles(self._disk, self._space.identity)

    @functools.cached_property
    def _key(self) -> bytes:
        return derive(self._space.identity.secret, "checkpoint names", self._space.id)

    def follow_state(self) -> None:
        """Call when the replica has a new state. No checkpoint is used again until `sweep` has run."""
        self._names, self._swept_at = set(), None
        self._state.short_logs.read_recent = self._read_recent

    def sweep(self) -> None:
        """After a new state or a purge, find the files that still count, and durably remove the others."""
        state = self._state
        if self._swept_at == (purges := len(state.purges.seen)):
            return
        facts = _LAYOUT, state.newest_rules, purges, sorted(self._space.replica.floors.items())
        self._mark, self._names = self._hidden(repr(facts).encode()), set()
        try:
            if _FOLDER in self._space.disk.names():
                names = set(self._disk.names())
                self._names = {name for name in names if name.startswith(self._mark)}
                for name in sorted(names - self._names):
                    self._disk.remove(name)
                self._disk.sync_names()
        except OSError as error:
            self._swept_at = None
            self.obstacle = f"its state's folder `{_FOLDER}` cannot be emptied ({reason(error)}); delete it"
        else:
            self._swept_at, self.obstacle = purges, None

    def step(self, now: float, has_other_work: Callable[[], bool]) -> None:
        """Stores at most one checkpoint."""
        if not (edited := self._state.short_logs.edited):
            self.due = math.inf
        elif self.due == math.inf:
            self.due = now + _DELAY
        elif now >= self.due and not has_other_work():
            with contextlib.suppress(OSError):
                self._move_on(edited.popleft())

    def prepare_next_save(self) -> None:
        """Bring the page that was last saved up to date. Call it once that save is on its way to peers."""
        edited = self._state.short_logs.edited
        if edited and (latest := self._latest(edited[-1])):
            version, log = latest
            if (save := log.saves[dots_of(version)[0]]).form == Form.PAGE:
                _ = log.page([save]).view

    def finish(self) -> None:
        """At a stop."""
        self.sweep()
        edited = self._state.short_logs.edited
        while edited and not self._space.replica.needs_rebuild:
            self._move_on(edited.popleft())

    def _latest(self, topic: bytes) -> tuple[Version, FileLog] | None:
        """A file's only version and a log that holds it, unless that would mean reading its history."""
        state = self._state
        if not (version := state.sole_version(topic)):
            return None
        if short := state.short_logs.holding(version):
            return version, short
        return (version, state.logs.get(topic)) if topic in state.logs else None

    def _move_on(self, topic: bytes) -> None:
        if not (latest := self._latest(topic)):
            return
        state, (version, log) = self._state, latest
        is_short = isinstance(log, ShortLog)
        # The next saves are compared with the versions that an editor may still hold.
        held = (
            each
            for record in self._ledger.sharing_key(version)
            for each in (*record.earlier, *(arrival.before for arrival in record.past_arrivals))
        )
        keep = (dot for each in held if key_of(each) == topic for dot in dots_of(each))
        if start := state.short_logs.shorten(version, log, keep):
            if not is_short:
                state.logs.drop(topic)
            self._space.disk.sub(_FOLDER, sync=False)  # Someone may have deleted it.
            self._files.write(name := self._name_of(topic), start, durably=False)
            self._names.add(name)
        elif not is_short and self._names and (name := self._name_of(topic)) in self._names:
            state.short_logs.drop(topic)  # As just after a merge. It would only be read in vain.
            self._names.remove(name)
            self._disk.remove(name)

    def _read_recent(self, topic: bytes) -> tuple[Start, list[Op]] | None:
        if not self._names or (name := self._name_of(topic)) not in self._names:
            return None
        if topic in self._state.purges.topics:
            return None
        try:
            dot, hashes, page = self._files.read(name)
            start = Start(dot, hashes, Checkpoint(*page))
        except (OSError, DamagedError, *MISSHAPEN):
            self._names.remove(name)
            return None
        ops = self._space.replica.checkout.read_topic_from(topic, dot)
        if not ops or ops[0].dot != dot:  # The log was restored or damaged. Each try would read all its ops.
            self._names.remove(name)
            return None
        return start, ops

    def _name_of(self, topic: bytes) -> str:
        return self._mark + self._hidden(topic)

    def _hidden(self, data: bytes) -> str:
        """A topic comes from the file's name, which a guess must not confirm."""
        return blake2b(data, digest_size=12, key=self._key).hexdigest()
