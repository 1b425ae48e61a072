"""One space on one device: it joins the stored space to its links, downloads and upkeep."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ramet.crdt.state import Mint
from ramet.crdt.vector import Vector
from ramet.daemon.engine.clock import Clock
from ramet.daemon.engine.kind import Arrival, Kind
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.stored.local_space import LocalSpace
from ramet.daemon.engine.sync.downloads import Downloads
from ramet.daemon.engine.sync.gossip_holder import SpaceHolder
from ramet.daemon.engine.sync.lacking import Lacking
from ramet.daemon.engine.sync.links import KEY_SIZE, Links
from ramet.daemon.engine.sync.preview import Preview
from ramet.daemon.engine.upkeep.upkeep import Upkeep
from ramet.storage.crypto.keys import Identity
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk
from ramet.storage.garbage_collector import collector_paused
from ramet.storage.steps import Steps, finish

if TYPE_CHECKING:
    from ramet.daemon.engine.remote import RemotesView


class Space(LocalSpace):
    """Owns the engine's parts, and tells each of them when the log or the members change.

    Ops enter by `commit` or `receive`, and are durable before any peer hears of them.
    It starts no task and never awaits, so a simulator can drive it through `links` and `tick`.
    """

    def __init__(
        self,
        disk: Disk,
        identity: Identity,
        clock: Clock,
        retention: float,
        make_kind: "Callable[[Space], Kind[Any]]",
        *,
        on_change: Signal | None = None,
        on_progress: Callable[[], None] = lambda: None,
        in_steps: bool = False,
    ) -> None:
        """With `in_steps`, the caller must run `opening` before it uses the replica or starts any task."""
        super().__init__(disk, identity, clock, retention, on_change)
        self.remotes: RemotesView | None = None
        """None until the code for remotes is first used for this space."""
        self.downloads: Downloads = Downloads(self, lambda: bool(self.gossip.links), self.announce_blobs)
        self.on_trust_changed: Callable[[], None] = lambda: None
        self.on_arrival: Callable[[Arrival], None] = lambda arrival: None
        self._preview = Preview(self)
        self._holder: SpaceHolder = SpaceHolder(
            self,
            self._preview,
            is_downloading=lambda: self.downloads.busy,
            receive=self.receive,
            receive_statements=self.receive_statements,
            gained=lambda heads: self.gossip.gained(heads),
        )
        self.links = Links(self, self._holder, self.downloads, self._note_if_caught_up)
        self.lacking = Lacking(self)
        self.gossip = self.links.gossip
        self.gossip.paused = self.paused
        self._make_replica(make_kind(self), on_progress)
        if not in_steps:
            with collector_paused():
                finish(self.opening())

    def opening(self) -> Steps[None]:
        yield from self.replica.opening()
        self.trust.attach(self._holder, self.record.newcomer)
        self.upkeep = Upkeep(
            self,
            self.links,
            busy=self.busy,
            rebuild=self.rebuild,
            rebuilt=self._rebuilt,
            settle_trust=self.settle_trust,
        )
        self.opened_at = self.clock.monotonic()
        self._replays_seen = -1
        if self.replica.snapshot_fault:
            self.note_repair(self.replica.snapshot_fault)
        self._after_change()

    def busy(self) -> bool:
        return self.kind.busy() or self.downloads.busy or self.replica.needs_rebuild

    def close(self) -> None:
        self.upkeep.close()
        self.kind.close()
        self.blobs.sync()
        if self.replica.unsaved_work or self.replica.snapshot_fault:
            self.replica.save_snapshot()

    # Changes to the log.

    @contextlib.contextmanager
    def commit(self, *, hurry: bool = False) -> Iterator[Mint]:
        """Ops minted inside are durable and applied on exit, all or none. Do not await inside.

        With `hurry` they leave for peers as soon as they are durable, at the cost of one more message.
        """
        if self.replica.needs_replay:
            raise DamagedError("the log is being rebuilt after damage; try again in a moment")
        draft = self.replica.draft()
        yield draft.mint
        if draft.entries:
            self.trust.refuse_if_receive_only()
            self.replica.commit(draft, self.links.hurry if hurry else self.gossip.authored)
            self._after_change()

    def receive(self, frames: list[bytes]) -> list[bytes]:
        """Verify, store and apply frames, given in any order. Returns those that must wait for others.

        They may also have to wait for `upkeep` to rebuild the state.
        """
        if self.kind.windowed:
            self.rebuild()
        elif self.replica.needs_replay:
            return frames
        before, was_whole = dict(self.replica.vector), self.replica.whole
        proofs_version, forks = self.replica.proofs.version, dict(self.replica.proofs.forks)
        try:
            taken, waiting = self.replica.receive(frames)
        except BaseException:
            if self.replica.vector != before:  # Earlier rounds were stored.
                self.gossip.gained(self.replica.vector)
                self._after_change()
            raise
        if self.replica.proofs.version != proofs_version:
            self.gossip.ask_afresh()
        if self.replica.proofs.forks != forks:
            self.settle_trust()
        if taken:
            headers = [arrival.header for arrival in taken]
            if not was_whole or any(header.seq <= before.get(header.writer, 0) for header in headers):
                self.gossip.gained_extras()
            self.gossip.gained((header.writer for header in headers) if was_whole else self.replica.vector)
            self.downloads.stalled = False
            self._after_change()
            if not self.kind.reports_arrivals:
                self.on_arrival(Arrival())
        return waiting

    def rebuild(self) -> None:
        """Rebuild the state from the log without a pause, if that is needed."""
        if self.replica.needs_rebuild:
            self.replica.rebuild()
            self._after_change()

    def _rebuilt(self) -> None:
        """Follows a rebuild in steps. A peer's last message may have arrived meanwhile, so check again."""
        self._after_change()
        self._note_if_caught_up()

    def _after_change(self) -> None:
        if self._replays_seen != self.replica.replays:
            self._replays_seen, self.compared = self.replica.replays, False
            if self.replica.log.damaged and not self.kind.windowed and self._has_other_members():
                self.joining = True
            self.gossip.replayed()
            self.kind.opened()
        self.upkeep.note_change()
        self.changed.fire()
        self.gossiped.fire()

    # Membership.

    def receive_statements(self, statements: list[bytes]) -> None:
        if self.trust.receive(statements):
            self.trust_changed()

    def settle_trust(self) -> None:
        """Sign the membership statements that this device still owes, if there are any."""
        self.trust.attach(self._holder, self.record.newcomer)
        if self.trust.settle() or self._drop_uncounted_frames():
            self.trust_changed()

    def trust_changed(self) -> None:
        for peer in self.linked():
            if self.removed or not self.trust.is_member(peer[:KEY_SIZE]):
                self.links.down(peer)
        self._drop_uncounted_frames()
        self.on_trust_changed()
        self.gossip.ask_afresh()
        self.changed.fire()
        self.gossiped.fire()

    def _drop_uncounted_frames(self) -> bool:
        """A receive-only device cannot vouch for frames, so it would keep a state that no peer ever gets."""
        if not self.trust.receives_only or not (
            ceilings := self.trust.uncounted(self.replica.log.index.tops())
        ):
            return False
        self.replica.drop_frames_above(ceilings)
        self.joining = True  # Its own base may have gone, and with it history that peers must send again.
        return True

    def _has_other_members(self) -> bool:
        return any(card.key != self.identity.public_key for card in self.trust.members())

    # Peers and remotes.

    def linked(self) -> list[bytes]:
        return list(self.gossip.links)

    def set_paused(self, paused: bool) -> None:
        """While paused, no frame or blob goes to or comes from a peer or a remote. Statements still do."""
        if paused != self.paused:
            self.change_settings(paused=paused)
            self.gossip.set_paused(paused)
            for remote in self.remotes.by_name.values() if self.remotes and paused else ():
                remote.interrupt()
            self.downloads.stalled = False
            self.announce_blobs()
            self.changed.fire()
            self._note_if_caught_up()  # A peer with no news sends nothing more.

    def announce_blobs(self) -> None:
        """Tell peers that this device has new blobs, so that those it had to refuse ask again."""
        self.gossip.gained_extras()
        self.gossiped.fire()

    def caught_up(self) -> None:
        """A peer or a remote has no more history for us. Await `upkeep.rebuilt` first, or this blocks."""
        self.rebuild()
        if self.record.newcomer:
            self.update_record(newcomer=False)
        if not self.compared:
            self.settle_trust()
        self.compared = True
        if self.joining:
            self.joining = False
            if check := self._preview.end():
                self.upkeep.order(check)
            self.changed.fire()
            self.gossiped.fire()

    def give_up_on_lost_frames(self) -> None:
        """Frames behind a gap stay in the log, and count again if a peer ever fills it."""
        if self.replica.log.damaged:
            self.replica.reclaim(forget_damage=True)
            if not self.record.newcomer:
                self.caught_up()

    def peer_vector(self, peer: bytes) -> Vector | None:
        link = self.gossip.links.get(peer)
        return None if link is None else link.vector

    def _note_if_caught_up(self) -> None:
        if (
            not (self.compared or self.gossip.wanting or self.replica.needs_rebuild)
            and self.links.has_all_of_a_peer()
        ):
            self.caught_up()

    # Timers.

    def deadline(self) -> float:
        """When to call `tick`, by the monotonic clock. Call it also whenever `gossiped` fires."""
        gossip = self.gossip.deadline()
        return self.upkeep.deadline() if gossip is None else min(gossip, self.upkeep.deadline())

    def tick(self) -> None:
        if self.gossip.release_due():
            self.gossiped.fire()
        self.upkeep.tick()
