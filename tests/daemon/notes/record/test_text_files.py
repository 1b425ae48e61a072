"""Code and data on real folders: marks, view state, larger files and old buffers."""

import pytest

from ramet.daemon.notes.review.json_members import with_members_back
from tests.daemon.notes.desks import converge, rest
from tests.daemon.notes.record.test_basis import deliver, listed, much_later  # noqa: F401

LARGE = "".join(f"{row},x\n" for row in range(5000))


def edit_apart(a, b, path, ours, theirs):
    a.write(path, ours)
    a.run(3)
    b.write(path, theirs)
    b.run(3)
    return {path: data.decode() for path, data in converge(a, b).items() if data is not None}


def test_text_that_came_as_an_attachment_merges(pair):
    a, b = pair({"rows.csv": LARGE})
    files = edit_apart(a, b, "rows.csv", LARGE + "end,x\n", LARGE.replace("1,x", "1,y", 1))
    assert files == {"rows.csv": LARGE.replace("1,x", "1,y", 1) + "end,x\n"}


@pytest.mark.parametrize("path", ["ledger.md", "books/x.csv", "x.json"])
def test_a_marked_path_is_never_merged_even_if_one_device_lacks_the_mark(pair, path):
    base = '{\n"a": 1,\n"b": 1\n}\n'
    a, b = pair({path: base})
    a.write(".rametnomerge", "ledger.md\nbooks/\n*.json\n")
    ours, theirs = base.replace('a": 1', 'a": 2'), base.replace('b": 1', 'b": 2')
    files = edit_apart(a, b, path, ours, theirs)
    assert {files[path], files[f"Recovered/{path}"]} == {ours, theirs}
    assert listed(a) == listed(b) == [("recovered", [])]


@pytest.mark.parametrize("path", [".obsidian/graph.json", "logseq/metadata.edn"])
def test_view_state_is_no_conflict(pair, path):
    a, b = pair({path: '{"scale": 1}'})
    files = edit_apart(a, b, path, '{"scale": 2}', '{"scale": 3}')
    assert files in ({path: '{"scale": 2}'}, {path: '{"scale": 3}'})
    a.write(path, '{"scale": 4}')
    b.delete(path)
    assert not any(converge(a, b).values())
    assert listed(a) == listed(b) == []


STALE = {
    "x.json": ('{"a":1,"b":2}', '{"a":1,"b":2,"card":"new"}', '{"a":5,"b":2}', '{"a":5,"b":2,"card":"new"}'),
    "x.yaml": ("a: 1\nb: 2\n", "a: 1\nb: 2\ncard: new\n", "a: 5\nb: 2\n", "a: 5\nb: 2\ncard: new\n"),
    "x.csv": (LARGE, LARGE + "card,new\n", "top,x\n" + LARGE, "top,x\n" + LARGE + "card,new\n"),
}


@pytest.mark.parametrize("path", STALE)
def test_what_nothing_has_read_outlives_an_old_buffer(pair, much_later, path):  # noqa: F811
    base, arrived, saved, merged = STALE[path]
    a, b = pair({path: base})
    a.write(path, arrived)
    deliver(a, b)
    b.write(path, saved)
    assert converge(a, b) == {path: merged.encode()}
    assert listed(a) == []


@pytest.mark.parametrize(("path", "lost"), [("x.json", '"card": "new"'), ("x.yaml", "card: new")])
def test_a_save_that_takes_back_what_arrived_is_listed(pair, much_later, path, lost):  # noqa: F811
    base, arrived, _, _ = STALE[path]
    a, b = pair({path: base})
    a.write(path, arrived)
    deliver(a, b)
    b.read(path)
    b.write(path, base)
    assert converge(a, b) == {path: base.encode()}
    assert listed(a) == listed(b) == [("dropped", [lost])]


def test_dropped_members_go_back_into_json_and_later_edits_stay():
    source = b'{"a":1,"b":2,"cards":[{"id":"x","n":1},{"id":"y","n":2}]}'
    now = b'{"a":5,"b":7,"cards":[{"id":"x","n":3}]}'
    restored = with_members_back(now, source, ['"b": 2', '"id": "y"'])
    assert restored == b'{"a":5,"b":2,"cards":[{"id":"x","n":3},{"id":"y","n":2}]}'


def test_a_page_that_had_a_bad_byte_for_a_while_merges_as_a_page_again(pair):
    a, b = pair({"x.md": "one\ntwo\nthree\n"})
    a.write("x.md", b"one\ntwo\nthree\ncaf\xe9\n"), a.run(3)
    a.write("x.md", "two\nthree\ncafé\n"), a.run(3)
    b.replace("x.md", "two", "two more")
    assert rest(a, b) == {"x.md": "two more\nthree\ncafé\n"}
