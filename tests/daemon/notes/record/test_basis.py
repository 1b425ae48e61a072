"""A save over lines that came from a peer: what the evidence of reads decides, and what `review` lists."""

import json
import os
import shutil
import subprocess

import pytest
import trio

from ramet.daemon.notes.content.reader import with_text
from ramet.daemon.notes.tracking import reads
from tests import rig
from tests.daemon.notes.desks import converge, rest

OLD = "modified: 1\n- tea\n- rice\n- soap\n"
MILK = "- milk\n"
OWN_CHANGES = {
    "nothing": OLD,
    "indent": OLD.replace("- rice", "  - rice"),
    "reorder": OLD.replace("- tea\n- rice\n", "- rice\n- tea\n"),
    "blank line": OLD.replace("- tea", "\n- tea"),
    "deletion": OLD.replace("- tea\n", ""),
    "word": OLD.replace("tea", "green tea"),
}


def deliver(a, b):
    """Unlike `converge`, it reads no file."""
    a.run(3), b.run(3)
    rig.link(a, b)
    rig.settle(a, b)
    rig.unlink(a, b)


def in_place(desk, text):
    desk.write("note.md", text)


def by_rename(desk, text):
    desk.write("note.md.tmp", text)
    desk.move("note.md.tmp", "note.md")


def listed(desk):
    return [(item.kind, item.lost) for item in trio.run(desk.space.kind.review.items)]


def restart(desk):
    desk.stop()
    desk.start()


@pytest.fixture
def milk(pair):
    """`- milk` has come to `b`, where nothing has read it."""
    a, b = pair({"note.md": OLD})
    a.append("note.md", MILK)
    deliver(a, b)
    return a, b


@pytest.fixture
def much_later(monkeypatch):
    monkeypatch.setattr(reads, "_TIME_TO_NOTICE_NS", 0)
    monkeypatch.setattr(reads, "_PART_OF_A_SAVE_NS", -(10**12))


@pytest.mark.parametrize("save", [in_place, by_rename])
@pytest.mark.parametrize("buffer", OWN_CHANGES.values(), ids=OWN_CHANGES)
def test_a_line_that_nothing_has_read_outlives_every_save(milk, much_later, save, buffer):
    a, b = milk
    for _ in range(2):
        save(b, buffer)
        deliver(a, b)
    assert converge(a, b) == {"note.md": (buffer + MILK).encode()}
    assert listed(a) == []


def test_the_access_time_tells_of_a_save_while_the_daemon_was_stopped(milk):
    a, b = milk
    if os.statvfs(b.folder).f_flag & os.ST_NOATIME:
        pytest.skip("needs access times")
    b.stop()
    in_place(b, OLD)
    assert rest(a, b.start()) == {"note.md": OLD + MILK}


@pytest.mark.parametrize("was_read", [False, True])
def test_the_evidence_outlasts_a_restart_also_for_a_save_by_rename(milk, much_later, was_read):
    a, b = milk
    if os.statvfs(b.folder).f_flag & os.ST_NOATIME:
        pytest.skip("needs access times")
    b.stop()
    if was_read:
        b.read("note.md")
    b.start().run()
    by_rename(b, text := OWN_CHANGES["word"] if was_read else OLD)
    assert converge(a, b) == {"note.md": (text if was_read else text + MILK).encode()}


def test_our_own_read_is_no_evidence(milk, much_later):
    a, b = milk
    b.engine.hint(b"note.md")
    b.run()
    by_rename(b, OLD)
    assert rest(a, b) == {"note.md": OLD + MILK}


@pytest.mark.parametrize(
    "own, lost", [("- call dad", ["- call mum"]), ("- nothing", ["- call mum"]), ("- DONE call mums", None)]
)
def test_a_new_buffer_from_the_same_template_is_listed_if_an_indexer_read(pair, much_later, own, lost):
    a, b = pair()
    a.write("note.md", "What is to be done today:\n- call mum\n")
    deliver(a, b)
    b.read("note.md")
    in_place(b, f"What is to be done today:\n{own}\n")
    converge(a, b)
    assert listed(a) == ([("dropped", lost)] if lost else [])


@pytest.mark.parametrize("name, is_listed", [("ferry.md", False), ("2027-01-02.md", True)])
@pytest.mark.parametrize(
    "old, new",
    [
        ("The ferry calls\nat two islands.\n", "The ferry calls\nat three islands.\n"),
        ("| A | B |\n| rope | 2 |\n| tarp | 1 |\n", "| A     | B |\n| rope  | 2 |\n| lamps | 4 |\n"),
    ],
)
def test_a_first_edit_is_listed_only_under_a_name_that_editors_choose(
    pair, much_later, old, new, name, is_listed
):
    a, b = pair()
    a.write(name, old)
    deliver(a, b)
    b.read(name)
    b.write(name, new)
    assert converge(a, b) == {name: new.encode()}
    assert bool(listed(a)) == is_listed


def test_no_access_time_is_needed_while_the_daemon_runs(milk, monkeypatch):
    a, b = milk
    monkeypatch.setattr(b.engine.folder, "last_read_ns", lambda path: None)
    in_place(b, OLD)
    assert rest(a, b) == {"note.md": OLD + MILK}


@pytest.mark.parametrize("change", OWN_CHANGES)
def test_without_evidence_the_line_stays_or_is_listed(milk, change):
    a, b = milk
    b.stop()
    by_rename(b, buffer := OWN_CHANGES[change])
    b.start()
    expected = (buffer, [("dropped", ["- milk"])]) if buffer == OLD else (buffer + MILK, [])
    assert (rest(a, b)["note.md"], listed(a)) == expected


@pytest.mark.parametrize("save", [in_place, by_rename])
@pytest.mark.parametrize("text", [OLD, OWN_CHANGES["word"], OLD.replace(": 1", ": 2")])
def test_a_delete_after_a_reload_holds_and_is_listed_since_an_indexer_reads_too(milk, much_later, save, text):
    a, b = milk
    b.read("note.md")
    save(b, text)
    assert converge(a, b) == {"note.md": text.encode()}
    ((kind, lost),) = listed(a)
    assert (kind, "- milk" in lost, listed(b)) == ("dropped", True, listed(a))


def test_the_listing_outlasts_a_delete_that_saw_only_the_old_text(pair):
    a, b = pair({"note.md": OLD})
    a.append("note.md", MILK), a.run(3)
    a_saw = a.space.kind.state.entry(b"note.md").version
    b.delete("note.md"), b.run(5)
    with a.engine.log.recording() as draft:
        draft.save(a_saw, b"note.md", with_text(a.space.kind.state.content(a_saw), OLD.encode()), drops=True)
    a.run(3), a.write("note.md", OLD)  # A later save of the same bytes must not end it.
    assert converge(a, b) == {"Recovered/note.md": OLD.encode()}
    assert sorted(listed(b)) == [("dropped", ["- milk"]), ("recovered", [])]


def test_the_listing_outlasts_edits_and_restarts_until_the_line_is_back(milk):
    a, b = milk
    b.replace("note.md", MILK, "")
    converge(a, b)
    a.replace("note.md", "tea", "green tea")
    b.replace("note.md", "soap", "more soap")
    rest(a, b)
    assert listed(a) == listed(b) == [("dropped", ["- milk"])]
    a.append("note.md", MILK)
    converge(a, b)
    assert listed(b) == []


@pytest.mark.parametrize(
    "old, new",
    [("milk", "oat milk"), ("milk", "[x] milk"), ("milk", "silk"), ("- m", "  - m"), ("- tea\n", "")],
)
def test_an_ordinary_edit_after_a_reload_leaves_nothing_behind(milk, much_later, old, new):
    a, b = milk
    b.replace("note.md", old, new)
    assert converge(a, b) == {"note.md": (OLD + MILK).replace(old, new).encode()}
    assert listed(a) == []


def test_unfolding_a_block_that_a_peer_folded_is_not_listed(pair):
    a, b = pair({"note.md": OLD})
    a.append("note.md", "  collapsed:: true\n")
    converge(a, b)
    in_place(b, OLD)
    assert (rest(a, b), listed(a)) == ({"note.md": OLD}, [])


def test_a_line_that_came_back_and_is_deleted_again_stays_deleted_across_a_restart(milk, much_later):
    a, b = milk
    by_rename(b, OWN_CHANGES["word"])
    assert MILK.encode() in converge(a, b)["note.md"]
    restart(b)
    by_rename(b, text := OLD.replace("tea", "hot green tea"))
    assert rest(a, b) == {"note.md": text}


@pytest.mark.parametrize("save", [in_place, by_rename])
def test_a_new_buffer_saved_over_a_new_note_keeps_both_texts(pair, save):
    a, b = pair()
    a.write("note.md", "# Today\nfrom a\n")
    deliver(a, b)
    for text in ("# Today\nfrom b\n", "# Today\nfrom b\nand more\n"):
        save(b, text)
        deliver(a, b)
    (text,) = rest(a, b).values()
    assert sorted(text.splitlines()) == ["# Today", "and more", "from a", "from b"]


def test_an_unread_note_that_came_with_the_join_is_replaced_and_listed(desk):
    a, b = desk("a"), desk("b")
    a.write("note.md", "one\n")
    a.found("notes", a.settings)
    b.join(a, b.settings)
    deliver(a, b)
    in_place(b, "two\n")
    assert (rest(a, b), listed(a)) == ({"note.md": "two\n"}, [("dropped", ["one"])])


def test_an_append_needs_no_read(milk):
    a, b = milk
    b.append("note.md", "- eggs\n")
    assert rest(a, b) == {"note.md": OLD + MILK + "- eggs\n"}


def test_a_read_gives_the_engine_no_work(milk):
    _, b = milk
    b.read("note.md")
    assert b.watcher.read() == []


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("command", ["reset --hard", "stash", "checkout -- .", "checkout -f other"])
def test_the_folder_is_what_git_made_it(pair, command):
    a, b = pair({"note.md": OLD})

    def git(words):
        settings = ["-c", "user.name=ramet", "-c", "user.email=ramet@example.org"]
        isolated = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", *settings, *words.split()], cwd=b.folder, env=isolated, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    git("init -b other"), b.write("note.md", OWN_CHANGES["word"]), git("add ."), git("commit -m one")
    git("checkout -b main"), b.write("note.md", OLD), git("commit -am two")
    deliver(a, b)
    a.append("note.md", MILK)
    deliver(a, b)
    git(command)
    deliver(a, b)
    assert git("status --porcelain") == b""
    assert a.read("note.md") == b.read("note.md")
    assert "- milk" in listed(a)[0][1]


@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("form", ["{} 1\n|{} 2\n", "- {0} 1\n{0} 2\n", "\n{} 1|\n{} 2", "\n{} 1\n|{} 2\n"])
def test_appends_onto_a_last_line_with_no_newline_give_two_unbroken_runs(pair, form, connected):
    a, b = pair({"note.md": "first\nlast"})
    if connected:
        rig.link(a, b)
    for part in form.split("|"):
        for desk, word in ((a, "apple"), (b, "berry")):
            desk.append("note.md", part.format(word))
            desk.run(3)
    if connected:
        rig.unlink(a, b)
    text = rest(a, b)["note.md"]
    assert text.count("apple 1\napple 2") == text.count("berry 1\nberry 2") == 1, text


def test_a_key_outlives_an_old_buffer_although_a_backup_has_read_the_file(pair, much_later):
    a, b = pair({"board.json": '{\n"a": 1,\n"b": 2\n}\n'})
    a.write("board.json", '{\n"a": 1,\n"b": 2,\n"card": "from a"\n}\n')
    deliver(a, b)
    b.read("board.json")
    b.write("board.json", '{\n"a": 5,\n"b": 2\n}\n')
    assert json.loads(converge(a, b)["board.json"]) == {"a": 5, "b": 2, "card": "from a"}


def test_a_touch_does_not_make_a_note_count_as_unread(milk, much_later):
    a, b = milk
    b.read("note.md")
    restart(b)
    os.utime(b.folder / "note.md", ns=(10**18, 10**18))
    deliver(a, b)
    in_place(b, OLD)
    assert converge(a, b) == {"note.md": OLD.encode()}
