"""A save that changes many lines, whose edit is worked out in a job."""

import pytest

from ramet.crdt.author.notes import saver
from ramet.daemon.notes.record.saves import rewrites
from tests.daemon.notes.desks import converge, rest
from tests.sim.scenario import simulate

OLD = "".join(f"- the colour of item {number}\n" for number in range(1500))
NEW = OLD.replace("colour", "color")


def work_without_jobs(desk):
    for path, change in desk.watcher.read():
        desk.engine.hint(path, change)
    while desk.engine.has_work:
        desk.engine.step()


@pytest.fixture
def waiting(pair):
    """`a` has saved the note, and its job has yet to run."""
    a, b = pair({"long.md": OLD, "short.md": "one\n"})
    a.write("long.md", NEW)
    work_without_jobs(a)
    assert a.engine.busy() and a.engine.is_behind and a.engine.reader.pending == {b"long.md"}
    return a, b


def test_other_notes_do_not_wait_and_the_loop_works_out_no_long_edit(waiting, monkeypatch):
    a, b = waiting
    sizes, diff = [], saver.diff
    monkeypatch.setattr(
        saver, "diff", lambda page, data, **how: sizes.append(len(data)) or diff(page, data, **how)
    )
    a.append("short.md", "two\n")
    work_without_jobs(a)
    state = a.space.kind.state
    assert state.read(state.entry(b"short.md").version) == b"one\ntwo\n"
    assert rest(a, b) == {"long.md": NEW, "short.md": "one\ntwo\n"}
    assert sizes == [8]


def test_it_merges_with_a_peers_edit(waiting):
    a, b = waiting
    b.replace("long.md", "item 700\n", "item 700, twice\n")
    assert rest(a, b)["long.md"] == NEW.replace("item 700\n", "item 700, twice\n")


@pytest.mark.parametrize("later", [NEW + "More.\n", OLD, OLD.replace("item", "thing")], ids=len)
def test_a_later_save_counts(waiting, later):
    a, b = waiting
    a.write("long.md", later)
    assert rest(a, b)["long.md"] == later


def test_the_end_of_the_job_records_no_half_of_the_next_save(waiting):
    a, b = waiting
    state = a.space.kind.state
    with open(a.folder / "long.md", "w") as file:
        file.write(NEW[:24_000])
        file.flush()
        work_without_jobs(a)
        a.engine.run_jobs()
        a.run()
        assert state.read(state.entry(b"long.md").version) == OLD.encode()
        assert a.engine.busy()
        file.write(NEW[24_000:] + "More.\n")
    assert rest(a, b)["long.md"] == NEW + "More.\n"


def test_it_follows_a_rename(waiting):
    a, b = waiting
    a.move("long.md", "moved.md")
    assert rest(a, b) == {"moved.md": NEW, "short.md": "one\n"}


def test_a_stop_loses_nothing(waiting):
    a, b = waiting
    a.stop()
    a.start()
    assert rest(a, b)["long.md"] == NEW


@pytest.mark.parametrize("separator", ["\n", " "], ids=["lines", "one line"])
def test_an_old_buffer_of_a_huge_note_keeps_what_arrived(pair, separator):
    old = separator.join(f"word{number} is here" for number in range(130_000)) + "\n"
    a, b = pair({"huge.md": old})
    b.write("huge.md", old := old.replace("word0", "first"))
    converge(a, b)
    a.write("huge.md", old.replace("word100000", "word100000 from a"))
    converge(a, b)
    b.write("huge.md", old.replace("word120000", "word120000 from b"))
    converge(a, b)
    assert a.read("huge.md") == old.replace("100000", "100000 from a").replace("120000", "120000 from b")


def test_several_take_turns_even_if_one_is_deleted(pair):
    names = [f"{number}.md" for number in range(4)]
    a, b = pair({name: name + "\n" + OLD for name in names})
    for name in names:
        a.replace(name, "colour", "color")
    work_without_jobs(a)
    assert len(a.engine.reader.pending) == 4
    a.delete("1.md")
    converge(a, b)
    assert rest(a, b) == {name: name + "\n" + NEW for name in names if name != "1.md"}


@pytest.mark.parametrize("seed", range(30))
def test_the_simulator_finds_no_fault_if_every_edit_takes_a_job(seed, monkeypatch):
    monkeypatch.setattr(rewrites, "_MANY_LINES", 1)
    monkeypatch.setattr(rewrites, "_differ_widely", lambda *_: True)
    simulate(seed)
