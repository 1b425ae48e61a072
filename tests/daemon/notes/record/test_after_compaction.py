import os
import shutil

import pytest

from ramet.crdt.author.page import diff
from tests.daemon.notes.desks import converge, rest
from tests.rig import compact, link, settle, unlink


@pytest.mark.parametrize("deleted", ["dir/x.md", "dir"])
def test_a_page_edited_during_a_long_absence_is_recovered_whole(pair, deleted):
    a, b, away = pair({"dir/x.md": "one\ntwo\n", "dir/untouched.md": "gone\n", "y.md": "y\n"}, names="abc")
    a.delete("dir/untouched.md")
    a.delete(deleted)
    converge(a, b)
    assert compact(a.space, 0).gains
    converge(a, b)
    away.write("dir/x.md", "one\nlate\ntwo\n")
    files = {path: text for path, text in rest(a, b, away).items() if text is not None}
    assert files == {"Recovered/dir/x.md": "one\nlate\ntwo\n", "y.md": "y\n"}


def test_a_late_edit_of_a_page_that_became_another_kind_of_file_is_whole(pair):
    a, away = pair({"x.md": "one\ntwo\n"})
    a.move("x.md", "x.tex"), a.run(3)
    os.utime(a.folder / "x.tex", (1e9, 1e9)), a.run(3)
    assert compact(a.space, 0).gains
    away.write("x.md", "one\nlate\ntwo\n")
    assert rest(a, away) == {"x.tex": "one\nlate\ntwo\n"}


def merged_once(pair, edits):
    a, b = pair({"x.md": "".join(f"line {word} of the note\n" for word in "abcdefgh")})
    for desk, edit in zip((a, b), edits, strict=True):
        desk.replace("x.md", *edit)
    converge(a, b)
    return a, b


def save_just_after_the_base(a, b, text):
    """The save cuts the file short, so its grace lets the base come first."""
    a.run(3)
    assert compact(a.space, 0).gains
    b.stop()
    b.write("x.md", text)
    b.start()
    link(a, b)
    settle(a, b)
    unlink(a, b)
    return rest(a, b)["x.md"]


def conflicts(desk):
    state = desk.space.kind.state
    return [(each.kind, each.shown) for each in state.page(state.entry(b"x.md").version).conflicts()]


def test_a_small_save_just_after_a_base_brings_no_deleted_line_back(pair):
    a, b = merged_once(pair, [("line a", "LINE a"), ("line d", "LINE d")])
    lines = b.read("x.md").splitlines(keepends=True)
    a.replace("x.md", lines[2], "")
    assert save_just_after_the_base(a, b, "".join(lines[:-2])) == "".join(lines[:2] + lines[3:-2])
    assert conflicts(a) == []


@pytest.mark.parametrize("edited", [False, True])
def test_a_compacted_line_that_cannot_be_told_from_an_edit_is_listed_when_it_comes_back(pair, edited):
    a, b = merged_once(pair, [("line c", "LINE c"), ("c of the note", "c of the NOTE")])
    lines = b.read("x.md").splitlines(keepends=True)
    a.replace("x.md", lines[2], "")
    lines[2] = lines[2].replace("the", "this") if edited else lines[2]
    assert save_just_after_the_base(a, b, "".join(lines[:-2])) == "".join(lines[:-2])
    assert conflicts(a) == [("kept", [lines[2].strip()])]


def test_a_save_for_which_no_steps_are_found_is_never_a_silent_rewrite(pair, monkeypatch):
    a, b = merged_once(pair, [("line a", "LINE a"), ("line d", "LINE d")])
    before = a.read("x.md")
    with monkeypatch.context() as patch:
        patch.setattr(diff, "_rows_after", lambda *_: None)
        a.append("x.md", "more\n")
        a.run(3)
    assert rest(a, b) == {"x.md": before + "more\n", "Recovered/x.md": before}


@pytest.mark.parametrize("name, old", [("x.md", "one\ntwo\n"), ("x.csv", "1,2\n"), ("x.bin", "\0" * 20_000)])
@pytest.mark.parametrize("fate", ["deleted", "folder deleted", "changed", "changed and renamed"])
def test_a_joiners_last_copy_of_what_was_compacted_away_is_kept(pair, desk, name, old, fate):
    (a,) = pair({f"dir/{name}": old, "y.md": "y\n"}, names="a")
    expected = {"y.md": "y\n", f"dir/{name}": old}
    if "deleted" in fate:
        a.delete("dir" if "folder" in fate else f"dir/{name}")
    else:
        now = f"dir/new {name}" if "renamed" in fate else f"dir/{name}"
        a.write(f"dir/{name}", "one\nthree\n"), a.run(3)
        a.move(f"dir/{name}", now)
        expected = {"y.md": "y\n", now: "one\nthree\n", f"Recovered/{now}": old}
    a.run(3)
    assert compact(a.space, 0).gains
    b = desk("b")
    b.write(f"dir/{name}", old)
    b.join(a, b.settings)
    assert rest(a, b) == expected


def test_a_joiners_old_copy_that_holds_nothing_more_is_only_updated(pair, desk):
    (a,) = pair({"x.md": "one\n"}, names="a")
    a.write("x.md", "one and more\n"), a.run(3)
    assert compact(a.space, 0).gains
    b = desk("b")
    b.write("x.md", "one\n")
    b.join(a, b.settings)
    assert rest(a, b) == {"x.md": "one and more\n"}


@pytest.mark.parametrize("is_compacted", [False, True])
def test_a_joiners_edit_of_an_old_copy_brings_back_nothing_that_was_changed_since(pair, desk, is_compacted):
    old = "- buy milk\n- call the bank\n- water the plants\n- pay the rent\n"
    (a,) = pair({"x.md": old}, names="a")
    a.replace("x.md", "- call the bank\n", ""), a.run(3)
    a.replace("x.md", "buy milk", "get oat cream"), a.run(3)
    if is_compacted:
        assert compact(a.space, 0).gains
    b = desk("b")
    b.write("x.md", old + "- mend the gate\n")
    b.join(a, b.settings)
    expected = {"x.md": "- get oat cream\n- water the plants\n- pay the rent\n- mend the gate\n"}
    assert rest(a, b) == expected | ({"Recovered/x.md": old + "- mend the gate\n"} if is_compacted else {})
    assert conflicts(a) == []


TEA, BANK, RENT = "- buy green tea\n", "- call the bank\n", "- pay the rent\n"


def joined(pair, desk, history, own, is_compacted=False):
    (a,) = pair({"x.md": history[0]}, names="a")
    for text in history[1:]:
        a.write("x.md", text), a.run(3)
    if is_compacted:
        compact(a.space, 0)
    b = desk("b")
    b.write("x.md", own)
    b.join(a, b.settings)
    return rest(a, b), conflicts(a)


def test_a_joiners_wording_of_a_deleted_line_is_listed(pair, desk):
    edited, gate = BANK + RENT + "- buy black tea\n", "- mend the gate before it falls over\n"
    result = joined(pair, desk, [BANK + RENT + TEA + gate, BANK + RENT], edited + gate)
    assert result == ({"x.md": edited}, [("kept", ["- buy black tea"])])


def test_a_joiners_line_that_is_only_like_a_peers_new_one_takes_nothing_away(pair, desk):
    files, _ = joined(pair, desk, [BANK, BANK + "- sign the lease\n"], BANK + "- do not sign the lease\n")
    assert set(files["x.md"].splitlines()) == {BANK.strip(), "- sign the lease", "- do not sign the lease"}


def test_a_joiners_copy_is_not_recovered_if_the_note_still_has_its_compacted_lines(pair, desk):
    plan = "# Plan\n" + BANK + RENT
    files, listed = joined(pair, desk, [plan, plan + TEA], plan + "- mine\n", is_compacted=True)
    assert (list(files), listed) == (["x.md"], [])


def test_a_joiners_line_that_only_a_much_longer_compacted_version_had_is_added(pair, desk):
    history = ["# Todo\n" + "a long paragraph " * 20 + "\n" + BANK, "# Todo\n"]
    assert joined(pair, desk, history, "# Todo\n" + BANK, True) == ({"x.md": "# Todo\n" + BANK}, [])


def test_a_restored_last_copy_of_a_note_that_was_compacted_and_deleted_is_kept(pair, tmp_path):
    a, b = pair({"x.md": TEA + BANK + RENT, "y.md": "y\n"})
    shutil.copytree(b.folder, tmp_path / "backup")
    a.write("x.md", RENT), converge(a, b)
    assert compact(a.space, 0).gains
    a.delete("x.md"), converge(a, b)
    b.stop()
    shutil.rmtree(b.folder)
    shutil.copytree(tmp_path / "backup", b.folder)
    assert rest(a, b.start()) == {"x.md": TEA + BANK + RENT, "y.md": "y\n"}


OLD, GATE, CREAM = TEA + BANK + RENT, "- mend the gate\n", "- get oat cream\n"


def turn_into_code(desk):
    desk.move("x.md", "x.py"), desk.run(3)
    desk.append("x.py", "pass\n"), desk.run(3)


@pytest.mark.parametrize("is_joiner", [False, True])
@pytest.mark.parametrize("is_code_later", [False, True])
def test_an_edit_of_a_compacted_version_is_whole_when_a_peer_makes_the_note_code(
    pair, desk, is_joiner, is_code_later
):
    a, c, *away = pair({"x.md": OLD}, names="ac" if is_joiner else "acb")
    a.write("x.md", CREAM + RENT), converge(a, c)
    assert compact(a.space, 0).gains
    converge(a, c)
    if not is_code_later:
        turn_into_code(c)
    b = desk("b") if is_joiner else away[0]
    b.write("x.md", OLD + GATE)
    if is_joiner:
        b.join(a, b.settings)
    converge(a, b)
    if is_code_later:
        turn_into_code(c)
    found = sorted(filter(None, rest(a, b, c).values()))
    assert found == [(OLD if is_joiner else CREAM + RENT) + GATE, CREAM + RENT + "pass\n"]


@pytest.mark.parametrize("have_met", [False, True])
@pytest.mark.parametrize("is_code_first", [False, True])
def test_two_late_edits_of_a_note_that_became_code_are_whole(pair, have_met, is_code_first):
    a, b, c = pair({"x.md": OLD}, names="abc")
    a.write("x.md", CREAM + RENT), a.run(3)
    if is_code_first:
        turn_into_code(a)
    assert compact(a.space, 0).gains
    if not is_code_first:
        turn_into_code(a)
    b.write("x.md", OLD + GATE), c.write("x.md", "# List\n" + OLD)
    if have_met:
        converge(b, c)
    found = sorted(filter(None, rest(a, b, c).values()))
    assert found == ["# List\n" + OLD + GATE, CREAM + RENT + "pass\n"]
