"""A `.stignore` is honoured on the device that has it, and changes nothing on any other."""

import pytest

from tests.daemon.notes.rules.test_shared_rules import meet, recorded

LOCAL = ".stignore"


@pytest.fixture
def pair(desk):
    """Like the usual one, but the folders need not come out the same."""

    def make(files=None, names="ab"):
        first, *others = desks = [desk(name) for name in names]
        for path, content in (files or {}).items():
            first.write(path, content)
        first.found("notes", first.settings)
        for other in others:
            other.join(first, other.settings)
        meet(*desks)
        return desks

    return make


def test_what_it_covers_is_neither_sent_nor_written(pair):
    a, b = pair({LOCAL: "private\n*.pdf\n", "private/a.md": "a's\n", "note.md": "one\n"})
    assert recorded(b) == {"note.md"}
    b.write("private/b.md", "b's\n")
    b.write("book.pdf", "b's\n")
    meet(a, b)
    assert a.files().keys() == {LOCAL, "private/a.md", "note.md"}
    assert a.problems == [] and not a.engine.busy()
    a.delete(LOCAL)
    meet(a, b)
    assert a.files() == b.files() and len(a.files()) == 4


def test_an_exception_reaches_into_an_ignored_folder(pair):
    files = {"deep/er/keep.md": "one\n", "deep/er/x.pdf": "", "names/secret.pdf": "", "deep/no/x.pdf": ""}
    (a,) = pair({LOCAL: "!*.md\n*\n"}, names="a")
    for path, text in files.items():
        a.write(path, text)
    (a.folder / "empty").mkdir()
    meet(a)
    assert recorded(a) == {"deep", "deep/er", "keep.md"}
    assert (a.folder / "empty").is_dir()


def test_a_peers_folder_is_made_only_for_an_exception(pair):
    a, b = pair({LOCAL: "!*.md\n*\n"})
    b.write("far/away/note.md", "one\n")
    b.write("far/other/x.pdf", "two\n")
    b.write("moved.md", "three\n")
    meet(a, b)
    b.move("moved.md", "new/moved.md")
    meet(a, b)
    assert a.files().keys() == {LOCAL, "far/away/note.md", "new/moved.md"}
    a.delete("far")
    meet(a, b)
    assert {path for path, data in b.files().items() if data} == {"far/other/x.pdf", "new/moved.md"}
    assert a.problems == []


def test_deleting_a_folder_spares_what_was_ignored_in_it(pair):
    a, b = pair({"dir/note.md": "one\n", "dir/old.pdf": "two\n", "dir/sub/more.md": "three\n"})
    a.write(LOCAL, "*.pdf\n")
    b.write("dir/new.pdf", "four\n")
    meet(a, b)
    a.delete("dir")
    meet(a, b)
    assert b.files().keys() == {"dir/old.pdf", "dir/new.pdf"}


def test_a_file_that_a_peer_moves_into_an_ignored_folder_leaves(pair):
    a, b = pair({LOCAL: "archive\n", "note.md": "one\n"})
    b.move("note.md", "archive/note.md")
    meet(a, b)
    assert a.files().keys() == {LOCAL}
    assert b.files() == {"archive/note.md": b"one\n"}


def test_rules_hold_while_their_file_is_being_saved(pair):
    a, b = pair({LOCAL: "secret.md\n", "secret.md": "private\n"})
    for step in (lambda: a.delete(LOCAL), lambda: a.write(LOCAL, "")):
        step()
        a.run(1)
        a.write(LOCAL, "secret.md\nother.md\n")
        a.write("other.md", "private\n")
        meet(a, b)
    assert recorded(b) == set()


def test_a_rule_that_no_event_told_of_still_comes_first(pair, tmp_path):
    (a,) = pair(names="a")
    (tmp_path / "outside").write_text("one.md\n")
    a.write(LOCAL, "#include ../outside\n")
    a.write("one.md", "private\n")
    a.watcher.read()
    a.engine.hint(b"one.md")
    a.run(3)
    (tmp_path / "outside").write_text("one.md\ntwo.md\n")
    a.write("two.md", "private\n")
    a.run(3)
    assert recorded(a) == set()


def test_both_versions_of_a_synced_include_hold(pair):
    a, b = pair({"shared": "old\n"})
    for desk, name in ((a, "x.md"), (b, "y.md")):
        desk.write(LOCAL, "#include shared\n")
        desk.write("shared", name + "\n")
        desk.write(name, "private\n")
    meet(a, b)
    meet(a, b)
    assert recorded(a) == {"shared", "Recovered"}


@pytest.mark.parametrize(
    "files, where",
    [
        ({LOCAL: "// fine\n[a-\n"}, ".stignore, line 2: brackets"),
        ({LOCAL: "#include gone\n"}, ".stignore, line 1: the included file gone is missing"),
        ({LOCAL: "#include d/more\n", "d/more": "a\n\n{b\n"}, "d/more, line 3: a { is not closed"),
        ({LOCAL: "#include more\n", "more": "#include .stignore\n"}, "more, line 1: .stignore is included"),
        ({LOCAL: "a\n#escape=|\n"}, ".stignore, line 2: #escape="),
        ({LOCAL: "(?i)!\n"}, ".stignore, line 1: a pattern must follow"),
        ({LOCAL: b"// caf\xe9\ncaf\xe9\n"}, ".stignore, line 2: it is not UTF-8"),
        ({LOCAL: "a\n".encode("utf-16-le")}, ".stignore, line 1: it is not text"),
    ],
)
def test_nothing_is_sent_while_it_cannot_be_understood(pair, files, where):
    a, b = pair()
    for path, text in (files | {"note.md": "one\n"}).items():
        a.write(path, text)
    meet(a, b)
    assert a.problems[0].startswith(where)
    assert recorded(b) == set()
    a.write(LOCAL, "")
    meet(a, b)
    assert b.read("note.md") == "one\n"
