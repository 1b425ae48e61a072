"""One device's copy of a space: the log, the state checked out of it, and a snapshot of both."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import TypeAlias

from ramet.crdt.clock import HybridClock, Writer
from ramet.crdt.errors import RametError
from ramet.crdt.plain import MISSHAPEN
from ramet.crdt.state import Op, State
from ramet.crdt.vector import Vector, advance
from ramet.storage.crypto.keys import Identity
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import Disk
from ramet.storage.files.private import PrivateFiles
from ramet.storage.garbage_collector import collector_paused
from ramet.storage.log.frame import Frame, FrameCodec, Keyring
from ramet.storage.log.frame_writer import FrameWriter
from ramet.storage.log.index import Entry, Range
from ramet.storage.log.intake import Arrival, authenticate
from ramet.storage.log.log import Log
from ramet.storage.log.reclaim import retire_segments
from ramet.storage.log.staging import stage_segments
from ramet.storage.log.vouching import Proofs
from ramet.storage.replica.admission import next_round
from ramet.storage.replica.checkout import Checkout, Rules
from ramet.storage.replica.draft import Draft
from ramet.storage.steps import Steps, finish

SNAPSHOT_LAYOUT = 1
"""A snapshot is only a cache, so one in another layout is passed over."""
_FRAME_WORK = 4
_OP_BYTES = 200

_OnDurable: TypeAlias = Callable[[list[bytes]], None]


class Replica:
    """Owns one space's log, the state built from it, and their snapshot. Every write of a frame goes through
    it.

    Frames are durable before they are applied, acknowledged or sent. Opening a replica writes nothing.
    """

    def __init__(
        self,
        disk: Disk,
        identity: Identity,
        keyring: Keyring,
        rules: Rules,
        wall: Callable[[], float],
        on_damage: Callable[[], None] = lambda: None,
        on_progress: Callable[[], None] = lambda: None,
        *,
        in_steps: bool = False,
    ) -> None:
        """With `in_steps`, the caller must run `opening` before any other use."""
        self.rules = rules
        self.keyring = keyring
        self.codec = FrameCodec(keyring)
        self.proofs = Proofs(keyring)
        self._identity = identity
        self._log_disk = disk.sub("log")
        self._private = PrivateFiles(disk, identity)
        self._wall = wall
        self._on_damage = on_damage
        self._on_progress = on_progress
        self._author: FrameWriter | None = None
        self._ceilings: Vector = {}
        self.needs_replay = False
        """The state cannot be used until it is rebuilt: a read met damage, or applying ops failed."""
        self.outdated = False
        """The log holds a base, or much else, that the state lacks. The state is sound, and takes ops."""
        self.replays = 0
        self._reclaims = 0
        self.unsaved_work = 0
        """What a start would have to apply on top of the snapshot, roughly in ops."""
        self.once_held: Vector = {}
        """What the log held before it was damaged."""
        self.snapshot_fault: str | None = None
        """Why the snapshot on disk is of no use."""
        self.log = self._new_log()
        self.checkout = Checkout(self.log, rules)
        # In a windowed kind, a commit that was cut short expires like any other.
        self._cut_tag = None if rules.windowed else identity.tag
        self._building = self.checkout
        if not in_steps:
            with collector_paused():
                finish(self.opening())

    def opening(self) -> Steps[None]:
        self.needs_replay = not (yield from self._opening_snapshot()) or self.needs_replay
        yield from self.rebuilding()

    @property
    def progress(self) -> tuple[int, int]:
        """How many frames the state that is being built has, and how many the log is known to hold."""
        return self._building.progress

    @property
    def state(self) -> State:
        return self.checkout.state

    @property
    def vector(self) -> Vector:
        return self.checkout.vector

    @property
    def floors(self) -> Vector:
        return self.log.index.floors

    @property
    def whole(self) -> bool:
        """Whether every frame that damage took has come back."""
        return not self.checkout.parked and not self.missing(self.once_held)

    @property
    def needs_rebuild(self) -> bool:
        return self.needs_replay or self.outdated

    @property
    def generation(self) -> object:
        """Changes with a rebuild or reclaim, or the need for a rebuild, but not with commits and arrivals.

        Work that runs in steps must stop if something else has changed this between two of them.
        """
        return self.replays, self._reclaims, self.needs_replay, self.outdated

    @property
    def replay_work(self) -> int:
        """What a start without a snapshot would have to do, in the unit of `unsaved_work`."""
        return self.log.index.count * _FRAME_WORK + self.log.index.bytes // _OP_BYTES

    def read_topic(self, topic: bytes) -> list[Op]:
        return self.checkout.read_topic(topic)

    def read_frame(self, writer: Writer, seq: int) -> list[Op]:
        return self.checkout.readable(self.log.frame(writer, seq).ops)

    def held(self, writer: Writer) -> list[tuple[int, int]]:
        return self.log.index.held(writer)

    def missing(self, vector: Mapping[Writer, int]) -> list[Range]:
        return self.log.index.missing(vector)

    def frames(self, ranges: Iterable[Range]) -> Iterator[bytes]:
        """Those of `ranges` that are held, in an order that applies. Finish reading before any write."""
        return (record.payload for record in self.log.records(self.log.in_order(ranges)))

    def draft(self) -> Draft:
        """Nothing may be received or committed between this and `commit`."""
        if self._author is None or self._author.spent:
            self._author = FrameWriter(self._identity, self.codec)
        return Draft(self._author, *self._stamp())

    def commit(self, draft: Draft, on_durable: _OnDurable = lambda raws: None) -> list[bytes]:
        """Make the draft durable, give its frames to `on_durable`, apply it, and return them.

        The log is synced before anything is sent or acted on, though a save must wait for that. Otherwise
        a power cut could take an op that a peer holds or that the ledger names.
        """
        assert draft.clock > self.checkout.latest_clock, "another commit overtook this draft"
        links = {w: seq for w, seq in self.checkout.heads.items() if w != draft.author.writer}
        self._author = None
        key = self.keyring.sealing_key()
        raws, frames = draft.author.seal(draft.entries, key, draft.clock, draft.wall_ms, links)
        self._store(raws, frames, on_durable)
        self._author = draft.author
        return raws

    def commit_base(self, parts: Iterable[Sequence[bytes]], count: int, cover: Vector) -> Steps[None]:
        """Replace the frames up to `cover` by encoded ops. The log gets all of them in the last step."""
        author, key = FrameWriter(self._identity, self.codec, base=True), self.keyring.sealing_key()
        sealed = author.seal_parts(parts, count, key, *self._stamp(), cover)
        publish = yield from stage_segments(self.log, sealed, int(self._wall()))
        if self.keyring.sealing_key() != key:
            raise RametError("a device was removed while history was being folded; try again")
        publish()
        self.outdated = True

    def receive(self, raws: Iterable[bytes]) -> tuple[list[Arrival], list[bytes]]:
        """Take frames in any order. Returns those taken, and those that must wait for others or for keys.

        Those that build on ops which only a new base has must wait for a rebuild. As in `commit`, the log is
        synced first: peers hear that these frames are held, and count on that to survive a power cut.
        """
        waiting, unjudged = authenticate(raws, self.log, self.keyring, self.codec, self.proofs)
        taken: list[Arrival] = []
        while waiting:
            admitted, frames, waiting = next_round(waiting, self.log, self.codec, self.rules, self.vector)
            if not admitted:
                break
            self._store([arrival.raw for arrival in admitted], frames)
            taken += admitted
        self.proofs.forget(arrival.header for arrival in taken)
        return taken, [*unjudged, *(arrival.raw for arrival in waiting)]

    def raise_floors(self, floors: Mapping[Writer, int]) -> None:
        """Drop a windowed kind's frames on this device only. `reclaim` makes that permanent."""
        self.log.index.raise_floors(floors)

    def drop_frames_above(self, ceilings: Vector) -> None:
        """Ask for a rebuild without these writers' later frames. A peer may send them again."""
        self._ceilings, self._author, self.needs_replay = self._ceilings | ceilings, None, True

    def request_rebuild(self, damaged: Mapping[int, str]) -> None:
        """Ask for a rebuild, given the segments in which an audit found damage."""
        self.log.damaged |= damaged
        if self.log.damaged or self.log.unreadable:
            self.needs_replay = True
        else:
            self.outdated = True  # Edits can go on meanwhile.

    def rebuild(self) -> None:
        with collector_paused():
            finish(self.rebuilding())

    def rebuilding(self) -> Steps[None]:
        """Rebuild the state if `needs_rebuild`. The old state stays in use until the last step."""
        while self.needs_rebuild:
            rescan = self.needs_replay
            log = self._new_log() if rescan else self.log
            checkout = self._building = Checkout(log, self.rules)
            if rescan:
                yield from self._rescanning(log)
            yield from checkout.replaying()
            if self.needs_replay and not rescan:
                continue
            if log.damaged and rescan:
                advance(self.once_held, self.vector)
            log.raise_floors(checkout.floors)
            checkout.follow_on(self.checkout)
            self.log, self.checkout, self._ceilings = log, checkout, {}
            if not self.whole:
                self._author = None  # Its next frame could follow one that is lost.
            self.needs_replay = self.outdated = False
            self.replays += 1
            self.unsaved_work += self.replay_work

    def save_snapshot(self) -> None:
        finish(self.saving_snapshot())

    def saving_snapshot(self) -> Steps[None]:
        """It saves the moment of its first step. Stop if `generation` changes."""
        if not self.needs_rebuild:
            log, once_held = deepcopy([self.log.dump(), self.once_held])
            work, is_partial = self.unsaved_work, bool(self.checkout.unknown)
            checkout = yield from self.checkout.dumping()
            parts = [SNAPSHOT_LAYOUT, log, checkout, once_held]
            self._private.write("snapshot", [*parts, "partial"] if is_partial else parts)
            self.unsaved_work, self.snapshot_fault = max(0, self.unsaved_work - work), None

    @property
    def reclaimable_bytes(self) -> int:
        sizes = self.log.segments.sizes
        readable = sum(size for segment, size in sizes.items() if segment not in self.log.damaged)
        return readable - self.log.record_bytes

    def reclaim(self, *, forget_damage: bool = False) -> None:
        finish(self.reclaiming(forget_damage=forget_damage))

    def reclaiming(self, *, forget_damage: bool = False) -> Steps[None]:
        """Free the space of dropped frames. With `forget_damage`, unreadable bytes go too."""

        def save() -> None:
            if self.rules.windowed:
                self._private.write("floors", self.floors)
            if forget_damage:
                self.once_held = {}
            self.save_snapshot()

        if not self.needs_rebuild:
            self._reclaims += 1
            yield from retire_segments(self.log, save, not self.rules.windowed, forget_damage)

    def _stamp(self) -> tuple[int, int]:
        """The clock and the wall time for a commit."""
        wall_ms = max(0, int(self._wall() * 1000))
        return HybridClock(self.checkout.latest_clock).tick(wall_ms), wall_ms

    def _new_log(self) -> Log:
        return Log(self._log_disk, self.codec, self._note_damage, self._on_progress)

    def _opening_snapshot(self) -> Steps[bool]:
        try:
            snapshot = self._private.read("snapshot")
            if snapshot is None or snapshot[0] != SNAPSHOT_LAYOUT:
                return False
            _, log, checkout, self.once_held, *is_partial = snapshot
            if not self.log.load(log):
                advance(self.once_held, checkout[0])
                return False
            if is_partial:  # It lacks ops that this release may understand.
                return False
            self.checkout.load(checkout)
            tail: list[Entry] = []
            yield from self.log.scanning(tail, self._cut_tag)
            self.unsaved_work = _work_of(tail)
            self.outdated = yield from self.checkout.taking(sorted(tail) if self.rules.causal else tail)
            return True
        except (DamagedError, OSError, *MISSHAPEN) as error:
            self.snapshot_fault = f"the snapshot was dropped and rebuilt from the log: {error}"
            return False

    def _rescanning(self, log: Log) -> Steps[None]:
        log.damaged, log.ceilings = self.log.damaged, self._ceilings
        if self.rules.windowed:
            log.index.raise_floors(self.floors)
            with contextlib.suppress(DamagedError):
                log.index.raise_floors(self._private.read("floors") or {})
        yield from log.scanning(own_tag=self._cut_tag, taken=self.log.index)
        log.note_losses(self.log.index)

    def _store(
        self, raws: list[bytes], frames: list[Frame], on_durable: _OnDurable = lambda raws: None
    ) -> None:
        positions = self.log.append(raws, int(self._wall()))
        try:
            on_durable(raws)
            entries = self.log.note_appended(raws, frames, positions)
            self.unsaved_work += _work_of(entries)
            self.outdated |= finish(self.checkout.taking(entries, frames))
        except DamagedError:
            self.needs_replay = True
            self.rebuild()
        except BaseException:
            self._note_damage()
            raise

    def _note_damage(self) -> None:
        self.needs_replay = True
        self._on_damage()


def _work_of(entries: list[Entry]) -> int:
    return sum(_FRAME_WORK + entry.length // _OP_BYTES for entry in entries)
