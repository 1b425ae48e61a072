"""Code, data and JSON lists that were edited apart."""

# ruff: noqa: E501

import json

import pytest

from ramet.crdt.format.notes.content import Form
from tests.crdt.format.notes.devices import Device, meet, sharing

PGP = "-----BEGIN PGP SIGNED MESSAGE-----\none\ntwo\nthree\n-----END PGP SIGNATURE-----\n"
ENCODED = "".join(letter * 64 + "\n" for letter in "ABCD")

# The name, the base, each side's text, and the result.
APART = [
    ("config.edn", '{:week 6\n :hidden []\n :pinned []}\n', '{:week 0\n :hidden []\n :pinned []}\n',
     '{:week 6\n :hidden []\n :pinned ["x"]}\n', '{:week 0\n :hidden []\n :pinned ["x"]}\n'),
    ("Makefile", "a\nb\nc\n", "A\nb\nc\n", "a\nB\n", "A\nB\n"),
    ("same.tex", "a\nb\n", "a\nx\nB\n", "a\nx\ny\nB\n", "a\nx\ny\nB\n"),
    ("ends.csv", "a,b\n1,2", "a,b\r\n1,2\r\n", "a,b\n1,2\n3,4", "a,b\r\n1,2\r\n3,4\r\n"),
    ("renamed.csv", "a,b\n1,2\n", "a,sum\n1,2\n", "a,b\n1,2\n3,4\n", "a,sum\n1,2\n3,4\n"),
    ("quoted.csv", 'a,b\n1,"x\ny"\n', 'a,b\n1,"x\nY"\n', 'a,b\n1,"x\ny"\n2,"p\nq"\n', 'a,b\n1,"x\nY"\n2,"p\nq"\n'),
    ("owner.yaml", "a:\n  x: 1\n", "a:\n  x: 1\nb: 2\n", "a:\n  x: 1\n  y: 2\n", "a:\n  x: 1\n  y: 2\nb: 2\n"),
    ("list.base", "a:\n- x\n", "a:\n- x\nb: 2\n", "a:\n- x\n- y\n", "a:\n- x\n- y\nb: 2\n"),
    ("owner.toml", "[a]\nx = 1\n", "[a]\nx = 1\n\n[b]\ny = 1\n", "[a]\nx = 1\ny = 2\n",
     "[a]\nx = 1\ny = 2\n\n[b]\ny = 1\n"),
    ("owner.py", "def f():\n    a()\n", "def f():\n    a()\n\ndef g():\n    c()\n", "def f():\n    a()\n    b()\n",
     "def f():\n    a()\n    b()\n\ndef g():\n    c()\n"),
    ("notes.json", '{\n// x\n"a": 1,\n"b": 1\n}', '{\n// x\n"a": 2,\n"b": 1\n}', '{\n// x\n"a": 1,\n"b": 2\n}',
     '{\n// x\n"a": 2,\n"b": 2\n}'),
    ("beside.conf", f"a\n{PGP}b\n", f"A\n{PGP}b\n", f"a\n{PGP}B\n", f"A\n{PGP}B\n"),
    ("stamp.yaml", "modified: 2027-01-01\na: 1\nb: 1\n", "modified: 2027-01-03\na: 2\nb: 1\n",
     "modified: 2027-01-02\na: 1\nb: 2\n", "modified: 2027-01-03\na: 2\nb: 2\n"),
    ("stamp.json", '{"updatedAt":1800000001,"a":1}', '{"updatedAt":1800000003,"a":1}',
     '{"updatedAt":1800000002,"a":2}', '{"updatedAt":1800000003,"a":2}'),
    ("prose.rst", "the quick fox\n", "the slow fox\n", "the quick dog\n", "the slow dog\n"),
    ("order.json", '["a","b","c"]', '["c","a","b"]', '["a","x","b","c"]', '["c","a","x","b"]'),
    ("bookmarks.json", '{"items":[{"ctime":1,"title":"g","items":[{"ctime":2}]}]}',
     '{"items":[{"ctime":1,"title":"G","items":[]}]}',
     '{"items":[{"ctime":1,"title":"g","items":[{"ctime":2},{"ctime":3}]}]}',
     '{"items":[{"ctime":1,"title":"G","items":[{"ctime":3}]}]}'),
    ("plan.canvas", '{"nodes":[{"id":"1"},{"id":"2"}],"edges":[]}', '{"nodes":[{"id":"1"}],"edges":[]}',
     '{"nodes":[{"id":"1"},{"id":"2"}],"edges":[{"id":"e","fromNode":"1","toNode":"2"}]}',
     '{"nodes":[{"id":"1"},{"id":"2"}],"edges":[{"id":"e","fromNode":"1","toNode":"2"}]}'),
]  # fmt: skip

OVERLAPS = [
    ("limits.yaml", "n: 3\nm: x\n", "n: 5\nm: x\n", "n: 9\nm: x\n"),
    ("due.yaml", "due: 2027-01-01\n", "due: 2027-01-02\n", "due: 2027-01-03\n"),
    ("deleted", "a\nb\nc\n", "a\nc\n", "a\nb too\nc\n"),
    ("inside", "a\nb\nc\nd\n", "a\nd\n", "a\nb\nx\nc\nd\n"),
    ("twice.yaml", "a: 1\nb: 1\n", "k: 1\na: 1\nb: 1\n", "a: 1\nb: 1\nk: 2\n"),
    ("orphan.yaml", "a:\n  x: 1\nb:\n  y: 1\n", "a:\n  x: 1\n", "a:\n  x: 1\nb:\n  y: 1\n  z: 1\n"),
    ("anchor.yaml", "a: &x 1\nb: 2\n", "b: 2\n", "a: &x 1\nb: 2\nc: *x\n"),
    ("twice.toml", "x = 1\n[t]\n", "a.b = 1\nx = 1\n[t]\n", "x = 1\n[t]\n[a]\n"),
    ("twice.ini", "[s]\na=1\n", "[s]\nk=1\na=1\n", "[s]\na=1\nk=2\n"),
    ("twice.edn", "{:a 1\n :b 1}", "{:k 1 :a 1\n :b 1}", "{:a 1\n :b 1 :k 2}"),
    ("twice.bib", "@book{a,\n}\n", "@book{k,\n x={1}\n}\n@book{a,\n}\n", "@book{a,\n}\n@book{k,\n x={2}\n}\n"),
    ("twice.css", "a {\n  x: 1;\n}\n", "a {\n  k: 1;\n  x: 1;\n}\n", "a {\n  x: 1;\n  k: 2;\n}\n"),
    ("twice.svg", '<g\n a="1"\n b="1"/>', '<g\n k="1"\n a="1"\n b="1"/>', '<g\n a="1"\n k="2"\n b="1"/>'),
    ("empty.py", "if a:\n    b\n    c\nd\n", "if a:\n    b\nd\n", "if a:\n    c\nd\n"),
    ("comma.py", 'a = [\n  "x"\n]\n', 'a = [\n  "x",\n  "y"\n]\n', 'a = [\n  "x",\n  "z"\n]\n'),
    ("column.csv", "a,b\n1,2\n", "a,b,c\n1,2,3\n", "a,b\n1,2\n4,5\n"),
    ("titled.csv", "Spend\n\na;b\n1;2,5\n", "Spend\n\na;b;c\n1;2,5;3\n", "Spend\n\na;b\n1;2,5\n4;5,5\n"),
    ("swapped.csv", "paid,owed\n1,2\n", "owed,paid\n2,1\n", "paid,owed\n1,2\n4,5\n"),
    ("signed.asc", PGP, PGP.replace("one", "1"), PGP.replace("three", "3")),
    ("vault", ENCODED, ENCODED.replace("A", "x"), ENCODED.replace("D", "y")),
    ("drawing.excalidraw", "a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n"),
    ("place.json", '{"at":[48.8,2.3]}', '{"at":[45.7,2.3]}', '{"at":[48.8,5.3]}'),
    ("runs.json", '[{"day":"Mon","km":5}]', '[{"day":"Mon","km":6}]', '[{"day":"Mon","km":7}]'),
]  # fmt: skip


def edit_apart(a, b, name, base, ours, theirs):
    sharing(a, b, {name: base})
    a.write(name, ours)
    b.write(name, theirs)
    return meet(a, b)


@pytest.mark.parametrize("case", APART, ids=lambda case: case[0])
def test_changes_that_are_apart_merge(a, b, case):
    assert edit_apart(a, b, *case[:4]) == {case[0]: case[4]}


@pytest.mark.parametrize("case", OVERLAPS, ids=lambda case: case[0])
def test_in_an_overlap_the_later_wins_and_the_other_is_recovered_whole(a, b, case):
    name, _, ours, theirs = case
    files = edit_apart(a, b, *case)
    later, earlier = (ours, theirs) if a.now > b.now else (theirs, ours)
    assert files == {name: later, f"Recovered/{name}": earlier}


@pytest.mark.parametrize("end", ["", "\n"])
def test_rows_added_where_the_final_newline_was_missing_have_no_blank_between(a, b, end):
    files = edit_apart(a, b, "spend.csv", "a,b\n1,2", "a,b\n1,2\n3,4\n", f"a,b\n1,2\n5,6{end}")
    assert files in [{"spend.csv": f"a,b\n1,2\n{rows}"} for rows in ("3,4\n5,6\n", "5,6\n3,4\n")]


def test_blocks_added_at_the_end_keep_a_blank_between(a, b):
    base, one, two = (f"@book{{{key},\n  year = {{2027}}\n}}\n" for key in "abc")
    files = edit_apart(a, b, "refs.bib", base, f"{base}\n{one}", f"{base}\n{two}")
    assert files in [{"refs.bib": "\n".join((base, *rest))} for rest in ((one, two), (two, one))]


def test_three_devices_add_rows_and_plugins(a, b, c):
    sharing(a, b, {"spend.csv": "day,sum\n1,3\n", "community-plugins.json": '[\n  "old",\n  "kept"\n]'})
    c.pull(a)
    for device, word in ((a, "a"), (b, "b"), (c, "c")):
        device.write("spend.csv", f"day,sum\n1,3\n2,{word}\n")
        device.write("community-plugins.json", json.dumps(["kept", word], indent=2))
    files = meet(a, b, c)
    assert sorted(files.pop("spend.csv").split()) == ["1,3", "2,a", "2,b", "2,c", "day,sum"]
    assert sorted(json.loads(files.pop("community-plugins.json"))) == ["a", "b", "c", "kept"]
    assert not files


def test_two_changes_of_a_hotkey_never_give_one_that_nobody_chose(a, b):
    def hotkeys(*modifiers):
        return json.dumps({"search": [{"modifiers": ["Mod", *modifiers], "key": "K"}]}, indent=2)

    sharing(a, b, {"hotkeys.json": hotkeys()})
    a.write("hotkeys.json", hotkeys("Alt"))
    b.write("hotkeys.json", hotkeys("Shift"))
    assert sorted(meet(a, b).values()) == [hotkeys("Alt"), hotkeys("Shift")]


def test_a_third_device_merges_with_the_winner_of_an_overlap(b):
    first, last = Device("first", ahead=-60_000), Device("last", ahead=60_000)
    sharing(first, b, {"x.yaml": "n: 1\nm: 1\n"})
    last.pull(b)
    first.write("x.yaml", "n: 1\nm: 2\n")
    b.write("x.yaml", "n: 2\nm: 1\n")
    last.write("x.yaml", "n: 3\nm: 1\n")
    assert meet(first, b, last) == {"x.yaml": "n: 3\nm: 2\n", "Recovered/x.yaml": "n: 2\nm: 1\n"}


def test_a_merge_needs_no_text_that_compaction_dropped(a, b):
    sharing(a, b, {"x.tex": "a\nb\nc\n"})
    a.write("x.tex", "A\nb\nc\n")
    a.adopt(a.folded())
    b.write("x.tex", "a\nb\nC\n")
    a.pull(b)
    assert a.files() == {"x.tex": "A\nb\nC\n"}


@pytest.mark.parametrize("name", ["old.csv", "old.rst"])
@pytest.mark.parametrize("rows", [9, 3000], ids=["inline", "blob"])
def test_a_file_that_was_stored_whole_merges_from_its_next_edits(a, b, name, rows):
    text = "".join(f"{row},x\n" for row in range(rows))
    whole = a.content(name, text)._replace(form=Form.INLINE if rows == 9 else Form.BLOB)
    a.commit(lambda draft: draft.create(a._folder(draft, b""), name.encode(), whole))
    b.pull(a)
    a.write(name, text.replace("1,x\n", "1,y\n", 1))
    b.write(name, text.replace("5,x\n", "", 1))
    assert meet(a, b) == {name: text.replace("1,x\n", "1,y\n", 1).replace("5,x\n", "", 1)}


@pytest.mark.parametrize("first", [0, 1])
def test_a_page_that_two_devices_restated_outlasts_compaction(a, b, first):
    whole = a.content("old.rst", "one\ntwo\nsecret\n")._replace(form=Form.INLINE)
    a.commit(lambda draft: draft.create(a._folder(draft, b""), b"old.rst", whole))
    b.pull(a)
    a.write("old.rst", "one more\ntwo\nsecret\n")
    b.write("old.rst", "one\ntwo more\n")
    early = (a, b)[first]
    early.adopt(base := early.folded())
    (b, a)[first].adopt(base)
    assert meet(a, b) == {"old.rst": "one more\ntwo more\n"}
    a.write("old.rst", "one more\ntwo more\nthree\n")
    a.adopt(base := a.folded())
    assert a.files() == {"old.rst": "one more\ntwo more\nthree\n"}
    assert "secret" not in repr(base)


@pytest.mark.parametrize("is_compacted", [False, True])
def test_merged_code_that_is_renamed_to_a_note_merges_from_its_next_edits(a, b, is_compacted):
    sharing(a, b, {"x.cfg": "one\ntwo\nthree\nfour\nfive\n"})
    a.write("x.cfg", "ONE\ntwo\nthree\nfour\nfive\n")
    b.write("x.cfg", "one\ntwo\nthree\nfour\nFIVE\n")
    meet(a, b)
    a.move("x.cfg", "x.md")
    b.pull(a)
    a.write("x.md", "ONE\ntwo\nfour\nFIVE\n")
    b.write("x.md", "ONE\ntwo\nthree\nfour\nFIVE\nsix\n")
    if is_compacted:
        b.adopt(b.folded())
    assert meet(a, b) == {"x.md": "ONE\ntwo\nfour\nFIVE\nsix\n"}


def test_a_note_that_was_edited_as_code_for_a_while_merges_from_its_next_edits(a, b):
    sharing(a, b, {"x.md": "one\nthree\n"})
    a.move("x.md", "x.cfg")
    a.write("x.cfg", "one\ntwo\nthree\n")
    a.move("x.cfg", "x.md")
    b.pull(a)
    a.write("x.md", "one\nthree\n")
    b.write("x.md", "one\ntwo\nthree\nfour\n")
    assert meet(a, b) == {"x.md": "one\nthree\nfour\n"}
    assert listed(a, "x.md") == []


def listed(device, path):
    conflicts = device.state.page(device.entry(path).version).conflicts()
    return [line for conflict in conflicts for line in conflict.shown]


@pytest.mark.parametrize("is_compacted", [False, True])
def test_code_that_became_a_note_from_two_versions_lists_the_line_that_one_lacks(a, b, is_compacted):
    sharing(a, b, {"x.cfg": "one\ntwo\nthree\n"})
    b.write("x.cfg", "one\nthree\n")
    for device, text in (a, "zero\none\ntwo\nthree\n"), (b, "one\nthree\nfour\n"):
        device.move("x.cfg", "x.md")
        device.write("x.md", text)
    if is_compacted:
        b.adopt(b.folded())
    assert meet(a, b) == {"x.md": "zero\none\ntwo\nthree\nfour\n"}
    assert listed(a, "x.md") == listed(b, "x.md") == ["two"]
    a.write("x.md", "zero\none\ntwo\nthree\nfour\nfive\n")
    assert listed(a, "x.md") == ["two"]
    a.write("x.md", "zero\none\ntwo too\nthree\nfour\nfive\n")
    assert listed(a, "x.md") == []


@pytest.mark.parametrize(
    ("as_code", "as_note", "doubtful"),
    [
        ("one\nthree\n", "one\ntwo\nthree too\n", "two"),
        ("one\ntwo too\nthree\n", "one\ntwo\nthree too\n", "two"),
        ("one too\ntwo\nthree\n", "one\nthree\n", "one"),
    ],
)
def test_a_note_that_was_edited_as_code_and_as_a_note_lists_what_may_be_stale(
    a, b, as_code, as_note, doubtful
):
    sharing(a, b, {"x.md": "one\ntwo\nthree\n"})
    b.write("x.md", as_note)
    a.move("x.md", "x.cfg")
    a.write("x.cfg", as_code)
    a.move("x.cfg", "x.md")
    a.write("x.md", as_code + "four\n")
    rows = meet(a, b)["x.md"].splitlines()
    stale = [row for row in ("one", "two", "three") if f"{row}\n" not in as_code or f"{row}\n" not in as_note]
    assert doubtful in listed(a, "x.md")
    assert set(stale).intersection(rows) <= set(listed(a, "x.md"))
    assert "four" in rows and "four" not in listed(a, "x.md")


def test_a_doubtful_heading_stays_listed_when_a_line_is_added_under_it(a, b):
    sharing(a, b, {"x.cfg": "one\n# Old\ntwo\n"})
    b.write("x.cfg", "one\ntwo\n")
    for device, text in (a, "zero\none\n# Old\ntwo\n"), (b, "one\ntwo\nthree\n"):
        device.move("x.cfg", "x.md")
        device.write("x.md", text)
    a.write("x.md", meet(a, b)["x.md"] + "four\n")
    assert listed(a, "x.md") == ["# Old"]


def test_an_edited_line_that_a_blank_one_passed_overlaps_its_deletion(a, b):
    sharing(a, b, {"x.cfg": "one\ntwo\n\nthree\n"})
    a.write("x.cfg", "one\n\nthree\n")
    b.write("x.cfg", "one\n\ntwo more\nthree\n")
    assert sorted(meet(a, b).values()) == ["one\n\nthree\n", "one\n\ntwo more\nthree\n"]
