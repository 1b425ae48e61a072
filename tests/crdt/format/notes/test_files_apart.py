"""Creates, renames and deletes made on devices that cannot reach each other."""

import re

import pytest

from tests.crdt.format.notes.devices import meet, sharing

NOTE = "one\ntwo\nthree\n"
EDITED = "one\ntwo, edited\nthree\n"


def test_a_rename_and_an_edit_give_one_file(a, b):
    sharing(a, b, {"note.md": NOTE})
    a.move("note.md", "kept/renamed.md")
    assert "one" not in repr(a.minted)
    b.write("note.md", EDITED)
    assert meet(a, b) == {"kept/renamed.md": EDITED}


def test_a_renamed_folder_takes_along_edits_and_new_files(a, b):
    sharing(a, b, {"old/note.md": NOTE})
    a.move("old", "new")
    b.write("old/note.md", EDITED)
    b.write("old/sub/added.md", "added\n")
    assert meet(a, b) == {"new/note.md": EDITED, "new/sub/added.md": "added\n"}
    assert a.folders() == ["new", "new/sub"]


@pytest.mark.parametrize(
    "base, commits",
    [
        ("a\n\nb\n", ["a\n\nnew one\n\nb\n", "a\n\nnew one here\nnew two\n\nb\n"]),
        ("a\nteh old dog\nb\n", ["a\nthe old dog\nx1\nb\n", "a\nthe young dog\nx0\nx1\nx2\nb\n"]),
    ],
)
def test_commits_pulled_one_by_one_and_all_at_once_count_once(a, b, base, commits):
    sharing(a, b, {"note.md": base})
    for text in commits:
        a.write("note.md", text)
    b.write("note.md", text)
    assert meet(a, b) == {"note.md": text}
    a.adopt(a.folded())
    assert meet(a, b) == {"note.md": text}
    a.write("note.md", "top\n" + text)
    b.write("note.md", text + "end\n")
    assert meet(a, b) == {"note.md": "top\n" + text + "end\n"}


def test_of_two_new_names_one_wins(a, b):
    sharing(a, b, {"note.md": NOTE})
    a.move("note.md", "from a.md")
    b.move("note.md", "Note.md")
    b.write("Note.md", EDITED)
    assert meet(a, b) in ({"from a.md": EDITED}, {"Note.md": EDITED})


def test_a_rename_and_a_move_both_hold(a, b):
    sharing(a, b, {"note.md": NOTE, "dir/x.md": "x\n"})
    a.move("note.md", "renamed.md")
    a.move("dir", "folder")
    b.move("note.md", "dir/note.md")
    b.move("dir", "top/dir")
    assert meet(a, b) == {"top/folder/renamed.md": NOTE, "top/folder/x.md": "x\n"}


def test_edits_follow_swapped_names(a, b):
    sharing(a, b, {"x.md": NOTE, "y.md": "why\n"})
    x, y, root = a.entry("x.md").version, a.entry("y.md").version, a.entry("").version
    a.commit(lambda draft: (draft.move(x, root, b"y.md"), draft.move(y, root, b"x.md")))
    b.write("x.md", EDITED)
    assert meet(a, b) == {"y.md": EDITED, "x.md": "why\n"}


def test_folders_moved_into_each_other_keep_every_file(a, b):
    sharing(a, b, {"x/1.md": "1\n", "y/2.md": "2\n"})
    a.move("x", "y/x")
    b.move("y", "x/y")
    assert meet(a, b) in ({"y/x/1.md": "1\n", "y/2.md": "2\n"}, {"x/1.md": "1\n", "x/y/2.md": "2\n"})


def test_a_folder_move_below_a_snapshot_applies(a, b):
    sharing(a, b, {"x/1.md": "1\n", "y/2.md": "2\n"})
    a.move("x", "y/x")
    b.move("y", "x/y")
    a.restart()
    b.restart()
    assert sorted(meet(a, b).values()) == ["1\n", "2\n"]


def test_an_unseen_edit_of_a_deleted_file_is_recovered_as_its_author_had_it(a, b):
    sharing(a, b, {"dir/note.md": NOTE})
    a.write("dir/note.md", "zero\n" + NOTE)
    a.delete("dir/note.md")
    b.write("dir/note.md", EDITED)
    assert meet(a, b) == {"Recovered/dir/note.md": EDITED}


def test_a_deleted_folder_gives_up_only_unseen_writing(a, b):
    sharing(a, b, {"dir/edited.md": NOTE, "dir/sub/untouched.md": "same\n"})
    a.delete("dir")
    b.write("dir/edited.md", EDITED)
    b.write("dir/sub/new.md", "new\n")
    b.write("dir/empty.md", "")
    b.mkdir("dir/nothing")
    assert meet(a, b) == {"Recovered/dir/edited.md": EDITED, "Recovered/dir/sub/new.md": "new\n"}
    assert a.folders() == ["Recovered", "Recovered/dir", "Recovered/dir/sub"]


@pytest.mark.parametrize(("path", "deleted"), [("note.md", "note.md"), ("dir/note.md", "dir")])
@pytest.mark.parametrize(("text", "is_new"), [("mine\n", True), (NOTE, False), ("", False), ("-\n", False)])
def test_a_delete_holds_against_an_unseen_create(a, b, path, deleted, text, is_new):
    a.write(path, NOTE)
    a.delete(deleted)
    b.write(path, text)
    assert meet(a, b) == ({f"Recovered/{path}": text} if is_new else {})


def test_a_delete_holds_against_a_rename(a, b):
    sharing(a, b, {"note.md": NOTE})
    a.delete("note.md")
    b.move("note.md", "other.md")
    assert meet(a, b) == {}


@pytest.mark.parametrize("text", [NOTE, ""])
def test_a_file_moved_into_a_deleted_folder_is_recovered(a, b, text):
    sharing(a, b, {"dir/x.md": "x\n", "old.md": text})
    a.delete("dir")
    b.move("old.md", "dir/old.md")
    assert meet(a, b) == {"Recovered/dir/old.md": text}


def test_what_is_moved_out_of_a_deleted_folder_survives(a, b):
    sharing(a, b, {"dir/x.md": "x\n", "dir/sub/y.md": "y\n", "dir/z.md": "z\n"})
    a.delete("dir")
    b.move("dir/x.md", "x.md")
    b.move("dir/sub", "sub")
    assert meet(a, b) == {"x.md": "x\n", "sub/y.md": "y\n"}


@pytest.mark.parametrize("leave", ["delete", "move"])
def test_a_name_used_again_is_a_new_file(a, b, leave):
    sharing(a, b, {"note.md": NOTE})
    a.delete("note.md") if leave == "delete" else a.move("note.md", "was.md")
    a.write("note.md", "fresh\n")
    b.write("note.md", EDITED)
    old = "Recovered/note.md" if leave == "delete" else "was.md"
    assert meet(a, b) == {"note.md": "fresh\n", old: EDITED}


def test_devices_agree_on_a_name_that_has_been_used_many_times(a, b):
    for number in range(20):
        for device in (a, b):
            device.write("Untitled.md", f"{number} from {device.writer[:1].decode()}\n")
        assert len(meet(a, b)["Untitled.md"].splitlines()) == 2
        a.move("Untitled.md", f"{number}.md")
        b.pull(a)
    assert len(meet(a, b)) == 20


def test_a_name_is_used_again_within_one_commit(a, b):
    sharing(a, b, {"dir/note.md": NOTE})
    folder, note = a.entry("dir").version, a.entry("dir/note.md").version

    def replace(draft):
        draft.delete_folder(folder, [note])
        again = draft.create_folder(a.entry("").version, b"dir")
        created = draft.create(again, b"note.md", a.content("note.md", "first\n"))
        draft.save(created, b"note.md", a.content("note.md", "second\n"))

    a.commit(replace)
    assert meet(a, b) == {"dir/note.md": "second\n"}


def test_one_journal_comes_of_three(a, b, c):
    template = "# Tasks\n\n# Notes\n"
    a.write("journals/today.md", "# Tasks\n- from a\n\n# Notes\n")
    b.write("journals/today.md", template)
    b.write("journals/today.md", template + "from b\n")
    c.write("journals/today.md", "")
    assert meet(a, b, c) == {"journals/today.md": "# Tasks\n- from a\n\n# Notes\nfrom b\n"}
    assert a.folders() == ["journals"]
    c.move("journals", "diary")
    assert list(meet(a, b, c)) == ["diary/today.md"]


def test_a_file_that_the_disk_has_not_seen_merges_with_a_new_one(a, b):
    sharing(a, b, {"today.md": "from a\n"})
    b.commit(lambda draft: draft.create(b.entry("").version, b"today.md", b.content("today.md", "from b\n")))
    assert sorted(meet(a, b)["today.md"].splitlines()) == ["from a", "from b"]


@pytest.mark.parametrize("first_text", ["", "# Template\n"])
@pytest.mark.parametrize("other_name", ["Untitled.md", "b.md"])
def test_untitled_notes_that_are_renamed_stay_two(a, b, first_text, other_name):
    for device, text in ((a, "apples\n"), (b, "boats\n")):
        device.write("Untitled.md", first_text)
        device.write("Untitled.md", first_text + text)
    a.move("Untitled.md", "a.md")
    b.move("Untitled.md", other_name)
    assert meet(a, b) == {"a.md": first_text + "apples\n", other_name: first_text + "boats\n"}
    b.delete("a.md")
    a.write(other_name, "boats and more\n")
    assert meet(a, b) == {other_name: "boats and more\n"}


def test_untitled_folders_that_are_renamed_stay_two(a, b):
    for device, name in ((a, "apples"), (b, "boats")):
        device.write("Untitled/sub/index.md", f"{name}\n")
        device.move("Untitled", name)
    assert meet(a, b) == {"apples/sub/index.md": "apples\n", "boats/sub/index.md": "boats\n"}
    a.delete("apples/sub")
    assert meet(a, b) == {"boats/sub/index.md": "boats\n"}


@pytest.mark.parametrize("b_did", ["create", "create and rename", "create under the new name"])
def test_the_same_file_added_on_both_and_renamed_stands_once(a, b, b_did):
    a.write("x.md", NOTE)
    a.move("x.md", "y.md")
    b.write("y.md" if "new name" in b_did else "x.md", NOTE)
    if "rename" in b_did:
        b.move("x.md", "y.md")
    assert meet(a, b) == {"y.md": NOTE}
    b.write("y.md", EDITED)
    assert meet(a, b) == {"y.md": EDITED}
    a.delete("y.md")
    assert meet(a, b) == {}


def test_a_file_and_a_folder_on_one_path_both_survive(a, b):
    a.write("thing", "a file\n")
    b.write("thing/inner.md", "inside\n")
    files = meet(a, b)
    assert files.pop("thing/inner.md") == "inside\n"
    ((name, text),) = files.items()
    assert re.fullmatch(r"thing \([0-9a-f]{6}\)", name) and text == "a file\n"


def clash(a, b, name):
    sharing(a, b, {"x.md": "x\n", "y.md": "y\n"})
    a.move("x.md", name)
    b.move("y.md", name)
    files = meet(a, b)
    assert sorted(files.values()) == ["x\n", "y\n"] and name in files
    (suffixed,) = set(files) - {name}
    return files, suffixed


def test_a_file_with_a_suffix_is_edited_and_renamed_like_any_other(a, b):
    files, suffixed = clash(a, b, "same.md")
    assert re.fullmatch(r"same \([0-9a-f]{6}\)\.md", suffixed)
    a.write(suffixed, "edited\n")
    assert meet(a, b) == {"same.md": files["same.md"], suffixed: "edited\n"}
    b.move(suffixed, "own.md")
    assert meet(a, b) == {"same.md": files["same.md"], "own.md": "edited\n"}


def test_deleting_a_file_does_not_hand_its_name_to_its_rival(a, b):
    files, suffixed = clash(a, b, "same.md")
    a.delete("same.md")
    assert meet(a, b) == {suffixed: files[suffixed]}


def test_a_suffix_fits_in_the_longest_name(a, b):
    _, suffixed = clash(a, b, "é" * 126 + ".md")
    assert len(suffixed.encode()) <= 255 and suffixed.endswith(").md")


def test_a_file_that_really_has_the_suffix_keeps_its_name(a, b, c):
    _, suffixed = clash(a, b, "same.md")
    c.write(suffixed, "mine\n")
    files = meet(a, b, c)
    assert files[suffixed] == "mine\n" and sorted(files.values()) == ["mine\n", "x\n", "y\n"]


def test_an_edit_waits_for_the_one_that_it_builds_on(a, b, c):
    sharing(a, b, {"note.md": NOTE})
    c.pull(a)
    a.write("note.md", NOTE + "four\n")
    b.pull(a)
    b.write("note.md", NOTE + "four\nfive\n")
    c.receive(b.minted)
    assert c.files() == {"note.md": NOTE}
    c.receive(a.minted)
    assert c.files() == meet(a, b, c) == {"note.md": NOTE + "four\nfive\n"}


@pytest.mark.parametrize("deleted", ["dir/note.md", "dir"])
def test_a_recovered_file_is_edited_moved_and_deleted_like_any_other(a, b, deleted):
    sharing(a, b, {"dir/note.md": NOTE})
    a.delete(deleted)
    b.write("dir/note.md", EDITED)
    meet(a, b)
    a.write("Recovered/dir/note.md", "zero\n" + EDITED)
    b.write("Recovered/dir/note.md", EDITED + "four\n")
    both = "zero\n" + EDITED + "four\n"
    b.write("Recovered/dir/beside.md", "beside\n")
    assert meet(a, b) == {"Recovered/dir/note.md": both, "Recovered/dir/beside.md": "beside\n"}
    a.move("Recovered/dir", "back")
    assert meet(a, b) == {"back/note.md": both, "back/beside.md": "beside\n"}
    b.delete("back/note.md")
    b.delete("Recovered")
    assert meet(a, b) == {"back/beside.md": "beside\n"}


def test_deleting_a_recovered_file_leaves_nothing(a, b):
    sharing(a, b, {"note.md": NOTE})
    a.delete("note.md")
    b.write("note.md", EDITED)
    meet(a, b)
    a.delete("Recovered/note.md")
    assert meet(a, b) == {} and b.folders() == []


def test_of_two_notes_that_began_under_one_name_each_version_leads_to_its_own(a, b):
    a.write("log.md", "from a\n"), b.write("log.md", "from b\n")
    versions = [each.entry("log.md").version for each in (a, b)]
    a.move("log.md", "a.md")
    assert meet(a, b) == {"a.md": "from a\n", "log.md": "from b\n"}
    assert [[entry.path for entry in a.state.entries_of(each)] for each in versions] == [
        [b"a.md"],
        [b"log.md"],
    ]
