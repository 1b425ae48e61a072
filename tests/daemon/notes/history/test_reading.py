"""How much of the history is read, and that reading less changes no answer."""

import random

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import key_of
from ramet.crdt.format.notes.versions.file_log import ABOVE_ALL_DOTS
from ramet.crdt.format.notes.versions.log_cache import LogCache
from ramet.crdt.format.page import Page
from ramet.crdt.state import MAIN_TOPIC
from ramet.daemon.notes.history.listing import changes
from ramet.daemon.notes.history.listing.changes import changes_at
from ramet.daemon.notes.history.methods import diffs_of
from ramet.daemon.notes.history.restoring import past, restore_target
from ramet.daemon.notes.tracking import log_reading
from ramet.storage.errors import DamagedError
from ramet.storage.log.segments import name_of, offset_of, segment_of
from ramet.storage.steps import finish
from tests.daemon.notes.desks import converge, rest
from tests.daemon.notes.history.test_restore import change_at_random, moment, restore
from tests.rig import replay


def topics_read(desk, monkeypatch):
    """The topics whose frames are asked for from now on, with the caches empty."""
    replay(desk.space)
    desk.run(3)
    checkout, read = desk.space.replica.checkout, set()
    frames_of = checkout.topic_frames
    monkeypatch.setattr(checkout, "topic_frames", lambda topic: read.add(topic) or frames_of(topic))
    return read


@pytest.mark.parametrize("path", ["x.md", "dir", "dir/y.md"])
async def test_a_restore_reads_no_file_that_it_is_not_about(pair, monkeypatch, path):
    names = ["x.md", "dir/y.md", *(f"{folder}{number}.md" for folder in ("", "far/") for number in range(5))]
    a, b = pair(dict.fromkeys(names, "one\n"))
    then = moment(a, b)
    for name in names:
        a.write(name, "one\ntwo\n")
    converge(a, b)
    read = topics_read(a, monkeypatch)
    await restore(a, path, then)
    assert len(read - {MAIN_TOPIC}) == 1
    assert [name for name, text in rest(a, b).items() if text == "one\n"] == [names[path != "x.md"]]


async def test_planning_a_restore_reads_only_the_later_saves(pair, monkeypatch):
    a, b = pair({"x.md": "start\n"})
    for number in range(30):
        if number == 28:
            then = moment(a, b)
        a.append("x.md", f"{number}\n")
        a.run(1)
    log, opened = a.space.replica.log, []
    monkeypatch.setattr(log, "frame", lambda *name, frame=log.frame: opened.append(name) or frame(*name))
    (entry,) = (await restore_target.at_time(a.space, b"x.md", then)).values()
    assert len(opened) <= 4 and a.space.kind.state.read(entry.version).endswith(b"\n27\n")


async def test_a_save_that_comes_while_a_history_is_read_is_not_missed(pair, monkeypatch):
    a, b = pair({"x.md": "one\n"})
    a.write("x.md", "one\ntwo\n")
    converge(a, b)
    replay(a.space)
    version, lines = a.space.kind.state.entry(b"x.md").version, ["three\n"]

    async def save_once():
        if lines:
            b.write("x.md", "one\ntwo\n" + lines.pop())
            converge(a, b)
            a.space.kind.state.logs = LogCache(a.space.replica.read_topic)

    monkeypatch.setattr(log_reading, "breathe", save_once)
    await log_reading.read_and_cache(a.space, key_of(version))
    state = a.space.kind.state
    assert state.read(state.entry(b"x.md").version) == b"one\ntwo\nthree\n"


async def test_diffs_apply_each_op_of_a_page_once(pair, monkeypatch):
    a, _ = pair()
    for count in range(1, 101):
        a.write("x.md", "".join(f"{number}\n" for number in range(count)))
        a.run(1)
    replay(a.space)
    done, do_op = [], Page.do_op
    monkeypatch.setattr(Page, "do_op", lambda page, op: done.append(op) or do_op(page, op))
    diffs = await diffs_of(a.space, await changes_at(a.space, b"x.md", 50))
    assert [diff["diff"].split()[-1] for diff in diffs.values()] == [
        f"+{number}" for number in range(50, 100)
    ]
    assert len(done) == 100


async def answers(space, paths, times):
    found = {}
    for path in paths:
        found[path] = await changes_at(space, path)
        for at in None, *times:
            try:
                wanted = await (
                    restore_target.at_time(space, path, at)
                    if at
                    else restore_target.before_last_change(space, path)
                )
                found[path, at] = {to: entry.version for to, entry in wanted.items()}
            except RametError as error:
                found[path, at] = str(error)
    return found


@pytest.mark.parametrize("seed", [0, 1, 2, 41, 47, 60, 79, 90])
async def test_reading_every_file_gives_the_same_answers(pair, monkeypatch, seed):
    rng = random.Random(seed)
    a, b = pair({"p/a.md": "a\n", "p/q/b.md": "b\n", "r/a.md": "c\n"})
    times, paths = [], {b""}
    for step in range(10):
        for desk in rng.sample([a, b], rng.randint(1, 2)):
            change_at_random(rng, desk, f"{step} {rng.random()}")
            desk.run(3)
        times.append(moment(a, b))
        paths |= {entry.path for entry in a.space.kind.state.entries()}
    sparing = await answers(a.space, paths, times)
    monkeypatch.setattr(past, "_bearing_on", lambda *_: lambda view: True)
    monkeypatch.setattr(past, "_before_later_saves", lambda *_: trio.lowlevel.checkpoint())
    monkeypatch.setattr(changes, "_MANY", 0)
    for module in past, changes:
        monkeypatch.setattr(module, "above_ops", lambda *_: ABOVE_ALL_DOTS)
    for question, answer in (await answers(a.space, paths, times)).items():
        assert sparing[question] == answer, question


async def test_one_pass_over_the_log_lists_what_reading_each_file_does(pair, monkeypatch):
    a, b = pair({"x.md": "one\n", "dir/y.md": "one\n", "z.json": str(list(range(999)))})
    a.write("z.json", "[]" + " " * 3000)
    for number in range(4):
        for desk in a, b:
            desk.append("x.md", f"{desk is a} {number}\n")
            desk.write(f"both {number}.md", f"{desk is a}\n")
            desk.run(3)
        converge(a, b)
        if number == 1:
            finish(a.space.upkeep.compacting(-1))
    assert a.space.replica.checkout.bases
    read = topics_read(a, monkeypatch)
    in_one_pass = await changes_at(a.space, b"")
    assert key_of(a.space.kind.state.entry(b"dir/y.md").version) not in read
    monkeypatch.setattr(changes, "_MANY", 0)
    assert in_one_pass == await changes_at(a.space, b"")
    assert {change.kept for change in in_one_pass} == {True, False}


async def test_one_pass_over_the_log_reports_damage(pair):
    a, _ = pair({"x.md": "one\n"})
    a.append("x.md", "two\n")
    a.run(3)
    log = a.space.replica.log
    entry = next(log.index.everything())
    log.disk.write(name_of(segment_of(entry.position)), b"damage", offset_of(entry.position) + 100)
    with pytest.raises(DamagedError):
        list(a.space.replica.checkout.skim())
    assert log.damaged and a.space.replica.needs_replay


async def test_frames_that_are_read_in_batches_give_the_same_ops(pair, monkeypatch):
    monkeypatch.setattr("ramet.storage.log.log._SKIM_FRAMES", 2)
    monkeypatch.setattr("ramet.storage.log.log._SKIM_BYTES", 800)
    a, _ = pair({"x.md": "one\n", "dir/y.json": "{}"})
    for number in range(8):
        a.append("x.md", f"{random.Random(number).randbytes(300 * (number == 5)).hex()} {number}\n")
        a.run(3)
        if number == 1:
            a.write("dir/y.json", "[]")
            a.run(3)
            finish(a.space.upkeep.compacting(-1))
    for topic in MAIN_TOPIC, *a.space.kind.state.views:
        a.space.replica.log.drop_cache()
        assert await log_reading.read_ops(a.space, topic) == a.space.replica.read_topic(topic)
