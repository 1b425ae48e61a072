"""What someone deleted on purpose stays deleted, also where ramet has to guess."""

import trio

from ramet.daemon.notes.disk.abilities import Abilities
from tests import rig
from tests.daemon.notes.desks import connect, converge
from tests.daemon.notes.record.test_old_buffers import NO_WITNESS, NOTE, Desk, arrives, pair
from tests.sim.mount import Traits


def test_a_buffer_from_before_the_join_deletes_its_own_lines_and_none_that_were_merged_in():
    clock = rig.FakeClock()
    a, b = Desk("a", clock), Desk("b", clock)
    a.folder.save(NOTE, b"- tea\n")
    b.folder.save(NOTE, b"- soap\n- rice\n- salt\n")
    connect(a, b)
    for text in (b"- milk\n- soap\n- salt\n", b"- milk\n- salt\n"):
        b.folder.save(NOTE, text)
        assert sorted(converge(a, b)[NOTE].splitlines()) == sorted([b"- tea", *text.splitlines()])
    assert a.listed() == ["- rice", "- soap"]


def test_an_unread_deletion_of_a_line_that_an_old_buffer_rewords_is_an_overlap():
    a, b = pair(b"- tea milk\n")
    for text in (b"", b"rice\n"):
        arrives(a, b, text)
    b.folder.save(NOTE, b"- soap milk\n")
    converge(a, b)
    items = trio.run(a.space.kind.review.items)
    assert [(item.kind, item.shown) for item in items] == [("kept", ["- soap milk"])]


def test_a_deleted_note_does_not_return_because_a_new_one_has_its_template():
    a, b = pair(None, NO_WITNESS)
    arrives(a, b, b"---\ntags: [a]\n---\n- \n- tea\n")
    b.folder.delete(NOTE)
    b.folder.save(b"new.md", text := b"---\ntags: [a]\n---\n- \n- rice\n")
    assert converge(a, b) == {b"new.md": text}


def test_a_save_that_cuts_a_replaced_file_by_half_holds_and_is_listed():
    a, b = pair(b"- tea\n- rice\n- salt\n")
    held = b.folder.hold(NOTE)
    arrives(a, b, b"- soap\n- tea\n- rice\n- salt\n")
    b.folder.write_held(held, b"- tea\n")
    b.folder.let_go(held)
    assert (converge(a, b), a.listed()) == ({NOTE: b"- soap\n- tea\n"}, ["- rice", "- salt"])


def test_a_wait_that_ends_in_the_middle_of_the_next_save_records_no_empty_file():
    a, b = pair(b"- tea\n- rice\n- salt\n", Traits(Abilities(leases=False)))
    b.folder.save(NOTE, b"- tea\n")
    b.run(2)
    b.folder.write_held(held := b.folder.hold(NOTE), b"")
    b.run(2)
    assert b.space.kind.state.entry(NOTE).size
    b.folder.write_held(held, b"- tea\n- soap\n")
    b.folder.let_go(held)
    assert converge(a, b) == {NOTE: b"- tea\n- soap\n"}


def test_a_blank_line_that_moves_in_code_does_not_bring_back_the_line_that_it_passed():
    a, b = pair(None)
    a.folder.save(b"list.cfg", b"a = 1\nb = 2\nc = 3\n")
    converge(a, b)
    for desk, text in (a, b"a = 1\nb = 2\n"), (b, b"a = 1\nb = 2\n\nc = 3"):
        desk.folder.read(b"list.cfg"), desk.run(5)
        desk.folder.save(b"list.cfg", text), desk.run(5)
    assert b"c = 3" not in converge(a, b)[b"list.cfg"]
