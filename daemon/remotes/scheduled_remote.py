"""One remote in the daemon: when it is synced, and what `status` says of it."""

import contextlib
from collections.abc import AsyncIterator, Mapping

import trio

from ramet.crdt.clock import Writer
from ramet.crdt.errors import RametError
from ramet.daemon.control.shapes.remotes import RemoteStatus
from ramet.daemon.control.text import quoted
from ramet.daemon.engine.invitations import end_invitations, expired_invitations
from ramet.daemon.engine.space import Space
from ramet.daemon.platform.network.sockets import options_to_limit_unsent
from ramet.daemon.platform.syncing import sync_file_system
from ramet.daemon.remotes.objects.threads import TrioThreads
from ramet.daemon.remotes.remote import Remote
from ramet.storage.blobs.content import BlobRef
from ramet.storage.remotes.backend import Access
from ramet.storage.remotes.location import open_backend

_AFTER_CHANGE = 2.0
_FIRST_RETRY = 5.0
_FAULTS_SHOWN = 3


def attachments(number: int) -> str:
    return f"{number:,} {'attachment or photo' if number == 1 else 'attachments or photos'}"


def shortfall(number: int) -> str:
    return (
        f"it lacks {attachments(number)} that no device or remote in reach has; "
        "connect one that has, and sync again"
    )


class ScheduledRemote:
    """Syncs one remote on a timer and after changes, and reports its problems in the space's status.

    The timer and users' commands share the remote, so sync it only inside `turn`.
    """

    def __init__(self, space: Space, name: str, url: str, access: Access) -> None:
        self.name = name
        self.access = access
        self.remote = Remote(
            space, url, open_backend(url, access, sync_file_system, options_to_limit_unsent), TrioThreads()
        )
        self.error: str | None = None
        self._unfetched: list[str] = []
        self._stopped = False
        self._reported = False
        self._scope = trio.CancelScope()
        self._space = space
        self._lock = trio.Lock()

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[Remote]:
        async with self._lock:
            self._space.refuse_if_paused()
            self._scope = trio.CancelScope()
            try:
                with self._scope:
                    self._require_running()
                    yield self.remote
                    self._unfetched = self.remote.unfetched()
                self._require_running()
                if self._scope.cancelled_caught:
                    raise RametError("its sync was cut short by a pause")
                if self.error is not None:
                    self._space.changed.fire()  # Another remote may be waiting for what this one has.
                self.error = None
            except (RametError, OSError) as error:
                self.error = str(error)
                raise
            finally:
                self._report()

    def interrupt(self) -> None:
        """End the present turn, since the space has been paused."""
        self._scope.cancel()

    async def stop(self) -> None:
        """End the present turn, and allow no other."""
        self._stopped = True
        self._scope.cancel()
        with trio.CancelScope(shield=True):
            async with self._lock:
                self._report()

    async def has_work(self) -> bool:
        async with self._lock:
            return await self.remote.has_work()

    async def sync(self, *, eager: bool = False) -> None:
        space = self._space
        async with self.turn() as remote:
            began = space.clock.wall()
            await remote.sync(eager=eager)
            if expired := expired_invitations(space, self.name, began):
                end_invitations(space, expired)
                await remote.members.publish()

    async def look(self) -> None:
        async with self.turn() as remote:
            await remote.look()

    def heads(self) -> Mapping[Writer, int]:
        return self.remote.listing.coverage.tops()

    def dropped(self) -> Mapping[Writer, int]:
        return self.remote.listing.horizon.dropped

    def is_shared(self) -> bool:
        return bool(self.remote.listing.horizon.windows.keys() - {self._space.identity.tag})

    def is_compacted(self) -> bool:
        return self.remote.is_compacted()

    def problems(self) -> list[str]:
        faults = self.remote.faults()
        advice = f"run `ramet remote verify {quoted(self._space.name)} --repair`"
        shown = [f"{fault}; {advice}" for fault in faults[:_FAULTS_SHOWN]]
        if len(faults) > _FAULTS_SHOWN:
            shown.append(f"{len(faults) - _FAULTS_SHOWN:,} more objects are unusable")
        if missing := self.remote.blobs.missing:
            shown.append(shortfall(len(missing)))
        shown += (f"{each}; sync it from another device first" for each in self._unfetched)
        return [f"remote {self.name}: {each}" for each in [*filter(None, [self.error]), *shown]]

    def lacks_blobs(self) -> bool:
        return bool(self.remote.blobs.absent)

    def has_blob(self, ref: BlobRef) -> bool:
        return bool(self.remote.blobs.inventory.copies(ref))

    def status(self) -> RemoteStatus:
        remote = self.remote
        return {
            "name": self.name,
            "url": remote.url,
            "syncing": self._lock.locked(),
            "synced_at": remote.synced_at,
            "last_seen": remote.synced_at,
            "lacks": self._space.lacking.count(remote.push.unsent()),
            "error": self.error,
            "behind": {"frames": len(remote.push.unsent()), "blobs": len(remote.blobs.absent)},
            "missing_blobs": len(remote.blobs.missing),
            "missing_old_versions": len(remote.blobs.old_versions),
        }

    async def keep_synced(self) -> None:
        try:
            await self._sync_on_schedule()
        finally:
            if not self._stopped:
                with contextlib.suppress(OSError):
                    self.remote.save(exactly=True)

    async def _sync_on_schedule(self) -> None:
        backend, retry = self.remote.store.backend, _FIRST_RETRY
        while not self._stopped:
            while self._space.paused:
                await self._space.changed.wait_past(self._space.changed.count)
            began, seen = trio.current_time(), self._space.changed.count
            try:
                await self.sync()
            except (RametError, OSError):
                await trio.sleep(retry)
                retry = min(retry * 2, backend.retry_interval)
                continue
            retry = _FIRST_RETRY
            # After a slow sync the pause is longer, so that a busy space is not always syncing.
            pause = min(max(_AFTER_CHANGE, 4 * (trio.current_time() - began)), backend.poll_interval / 2)
            with trio.move_on_after(backend.poll_interval):
                await self._wait_for_work(seen, pause)

    async def _wait_for_work(self, seen: int, pause: float) -> None:
        remote, space = self.remote, self._space
        while True:
            await space.changed.wait_past(seen)
            await trio.sleep(pause)
            seen = space.changed.count
            if await self.has_work() or remote.fetch.lacking():
                return

    def _require_running(self) -> None:
        if self._stopped:
            raise RametError(f"the remote {self.name} was removed meanwhile")

    def _report(self) -> None:
        space, key = self._space, f"remote {self.name}"
        problem = "; ".join(self.problems())
        if problem and not self._stopped:
            space.problems[key] = problem
            self._reported = True
        elif self._reported:
            space.problems.pop(key, None)
            self._reported = False
        space.gossiped.fire()
