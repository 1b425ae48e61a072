"""A folder whose media is imported as it comes. Nothing in it is ever changed or removed."""

import hashlib
import os

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.engine.space import Space
from ramet.daemon.photos.importing.importer import Importer
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sources.folders import walk
from ramet.daemon.photos.importing.sources.shots import Shot, shots_in
from ramet.daemon.platform.watching import Watcher

QUIET_SECONDS = 2.0
_RETRY_SECONDS = 10.0
# Network file systems give no events for what other machines write.
_RESCAN_SECONDS = 300.0
_SHOTS_PER_IMPORT = 1000
_LISTED_PROBLEMS = 10
JOURNAL = "photos-inbox"


def _fingerprint(shot: Shot) -> bytes:
    """Changes if any file of the shot does, or one joins it."""
    facts = []
    for path in shot.paths():
        try:
            status = os.lstat(path)
            facts.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except OSError:
            continue  # It was removed since the listing. The watcher will report that.
    return hashlib.sha256(ascii(facts).encode()).digest()[:16]


class Inbox:
    """Watches one folder, and keeps a journal of the files that it has imported.

    It imports a file once that has not changed for a while, nobody has it open to write, and it is whole.
    """

    def __init__(self, space: Space, importer: Importer, path: str) -> None:
        self.path = path
        self.problems: list[str] = []
        self._error: str | None = None
        self._space = space
        self._importer = importer
        self._watcher = Watcher(os.fsencode(path))
        self._lock = trio.Lock()
        self._journal = space.private.journal(JOURNAL)
        self._done: set[bytes] = set(self._journal.read())
        self._first_seen: dict[bytes, float] = {}
        self._refused: dict[bytes, dict[str, str]] = {}

    async def watch(self) -> None:
        space = self._space
        try:
            while True:
                while space.joining:  # Without the history, a deleted photo could be imported again.
                    self._done.clear()  # After damage to the log, earlier imports may be gone.
                    await space.changed.wait_past(space.changed.count)
                self._watcher.read()
                with trio.move_on_after(await self._sweep()):
                    await self._watcher.wait()
                await trio.sleep(0.25)
        finally:
            self._watcher.close()

    async def flush(self) -> None:
        """Import every file that is complete now."""
        if not self._space.joining:
            await self._sweep()
            if self._first_seen:
                await trio.sleep(QUIET_SECONDS)
                await self._sweep()
            if self._error:
                raise RametError(self._error)

    async def _sweep(self) -> float:
        """Scan and import once. Returns the seconds until the next scan, unless an event comes first."""
        async with self._lock:
            listing, now = Report(), trio.current_time
            shots = await trio.to_thread.run_sync(self._scan, listing)
            self._refused = {key: why for key, why in self._refused.items() if key in shots}
            fresh = [key for key in shots if key not in self._done and key not in self._refused]
            self._first_seen = {key: self._first_seen.get(key, now()) for key in fresh}
            quiet = [key for key in fresh if now() - self._first_seen[key] >= QUIET_SECONDS]
            failures = dict(listing.failed)
            self._error = None
            try:
                for start in range(0, len(quiet), _SHOTS_PER_IMPORT):
                    await self._import({key: shots[key] for key in quiet[start : start + _SHOTS_PER_IMPORT]})
                if not listing.failed and len(self._done) > 2 * len(shots) + 100:
                    self._done &= shots.keys()
                    self._journal.rewrite(sorted(self._done))
            except (RametError, OSError) as error:
                failures[self.path] = self._error = str(error)
            self._report(failures)
            if failures:
                return _RETRY_SECONDS
            if self._first_seen:
                return QUIET_SECONDS if not quiet or len(fresh) > len(quiet) else _RETRY_SECONDS
            return _RETRY_SECONDS if self._watcher.incomplete else _RESCAN_SECONDS

    def _scan(self, report: Report) -> dict[bytes, Shot]:
        def entering(directory: str) -> None:
            trio.from_thread.check_cancelled()
            self._watcher.watch(os.fsencode(directory.removeprefix(self.path).lstrip("/")))

        folders = walk(self.path, report, entering)
        return {_fingerprint(shot): shot for folder in folders for shot in shots_in(folder, report)}

    async def _import(self, shots: dict[bytes, Shot]) -> None:
        report = Report()
        await self._importer.run(list(shots.values()), report, from_inbox=True)
        done = []
        for key, shot in shots.items():
            if not report.busy.isdisjoint(shot.paths()):
                continue
            del self._first_seen[key]
            if failed := {path: report.failed[path] for path in shot.paths() if path in report.failed}:
                self._refused[key] = failed
            else:
                done.append(key)
        self._done.update(done)
        if done:
            self._journal.append(done, sync=False)  # If it is lost, the files are only read once more.

    def _report(self, failures: dict[str, str]) -> None:
        problems = [
            f"the inbox cannot take in {path}: {why}; it keeps trying" for path, why in failures.items()
        ]
        for failed in self._refused.values():
            problems += (f"{path} in the inbox was not imported: {why}" for path, why in failed.items())
        if len(problems) > _LISTED_PROBLEMS:
            problems[_LISTED_PROBLEMS:] = [f"and {len(problems) - _LISTED_PROBLEMS:,} more in the inbox"]
        if problems != self.problems:
            self.problems = problems
            self._space.changed.fire()
