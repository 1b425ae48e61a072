"""A small edit costs little, and does not wait for bulk work."""

import os
import time

import pytest

from ramet.crdt.author.notes import saver
from ramet.protocol.gossip import node
from tests import rig
from tests.daemon.notes.desks import converge, rest, texts

MANY = {f"bulk/{number}.md": f"note {number}\n" for number in range(2500)}


def test_a_peers_edits_are_written_without_the_files_history(pair):
    a, b = pair({"note.md": "one\ntwo\n"})
    for line in "three\n", "four\n":
        a.append("note.md", line)
        a.run()
    b.space.replica.state.logs.get = b.space.replica.state.read_topic = None
    assert texts(converge(a, b)) == {"note.md": "one\ntwo\nthree\nfour\n"}


def test_a_wrong_hint_changes_nothing(pair, monkeypatch):
    a, b = pair({"note.md": "one\ntwo\n"})
    monkeypatch.setattr(saver, "rows_of", lambda *_: bytes(3))
    a.append("note.md", "three\n")
    assert rest(a, b) == {"note.md": "one\ntwo\nthree\n"}


@pytest.mark.parametrize("editor", [0, 1])
@pytest.mark.parametrize("bulk", ["added", "edited"])
def test_an_edit_overtakes_bulk_work(pair, editor, bulk):
    desks = a, b = pair({"note.md": "one\n"} | (MANY if bulk == "edited" else {}))
    rig.link(a, b)
    rig.settle(a, b)
    for path in MANY:
        a.write(path, MANY[path] + "more\n")
    a.work()
    desks[editor].append("note.md", "two\n")
    later = time.time() + 1  # File times are coarse.
    os.utime(desks[editor].folder / "note.md", (later, later))
    for _ in range(1000):
        if a.read("note.md") == b.read("note.md"):
            break
        for desk in desks:
            rig.run_once(desk)
    assert a.read("note.md") == b.read("note.md") == "one\ntwo\n"
    assert sum(data is not None and data.endswith(b"more\n") for data in b.files().values()) < len(MANY) / 2


def test_a_save_waits_out_a_replay_without_a_fault(pair):
    a, b = pair({"note.md": "one\n"})
    a.space.replica.needs_replay = True
    a.append("note.md", "two\n")
    a.engine.hint(b"note.md")
    a.engine.step()
    assert a.engine.busy() and a.problems == []
    assert rest(a, b) == {"note.md": "one\ntwo\n"}


def test_a_newcomers_files_overtake_the_history(pair, desk, monkeypatch):
    (a,) = pair({"note.md": "one\n"}, names="a")
    for _ in range(10):
        a.append("note.md", "more\n")
        a.run()
    monkeypatch.setattr(a.space.kind, "preview_pays", lambda ops: True)
    monkeypatch.setattr(node, "BATCH_FRAMES", 1)
    b = desk("b")
    b.join(a, b.settings)
    rig.link(a, b)
    with monkeypatch.context() as slow_downloads:
        slow_downloads.setattr(rig, "fetch_blobs", lambda *_: False)
        rig.settle(a, b, patience=0)
    assert b.space.replica.log.index.count <= 2
    rig.settle(a, b, patience=0)
    assert b.files() == a.files()
    assert rest(a, b) == {"note.md": "one\n" + "more\n" * 10}
