"""Files that travel beside the log: merges of large text, and saves over what nothing has read."""

import json

import pytest

from tests.daemon.notes.desks import Desk, connect, converge, rest
from tests.daemon.notes.record.test_basis import deliver, listed, much_later  # noqa: F401
from tests.daemon.notes.record.test_text_files import edit_apart


def rows(count, width=100):
    return "".join(f"row {row},{'x' * width}\n" for row in range(count))


TABLE = rows(3000)
CODE = "".join(f"def f{n}():\n    row {n},x\n" for n in range(3200))
JSON = json.dumps({f"k{n}": row for n, row in enumerate(rows(600, 1000).split("\n"))}, separators=",:")


def changed(text, *numbers, to="y"):
    for number in numbers:
        text = text.replace(f"row {number},", f"row {number},{to}")
    return text


@pytest.mark.parametrize(
    ("path", "base"),
    [
        ("t.csv", TABLE),
        ("t.csv", rows(1200, 1000)),
        ("t.csv", rows(70_000, 0)),
        ("code.py", CODE),
        ("x.json", JSON),
    ],
    ids=["300 KB", "over a chunk", "many rows", "too dense to check at once", "JSON on one line"],
)
def test_large_text_merges_again_and_again(pair, path, base):
    a, b = pair({path: base})
    assert edit_apart(a, b, path, changed(base, 7), changed(base, 8)) == {path: changed(base, 7, 8)}
    if len(base) < len(TABLE) * 2:
        base = changed(base, 7, 8)
        assert edit_apart(a, b, path, changed(base, 1), changed(base, 9)) == {path: changed(base, 1, 9)}
    assert listed(a) == listed(b) == []


def test_large_text_that_both_devices_created_merges(pair):
    a, b = pair({"y.md": "y\n"})
    for desk in a, b:
        desk.write("t.csv", TABLE), desk.run(5)
    merged = edit_apart(a, b, "t.csv", changed(TABLE, 7), changed(TABLE, 8))
    assert merged == {"t.csv": changed(TABLE, 7, 8), "y.md": "y\n"}


@pytest.mark.parametrize("why", ["same row", "new column", "marked", "binary"])
def test_what_must_not_merge_is_recovered_whole(pair, why):
    base = TABLE + "\0" * (why == "binary")
    a, b = pair({"t.csv": base})
    b.write(".rametnomerge", "t.csv\n" * (why == "marked"))
    ours, theirs = changed(base, 7), changed(base, 7 if why == "same row" else 9, to="z")
    if why == "new column":
        ours, theirs = base + "new,x\n", base.replace("\n", ",\n")
    files = edit_apart(a, b, "t.csv", ours, theirs)
    assert {files["t.csv"], files["Recovered/t.csv"]} == {ours, theirs}


def test_three_devices_edit_and_append_with_a_restart_between(tmp_path):
    a = Desk(tmp_path, "a")
    desks = [a, Desk(tmp_path, "b", a.clock), Desk(tmp_path, "c", a.clock)]
    a.write("t.csv", TABLE)
    connect(*desks)
    for number, desk in enumerate(desks):
        desk.write("t.csv", changed(TABLE, number) + f"{desk.name},x\n")
    (text,) = rest(*desks).values()
    assert text.startswith(changed(TABLE, 0, 1, 2))
    assert sorted(text.splitlines()[3000:]) == ["a,x", "b,x", "c,x"]
    for desk in desks:
        desk.unwatch()


def test_an_old_buffer_of_large_text_merges_with_what_nothing_has_read(pair, much_later):  # noqa: F811
    a, b = pair({"t.csv": TABLE})
    a.write("t.csv", changed(TABLE, 7))
    deliver(a, b)
    b.write("t.csv", changed(TABLE, 9))
    assert converge(a, b) == {"t.csv": changed(TABLE, 7, 9).encode()}


WHOLE = {"small.png": "\0", "large.png": "\0" + TABLE, "marked.md": TABLE}


@pytest.mark.parametrize("path", WHOLE)
@pytest.mark.parametrize("how", ["unread", "new here", "read", "appended"])
def test_a_save_over_a_whole_file_keeps_what_nothing_has_read(pair, much_later, path, how):  # noqa: F811
    base = WHOLE[path]
    a, b = pair({".rametnomerge": "marked.md\n"} | ({} if how == "new here" else {path: base}))
    a.write(path, arrived := base + "theirs\n")
    deliver(a, b)
    if how == "appended":
        b.append(path, "mine\n")
    else:
        assert how != "read" or b.read(path) == arrived
        b.write(path, base + "mine\n")
    expected = {path: (arrived if how == "appended" else base) + "mine\n", ".rametnomerge": "marked.md\n"}
    if how in ("unread", "new here"):
        expected[f"Recovered/{path}"] = arrived
    assert rest(a, b) == expected
