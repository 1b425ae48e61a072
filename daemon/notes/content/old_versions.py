"""Keeps the stored old versions of large attachments under their cap, and in repair."""

import contextlib
import math
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import TypeVar

from ramet.daemon.engine.space import Space
from ramet.daemon.notes.content.reader import STORE_LIMIT
from ramet.daemon.notes.disk.folder import Folder
from ramet.daemon.notes.disk.jobs import Failure, Jobs
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.storage.blobs.content import BlobRef
from ramet.storage.blobs.pieces import family_of
from ramet.storage.errors import DamagedError

T = TypeVar("T")

NOTICE = 72 * 3600.0
"""How long `status` announces a drop. It counts only while the daemon runs, so no clock can cut it short."""
_SOON, _EVERY = 5.0, 3600.0
_FITS = -1.0
_FILE = "old-versions"
_PROBLEM = "old versions"


class OldVersions:
    """Owns the order in which versions became old, and for how long the drop of each has been announced.

    Any of them may be a last copy, so none goes for the cap before `NOTICE` has passed. In a space with
    remotes, none goes before one of those holds it.
    """

    def __init__(
        self, space: Space, now: Callable[[], float], jobs: Jobs, ledger: Ledger, log: LogView
    ) -> None:
        self._space = space
        self._blobs = space.blobs
        self._now = now
        self._jobs = jobs
        self._ledger = ledger
        self._log = log
        self._announced: dict[bytes, float] | None = None
        """Seconds, by hash, oldest first; or `_FITS`."""
        self._checked_at = now()
        self._due = now() + _SOON
        self._failed_until = -math.inf
        self._tried_to_mend: set[BlobRef] = set()
        self._is_working = False

    @property
    def has_work(self) -> bool:
        return bool(self._blobs.damaged and not self._is_working and self._newly_damaged())

    @property
    def is_mending(self) -> bool:
        return self._is_working and bool(self._blobs.damaged)

    def check_soon(self) -> None:
        self._due = min(self._due, self._now() + _SOON)

    def keep_only_named(self) -> bool:
        """Remove the blobs that no version names. Returns False while their pieces are still to go."""
        retained = self._log.state.retained_blobs
        self._blobs.keep_only(BlobRef(*each) for each in retained.items())
        self._save({key: seconds for key, seconds in self._load().items() if key in retained})
        return not (self._blobs.needs_sweep or self._is_working)

    def step(self, is_idle: Callable[[], bool]) -> None:
        self._tried_to_mend &= set(self._blobs.damaged)
        if self._is_working:
            return
        if self._blobs.damaged and (damaged := self._newly_damaged()):
            self._tried_to_mend.update(damaged)
            large = (key for key, size in self._log.state.blobs() if size >= STORE_LIMIT)
            paths = {family_of(each.path): each.path for key in large for each in self._ledger.with_hash(key)}
            self._start(partial(self._mend, damaged, paths), lambda _: self._space.changed.fire())
        elif self._now() < self._failed_until:
            return
        elif self._blobs.needs_sweep:
            self._start(lambda _: self._blobs.sweep(), lambda _: None)
        elif self._now() >= self._due and is_idle() and self._space.knows_all_history:
            self._due = self._now() + _EVERY
            order = {key: place for place, key in enumerate(self._load())}
            if old := sorted(self._old(), key=lambda ref: order.get(ref.id, math.inf)):
                cap = self._space.old_versions_cap
                self._start(lambda _: self._blobs.measure(reversed(old), cap), self._apply_cap)
            else:
                self._apply_cap(({}, 0))

    def _start(self, work: Callable[[Folder], T], then: Callable[[T], None]) -> None:
        def ended(result: T | Failure) -> None:
            self._is_working = False
            if isinstance(result, Failure):
                self._failed_until = self._now() + _SOON
            else:
                then(result)

        self._is_working = True
        self._jobs.start(work, ended)

    def _newly_damaged(self) -> list[BlobRef]:
        return [
            ref for ref in list(self._blobs.damaged) if ref.chunk_count > 1 and ref not in self._tried_to_mend
        ]

    def _mend(self, damaged: list[BlobRef], paths: dict[bytes, bytes], folder: Folder) -> None:
        """The file in the folder most likely still has a piece that its old versions share."""
        for ref in damaged:
            with contextlib.suppress(OSError, DamagedError):
                if path := paths.get(self._blobs.family(ref)):
                    with closing(folder.open(path)) as file:
                        self._blobs.mend(ref, file.read, file.stat().size)

    def _old(self) -> list[BlobRef]:
        state = self._log.state
        large = [BlobRef(key, size) for key, size in state.retained_blobs.items() if size >= STORE_LIMIT]
        shown = dict(state.blobs()) if large else {}
        return [ref for ref in large if ref.id not in shown]

    def _apply_cap(self, measured: tuple[dict[BlobRef, bool], int]) -> None:
        (fits, total), before, still_old = measured, self._load(), set(self._old())
        passed, self._checked_at = min(self._now() - self._checked_at, 2 * _EVERY), self._now()
        announced, waiting = {}, 0
        for ref in filter(still_old.__contains__, reversed(fits)):
            seconds = before.get(ref.id, _FITS)
            if fits[ref]:
                announced[ref.id] = _FITS
            elif seconds < NOTICE:
                announced[ref.id] = 0 if seconds == _FITS else seconds + passed
            elif self._is_owed_to_a_remote(ref):
                announced[ref.id], waiting = seconds, waiting + 1
            else:
                self._blobs.remove(ref)
                self.check_soon()  # For the new total.
        self._save(announced)
        self._announce([seconds for seconds in announced.values() if seconds != _FITS], waiting, total)

    def _is_owed_to_a_remote(self, ref: BlobRef) -> bool:
        space = self._space
        remotes = space.remotes.by_name.values() if space.remotes else ()
        return bool(space.settings.get("remotes")) and not any(each.has_blob(ref) for each in remotes)

    def _announce(self, waited: list[float], waiting_for_remote: int, total: int) -> None:
        space = self._space
        before = space.problems.pop(_PROBLEM, None)
        excess = (
            f"old versions of attachments take {total / (1 << 30):,.2f} GiB here, over the cap of "
            f"{space.old_versions_cap / (1 << 30):g} GiB; {len(waited):,} will be dropped"
        )
        advice = "to keep them, raise `old_versions_gib` in config.toml and restart"
        if waiting_for_remote:
            space.problems[_PROBLEM] = f"{excess} once a remote has them, so sync one; {advice}"
        elif waited:
            hours = max(1, math.ceil((NOTICE - max(waited)) / 3600))
            when = f"the first after {hours} more hour{'s' * (hours != 1)} of running"
            space.problems[_PROBLEM] = (
                f"{excess}, {when}, and only once a remote has it; {advice}"
                if space.settings.get("remotes")
                else f"{excess}, {when}, and there may be no other copy; {advice}, or add a remote"
            )
        if before != space.problems.get(_PROBLEM):
            space.settled()

    def _load(self) -> dict[bytes, float]:
        if self._announced is None:
            self._announced = {}
            with contextlib.suppress(DamagedError):  # Every notice then starts again.
                self._announced = self._space.private.read(_FILE) or {}
        return self._announced

    def _save(self, announced: dict[bytes, float]) -> None:
        if announced != self._load():
            self._space.private.write(_FILE, announced)
            self._announced = announced
