"""Real spaces in one process, on a fake clock, linked by hand. No Trio, sockets or threads.

    a = Device("a").found()            # a space of the small kind below, on a FakeDisk
    b = Device("b").join(a)
    a.write(b"topic", "text")
    meet(a, b)                         # link them, run until nothing more happens, unlink
    link(a, b); settle(a, b)           # or stay linked

For a real kind: `Device("a", disk=RealDisk(path), step=f).found("notes", {"path": ...})`, where `f(device)`
does a piece of the kind's own work and returns whether there was any. `settle` also moves blobs.
"""

import hashlib
import os

import cbor2

from ramet.daemon.engine.space import Space
from ramet.daemon.engine.space_kind import SpaceKind
from ramet.daemon.engine.stored.founding import enter_space, found_space
from ramet.daemon.host.kinds import make_kind
from ramet.protocol.membership import card_of
from ramet.storage.blobs.content import check_chunk, check_manifest
from ramet.storage.crypto.keys import Identity
from ramet.storage.errors import DamagedError
from ramet.storage.steps import finish
from tests.sim.disk import FakeDisk

DAY = 86400


class FakeClock:
    def __init__(self, wall=1_800_000_000.0):
        self.offset = wall
        self.elapsed = 0.0

    def wall(self):
        return self.offset + self.elapsed

    def monotonic(self):
        return self.elapsed

    def advance(self, seconds):
        self.elapsed += seconds


class Latest:
    """The smallest state that folds: for each topic, the body with the highest dot."""

    def __init__(self):
        self.values = {}
        self.applied = []

    def understands(self, op):
        return op.rules == 1

    def apply(self, ops):
        self.applied += [op.body for op in ops]
        for op in ops:
            self.values[op.topic] = max(
                self.values.get(op.topic, [b""]), [op.dot, op.body], key=lambda v: v[0]
            )

    def digest(self):
        return hashlib.sha256(cbor2.dumps(sorted(self.values.items()))).digest()

    def dump(self):
        return cbor2.dumps(self.values)

    def load(self, data):
        self.values = cbor2.loads(data)

    def fold(self, topic, old, recent):
        return old[-1:]

    def describe(self, op):
        return "Set", {"value": op.body}


class CausalKind(SpaceKind):
    causal = True
    previewed = None

    def new_state(self, read_topic):
        return Latest()

    def preview(self, state):
        self.previewed = state

    async def serve(self, peers):
        raise NotImplementedError("a rig has no event loop")


class UnorderedKind(CausalKind):
    causal = False


class WindowedKind(UnorderedKind):
    windowed = True


TEST_KINDS = {"causal": CausalKind, "unordered": UnorderedKind, "windowed": WindowedKind}


class Device:
    def __init__(
        self, name, disk=None, clock=None, step=None, make_kind=None, identity=None, retention=90 * DAY
    ):
        self.name = name
        self.disk = disk or FakeDisk()
        self.clock = clock or FakeClock()
        self.identity = identity or Identity(os.urandom(32))
        self.step = step or (lambda device: False)
        self.make_kind = make_kind
        self.retention = retention
        self.space = None
        self.peers = {}
        self.sent = []

    def found(self, kind="causal", settings=None):
        found_space(self.disk, self.identity, self.name, "space", kind, settings or {})
        self.make_kind = self.make_kind or TEST_KINDS.get(kind)
        return self.start()

    def join(self, inviter, settings=None):
        inviter.space.trust.admit(card_of(self.identity, self.name))
        inviter.space.trust_changed()
        enter_space(self.disk, self.identity, inviter.space.trust.statements(), "space", settings or {})
        self.make_kind = self.make_kind or TEST_KINDS.get(inviter.space.kind_name)
        return self.start()

    def start(self):
        """Open the space from the disk. A running one is dropped as by `kill -9`."""
        for other in list(self.peers.values()):
            unlink(self, other)
        self.id = self.identity.public_key + os.urandom(8)
        self.space = Space(self.disk, self.identity, self.clock, self.retention, self.make_kind or make_kind)
        return self

    def restart(self):
        self.space.close()
        return self.start()

    def write(self, topic, body):
        with self.space.commit() as mint:
            return mint(topic, body)

    @property
    def values(self):
        return {topic: body for topic, (_, body) in self.space.replica.state.values.items()}


def compact(space, keep_seconds, dry_run=False):
    """All at once."""
    return finish(space.upkeep.compacting(keep_seconds, dry_run))


def replay(space):
    """Rebuild the index and the state from the segments alone."""
    space.replica.needs_replay = True
    space.rebuild()


def link(a, b):
    for one, other in ((a, b), (b, a)):
        one.peers[other.id] = other
        one.space.links.up(other.id)


def unlink(a, b):
    for one, other in ((a, b), (b, a)):
        one.peers.pop(other.id, None)
        if one.space is not None:
            one.space.links.down(other.id)


def meet(a, b):
    link(a, b)
    settle(a, b)
    unlink(a, b)


def settle(*devices, patience=12.0):
    """Run until nothing happens for `patience` seconds of fake time."""
    quiet = 0.0
    for _ in range(100_000):
        if any([run_once(device) for device in devices]):  # noqa: C419 (each must have its turn)
            quiet = 0.0
            continue
        if quiet >= patience:
            return
        pause = max(0.03, quiet)
        quiet += pause
        for clock in dict.fromkeys(device.clock for device in devices):
            clock.advance(pause)
    raise AssertionError("the devices never fall quiet")


def run_once(device):
    active = bool(device.step(device))
    device.space.tick()
    for other in list(device.peers.values()):
        if other.id not in device.space.linked() or device.id not in other.space.linked():
            unlink(device, other)  # One of them was removed.
            continue
        for message in device.space.links.poll(other.id):
            device.sent.append(message)
            other.space.links.on_message(device.id, message)
            active = True
    return fetch_blobs(device.space, [other.space for other in device.peers.values()]) or active


def fetch_blobs(space, others):
    downloads, moved = space.downloads, False
    wanted = list(downloads.wanted())
    for ref in wanted:
        moved |= any(_fetch_blob(space, other, ref) for other in others)
    if downloads.unsynced:
        space.blobs.sync()
        downloads.note_synced(downloads.arrivals.count)
    downloads.stalled = bool(wanted) and not moved
    return moved


def _fetch_blob(space, other, ref):
    source = other.kind.blob_source(ref)
    sink = source and space.downloads.start(ref)
    finished = False
    try:
        if sink:
            manifest = source.manifest()
            check_manifest(ref, manifest)
            for index in range(sink.resume(manifest), ref.chunk_count):
                chunk = source.chunk(index)
                check_chunk(ref, manifest, index, chunk)
                sink.write(chunk)
            sink.finish()
            finished = True
    except (OSError, DamagedError):
        pass
    finally:
        if source:
            source.close()
        if sink:
            sink.close()
            space.downloads.end(ref, finished)
    return finished
