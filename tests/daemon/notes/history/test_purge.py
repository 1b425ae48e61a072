"""A purged file leaves every folder, log and blob store, and nothing else does."""

import errno
import shutil
from unittest.mock import Mock

import cbor2
import pytest

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.entry import key_of
from ramet.daemon.notes.history import purge
from ramet.daemon.notes.history.listing.changes import changes_at
from ramet.daemon.notes.status.purges import pending_devices
from ramet.daemon.notes.tracking.log_reading import whole_content
from ramet.storage.files.records import scan_records
from ramet.storage.log.frame import header_of
from tests import rig
from tests.daemon.notes.desks import converge, rest, texts

SECRET = "hunter2"
BLOB = SECRET * 5000


async def order(desk, path):
    desk.run(3)
    doomed = await purge.purge_targets(desk.space.kind, path.encode())
    purge.purge(desk.space.kind, path.encode(), doomed)
    return {each.paths[0].decode(): each.versions for each in doomed}


def stored(desk):
    """All that the segments hold, used or not, decrypted."""
    log, codec = desk.disk.sub("log"), desk.space.replica.codec
    raws = [raw for name in log.names() for raw in frames_in(log.read(name))]
    assert raws
    return cbor2.dumps([op.body for raw in raws for op in codec.open(raw, header_of(raw)).ops])


def frames_in(segment):
    return [record.payload for record in scan_records(segment)]


def is_clean(desk):
    ledger = cbor2.dumps(desk.space.private.journal("ledger").read())
    return SECRET.encode() not in stored(desk) + ledger and not desk.disk.sub("blobs").names()


def pending(desk):
    return [name for name, *_ in pending_devices(desk.engine)]


@pytest.mark.parametrize("name, text", [("x.md", f"{SECRET}\n"), ("x.env", SECRET), ("x.bin", BLOB)])
@pytest.mark.parametrize("fate", ["live", "renamed", "deleted", "in a folder", "in a deleted folder"])
async def test_every_version_goes_and_the_rest_keeps_its_history(pair, name, text, fate):
    a, b, away = pair({f"dir/{name}": text, "keep.md": "old words\n"}, names="abc")
    b.append(f"dir/{name}", "more\n")
    a.write("keep.md", "new words\n")
    converge(a, b, away)
    path = f"dir/{name}"
    if fate == "renamed":
        a.move(path, path := f"dir/{SECRET} {name}")
    elif "deleted" in fate:
        a.delete(path if fate == "deleted" else "dir")
    assert not any(map(is_clean, (a, b, away)))
    assert await order(a, "dir" if "folder" in fate else path) == {path: 2}
    converge(a, b)
    assert is_clean(a) and is_clean(b) and pending(a) == pending(b) == ["c"]
    assert {path for path, text in rest(a, b, away).items() if text} == {"keep.md"}
    for desk in a, b, away:
        assert is_clean(desk) and pending(desk) == []
        assert await changes_at(desk.space, path.encode()) == []
        first = (await changes_at(desk.space, b"keep.md"))[-1]
        assert (await whole_content(desk.space, first.version)).data == b"old words\n"


async def test_the_history_that_a_purge_carried_over_folds_at_its_own_time(pair):
    a, b = pair({"x.md": SECRET, "keep.md": "first\n"})
    a.write("keep.md", "second\n"), a.run(3)
    a.clock.advance(20 * rig.DAY)
    a.write("keep.md", "third\n")
    await order(a, "x.md")
    converge(a, b)
    assert not rig.compact(b.space, 30 * rig.DAY).gains and b"first" in stored(b)
    assert rig.compact(b.space, 10 * rig.DAY).gains
    assert b"first" not in stored(b) and b"second" in stored(b)


async def test_an_ignored_file_stays_only_on_the_device_that_purges(pair):
    a, b = pair({"x.md": SECRET})
    a.write(".rametignore", "x.md\n")
    converge(a, b)
    await order(a, "x.md")
    rig.meet(a, b)
    assert "x.md" in a.files() and "x.md" not in b.files()
    assert is_clean(a) and is_clean(b) and pending(a) == []


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("name", ["x.md", "x.env"])
async def test_an_edit_that_the_purge_never_saw_stays_on_its_own_disk_and_nowhere_else(pair, name, recorded):
    a, b = pair({name: f"{SECRET}\n"})
    await order(a, name)
    a.run(3)
    if not recorded:
        rig.link(a, b)
        while not b.space.kind.state.purges.seen:
            rig.run_once(a), b.space.tick()
            for message in b.space.links.poll(a.id):
                a.space.links.on_message(b.id, message)
        rig.unlink(a, b)
    b.append(name, f"{SECRET} again\n"), b.run(3)
    for _ in range(2):
        rig.link(a, b)
        rig.settle(a, b, patience=3)
        assert a.files() == {} and b.read(name) == f"{SECRET}\n{SECRET} again\n"
        assert is_clean(a) and is_clean(b)
        assert pending(a) == ["b"] and "it was purged, but has changes" in pending_devices(a.engine)[0][1]
        b.stop(), b.start()
    b.delete(name)
    assert rest(a, b) == {} and pending(a) == []


async def test_the_name_can_be_used_again_and_a_shared_blob_stays(pair, desk):
    a, b = pair({"x.md": SECRET, "x.bin": "\0" * 30_000, "copy.bin": "\0" * 30_000})
    old = key_of(a.space.kind.state.entry(b"x.md").version)
    await order(a, "x.md"), await order(a, "x.bin")
    converge(a, b)
    b.write("x.md", "innocent\n")
    newcomer = desk("c").join(a, {"path": str(a.folder.with_name("c"))})
    assert rest(a, b, newcomer) == {"x.md": "innocent\n", "copy.bin": "\0" * 30_000}
    assert key_of(a.space.kind.state.entry(b"x.md").version) != old and pending(a) == []


async def test_a_purge_goes_on_after_a_kill_and_without_the_device_that_ordered_it(pair):
    a, b = pair({"x.md": SECRET, "keep.md": "kept\n"})
    before = dict(a.space.replica.vector)
    await order(a, "x.md")
    b.space.receive(
        list(a.space.replica.frames((w, before.get(w, 0) + 1, s) for w, s in a.space.replica.vector.items()))
    )
    a.kill(), b.stop()
    for each in a, b:
        each.start()
        rig.settle(each, patience=45)
        assert is_clean(each) and texts(each.files()) == {"keep.md": "kept\n"}
    assert rest(a, b) == {"keep.md": "kept\n"} and pending(a) == []


async def test_the_ignore_rules_are_not_purged(pair):
    a, _ = pair({".rametignore": "private/\n"})
    with pytest.raises(RametError, match="would send the files"):
        await order(a, ".rametignore")


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_note_that_only_began_under_the_same_name_does_not_go_too(pair, deleted):
    a, b = pair()
    for desk, text, name in (a, SECRET, "x.md"), (b, "a novel\n", "novel.md"):
        desk.write("Untitled.md", text), desk.run(3)
        desk.move("Untitled.md", name)
    converge(a, b)
    if deleted:
        a.delete("x.md")
    with pytest.raises(RametError, match=r"novel\.md would go too"):
        await order(a, "x.md")
    a.write("book.md", a.read("novel.md")), a.run(3)
    a.delete("novel.md")
    await order(a, "x.md")
    assert rest(a, b) == {"book.md": "a novel\n"} and is_clean(a) and is_clean(b)


async def test_files_with_the_same_bytes_are_named(pair):
    (a,) = pair({"old.md": SECRET, "x.md": SECRET, "empty.md": "", "other.md": "other"}, names="a")
    a.delete("old.md"), a.write("x.md", ""), a.run(3)
    a.write("x.md", "later"), a.write("copy.md", "later"), a.run(3)
    doomed = await purge.purge_targets(a.space.kind, b"x.md")
    assert await purge.copies_of(a.space.kind, doomed) == [b"copy.md", b"old.md"]


@pytest.mark.parametrize("first_name", ["dir/x.md", "Untitled.md"])
@pytest.mark.parametrize("purged", ["dir/x.md", "dir"])
@pytest.mark.parametrize("way", ["backup", "joiner"])
async def test_a_copy_that_comes_back_is_sent_nowhere(pair, desk, tmp_path, first_name, purged, way):
    a, b = pair({first_name: SECRET, "dir/y.md": "y\n"})
    a.move(first_name, "dir/x.md")
    converge(a, b)
    shutil.copytree(b.folder, tmp_path / "backup")
    await order(a, purged)
    rest(a, b)
    if way == "backup":
        b.stop()
        shutil.copytree(tmp_path / "backup", b.folder, dirs_exist_ok=True)
        b.start()
    else:
        b = desk("c")
        b.write("dir/x.md", SECRET)
        b.join(a, b.settings)
    for _ in range(2):
        rig.link(a, b)
        rig.settle(a, b, patience=3)
        assert "dir/x.md" not in a.files() and is_clean(a) and b.read("dir/x.md") == SECRET
        assert "it was purged" in b.space.stuck_reason()
        b.stop(), b.start()


async def test_a_purged_file_that_is_then_cut_short_leaves_the_device_at_rest(pair):
    a, b = pair({"x.md": f"{SECRET}\n" * 9})
    await order(a, "x.md")
    b.stop(), b.write("x.md", "short\n"), b.start()
    rig.link(a, b)
    rig.settle(a, b, patience=3)
    b.write("x.md", ""), b.run(3)
    for _ in range(30):
        b.run(0.5)
        assert not b.engine.busy() and "it was purged" in b.space.stuck_reason()


async def test_a_held_mass_change_does_not_hold_up_a_purge(pair):
    a, b = pair({f"dir/{number}.md": f"note {number}\n" for number in range(25)})
    b.delete("dir"), b.run(3)
    await order(a, "dir/1.md")
    rig.meet(a, b)
    assert pending(a) == [] and len(b.engine.held_changes.held_under(b"dir")) == 25 and len(a.files()) == 24


async def test_what_is_written_to_a_replaced_copy_of_a_purged_file_is_named_and_stays(pair):
    a, b = pair({"x.md": f"{SECRET}\n"})
    with open(b.folder / "x.md", "a") as file:
        a.append("x.md", "more\n")
        converge(a, b)
        await order(a, "x.md")
        rig.link(a, b)
        rig.settle(a, b, patience=3)
        file.write("late\n")
    for _ in range(2):
        b.engine.poke(), b.run(10)
        rig.link(a, b)
        rig.settle(a, b, patience=3)
        assert "`.ramet/old " in b.space.stuck_reason() and a.files() == {} and pending(a) == ["b"]
        b.stop(), b.start()
    assert [path.read_text() for path in b.folder.glob(".ramet/old *")] == [f"{SECRET}\nlate\n"]


async def test_a_purge_ends_though_the_disk_was_full_when_the_ledger_was_to_be_rewritten(pair, monkeypatch):
    a, b = pair({"x.md": f"{SECRET}\n"})
    with monkeypatch.context() as patch:
        patch.setattr(a.engine.ledger._journal, "rewrite", Mock(side_effect=OSError(errno.ENOSPC, "full")))
        await order(a, "x.md")
        for _ in range(20):
            a.space.tick(), a.run(0.2)
        assert a.engine.ledger.is_scrubbing
    a.run(5)
    rig.meet(a, b)
    assert pending(a) == []


async def test_a_recovered_copy_goes_with_its_file_and_not_the_other_way_round(pair):
    a, b = pair({"x.env": "one"})
    a.write("x.env", f"{SECRET} a"), b.write("x.env", f"{SECRET} b")
    assert set(converge(a, b)) == {"x.env", "Recovered/x.env"}
    with pytest.raises(RametError, match=r"x\.env would go too"):
        await order(a, "Recovered")
    await order(a, "x.env")
    assert rest(a, b) == {} and is_clean(a) and is_clean(b)


@pytest.mark.parametrize("name", ["clean.md", "note.md"])
async def test_a_purged_file_from_a_backup_is_not_merged_into_its_clean_successor(pair, tmp_path, name):
    clean = "".join(f"line {number} word{number}\n" for number in range(10))
    a, b = pair({"note.md": clean + SECRET})
    shutil.copytree(a.folder, tmp_path / "backup")
    await order(a, "note.md")
    converge(a, b)
    a.write("note.md", clean)
    converge(a, b)
    a.move("note.md", name)
    converge(a, b)
    a.stop()
    shutil.rmtree(a.folder)
    shutil.copytree(tmp_path / "backup", a.folder)
    a.start()
    a.run(20)
    assert "it was purged" in a.problems[0]
    a.delete("note.md")
    assert rest(a, b) == {name: clean}


async def test_a_purged_file_from_a_backup_is_not_merged_into_an_older_note_that_took_its_path(
    pair, tmp_path
):
    a, b = pair({"clean.md": "tea\n", "note.md": SECRET})
    shutil.copytree(a.folder, tmp_path / "backup")
    await order(a, "note.md")
    converge(a, b)
    a.move("clean.md", "note.md")
    converge(a, b)
    a.stop()
    shutil.copy(tmp_path / "backup/note.md", a.folder)
    shutil.copytree(tmp_path / "backup/.ramet", a.folder / ".ramet", dirs_exist_ok=True)
    a.start()
    a.run(20)
    assert "it was purged" in a.problems[0]
    a.delete("note.md")
    assert rest(a, b) == {"note.md": "tea\n"}


async def test_a_replaced_copy_that_cannot_be_recorded_does_not_make_a_stop_count_as_a_crash(pair):
    a, b = pair({"x.md": f"{SECRET}\n", "y.md": "one\ntwo\n"})
    with open(b.folder / "x.md", "a") as file:
        a.append("x.md", "more\n")
        converge(a, b)
        await order(a, "x.md")
        rig.meet(a, b)
        file.write("late\n")
    b.stop()
    b.write("y.md", "two\n")
    b.start()
    b.run(5)
    rig.meet(a, b)
    assert a.read("y.md") == b.read("y.md") == "two\n"


async def test_a_save_in_the_moment_of_the_removal_is_kept_and_named(pair, monkeypatch):
    a, b = pair({"x.md": f"{SECRET}\n"})
    discard = b.engine.displaced.discard
    monkeypatch.setattr(
        b.engine.displaced, "discard", lambda *args, **kw: (b.append("x.md", "late\n"), discard(*args, **kw))
    )
    await order(a, "x.md")
    rig.meet(a, b)
    assert "`.ramet/old " in b.space.stuck_reason()
    assert [path.read_text() for path in b.folder.glob(".ramet/old *")] == [f"{SECRET}\nlate\n"]
