import random
from unittest.mock import Mock

from ramet.crdt.author.notes.naming import RefusedError
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.notes.record.saves.saves import Saves
from tests import rig
from tests.daemon.notes.desks import converge


def test_words_written_to_a_replaced_file_are_recorded_once_a_full_disk_has_room(pair):
    a, b = pair()
    a.write("log.md", "one\n")
    converge(a, b)
    with open(b.folder / "log.md", "ab", buffering=0) as kept_open:
        a.write("log.md", "zero\none\n")
        converge(a, b)
        assert b.read("log.md") == "zero\none\n"
        b.disk.machine.full = True
        kept_open.write(b"two\n")
    b.engine.poke()
    b.run(5)
    assert "No space left" in str(b.problems)
    b.disk.machine.full = False
    b.run(70)
    assert (b.read("log.md"), b.problems) == ("zero\none\ntwo\n", [])


def test_those_who_wait_for_a_replaced_attachment_are_told_once_it_is_stored(pair, monkeypatch):
    old, new = (random.Random(seed).randbytes(1_300_000) for seed in range(2))
    a, b = pair({"p.png": old})
    told = []
    monkeypatch.setattr(a.engine.displaced, "_on_stored", told.append)
    (b.folder / "p.png").read_bytes()
    b.write("p.png", new)
    assert converge(a, b) == {"p.png": new}
    assert told == [content_hash(old)]


def test_a_replaced_file_that_cannot_be_recorded_stays_listed_when_another_of_its_path_goes(
    pair, monkeypatch
):
    a, b = pair({"log.md": "one\n"})
    with open(b.folder / "log.md", "ab", buffering=0) as kept_open:
        for text in ("zero\none\n", "zero\none\nend\n"):
            a.write("log.md", text), a.run(3)
            rig.link(a, b)
            rig.settle(a, b, patience=0)
            rig.unlink(a, b)
        monkeypatch.setattr(Saves, "record", Mock(side_effect=RefusedError("not now")))
        kept_open.write(b"two\n")
    b.engine.poke()
    b.run(5)
    assert len(b.engine.displaced) == 1 and "its former bytes wait" in str(b.problems)


def test_a_writer_that_outlasts_two_restarts_adds_each_line_once(pair):
    a, b = pair({"log.md": "one\ntwo\n"})
    with open(b.folder / "log.md", "ab", buffering=0) as kept_open:
        a.write("log.md", "zero\none\ntwo\n")
        converge(a, b)
        for line in (b"three\n", b"four\n"):
            b.kill()
            kept_open.write(line)
            b.start().run(5)
            b.kill()
            b.start().run(5)
        kept_open.write(b"five\n")
    assert converge(a, b)["log.md"] == b"zero\none\ntwo\nthree\nfour\nfive\n"


def test_a_replaced_file_draws_no_lines_from_another_note_that_has_taken_its_path(pair):
    a, b = pair({"log.md": "one\n"})
    with open(b.folder / "log.md", "ab", buffering=0) as kept_open:
        a.write("log.md", "zero\none\n")
        converge(a, b)
        a.move("log.md", "old.md"), a.run(3)
        a.write("log.md", "new\n")
        converge(a, b)
        kept_open.write(b"two\n")
    converge(a, b)
    b.append("log.md", "more\n")
    assert converge(a, b) == {"old.md": b"zero\none\ntwo\n", "log.md": b"new\nmore\n"}
