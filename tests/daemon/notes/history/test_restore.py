"""History and restore on real spaces and folders in one process."""

import os
import random

import pytest

from ramet.crdt.errors import RametError
from ramet.crdt.format.notes.versions.log_cache import MAX_CACHED_FILES
from ramet.daemon.notes.history.listing.changes import changes_at
from ramet.daemon.notes.history.restoring import restore_target
from ramet.daemon.notes.history.restoring.restore import Restorer
from tests.daemon.notes.desks import connect, converge, rest, texts
from tests.rig import DAY, FakeClock, compact


def moment(*desks):
    """A time after all that has happened, and before anything that will."""
    converge(*desks)
    now = int(desks[0].clock.wall() * 1000)
    converge(*desks)
    return now


async def restore(desk, path, at=None, dry_run=False, delete_newer=False):
    space, path = desk.space, path.encode()
    wanted = await (
        restore_target.before_last_change(space, path)
        if at is None
        else restore_target.at_time(space, path, at)
    )
    report = await Restorer(desk.space.kind, wanted, path).run(dry_run=dry_run, delete_newer=delete_newer)
    desk.run(3)
    return report


async def history(desk, path, limit=None):
    found = await changes_at(desk.space, path.encode(), limit)
    return [(change.action, change.path.decode()) for change in found]


async def test_a_file_goes_back_one_version_and_forward_again(pair):
    a, b = pair({"x.md": "one\n"})
    a.write("x.md", "two\n")
    converge(a, b)
    os.utime(a.folder / "x.md", (5, 5))
    converge(a, b)
    await restore(b, "x.md")
    assert rest(a, b) == {"x.md": "one\n"}
    await restore(a, "x.md")
    assert rest(a, b) == {"x.md": "two\n"}


async def test_a_deleted_file_comes_back_as_it_last_was_and_keeps_its_history(pair):
    a, b = pair({"dir/x.md": "one\n", "dir/other.md": "other\n"})
    a.write("dir/x.md", "one\nfrom a\n")
    b.write("dir/x.md", "from b\none\n")
    converge(a, b)
    a.delete("dir/x.md")
    a.delete("dir/other.md")
    converge(a, b)
    a.move("dir", "renamed")
    converge(a, b)
    await restore(b, "renamed/x.md")
    assert rest(a, b) == {"renamed/x.md": "from b\none\nfrom a\n"}
    actions = [action for action, _ in await history(a, "renamed/x.md")]
    assert actions == ["created", "deleted", "merged", "edited", "edited", "created"]


async def test_one_file_comes_back_out_of_a_deleted_folder(pair):
    a, b = pair({"dir/sub/x.md": "x\n", "dir/y.md": "y\n"})
    a.delete("dir")
    converge(a, b)
    await restore(b, "dir/sub/x.md")
    assert rest(a, b) == {"dir/sub/x.md": "x\n"}


async def test_a_deleted_folder_comes_back_without_what_had_been_deleted_before(pair):
    a, b = pair({"dir/sub/x.md": "x\n", "dir/earlier.md": "earlier\n", "dir/big.bin": "\0" * 50_000})
    (a.folder / "dir/empty").mkdir()
    a.delete("dir/earlier.md")
    before = converge(a, b)
    a.delete("dir")
    assert converge(a, b) == {}
    await restore(b, "dir")
    assert converge(a, b) == before


async def test_a_folder_as_of_a_time_keeps_newer_files_unless_told(pair):
    files = {"work/edited.md": "old\n", "work/deleted.md": "deleted\n", "work/sub/moved.md": "moved\n"}
    a, b = pair(files | {"outside.md": "old\n"})
    then = moment(a, b)
    a.write("work/edited.md", "new\n")
    a.write("outside.md", "new\n")
    a.write("work/later/newer.md", "newer\n")
    a.delete("work/deleted.md")
    a.move("work/sub/moved.md", "work/elsewhere.md")
    changed = texts(converge(a, b))

    dry = await restore(b, "work", then, dry_run=True)
    assert texts(converge(a, b)) == changed
    report = await restore(b, "work", then)
    assert report == dry and report.kept == [b"work/later/newer.md"]
    assert report.done == [
        ("create", b"work/deleted.md", None),
        ("revert", b"work/edited.md", None),
        ("move", b"work/sub/moved.md", b"work/elsewhere.md"),
    ]
    assert rest(a, b) == files | {"outside.md": "new\n", "work/later/newer.md": "newer\n"}
    assert (await restore(a, "work", then)).done == []
    await restore(a, "work", then, delete_newer=True)
    assert rest(a, b) == files | {"outside.md": "new\n"}


async def test_a_recovered_file_that_was_deleted_comes_back(pair):
    a, b = pair({"x.md": "one\n"})
    a.delete("x.md")
    b.write("x.md", "one\ntwo\n")
    converge(a, b)
    a.delete("Recovered")
    assert converge(a, b) == {}
    await restore(b, "Recovered/x.md")
    assert rest(a, b) == {"Recovered/x.md": "one\ntwo\n"}


async def test_a_name_that_was_used_again_is_restored_in_place_when_asked(pair):
    a, b = pair({"x.md": "first life\n"})
    then = moment(a, b)
    a.delete("x.md")
    converge(a, b)
    a.write("x.md", "second life\n")
    converge(a, b)
    await restore(b, "x.md", then, delete_newer=True)
    assert rest(a, b) == {"x.md": "first life\n"}


async def test_the_old_name_of_a_renamed_file_points_to_the_new(pair):
    a, b = pair({"old.md": "text\n"})
    a.move("old.md", "new.md")
    converge(a, b)
    assert (
        await history(b, "old.md")
        == await history(b, "new.md")
        == [("renamed", "new.md"), ("created", "old.md")]
    )
    with pytest.raises(RametError, match="it is now new.md"):
        await restore(b, "old.md")


async def test_notes_that_began_under_one_name_have_their_own_histories(pair):
    a, b = pair()
    for device, name in ((a, "a.md"), (b, "b.md")):
        device.write("Untitled.md", f"first of {name}\n")
        device.run(3)
        device.move("Untitled.md", name)
    then = moment(a, b)
    a.write("a.md", "changed\n")
    a.write("b.md", "changed too\n")
    converge(a, b)
    assert await history(a, "b.md") == [("edited", "b.md"), ("renamed", "b.md"), ("created", "Untitled.md")]
    await restore(a, "b.md", then)
    assert rest(a, b) == {"a.md": "changed\n", "b.md": "first of b.md\n"}


async def test_a_folder_lists_its_newest_changes_without_reading_every_file(pair, monkeypatch):
    a, b = pair({f"dir/{number}.md": f"{number}\n" for number in range(50)} | {"outside.md": "x\n"})
    for change in (
        lambda: a.write("dir/7.md", "seven\n"),
        lambda: a.delete("dir/8.md"),
        lambda: a.move("dir", "d"),
    ):
        change()
        a.write("outside.md", a.read("outside.md") + "x\n")
        converge(a, b)
    state, reads = b.space.kind.state, []
    monkeypatch.setattr(
        state, "read_topic", lambda topic, read=state.read_topic: reads.append(topic) or read(topic)
    )
    assert await history(b, "d", 3) == [("renamed", "d/"), ("deleted", "d/8.md"), ("edited", "d/7.md")]
    assert len(reads) <= 4
    assert len(await history(b, "d")) == 3 + 50 + 1


async def test_what_a_fast_clock_wrote_is_part_of_the_past(desk):
    a, b = desk("a"), desk("b", FakeClock(1_800_000_000.0 + 365 * DAY))
    connect(a, b)
    b.write("dir/x.md", "from the future\n")
    converge(a, b)
    a.append("dir/x.md", "from today\n")
    then = moment(a, b)
    a.write("dir/x.md", "ruined\n")
    converge(a, b)
    await restore(a, "dir/x.md", then)
    assert rest(a, b) == {"dir/x.md": "from the future\nfrom today\n"}


async def test_a_version_that_compaction_dropped_is_not_restored_in_part(pair):
    a, b = pair({"x.md": "kept\nsecret\n", "gone.md": "secret\n"})
    then = moment(a, b)
    a.write("x.md", "kept\nnew\n")
    a.delete("gone.md")
    converge(a, b)
    compact(a.space, 0, False)
    files = converge(a, b)
    assert (await restore(b, "x.md", then)).unavailable == [b"x.md"]
    for path in ("x.md", "gone.md"):
        with pytest.raises(RametError, match="kept"):
            await restore(b, path)
    assert converge(a, b) == files


async def test_review_builds_only_the_pages_that_need_it(pair):
    a, b = pair({f"{number}.md": "rent is 100\n" for number in range(40)})
    for number in range(40):
        a.write(f"{number}.md", "rent is 150\n")
        b.write(f"{number}.md", "rent is 200\n" if number == 7 else "rent is 100\n\nmore\n")
    converge(a, b)
    for number in range(40):
        a.append(f"{number}.md", "later\n")
    rest(a, b)
    (item,) = await b.space.kind.review.items()
    assert (item.path, item.kind) == (b"7.md", "overlap") and len(b.space.kind.state.logs) == 1


def change_at_random(rng, desk, step):
    paths = sorted(str(p.relative_to(desk.folder)) for p in desk.folder.rglob("*") if ".ramet" not in p.parts)
    folders = ["", *(f"{path}/" for path in paths if (desk.folder / path).is_dir())]
    old, new = (
        rng.choice(paths or [""]),
        rng.choice(folders) + rng.choice(["a.md", "b.md", "p", "q", "r"]),
    )
    free = not (desk.folder / new).exists()
    match rng.choice(["write", "move", "move", "delete"]):
        case "write" if free or (desk.folder / new).is_file():
            desk.write(new, f"step {step}\n")
        case "move" if old and free and not new.startswith(f"{old}/"):
            desk.move(old, new)
        case "delete" if old:
            desk.delete(old)


@pytest.mark.parametrize("seed", [8, 10, 60, 79, 149])
async def test_any_earlier_state_of_the_whole_folder_can_be_had_again(pair, seed):
    rng = random.Random(seed)
    a, b = pair({"p/a.md": "a\n", "p/q/b.md": "b\n", "r/a.md": "c\n"})
    states = []
    for step in range(12):
        change_at_random(rng, rng.choice([a, b]), step)
        states.append((moment(a, b), a.files()))
    for then, files in rng.sample([state for state in states if state[1]], 1) + states[:1]:
        await restore(rng.choice([a, b]), "", then, delete_newer=True)
        assert converge(a, b) == files


async def test_restoring_many_notes_builds_each_page_once(pair):
    """An op that moves a line cannot patch a file."""
    before = {f"{number}.md": f"first of {number}\nsecond\nthird\n" for number in range(MAX_CACHED_FILES + 1)}
    a, b = pair(before)
    then = moment(a, b)
    for number, path in enumerate(before):
        a.write(path, f"second\nthird\nfirst of {number}\n")
    converge(a, b)
    await restore(a, "", then)
    assert texts(a.files()) == before and not len(a.space.kind.state.logs)
    assert rest(a, b) == before
