"""Opens, makes, joins and leaves spaces, and keeps each one's tasks running."""

import contextlib
import functools
import logging
import sys
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.messages import is_bug
from ramet.daemon.engine.kind import Arrival, Kind, Surroundings
from ramet.daemon.engine.pace import Slice, give_way
from ramet.daemon.engine.phrases import add_own_phrase, revoke_exposed_phrases
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.engine.upkeep.chore import Chore
from ramet.daemon.host.config import Config
from ramet.daemon.host.kinds import kind_named, make_kind
from ramet.daemon.host.space_dirs import SpaceDirs, cannot_open
from ramet.daemon.host.space_tasks import SpaceTasks
from ramet.daemon.peers.network import Network
from ramet.daemon.platform.memory import trim_heap
from ramet.daemon.platform.services.systemd import SignOfLife
from ramet.protocol.membership import describe_space
from ramet.storage.files.disk import RealDisk
from ramet.storage.garbage_collector import collector_paused
from ramet.storage.steps import finish

logger = logging.getLogger(__name__)

_MAX_NAME = 63
_PATIENCE = 0.1
"""The CPU seconds for which a start waits for each space to open."""


class RunningSpaces(Spaces):
    """Owns each space's directory and tasks. One that does not open is reported, and the others sync."""

    _network: Network

    def __init__(self, device: LocalDevice, config: Config, nursery: trio.Nursery) -> None:
        super().__init__()
        self._device = device
        self._retention = config.retention_days * 86400
        self._old_versions_cap = config.old_versions_gib * (1 << 30)
        self._nursery = nursery
        self._alive = SignOfLife().give
        self._dirs = SpaceDirs(device.state_dir)
        self._running: dict[bytes, tuple[RealDisk, SpaceTasks]] = {}
        self.problems: list[str] = []

    def start(self, network: Network) -> None:
        """Open the spaces that the state directory holds. One that takes long goes on in `opening`."""
        self._network = network
        for disk in self._dirs.existing():
            with self._reporting_failure(disk):
                space = self._make(disk)
                if (opening := Chore(space.opening)).advance(
                    Slice(time.process_time, _PATIENCE), sys.maxsize
                ):
                    self._run(disk, space)
                else:
                    self.opening[space.id] = space
                    self._nursery.start_soon(self._finish_opening, disk, space, opening)
        self._revoke_exposed_phrases()

    async def _finish_opening(self, disk: RealDisk, space: Space, opening: Chore[None]) -> None:
        with self._reporting_failure(disk):
            while not opening.advance(Slice(time.monotonic), sys.maxsize):
                await give_way()
            self._run(disk, space)
        del self.opening[space.id]
        self._revoke_exposed_phrases()
        self._announce_change()
        trim_heap()

    @contextlib.contextmanager
    def _reporting_failure(self, disk: RealDisk) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_bug(error):
                logger.exception("a space does not open")
            self.problems.append(cannot_open(disk, error))

    def settings_for(
        self, kind: str, options: dict[str, Any], joining: bool, but: Space | None = None
    ) -> dict[str, Any]:
        """`but` is a space whose present settings are no obstacle, since these are to replace them."""
        others = [space for space in self.values() if space is not but and space.kind_name == kind]
        same_kind, ids = (
            {each.name: each.settings for each in others},
            {each.name: each.id for each in others},
        )
        return kind_named(kind).settings_for(
            options, Surroundings(self._device.state_dir, same_kind, ids), joining
        )

    def kind_named(self, kind: str) -> type[Kind[Any]]:
        return kind_named(kind)

    def create(self, kind: str, name: str, options: dict[str, Any]) -> Space:
        from ramet.daemon.engine.stored.founding import found_space

        if not 0 < len(name) <= _MAX_NAME or not name.isprintable():
            raise RametError(f"a space's name is 1 to {_MAX_NAME} printable characters; choose another")
        if not kind_named(kind).is_known:
            raise RametError(f"this ramet does not know spaces of the kind {kind!r}; upgrade this device")
        settings = self.settings_for(kind, options, joining=False)
        if self._free_name(name) != name:
            raise RametError(f"this device already has a space named {name!r}; choose another name")
        disk = self._dirs.new()
        found_space(disk, self._device.identity, self._device.name, name, kind, settings)
        space = self._add(disk)
        add_own_phrase(space, list(self.values()), self._device)
        return space

    def join(self, statements: list[bytes], options: dict[str, Any]) -> Space:
        from ramet.daemon.engine.stored.founding import enter_space

        space_id, name, kind = describe_space(statements)
        if space_id in self:
            raise RametError(
                f"this device already has that space, as {self[space_id].name!r}; "
                "`ramet leave` it to start anew"
            )
        settings = self.settings_for(kind, options, joining=True)
        disk = self._dirs.for_joining(space_id)
        enter_space(disk, self._device.identity, statements, self._free_name(name), settings)
        return self._add(disk)

    def start_remotes(self, space: Space) -> None:
        self._running[space.id][1].start_remotes()

    async def leave(self, space: Space) -> Path | None:
        """Stop syncing. Returns where the space's data stays, if it lives only in the state directory."""
        del self._open[space.id]
        disk, tasks = self._running.pop(space.id)
        self._announce_change()
        with trio.CancelScope(shield=True):
            await tasks.end()
            space.kind.leave()
            if space.kind.disposable:
                await trio.to_thread.run_sync(self._dirs.discard, disk)
                return None
        return self._dirs.set_aside(disk, space.id)

    @contextlib.asynccontextmanager
    async def stopped(self, space: Space) -> AsyncIterator[None]:
        """The space does no work inside, and is then opened anew, with its settings as they are by then."""
        disk, tasks = self._running[space.id]
        with trio.CancelScope(shield=True):
            await tasks.end()
            try:
                yield
            finally:
                if self._open.get(space.id) is space:
                    del self._open[space.id]
                    self._add(disk)

    def _revoke_exposed_phrases(self) -> None:
        revoke_exposed_phrases(list(self.values()))

    def _tell_of_arrival(self, space: Space, arrival: Arrival) -> None:
        for listener in self.arrival_listeners:
            listener(space, arrival)

    def _free_name(self, name: str) -> str:
        taken = {space.name for space in self.values()}
        candidates = (name if number == 1 else f"{name}-{number}" for number in range(1, len(taken) + 2))
        return next(candidate for candidate in candidates if candidate not in taken)

    def _add(self, disk: RealDisk) -> Space:
        space = self._make(disk)
        with collector_paused():
            finish(space.opening())
        self._run(disk, space)
        self._announce_change()
        return space

    def _announce_change(self) -> None:
        self._network.spaces_changed()
        self.changed.fire()

    def _make(self, disk: RealDisk) -> Space:
        _, identity, _, clock = self._device
        space = Space(
            disk,
            identity,
            clock,
            self._retention,
            make_kind,
            on_change=self.changed,
            on_progress=self._alive,
            in_steps=True,
        )
        if first := self.get(space.id) or self.opening.get(space.id):
            raise RametError(f"it is a second copy of {first.name!r}")
        return space

    def _run(self, disk: RealDisk, space: Space) -> None:
        space.old_versions_cap = self._old_versions_cap
        space.on_trust_changed = self._revoke_exposed_phrases
        space.on_arrival = functools.partial(self._tell_of_arrival, space)
        tasks = SpaceTasks(space, self._network.peers_of(space))
        self._open[space.id], self._running[space.id] = space, (disk, tasks)
        self._nursery.start_soon(tasks.run)
