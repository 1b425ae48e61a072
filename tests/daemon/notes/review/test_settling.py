"""Settling review items, and counting them."""

import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.notes.review.wordings import with_lines_back
from tests.daemon.notes.desks import converge, rest
from tests.daemon.notes.history.calls import call, versions


async def clash(pair, first, ours, theirs, name="x.md"):
    """The two devices and their one item. None deletes the file. The second device's save is the newer."""
    a, b = pair({name: first})
    for desk, content in (a, ours), (b, theirs):
        desk.delete(name) if content is None else desk.write(name, content)
        desk.run(3)
    converge(a, b)
    (item,) = await call(a, "review", words=True)
    assert a.space.kind.status()["review"] == b.space.kind.status()["review"] == 1
    return a, b, item


async def settled(a, b):
    files = rest(a, b)
    assert await call(b, "review") == [] and a.space.kind.status()["review"] == 0
    return files


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize(
    ("shape", "values"),
    [
        ("- plan\n\t- rent is {}\n- end\n", ["100", "150", "200"]),
        ("\ufeffrent is {}\r\nend", ["100", "150", "200"]),
        ("---\ndue: {}\nkind: bill\n---\ntext\n", ["May", "June", "July"]),
        ("- block\n  due:: {}\n", ["May", "June", "July"]),
        ("x\n-----BEGIN KEY-----\n{0}\n{0}A\n-----END KEY-----\ny\n", ["AAAA", "BBBB", "CCCC"]),
        ("---\nruns:\n  - day: Mon\n    km: {}\n---\n", ["10", "15", "20"]),
        ("---\nat:\n  - 48\n  - {}\n---\n", ["10", "15", "20"]),
        ("- {} call the bank\n", ["TODO", "DOING", "DONE"]),
    ],
)
async def test_either_wording_gives_the_text_that_its_author_saved(pair, shape, values, number):
    a, b, item = await clash(pair, *map(shape.format, values))
    wording = [*item["shown"], *item["lost"]][number - 1]
    await call(a, "review.settle", id=item["id"], keep=number)
    assert await settled(a, b) == {"x.md": shape.format(next(each for each in values if each in wording))}


async def test_a_lost_value_with_nested_lines_comes_back_whole(pair):
    ours, theirs = "---\nnote: |\n  long\n  text\n---\n", "---\nnote: short\n---\n"
    a, b, item = await clash(pair, "---\nnote: old\n---\n", ours, theirs)
    won = a.read("x.md")
    await call(a, "review.settle", id=item["id"], keep=2)
    assert {won, (await settled(a, b))["x.md"]} == {ours, theirs}


async def test_own_text_takes_the_place_of_both_wordings(pair):
    a, b, item = await clash(pair, *(f"- a\n  - rent is {each}\n" for each in (1, 2, 3)))
    for wrong in {"keep": 0}, {"keep": 3}, {"action": "discard"}, {"text": "\0"}, {}:
        with pytest.raises(RametError):
            await call(a, "review.settle", id=item["id"], **wrong)
    await call(a, "review.settle", id=item["id"], text="- rent is 2.5\r\n- ask")
    assert await settled(a, b) == {"x.md": "- a\n  - rent is 2.5\n  - ask\n"}


async def test_two_devices_that_settle_apart_lose_neither_choice(pair):
    a, b, item = await clash(pair, "rent is 1\n", "rent is 2\n", "rent is 3\n")
    await call(a, "review.settle", id=item["id"], keep=1)
    await call(b, "review.settle", id=item["id"], keep=2)
    assert sorted(rest(a, b)["x.md"].splitlines()) == ["rent is 2", "rent is 3"]
    assert len(await call(a, "review")) == 1


@pytest.mark.parametrize(("choice", "line"), [({"keep": 1}, "buy more milk\n"), ({"text": ""}, "")])
async def test_a_line_that_outlived_a_delete_stays_or_goes(pair, choice, line):
    a, b, item = await clash(pair, "top\nbuy milk\nend\n", "top\nend\n", "top\nbuy more milk\nend\n")
    await call(b, "review.settle", id=item["id"], **choice)
    assert await settled(a, b) == {"x.md": f"top\n{line}end\n"}


@pytest.mark.parametrize(
    ("choice", "back"),
    [({"action": "put-back"}, "from b\nalso b\n"), ({"keep": 2}, "also b\n"), ({"text": "mine"}, "mine\n")],
)
async def test_dropped_lines_go_back_where_they_were(pair, choice, back):
    a, b = pair({"x.md": "top\nend\n"})
    b.write("x.md", "top\nfrom b\nalso b\nend\n")
    converge(a, b)
    a.write("x.md", "top\nend\n")
    converge(a, b)
    a.append("x.md", "from a\n")
    converge(a, b)
    (item,) = await call(b, "review")
    await call(b, "review.settle", id=item["id"], **choice)
    assert await settled(a, b) == {"x.md": f"top\n{back}end\nfrom a\n"}


def test_a_dropped_line_whose_neighbours_are_gone_still_goes_back():
    assert with_lines_back(b"new\r\n", b"a\nlost\nb\n", {"lost": [b"lost"]}) == b"new\r\nlost\r\n"


@pytest.mark.parametrize("action", ["keep", "replace", "discard"])
async def test_a_recovered_note_whose_original_was_deleted(pair, action):
    a, b, item = await clash(pair, "old\n", None, "old\nnew\n", name="dir/x.md")
    assert (item["original"], item["words"][1:]) == ("dir/x.md", [[" ", "old"], ["+", "", "new"]])
    assert await call(a, "review", paths=["dir"]) and await call(a, "review", paths=["dir/x.md"])
    with pytest.raises(RametError, match="--recovered"):
        await call(a, "restore", path=item["path"])
    await call(a, "review.settle", id=item["id"], action=action)
    assert await settled(a, b) == ({"dir": None} if action == "discard" else {"dir/x.md": "old\nnew\n"})
    deleted = [each["path"] for each in await versions(a, deleted=True)]
    assert deleted == (["Recovered/dir/x.md", "dir/x.md"] if action == "discard" else [])


@pytest.mark.parametrize("action", ["keep", "replace", "discard"])
@pytest.mark.parametrize(("name", "shape"), [("x.bin", "\0%d"), ("x.json", '{"a": %d}')])
async def test_a_recovered_file_whose_original_is_there(pair, name, shape, action):
    a, b, item = await clash(pair, shape % 1, shape % 2, shape % 3, name=name)
    with pytest.raises(RametError, match="has changed"):
        await call(a, "review.settle", id=item["id"], action="replace", token="another")
    await call(a, "review.settle", id=item["id"], action=action, token=item["token"])
    files = await settled(a, b)
    assert files.pop(name) == shape % (2 if action == "replace" else 3)
    assert [*files.values()] == [shape % 2] * (action == "keep") and "Recovered" not in "".join(files)


async def test_a_discarded_copy_comes_back_without_touching_its_original(pair):
    a, b, item = await clash(pair, "\x001", "\x002", "\x003", name="x.bin")
    await call(a, "review.settle", id=item["id"], action="discard")
    (deleted,) = await versions(a, deleted=True)
    await call(a, "restore", path=deleted["path"], version=deleted["id"])
    assert await settled(a, b) == {"x.bin": "\x003", "Recovered/x.bin": "\x002"}


async def test_a_start_counts_and_lists_items_without_reading_ops(pair, monkeypatch):
    a, _, item = await clash(pair, "rent is 1\n", "rent is 2\n", "rent is 3\n")
    a.stop(), a.start(), a.run(3)
    monkeypatch.setattr(a.space.replica.checkout.topics, "frames", None)
    assert a.space.kind.status()["review"] == 1 and await call(a, "review") == [item]


async def test_the_stored_list_goes_with_a_purge(pair):
    a, b, _ = await clash(pair, "code 1\n", "code 2\n", "code 3\n")
    b.space.kind.review.store()
    await call(a, "purge", path="x.md", token=(await call(a, "purge", path="x.md"))["token"])
    a.run(60)
    assert converge(a, b) == {} and not b.space.kind.state.holds_purged_ops
    assert b.space.private.read("review") is None
