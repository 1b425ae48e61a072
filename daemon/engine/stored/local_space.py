"""What this device stores of one space, and what follows from that alone."""

import hashlib
import logging
import math
from collections import deque
from collections.abc import Callable
from typing import Any

from ramet.crdt.errors import RametError
from ramet.daemon.control.text import quoted
from ramet.daemon.engine.clock import Clock
from ramet.daemon.engine.kind import Kind
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.stored.space_record import RECORD_FILES, SpaceRecord, readable_records
from ramet.daemon.engine.stored.trust import Trust
from ramet.protocol.gossip.summary import summarise
from ramet.storage.blobs.store import BlobStore
from ramet.storage.crypto.keys import Identity
from ramet.storage.files.disk import Disk
from ramet.storage.files.private import PrivateFiles
from ramet.storage.replica.checkout import Rules
from ramet.storage.replica.replica import Replica

logger = logging.getLogger(__name__)

_SYNC_PROBLEMS = "log", "downloads", "storing blobs", "syncing"
"""The keys of `problems` that mean that what peers send does not arrive."""


class LocalSpace:
    """Owns a space's directory: its record, members, blobs and replica, and the problems found with them.

    It knows no peer or remote. The engine's parts are given this much of a `Space`, which extends it.
    """

    kind: Kind[Any]
    replica: Replica
    old_versions_cap: float = math.inf
    """The bytes that old versions of large attachments may take here."""

    def __init__(
        self, disk: Disk, identity: Identity, clock: Clock, retention: float, on_change: Signal | None
    ) -> None:
        self.disk = disk
        self.identity = identity
        self.clock = clock
        self.retention = retention
        self.changed = Signal(on_change)
        """Ops, blobs, membership or `joining` changed."""
        self.gossiped = Signal(on_change)
        """Links may have something to send, or the sync status of this device or a peer changed."""
        self.problems: dict[str, str] = {}
        self.repairs: deque[str] = deque(maxlen=10)
        self.private = PrivateFiles(disk, identity)
        self.record = SpaceRecord.load(self.private)
        self.name, self.settings, self.joining = self.record.name, self.record.settings, self.record.newcomer
        self.compared = False
        """Whether, since the last replay, a peer or a remote has been seen to have no more history for us."""
        self.trust = Trust.open(disk, identity)
        self.id, self.kind_name = self.trust.space_id, self.trust.kind
        self.blobs = BlobStore(disk.sub("blobs"), identity)
        self._shown_digest = b""

    def _make_replica(self, kind: Kind[Any], on_progress: Callable[[], None]) -> None:
        """This comes last: a kind is made from the space, and the replica from the kind."""
        self.kind = kind
        rules = Rules(kind.new_state, kind.causal, kind.windowed)
        self.replica = Replica(
            self.disk,
            self.identity,
            self.trust,
            rules,
            self.clock.wall,
            self.gossiped.fire,
            on_progress,
            in_steps=True,
        )

    @property
    def removed(self) -> bool:
        return not self.trust.is_member(self.identity.public_key)

    @property
    def paused(self) -> bool:
        return bool(self.settings.get("paused"))

    def refuse_if_paused(self) -> None:
        if self.paused:
            raise RametError(f"{self.name} is paused on this device; run `ramet resume {quoted(self.name)}`")

    def upgrade_advice(self) -> str | None:
        """None unless the space holds something that only a later release understands."""
        if self.kind.is_known and not (self.replica.checkout.unknown or self.trust.roster.unknown_authors):
            return None
        authors = set(self.trust.unknown_authors())
        for writers in self.replica.checkout.unknown.values():
            authors.update(map(self.trust.name_of, writers))
        what = f"some changes from {', '.join(sorted(authors))}"
        if not self.kind.is_known:
            what = f"spaces of the kind {self.kind_name!r}"
        name = self.trust.name_of(self.identity.public_key)
        return f"{name} stores and passes on {what}, but is too old to apply them; upgrade ramet on {name}"

    def stuck_reason(self) -> str | None:
        """Why this device is not in sync though it has nothing left to do. Peers are told."""
        failure = next(filter(None, map(self.problems.get, _SYNC_PROBLEMS)), None)
        return self.upgrade_advice() or failure or self.trust.fork_advice() or self.kind.stuck_reason()

    @property
    def knows_all_history(self) -> bool:
        """False while ops may be missing or unknown, so that a blob which none names may still be in use."""
        replica = self.replica
        return replica.whole and not (self.joining or replica.log.damaged or self.upgrade_advice())

    def digest(self) -> bytes:
        if self.kind.windowed:
            return hashlib.sha256(summarise(self.replica.vector)).digest()
        return self.replica.state.digest()

    def shown_digest(self) -> bytes:
        """The digest for `status`. While the kind is busy it is the last one, as a new one may take long."""
        if not self._shown_digest or not (self.kind.busy() or self.replica.needs_replay):
            self._shown_digest = self.digest()
        return self._shown_digest

    def settled(self) -> None:
        """Wake whoever waits for the space to be idle, since some work has just ended."""
        self.gossiped.fire()

    def update_record(self, **changes: Any) -> None:
        record = self.record._replace(settings=self.settings, **changes)
        record.save(self.private)
        self.record = record

    def save_settings(self) -> None:
        self.update_record()

    def change_settings(self, **changes: Any) -> None:
        """They take effect only once they are durable."""
        self.record._replace(settings=self.settings | changes).save(self.private)
        self.settings.update(changes)

    def unsound_copies(self) -> list[str]:
        """The names of the damaged or incomplete files, among those that are kept twice."""
        readable = readable_records(self.private)
        return [name for name in RECORD_FILES if name not in readable] + self.trust.unsound_copies()

    def mend_copies(self) -> None:
        if unsound := self.unsound_copies():
            self.update_record()
            self.trust.rewrite()
            self.note_repair(
                f"the state file {unsound[0]!r} was damaged or incomplete, and was written again"
            )

    def note_repair(self, what: str) -> None:
        logger.warning("%s", what)
        self.repairs.append(what)
