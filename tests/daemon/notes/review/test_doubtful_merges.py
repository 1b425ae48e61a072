"""Merges whose text stands as it was written, though it may not be what its authors meant."""

from tests import rig
from tests.daemon.notes.desks import rest
from tests.daemon.notes.history.calls import call


async def test_a_line_deleted_in_code_that_became_a_note_is_listed_and_can_be_deleted_again(pair):
    a, b = pair({"x.cfg": "one\ntwo\nthree\nfour\n"})
    rig.unlink(a, b)
    b.replace("x.cfg", "two\n", "")
    for desk in a, b:
        desk.run(3)
        desk.move("x.cfg", "x.md")
        desk.run(3)
        desk.replace("x.md", *(("one", "one more") if desk is a else ("four", "four more")))
        desk.run(3)
    rig.link(a, b)
    assert rest(a, b) == {"x.md": "one more\ntwo\nthree\nfour more\n"}
    (item,) = await call(a, "review")
    assert (item["kind"], item["shown"]) == ("kept", ["two"])
    assert await call(b, "review") == [item]
    await call(a, "review.settle", id=item["id"], text="")
    assert (rest(a, b), await call(b, "review")) == ({"x.md": "one more\nthree\nfour more\n"}, [])


async def test_a_line_that_parts_a_callout_stays_listed_through_other_saves(pair):
    a, b = pair({"x.md": "top\n\n> one\n> two\n\nend\n"})
    rig.unlink(a, b)
    a.replace("x.md", "> one\n", "> [!note]\n> one\n")
    b.replace("x.md", "> one\n", "> [!tip]\n> one\n")
    a.run(3), b.run(3)
    rig.link(a, b)
    rest(a, b)
    first_title = a.read("x.md").splitlines()[2]
    for number in range(12):  # Enough for a checkpoint.
        a.append("x.md", f"more {number}\n")
        a.run(11)
        rest(a, b)
        assert [(item["kind"], item["shown"]) for item in await call(b, "review")] == [
            ("overlap", [first_title])
        ]
    b.replace("x.md", first_title + "\n", "")
    rest(a, b)
    assert await call(a, "review") == []
