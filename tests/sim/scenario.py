"""One seeded run: a few devices, their people and programs, and faults at rates that the seed draws."""

import itertools
from collections import defaultdict

from ramet.crdt.format.notes.entry import dots_of, is_recovered, key_of
from ramet.storage.steps import finish
from tests.later_release import TRIAL
from tests.sim import accidents, habits
from tests.sim.checks import check_folders, check_logs, check_words, review, words_of_item
from tests.sim.desk import Desk
from tests.sim.mount import Traits, draw_traits
from tests.sim.witness import LISTED
from tests.sim.words import Words, words_in, words_of, words_of_ops
from tests.sim.world import seeded_world

HABITS = ["tinker", "chmod", "buffer", "index", "keep_open", "git", "race", "odd_mounts"]
ACCIDENTS = ["partition", "stop", "crash", "fill_disk", "jump_clock", "restore", "clone", "damage"]
UPKEEP = ["compact", "repair", "upgrade", "purge"]
FAULTS = [*HABITS, *ACCIDENTS, *UPKEEP]
LONG_NOTES = "type_on"
"""A habit that runs only if it is asked for, as its runs are much longer. It is then in every one."""
_CUT_HISTORY = {"compact", "purge", "restore", "damage"}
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
                    accidents.audit(scenario, host)
                scenario.heal()
                if "purge" in scenario.happened and not all(host.space.replica.whole for host in world.hosts):
                    for host in world.hosts:  # A purge waits for frames that nobody has, until one gives up.
                        accidents.repair(scenario, host)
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
        self.backups = {}
        self._once_listed = {}
        self._unwritten = defaultdict(set)
        """By topic, the words of recovered copies that a folder did not have at once."""
        self._looked_at = {}
        self.is_racing = False
        self.edited_in_a_step = {}
        """By host, the words of files that changed in a step, before we could see what that step lists."""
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
        if LONG_NOTES in faults:
            rates[LONG_NOTES], world.hurries = 10, True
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
        self.let_pass(rng.choice([0.01, 10, 10]))
        world.storage_calls = 0

    def play(self, skip):
        world, rng = self.world, self.rng
        for number, (name, seed) in enumerate(self.events):
            if number in skip:
                continue
            rng.seed(seed)
            host, seconds = rng.choice(world.hosts), rng.choice([0.01, 0.2, 4, 4, 12])
            steps = rng.choice([1, 3, 10, 100, 100])
            is_habit = hasattr(habits, name)
            if host.space is not None or is_habit or name == "start":
                world.note("event", name, host.name)
                getattr(habits if is_habit else accidents, name)(self, host)
                self.happened.add(name)
            if host.space is not None and rng.random() < self._replay_rate:
                accidents.replay(self, host)
            self.let_pass(seconds, steps)

    def let_pass(self, seconds, steps=None):
        self.world.run(seconds, steps)
        for host, desk in self.desks.items():
            if host.is_at_rest():
                desk.witness.rested()

    def _went_down(self, host, is_clean, power_cut):
        self.desks[host].witness.went_down(is_clean)
        if power_cut:
            self.desks[host].lose_power()
            self.desks[host].witness.lost_power()
            self.words.may_return(
                "in an editor's backup that a power cut left", words_in(host.folder.backups())
            )
            self.words.forgive_unacknowledged(host)
            if "purge" in self.happened:  # What a purge never saw is kept only by the folder that has it.
                before, _ = self._looked_at.get(host, ({}, None))
                self.words.gone_from_folder |= words_in(before) - words_in(host.folder.files())

    def _stepped(self, host):
        """Programs notice what the daemon wrote, and people what it lists."""
        files, space, desk = host.folder.files(), host.space, self.desks[host]
        if host.acts_on_less_than_it_knew():
            self.words.may_return("in a folder whose log has lost frames", words_in(files))
        if space.joining and self.happened & {"damage", "restore"}:
            desk.witness.joins()
        if host.engine.doubts.restore_goes_on and self.happened & {"restore", "crash"}:
            desk.witness.took_for_a_restore()
        seen, edited = self._looked_at.get(host, ({}, None)), self.edited_in_a_step.pop(host, set())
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
            desk.witness.daemon_wrote(files)
            desk.notice()
        for view in space.kind.state.projection.flagged.values():
            if is_recovered(view.version):
                unwritten = words_of(space.kind.state.read(view.version)) - words_in(files)
                self._unwritten[key_of(view.version)] |= unwritten
        for item in review(space.kind.state):
            shown, lost = words_of_item(space.kind.state, item, files)
            desk.witness.listed.add(frozenset(shown))
            if not edited.isdisjoint(shown):
                self.words.may_return(LISTED, shown)
            if item.kind == "revived":  # An edit of the line takes it off the list, also one made apart.
                self.words.may_return("listed as revived", shown)
            if item.kind == "kept" and not shown:  # So a later edit of its file cannot be told by its words.
                self.words.may_return("a kept line had it in another wording", self._wordings_of(item, files))
            self._once_listed |= dict.fromkeys(lost, (item.kind, space.kind.state.entry(item.path).version))

    def _wordings_of(self, item, files):
        own = words_of(files.get(item.path))
        texts = (text for text in self.words.saved_texts if not own.isdisjoint(words_of(text)))
        starts = tuple(line.encode() for line in item.shown if line.strip("- "))
        lines = (line for text in texts for line in text.splitlines())
        return words_of(b" ".join(line for line in lines if line.startswith(starts)))

    def heal(self):
        """End the faults, and join the devices in a chain."""
        world = self.world
        world.delay = 0.01
        for host in world.hosts:
            host.fuse = host.race = None
            self.desks[host].editor.finish_saving()
            self.desks[host].appender.close()
        accidents.start(self, None)
        for host in world.hosts if "fill_disk" in self.happened else ():
            host.engine.writer.retry()  # It would do so by itself within a minute.
        for host in world.hosts:
            if "upgrade" in self.happened and host.newest_rules != TRIAL:
                accidents.upgrade(self, host)
        for _ in range(12):
            # Everyone has met the founder, whose key the clones of it share.
            for pair in [*itertools.pairwise(world.hosts), (world.hosts[0], world.hosts[-1])]:
                world.connect(*pair)
            for host in world.hosts:
                if host.engine.held_changes.need_confirmation and "restore" in self.happened:
                    host.engine.mass_change.revert(b"")  # A backup lacks much that nobody meant to delete.
                elif host.engine.held_changes.need_confirmation or host.engine.marker.is_missing:
                    finish(host.engine.confirming())
            if "purge" in self.happened:
                world.run(45)  # A device may wait so long for another's base.
                for host in world.hosts:
                    accidents.save_kept_files_anew(self, host)
            for host in world.hosts:
                host.engine.poke()
            if not world.run(12) and not any(map(self._is_waiting, world.hosts)):
                return
        raise AssertionError("the devices keep writing or sending")

    def _is_waiting(self, host):
        """For `ramet confirm`, or for a replaced file."""
        displaced = host.engine.displaced
        return (
            host.engine.marker.is_missing
            or displaced.failures
            or ("purge" in self.happened and len(displaced))
        )

    def check(self):
        hosts = self.world.hosts
        is_eventful = self.happened & {*ACCIDENTS, *UPKEEP}
        check_logs(hosts, replayed=hosts if is_eventful else [self.rng.choice(hosts)])
        check_folders(hosts, may_lack_attachments=bool(self.happened & {"restore", "damage"}))
        if self.happened & _CUT_HISTORY:
            self.words.excuse_cut_history(was_compacted=bool(self.happened & {"compact", "purge"}))
        if self.happened & {"purge", "damage"}:
            self.words.may_be_lost(
                "written to a replaced file, and purged or damaged", self.words.written_aside
            )
        state = hosts[0].space.kind.state
        if gone := self.words.gone_from_folder:
            logged = words_of_ops(op for topic in state.views for op in state.read_topic(topic))
            self.words.may_be_lost("gone from the folder, and an accident took the log's copy", gone - logged)
        for topic in state.purges.topics:
            self.words.may_be_lost("purged before its recovered copy was written", self._unwritten[topic])
        check_words(hosts, self.words, set(self._rightly_off_the_list()))

    def _rightly_off_the_list(self):
        """Lost words leave the list when their key is edited, their note is deleted, or history is cut."""
        is_cut = self.happened & _CUT_HISTORY
        state = self.world.hosts[0].space.kind.state
        for word, (kind, version) in self._once_listed.items():
            if is_cut or kind != "dropped" or not _lives(state, version):
                yield word


def _lives(state, version):
    """Whether that very note is still a page. Another that began under its name does not count."""
    log = state.logs.get(topic := key_of(version))
    return any(
        log.lineages(dots_of(view.version)) & log.lineages(dots_of(version))
        for _, view in state.wanted(topic)
        if not is_recovered(view.version) and state.page(view.version)
    )
