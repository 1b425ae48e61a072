"""Moves that leave a link or go by way of a copy, and notes that leave and return."""

import shutil
import subprocess
from functools import partial

import pytest
import trio

from ramet.crdt.format.notes.entry import key_of
from tests.daemon.notes.desks import connect, converge, rest, texts
from tests.daemon.notes.history.calls import call, versions

FILES = {"d/a.md": "one two\n", "d/sub/b.md": "three four\n", "keep.md": "keep\n"}
GIT_SETTINGS = "-c user.name=a -c user.email=a@example.org -c commit.gpgsign=false"
MOVED = {"e/a.md": "one two\nmore\n", "e/sub/b.md": "three four\n", "e/new.md": "new\n", "keep.md": "keep\n"}


def shell(desk, command):
    subprocess.run(command, shell=True, check=True, cwd=desk.folder, capture_output=True)


def git(desk, *commands):
    for command in commands:
        shell(desk, f"git --git-dir=../history --work-tree=. {GIT_SETTINGS} {command}")


def topic(desk, path):
    return key_of(desk.space.kind.state.entry(path.encode()).version)


@pytest.mark.parametrize("is_running", [False, True])
@pytest.mark.parametrize("move", ["mv d e", "cp -a d e; rm -r d"])
def test_a_folder_that_leaves_a_link_behind_has_moved(pair, move, is_running):
    a, b = pair(FILES)
    if not is_running:
        a.stop()
    shell(a, f"{move}; ln -s e d")
    if not is_running:
        a.start()
    b.append("d/a.md", "more\n")
    b.write("d/new.md", "new\n")
    assert texts(converge(a, b)) == MOVED
    assert a.problems == ["d is not synced: it is a link, a special file or a mount point"]
    assert not a.engine.problems.obstructed and not a.engine.writer.behind()


def test_a_note_that_leaves_a_link_behind_has_moved(pair):
    a, b = pair({"old.md": "one two\n"})
    shell(a, "mv old.md new.md; ln -s new.md old.md")
    b.append("old.md", "more\n")
    assert texts(converge(a, b)) == {"new.md": "one two\nmore\n"}


@pytest.mark.parametrize("copy", ["cp -a", "cp -r"])
def test_a_copy_whose_original_then_goes_is_a_move(pair, copy):
    a, b = pair(FILES)
    shell(a, f"{copy} d e")
    a.run(1)
    a.delete("d")
    a.run(5)
    b.append("d/a.md", "more\n")
    b.write("d/new.md", "new\n")
    assert rest(a, b) == MOVED


def test_a_copy_whose_original_stays_is_another_file(pair):
    a, b = pair({"d/a.md": "one\n"})
    shell(a, "cp -a d e")
    b.append("d/a.md", "more\n")
    assert rest(a, b) == {"d/a.md": "one\nmore\n", "e/a.md": "one\n"}


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("meet_meanwhile", [False, True])
@pytest.mark.parametrize(
    ("path", "first", "edited"),
    [
        ("note.md", "one\n", "one\nmore\n"),
        ("dir/note.md", "one\n", "one\nmore\n"),
        ("a.json", '{"k":1}', '{"k":2}'),
        ("a.bin", "one", "two"),
    ],
)
def test_a_file_that_returns_with_a_branch_keeps_a_peers_edit(pair, path, first, edited, meet_meanwhile):
    a, b = pair({"keep.md": "keep\n", "named first.md": first})
    git(a, "init -b main", "add keep.md", "commit -m one", "checkout -b work")
    a.move("named first.md", path)
    a.run(3)
    git(a, "add .", "commit -m two")
    converge(a, b)
    before = topic(b, path)
    git(a, "checkout main")
    a.run(5)
    b.write(path, edited)
    if meet_meanwhile:
        assert f"Recovered/{path}" in converge(a, b)
    a.stop()
    a.start().run(1)
    git(a, "checkout work")
    assert rest(a, b) == {"keep.md": "keep\n", path: edited}
    assert topic(b, path) == before
    b.delete(path)
    assert path not in rest(a, b)


def test_a_note_can_return_from_the_trash_again_and_again(pair):
    a, b = pair({"note.md": "one\n"})
    for _ in range(3):
        a.move("note.md", ".trash/note.md")
        a.run(5)
        a.move(".trash/note.md", "note.md")
        a.run(5)
    a.delete(".trash")
    b.append("note.md", "more\n")
    assert rest(a, b) == {"note.md": "one\nmore\n"}


@pytest.mark.parametrize("were_chosen", [False, True])
def test_the_spaces_settings_win_over_a_joiners(desk, were_chosen):
    a, b = desk("a"), desk("b")
    a.write(".obsidian/app.json", '{"k": 1}')
    a.write(".obsidian/plugins.json", '["chosen"]')
    a.write("logseq/config.edn", "{:k 1}")
    fresh = {
        ".obsidian/app.json": '{"k": 0, "z": 2}',
        ".obsidian/plugins.json": "[]",
        "logseq/config.edn": "{}",
    }
    for path, text in fresh.items():
        b.write(path, text)
    if were_chosen:
        shell(b, "touch -d yesterday .obsidian/first logseq/first")
    connect(a, b)
    files = rest(a, b)
    assert "".join(files[".obsidian/app.json"].split()) == '{"k":1,"z":2}'
    assert (files[".obsidian/plugins.json"], files["logseq/config.edn"]) == ('["chosen"]', "{:k 1}")
    for path, text in fresh.items():
        assert files.get(f"Recovered/{path}") == (text if were_chosen else None)
        assert were_chosen or text in restorable(b, path)


@pytest.mark.parametrize("own", ["one\n", "three\none\n", "one\nfour\n"])
def test_the_history_has_the_exact_bytes_that_a_join_replaced(desk, own):
    a, b = desk("a"), desk("b")
    a.write("note.md", "one\ntwo\nthree\n")
    b.write("note.md", own)
    connect(a, b)
    assert list(rest(a, b)) == ["note.md"] and "two" in b.read("note.md")
    assert "deleted" not in [each["action"] for each in trio.run(versions, b, "note.md")]
    assert own in restorable(b, "note.md")


def restorable(desk, path):
    texts = []
    for version in trio.run(versions, desk, path):
        trio.run(partial(call, desk, "restore", path=path, version=version["id"]))
        texts.append(desk.read(path))
    return texts


def test_a_link_in_the_place_of_a_folder_that_was_just_written_is_no_fault(pair):
    a, b = pair({"d/a.md": "one\n"})
    shell(a, "mv d e; ln -s e d")
    a.engine.folder.sync([b"d/a.md"])


def test_a_file_that_is_open_and_still_empty_in_a_new_folder_is_not_taken(pair):
    a, b = pair({"b.md": ""})
    (a.folder / "d").mkdir()
    with open(a.folder / "d/a.md", "w"):
        a.run(1)
        assert b"d/a.md" not in a.engine.ledger
    assert rest(a, b) == {"b.md": "", "d/a.md": ""}


def test_a_slow_copy_whose_original_then_goes_is_a_move(pair):
    a, b = pair({f"d/{name}.md": f"{name}\n" for name in "abcd"})
    for name in "abcd":
        shell(a, f"mkdir -p e; cp d/{name}.md e")
        a.run(2)
    a.delete("d")
    b.append("d/a.md", "more\n")
    assert rest(a, b) == {f"e/{name}.md": f"{name}\n" for name in "bcd"} | {"e/a.md": "a\nmore\n"}
