"""When a file under `Recovered/` stays on the list, or returns to it."""

import os

import pytest
import trio

from tests.daemon.notes.desks import converge

COPY = "Recovered/pic.bin"


def listed(desk):
    return sorted(item.path.decode() for item in trio.run(desk.space.kind.review.items))


@pytest.fixture
def recovered(pair):
    a, b = pair({"pic.bin": "\0old"})
    a.delete("pic.bin")
    b.write("pic.bin", "\0new")
    assert converge(a, b)[COPY] == b"\0new"
    return a, b


def test_a_touch_leaves_it_listed(recovered):
    a, b = recovered
    os.utime(a.folder / COPY, ns=(10**18, 10**18))
    converge(a, b)
    assert listed(a) == listed(b) == [COPY]


def test_an_edit_that_its_move_had_not_seen_is_listed(recovered):
    a, b = recovered
    a.move(COPY, "pic.bin")
    b.write(COPY, "\0newer")
    assert converge(a, b) == {"pic.bin": b"\0new", COPY: b"\0newer"}
    assert listed(a) == listed(b) == [COPY]


def test_of_two_edits_made_apart_the_one_that_lost_the_name_is_listed(recovered):
    a, b = recovered
    a.write(COPY, "\0from a")
    b.write(COPY, "\0from b")
    (rival,) = converge(a, b).keys() - {COPY}
    assert listed(a) == listed(b) == [rival]


def test_an_edited_copy_returns_to_a_list_that_was_read_before_its_move_arrived(recovered):
    a, b = recovered
    a.move(COPY, "pic.bin")
    b.write(COPY, "\0newer")
    b.run(3)
    assert listed(b) == []
    converge(a, b)
    assert listed(b) == [COPY]
