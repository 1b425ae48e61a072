"""A restored state or folder neither doubles text nor brings any back."""

import shutil

import pytest

from tests.daemon.notes.desks import converge, rest
from tests.daemon.notes.record.test_old_buffers import pair as simulated_pair
from tests.sim.mount import Traits


def test_a_state_from_before_the_first_file_knows_the_folder_again(pair):
    a, b = pair()
    a.stop()
    state = a.disk.copy()
    a.start().write("draft.md", "one\n")
    converge(a, b)
    a.move("draft.md", "note.md")
    converge(a, b)
    a.stop()
    a.disk = state
    b.append("note.md", "two\n")
    assert rest(a.start(), b) == {"note.md": "one\ntwo\n"}


@pytest.mark.parametrize("name, is_deleted", [("note.md", False), ("note.md", True), ("renamed.md", True)])
def test_a_backup_of_a_merge_is_an_earlier_version(pair, tmp_path, name, is_deleted):
    a, b = pair({"note.md": "top\nend\n"})
    a.write("note.md", "top\nfrom a\nend\n")
    b.write("note.md", "top\nend\nfrom b\n")
    converge(a, b)
    a.move("note.md", name)
    converge(a, b)
    shutil.copytree(a.folder, tmp_path / "backup")
    a.replace(name, "from a\n", "")
    b.replace(name, "from b\n", "")
    assert converge(a, b) == {name: b"top\nend\n"}
    if is_deleted:
        b.delete(name)
    expected = converge(a, b)
    a.stop()
    shutil.rmtree(a.folder)
    shutil.copytree(tmp_path / "backup", a.folder)
    assert converge(a.start(), b) == expected


def test_a_backup_of_a_merge_stays_deleted_although_its_lines_were_reordered_since(pair, tmp_path):
    a, b = pair({"note.md": "top\nend\n"})
    a.write("note.md", "top\nfrom a\nend\n")
    b.write("note.md", "top\nend\nfrom b\n")
    converge(a, b)
    shutil.copytree(a.folder, tmp_path / "backup")
    a.write("note.md", "end\ntop\nfrom a\nfrom b\n")
    converge(a, b)
    a.delete("note.md")
    converge(a, b)
    a.stop()
    shutil.rmtree(a.folder)
    shutil.copytree(tmp_path / "backup", a.folder)
    assert converge(a.start(), b) == {}


def test_folders_that_a_restore_gives_each_others_inode_numbers_stay_where_they_are():
    a, b = simulated_pair(None, Traits(generations=False))
    for year in b"2026", b"2025":  # The restore makes them in the other order.
        b.folder.save(year + b"/plan.md", b"the plan for " + year)
    files, heads = converge(a, b), dict(a.space.replica.vector)
    inodes = [b.folder.stat(year).inode for year in (b"2025", b"2026")]
    b.stop()
    b.folder.put_back(b.folder.image(), anew=True)
    assert [b.folder.stat(year).inode for year in (b"2026", b"2025")] == inodes
    b.start()
    assert converge(a, b) == files and a.space.replica.vector == heads


def test_a_folder_that_is_archived_and_begun_anew_takes_a_peers_edit_along():
    a, b = simulated_pair(None, Traits(generations=False))
    b.folder.save(b"x/plan.md", b"the old plan\n")
    converge(a, b)
    a.folder.read(b"x/plan.md")
    a.run(5)
    a.folder.save(b"x/plan.md", b"the old plan\nfrom the peer\n")
    b.folder.save(b"x/plan.md", b"done\nthe old plan\n", atomic=True)
    b.folder.move(b"x", b"old")
    b.folder.save(b"x/plan.md", b"a fresh start\n")
    files = converge(a, b)
    assert files[b"x/plan.md"] == b"a fresh start\n"
    assert files[b"old/plan.md"] == b"done\nthe old plan\nfrom the peer\n"
