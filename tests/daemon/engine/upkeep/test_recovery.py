"""Faults that come while the daemon runs, or two at a time."""

import errno
import itertools
import os
from types import SimpleNamespace

import pytest

from ramet.daemon.engine.space import Space
from ramet.daemon.engine.sync_status import problems_of
from ramet.daemon.platform.services import systemd
from ramet.protocol.gossip.messages import Snapshot, decode
from tests.daemon.engine.sync.test_gossip import KINDS, devices
from tests.daemon.engine.upkeep.test_compaction import age, logged
from tests.daemon.engine.upkeep.test_damage import WRITTEN, damage_frame, written
from tests.rig import DAY, Device, compact, link, meet, replay, run_once, settle, unlink
from tests.sim.disk import FakeDisk


def fail_at(device, wanted_call, wanted_name, skip=0):
    def fail(call, name):
        nonlocal skip
        if call == wanted_call and wanted_name in name and (skip := skip - 1) < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    device.disk.machine.on_call = fail


@pytest.mark.parametrize("kind", KINDS)
def test_a_replay_does_not_take_a_damaged_last_frame_for_a_torn_tail(kind):
    a, b = written(kind)
    name = damage_frame(a, 4)
    replay(a.space)
    assert name in problems_of(a.space)[0]
    a.write(b"next", "applies")
    assert a.values[b"next"] == "applies"
    meet(a, b)
    assert a.values == b.values == WRITTEN | {b"next": "applies"}


def test_damage_met_while_answering_does_not_swallow_our_own_request():
    a, b = devices(2)
    a.write(b"1", "damaged"), a.write(b"2", "behind it"), b.write(b"b", "wanted")
    a.restart()
    damage_frame(a, 0)
    link(a, b)
    run_once(b), run_once(a), run_once(b)
    settle(a, b)
    assert a.values[b"b"] == "wanted"


def test_a_peer_that_was_told_no_asks_again_once_the_damage_is_healed():
    a, b = written()
    c = Device("c").join(a)
    a.restart()
    damage_frame(a, 2)
    link(a, c)
    settle(a, c)
    link(a, b)
    settle(a, b)
    unlink(a, b)
    settle(a, c)
    assert c.values == WRITTEN


def test_history_still_folds_after_going_on_without_a_lost_frame():
    a = Device("a").found()
    for text in ("secret", "old", "lost", "behind the gap"):
        a.write(b"x", text)
    damage_frame(a, 2)
    a.start().space.replica.reclaim(forget_damage=True)
    a.write(b"x", "new")
    compact(a.space, 0)
    assert logged(a) == ["behind the gap", "new"] and a.start().values == {b"x": "new"}


def test_a_large_commit_that_does_not_fit_gives_its_room_back():
    a, _ = written()
    before = sum(map(len, a.disk.contents()))
    fail_at(a, "write", ".seg", skip=2)
    with pytest.raises(OSError), a.space.commit() as mint:
        for _ in range(10):
            mint(b"large", os.urandom(1 << 20))
    assert sum(map(len, a.disk.contents())) == before
    a.disk.machine.__init__()
    assert a.restart().values == WRITTEN and problems_of(a.space) == []


def test_folded_text_leaves_the_disk_though_the_first_try_found_it_full():
    a = Device("a").found()
    a.write(b"x", "secret"), a.write(b"x", "new")
    fail_at(a, "write", "snapshot")
    with pytest.raises(OSError):
        compact(a.space, 0)
    a.disk.machine.__init__()
    settle(a)
    assert logged(a) == ["new"]


@pytest.mark.parametrize("linked", [False, True])
def test_a_clock_that_jumps_a_year_ahead_folds_nothing(linked):
    a, b = devices(2)
    a.write(b"x", "recent"), a.write(b"x", "newest")
    if linked:
        link(a, b)
    settle(a, b)
    a.clock.offset += 365 * DAY
    for _ in range(10 if linked else 1):
        age(1, a, b)
        settle(a, b)
    a.clock.offset -= 365 * DAY
    for _ in range(10):
        age(1, a, b)
        settle(a, b)
    assert logged(a) == ["newest", "recent"] and problems_of(a.space) == []


def test_history_that_arrived_while_the_clock_was_unset_goes_by_its_own_dates():
    a, b = devices(2)
    a.write(b"x", "recent"), a.write(b"x", "newest")
    b.clock.offset -= 26 * 365 * DAY
    meet(a, b)
    b.clock.offset += 26 * 365 * DAY
    assert not compact(b.space, 90 * DAY).gains


def test_a_fold_that_gets_the_daemon_killed_is_not_tried_again_at_each_start(monkeypatch):
    tries = []

    def killed(*_):
        tries.append(1)
        raise SystemExit

    a = Device("a").found()
    a.write(b"x", "1"), a.write(b"x", "2")
    age(100, a)
    settle(a)
    monkeypatch.setattr("ramet.daemon.engine.upkeep.upkeep.plan_fold", killed)
    age(4, a)
    with pytest.raises(SystemExit):
        settle(a)
    settle(a.start(), patience=7200)
    assert len(tries) == 1


def test_folding_decodes_each_frame_at_most_twice_however_many_topics_share_it(monkeypatch):
    a = Device("a").found()
    for _ in range(8):
        with a.space.commit() as mint:
            for number in range(100):
                mint(b"%d" % number, os.urandom(1200))
    opened, codec = [], a.space.replica.codec
    monkeypatch.setattr(codec, "open", lambda raw, real=codec.open: opened.append(1) or real(raw))
    assert compact(a.space, 0, dry_run=True).ops_changed == 700
    assert len(opened) <= 2 * a.space.replica.log.index.count


def test_a_newcomer_whose_link_drops_is_not_sent_the_snapshot_again(monkeypatch):
    monkeypatch.setattr("tests.rig.CausalKind.preview_pays", lambda self, ops: True)
    a = Device("a").found()
    a.write(b"x", 1)
    b = Device("b").join(a)
    for _ in range(2):
        link(a, b)
        run_once(b), run_once(a)
        unlink(a, b)
    assert sum(type(decode(message)) is Snapshot for message in a.sent) == 1


@pytest.mark.parametrize("name", ["snapshot", "space", "space.copy", "members", "members.copy"])
@pytest.mark.parametrize("harm", ["flip", "remove"])
def test_any_one_small_file_can_be_lost_and_is_written_again(name, harm):
    a, b = written()
    a.restart()
    a.disk.flip(name, 30) if harm == "flip" else a.disk.remove(name)
    settle(a.start())
    assert len(a.space.repairs) == ((name, harm) != ("snapshot", "remove"))
    assert not a.start().space.repairs
    a.write(b"x", "after")
    meet(a, b)
    assert b.values == WRITTEN | {b"x": "after"}


def refuse_reads(monkeypatch, code, refused):
    def read(disk, name, *span, real=FakeDisk.read):
        if refused(name):
            raise OSError(code, os.strerror(code))
        return real(disk, name, *span)

    monkeypatch.setattr(FakeDisk, "read", read)


@pytest.mark.parametrize("kind", KINDS)
def test_a_segment_that_cannot_be_read_for_a_while_is_kept_and_counts_again(kind, monkeypatch):
    a, b = devices(2, kind)
    a.write(b"x", "the only copy")
    with monkeypatch.context() as patch:
        refuse_reads(patch, errno.EACCES, lambda name: name.endswith(".seg"))
        meet(a.start(), b)
        assert "Permission denied" in problems_of(a.space)[0]
        a.space.replica.reclaim(forget_damage=True)
    meet(a.restart(), b)
    assert b.values == {b"x": "the only copy"} and problems_of(a.space) == []


def test_a_bad_sector_under_a_blob_or_the_snapshot_counts_as_damage(monkeypatch):
    a, _ = written()
    ref = a.space.blobs.put_bytes(b"attachment")
    a.restart()
    refuse_reads(monkeypatch, errno.EIO, lambda name: name == "snapshot" or len(name) == 32)
    assert a.start().values == WRITTEN
    assert not a.space.blobs.verify(ref) and "blob" in problems_of(a.space)[0]


def test_a_long_replay_or_fold_gives_systemd_signs_of_life(monkeypatch):
    a, _ = written()
    a.write(b"0", "replaced")
    signs, seconds = [], itertools.count()
    monkeypatch.setattr(systemd, "notify", lambda *assignments: signs.append(assignments[0]))
    monkeypatch.setattr(systemd, "time", SimpleNamespace(monotonic=lambda: next(seconds)))
    alive = systemd.SignOfLife().give
    space = Space(a.disk, a.identity, a.clock, a.retention, make_kind=a.make_kind, on_progress=alive)
    for work in (lambda: replay(space), lambda: compact(space, 0, dry_run=True)):
        signs.clear()
        work()
        assert signs.count("WATCHDOG=1") >= len(WRITTEN)


def test_an_idle_space_wakes_once_an_hour_and_writes_nothing():
    a, b = written()
    link(a, b)
    settle(a, b, patience=100)
    writes, wakes = a.disk.machine.writes, 0
    while a.clock.monotonic() < DAY:
        a.clock.advance(a.space.deadline() - a.clock.monotonic() + 0.001)
        a.space.tick()
        wakes += 1
    assert wakes <= 25 and a.disk.machine.writes == writes
