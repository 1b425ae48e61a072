"""A crash, a full disk or somebody's save at every single call of a run; and random runs."""

import contextlib
import itertools
import math
import os
import random
import re

import pytest
import trio

from ramet.daemon.notes.content.reader import STORE_LIMIT
from tests import rig
from tests.daemon.notes.desks import FakeDesk, connect, converge
from tests.sim.disk import Crash

SCAN = bytes(range(256)) * 80
BEFORE = {
    b"edited.md": b"one\ntwo\n",
    b"deleted.md": b"going\n",
    b"x.md": b"was x\n",
    b"y.md": b"was y\n",
    b"dir/moved.md": b"inside\n",
    b"scan.pdf": SCAN,
    b"own.md": b"first\nsecond\n",
}
AFTER = {
    b"edited.md": b"one\nfrom a\ntwo\n",
    b"y.md": b"was x\n",
    b"x.md": b"was y\n",
    b"other": None,
    b"other/moved.md": b"inside\n",
    b"scan.pdf": SCAN[::-1],
    b"new.md": b"new on a\n",
    b"own.md": b"first\nsecond\nfrom b\n",
    b"made.md": b"new on b\n",
}


def about_to_meet():
    clock = rig.FakeClock()
    a, b = FakeDesk("a", clock), FakeDesk("b", clock)
    for path, data in BEFORE.items():
        a.folder.save(path, data)
    connect(a, b)
    for old, new in ((b"x.md", b"t"), (b"y.md", b"x.md"), (b"t", b"y.md"), (b"dir", b"other")):
        a.folder.move(old, new)
    a.folder.delete(b"deleted.md")
    for path in (b"edited.md", b"scan.pdf", b"new.md"):
        a.folder.save(path, AFTER[path])
    a.run(3)
    for path in (b"own.md", b"made.md"):
        b.folder.save(path, AFTER[path])
    b.folder.sync([b"own.md", b"made.md"])
    return a, b


def at_each_call(act, calls=None):
    """Yields the devices once for each call that `b` makes, after `act(b)` ran just before that call."""
    for number in itertools.count():
        a, b = about_to_meet()
        count = itertools.count()

        def hook(call, _, b=b, count=count, number=number):
            if (calls is None or call in calls) and next(count) == number:
                act(b)

        b.folder.hook = b.disk.machine.on_call = hook
        rig.link(a, b)
        with contextlib.suppress(Crash, OSError):
            rig.settle(a, b)
        b.folder.hook, b.disk.machine.on_call = None, lambda *_: None
        rig.unlink(a, b)
        if next(count) <= number:
            assert number > 20
            return
        yield a, b


CHANGING_CALLS = {"write", "sync", "rename", "replace", "remove", "make_folder", "sync_names"}


def crash(desk):
    desk.disk.machine.dead = True
    raise Crash


@pytest.mark.parametrize("power_loss", [False, True], ids=["killed", "power loss"])
def test_a_crash_at_any_write_changes_nothing_in_the_outcome(power_loss):
    for seed, (a, b) in enumerate(at_each_call(crash, CHANGING_CALLS)):
        b.disk.machine.dead = False
        if power_loss:
            b.disk.lose_power(random.Random(seed))
            b.folder.crash(random.Random(seed))
        assert set(b.files().values()) <= {*BEFORE.values(), *AFTER.values()}
        assert converge(a, b.start()) == AFTER


def test_a_disk_that_fills_at_any_write_delays_things_and_no_more():
    def fill(desk):
        desk.folder.full = True

    for a, b in at_each_call(fill, CHANGING_CALLS):
        assert set(b.files().values()) <= {*BEFORE.values(), *AFTER.values()}
        b.folder.full = False
        b.run(100)
        assert converge(a, b) == AFTER


def test_a_save_that_cannot_be_recorded_waits_in_the_folder():
    a, b = about_to_meet()
    b.disk.machine.full = True
    b.run(5)
    assert "No space left" in b.problems[0]
    b.disk.machine.full = False
    assert converge(a, b) == AFTER


@pytest.mark.parametrize("atomic", [False, True], ids=["in place", "by rename"])
def test_a_save_just_before_any_call_is_kept(atomic):
    def save(desk):
        desk.folder.save(b"edited.md", desk.files()[b"edited.md"] + b"racing\n", atomic)

    for a, b in at_each_call(save, CHANGING_CALLS):
        assert converge(a, b) == AFTER | {b"edited.md": AFTER[b"edited.md"] + b"racing\n"}


@pytest.mark.parametrize("seed", range(12))
def test_a_recorded_save_outlives_a_power_loss_that_the_file_did_not(seed):
    a, b = about_to_meet()
    b.run(5)
    b.folder.append(b"own.md", b"last\n")
    b.folder.save(b"unsynced.md", b"words\n")
    b.run()
    b.disk.lose_power(random.Random(seed))
    b.folder.crash(random.Random(seed))
    late = {b"own.md": AFTER[b"own.md"] + b"last\n", b"unsynced.md": b"words\n"}
    assert converge(a, b.start()) == AFTER | late


def test_a_note_moved_onto_one_that_a_power_loss_emptied_deletes_nothing():
    a, b = about_to_meet()
    converge(a, b), b.run(5)
    b.disk.lose_power(random.Random(0)), b.folder.crash(random.Random(0))
    b.folder.save(b"own.md", b"")  # As the loss leaves a save that was under way.
    b.folder.move(b"y.md", b"own.md")
    assert {AFTER[b"own.md"], AFTER[b"y.md"]} <= set(converge(a, b.start()).values())


class Person:
    """Does random things to folders, and knows which words must survive."""

    def __init__(self):
        self.typed = set()
        self.removed = set()

    def act(self, folder, rng):
        present = folder.files()
        files = [path for path, data in present.items() if data is not None]
        fresh = b"/".join(rng.choices([b"p", b"q"], k=rng.randint(0, 2)) + [rng.choice(NAMES)])
        choice = rng.random()
        with contextlib.suppress(OSError):
            if choice < 0.5 or not files:
                path = rng.choice(files) if files and choice < 0.3 else fresh
                lines = (present.get(path) or b"").splitlines(keepends=True)
                word = b"w%dw" % len(self.typed)
                padding = (
                    b" " * rng.choice([0, 20_000, STORE_LIMIT])
                    if path.endswith(b".bin") and not lines
                    else b""
                )
                lines.insert(rng.randint(0, len(lines)), word + padding + b"\n")
                folder.save(path, b"".join(lines), atomic=rng.random() < 0.5)
                self.typed.add(word)
            elif choice < 0.85:
                old = rng.choice(list(present))
                new = fresh.rpartition(b"/")[0] or b"r" if present[old] is None else fresh
                if new not in present or (
                    present[old] is not None and present[new] is not None and new != old
                ):
                    folder.move(old, new)
                    self.removed |= words_in([present.get(new)])
            else:
                path = rng.choice(list(present))
                folder.delete(path)
                self.removed |= words_in(
                    data for each, data in present.items() if (each + b"/").startswith(path + b"/")
                )


NAMES = [b"a.md", b"b.md", b"c.md", b"d.bin", b"p"]


def words_in(contents):
    return {word for data in contents for word in re.findall(rb"w\d+w", data or b"")}


@pytest.mark.parametrize("seed", range(int(os.environ.get("RAMET_FOLDER_SEEDS", "25"))))
def test_random_work_on_three_devices_converges_and_keeps_every_word(seed, monkeypatch):
    monkeypatch.setattr(os, "urandom", random.Random(seed).randbytes)
    work_at_random(range(60 * seed, 60 * seed + 60))


def work_at_random(steps):
    """Each step has its own seed, so that a failing run can be shrunk by leaving steps out."""
    clock, person = rig.FakeClock(), Person()
    desks = [FakeDesk(name, clock) for name in "abc"]
    desks[0].folder.has_generations = False
    connect(*desks)
    for rng in map(random.Random, steps):
        one, other = rng.sample(desks, 2)
        choice = rng.random()
        if choice < 0.55:
            person.act(one.folder, rng)
        elif choice < 0.75:
            one.run(rng.choice([0, 3]))
        elif choice < 0.95:
            rig.link(one, other)
            for _ in range(rng.randint(1, 12)):
                rig.run_once(one), rig.run_once(other), clock.advance(0.05)
            rig.unlink(one, other)
        else:
            one.stop() if choice < 0.97 else one.kill()
            one.start()
    files = converge(*desks)
    assert not any(desk.engine.writer._waiting for desk in desks) or desks[0].problems
    assert person.typed - person.removed <= words_in(files.values())
    # A large attachment that was deleted before any peer had it is gone, even if a peer's move spares it.
    gone = desks[0].engine.attachments.missing_paths()
    assert [len(desk.problems) for desk in desks] == [len(gone)] * 3
    assert {entry.path for entry in desks[0].space.kind.state.entries()} == {*files, *gone}


def test_lines_that_a_save_after_a_power_loss_lacks_are_listed():
    a, b = about_to_meet()
    b.folder.save(b"own.md", b"# Today\n## Plan\n- tea\n")
    converge(a, b), b.run(5)
    b.disk.lose_power(random.Random(0)), b.folder.crash(random.Random(0))
    b.folder.save(b"own.md", b"# Today\n## Plan\n- rice\n")  # Begun anew, as the loss had emptied it.
    converge(a, b.start())
    assert trio.run(a.space.kind.review.items)[-1].lost == ["- tea"]


@pytest.mark.parametrize("seed", range(8))
def test_a_file_that_the_ledger_lost_in_a_power_cut_is_not_shared_again_under_its_old_name(seed):
    a, b = about_to_meet()
    converge(a, b), b.run(5)
    a.folder.save(b"new/z.md", b"words\n"), a.run()
    rig.link(a, b)
    rig.settle(a, b, patience=0)
    b.folder.sync([b"", b"new", b"new/z.md"])
    a.folder.move(b"new", b"newer"), a.run()
    b.engine.fault, b.engine._look_at = "so that it takes the op and leaves the folder", math.inf
    rig.settle(a, b, patience=0)
    b.kill()
    b.disk.lose_power(random.Random(seed)), b.folder.crash(random.Random(seed))
    assert converge(a, b.start()) == AFTER | {b"newer": None, b"newer/z.md": b"words\n"}
