"""Looks at what arrives in a git work tree for changes that came from an older commit than ours."""

import contextlib
from pathlib import Path

import trio

from ramet.crdt.clock import device_tag
from ramet.crdt.errors import RametError
from ramet.crdt.vector import Vector
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.engine import Engine
from ramet.daemon.notes.record.basis.git_index import Repository, repository_of

_PAUSE = 0.02


class PullCheck:
    """Owns the vector up to which arrivals have been looked at, and keeps the space busy until all are.

    Outside a git work tree it does nothing. If git is missing or fails, files stay as they merged.
    """

    def __init__(self, space: Space, engine: Engine, root: Path) -> None:
        self._space = space
        self._engine = engine
        self._root = root
        self._looked_at: Vector | None = None
        self._changes = -1
        self._due: Repository | None = None
        self._noticed = Signal()

    def busy(self) -> bool:
        """Also notices arrivals, so that no peer hears that we are done before we have looked."""
        space, seen = self._space, self._looked_at
        if seen is not None and not self._due and self._changes != space.changed.count:
            self._changes, vector = space.changed.count, space.replica.vector
            if any(device_tag(writer) != space.identity.tag for writer, _ in vector.items() - seen.items()):
                self._due = None if space.joining else repository_of(self._root)
            if self._due:
                self._noticed.fire()
            else:
                self._looked_at = dict(vector)
        return self._due is not None

    async def serve(self) -> None:
        space, engine = self._space, self._engine
        self._looked_at = dict(space.replica.vector)
        while True:
            while not self._due:
                await self._noticed.wait_past(self._noticed.count)
            while space.gossip.wanting or engine.busy():
                await trio.sleep(_PAUSE)
            seen, self._looked_at = self._looked_at, dict(space.replica.vector)
            with contextlib.suppress(RametError, OSError):
                await self._look(self._due, seen)
            self._due, self._changes = None, -1
            space.settled()
            space.changed.fire()

    async def _look(self, repository: Repository, seen: Vector) -> None:
        from ramet.daemon.notes.pulls import apart, commits, older_commits

        log = self._engine.log
        if (branches := await apart.branches_since(self._space, seen)) is None:
            return
        pull = await trio.to_thread.run_sync(commits.read_pull, repository, self._root, branches.parted_ms)
        if pull:
            older = older_commits.OlderCommits(log.state, pull, branches)
            if older.is_peer_behind() and not log.has_unknown_ops:
                with log.recording() as draft:
                    vacated = older.put_right(draft)
                with log.recording() as draft:
                    older.tidy(draft, vacated)
