"""What the group or others cannot read stays so, on every device."""

import errno
import os
import shutil
import stat
import struct

import cbor2
import pytest

from ramet.daemon.notes.disk.real_folder import RealFile
from tests import rig
from tests.daemon.notes.desks import FakeDesk, connect, converge, rest
from tests.rig import FakeClock

ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
LARGE = b"\xff" * (2 << 20)


@pytest.fixture(autouse=True)
def usual_umask():
    former = os.umask(0o022)
    yield
    os.umask(former)


def under_umask(desk, mask):
    def step(self):
        former = os.umask(mask)
        try:
            return type(self).work(self)
        finally:
            os.umask(former)

    desk.step, desk.work = step, lambda: step(desk)
    return desk


def mode(desk, path):
    return stat.S_IMODE((desk.folder / path).stat().st_mode)


def chmod(desk, modes):
    for path, each in modes.items():
        (desk.folder / path).chmod(each)


def assert_modes(desks, modes):
    for desk in desks:
        assert {path: oct(mode(desk, path)) for path in modes} == {p: oct(m) for p, m in modes.items()}


def save_by_rename(desk, path, text, permissions):
    desk.write("saving.tmp", text)
    chmod(desk, {"saving.tmp": permissions})
    desk.move("saving.tmp", path)


def acl(owner, guest, group, mask, others):
    entries = [(1, owner, -1), (2, guest, 4321), (4, group, -1), (16, mask, -1), (32, others, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"this file system refuses {name}: {error}")


def test_new_files_and_folders_arrive_as_private_as_they_are(desk):
    a, b = desk("a"), desk("b")
    files = {
        "a.md": "a\n",
        "team.md": "t\n",
        "run.sh": "true",
        "x.json": "{}",
        "big.bin": LARGE,
        "d/e/f.md": "",
    }
    for path, content in files.items():
        a.write(path, content)
    modes = {"a.md": 0o600, "team.md": 0o640, "run.sh": 0o700, "x.json": 0o600, "big.bin": 0o600}
    modes |= {"": 0o750, "d": 0o700, "d/e": 0o750, "d/e/f.md": 0o644}
    chmod(a, modes)
    connect(a, b)
    rest(a, b)
    assert_modes([a, b], modes)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_chmod_travels_both_ways_and_rewrites_nothing(pair, stopped):
    a, b = pair({"d/a.md": "a\n", "big.bin": LARGE})
    before = {path: stamp[:2] for path, stamp in b.stamps().items()}
    for changer, file, folder in (a, 0o600, 0o700), (b, 0o640, 0o750), (b, 0o600, 0o700), (a, 0o644, 0o755):
        modes = {"d/a.md": file, "big.bin": file, "d": folder, "": folder}
        if stopped:
            changer.stop()
        chmod(changer, modes)
        if stopped:
            changer.start()
        rest(a, b)
        assert_modes([a, b], modes)
    assert {path: stamp[:2] for path, stamp in b.stamps().items()} == before


def test_of_changes_made_apart_the_private_one_wins(pair):
    a, b = pair({"d/a.md": "a\n", "merged.md": "one\ntwo\n"})
    chmod(a, {"d/a.md": 0o640, "d": 0o750})
    converge(a, b)
    chmod(a, {"d/a.md": 0o600, "d": 0o700, "merged.md": 0o600})
    a.write("merged.md", "one!\ntwo\n"), a.write("both.md", "from a\n")
    chmod(a, {"both.md": 0o600})
    a.run(3)
    chmod(b, {"d/a.md": 0o644, "d": 0o755})
    b.write("merged.md", "one\ntwo!\n"), b.write("both.md", "from b\n")
    assert rest(a, b)["merged.md"] == "one!\ntwo!\n"
    assert_modes([a, b], {"d/a.md": 0o600, "d": 0o700, "merged.md": 0o600, "both.md": 0o600})
    chmod(b, opened := {"d/a.md": 0o644, "d": 0o755, "both.md": 0o644})
    rest(a, b)
    assert_modes([a, b], opened)


def test_an_opening_that_is_found_after_a_closing_has_arrived_loses_too(pair):
    a, b = pair({"a.md": "a\n"})
    chmod(a, {"a.md": 0o640})
    converge(a, b)
    chmod(a, {"a.md": 0o600}), chmod(b, {"a.md": 0o644})
    a.run(3)
    step, b.step = b.step, lambda _: False
    rig.link(a, b), rig.settle(a, b), rig.unlink(a, b)
    assert b.space.replica.state.entry(b"a.md").closed == 3
    b.step = step
    rest(a, b)
    assert_modes([a, b], {"a.md": 0o600})


def test_recovered_copies_and_their_folders_are_private(pair):
    a, b = pair({"d/e/a.md": "a\n", "rival.bin": b"\xff0", "gone.md": "g\n"})
    chmod(a, {"d": 0o700, "rival.bin": 0o600, "gone.md": 0o600})
    a.write("rival.bin", b"\xff1")
    a.run(3)
    a.delete("d"), a.delete("gone.md")
    a.run(5)
    b.write("d/e/a.md", "a\nmore\n"), b.write("rival.bin", b"\xff2"), b.write("gone.md", "g\nmore\n")
    rest(a, b)
    modes = {"Recovered/d": 0o700, "Recovered/rival.bin": 0o600, "rival.bin": 0o600}
    assert_modes([a, b], modes | {"Recovered/gone.md": 0o600})
    chmod(b, {"Recovered/rival.bin": 0o644})
    b.move("Recovered/gone.md", "back.md"), b.move("Recovered/d", "again")
    rest(a, b)
    assert_modes([a, b], {"rival.bin": 0o600, "back.md": 0o600, "again": 0o700})


def test_notes_made_under_one_name_and_renamed_apart_keep_their_own_privacy(pair):
    a, b = pair()
    a.write("Untitled.md", "diary\n"), b.write("Untitled.md", "recipe\n")
    chmod(a, {"Untitled.md": 0o600})
    a.run(3), b.run(3)
    a.move("Untitled.md", "diary.md"), b.move("Untitled.md", "recipe.md")
    rest(a, b)
    assert_modes([a, b], {"diary.md": 0o600, "recipe.md": 0o644})


def test_a_file_that_stands_for_a_private_twin_is_private(pair):
    a, b = pair({"one.md": "same\n", "two.md": "same\n"})
    chmod(b, {"two.md": 0o600})
    a.move("one.md", "both.md")
    a.run(3), b.run(3)
    b.move("two.md", "both.md")
    assert list(rest(a, b)) == ["both.md"]
    assert_modes([a, b], {"both.md": 0o600})
    a.append("both.md", "more\n")
    rest(a, b)
    assert_modes([a, b], {"both.md": 0o600})


def test_an_editor_that_drops_the_mode_opens_nothing(pair):
    a, b = pair({"a.md": "a\n"})
    chmod(a, {"a.md": 0o600})
    converge(a, b)
    save_by_rename(b, "a.md", "a\nb\n", 0o644)
    assert rest(a, b) == {"a.md": "a\nb\n"}
    assert_modes([a, b], {"a.md": 0o600})


def test_a_copy_of_the_folder_that_lost_its_modes_opens_nothing(pair, tmp_path):
    a, b = pair({"d/a.md": "a\n"})
    chmod(a, modes := {"d/a.md": 0o600, "d": 0o700, "": 0o700})
    converge(a, b)
    b.stop()
    b.folder.rename(tmp_path / "old")
    shutil.copytree(tmp_path / "old", b.folder)
    chmod(b, {"d/a.md": 0o644, "d": 0o755, "": 0o755, ".ramet": 0o755})
    b.start()
    rest(a, b)
    assert_modes([a, b], modes | {".ramet": 0o700})


def test_a_joiner_keeps_its_private_copies_private(desk):
    a, b = desk("a"), desk("b")
    for each in a, b:
        each.write("d/same.md", "same\n"), each.write("theirs.md", "t\n"), each.write("older.md", "one\n")
    a.write("merged.md", "one\n"), b.write("merged.md", "two\n"), a.append("older.md", "two\n")
    chmod(a, {"theirs.md": 0o600})
    chmod(b, modes := {"d": 0o700, "d/same.md": 0o600, "merged.md": 0o600, "older.md": 0o600})
    connect(a, b)
    rest(a, b)
    assert_modes([a, b], modes | {"theirs.md": 0o600})


def test_a_strict_umask_restricts_its_own_device_only(desk):
    a, b = desk("a"), under_umask(desk("b"), 0o077)
    a.write("d/a.md", "a\n"), a.write("had.md", "h\n"), b.write("had.md", "h\n")
    chmod(b, {"had.md": 0o600, "": 0o700})
    connect(a, b)
    save_by_rename(b, "d/a.md", "a\nb\n", 0o600)
    b.write("own.md", "mine\n")
    chmod(b, {"own.md": 0o600})
    for each in 0o600, 0o644:
        chmod(a, {"had.md": each})
        rest(a, b)
    assert_modes([a], {"": 0o755, "d": 0o755, "d/a.md": 0o644, "had.md": 0o644, "own.md": 0o600})
    assert_modes([b], {"": 0o700, "d": 0o700, "d/a.md": 0o600, "had.md": 0o600})


@pytest.mark.parametrize("fixed", [0o700, 0o777])
def test_a_file_system_with_one_mode_changes_none_elsewhere(fixed):
    clock = FakeClock()
    a, fat = FakeDesk("a", clock), FakeDesk("fat", clock)
    fat.folder.fixed_mode = fixed
    for path in b"d/private.md", b"open.md":
        a.folder.save(path, b"one\n")
    fat.folder.save(b"open.md", b"one\n")
    a.folder.chmod(b"d/private.md", 0o600), a.folder.chmod(b"d", 0o700)
    connect(a, fat)
    for path in b"d/private.md", b"open.md":
        fat.folder.save(path, b"one\ntwo\n", atomic=True)
    converge(a, fat)
    fat.stop()
    fat.folder.remount(fixed ^ 0o077)
    fat.start()
    vector = dict(a.space.replica.vector)
    assert converge(a, fat)[b"open.md"] == b"one\ntwo\n"
    assert [a.folder.mode(path) for path in (b"d", b"d/private.md", b"open.md")] == [0o700, 0o600, 0o644]
    assert a.space.replica.vector == vector and fat.problems == []


def test_what_the_first_release_shared_gets_its_privacy_recorded(desk, monkeypatch):
    a, b = desk("a"), under_umask(desk("b"), 0o077)
    a.write("d/private.md", "p\n"), a.write("open.md", "o\n"), b.write("own.md", "b\n")
    chmod(a, {"d/private.md": 0o600, "d": 0o700}), chmod(b, {"own.md": 0o600})
    with monkeypatch.context() as first_release:
        for module in "content.reader", "write.installer", "disk.modes":
            first_release.setattr(f"ramet.daemon.notes.{module}.shut_by", lambda *_: 0)
        first_release.setattr(
            "ramet.daemon.notes.ledger.ledger.pack", lambda record: cbor2.dumps(record[1:11])
        )
        first_release.setattr(
            "ramet.daemon.notes.privacy.from_disk.PrivacyRecorder.record_all", lambda _, paths: paths.clear()
        )
        connect(a, b)
        a.stop(), b.stop()
    assert mode(a, "own.md") == 0o644
    before = {path: stamp[:2] for path, stamp in a.stamps().items()}
    a.start(), b.start()
    rest(a, b)
    assert_modes([a], {"d": 0o700, "d/private.md": 0o600, "open.md": 0o644, "own.md": 0o600})
    assert [b.space.replica.state.entry(path).closed for path in (b"d", b"d/private.md")] == [3, 3]
    assert {path: stamp[:2] for path, stamp in a.stamps().items()} == before


@pytest.mark.parametrize("content", [b"text\n", LARGE], ids=["note", "attachment"])
def test_nothing_on_its_way_in_or_out_is_ever_more_open(pair, monkeypatch, content):
    a, b = pair({"was open.md": content})
    seen = set()

    def watching(method):
        def call(self, *arguments):
            seen.update(each.stat().st_mode & 0o077 for each in (b.folder / ".ramet").iterdir())
            return method(self, *arguments)

        return call

    for name in "write", "set_access", "close":
        monkeypatch.setattr(RealFile, name, watching(getattr(RealFile, name)))
    a.write("new.md", content + b"new\n"), a.write("was open.md", content + b"secret\n")
    chmod(a, modes := {"new.md": 0o600, "was open.md": 0o600})
    converge(a, b)
    assert_modes([b], modes)
    assert seen == {0}


@pytest.mark.parametrize("content", [b"text\n", LARGE], ids=["note", "attachment"])
def test_a_replaced_file_keeps_its_mode_group_acl_and_attributes(pair, content):
    a, b = pair({"a.md": content})
    path = b.folder / "a.md"
    set_attribute(path, "user.tag", b"red")
    set_attribute(path, ACL, acl(6, 6, 4, 6, 4))
    group = 4321 if os.geteuid() == 0 else [os.getegid(), *os.getgroups()][-1]
    os.chown(path, -1, group)
    a.write("a.md", content + b"more\n")
    assert converge(a, b)["a.md"] == content + b"more\n"
    assert (os.getxattr(path, "user.tag"), os.getxattr(path, ACL)) == (b"red", acl(6, 6, 4, 6, 4))
    assert (path.stat().st_gid, mode(b, "a.md"), mode(a, "a.md")) == (group, 0o664, 0o644)


def test_an_acl_that_lets_one_user_in_does_not_open_the_file_to_the_group(pair):
    a, b = pair({"a.md": "a\n"})
    chmod(a, {"a.md": 0o600})
    converge(a, b)
    set_attribute(a.folder / "a.md", ACL, acl(6, 4, 0, 4, 0))
    converge(a, b)
    b.append("a.md", "b\n")
    rest(a, b)
    assert (mode(b, "a.md"), os.getxattr(a.folder / "a.md", ACL)) == (0o600, acl(6, 4, 0, 4, 0))


def test_a_default_acl_restricts_what_arrives_in_its_folder(pair):
    a, b = pair({"d/first.md": "1\n"})
    set_attribute(b.folder / "d", DEFAULT_ACL, acl(7, 5, 0, 5, 0))
    a.write("d/a.md", "a\n"), a.write("d/e/b.md", "b\n"), a.write("d/private.md", "p\n")
    chmod(a, {"d/private.md": 0o600})
    rest(a, b)
    assert [os.getxattr(b.folder / path, ACL) for path in ("d/a.md", "d/e/b.md")] == [acl(6, 5, 0, 4, 0)] * 2
    assert mode(b, "d/private.md") == 0o600
    assert_modes([a], {"d/a.md": 0o644, "d/e": 0o755})


@pytest.mark.parametrize("refused", ["setxattr", "chown"])
def test_what_cannot_be_kept_leaves_the_file_less_open(pair, monkeypatch, refused):
    if os.geteuid():
        pytest.skip("only root can give a file to any group")
    a, b = pair({"a.md": "a\n"})
    os.chown(b.folder / "a.md", -1, 4321)
    set_attribute(b.folder / "a.md", ACL, acl(6, 0, 4, 4, 4))

    def refuse(*_):
        raise OSError(errno.EPERM, "refused")

    monkeypatch.setattr(os, refused, refuse)
    a.append("a.md", "b\n")
    rest(a, b)
    assert (b.read("a.md"), mode(b, "a.md"), mode(a, "a.md")) == ("a\nb\n", 0o600, 0o644)


def test_a_file_that_cannot_be_closed_is_reported(pair, monkeypatch):
    a, b = pair({"d/a.md": "a\n"})
    chmod(a, {"d": 0o700})
    monkeypatch.setattr(b.engine.folder, "set_folder_mode", lambda *_: None)
    converge(a, b)
    assert any("private elsewhere" in problem for problem in b.problems)


def test_a_folder_of_ones_own_under_recovered_closes_once_a_private_folders_file_is_in_it(pair):
    a, b = pair({"d/x.md": "one\n", "Recovered/d/mine.md": "mine\n"})
    chmod(a, {"d": 0o700})
    converge(a, b)
    a.delete("d/x.md")
    b.append("d/x.md", "two\n")
    assert "Recovered/d/x.md" in converge(a, b)
    assert_modes([a, b], {"Recovered/d": 0o700})
