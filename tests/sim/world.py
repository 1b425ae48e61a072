"""Real notes spaces on a fake clock, network and disk. All chance comes from one seed."""

import contextlib
import functools
import gc
import hashlib
import heapq
import itertools
import os
import random
from collections import deque
from unittest import mock

from ramet.daemon.engine.upkeep.upkeep import Upkeep
from ramet.protocol.wire import ProtocolError
from ramet.storage.errors import DamagedError
from tests.later_release import trial_rules
from tests.rig import fetch_blobs
from tests.sim.disk import Crash
from tests.sim.host import Host
from tests.sim.signatures import cheap_signatures

SETTINGS = {"path": "/notes"}
_POWER_CUTS = 0.6  # The share of crashes in which unsynced writes are forgotten.


@contextlib.contextmanager
def seeded_world(seed):
    pace = random.Random(f"pace {seed}")
    world = World(random.Random(seed), pace)
    with (
        mock.patch.object(os, "urandom", random.Random(f"keys {seed}").randbytes),
        # So that small histories too are worked on in many pieces, with edits and frames in between.
        mock.patch.object(Upkeep, "steps_per_tick", pace.choice([1, 3, 20, 1000])),
        mock.patch("ramet.storage.replica.topics._BATCH_WEIGHT", pace.choice([1, 5000, 1 << 20])),
        mock.patch("ramet.storage.replica.checkout._STEP_BYTES", pace.choice([1, 1 << 20])),
        mock.patch("ramet.storage.log.frame.TARGET_BODY_SIZE", pace.choice([100, 32 << 10, 32 << 10])),
        mock.patch(
            "ramet.storage.log.segments.SEGMENT_SIZE", segment_size := pace.choice([600, 4 << 20, 4 << 20])
        ),
        mock.patch("ramet.storage.log.staging.SEGMENT_SIZE", segment_size),
        mock.patch("ramet.daemon.notes.record.basis.finder.is_from_git", world.is_from_git),
        trial_rules(),
        cheap_signatures(),
        _without_collecting(),
    ):
        yield world


@contextlib.contextmanager
def _without_collecting():
    """A run's objects live until it ends, so only then is there any use in looking for garbage."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Wire:
    """Like TCP, it delays and keeps order, and loses messages only by breaking while they are in flight."""

    def __init__(self, a, b):
        self.ends = a, b
        self.queues = {a: deque(), b: deque()}  # towards each


class World:
    def __init__(self, rng, pace):
        self.rng = rng
        self.pace = pace
        """Chance for how upkeep cuts its work, and for when it must replay."""
        self.now = 0.0
        self.hosts = []
        self.wires = []
        self.delay = 0.001
        self.hurries = False
        """Whether frames leave in the middle of their commit, as over real links."""
        self.on_down = lambda host, is_clean, power_cut: None
        self.on_step = lambda host: None
        self.on_send = lambda message: None
        self.storage_calls = 0
        self.crash_at = None
        self.story = []
        """All that happened, with the time of each thing."""
        self._timers = []
        self._order = itertools.count()
        self._stepping = None
        self._fetching = set()
        """The hosts that asked for a blob. No message here tells them when a peer has it."""

    def note(self, *facts):
        self.story.append((self.now, *facts))

    @property
    def trace(self):
        return hashlib.sha256(repr(self.story).encode()).hexdigest()

    def after(self, seconds, action):
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), action))

    def is_from_git(self, file, found):
        return (found.mtime_ns, found.size) in self._stepping.folder.git_index

    def running(self):
        return [host for host in self.hosts if host.space is not None]

    def add_host(self, name, inviter=None, traits=None):
        host = Host(self, name, traits=traits)
        self.hosts.append(host.join(inviter, SETTINGS) if inviter else host.found("notes", SETTINGS))
        return host

    def connect(self, a, b):
        if (
            a is b
            or a.space is None
            or b.space is None
            or any({a, b} == set(w.ends) for w in a.peers.values())
        ):
            return
        for one, other in ((a, b), (b, a)):  # as the handshake does
            if not one.space.trust.is_member(other.identity.public_key):
                with self.surviving(one):
                    one.space.receive_statements(other.space.trust.credentials())
                if one.space is None or not one.space.trust.is_member(other.identity.public_key):
                    return
        self.wires.append(wire := Wire(a, b))
        for one, other in ((a, b), (b, a)):
            one.peers[other.id] = wire
            one.space.links.up(other.id)
            if self.hurries:
                one.space.links.senders[other.id] = functools.partial(self._post, one, other.id)

    def cut(self, wire):
        self.wires.remove(wire)
        for one, other in (wire.ends, wire.ends[::-1]):
            del one.peers[other.id]
            one.space.links.down(other.id)
            one.wakes_at = 0.0

    def stop(self, host):
        with self.surviving(host):
            self._stepping, is_clean = host, not host.disk.machine.full
            host.space.close()
        if host.space is not None:
            self.kill(host, power_cut=False, is_clean=is_clean)

    def kill(self, host, power_cut, is_clean=False):
        self.note("stopped" if is_clean else "lost power" if power_cut else "killed", host.name)
        for wire in list(host.peers.values()):
            self.cut(wire)
        host.space = host.fuse = None
        host.folder.unwatch()
        host.disk.machine.dead = False
        if power_cut:
            host.disk.lose_power(self.rng)
            host.folder.crash(self.rng)
        self.on_down(host, is_clean, power_cut)

    def start(self, host):
        if host.space is None:
            with self.surviving(host):
                host.start()

    @contextlib.contextmanager
    def surviving(self, host):
        """What the daemon's tasks outlive, and the crash that they do not."""
        try:
            yield
        except Crash:
            self.kill(host, power_cut=self.rng.random() < _POWER_CUTS)
        except OSError:
            if not host.disk.machine.full:
                raise
            for wire in list(host.peers.values()):
                self.cut(wire)
        except DamagedError:
            assert host.space.replica.needs_replay
        if host.space is not None:
            if host.disk.machine.dead:  # A job or a `finally` swallowed the crash.
                self.kill(host, power_cut=self.rng.random() < _POWER_CUTS)
            else:
                host.durable = dict(host.space.replica.vector)

    def run(self, seconds, steps=None):
        """Let time pass, or stop early after so many rounds. Returns whether anything was sent or written."""
        end, before = self.now + seconds, self._activity()
        for host in self.hosts:
            host.wakes_at = 0.0
        for _ in range(20_000) if steps is None else range(steps):
            while self._timers and self._timers[0][0] <= self.now:
                heapq.heappop(self._timers)[2]()
            running = self.running()
            if any([self._turn(host) for host in running if self._due(host) <= self.now]):  # noqa: C419
                self.now += 0.0005
                continue
            timer = self._timers[0][0] if self._timers else end
            self.now = max(self.now, min(end, timer, *map(self._due, running)))
            if self.now >= end:
                break
        else:
            assert steps is not None, "the devices never fall quiet"
        return self._activity() != before

    def _activity(self):
        return len(self.story), [host.disk.machine.writes for host in self.hosts]

    def _due(self, host):
        due = 0.0 if host.folder.hints else host.wakes_at
        for wire in host.peers.values():
            if (queue := wire.queues[host]) and queue[0][0] < due:
                due = queue[0][0]
        return due

    def _turn(self, host):
        self._stepping, host.wakes_at = host, 0.0
        with self.surviving(host):
            is_active = self._deliver(host) | self._work(host) | self._send(host)
            if not host.engine.jobs.waiting and host.polled == host.space.gossiped.count:
                host.wakes_at = host.deadline()
            while is_active and self._fetching:
                self._fetching.pop().wakes_at = 0.0
            return is_active
        return True

    def _deliver(self, host):
        delivered = False
        for peer, wire in list(host.peers.items()):
            if wire.queues[host] and wire.queues[host][0][0] <= self.now:
                delivered = True
                try:
                    host.space.links.on_message(peer, wire.queues[host].popleft()[1])
                except ProtocolError:
                    if not host.space.replica.needs_replay:
                        raise
                    self.cut(wire)
        return delivered

    def _work(self, host):
        space, engine = host.space, host.engine
        while host.folder.hints:
            engine.hint(*host.folder.hints.popleft())
        due = bool(engine.jobs.waiting)
        if due and self.rng.random() < 0.7:
            engine.run_jobs()
        elif engine.deadline() <= self.now:
            due = True
            engine.step()
            self.on_step(host)
        if host.polled != space.gossiped.count or space.deadline() <= self.now:
            space.tick()
        if space.downloads.unsynced or any(True for _ in space.downloads.wanted()):
            peers = [end for wire in host.peers.values() for end in wire.ends if end is not host]
            with _unarmed(peers):
                due |= fetch_blobs(space, [peer.space for peer in peers])
            self._fetching.add(host)
        return due

    def _send(self, host):
        if host.polled == host.space.gossiped.count:
            return False
        host.polled = host.space.gossiped.count
        for peer in host.peers:
            self._post(host, peer, host.space.links.poll)
        return True

    def _post(self, host, peer, poll):
        wire = host.peers[peer]
        queue = wire.queues[wire.ends[wire.ends[0] is host]]
        while messages := poll(peer):
            arrival = max(self.now + self.rng.expovariate(1 / self.delay), queue[-1][0] if queue else 0)
            for message in messages:
                self.note("send", host.name, len(message))
                self.on_send(message)
                queue.append((arrival, message))


@contextlib.contextmanager
def _unarmed(hosts):
    """A peer that serves a blob does so on another's turn, where its own crash could not be told apart."""
    for host in hosts:
        host.disk.machine.on_call, host.folder.hook = (lambda call, name: None), None
    try:
        yield
    finally:
        for host in hosts:
            host.attach()
