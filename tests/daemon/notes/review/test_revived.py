"""Lines that a peer deleted, and that a save brought back after something had read the note."""

import pytest

from ramet.daemon.notes.tracking import reads
from tests.daemon.notes.desks import converge, rest
from tests.daemon.notes.history.calls import call

OLD = "- tea\n- milk\n  - oat\n- rice\n"
BUFFER = OLD.replace("rice", "brown rice")


@pytest.fixture(autouse=True)
def much_later(monkeypatch):
    monkeypatch.setattr(reads, "_TIME_TO_NOTICE_NS", 0)
    monkeypatch.setattr(reads, "_PART_OF_A_SAVE_NS", -(10**12))


def saved_over(pair, old, theirs, mine, name="note.md"):
    """`converge` reads every file, as an indexer does."""
    a, b = pair({name: old})
    a.write(name, theirs)
    converge(a, b)
    b.write(name, mine)
    assert converge(a, b) == {name: mine.encode()}
    return a, b


@pytest.mark.parametrize("name, end", [("note.md", "\n"), ("note.md", "\r\n"), ("list.cfg", "\n")])
async def test_they_are_listed_everywhere_and_can_be_deleted_again(pair, name, end):
    texts = (text.replace("\n", end) for text in (OLD, "- tea\n- rice\n", BUFFER))
    a, b = saved_over(pair, *texts, name)
    (item,) = await call(a, "review")
    assert (item["kind"], item["line"], item["shown"]) == ("revived", 2, ["- milk\n  - oat"])
    assert await call(b, "review") == [item]
    await call(a, "review.settle", id=item["id"], text="")
    assert (rest(a, b), await call(b, "review")) == ({name: f"- tea{end}- brown rice{end}"}, [])


async def test_they_stay_listed_until_they_are_edited(pair):
    a, b = saved_over(pair, OLD, OLD.replace("  - oat\n", ""), BUFFER)
    a.replace("note.md", "- tea", "# Shop\n- tea")
    rest(a, b)
    assert [(item["line"], item["shown"]) for item in await call(b, "review")] == [(4, ["  - oat"])]
    b.replace("note.md", "oat", "oat or soy")
    converge(a, b)
    assert await call(a, "review") == []


@pytest.mark.parametrize(
    "old, theirs",
    [("- tea\n- rice\n", "- tea\n  - rice\n"), ("- TODO tea\n", "- DONE tea\n"), ("at: 1\n", "at: 2\n")],
)
async def test_a_layout_a_task_state_or_a_stamp_that_comes_back_is_not_one(pair, old, theirs):
    a, _ = saved_over(pair, old, theirs, old + "- eggs\n")
    assert "revived" not in [item["kind"] for item in await call(a, "review")]
