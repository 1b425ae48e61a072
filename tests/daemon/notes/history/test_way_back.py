"""Merged versions, undoing one change, finding changes, and names that have been used again."""

import itertools

import pytest

from ramet.crdt.errors import RametError
from tests.daemon.notes.desks import converge, rest, texts
from tests.daemon.notes.history.calls import call, versions
from tests.rig import compact

LINES = "one\ntwo\nthree\nfour\nfive\n"


async def texts_in_history(desk, path):
    listed = await versions(desk, path)
    return [(await versions(desk, path, version=each["id"]))[0]["text"] for each in listed]


def save(desk, path, *contents):
    for content in contents:
        desk.write(path, content)
        desk.run(3)


@pytest.mark.parametrize(
    ("name", "first", "edits"),
    [
        ("x.md", LINES, [("one", "ONE"), ("five", "FIVE")]),
        ("x.css", LINES, [("one", "ONE"), ("five", "FIVE")]),
        ("x.json", '{"a": 1, "b": 2}', [("1", "3"), ("2", "4")]),
    ],
)
async def test_a_bad_save_goes_back_to_the_merged_text(pair, name, first, edits):
    a, b = pair({name: first})
    a.replace(name, *edits[0]), b.replace(name, *edits[1])
    merged = texts(converge(a, b))[name]
    a.read(name), a.run(60)
    save(a, name, '{"bad": 0}')
    converge(a, b)
    for desk in a, b:
        newest = (await versions(desk, name))[:2]
        assert [each["action"] for each in newest] == ["edited", "merged"]
        assert newest[1]["size"] == len(merged) and (await texts_in_history(desk, name))[1] == merged
    await call(b, "restore", path=name)
    assert rest(a, b) == {name: merged}


async def test_every_text_that_was_on_a_disk_is_in_that_history(pair):
    desks = pair({"x.md": LINES}, names="abcd")
    for desk, word in zip(desks, ["one", "two", "four", "five"], strict=True):
        desk.replace("x.md", word, f"{word} more")
        desk.run(3)
    a, *others = desks
    seen = [a.read("x.md")]
    for other in others[::-1]:
        seen.append(texts(converge(a, other))["x.md"])
    assert len(set(seen)) == 4 and set(seen) <= set(await texts_in_history(a, "x.md"))
    assert [each["action"] for each in await versions(a, "x.md")].count("merged") == 3


async def test_saving_a_merged_note_unchanged_only_touches_it(pair):
    a, b = pair({"x.md": LINES})
    a.replace("x.md", "one", "1"), b.replace("x.md", "five", "5")
    converge(a, b)
    save(a, "x.md", a.read("x.md"))
    for path, earlier in ("x.md", "merged"), (".", "edited"):
        assert [each["action"] for each in await versions(a, path)][:2] == ["touched", earlier]


@pytest.mark.parametrize(
    ("name", "saves", "expected"),
    [
        ("x.md", [LINES, LINES.replace("two\n", ""), "zero\none\nthree\nfour\nfive\n"], "zero\n" + LINES),
        ("x.md", [LINES, LINES + "junk\n", "1\n" + LINES + "junk\n"], "1\n" + LINES),
        (
            "x.md",
            ["a cat sat on the mat\n", "a dog sat on the mat\n", "a dog sat on the rug\n"],
            "a cat sat on the rug\n",
        ),
        ("x.css", [LINES, LINES + "junk\n", "1\n" + LINES + "junk\n"], "1\n" + LINES),
        ("x.json", ['{"a":1,"b":1}', '{"a":2,"b":1}', '{"a":2,"b":2}'], '{"a":1,"b":2}'),
        ("x.md", ["rent is 1\n", "rent is 2\n", "rent is 3\n"], None),
        ("x.json", ['{"a":1}', '{"a":2}', '{"a":3}'], None),
        ("x.bin", ["\x001", "\x002", "\x003"], None),
    ],
)
async def test_one_change_is_undone_unless_a_later_one_would_be_lost(pair, name, saves, expected):
    a, b = pair()
    save(a, name, *saves)
    converge(a, b)
    change = (await versions(b, name))[1]["id"]
    if expected is None:
        with pytest.raises(RametError, match="builds on that one"):
            await call(b, "restore", path=name, undo=change)
    else:
        assert (await call(b, "restore", path=name, undo=change, dry_run=True))["changes"]
        assert b.read(name) == saves[-1]
        await call(b, "restore", path=".", undo=change)
        assert not (await call(b, "restore", path=name, undo=change))["changes"]
    assert rest(a, b) == {name: expected or saves[-1]} and not await call(a, "review")


async def test_a_rename_and_a_delete_are_undone(pair):
    a, b = pair({"dir/x.md": "x\n", "y.md": "y\n", "old/z.md": "z\n"})
    for change in (
        lambda: a.move("dir/x.md", "moved.md"),
        lambda: a.delete("y.md"),
        lambda: a.move("old", "new"),
        lambda: a.append("moved.md", "later\n"),
    ):
        change()
        converge(a, b)
    for each in (await versions(b))[1:4]:
        await call(b, "restore", path=".", undo=each["id"])
    assert rest(a, b) == {"dir/x.md": "x\nlater\n", "y.md": "y\n", "old/z.md": "z\n"}


async def test_the_deleted_list_has_each_file_that_can_come_back_once(pair):
    names = ["twice.md", "back.md", "dir/a.md", "dir/sub/b.bin", "renamed.md", "reused.md", "stays.md"]
    a, b = pair({name: f"{name}\n" for name in names})
    a.move("renamed.md", "last name.md"), a.run(3)
    for name in "twice.md", "back.md", "dir", "last name.md", "reused.md":
        a.delete(name), a.run(3)
    save(a, "twice.md", "again\n"), save(a, "reused.md", "another\n"), a.delete("twice.md")
    converge(a, b)
    await call(b, "restore", path="back.md")
    listed = await versions(b, deleted=True)
    expected = ["dir/a.md", "dir/sub/b.bin", "last name.md", "reused.md", "twice.md"]
    assert sorted(each["path"] for each in listed) == expected
    assert len(await versions(b, "dir", deleted=True)) == 2 and not await versions(
        b, "stays.md", deleted=True
    )
    for each in listed:
        await call(b, "restore", path=each["path"], version=each["id"])
    assert not await versions(b, deleted=True)
    assert {"again\n", "another\n", "reused.md\n"} <= set(rest(a, b).values())
    a.delete("stays.md"), converge(a, b), compact(a.space, 0, False)
    assert not await versions(a, deleted=True)


async def test_history_is_searched_by_name_and_by_text(pair):
    a, _ = pair({"Trip/Caf\xe9.md": "plan\n", "other.md": "plan\n"})
    save(a, "other.md", "plan\nthe Gate code\n", "plan\nthe Gate code\nmore\n", "plan\nmore\n")
    a.move("Trip/Caf\xe9.md", "Trip/bar.md"), a.run(3)

    async def found(**only):
        return [(each["action"], each["path"], each["size"]) for each in await versions(a, **only)]

    assert await found(search="gate CODE") == [("edited", "other.md", 10), ("edited", "other.md", 19)]
    assert await found(name="CAFE\u0301") == [("created", "Trip/Caf\xe9.md", 5)]
    assert await found(name="bar", search="plan") == [("created", "Trip/Caf\xe9.md", 5)]
    assert await found(search="code gate") == await found(name="nowhere") == []


@pytest.mark.parametrize("how", ["last", "version", "time", "folder"])
async def test_a_deleted_note_comes_back_beside_a_newer_one_of_its_name(pair, how):
    a, b = pair({"dir/x.md": "template\n"})
    save(a, "dir/x.md", "template\nold words\n")
    then = a.clock.wall()
    a.delete("dir/x.md"), a.run(9)
    save(a, "dir/x.md", "new words\n")
    converge(a, b)
    arguments = {
        "last": {"path": "dir/x.md"},
        "version": {"path": "dir/x.md", "version": (await versions(b, "dir/x.md"))[1]["id"]},
        "time": {"path": "dir/x.md", "at": then},
        "folder": {"path": ".", "at": then},
    }[how]
    for made in 1, 0:
        result = await call(b, "restore", **arguments)
        assert (len(result["changes"]), result["kept"][-1]) == (made, "dir/x.md")
    files = rest(a, b)
    assert files.pop("dir/x.md") == "new words\n" and [*files.values()] == ["template\nold words\n"]


async def test_a_newer_note_is_spared_when_its_folder_moves_back(pair):
    a, b = pair({"dir/x.md": "old\n", "dir/y.md": "y\n"})
    then = a.clock.wall()
    a.run(3), a.delete("dir/x.md"), a.run(3), a.move("dir", "moved"), a.run(3)
    save(a, "moved/x.md", "new\n")
    await call(a, "restore", path=".", at=then)
    files = rest(a, b)
    assert files["dir/x.md"] == "new\n" and sorted(files.values()) == ["new\n", "old\n", "y\n"]


async def test_a_restored_note_takes_its_earlier_versions_in_place(pair):
    a, b = pair({"x.md": "one\n"})
    save(a, "x.md", "one\ntwo\n")
    a.delete("x.md"), a.run(3)
    await call(a, "restore", path="x.md")
    await call(a, "restore", path="x.md", version=(await versions(a, "x.md"))[-1]["id"])
    assert rest(a, b) == {"x.md": "one\n"}


async def test_an_old_name_leads_to_the_note_and_a_restore_keeps_its_new_one(pair):
    a, b = pair({"1.md": "first\n"})
    then = a.clock.wall()
    for old, new in itertools.pairwise(["1.md", "2.md", "3.md"]):
        a.run(3), a.move(old, new), a.run(3)
    oldest = (await versions(a, "2.md"))[-1]
    assert (oldest["path"], oldest["now"]) == ("1.md", "3.md")
    for arguments in {"path": "1.md", "at": then}, {"path": "2.md", "version": oldest["id"]}:
        save(a, "3.md", "first\nsecond\n")
        assert (await call(a, "restore", **arguments))["path"] == "3.md"
        assert texts(converge(a, b)) == {"3.md": "first\n"}
    save(a, "1.md", "another note\n")
    with pytest.raises(RametError, match="is now 3.md"):
        await call(a, "restore", path="1.md", at=then)
