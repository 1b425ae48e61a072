"""One seeded run: a few devices, their people and programs, and faults at rates that the seed draws."""

import functools
import itertools
import os

from ramet.crdt.format.notes.entry import key_of
from ramet.crdt.format.notes.ops import Save, parse
from ramet.daemon.notes.content.reader import content_hash
from ramet.storage.replica.audit import Audit
from ramet.storage.steps import finish
from tests.later_release import TRIAL
from tests.rig import DAY
from tests.sim.checks import check_folders, check_logs, check_words, review, words_of_item
from tests.sim.desk import Desk
from tests.sim.mount import Traits, draw_traits
from tests.sim.words import Words, words_in, words_of
from tests.sim.world import Host, seeded_world

HABITS = ["tinker", "chmod", "buffer", "index", "keep_open", "git", "race", "odd_mounts"]
ACCIDENTS = ["partition", "stop", "crash", "fill_disk", "jump_clock", "restore", "clone", "damage"]
FAULTS = [*HABITS, *ACCIDENTS, "compact", "repair", "upgrade", "purge"]
_WITHOUT_A_DAEMON = {"write", "start", *HABITS}
_WEIGHTS = {"buffer": 2, "restore": 1.5, "odd_mounts": 0}
_LENGTHS = [4, 5, 6, 7, 8, 9, 10, 12, 16, 32]


def simulate(seed, faults=FAULTS, crash_at=None, skip=()):
    """Raises AssertionError if the devices fail their promises.

    `crash_at` numbers a storage call, and `skip` the events to leave out.
    """
    with seeded_world(seed) as world:
        scenario = Scenario(world, faults)
        world.crash_at = crash_at
        try:
            scenario.play(skip)
            scenario.storage_calls, world.crash_at = world.storage_calls, None
            scenario.heal()
            if "damage" in scenario.happened:
                for host in world.hosts:
                    scenario.audit(host)
                scenario.heal()
            scenario.check()
        except Exception as error:
            error.scenario = scenario
            raise
        return scenario


class Scenario:
    def __init__(self, world, faults):
        self.world, self.rng = world, (rng := world.rng)
        self.words = Words(world.note)
        self.desks = {}
        self.happened = set()
        self._backups = {}
        self._once_listed = {}
        self._looked_at = {}
        self._is_racing = False
        # A few faults, each of them often, get deeper than many that hide each other.
        chosen = rng.sample(faults, min(len(faults), rng.choice([2, 3, 4, 6, 10])))
        rates = {fault: rng.choice([0.5, 1, 2, 4]) * _WEIGHTS.get(fault, 1) for fault in chosen}
        rates |= {
            "write": 10,
            "buffer": rates.get("buffer", 1),
            "journal": 0.7,
            "wait": 1.5,
            "connect": 1.5,
            "start": 1.5,
        }
        # Each event has chance of its own, so that a run can be shrunk by leaving some out.
        names = rng.choices(list(rates), list(rates.values()), k=rng.choice(_LENGTHS))
        self.events = [(name, rng.getrandbits(32)) for name in ["write", *names]]
        self._replay_rate = world.pace.choice([0, 0, 0.1]) * ("compact" in faults)
        world.delay = rng.choice([0.001, 0.05, 1.0])
        world.on_down, world.on_step = self._went_down, self._stepped
        for name in "abc"[: rng.choice([2, 2, 3])]:
            traits = draw_traits(rng) if "odd_mounts" in faults else Traits()
            self.happened |= {"odd_mounts"} if traits != Traits() else set()
            host = world.add_host(name, world.hosts[0] if world.hosts else None, traits)
            self.desks[host] = Desk(world, host, self.words)
            world.connect(world.hosts[0], host)
        self._run(rng.choice([0.01, 10, 10]))
        world.storage_calls = 0

    def play(self, skip):
        world, rng = self.world, self.rng
        for number, (name, seed) in enumerate(self.events):
            if number in skip:
                continue
            rng.seed(seed)
            host, seconds = rng.choice(world.hosts), rng.choice([0.01, 0.2, 4, 4, 12])
            steps = rng.choice([1, 3, 10, 100, 100])
            if host.space is not None or name in _WITHOUT_A_DAEMON:
                world.note("event", name, host.name)
                getattr(self, name)(host)
                self.happened.add(name)
            if host.space is not None and rng.random() < self._replay_rate:
                self.replay(host)
            self._run(seconds, steps)

    def _run(self, seconds, steps=None):
        was_active = self.world.run(seconds, steps)
        for host, desk in self.desks.items():
            if host.is_at_rest():
                desk.witness.rested()
        return was_active

    def _went_down(self, host, is_clean, power_cut):
        self.desks[host].witness.went_down(is_clean)
        if power_cut:
            self.desks[host].lose_power()
            self.words.forgive_unacknowledged(host)

    def _stepped(self, host):
        """Programs notice what the daemon wrote, and people what it lists."""
        files, space, desk = host.folder.files(), host.space, self.desks[host]
        if host.acts_on_less_than_it_knew():
            self.words.may_return("in a folder whose log has lost frames", words_in(files))
        host.has_heard_of_a_purge |= bool(space.kind.state.purges.topics)
        seen = self._looked_at.get(host, ({}, None))
        if seen == (files, space.changed.count) or space.kind.state.unsettled or space.replica.needs_replay:
            return
        self._looked_at[host] = files, space.changed.count
        if files != seen[0]:
            changes = {path: data for path, data in files.items() if seen[0].get(path, 0) != data}
            self.world.note(
                host.name,
                "has",
                changes,
                *(["and not", *gone] if (gone := sorted(seen[0].keys() - files.keys())) else []),
            )
            desk.notice()
        for item in review(space.kind.state):
            shown, lost = words_of_item(item, files)
            desk.witness.listed |= shown.keys()
            topic = key_of(space.kind.state.entry(item.path).version)
            self._once_listed |= dict.fromkeys(lost, (item.kind, topic))

    # What people and programs do.

    def write(self, host):
        (desk := self.desks[host]).do(desk.person.act)

    def tinker(self, host):
        for _ in range(self.rng.randint(1, 3)):
            (desk := self.desks[host]).do(desk.person.tinker)

    def buffer(self, host):
        """Open a note in the editor, or type and save in it, or both."""
        desk = self.desks[host]
        if desk.editor.path is None or self.rng.random() < 0.2:
            desk.do(desk.editor.open)
            self._edit_elsewhere(host, desk.editor.path)
        if self.rng.random() < 0.8:
            desk.do(desk.editor.type_and_save)

    def _edit_elsewhere(self, host, path):
        """Left to chance alone, few changes would arrive in the very file that a program has open."""
        for _ in range(self.rng.choice([0, 1, 1, 2]) if path else 0):
            desk = self.desks[self.rng.choice([each for each in self.world.hosts if each is not host])]
            desk.do(desk.person.edit, path)
            if not self._is_racing:
                self._run(self.rng.choice([0.2, 4, 12]), steps=100)

    def index(self, host):
        self.desks[host].indexer.read_all()

    def keep_open(self, host):
        (desk := self.desks[host]).do(desk.appender.write)
        if self.rng.random() < 0.5:
            self._edit_elsewhere(host, desk.appender.path)
            desk.do(desk.appender.write)

    def git(self, host):
        (desk := self.desks[host]).do(desk.git.run)

    def race(self, host):
        """A deed falls between two of the daemon's calls."""
        deed = self.rng.choice([self.write, self.write, self.buffer, self.keep_open])

        def cut_in():
            self._is_racing = True
            deed(host)
            self._is_racing = False

        host.race = self.rng.randrange(25), cut_in

    def chmod(self, host):
        files = host.folder.files() | {b"": None}
        for path in self.rng.choices(list(files), k=3):
            mode = self.rng.choice([0o700, 0o700, 0o750, 0o755])
            host.folder.chmod(path, mode if files[path] is None else mode & 0o666)

    def journal(self, host):
        """Every device opens the same new page, at about the same time."""
        path = b"day %d.md" % len(self.words.typed)
        for each in self.rng.sample(self.world.hosts, len(self.world.hosts)):
            (desk := self.desks[each]).do(desk.person.start_journal, path)
            self.world.run(0.001, steps=3)

    # What happens to devices.

    def wait(self, host):
        host.engine.hurry(rescan=True)
        self.world.run(4, steps=100)
        if host.space is not None:
            host.engine.marker.hurry()
            self.world.run(0.01, steps=20)
        if host.space is not None and host.has_recorded_all() and not host.disk.machine.has_rotted:
            self.words.acknowledge(host)

    def connect(self, host):
        self.world.connect(host, self.rng.choice(self.world.hosts))

    def start(self, host):
        for each in self.world.hosts:
            each.set_full(False)
            self.world.start(each)

    def partition(self, host):
        for wire in list(host.peers.values()):
            self.world.cut(wire)

    def stop(self, host):
        self.world.stop(host)

    def upgrade(self, host):
        """To a release that writes pages under rules which the others do not know yet."""
        if host.space is not None:
            self.world.stop(host)
        host.newest_rules = TRIAL
        self.world.start(host)

    def crash(self, host):
        host.fuse = self.rng.randrange(40)

    def fill_disk(self, host):
        host.set_full(True)

    def jump_clock(self, host):
        host.clock.offset += self.rng.choice([-26 * 365, -1, 1, 365]) * DAY

    def compact(self, host):
        """People may save while it is under way."""
        if not host.space.joining:
            upkeep = host.space.upkeep
            upkeep.order(functools.partial(upkeep.compacting, self.rng.choice([0, 1, 5])))
            for _ in range(self.rng.randrange(3)):
                self.world.run(0.01, steps=self.rng.randint(1, 6))
                self.rng.choice([self.write, self.buffer])(self.rng.choice([host, *self.world.hosts]))

    def purge(self, host):
        """Of any one file. The words that it has or had, on any device, are no longer owed."""
        state = host.space.kind.state
        topics = [topic for topic, views in state.views.items() if views]
        if not topics or not host.space.knows_all_history or host.space.replica.needs_rebuild:
            return
        topic = self.rng.choice(topics)
        with self.world.surviving(host):
            ops = state.read_topic(topic)
            purged = words_of(repr([op.body for op in ops]).encode()) | words_of(self._stored_bytes(ops))
            self.words.may_be_lost("purged", purged)
            self._forgive_words_in_no_folder()
            with host.space.kind.drafting() as draft:
                draft.purge([topic], [op.dot for op in ops])

    def _forgive_words_in_no_folder(self):
        held = set().union(*(words_in(each.folder.files()) for each in self.world.hosts))
        self.words.may_be_lost("in no folder when the history was cut", self.words.owed - held)

    def _stored_bytes(self, ops):
        hashes = {save.hash for op in ops if isinstance(save := parse(op), Save)}
        files = (data for host in self.world.hosts for data in host.folder.files().values())
        return b" ".join(data for data in files if data and content_hash(data) in hashes)

    def _save_kept_files_anew(self, host):
        """Those with changes that a purge did not know of."""
        engine = host.engine
        paths = [record.path for record in engine.ledger.records() if engine.log.is_purged(record)]
        if engine.displaced.failures:
            paths += (b".ramet/" + name for name in host.folder.names(b".ramet") if name.startswith(b"old "))
        kept = {path: data for path in paths if (data := host.folder.peek(path)) is not None}
        for path in kept:
            host.folder.delete(path)
        self.words.may_return("saved anew after a purge", words_in(kept))
        self.world.run(5 * bool(kept))
        for path, data in kept.items():
            host.folder.save(b"kept %d%b" % (self.rng.getrandbits(32), os.path.splitext(path)[1]), data)

    def replay(self, host):
        """As after a read that failed only once."""
        host.space.replica.needs_replay = True

    def damage(self, host):
        log = host.disk.sub("log")
        if names := [name for name in log.names() if name.endswith(".seg") and log.size(name)]:
            log.flip(name := self.rng.choice(names), self.rng.randrange(log.size(name)))
            self._forgive_words_in_no_folder()
            self.words.may_return("a damaged log may forget deletions", self.words.deleted)
            self._rely_on_folders()

    def audit(self, host):
        """The first half of `ramet doctor --repair`."""
        space = host.space
        with self.world.surviving(host):
            space.rebuild()
            replica, audit = space.replica, Audit(space.disk.sub("log"), space.trust, space.replica.rules)
            finish(audit.running(replica.log.index.copy(), dict(replica.vector)))
            if audit.damaged or replica.log.damaged:
                replica.request_rebuild(audit.damaged)
                space.settled()

    def repair(self, host):
        self.audit(host)
        self.world.run(self.rng.choice([0.1, 5, 30]), steps=3000)
        if host.space is not None:
            with self.world.surviving(host):
                host.space.give_up_on_lost_frames()

    def restore(self, host):
        """Take a backup the first time. Put back its state, its folder or both the next."""
        if host not in self._backups:
            self._backups[host] = self._image_of(host)
            return
        (disk, folder), desk = self._backups.pop(host), self.desks[host]
        what = self.rng.choice(["state", "folder", "both", "files", "files"])
        self.world.note("restores", what, folder.files())
        self.happened.add(f"restore {what}")
        desk.editor.finish_saving()
        desk.appender.close()
        if what != "files" or self.rng.random() < 0.5:
            self.world.kill(host, power_cut=False)
        desk.witness.went_down(is_clean=False)
        if what in ("state", "both"):
            # What this state alone held is gone with it, unless the folder that stays still shows it.
            kept = words_in((folder if what == "both" else host.folder).files())
            others = [words_in(other.folder.files()) for other in self.world.hosts if other is not host]
            self.words.may_be_lost("only in a state that was restored", self.words.owed - kept.union(*others))
            self.words.may_return("a restored state may forget deletions", self.words.deleted)
            host.disk, host.durable = disk, {}
        if what != "state":
            self.words.forgive_unacknowledged(host)
        if what == "files":
            desk.do(host.folder.put_back, folder, self.rng.random() < 0.5)
        elif what != "state":
            host.folder = folder
            desk.lose_power()
        if "purge" in self.happened:  # What a purge never saw is kept by the folder that has it.
            self._forgive_words_in_no_folder()
        self._rely_on_folders()
        host.attach()

    def _rely_on_folders(self):
        for each in self.world.hosts:
            self.words.rely_on(each, words_in(each.folder.files()))

    def clone(self, host):
        if len(self.world.hosts) < 4:
            clone = Host(self.world, host.name + "2", *self._image_of(host), host.identity)
            self.world.hosts.append(clone)
            clone.ever_held = dict(host.ever_held)
            self.desks[clone], clone.newest_rules = Desk(self.world, clone, self.words), host.newest_rules
            self.desks[clone].witness.listed |= self.desks[host].witness.listed

    def _image_of(self, host):
        desk = self.desks[host]
        desk.editor.finish_saving()
        desk.witness.backed_up()
        return host.disk.copy(), host.folder.image()

    # The end.

    def heal(self):
        """End the faults, and join the devices in a chain."""
        world = self.world
        world.delay = 0.01
        for host in world.hosts:
            host.fuse = host.race = None
            self.desks[host].editor.finish_saving()
            self.desks[host].appender.close()
        self.start(None)
        for host in world.hosts if "fill_disk" in self.happened else ():
            host.engine.writer.retry()  # It would do so by itself within a minute.
        for host in world.hosts:
            if "upgrade" in self.happened and host.newest_rules != TRIAL:
                self.upgrade(host)
        for _ in range(12):
            # Everyone has met the founder, whose key the clones of it share.
            for pair in [*itertools.pairwise(world.hosts), (world.hosts[0], world.hosts[-1])]:
                world.connect(*pair)
            for host in world.hosts:
                if host.engine.held_changes.need_confirmation and "restore" in self.happened:
                    host.engine.mass_change.revert(b"")  # A backup lacks much that nobody meant to delete.
                elif host.engine.held_changes.need_confirmation:
                    host.engine.confirm()
            if "purge" in self.happened:
                world.run(45)  # A device may wait so long for another's base.
                for host in world.hosts:
                    self._save_kept_files_anew(host)
            for host in world.hosts:
                host.engine.poke()
            if not world.run(12) and not any(map(self._awaits_a_replaced_file, world.hosts)):
                return
        raise AssertionError("the devices keep writing or sending")

    def _awaits_a_replaced_file(self, host):
        displaced = host.engine.displaced
        return displaced.failures or ("purge" in self.happened and len(displaced))

    def check(self):
        hosts = self.world.hosts
        check_logs(hosts)
        check_folders(hosts, may_lack_attachments=bool(self.happened & {"restore", "damage"}))
        check_words(hosts, self.words, set(self._rightly_off_the_list()))

    def _rightly_off_the_list(self):
        """Lost words leave the list when their key is edited, their note is deleted, or history is cut."""
        is_cut = self.happened & {"compact", "purge", "restore", "damage"}
        state = self.world.hosts[0].space.kind.state
        for word, (kind, topic) in self._once_listed.items():
            if is_cut or kind != "dropped" or not any(state.page(v.version) for _, v in state.wanted(topic)):
                yield word
