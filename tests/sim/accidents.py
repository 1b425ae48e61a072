"""The events of a run that befall a device. Each takes the `Scenario` and a host."""

import functools
import os

from ramet.crdt.format.notes.ops import Save, parse
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.notes.history import purge as purging
from ramet.storage.replica.audit import Audit
from ramet.storage.steps import finish
from tests.later_release import TRIAL
from tests.rig import DAY
from tests.sim.desk import Desk
from tests.sim.habits import buffer, write
from tests.sim.host import Host
from tests.sim.words import words_in, words_of, words_of_ops


def wait(run, host):
    host.engine.hurry(rescan=True)
    run.world.run(4, steps=100)
    if host.space is not None:
        host.engine.marker.hurry()
        run.world.run(0.01, steps=20)
    if host.space is not None and host.has_recorded_all() and not host.disk.machine.has_rotted:
        run.words.acknowledge(host)
        backups, files = host.folder.backups(), host.folder.files()
        synced = {path: data for path, data in files.items() if path not in backups}
        run.words.rely_on(host, words_in(backups) - words_in(synced))


def connect(run, host):
    run.world.connect(host, run.rng.choice(run.world.hosts))


def start(run, host):
    for each in run.world.hosts:
        each.set_full(False)
        run.world.start(each)


def partition(run, host):
    for wire in list(host.peers.values()):
        run.world.cut(wire)


def stop(run, host):
    run.world.stop(host)


def upgrade(run, host):
    """To a release that writes pages under rules which the others do not know yet."""
    if host.space is not None:
        run.world.stop(host)
    host.newest_rules = TRIAL
    run.world.start(host)


def crash(run, host):
    host.fuse = run.rng.randrange(40)


def fill_disk(run, host):
    host.set_full(True)


def jump_clock(run, host):
    host.clock.offset += run.rng.choice([-26 * 365, -1, 1, 365]) * DAY


def compact(run, host):
    """People may save while it is under way."""
    if not host.space.joining:
        upkeep = host.space.upkeep
        upkeep.order(functools.partial(upkeep.compacting, run.rng.choice([0, 1, 5])))
        for _ in range(run.rng.randrange(3)):
            run.world.run(0.01, steps=run.rng.randint(1, 6))
            run.rng.choice([write, buffer])(run, run.rng.choice([host, *run.world.hosts]))


def purge(run, host):
    """Of any one file. The words that it has or had, on any device, are no longer owed."""
    state = host.space.kind.state
    topics = [topic for topic, views in state.views.items() if views]
    if not topics or not host.space.knows_all_history or host.space.replica.needs_rebuild:
        return
    topic = run.rng.choice(topics)
    with run.world.surviving(host):
        ops = state.read_topic(topic)
        purged = words_of_ops(ops) | words_of(_stored_bytes(run, ops))
        run.words.may_be_lost("purged", purged)
        run.words.in_purged_files |= purged
        _forgive_words_in_no_folder(run)
        _rely_on_folders(run)  # Saves that it has not seen are then in no log.
        target = purging.PurgeTarget([], False, 0, False, topic, [op.dot for op in ops], [])
        purging.purge(host.space.kind, b"no folder", [target])


def _forgive_words_in_no_folder(run):
    held = words_in(_files_of_others(run))
    run.words.may_be_lost("in no folder when the history was cut", run.words.owed - held)


def _stored_bytes(run, ops):
    hashes = {save.hash for op in ops if isinstance(save := parse(op), Save)}
    files = (data for host in run.world.hosts for data in host.folder.files().values())
    return b" ".join(data for data in files if data and content_hash(data) in hashes)


def save_kept_files_anew(run, host):
    """Those with changes that a purge did not know of."""
    engine = host.engine
    paths = [record.path for record in engine.ledger.records() if engine.log.is_purged(record)]
    if engine.displaced.failures:
        paths += (b".ramet/" + name for name in host.folder.names(b".ramet") if name.startswith(b"old "))
    kept = {path: data for path in paths if (data := host.folder.peek(path)) is not None}
    for path in kept:
        host.folder.delete(path)
    run.words.may_return("saved anew after a purge", words_in(kept))
    run.world.run(5 * bool(kept))
    for path, data in kept.items():
        host.folder.save(b"kept %d%b" % (run.rng.getrandbits(32), os.path.splitext(path)[1]), data)


def replay(run, host):
    """As after a read that failed only once."""
    host.space.replica.needs_replay = True


def damage(run, host):
    log = host.disk.sub("log")
    if names := [name for name in log.names() if name.endswith(".seg") and log.size(name)]:
        log.flip(name := run.rng.choice(names), run.rng.randrange(log.size(name)))
        _forgive_words_in_no_folder(run)
        run.words.may_return("a damaged log may forget deletions", run.words.deleted)
        _rely_on_folders(run)


def audit(run, host):
    """The first half of `ramet doctor --repair`."""
    space = host.space
    with run.world.surviving(host):
        space.rebuild()
        replica, audit = space.replica, Audit(space.disk.sub("log"), space.trust, space.replica.rules)
        finish(audit.running(replica.log.index.copy(), dict(replica.vector)))
        if audit.damaged or replica.log.damaged:
            replica.request_rebuild(audit.damaged)
            space.settled()


def repair(run, host):
    audit(run, host)
    run.world.run(run.rng.choice([0.1, 5, 30]), steps=3000)
    if host.space is not None:
        with run.world.surviving(host):
            host.space.give_up_on_lost_frames()


def restore(run, host):
    """Take a backup the first time. Put back its state, its folder or both the next."""
    if host not in run.backups:
        run.backups[host] = _image_of(run, host)
        return
    (disk, folder), desk = run.backups.pop(host), run.desks[host]
    what = run.rng.choice(["state", "folder", "both", "files", "files"])
    run.world.note("restores", what, folder.files())
    run.happened.add(f"restore {what}")
    desk.editor.finish_saving()
    desk.appender.close()
    if what != "files" or run.rng.random() < 0.5:
        run.world.kill(host, power_cut=False)
    desk.witness.went_down(is_clean=False)
    if what in ("state", "both"):
        # What this state alone held is gone with it, unless the folder that stays still shows it.
        kept = words_in((folder if what == "both" else host.folder).files())
        kept |= words_in(_files_of_others(run, host))
        run.words.may_be_lost("only in a state that was restored", run.words.owed - kept)
        run.words.may_return("a restored state may forget deletions", run.words.deleted)
        files = host.folder.files()
        named = {path: files[path] for path in files if b" (" in path or path.startswith(b"Recovered/")}
        run.words.may_return(
            "under a name of the daemon's that a restored state does not know", words_in(named)
        )
        host.disk, host.durable = disk, {}
        desk.witness.state_restored()
    if what != "state":
        run.words.forgive_unacknowledged(host)
    if what == "files":
        desk.do(host.folder.put_back, folder, run.rng.random() < 0.5)
    elif what != "state":
        host.folder = folder
        desk.lose_power()
    if what != "state":
        desk.witness.restored()
    if "purge" in run.happened:  # What a purge never saw is kept by the folder that has it.
        _forgive_words_in_no_folder(run)
    run.words.restored += filter(None, host.folder.files().values())
    _rely_on_folders(run)
    host.attach()


def _rely_on_folders(run):
    for each in run.world.hosts:
        run.words.rely_on(each, words_in(each.folder.files()))


def clone(run, host):
    if len(run.world.hosts) < 4:
        clone = Host(run.world, host.name + "2", *_image_of(run, host), host.identity)
        run.world.hosts.append(clone)
        run.words.may_return("a clone has the replaced file too", run.words.written_aside)
        if host.space is not None and host.engine.log.has_unknown_ops:
            waiting = words_in(host.folder.files()) - words_in(_files_of_others(run, host, clone))
            run.words.may_return("a clone records it too, under trial rules that fuse nothing", waiting)
        clone.ever_held = dict(host.ever_held)
        run.desks[clone], clone.newest_rules = Desk(run.world, clone, run.words), host.newest_rules
        run.desks[clone].witness.cloned_from(run.desks[host].witness)


def _files_of_others(run, *hosts):
    others = (each for each in run.world.hosts if each not in hosts)
    return {(each, path): data for each in others for path, data in each.folder.files().items()}


def _image_of(run, host):
    desk = run.desks[host]
    desk.editor.finish_saving()
    desk.witness.backed_up()
    return host.disk.copy(), host.folder.image()
