"""One simulated machine, with its state directory, folder and clock."""

from ramet.crdt.vector import covers
from tests.later_release import TRIAL, NotesOfRelease
from tests.rig import Device
from tests.sim.disk import Crash
from tests.sim.mount import Mount, Traits


class _Clock:
    def __init__(self, world):
        self._world = world
        self.offset = 1_800_000_000.0

    def wall(self):
        return self.offset + self._world.now

    def monotonic(self):
        return self._world.now


class Host(Device):
    """A machine. Its `space` is None while the daemon is down."""

    def __init__(self, world, name, disk=None, folder=None, identity=None, traits=None):
        super().__init__(name, disk, _Clock(world), make_kind=self._notes, identity=identity)
        self.world = world
        self.newest_rules = TRIAL - 1
        self.folder = folder or Mount(traits or Traits())
        self.durable = {}
        """The frames that the engine has said are on its disk."""
        self.ever_held = {}
        self.fuse = None
        """Storage calls left until a crash."""
        self.race = None
        """Calls to the folder that are left until something is done to it, and what that is."""
        self.polled = None
        self.wakes_at = 0.0
        """Until then it has nothing to do, unless a message or a hint comes."""
        self.attach()

    def attach(self):
        self.disk.machine.on_call, self.folder.hook = self._on_call, self._on_folder_call
        self.folder.clock = self.clock.wall

    def _on_folder_call(self, call, path):
        self._on_call(call, path)
        if self.race:
            left, action = self.race
            self.race = (left - 1, action) if left else None
            if not left:
                self.world.note("before the daemon's", call, path)
                action()

    def _on_call(self, call, name):
        if self.disk.machine.dead:
            raise Crash
        self.world.storage_calls += 1
        if self.world.storage_calls == self.world.crash_at:
            self.fuse = 0
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                self.disk.machine.dead = True
                raise Crash

    def _notes(self, space):
        kind = NotesOfRelease(space, self.newest_rules)
        kind.open_folder = lambda path: self.folder
        return kind

    def start(self):
        super().start()
        self.engine.reads.watcher, self.polled = self.folder.watch(), None
        if not self.disk.machine.has_rotted:
            assert covers(self.space.replica.vector, self.durable), f"{self.name} lost acknowledged frames"
        return self

    @property
    def engine(self):
        return self.space.kind.engine

    def set_full(self, full):
        self.disk.machine.full = self.folder.full = full

    def deadline(self):
        return min(self.space.deadline(), self.engine.deadline())

    def acts_on_less_than_it_knew(self):
        """Damage or a restore took frames, and it has stopped waiting for them."""
        vector = self.space.replica.vector
        if covers(vector, self.ever_held) and not self.space.replica.log.damaged:
            self.ever_held = dict(vector)
            return False
        return not self.engine.guard.cautious

    def is_at_rest(self):
        if self.space is None or self.space.joining or self.folder.hints or self.engine.scanner.writing:
            return False
        engine = self.engine
        return not (engine.busy() or engine.fault or engine.held_changes.need_confirmation)

    def has_recorded_all(self):
        """What `ramet wait --local` waits for."""
        return self.is_at_rest() and not (self.engine.ledger.unsettled or self.engine.problems.unread())
