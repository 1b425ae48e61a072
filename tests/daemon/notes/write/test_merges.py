"""Edits made apart, through real folders, with each device's edit as the later one in turn."""

import json
import os

import pytest

from tests import rig
from tests.daemon.notes.desks import connect, converge, rest

PICTURE = bytes(range(256)) * 100


@pytest.fixture(params=["a is later", "b is later"])
def pair(request, desk):
    def make(files=None, names="ab"):
        desks = [desk(name, rig.FakeClock()) for name in names]
        for path, content in (files or {}).items():
            desks[0].write(path, content)
        connect(*desks)
        desks[request.param == "b is later"].clock.offset += 1000
        return desks

    return make


def merged(pair, base, on_a, on_b, name="note.md"):
    a, b = pair({} if base is None else {name: base})
    a.write(name, on_a)
    b.write(name, on_b)
    files = rest(a, b)
    assert list(files) == [name]
    return files[name]


@pytest.mark.parametrize(
    "base, on_a, on_b, expected",
    [
        pytest.param(
            "one\ntwo\nthree\n", "ONE\ntwo\nthree\n", "one\ntwo\nTHREE\n", ["ONE\ntwo\nTHREE\n"], id="lines"
        ),
        pytest.param(
            "the red fox ran\n",
            "the brown fox ran\n",
            "the red fox slept\n",
            ["the brown fox slept\n"],
            id="words",
        ),
        pytest.param(
            "top",
            "top\na1\na2",
            "top\nb1\nb2",
            ["top\na1\na2\nb1\nb2", "top\nb1\nb2\na1\na2"],
            id="no final newline",
        ),
        pytest.param(
            "- [ ] teh milk\n", "- [x] the milk\n", "- [x] the milk\n", ["- [x] the milk\n"], id="same fix"
        ),
        pytest.param(
            "rent 100\n",
            "rent 150\n",
            "rent 200\n",
            ["rent 150\nrent 200\n", "rent 200\nrent 150\n"],
            id="overlap",
        ),
        pytest.param(None, "", "- mine\n", ["- mine\n"], id="empty journal"),
        pytest.param(None, "-", "- mine", ["- mine"], id="lone dash"),
        pytest.param(
            None,
            "# Work\n- a\n# Home\n",
            "# Work\n# Home\n- b\n",
            ["# Work\n- a\n# Home\n- b\n"],
            id="template",
        ),
        pytest.param(
            "- one\n- buy some milk\n  - cold\n",
            "- one\n  - buy some milk\n    - cold\n",
            "- one\n- buy some oat milk\n  - cold\n  - cheap\n",
            ["- one\n  - buy some oat milk\n    - cold\n    - cheap\n"],
            id="indented and edited",
        ),
        pytest.param(
            "- keep this long first line\n- old\n  - child one\n",
            "- keep this long first line\n",
            "- keep this long first line\n- old\n  - child one changed\n",
            ["- keep this long first line\n- child one changed\n"],
            id="deleted and edited",
        ),
        pytest.param(
            "- plumber\n- tea and rice\n- soap\n",
            "- dentist\n- tea and rice\n- soap\n",
            "- tea and rice\n- soap\n- plumber at ten\n",
            ["- tea and rice\n- soap\n- dentist at ten\n"],
            id="one word reworded, and moved and extended",
        ),
        pytest.param(
            "---\ntitle: x\n---\nbody\n",
            "---\ntitle: y\n---\nbody\n",
            "---\ntitle: z\n---\nbody\n",
            ["---\ntitle: y\n---\nbody\n", "---\ntitle: z\n---\nbody\n"],
            id="one key",
        ),
        pytest.param(
            "one\ntwo\n", "one\r\ntwo\r\n", "one\ntwo more\n", ["one\r\ntwo more\r\n"], id="line ends"
        ),
    ],
)
def test_edits_to_one_page_merge(pair, base, on_a, on_b, expected):
    assert merged(pair, base, on_a, on_b) in expected


def test_three_journals_from_one_template_make_one(pair):
    desks = pair(names="abc")
    for each in desks:
        each.write("journals/today.md", f"# Log\n- from {each.name}\n# End\n")
    first, *middle, last = rest(*desks)["journals/today.md"].splitlines()
    assert (first, sorted(middle), last) == ("# Log", ["- from a", "- from b", "- from c"], "# End")


def test_json_merges_by_key(pair):
    text = merged(pair, '{"x": 1, "y": 1}', '{"x": 2, "y": 1}', '{"x": 1, "y": 3}', name="app.json")
    assert json.loads(text) == {"x": 2, "y": 3}


@pytest.mark.parametrize("size", [1, 50], ids=["stored", "served from the folder"])
def test_both_versions_of_a_file_carried_whole_survive(pair, size):
    a, b = pair({"doc.pdf": PICTURE * size})
    a.write("doc.pdf", b"a" + PICTURE * size)
    b.write("doc.pdf", b"b" + PICTURE * size)
    files = rest(a, b)
    assert sorted(files) == ["Recovered/doc.pdf", "doc.pdf"]
    assert {text[0] for text in files.values()} == {"a", "b"}


@pytest.mark.parametrize("stopped", [False, True], ids=["running", "stopped"])
@pytest.mark.parametrize(
    "old, new, arrives",
    [
        ("dir/note.md", "dir/renamed.md", "dir/renamed.md"),
        ("dir/note.md", "dir/Note.md", "dir/Note.md"),
        ("dir/note.md", "new/deep/note.md", "new/deep/note.md"),
        ("dir/note.md", "dir/note.txt", "dir/note.txt"),
        ("dir", "other/place", "other/place/note.md"),
    ],
)
def test_an_edit_follows_a_rename(pair, old, new, arrives, stopped):
    a, b = pair({"dir/note.md": "one\ntwo\n", "dir/stays.md": "here\n"})
    if stopped:
        a.stop()
    a.move(old, new)
    a.append(arrives, "three\n")
    if stopped:
        a.start()
    b.replace("dir/note.md", "one", "one!")
    files = rest(a, b)
    assert files.pop(arrives) == "one!\ntwo\nthree\n"
    assert list(files.values()) == ["here\n"]


def test_a_copied_edited_and_deleted_note_is_the_same_note(pair):
    text = "the first line of it\nthe second line of it\n"
    a, b = pair({"old.md": text})
    a.stop()
    a.write("new.md", text + "a third\n")
    a.delete("old.md")
    a.start()
    b.replace("old.md", "first", "1st")
    assert rest(a, b) == {"new.md": text.replace("first", "1st") + "a third\n"}


def test_a_file_added_to_a_renamed_folder_follows_it(pair):
    a, b = pair({"dir/note.md": "one\n"})
    a.move("dir", "moved")
    b.write("dir/new.md", "two\n")
    assert rest(a, b) == {"moved/note.md": "one\n", "moved/new.md": "two\n"}


@pytest.mark.parametrize("suffix", [".md", "/inner.md"], ids=["files", "folders"])
def test_edits_follow_swapped_names(pair, suffix):
    a, b = pair({f"x{suffix}": "was x\n", f"y{suffix}": "was y\n"})
    x, y = ("x.md", "y.md") if suffix == ".md" else "xy"
    a.move(x, "between")
    a.move(y, x)
    a.move("between", y)
    b.append(f"x{suffix}", "more\n")
    assert rest(a, b) == {f"y{suffix}": "was x\nmore\n", f"x{suffix}": "was y\n"}


def test_two_new_names_leave_one_copy(pair):
    a, b = pair({"note.md": "one\n"})
    a.move("note.md", "a.md")
    b.move("note.md", "b.md")
    assert rest(a, b) in ({"a.md": "one\n"}, {"b.md": "one\n"})


def test_a_rename_sends_no_content(pair):
    a, b = pair({"dir/film.bin": os.urandom(3 << 20), "dir/note.md": os.urandom(20_000).hex()})
    inode = (b.folder / "dir/film.bin").stat().st_ino
    a.move("dir", "other")
    a.move("other/film.bin", "film.bin")
    a.move("other/note.md", "other/renamed.md")
    a.sent.clear()
    assert sorted(converge(a, b)) == ["film.bin", "other/renamed.md"]
    assert sum(map(len, a.sent)) < 5000
    assert (b.folder / "film.bin").stat().st_ino == inode


def test_folders_moved_into_each_other_keep_every_file(pair):
    a, b = pair({"x/one.md": "1\n", "y/two.md": "2\n"})
    a.move("x", "y/x")
    b.move("y", "x/y")
    assert rest(a, b) in ({"y/x/one.md": "1\n", "y/two.md": "2\n"}, {"x/one.md": "1\n", "x/y/two.md": "2\n"})


def test_a_deleted_folder_gives_up_only_what_was_edited(pair):
    a, b = pair({"dir/edited.md": "one\n", "dir/untouched.md": "two\n"})
    a.delete("dir")
    b.append("dir/edited.md", "more\n")
    b.write("dir/new.md", "fresh\n")
    assert rest(a, b) == {"Recovered/dir/edited.md": "one\nmore\n", "Recovered/dir/new.md": "fresh\n"}


def test_a_recovered_file_can_be_edited_moved_back_and_its_folder_goes(pair):
    a, b = pair({"note.md": "one\n"})
    a.delete("note.md")
    b.append("note.md", "two\n")
    converge(a, b)
    a.append("Recovered/note.md", "three\n")
    assert converge(a, b) == {"Recovered/note.md": b"one\ntwo\nthree\n"}
    b.move("Recovered/note.md", "note.md")
    assert rest(a, b) == {"note.md": "one\ntwo\nthree\n"}


@pytest.mark.parametrize("gone", ["deleted", "renamed"])
def test_a_name_used_again_is_a_new_page(pair, gone):
    a, b = pair({"note.md": "old text\n"})
    if gone == "deleted":
        a.delete("note.md")
        a.run(3)
    else:
        a.move("note.md", "kept.md")
    a.write("note.md", "something else\n")
    b.append("note.md", "late\n")
    other = "Recovered/note.md" if gone == "deleted" else "kept.md"
    assert rest(a, b) == {"note.md": "something else\n", other: "old text\nlate\n"}


def test_a_file_and_a_folder_on_one_path_both_survive(pair):
    a, b = pair()
    a.write("thing", "a file\n")
    b.write("thing/inner.md", "inside\n")
    assert sorted(rest(a, b).values()) == ["a file\n", "inside\n"]


def test_two_files_renamed_to_one_name_both_survive(pair):
    a, b = pair({"x.md": "ex\n", "y.md": "why\n"})
    a.move("x.md", "z.md")
    b.move("y.md", "z.md")
    files = rest(a, b)
    assert "z.md" in files
    assert sorted(files.values()) == ["ex\n", "why\n"]


def test_wording_survives_a_cut_into_another_page(pair):
    a, b = pair({"from.md": "a long heading that stays where it is\n\nthe old wording\n", "to.md": "other\n"})
    a.replace("from.md", "\nthe old wording\n", "")
    a.append("to.md", "\nthe old wording\n")
    b.replace("from.md", "old", "better")
    assert "the better wording" in "".join(rest(a, b).values())


@pytest.mark.parametrize("both", [False, True])
def test_untitled_notes_stay_apart_once_renamed(pair, both):
    a, b = pair()
    for each in (a, b):
        each.write("Untitled.md", "")
        each.run()
        each.write("Untitled.md", f"by {each.name}\n")
        each.run()
    a.move("Untitled.md", "A.md")
    if both:
        b.move("Untitled.md", "B.md")
    assert rest(a, b) == {"A.md": "by a\n", "B.md" if both else "Untitled.md": "by b\n"}


def test_a_line_added_on_both_outlives_one_deletion(pair):
    a, b = pair({"note.md": "the top line\n"})
    a.append("note.md", "milk\n")
    a.run()
    a.write("note.md", "the top line\n")
    b.append("note.md", "milk\n")
    assert rest(a, b) == {"note.md": "the top line\nmilk\n"}


def test_a_file_moved_into_a_deleted_folder_is_recovered(pair):
    a, b = pair({"dir/gone.md": "x\n", "old.md": "old\n"})
    a.delete("dir")
    b.move("old.md", "dir/old.md")
    assert rest(a, b) == {"Recovered/dir/old.md": "old\n"}


def test_no_line_vanishes_while_an_edit_waits_for_the_one_it_builds_on(pair):
    a, b, c = pair({"note.md": "one\n"}, names="abc")
    a.append("note.md", "two\n")
    converge(a, b)
    b.replace("note.md", "two", "two too")
    b.run()
    *from_a, from_b = b.space.replica.frames(c.space.replica.missing(b.space.replica.vector))
    assert c.space.receive([from_b]) == [from_b]
    c.run()
    assert c.read("note.md") == "one\n"
    c.space.receive([*from_a, from_b])
    c.run()
    assert c.read("note.md") == "one\ntwo too\n"


@pytest.mark.parametrize("filed_as", ["archive.md", "inbox 2026.md", "old/inbox.md"])
def test_a_new_note_from_the_same_template_is_not_the_one_that_was_filed_away(pair, filed_as):
    old = "# Inbox\n\n## Today\n- water the plants\n"
    a, b = pair({"inbox.md": old})
    a.move("inbox.md", filed_as)
    a.write("inbox.md", "# Inbox\n\n## Today\n")
    b.append("inbox.md", "- more\n")
    assert rest(a, b) == {filed_as: old + "- more\n", "inbox.md": "# Inbox\n\n## Today\n"}


def test_a_folder_that_is_renamed_file_by_file_takes_along_new_files(pair):
    kept = {"one.md": "one\n", "sub/two.md": "two\n"}
    a, b = pair({f"old/{path}": text for path, text in (kept | {"dropped/x.md": "dropped\n"}).items()})
    a.delete("old")
    for path, text in kept.items():
        a.write(f"work/new/{path}", text)
    added = {"three.md": "three\n", "sub/four.md": "four\n"}
    for path, text in added.items():
        b.write(f"old/{path}", text)
    assert rest(a, b) == {f"work/new/{path}": text for path, text in (kept | added).items()}
    a.move("work/new", "last")
    assert rest(a, b) == {"work": None} | {f"last/{path}": text for path, text in (kept | added).items()}
    b.delete("last")
    assert rest(a, b) == {"work": None}


def test_a_folder_that_is_emptied_into_a_larger_one_is_deleted(pair):
    others = {"all/x.md": "x\n", "all/y.md": "y\n"}
    a, b = pair({"old/one.md": "one\n"} | others)
    a.move("old/one.md", "all/one.md")
    a.delete("old")
    b.write("old/new.md", "new\n")
    assert rest(a, b) == others | {"all/one.md": "one\n", "Recovered/old/new.md": "new\n"}


def test_a_joiners_edit_follows_a_note_that_was_renamed_since(desk):
    a, b = desk("a"), desk("b")
    text = "# Plan\n\nfirst step\nsecond step\n"
    a.write("old.md", text)
    a.write("Untitled.md", "some words\n")
    connect(a)
    a.move("old.md", "new.md")
    a.move("Untitled.md", "named.md")
    a.run(3)
    b.write("old.md", text + "mine\n")
    b.write("Untitled.md", "another note\n")
    b.join(a, b.settings)
    assert rest(a, b) == {
        "new.md": text + "mine\n",
        "named.md": "some words\n",
        "Untitled.md": "another note\n",
    }


@pytest.mark.parametrize("edit", ["", "edited\n"])
def test_equal_files_that_are_copied_and_deleted_are_told_apart_by_their_paths(pair, edit):
    text = "the same words in each\n"
    a, b = pair({f"old/{name}/index.md": text for name in "xyz"})
    a.delete("old")
    for folder in ("c/x", "a/y", "b/z"):
        a.write(f"{folder}/index.md", edit + text)
    for name in "xyz":
        b.append(f"old/{name}/index.md", name)
    assert rest(a, b) == {f"{folder}/index.md": edit + text + folder[-1] for folder in ("c/x", "a/y", "b/z")}


@pytest.mark.parametrize("pause", [0, 1, 3])
@pytest.mark.parametrize("spare", ["t", "p.md.tmp", "p.md~", "t.md"])
def test_names_that_are_swapped_step_by_step_keep_their_edits(pair, spare, pause):
    a, b = pair({"p.md": "first\n", "q.md": "second\n"})
    for old, new in ("p.md", spare), ("q.md", "p.md"), (spare, "q.md"):
        a.move(old, new)
        a.run(0 if spare.endswith("~") else pause)
    b.append("p.md", "one\n")
    b.append("q.md", "two\n")
    assert rest(a, b) == {"q.md": "first\none\n", "p.md": "second\ntwo\n"}


def test_a_rename_is_found_while_the_old_name_is_still_being_written(pair):
    a, b = pair({"inbox.md": "old\n"})
    a.move("inbox.md", "archive.md")
    with open(a.folder / "inbox.md", "wb", buffering=0) as file:
        file.write(b"fresh\n")
        a.run()
    b.append("inbox.md", "more\n")
    assert rest(a, b) == {"archive.md": "old\nmore\n", "inbox.md": "fresh\n"}


def test_a_swap_is_found_when_the_disk_is_ahead_of_its_events(pair):
    a, b = pair({"p.md": "first\n", "q.md": "second\n"})
    os.utime(a.folder / "q.md", (1e9, 1e9))
    converge(a, b)
    a.move("p.md", "t")
    for path, change in a.watcher.read():
        a.engine.hint(path, change)
    a.move("q.md", "p.md")
    a.engine.step()
    a.move("t", "q.md")
    b.append("p.md", "one\n")
    b.append("q.md", "two\n")
    assert rest(a, b) == {"q.md": "first\none\n", "p.md": "second\ntwo\n"}


@pytest.mark.parametrize("copied", [False, True], ids=["moved", "copied"])
def test_a_note_put_over_one_that_it_had_once_merged_with_keeps_its_words(pair, copied):
    a, b, c = pair(names="abc")
    for desk in (a, b, c):
        desk.write("day.md", f"# Today\n\n## Plan\n- from {desk.name}\n"), desk.run(3)
    for other in (b, c):  # One way only.
        a.space.receive(list(other.space.replica.frames(a.space.replica.missing(other.space.replica.vector))))
        a.run(3)
    b.move("day.md", "filed.md")
    converge(a, b, c)
    if copied:
        a.write("day.md", a.read("filed.md")), a.delete("filed.md")
    else:
        a.move("filed.md", "day.md")
    assert "- from b\n" in rest(a, b, c)["day.md"]


def test_a_save_that_looks_stale_leaves_the_recovered_copy_of_what_it_builds_on(pair):
    a, b = sorted(pair(), key=lambda desk: desk.clock.offset)
    a.write("app.json", '{"k": "beaten", "x": 1, "y": 2}')
    b.write("app.json", '{"k":"winner"}')
    converge(a, b)
    a.write("app.json", '{"k": "winner", "x": 1, "y": 2, "z": 3}')
    files = rest(a, b)
    assert json.loads(files["app.json"]) == {"k": "winner", "x": 1, "y": 2, "z": 3}
    assert json.loads(files["Recovered/app.json"])["k"] == "beaten"


def test_a_save_of_one_recovered_copy_leaves_the_other_that_once_had_its_name(pair):
    a, *_ = desks = pair({"x.md": "start\n"}, names="abc")
    for desk, text in zip(desks, (b"\xff a\n", b"\xff b\n", b"\xff c\n"), strict=True):
        desk.write("x.md", text)
    for more in ("\n", "and a good many more words\n"):  # A save may swap the copies' names.
        copies = sorted(path for path in converge(*desks) if path.startswith("Recovered/"))
        a.append(copies[1], more)
    kept = converge(*desks)[copies[1]]
    a.write(copies[0], "short\n")
    assert kept in converge(*desks).values()
