"""Saves from editors that did not reload, where reads do not settle what they had seen."""

import pytest
import trio

from ramet.daemon.notes.disk.abilities import Abilities
from tests import rig
from tests.daemon.notes.desks import FakeDesk, connect, converge
from tests.sim.mount import Mount, Traits

NOTE = b"note.md"
NO_WITNESS = Traits(access_times=False, watches_reads=False)


class Desk(FakeDesk):
    """Its files' times follow the fake clock."""

    def __init__(self, name, clock, traits=None):
        super().__init__(name, clock)
        self.folder = Mount(traits or Traits())
        self.folder.clock = clock.wall

    def start(self):
        super().start()
        self.engine.reads.watcher = self.folder.watch()
        return self

    def work(self):
        while self.folder.hints:
            self.engine.hint(*self.folder.hints.popleft())
        return super().work()

    def listed(self):
        return [line for item in trio.run(self.space.kind.review.items) for line in item.lost]


def pair(text, traits=None):
    """Both had the note from the start, if there is one."""
    clock = rig.FakeClock()
    a, b = Desk("a", clock), Desk("b", clock, traits)
    for desk in () if text is None else (a, b):
        desk.folder.save(NOTE, text)
    connect(a, b)
    return a, b


def arrives(a, b, text, is_indexed=False):
    a.folder.read(NOTE)
    a.run(5)
    a.folder.save(NOTE, text)
    converge(a, b)
    if is_indexed:
        b.folder.read(NOTE)
        b.run(5)


@pytest.mark.parametrize("traits", [Traits(), NO_WITNESS], ids=["an indexer", "no witness"])
@pytest.mark.parametrize(
    "old, theirs, mine, lost",
    [
        (b"call Monday\n", b"call Thursday\n", b"call soon\n", "call Thursday"),
        (None, b"# Today\n\n- \nplumber\n", b"# Today\n\n- \ndentist\n", "plumber"),
    ],
    ids=["the same word", "the same template"],
)
def test_words_that_a_save_shows_no_trace_of_are_listed(traits, old, theirs, mine, lost):
    a, b = pair(old, traits)
    arrives(a, b, theirs, is_indexed=True)
    b.folder.save(NOTE, mine)
    assert converge(a, b) == {NOTE: mine}
    assert a.listed() == b.listed() == [lost]


def test_a_time_stamp_that_each_device_rewrites_is_not_listed():
    a, b = pair(b"modified: 2027-01-01T10:00\n- tea\n")
    arrives(a, b, b"modified: 2027-01-02T11:15\n- tea\n", is_indexed=True)
    b.folder.save(NOTE, text := b"modified: 2027-01-03T12:30\n- tea\n- rice\n")
    assert (converge(a, b), a.listed()) == ({NOTE: text}, [])


def test_a_buffer_may_be_older_than_the_version_that_it_is_closest_to():
    a, b = pair(b"call Monday\n")
    arrives(a, b, b"call Thursday\n", is_indexed=True)
    arrives(a, b, b"call Thursday\n- milk\n")
    b.folder.save(NOTE, b"call soon\n")
    assert (converge(a, b), a.listed()) == ({NOTE: b"call soon\n- milk\n"}, ["call Thursday"])


def test_a_version_that_nothing_read_before_the_next_came_is_in_no_buffer():
    a, b = pair(b"- tea\n")
    for text in (b"- tea\n- milk\n", b"- tea\n- milk\n- rice\n", b"- tea\n- milk\n- rice\n- soap\n"):
        arrives(a, b, text)
    assert len(b.engine.ledger.get(NOTE).earlier) == 1
    b.folder.save(NOTE, b"- green tea\n")
    assert (converge(a, b), a.listed()) == ({NOTE: b"- green tea\n- milk\n- rice\n- soap\n"}, [])


def test_a_new_file_with_the_old_inode_number_does_not_count_as_a_read():
    a, b = pair(b"- tea\n")
    arrives(a, b, b"- tea\n- milk\n")
    number = b.folder.stat(NOTE).inode
    b.folder.delete(NOTE)
    b.folder.save(NOTE, b"- tea\n")
    b.folder.inode_at(NOTE).number = number
    assert converge(a, b) == {NOTE: b"- tea\n- milk\n"}


def test_a_buffer_of_a_deleted_note_lists_what_it_drops_from_its_successor():
    a, b = pair(b"- tea\n- rice\n")
    a.folder.delete(NOTE)
    converge(a, b)
    arrives(a, b, b"- tea\n- rice\n- milk\n", is_indexed=True)
    b.folder.save(NOTE, b"- tea\n- rice\n- eggs\n")
    converge(a, b)
    assert a.listed() == ["- milk"]


def test_a_buffer_lists_what_it_drops_from_a_note_that_was_renamed_to_its_name():
    a, b = pair(b"- tea\n")
    a.folder.move(NOTE, b"today.md")
    converge(a, b)
    b.folder.save(b"today.md", b"- eggs\n")
    converge(a, b)
    assert a.listed() == ["- tea"]


@pytest.mark.parametrize(
    "theirs, mine, lost", [(b'"plumber"', b'"dentist"', ['"todo": "plumber"']), (b"1", b"2", [])]
)
def test_of_a_key_that_both_added_text_is_listed_and_a_number_is_not(theirs, mine, lost):
    a, b = pair(None, NO_WITNESS)
    for desk, more in (b, b""), (a, b', "todo": ' + theirs), (b, b', "todo": ' + mine):
        desk.folder.read(b"app.json")
        desk.run(20)
        desk.folder.save(b"app.json", b'{"zoom": 1%s}' % more)
        converge(a, b)
    assert a.listed() == lost


def test_a_buffer_lists_what_it_drops_from_a_note_that_is_no_longer_a_page():
    a, b = pair(b"- tea\n")
    arrives(a, b, b"- tea\n- milk\n\xff\n", is_indexed=True)
    b.folder.save(NOTE, b"- tea\n- eggs\n")
    converge(a, b)
    assert "- milk" in a.listed()


def test_coarse_access_times_do_not_make_a_note_count_as_unread():
    a, b = pair(b"- tea\n", Traits(Abilities(time_grain_ns=10**12), watches_reads=False))
    arrives(a, b, b"- tea\n- milk\n")
    b.folder.read(NOTE)
    b.folder.save(NOTE, b"- tea\n")
    assert converge(a, b) == {NOTE: b"- tea\n"}


def test_an_unread_deletion_holds_against_a_buffer_from_between_two_arrivals():
    a, b = pair(b"- tea\n")
    arrives(a, b, b"- tea\n- milk\n", is_indexed=True)
    arrives(a, b, b"- tea\n")
    arrives(a, b, b"- tea\n\n")
    b.folder.save(NOTE, b"- green tea\n- milk\n\n")
    assert b"milk" not in converge(a, b)[NOTE]


def test_a_buffer_of_a_file_that_lost_its_path_lists_what_it_drops_from_the_winner():
    a, b = pair(None)
    b.folder.save(b"list.cfg", b"tea\n")
    b.run(3)
    a.folder.save(b"list.cfg", b"milk\n")
    assert converge(a, b)[b"list.cfg"] == b"milk\n"
    b.folder.save(b"list.cfg", b"tea\nrice\n")
    assert "milk" in [*b" ".join(filter(None, converge(a, b).values())).decode().split(), *a.listed()]


def test_a_buffer_whose_version_was_compacted_lists_what_it_drops():
    a, b = pair(None)
    for desk, text in (b, b"tea\n"), (a, b"tea\nmilk\n"):
        desk.folder.read(b"list.cfg")
        desk.folder.save(b"list.cfg", text)
        converge(a, b)
    rig.compact(b.space, 0)
    b.folder.save(b"list.cfg", b"rice\ntea\n")
    converge(a, b)
    assert a.listed() == ["milk"]


def test_a_read_is_remembered_when_the_next_arrival_gets_the_inode_number():
    a, b = pair(None)
    arrives(a, b, b"a long first line\nend\n")
    number = b.folder.stat(NOTE).inode
    b.folder.read(NOTE)
    b.folder.save(NOTE, b"end\n", atomic=True)  # So short that it waits.
    a.folder.save(b"other.md", b"other\n")
    rig.link(a, b)
    rig.settle(a, b, patience=0.5)
    rig.unlink(a, b)
    assert b.folder.stat(b"other.md").inode == number
    assert converge(a, b)[NOTE] == b"end\n"


def test_an_unread_deletion_holds_against_a_buffer_that_moves_lines():
    a, b = pair(b"- tea\n- milk\n- brown rice\n")
    arrives(a, b, b"- tea\n- brown rice\n")
    arrives(a, b, b"- brown rice\n- tea\n")
    b.folder.save(NOTE, b"  - brown rice\n- tea\n- milk\n")
    assert b"milk" not in converge(a, b)[NOTE]


def test_a_buffer_that_looked_like_an_append_lists_what_it_drops_later():
    a, b = pair(b"- tea\n", NO_WITNESS)
    log = b.folder.hold(NOTE)
    arrives(a, b, b"top\n- tea\n")
    b.folder.write_held(log, b"- tea\n- logged\n")
    for _ in range(2):
        b.folder.save(NOTE, b"top\n- tea\n- typed\n", atomic=True)
        converge(a, b)
    assert a.listed() == ["- logged"]


def test_a_save_that_only_removes_lines_from_a_new_note_is_no_new_buffer():
    a, b = pair(None, NO_WITNESS._replace(abilities=Abilities(time_grain_ns=10**12)))
    arrives(a, b, b"- tea\n- rice\nmilk")
    b.folder.save(NOTE, b"milk")
    assert converge(a, b) == {NOTE: b"milk"}


def test_a_save_that_keeps_one_new_line_has_seen_the_others():
    a, b = pair(b"- tea\n", NO_WITNESS)
    arrives(a, b, b"- tea\n- milk\n- rice\n- soap\n- eggs\n")
    b.folder.save(NOTE, b"- tea\n- eggs\n")
    assert converge(a, b) == {NOTE: b"- tea\n- eggs\n"}


@pytest.mark.parametrize("traits", [Traits(), NO_WITNESS], ids=["unread", "no witness"])
def test_a_buffer_from_before_a_join_deletes_nothing_that_the_join_added(traits):
    clock = rig.FakeClock()
    a, b = Desk("a", clock), Desk("b", clock, traits)
    a.folder.save(NOTE, b"- tea\n- rice\n")
    b.folder.save(NOTE, b"- tea\n- soap\n")
    connect(a, b)
    b.folder.save(NOTE, b"- tea\n- soap\n- eggs\n")
    lines = converge(a, b)[NOTE].decode().splitlines() + a.listed()
    assert sorted(lines) == ["- eggs", "- rice", "- soap", "- tea"]


@pytest.mark.parametrize(
    "old, theirs, mine, is_listed",
    [
        (b"- TODO call\n", b"- DOING call\n", b"- DONE call\n", False),
        (b"- [ ] call\n", b"- [x] call\n", b"", False),
        (b"- [ ] call\n", b"- [x] call\n", b"- [ ] call mum\n", True),
        (b"- call\n", b"- call later\n", b"- call now\n", True),
    ],
)
def test_a_task_that_moves_on_is_not_listed_but_one_that_falls_back_is(old, theirs, mine, is_listed):
    a, b = pair(b"- tea and rice\n" + old)
    arrives(a, b, b"- tea and rice\n" + theirs, is_indexed=True)
    b.folder.save(NOTE, text := b"- tea and rice\n" + mine)
    assert (converge(a, b), bool(a.listed())) == ({NOTE: text}, is_listed)


def test_a_read_of_a_save_that_still_waits_is_no_read_of_what_it_replaced():
    a, b = pair(b"- tea\n")
    arrives(a, b, text := b"- tea\n- milk and honey\n")
    b.folder.move(NOTE, backup := NOTE + b"~")
    b.folder.save(NOTE, b"- tea\n")  # So short that it waits.
    b.run(1)
    b.folder.read(NOTE)
    b.folder.delete(backup)
    assert converge(a, b) == {NOTE: text}


def test_an_unread_rewording_holds_against_a_buffer_that_moves_and_indents_the_line():
    a, b = pair(b"- tea\n")
    for text in (b"- soap\n- milk\n", b"- soap\n- cream\n", b"- soap\n- cream\n- eggs\n"):
        arrives(a, b, b"- tea\n- rice\n" + text)
    b.folder.save(NOTE, b"- tea\n  - milk\n- rice\n- soap\n")
    assert b"milk" not in converge(a, b)[NOTE]


def test_a_buffer_that_was_saved_into_a_replaced_file_is_known_at_its_next_save():
    a, b = pair(b"- tea\n- rice\n")
    held = b.folder.hold(NOTE)
    arrives(a, b, b"- soap\n- tea\n- rice\n")
    b.folder.write_held(held, b"- tea\n- brown rice\n- milk\n")
    b.folder.let_go(held)
    converge(a, b)
    b.folder.save(NOTE, b"- tea\n- brown rice\n- milk\n- eggs\n")
    assert (converge(a, b), a.listed()) == ({NOTE: b"- soap\n- tea\n- brown rice\n- milk\n- eggs\n"}, [])


def test_a_comment_that_an_old_buffer_drops_from_json_is_listed():
    a, b = pair(None)
    for desk, word in (b, b"monday"), (a, b"thursday"), (b, b"soon"):
        desk.folder.read(b"app.json")
        desk.run(20)
        desk.folder.save(b"app.json", b'{"zoom": 1}\n// %s\n' % word)
        converge(a, b)
    assert a.listed() == ["// monday", "// thursday"]


def json_overlap():
    a, b = pair(None)
    text = b'{"zoom": 1, "theme": "dark", "todo": "%s"}'
    a.folder.save(b"app.json", text % b"nothing")
    converge(a, b)
    for desk, word in (b, b"dentist"), (a, b"plumber"):
        desk.folder.read(b"app.json")
        desk.run(5)
        desk.folder.save(b"app.json", text % word)
        desk.run(5)
    assert converge(a, b)[b"Recovered/app.json"] == text % b"dentist"
    return a, b, text % b"dentist"


def test_a_recovered_copy_that_is_moved_over_its_unread_rival_wins():
    a, b, recovered = json_overlap()
    b.folder.move(b"Recovered/app.json", b"app.json")
    assert converge(a, b) == {b"app.json": recovered}


def test_a_recovered_copy_stays_when_its_rival_becomes_a_page():
    a, b, recovered = json_overlap()
    b.folder.move(b"app.json", b"app.txt")
    converge(a, b)
    b.folder.append(b"app.txt", b" and more")
    assert converge(a, b)[b"Recovered/app.txt"] == recovered


def test_a_buffer_whose_version_lost_lines_to_compaction_lists_what_it_drops():
    a, b = pair(b"- tea\n- brown rice from the market\n")
    arrives(a, b, b"- tea\n- brown rice from the market today\n")
    arrives(a, b, b"- tea\n- brown rice from the market today\n- milk\n")
    rig.compact(b.space, 0)
    b.folder.save(NOTE, b"- green tea\n- brown rice from the market\n")
    assert "today" in converge(a, b)[NOTE].decode() + " ".join(a.listed())


def test_a_line_that_only_a_version_in_between_had_stays_deleted_or_is_listed():
    a, b = pair(b"- tea\n", NO_WITNESS)
    for text in (b"- milk\n- tea\n", b"- oat milk\n- tea\n", b"- tea\n"):
        arrives(a, b, text)
    b.folder.save(NOTE, b"- milk\n- tea\n- rice\n")
    assert converge(a, b) == {NOTE: b"- tea\n- rice\n"}


def test_a_buffer_of_a_compacted_version_of_a_new_note_lists_what_it_lacks():
    a, b = pair(None)
    for text in (b"# Shop\n- \n- tea\n", b"# Shop\n- milk\n- tea\n", b"# Shop\n- tea\n  - milk\n"):
        arrives(a, b, text, is_indexed=True)
    assert rig.compact(b.space, 0).gains
    b.folder.save(NOTE, b"# Shop\n- rice\n- \n- tea\n")
    assert b"milk" in converge(a, b)[NOTE] or a.listed() == ["  - milk"]


@pytest.mark.parametrize("line", ["tea", "  tea"])
def test_a_deleted_line_that_comes_back_at_the_end_is_listed(line):
    a, b = pair(b"tea\nrice\n")
    arrives(a, b, b"rice\n")
    b.folder.save(NOTE, text := b"rice\n%b\n" % line.encode())
    assert converge(a, b) == {NOTE: text}
    assert [(item.kind, item.shown) for item in trio.run(a.space.kind.review.items)] == [("revived", [line])]


def test_a_new_buffer_that_is_most_like_an_earlier_version_lists_what_it_lacks():
    a, b = pair(None, NO_WITNESS)
    for text in (b"  ---\ntags: [a]\n---\ntea\n\nrice", b"tags: [a]\ntea\n\nrice"):
        arrives(a, b, text)
    b.folder.save(NOTE, b"---\ntags: [a]\n---\n- milk\n")
    converge(a, b)
    assert {"tea", "rice"} <= set(a.listed())


def test_a_new_buffer_that_is_saved_anew_under_another_spelling_keeps_what_arrived():
    a, b = pair(None, Traits(Abilities(folds_case=True)))
    arrives(a, b, b"- tea\n")
    b.folder.delete(b"Note.md")
    b.folder.save(b"Note.md", b"- rice\n")
    assert sorted(converge(a, b).values()) == [b"- rice\n", b"- tea\n"]


def test_a_recovered_copy_that_is_moved_back_holds_though_its_going_was_recorded_first():
    a, b = pair(None)
    a.folder.save(b"list.cfg", b"size = 1\n")
    converge(a, b)
    b.folder.save(b"list.cfg", b"size = 2\n"), b.run(1)
    a.folder.save(b"list.cfg", b"size = 3\n")
    assert converge(a, b)[b"Recovered/list.cfg"] == b"size = 2\n"
    b.folder.move(b"Recovered/list.cfg", b".ramet/on its way"), b.run(5)
    b.folder.move(b".ramet/on its way", b"list.cfg")
    assert converge(a, b) == {b"list.cfg": b"size = 2\n"}


def test_a_buffer_of_a_file_that_left_its_path_lists_what_it_takes_from_the_unread_successor():
    a, b = pair(b"# Shop\n- tea\n")
    a.folder.move(NOTE, b"moved.md")
    converge(a, b)
    arrives(a, b, b"# Shop\n- milk\n- tea\n", is_indexed=True)
    arrives(a, b, b"- milk\n- tea\n")
    b.folder.save(NOTE, b"# Shop\n- tea\n- rice\n")
    converge(a, b)
    assert a.listed() == ["- milk"]


def test_a_read_still_counts_after_a_new_time_has_changed_a_made_up_inode_number():
    a, b = pair(b"---\n---\n", Traits(Abilities(stable_inodes=False), access_times=False, generations=False))
    arrives(a, b, text := b"--- tea\n---\n", is_indexed=True)
    arrives(a, b, text)
    b.folder.save(NOTE, b"---\n")
    assert converge(a, b) == {NOTE: b"---\n"}


def test_an_old_buffer_of_an_attachment_that_lost_to_one_made_apart_keeps_the_winner():
    a, b = pair(None)
    mine, theirs, saved = (bytes([0, number]) * 10_000 for number in range(3))
    b.folder.save(b"pic.bin", mine), b.run(5)
    a.folder.save(b"pic.bin", theirs)
    assert converge(a, b)[b"pic.bin"] == theirs
    b.folder.save(b"pic.bin", saved)
    assert {theirs, saved} <= set(converge(a, b).values())
