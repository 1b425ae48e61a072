"""A save in a note with a long history starts from a checkpoint, which is only a cache."""

import errno

import pytest

from ramet.crdt.format.notes.entry import key_of
from ramet.daemon.notes.scan.held_changes import HOLD_FROM
from ramet.daemon.notes.status.purges import pending_devices
from tests import rig
from tests.daemon.notes.desks import converge, rest, texts
from tests.daemon.notes.history.test_purge import order
from tests.sim.disk import FakeDisk

TEXT = "secret\n" + "".join(f"entry {number}\n" for number in range(8))


@pytest.fixture
def long_note(pair):
    """Two devices in sync, of which the first has saved each line of `log.md` in turn, and restarted."""
    a, b = pair({f"{number}.md": f"note {number}\n" for number in range(HOLD_FROM)})
    for line in TEXT.splitlines(keepends=True):
        a.append("log.md", line)
        a.run()
    converge(a, b)
    a.stop()
    a.start().run()
    return a, b


def stored(desk):
    disk = desk.disk.sub("checkpoints")
    return {name: disk.read(name) for name in disk.names()}


def topic_of(desk):
    return key_of(desk.space.kind.state.entry(b"log.md").version)


def test_saves_after_a_restart_read_no_history(long_note):
    a, b = long_note
    ((name, sealed),) = stored(a).items()
    assert b"secret" not in sealed and topic_of(a).hex() not in name
    for old, new in ("entry 5", "entry five"), ("entry 7\n", "entry 7\nmore\n"), ("entry 1\n", ""):
        a.replace("log.md", old, new)
        a.run(11)
        assert topic_of(a) not in a.space.kind.state.logs
    assert stored(a)[name] != sealed
    assert rest(a, b)["log.md"] == TEXT.replace("entry 1\n", "").replace("5", "five") + "more\n"


def test_turns_with_a_peer_read_no_history(long_note):
    a, b = long_note
    for turn in range(3):
        b.append("log.md", f"from b {turn}\n")
        converge(a, b)
        a.replace("log.md", f"entry {turn}", f"item {turn}")
        converge(a, b)
        assert topic_of(a) not in a.space.kind.state.logs
    lines = texts(converge(a, b))["log.md"].splitlines()
    assert lines[1:4] + lines[-3:] == ["item 0", "item 1", "item 2", "from b 0", "from b 1", "from b 2"]


def test_a_damaged_checkpoint_is_made_again(long_note):
    a, b = long_note
    (name,) = stored(a)
    a.disk.sub("checkpoints").write(name, b"damage", 20)
    a.append("log.md", "more\n")
    a.run(11)
    assert b"damage" not in stored(a)[name]
    assert rest(a, b)["log.md"] == TEXT + "more\n"


def test_a_checkpoint_that_does_not_fit_the_disk_leaves_nothing(long_note, monkeypatch):
    a, b = long_note
    (name,), write = stored(a), FakeDisk.write

    def write_half(disk, file, data, offset=0):
        write(disk, file, data[: len(data) // 2] if file == name else data, offset)
        if file == name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(FakeDisk, "write", write_half)
    for _ in range(4):
        a.append("log.md", "more\n")
        a.run(11)
    assert not stored(a) and a.problems == []
    assert rest(a, b)["log.md"] == TEXT + "more\n" * 4


def test_edits_made_apart_merge(long_note):
    a, b = long_note
    a.replace("log.md", "entry 1", "entry one")
    b.replace("log.md", "entry 6", "entry six")
    converge(a, b)
    a.append("log.md", "more\n")
    assert rest(a, b)["log.md"] == TEXT.replace("1", "one").replace("6", "six") + "more\n"


@pytest.mark.parametrize("theirs", ["entry two", "entry 1 too"], ids=["an overlap", "no overlap"])
def test_saves_after_a_merge_read_no_history(long_note, theirs):
    a, b = long_note
    a.replace("log.md", "entry 1", "entry one")
    b.replace("log.md", "entry 1", theirs)
    merged = texts(converge(a, b))["log.md"]
    for _ in range(3):
        a.append("log.md", "more\n")
        a.run()
    a.stop()
    a.start().run()
    a.append("log.md", "last\n")
    a.run()
    assert topic_of(a) not in a.space.kind.state.logs
    assert rest(a, b)["log.md"] == merged + "more\n" * 3 + "last\n"
    a.replace("log.md", "entry one", "entry first")  # The merged line needs the whole history.
    assert rest(a, b)["log.md"] == merged.replace("one", "first") + "more\n" * 3 + "last\n"


@pytest.mark.parametrize("stops_at_once", [False, True])
def test_compaction_removes_checkpoints(long_note, stops_at_once):
    a, _ = long_note
    a.replace("log.md", "secret\n", "")
    a.run(11)
    (name,) = stored(a)
    rig.compact(a.space, 0)
    if stops_at_once:
        a.kill()
        a.start()
    a.run()
    assert name not in stored(a)


async def test_a_purge_removes_checkpoints(long_note):
    a, b = long_note
    a.append("log.md", "more\n")
    await order(a, "log.md")
    assert "log.md" not in converge(a, b)
    assert not stored(a)


async def test_a_checkpoint_that_cannot_be_removed_holds_up_only_the_purge(long_note, monkeypatch):
    a, b = long_note
    (name,), remove = stored(a), FakeDisk.remove

    def refuse(disk, file):
        if file == name:
            raise OSError(errno.EACCES, "Permission denied")
        remove(disk, file)

    with monkeypatch.context() as patch:
        patch.setattr(FakeDisk, "remove", refuse)
        await order(a, "log.md")
        a.write("1.md", "edited\n")
        rig.link(a, b)
        rig.settle(a, b)
        assert b.read("1.md") == "edited\n" and "cannot be emptied" in str(pending_devices(a.engine))
    a.engine.poke()
    rig.settle(a, b, patience=60)
    assert not stored(a) and not pending_devices(a.engine)


def test_compaction_removes_checkpoints_while_the_folder_is_away(long_note):
    a, _ = long_note
    a.replace("log.md", "secret\n", "")
    a.run(11)
    a.folder.rename(a.folder.with_name("away"))
    rig.compact(a.space, 0)
    a.run(5)
    assert a.engine.fault and not stored(a)
