"""A folder that comes back from a backup does not undo the renames made since."""

import shutil
import subprocess

import pytest

from ramet.storage.steps import finish
from tests.daemon.notes.desks import converge, rest

NAMES = ["first.md", "x.md", "y.md", "draft/a.md", "draft/sub/b.md", "p/same.md", "q/same.md", "gone.md"]
RESTORES = {
    "into an emptied folder": "rm -r a; cp -a backup a",
    "over the files": "cp -a backup/. a",
    "by tar": "tar -C backup -c . | tar -C a -x",
}


def swap(desk, one, other):
    desk.move(one, "spare")
    desk.move(other, one)
    desk.move("spare", other)


def rename_much(desk, suffix, before):
    desk.move(f"first{before}.md", f"first{suffix}.md")
    desk.move(f"draft{before}", f"draft{suffix}")
    desk.move(f"empty{before}", f"empty{suffix}")
    desk.move(f"gone{before}.md", f"gone{suffix}.md")
    swap(desk, "x.md", "y.md")
    swap(desk, "p", "q")


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize("restore", RESTORES)
def test_renames_hold_when_the_folder_is_restored(pair, tmp_path, restore, is_running):
    a, b = pair({name: f"{name} {name}1 {name}2 {name}3\n" for name in NAMES})
    (a.folder / "empty").mkdir()
    converge(a, b)
    rename_much(a, "2", "")
    converge(a, b)
    shutil.copytree(a.folder, tmp_path / "backup")
    rename_much(b, "3", "2")
    converge(a, b)
    b.append("first3.md", "after the backup\n")
    b.delete("gone3.md")
    expected = rest(a, b)
    if not is_running:
        a.stop()
    subprocess.run(RESTORES[restore], shell=True, check=True, cwd=tmp_path)
    a.append("draft2/a.md", "after the restore\n")
    expected["draft3/a.md"] += "after the restore\n"
    if not is_running:
        a.start()
    a.engine.poke()
    a.run(10)
    assert rest(a, b) == expected
    a.move("first3.md", "first2.md")
    assert "first2.md" in rest(a, b)


def test_renames_hold_when_the_marker_is_restored_last(pair, tmp_path):
    a, b = pair({name: f"{name}\n" for name in ("old.md", "x.md", "y.md")})
    shutil.copytree(a.folder, tmp_path / "backup")
    a.move("old.md", "new.md")
    swap(a, "x.md", "y.md")
    expected = rest(a, b)
    a.delete("x.md")  # tar unlinks a file before it writes it.
    a.run()
    subprocess.run("touch -t 202001010000 backup/*; cp -a backup/* a", shell=True, check=True, cwd=tmp_path)
    a.run(1)
    subprocess.run("cp -a backup/.ramet a", shell=True, check=True, cwd=tmp_path)
    a.run(10)
    assert rest(a, b) == expected


@pytest.mark.parametrize("accident", ["rm -r a/.ramet", "rm -r a; cp -a backup a"])
def test_a_rename_to_a_new_name_holds_although_the_folder_is_in_doubt(pair, tmp_path, accident):
    a, b = pair({name: f"{name}\n" for name in ("old.md", "x.md", "draft/a.md")})
    shutil.copytree(a.folder, tmp_path / "backup")
    a.append("x.md", "more\n")
    converge(a, b)
    a.stop()
    subprocess.run(accident, shell=True, check=True, cwd=tmp_path)
    a.move("old.md", "new.md")
    a.move("draft", "final")
    a.start()
    a.run(3)
    finish(a.engine.confirming())
    files = rest(a, b)
    files.pop("draft", None)  # In a copy, nothing shows that the emptied folder was meant to go.
    assert files == {"new.md": "old.md\n", "x.md": "x.md\nmore\n", "final/a.md": "draft/a.md\n"}


@pytest.mark.parametrize("marker_is_first, pause", [(True, 1), (True, 20), (False, 2)])
def test_a_slow_restore_counts_as_no_edit(pair, tmp_path, marker_is_first, pause):
    names = ["edited.md", "gone.md", "same.md", "old.md", "x.md", "y.md", "draft"]
    a, b = pair({name: f"{name}\n" for name in (*names[:-1], "draft/a.md")})
    shutil.copytree(a.folder, tmp_path / "backup")
    subprocess.run("touch -t 202001010000 backup/* backup/*/*", shell=True, check=True, cwd=tmp_path)
    a.append("edited.md", "more\n")
    a.delete("gone.md")
    a.run(3)
    a.move("old.md", "new.md")
    a.move("draft", "final")
    swap(a, "x.md", "y.md")
    expected = rest(a, b)
    for name in [".ramet", *names] if marker_is_first else [*names, ".ramet"]:
        subprocess.run(["cp", "-a", f"backup/{name}", "a"], check=True, cwd=tmp_path)
        a.engine.poke()
        a.run(pause)
    a.run(10)
    # Only files wait for a marker, so a folder that came before it stays, with nothing in it.
    assert rest(a, b) == expected | ({} if marker_is_first else {"draft": None})


def test_a_restored_merge_is_recognised_though_its_file_is_no_page_any_more(pair, tmp_path):
    a, b = pair({"d/x.md": "one\ntwo\nthree\n"})
    a.replace("d/x.md", "one", "one more"), b.append("d/x.md", "four\n")
    converge(a, b)
    shutil.copytree(a.folder, tmp_path / "backup")
    b.write("d/x.md", b.read("d/x.md").encode() + b"caf\xe9\n")
    b.run(3), b.move("d", "e")
    expected = rest(a, b)
    a.stop()
    subprocess.run(RESTORES["into an emptied folder"], shell=True, check=True, cwd=tmp_path)
    a.start().run(10)
    assert rest(a, b) == expected


def restore(desk, backup):
    desk.stop()
    shutil.rmtree(desk.folder)
    shutil.copytree(backup, desk.folder)
    desk.start().run(10)


def test_a_name_with_a_suffix_does_not_return_from_a_backup(pair, tmp_path):
    a, b = pair({"one.md": "tea\n", "two.md": "rice\n"})
    a.move("one.md", "same.md"), b.move("two.md", "same.md")
    [suffixed] = converge(a, b).keys() - {"same.md"}
    shutil.copytree(a.folder, tmp_path / "backup")
    b.move(suffixed, "other.md")
    expected = rest(a, b)
    restore(a, tmp_path / "backup")
    assert rest(a, b) == expected


def test_a_recovered_copy_that_was_moved_out_does_not_return_from_a_backup(pair, tmp_path):
    a, b = pair({"note.md": "tea\n"})
    a.delete("note.md"), b.append("note.md", "rice\n")
    converge(a, b)
    shutil.copytree(a.folder, tmp_path / "backup")
    b.move("Recovered/note.md", "kept.md")
    expected = rest(a, b)
    restore(a, tmp_path / "backup")
    assert rest(a, b) == expected == {"kept.md": "tea\nrice\n"}
