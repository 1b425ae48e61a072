"""A folder that goes away, is wiped, or comes back from a backup; and a joiner's own copy."""

import os
import shutil

import pytest

from ramet.storage.steps import finish
from tests import rig
from tests.daemon.notes.desks import FakeDesk, connect, converge, rest, texts

MANY = {f"dir{number % 3}/note{number}.md": f"the text of note {number}\n" for number in range(24)}


def meet(a, b):
    a.run(3), b.run(3)
    rig.meet(a, b)


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
@pytest.mark.parametrize("replaced", [False, True], ids=["absent", "empty"])
def test_a_folder_that_goes_away_deletes_nothing_and_resumes(pair, tmp_path, replaced, stopped):
    a, b = pair({"note.md": "one\n"})
    if stopped:
        a.stop()
    a.folder.rename(tmp_path / "away")
    if replaced:
        a.folder.mkdir()
    if stopped:
        a.start()
    b.write("new.md", "two\n")
    meet(a, b)
    assert sorted(b.files()) == ["new.md", "note.md"]
    assert os.listdir(a.folder) == [] if replaced else not a.folder.exists()
    (problem,) = a.problems
    assert str(a.folder) in problem and ("marker" if replaced else "No such file") in problem
    (tmp_path / "away").replace(a.folder)
    a.run(4)
    a.append("note.md", "more\n")
    assert rest(a, b) == {"note.md": "one\nmore\n", "new.md": "two\n"}


def test_a_folder_that_goes_away_at_any_point_of_a_scan_deletes_nothing():
    clock = rig.FakeClock()
    a, b = FakeDesk("a", clock), FakeDesk("b", clock)
    for name in (b"one.md", b"dir/two.md", b"dir/deep/three.md"):
        a.folder.save(name, name)
    files = connect(a, b)
    for calls in range(16):
        left = iter(range(calls))
        a.stop()
        a.folder.hook = lambda *_, left=left: setattr(a.folder, "mounted", next(left, None) is not None)
        a.start().run(5)
        a.folder.hook, a.folder.mounted = None, True
        a.engine.hint(b"")
        assert converge(a, b) == files
        assert a.problems == []


def test_a_new_empty_folder_is_filled_once_confirmed(pair):
    a, b = pair({"note.md": "one\n"})
    shutil.rmtree(a.folder)
    a.write("own.md", "two\n")
    a.run(4)
    finish(a.engine.confirming())
    assert rest(a, b) == {"note.md": "one\n", "own.md": "two\n"}


def delete(desk):
    for folder in ("dir0", "dir1"):
        desk.delete(folder)


def blank(desk):
    for path in list(MANY)[:16]:
        desk.write(path, "")
        desk.run(0.05)


def roll_back(desk):
    for path in list(MANY)[:16]:
        desk.write(path, MANY[path])
        desk.run(0.05)


@pytest.mark.parametrize("decision", ["confirm", "undo"])
@pytest.mark.parametrize("accident", [delete, blank, roll_back])
def test_a_mass_change_is_held_until_someone_decides(pair, accident, decision):
    a, b = pair(MANY)
    for path in MANY:
        b.append(path, "newer\n")
    before = converge(a, b)
    accident(a)
    damaged = a.files()
    meet(a, b)
    a.stop()
    a.start().write("other.md", "still flows\n")
    meet(a, b)
    other = {"other.md": b"still flows\n"}
    assert b.files() == before | other
    (problem,) = a.problems
    assert "16 were" in problem and "ramet confirm" in problem
    finish(a.engine.confirming()) if decision == "confirm" else a.engine.mass_change.revert(b"")
    assert rest(a, b) == texts((damaged if decision == "confirm" else before) | other)


def test_a_roll_back_to_versions_from_before_this_device_joined_is_held(pair, desk):
    (a,) = pair(MANY, names="a")
    for path in MANY:
        a.append(path, "newer\n")
    a.run()
    b = desk("b")
    files = converge(a, b.join(a, b.settings))
    roll_back(b)
    meet(a, b)
    assert a.files() == files
    assert "16 were rolled back" in b.problems[0]


def test_one_file_can_be_taken_out_of_a_hold(pair):
    a, b = pair(MANY)
    delete(a)
    a.run(3)
    a.engine.mass_change.revert(b"dir0/note3.md")
    meet(a, b)
    assert (a.read("dir0/note3.md"), len(b.files())) == (MANY["dir0/note3.md"], 24)
    assert "15 were deleted" in a.problems[0]
    finish(a.engine.confirming())
    assert len(rest(a, b)) == 9


def test_a_hold_ends_when_the_files_come_back(pair, tmp_path):
    a, b = pair(MANY)
    for folder in ("dir0", "dir1"):
        (a.folder / folder).rename(tmp_path / folder)
    a.run(3)
    assert a.problems
    for folder in ("dir0", "dir1"):
        (tmp_path / folder).rename(a.folder / folder)
    assert rest(a, b) == MANY


def test_half_of_the_files_and_any_renames_are_not_held(pair):
    a, b = pair(MANY)
    for path in MANY:
        a.move(path, path.replace("note", "page"))
    assert len(converge(a, b)) == 24
    for path in list(MANY)[:12]:
        a.delete(path.replace("note", "page"))
    assert len(rest(a, b)) == 12


def test_an_identical_copy_joins_untouched(desk):
    a, b = desk("a"), desk("b")
    for each in (a, b):
        each.write("dir/note.md", "one\n")
        each.write("film.bin", bytes(2 << 20))
    stamps = b.stamps()
    connect(a, b)
    assert b.stamps() == stamps
    assert "differences" not in b.space.kind.status()
    assert len(b.space.replica.vector) == 1  # b recorded nothing.


def test_an_old_copy_with_its_own_edits_joins_and_deletes_nothing(pair, desk):
    names = ("stale.md", "edited.md", "absent.md", "old/renamed.md", "deleted.md")
    (a,) = pair({name: f"top of {name}\nsecond line\n" for name in names}, names="a")
    b = desk("b")
    shutil.copytree(a.folder, b.folder, dirs_exist_ok=True)
    for name in ("stale.md", "edited.md"):
        a.replace(name, "second line", "2nd line\nfrom a")
    a.move("old", "new")
    a.delete("deleted.md")
    a.run(3)
    b.write("edited.md", "from b\ntop of edited.md\nsecond line\n")
    b.write("own.md", "mine\n")
    b.delete("absent.md")
    converge(a, b.join(a, b.settings))
    assert {label: found["paths"] for label, found in b.space.kind.status()["differences"].items()} == {
        "out of date here, now updated": ["deleted.md", "old/renamed.md", "stale.md"],
        "differed, now merged": ["edited.md"],
        "only here, now shared": ["own.md"],
    }
    assert rest(a, b) == {
        "stale.md": "top of stale.md\n2nd line\nfrom a\n",
        "edited.md": "from b\ntop of edited.md\n2nd line\nfrom a\n",
        "absent.md": "top of absent.md\nsecond line\n",
        "new/renamed.md": "top of old/renamed.md\nsecond line\n",
        "own.md": "mine\n",
    }


def test_a_joiner_rests_when_a_folder_is_deleted_while_its_files_are_on_their_way(desk):
    a, b = desk("a"), desk("b")
    a.write("dir/note.md", "one\n")
    a.found("notes", a.settings).run(3)
    b.join(a, b.settings)
    folder, note = a.space.replica.frames(b.space.replica.missing(a.space.replica.vector))
    b.space.receive([folder]), b.run(1)
    b.delete("dir")
    b.space.receive([note]), b.run(1)
    assert b.space.joining and not b.engine.busy()
    assert "one\n" in rest(a, b).values()


def test_a_joiners_different_attachment_is_kept(pair, desk):
    (a,) = pair({"scan.pdf": b"a" * 50_000}, names="a")
    b = desk("b")
    b.write("scan.pdf", b"b" * 50_000)
    assert sorted(rest(a, b.join(a, b.settings)).values()) == ["a" * 50_000, "b" * 50_000]


@pytest.mark.parametrize("meets_at_once", [False, True])
@pytest.mark.parametrize(
    "restored", [{"folder"}, {"state"}, {"folder", "state"}], ids=lambda s: "+".join(sorted(s))
)
def test_old_and_new_edits_survive_a_restore_from_backup(pair, tmp_path, restored, meets_at_once):
    a, b = pair({"note.md": "one\ntwo\n", "other.md": "other\n"})
    a.stop()
    state = a.disk.copy()
    shutil.copytree(a.folder, tmp_path / "backup")
    a.start().append("note.md", "after the backup\n")
    a.write("later.md", "made after it\n")
    b.append("other.md", "from b\n")
    converge(a, b)
    a.stop()
    if "folder" in restored:
        shutil.rmtree(a.folder)
        shutil.copytree(tmp_path / "backup", a.folder)
    if "state" in restored:
        a.disk = state
    a.write("note.md", "after the restore\n" + a.read("note.md"))
    a.start().run(0 if meets_at_once else 20)
    assert rest(a, b) == {
        "note.md": "after the restore\none\ntwo\nafter the backup\n",
        "other.md": "other\nfrom b\n",
        "later.md": "made after it\n",
    }


def test_a_clone_and_its_original_both_keep_their_edits(pair, desk):
    a, b = pair({"dir/note.md": "one\ntwo\nthree\n", "gone.md": "x\n"})
    a.stop()
    clone = desk("clone")
    shutil.copytree(a.folder, clone.folder, dirs_exist_ok=True)
    clone.disk, clone.identity = a.disk.copy(), a.identity
    clone.start().space.settings.update(clone.settings)
    clone.space.save_settings()
    clone.start().write("dir/note.md", "one\ntwo\nthree\nclone\n")
    clone.delete("gone.md")
    a.start().write("dir/note.md", "original\none\nthree\n")
    assert rest(a, b, clone) == {"dir/note.md": "original\none\nthree\nclone\n"}


def test_a_lost_ledger_deletes_nothing(pair):
    a, b = pair({"note.md": "one\n", "kept.md": "two\n"})
    a.stop()
    a.disk.remove("ledger")
    a.delete("kept.md")
    a.append("note.md", "more\n")
    assert rest(a.start(), b) == {"note.md": "one\nmore\n", "kept.md": "two\n"}


@pytest.mark.parametrize("edited", [False, True], ids=["as it was", "edited since"])
def test_folders_whose_only_record_was_damaged_stay_with_all_that_is_in_them(pair, edited):
    a, b = pair({"note.md": "one\n"})
    log = a.disk.sub("log")
    (name,) = log.names()
    end = log.size(name)
    a.write("new/deep/diary.md", "two\n"), (a.folder / "empty").mkdir(), a.run(3)
    a.stop(), log.flip(name, end + 40), a.disk.remove("snapshot")
    if edited:
        a.append("new/deep/diary.md", "three\n"), a.write("new/added.md", "four\n")
    converge(a.start(), b)
    a.space.give_up_on_lost_frames()
    later = {"new/deep/diary.md": "two\nthree\n", "new/added.md": "four\n"} if edited else {}
    assert rest(a, b) == {"note.md": "one\n", "new/deep/diary.md": "two\n", "empty": None} | later


@pytest.mark.parametrize("typed", ["", "- eggs\n"])
def test_a_restored_state_does_not_merge_a_new_note_into_the_one_that_had_its_path(pair, typed):
    a, b = pair({"d/x.md": "old words of the first note\n"})
    a.stop()
    state = a.disk.copy()
    a.start()
    b.move("d", "e"), b.run(3)
    b.write("d/x.md", text := "- tea\n- milk\n- rice\n")
    expected = rest(a, b)
    a.stop()
    a.disk = state
    a.append("d/x.md", typed)
    a.start()
    assert rest(a, b) == expected | {"d/x.md": text + typed}
