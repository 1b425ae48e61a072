"""The rules of `ramet ignore` change nothing on any other device."""

import os

import pytest

from tests import rig
from tests.daemon.notes.desks import converge, texts

FILES = {"note.md": "note\n", "clips/a.md": "a\n", "clips/deep/b.md": "b\n", "video/v.mov": "v" * 40_000}


def set_rules(desk, *rules):
    desk.space.change_settings(ignore=list(rules))
    desk.engine.hint(b"")
    desk.run(3)


def exchange(*pairs):
    for one, other in pairs:
        one.run(3)
        other.run(3)
        rig.meet(one, other)


@pytest.mark.parametrize(
    ("old", "new"), [("note.md", "video/note.md"), ("note.md", "note.tmp"), ("clips", "video/clips")]
)
def test_a_move_to_a_place_that_is_left_out_deletes_nothing(pair, old, new):
    a, laptop = pair(FILES)
    set_rules(laptop, "video/", "*.tmp")
    laptop.move(old, new)
    exchange((a, laptop))
    assert texts(a.files()) == FILES and FILES.items() < texts(laptop.files()).items()
    laptop.delete(old)
    exchange((a, laptop))
    assert not (a.folder / old).exists()


def test_it_relays_the_rest_and_the_notes_that_it_leaves_out(pair):
    a, laptop, c = pair(FILES, "abc")
    set_rules(laptop, "video/")
    laptop.delete("video")
    for path, content in {"video/list.md": "list\n", "video/new.mov": os.urandom(40_000)}.items():
        a.write(path, content)
    a.write("picture.png", os.urandom(40_000))
    exchange((a, laptop), (laptop, c))
    assert c.files() == {path: data for path, data in a.files().items() if path != "video/new.mov"}
    assert "video/v.mov" in a.files() and not (laptop.folder / "video").exists() and laptop.problems == []
    set_rules(laptop)
    assert len(converge(a, laptop, c)) == len(FILES) + 3
