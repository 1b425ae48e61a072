"""A large folder is renamed or deleted in many small steps, and is whole or gone at each of them."""

import pytest

from ramet.crdt.format.notes import state
from ramet.daemon.notes.record.layout import layout
from tests import rig
from tests.daemon.notes.desks import converge, rest

FILES = {f"old/{number % 3}/{number}.md": f"note {number}\n" for number in range(15)}


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(state, "_MOVES_AT_ONCE", 2)
    monkeypatch.setattr(layout, "_DELETED_AT_ONCE", 4)


def renamed(files, name):
    return {path.replace("old/", f"{name}/"): text for path, text in files.items()}


def start_deleting(desk):
    """Returns after the first of several commits."""
    desk.delete("old")
    desk.run()
    desk.clock.advance(3)
    before = desk.engine.ledger.file_count
    while desk.engine.ledger.file_count == before:
        desk.work()
    assert desk.engine.ledger.file_count > 1


def test_files_that_change_while_their_folder_is_still_being_moved(pair):
    a, b = pair(FILES)
    a.move("old", "between")
    a.run()
    a.move("between", "new")
    a.run()
    b.append("old/0/0.md", "more\n")
    assert rest(a, b) == renamed(FILES | {"old/0/0.md": "note 0\nmore\n"}, "new")


def test_a_rename_reads_no_file_and_outlasts_a_kill(pair):
    a, b = pair(FILES)
    a.engine.reader.read = None
    a.move("old", "new")
    a.run()
    vector = dict(a.space.replica.vector)
    a.start().run(3)
    assert a.space.replica.vector == vector
    assert rest(a, b) == renamed(FILES, "new")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_peer_keeps_every_file_until_the_deletion_is_complete(pair, is_killed):
    a, b = pair(FILES | {"other.md": "stays\n"})
    before = b.files()
    start_deleting(a)
    b.space.receive(list(a.space.replica.frames(b.space.replica.missing(a.space.replica.vector))))
    b.run(3)
    assert b.space.replica.vector == a.space.replica.vector and b.files() == before
    b.append("old/2/14.md", "unseen\n")
    if is_killed:
        a.start()
    rig.settle(a)
    assert rest(a, b) == {"other.md": "stays\n", "Recovered/old/2/14.md": "note 14\nunseen\n"}


def test_a_folder_that_comes_back_halfway_through_its_deletion_stays(pair):
    a, b = pair(FILES)
    start_deleting(a)
    for path, text in FILES.items():
        a.write(path, text)
    converge(a, b)
    a.append("old/2/14.md", "more\n")
    assert rest(a, b) == FILES | {"old/2/14.md": "note 14\nmore\n"}
