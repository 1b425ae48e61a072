"""Edits by someone who has read the note are not listed, though they are a little like an old buffer."""

import pytest
import trio

from tests import rig
from tests.daemon.notes.desks import connect, converge
from tests.daemon.notes.record.test_old_buffers import NOTE, Desk, arrives, pair

TEXT = b"- met the plumber\n- paid rent\n- bought tea\n"


def edits_unlisted(desk, other, path, text):
    desk.folder.read(path)
    desk.run(60)
    desk.folder.save(path, text)
    assert converge(desk, other)[path] == text
    assert trio.run(other.space.kind.review.items) == []


@pytest.mark.parametrize(
    "text",
    [
        b"- house\n  - call the plumber\n- rice\n- pay the rent\n",
        b"- house\n- call the plumber\n- rice\n  - call the plumber\n",
    ],
)
def test_a_line_at_another_indent_has_not_come_back(text):
    a, b = pair(old := b"- house\n- call the plumber\n")
    arrives(a, b, old + b"- rice\n")
    edits_unlisted(b, a, NOTE, text)


def test_a_note_that_came_with_the_join_does_not_become_new_by_an_unread_change():
    clock = rig.FakeClock()
    a, b = Desk("a", clock), Desk("b", clock)
    a.folder.save(path := b"2026-05-01.md", TEXT)
    connect(a, b)
    edits_unlisted(a, b, path, longer := TEXT + b"- rice\n")
    edits_unlisted(b, a, path, longer.replace(b"rent", b"gas"))


def test_a_new_path_in_a_folder_whose_name_is_used_again_has_had_no_other_file():
    a, b = pair(None)
    a.folder.save(b"inbox/one.md", b"- soap\n")
    converge(a, b)
    a.folder.rename(b"inbox", b"archive")
    converge(a, b)
    a.folder.save(path := b"inbox/two.md", TEXT)
    converge(a, b)
    edits_unlisted(b, a, path, TEXT.replace(b"rent", b"gas"))


def test_a_later_save_that_keeps_a_peers_heading_may_rewrite_the_line_under_it():
    a, b = pair(TEXT)
    arrives(a, b, TEXT + b"## Garden\n- mow the lawn\n")
    for line in (b"- mow the lawn\n- rake\n", b"- plant roses\n- rake\n"):
        edits_unlisted(b, a, NOTE, TEXT + b"## Garden\n" + line)
