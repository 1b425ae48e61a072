"""An editor's old buffer is saved after something else has happened to the note here."""

import pytest

from tests import rig
from tests.daemon.notes.desks import connect, converge
from tests.daemon.notes.record.test_old_buffers import NO_WITNESS, NOTE, Desk, arrives, pair


def saves(a, b, *texts):
    for text in texts:
        b.folder.read(NOTE)
        b.run(5)
        b.folder.save(NOTE, text)
        converge(a, b)


@pytest.mark.parametrize("then", ["nothing", "a restart", "another arrival"])
def test_a_buffer_that_is_saved_over_a_scripts_line_lists_the_peers(then):
    a, b = pair(b"- tea\n")
    arrives(a, b, b"- tea\n- milk\n")
    b.folder.append(NOTE, b"- logged\n")
    converge(a, b)
    if then == "a restart":
        b.stop()
        b.start()
    elif then == "another arrival":
        arrives(a, b, b"- soap\n- tea\n- milk\n- logged\n")
    b.folder.save(NOTE, b"- green tea\n")
    converge(a, b)
    assert a.listed() == b.listed() == ["- milk", "- logged"]


@pytest.mark.parametrize(
    "last",
    [b"- tea\n", b"- green tea\n- eggs\n", b"- green tea\n- milk\n"],
    ids=["both lines", "the peer's", "one's own"],
)
def test_deleting_lines_in_a_later_save_is_not_listed(last):
    a, b = pair(b"- tea\n")
    arrives(a, b, b"- tea\n- milk\n")
    saves(a, b, b"- tea\n- milk\n- eggs\n", last)
    assert (converge(a, b), a.listed()) == ({NOTE: last}, [])


def test_an_arrival_is_forgotten_after_16_more_saves():
    a, b = pair(b"- tea\n")
    arrives(a, b, b"- tea\n- milk\n")
    for number in range(17):
        assert bool(b.engine.ledger.get(NOTE).past_arrivals) == (number > 0)
        b.folder.append(NOTE, b"- %d\n" % number)
        b.run(1)
    assert not b.engine.ledger.get(NOTE).past_arrivals


def test_a_buffer_that_is_saved_and_renamed_at_once_keeps_what_arrived():
    a, b = pair(b"- tea and rice\n")
    arrives(
        a, b, b"- tea and rice\n" + (more := b"- milk, soap, eggs, two kinds of flour, oil, salt and a pan\n")
    )
    b.folder.save(NOTE, b"# Shop\n- tea and rice\n", atomic=True)
    b.folder.move(NOTE, b"shop.md")
    assert converge(a, b) == {b"shop.md": b"# Shop\n- tea and rice\n" + more}


@pytest.mark.parametrize(
    "theirs",
    [
        b"- [x] oil\n- [ ] tea\n- milk\n",
        b"- [x] oil\n- [x] tea\n",
        b"- [x] oil\n- [ ] tea\n- milk\n- \n",
        b"- [x] oil\n- [ ] tea\n- milk\n  - [x] oil\n",
        b"- [x] oil\n- [ ] te\n- milk\n",
        b"- [x] oil\n- [ ] tea\nShop\n",
        b"- [x] oil\n- [ ] tea\n  - [x] oil\n",
        b"# Shop\n- [x] oil\n- [ ] tea\n- milk\n",
    ],
)
@pytest.mark.parametrize("is_indexed, traits", [(False, None), (False, NO_WITNESS), (True, None)])
def test_a_buffer_that_is_saved_and_moved_onto_another_leaves_the_arrival_recovered(
    theirs, is_indexed, traits
):
    a, b = pair(old := b"- [x] oil\n- [ ] tea\n", traits)
    b.folder.save(b"shop.md", b"- an old list\n")
    arrives(a, b, theirs, is_indexed)
    b.folder.save(NOTE, b"# Shop\n" + old, atomic=True)
    b.folder.move(NOTE, b"shop.md")
    assert converge(a, b) == {b"shop.md": b"# Shop\n" + old, b"Recovered": None, b"Recovered/note.md": theirs}


def test_deleting_an_unread_note_while_another_from_its_template_is_saved_recovers_nothing():
    a, b = pair(template := b"# Habits\n- [ ] run five km\n- [ ] read twenty pages\n")
    b.folder.save(b"today.md", template)
    arrives(a, b, template + b"- rain\n")
    b.folder.delete(NOTE)
    b.folder.save(b"today.md", template + b"- sun\n", atomic=True)
    assert converge(a, b) == {b"today.md": template + b"- sun\n"}


def test_a_note_that_is_pasted_into_another_takes_no_later_edits_along():
    a, b = pair(b"- tea and rice\n")
    b.folder.save(b"shop.md", b"# Shop\n")
    arrives(a, b, text := b"- tea and rice\n- milk and two kinds of flour\n", is_indexed=True)
    a.folder.save(NOTE, theirs := b"- tea and rice\n- soap\n")
    b.folder.delete(NOTE)
    b.folder.save(b"shop.md", b"# Shop\n" + text, atomic=True)
    assert converge(a, b) == {
        b"shop.md": b"# Shop\n" + text,
        b"Recovered": None,
        b"Recovered/note.md": theirs,
    }


def test_a_note_that_is_deleted_and_made_again_is_not_taken_for_moved_onto_itself():
    a, b = pair(b"- tea and rice\n")
    arrives(a, b, b"- tea and rice\n- milk\n", is_indexed=True)
    b.folder.delete(NOTE)
    b.run(0.2)
    b.folder.save(NOTE, b"- tea and rice\n- eggs\n")
    assert converge(a, b) == {NOTE: b"- tea and rice\n- eggs\n"}


def test_a_buffer_from_before_a_join_lists_what_the_join_added_also_after_another_save():
    clock = rig.FakeClock()
    a, b = Desk("a", clock), Desk("b", clock)
    a.folder.save(NOTE, b"- tea\n- rice\n")
    b.folder.save(NOTE, b"- tea\n- soap\n")
    saves(a, b, connect(a, b)[NOTE] + b"- logged\n")
    b.folder.save(NOTE, b"- tea\n- soap\n- eggs\n")
    converge(a, b)
    assert a.listed() == ["- rice", "- logged"]


def test_a_buffer_may_be_older_than_a_save_here_that_came_before_the_arrival():
    a, b = pair(b"- tea\n- rice\n")
    saves(a, b, b"- rice\n")
    arrives(a, b, b"- tea and milk\n- rice\n")
    saves(a, b, b"- tea and milk\n- rice\n- logged\n")
    b.folder.save(NOTE, b"- tea\n- brown rice\n")
    converge(a, b)
    assert "- tea and milk" in a.listed()


@pytest.mark.parametrize("days, listed", [(0, ["- green tea", "- milk", "- logged"]), (8, [])])
def test_where_compaction_took_the_texts_to_compare_a_recent_arrival_is_listed(days, listed):
    a, b = pair(b"- tea\n")
    arrives(a, b, b"- tea\n- milk\n")
    saves(a, b, b"- green tea\n- milk\n- logged\n")
    assert rig.compact(b.space, 0).gains
    b.clock.advance(days * rig.DAY)
    b.folder.save(NOTE, b"- tea and salt\n")
    converge(a, b)
    assert a.listed() == listed


def test_a_buffer_whose_own_save_was_never_recorded_lists_the_wording_that_it_undoes():
    a, b = pair(b"- call Monday\n- rice\n")
    saves(a, b, b"- call Monday\n- brown rice\n")
    arrives(a, b, b"- call Thursday\n- brown rice\n- milk\n")
    saves(a, b, b"- call Thursday\n- brown rice\n- milk\n- logged\n")
    b.folder.save(NOTE, b"- call Monday\n- brown rice and oil\n- milk\n")
    converge(a, b)
    assert a.listed() == ["- call Thursday", "- logged"]


def test_lines_of_an_older_buffer_are_no_trace_of_the_arrival_that_brought_them_back():
    a, b = pair(b"# Today\ncall\n")
    saves(a, b, b"- soap\n")
    arrives(a, b, b"- soap\n# Today\ncall Thursday\n", is_indexed=True)
    b.folder.save(NOTE, b"# Today\n- rice\ncall\n")
    converge(a, b)
    assert "call Thursday" in a.listed()


def test_a_buffer_of_the_file_that_had_the_path_before_lists_what_it_lacks():
    a, b = pair(b"- tea\n- rice\n")
    a.folder.delete(NOTE)
    converge(a, b)
    arrives(a, b, b"- tea\n- milk\n")
    b.folder.append(NOTE, b"- logged\n")
    converge(a, b)
    b.folder.save(NOTE, b"- tea\n- brown rice\n")
    converge(a, b)
    assert a.listed() == ["- milk", "- logged"]


def test_a_buffer_of_a_deleted_file_lists_what_arrived_in_the_one_made_here_in_its_place():
    a, b = pair(b"- tea\n- rice\n")
    b.folder.delete(NOTE)
    converge(a, b)
    saves(a, b, b"# Shop\n")
    arrives(a, b, b"- tea\n- milk\n- rice\n", is_indexed=True)
    b.folder.save(NOTE, b"- tea\n- soap\n- rice\n")
    converge(a, b)
    assert "- milk" in b.listed()


def test_unticking_ones_own_task_is_not_listed_after_a_peer_ticked_another():
    a, b = pair(b"- [ ] call\n- [ ] pay\n")
    saves(a, b, b"- [ ] call\n- [x] pay\n")
    arrives(a, b, b"- [x] call\n- [x] pay\n")
    saves(a, b, last := b"- [x] call\n- [ ] pay\n")
    assert (converge(a, b), a.listed()) == ({NOTE: last}, [])


@pytest.mark.parametrize(
    "last, lost",
    [
        (b"- tea\n- milk\n- the eggs\n", []),
        (b"- tea\n- cream\n- teh eggs\n", []),
        (b"- soap\n- rice\n", ["- tea", "- milk", "- teh eggs"]),
    ],
    ids=["one's own typo", "the peer's word", "a buffer of the other file"],
)
def test_at_a_path_that_another_file_had_only_a_save_that_may_be_of_that_file_is_listed(last, lost):
    a, b = pair(b"- soap\n")
    a.folder.move(NOTE, b"moved.md")
    converge(a, b)
    arrives(a, b, b"- tea\n- milk\n")
    saves(a, b, b"- tea\n- milk\n- teh eggs\n", last)
    assert (converge(a, b)[NOTE], a.listed()) == (last, lost)


def test_an_old_buffer_that_only_removes_lines_lists_an_arrival_from_before_the_last_one():
    a, b = pair(b"- tea\n- rice\n")
    arrives(a, b, b"- tea\n- rice\n- milk\n")
    b.folder.append(NOTE, b"- logged\n")
    converge(a, b)
    arrives(a, b, b"- soap\n- tea\n- rice\n- milk\n- logged\n")
    b.folder.save(NOTE, b"- tea\n")
    assert converge(a, b) == {NOTE: b"- soap\n- tea\n"}
    assert "- milk" in a.listed()
