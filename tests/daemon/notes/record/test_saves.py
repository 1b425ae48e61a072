"""The ways in which programs save, and a peer's change that meets them."""

import os

import pytest

from ramet.daemon.notes.disk.real_folder import RealFolder
from ramet.daemon.notes.record.basis import after_arrival
from ramet.daemon.notes.scan.held_changes import HOLD_FROM
from tests import rig
from tests.daemon.notes.desks import converge, rest

OLD = "the first line\nthe second line\nthe third line\n"
NEW = OLD + "the fourth line\n"


def by_temporary_file(name):
    def save(desk):
        desk.write(name, NEW)
        yield
        desk.move(name, "note.md")

    return save


def by_backup(name):
    def save(desk):
        desk.move("note.md", name)
        yield
        desk.write("note.md", NEW)
        desk.run()
        desk.delete(name)

    return save


def by_unlink(desk):
    desk.delete("note.md")
    yield
    desk.write("note.md", NEW)


def in_two_writes(cut):
    def save(desk):
        desk.write("note.md", NEW[:cut])
        yield
        desk.append("note.md", NEW[cut:])

    return save


def with_the_file_open(desk):
    with open(desk.folder / "note.md", "w") as file:
        file.write(NEW[:40])
        file.flush()
        yield
        file.write(NEW[40:])


SAVES = {
    **{
        name: by_temporary_file(name)
        for name in (".note.md.x7Yq2Z", "note.md.tmp", "sedA1b2C3", "tmpk3j_x9ab")
    },
    **{name: by_backup(name) for name in ("note.md~", "note.md.bak", "note.orig")},
    "unlink": by_unlink,
    **{f"cut at {cut}": in_two_writes(cut) for cut in (0, 10, 25, 40)},
    "open": with_the_file_open,
}


def work_together(a, b, seconds):
    """Yields all that `b` holds on the way."""
    for _ in range(int(seconds * 10)):
        while rig.run_once(a) | rig.run_once(b):
            yield b.files()
        a.clock.advance(0.1)


@pytest.mark.parametrize("save", SAVES.values(), ids=SAVES)
def test_a_peer_sees_only_the_old_text_or_the_new(pair, save):
    a, b, c = pair({"note.md": OLD}, names="abc")
    rig.link(a, b)
    seen = [files for _ in save(a) for files in work_together(a, b, 2)]
    seen += work_together(a, b, 4)
    assert {files.get("note.md") for files in seen} <= {OLD.encode(), NEW.encode()}
    assert {path for files in seen for path in files} == {"note.md"}
    rig.unlink(a, b)
    c.replace("note.md", "third", "3rd")  # Merges only if the page's history is unbroken.
    assert rest(a, b, c) == {"note.md": NEW.replace("third", "3rd")}


def test_an_unrecognised_temporary_file_does_not_break_the_history(pair):
    a, b = pair({"note.md": OLD})
    for _ in by_temporary_file("draft.md")(a):
        a.run()
    b.replace("note.md", "third", "3rd")
    assert rest(a, b) == {"note.md": NEW.replace("third", "3rd")}


def test_a_file_that_only_looks_temporary_is_synced(pair):
    a, b = pair()
    a.write("settings.bak", "kept\n")
    assert rest(a, b) == {"settings.bak": "kept\n"}


def test_a_save_is_recorded_with_no_delay(pair):
    a, _ = pair({"note.md": OLD})
    before = a.space.digest()
    a.write("note.md", NEW)
    a.work()
    assert a.space.digest() != before


def test_the_typists_file_is_never_touched(pair):
    a, b = pair({"note.md": "start\n"})
    rig.link(a, b)
    for letter in "typing\nalong":
        a.append("note.md", letter)
        stamps = a.stamps()
        rig.settle(a, b, patience=4)
        assert (a.stamps(), b.read("note.md")) == (stamps, a.read("note.md"))


@pytest.mark.parametrize("restart", [False, True])
def test_a_stale_buffer_does_not_undo_the_peers_lines(pair, restart):
    a, b = pair({"note.md": OLD})
    for line in ("from a\n", "and more from a\n"):
        a.append("note.md", line)
        converge(a, b)
    if restart:
        b.stop()
        b.start()
    b.write("note.md", "from b\n" + OLD)
    converge(a, b)
    b.write("note.md", "from b\nb again\n" + OLD)  # The editor still has not reloaded.
    assert rest(a, b) == {"note.md": f"from b\nb again\n{OLD}from a\nand more from a\n"}


@pytest.mark.parametrize("unhurried", [False, True])
def test_a_similar_short_line_is_an_edit_only_after_time_to_read(pair, monkeypatch, unhurried):
    a, b = pair({"note.md": OLD})
    a.append("note.md", "buy milk\n")
    converge(a, b)
    monkeypatch.setattr(after_arrival, "READING_TIME_NS", 0 if unhurried else 10**12)
    b.write("note.md", OLD + "buy eggs\n")
    added = rest(a, b)["note.md"].removeprefix(OLD).splitlines()
    assert sorted(added) == (["buy eggs"] if unhurried else ["buy eggs", "buy milk"])


def test_a_buffer_loaded_between_two_arrivals_is_recognised(pair):
    a, b = pair({"note.md": OLD})
    for number in range(6):
        a.append("note.md", f"line {number} from a\n")
        converge(a, b)
        if number == 2:
            buffer = b.read("note.md")
    b.write("note.md", "from b\n" + buffer)
    assert rest(a, b) == {"note.md": "from b\n" + OLD + "".join(f"line {n} from a\n" for n in range(6))}


@pytest.mark.parametrize(
    "base, from_a, on_b",
    [
        pytest.param(OLD, NEW, OLD, id="removes the line"),
        pytest.param(
            OLD, OLD + "call the bank at ten\n", OLD + "call the bank at two\n", id="edits the line"
        ),
        pytest.param(OLD, OLD + "- [ ] milk\n", OLD + "- [x] milk\n", id="ticks the line"),
        pytest.param(OLD + "- [ ] milk\n", OLD + "- [x] milk\n", OLD + "- [ ] milk\n", id="unticks"),
        pytest.param("one\n", "two three four\n", "five six\n", id="rewrites it all"),
        pytest.param(NEW, OLD, NEW, id="types it again"),
    ],
)
def test_a_deliberate_change_to_the_peers_text_holds(pair, base, from_a, on_b):
    a, b = pair({"note.md": base})
    a.write("note.md", from_a)
    converge(a, b)
    b.write("note.md", on_b)
    assert rest(a, b) == {"note.md": on_b}


def test_a_save_that_was_not_yet_noticed_is_not_overwritten(pair):
    a, b = pair({"note.md": OLD})
    a.append("note.md", "from a\n")
    b.replace("note.md", "first", "1st")
    b.watcher.read()
    assert rest(a, b) == {"note.md": OLD.replace("first", "1st") + "from a\n"}


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("change", ["edit", "delete"])
def test_a_program_that_holds_the_file_open_loses_nothing(pair, change, killed):
    a, b = pair({"note.md": OLD})
    with open(b.folder / "note.md", "a") as held:
        a.replace("note.md", "first", "1st") if change == "edit" else a.delete("note.md")
        converge(a, b)
        held.write("late one\n")
        held.flush()
        converge(a, b)
        if killed:
            b.kill()
        held.write("late two\n")
    if killed:
        b.start()
    path, text = ("note.md", OLD.replace("first", "1st")) if change == "edit" else ("Recovered/note.md", OLD)
    assert rest(a, b) == {path: text + "late one\nlate two\n"}


def append_across_an_exchange(a, b, arrival, one, two):
    a.write("note.md", arrival)
    a.run()
    rig.link(a, b)
    with open(b.folder / "note.md", "a") as held:
        while b.read("note.md") != arrival:
            rig.run_once(a), rig.run_once(b), a.clock.advance(0.01)
        held.write(one)
    b.append("note.md", two)
    rig.unlink(a, b)


@pytest.mark.parametrize(
    ("arrival", "one", "two"),
    [
        (OLD.replace("first", "1st"), "one\n", "two\n"),
        (OLD + "1st\n", "one\n", "two\n"),
        (OLD.replace("first", "1st"), "tick\n", "tick\n"),
        (OLD.replace("first", "1st"), "half of a ", "line\n"),
        (OLD.replace("first", "1st").rstrip(), "one\n", "two\n"),
    ],
    ids=["edit", "append", "equal lines", "half a line", "no last newline"],
)
def test_appends_stay_in_order_across_an_exchange(pair, arrival, one, two):
    a, b = pair({"note.md": OLD})
    append_across_an_exchange(a, b, arrival, one, two)
    assert rest(a, b) == {"note.md": arrival.rstrip() + "\n" + one + two}


def test_an_append_across_an_exchange_that_looks_like_a_rollback_counts_once(pair):
    a, b = pair({"note.md": "first\nsecond\n"} | {f"{n}.md": f"{n}\n" for n in range(HOLD_FROM)})
    append_across_an_exchange(a, b, "first\n", "one\n", "second\n")
    assert sorted(rest(a, b)["note.md"].split()) == ["first", "one", "second"]


def test_an_edit_that_keeps_size_and_time_is_found(pair):
    a, b = pair({"note.md": "one\n"})
    before = (a.folder / "note.md").stat()
    a.stop()
    a.write("note.md", "two\n")
    os.utime(a.folder / "note.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rest(a.start(), b) == {"note.md": "two\n"}


@pytest.mark.parametrize(
    "name, data",
    [("run.md", b"text\n"), ("run.sh", b"#!/bin/sh\n"), ("big", bytes(2 << 20))],
    ids=["page", "small", "large"],
)
def test_time_and_run_bit_arrive_and_other_permissions_stay(pair, name, data):
    a, b = pair({name: data})
    (b.folder / name).chmod(0o664)
    (a.folder / name).chmod(0o755)
    os.utime(a.folder / name, ns=(0, 1_000_000_000_123_456_789))
    converge(a, b)
    found = (b.folder / name).stat()
    assert (found.st_mode & 0o777, found.st_mtime_ns) == (0o775, 1_000_000_000_123_456_789)
    a.write(name, data + b"more\n")
    (a.folder / name).chmod(0o644)
    rest(a, b)
    found = (b.folder / name).stat()
    assert (found.st_mode & 0o777, found.st_mtime_ns) == (0o664, (a.folder / name).stat().st_mtime_ns)


def test_no_file_is_read_at_an_unchanged_start(pair, monkeypatch):
    a, b = pair({"note.md": OLD, "dir/film.bin": bytes(2 << 20)})
    for each in (a, b):
        each.stop()
        opened = []
        monkeypatch.setattr(RealFolder, "open", recording(RealFolder.open, opened))
        each.start().run(5)
        assert opened  # The marker is.
        assert [path for path in opened if not path.startswith(b".ramet/")] == []


def recording(method, paths):
    return lambda self, path: paths.append(path) or method(self, path)
