"""`.rametignore` is united across devices, and nothing that it covered is recorded on the way."""

import os
import random

import pytest

from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import ROOT_VERSION
from ramet.daemon.notes.content import reader
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ignore.union import Side, outline_of, unite
from ramet.daemon.notes.rules import current as rules
from tests import rig

RULES = ".rametignore"


def meet(*desks):
    for desk in desks:
        desk.engine.poke()
        desk.run(3)
    links = list(zip(desks, desks[1:], strict=False))
    for link in links:
        rig.link(*link)
    rig.settle(*desks)
    for link in links:
        rig.unlink(*link)


def recorded(desk):
    """The name of every file and folder that the log has ever had."""
    state = desk.engine.log.state
    names = {view.name for views in state.views.values() for view in views}
    return {name.decode() for name in names | state.projection.folders.keys()} - {RULES}


def united(*desks):
    """The lines of the rules, which must be one file everywhere, with no copy set aside."""
    meet(*desks)
    for desk in desks:
        assert [path for path in desk.files() if RULES in path] == [RULES]
        assert desk.files()[RULES] == desks[0].files()[RULES]
        assert desk.problems == [] and not desk.engine.busy()
    return desks[0].read(RULES).splitlines()


def hide(desk, name):
    desk.append(RULES, f"{name}/\n")
    desk.write(f"{name}/secret.md", f"private to {name}\n")


@pytest.mark.parametrize("start", [{}, {RULES: "old/\n"}])
def test_rules_added_apart_are_united(pair, start):
    desks = pair(start, names="abc")
    for desk, name in zip(desks, "xyz", strict=True):
        hide(desk, name)
    assert sorted(united(*desks)) == [*["old/"] * bool(start), "x/", "y/", "z/"]
    assert recorded(desks[0]) == set()
    desks[1].replace(RULES, "x/\n", "")
    assert "x/" not in united(*desks)
    assert recorded(desks[2]) == {"x", "secret.md"}


@pytest.mark.parametrize(
    "own",
    [b"y/", b"y/\r\n", b"\xef\xbb\xbfy/\n", "y/\r\n".encode("utf-16"), b"# caf\xe9\ny/\n", b"x\ny/\n", b""],
)
@pytest.mark.parametrize("age", [-1000, 1000])
def test_a_joiner_brings_its_own_rules(pair, desk, own, age):
    (a,) = pair({RULES: "x/\n", "x/secret.md": "a's\n"}, names="a")
    b = desk("b")
    b.write(RULES, own)
    os.utime(b.folder / RULES, (0, (a.folder / RULES).stat().st_mtime + age))
    b.write("x/secret.md", "b's\n")
    b.write("y/secret.md" if own else "x/other.md", "b's\n")
    b.join(a, b.settings)
    meet(a, b)
    assert a.files()[RULES] == b.files()[RULES]
    assert {b"x/", *[b"y/"] * bool(own)} <= set(a.files()[RULES].splitlines())
    assert recorded(a) == set()


def test_a_joiners_rule_holds_though_another_device_once_had_it(pair, desk):
    (a,) = pair({RULES: "y/\n"}, names="a")
    a.write(RULES, "x/\n")
    a.run(3)
    b = desk("b")
    hide(b, "y")
    b.join(a, b.settings)
    assert sorted(united(a, b)) == ["x/", "y/"]
    assert recorded(a) == set()


@pytest.mark.parametrize(
    "remove",
    [
        lambda desk: desk.delete(RULES),
        lambda desk: desk.write(RULES, ""),
        lambda desk: desk.write(RULES, "# none\n"),
        lambda desk: desk.move(RULES, "rules.txt"),
        lambda desk: (desk.delete(RULES), desk.run(3), desk.write(RULES, "# anew\n")),
    ],
)
def test_a_delete_takes_only_the_rules_that_it_saw(pair, remove):
    a, b = pair({RULES: "old/\n"})
    remove(a)
    hide(b, "y")
    assert [line for line in united(a, b) if line[0] != "#"] == ["y/"]
    assert recorded(a) <= {"rules.txt"}


def test_a_delete_spares_the_same_rules_made_apart(pair):
    a, b = pair()
    a.write(RULES, "y/\n")
    a.run(3)
    a.delete(RULES)
    hide(b, "y")
    assert united(a, b) == ["y/"]
    assert recorded(a) == set()


def test_two_edits_of_one_rule_are_both_kept(pair):
    a, b = pair({RULES: "my old notes/\n"})
    a.replace(RULES, "my", "our")
    b.replace(RULES, "notes", "files")
    assert sorted(united(a, b)) == ["my old files/", "our old notes/"]


@pytest.mark.parametrize("padding", ["", "# a comment that makes this side the longer one\n"])
def test_an_exception_never_overrules_a_rule_that_it_did_not_see(pair, padding):
    a, b = pair({RULES: "*.tmp\n"})
    a.append(RULES, "!*.md\n*.log\n!keep.log\n")
    b.append(RULES, padding + "secret.md\n")
    for desk, name in ((b, "secret.md"), (a, "keep.log"), (a, "other.log")):
        desk.write(name, "text\n")
    ignore = Ignore("\n".join(united(a, b)).encode())
    assert ignore.covers(b"secret.md", False) and not ignore.covers(b"keep.log", False)
    assert recorded(a) == {"keep.log"}
    a.append(RULES, "!secret.md\n")
    united(a, b)
    assert a.read("secret.md") == "text\n"


@pytest.mark.parametrize("other", ["*secret*\n", "*secret*\n!*.log\n", "# long\n" * 9 + "*secret*\n!*.log\n"])
def test_a_list_of_what_to_sync_survives_a_merge(pair, other):
    a, b = pair()
    a.write(RULES, "*\n!*.md\n!.rametignore\n")
    b.write(RULES, other)
    a.write("a.log", "private\n")
    b.write("secret.md", "private\n")
    united(a, b)
    a.write("note.md", "one\n")
    a.append(RULES, "last/\n")
    assert "last/" in united(a, b)
    assert recorded(b) - {"note.md"} == set()
    assert "!*.log" in other or b.read("note.md") == "one\n"


def test_a_union_covers_all_that_either_side_covers():
    draw = random.Random(3)
    patterns = ["*", "*.md", "a*", "a.md", "b.log", "*.log", "d/", "d/*", "/d/a.md", "**/b*", "?.md"]
    paths = [b"a.md", b"b.md", b"a.log", b"b.log", b"d/a.md", b"d/b.log", b"e/a.md"]
    for _ in range(500):
        lines = [[draw.choice(["", "!"]) + each for each in draw.sample(patterns, 4)] for _ in range(2)]
        texts = ["\n".join(each).encode() for each in lines]
        sides = [Side(text, set(outline_of(text)), set(outline_of(text))) for text in texts]
        union = unite(sides)
        assert union == unite(sides[::-1])
        either, both = Ignore(*texts), Ignore(union)
        assert all(both.covers(path, False) for path in paths if either.covers(path, False)), texts


@pytest.mark.parametrize(
    "start, buffer", [("p/\nq/\n", "p/\nq/\nnew/\n"), ("p/\nq/\n", "p/\n"), ("", "new/\n")]
)
def test_a_stale_editor_drops_no_rule(pair, start, buffer):
    a, b = pair({RULES: start} if start else {})
    hide(b, "y")
    meet(a, b)
    a.write("y/mine.md", "private\n")
    a.write(RULES, buffer)
    assert {"y/", *buffer.split()} <= set(united(a, b))
    assert recorded(a) == set()
    a.replace(RULES, "y/\n", "")
    assert "y/" not in united(a, b)


@pytest.mark.parametrize("start", [{}, {RULES: "p/\n"}])
def test_rules_that_nobody_has_read_here_are_not_deleted_by_a_save(pair, start):
    a, b = pair(start)
    if os.statvfs(a.folder).f_flag & os.ST_NOATIME:
        pytest.skip("needs access times")
    hide(b, "y")
    meet(a, b)
    a.write(RULES, start.get(RULES, ""))
    assert "y/" in united(a, b)
    assert recorded(a) == set()
    a.write(RULES, start.get(RULES, ""))
    assert "y/" not in united(a, b)


@pytest.mark.parametrize("is_running", [True, False])
def test_a_restored_backup_drops_no_rule(pair, is_running):
    a, b = pair({RULES: "p/\n"})
    hide(b, "y")
    meet(a, b)
    is_running or a.stop()
    a.write(RULES, "p/\n")
    os.utime(a.folder / RULES, (10**9, 10**9))
    is_running or a.start()
    assert united(a, b) == ["p/", "y/"]
    assert recorded(a) == set()


def test_a_link_adds_its_rules_and_takes_none(pair, tmp_path):
    a, b = pair({RULES: "x/\n"})
    (tmp_path / "rules").write_text("y/\n")
    a.delete(RULES)
    (a.folder / RULES).symlink_to(tmp_path / "rules")
    a.write("x/secret.md", "private\n")
    a.write("y/secret.md", "private\n")
    meet(a, b)
    (tmp_path / "rules").unlink()
    meet(a, b)
    assert a.problems[0].startswith(".rametignore: it cannot be read")
    assert recorded(b) == set()


@pytest.mark.parametrize("steps", range(1, 6))
def test_a_crash_while_uniting_lets_nothing_out(pair, steps):
    a, b = pair({RULES: "old/\n"})
    hide(a, "x"), hide(b, "y")
    a.run(3), b.run(3)
    b.space.receive(list(a.space.replica.frames(b.space.replica.missing(a.space.replica.vector))))
    for _ in range(steps):
        b.work()
    b.kill()
    b.write("x/secret.md", "private\n")
    b.start()
    assert sorted(united(a, b)) == ["old/", "x/", "y/"]
    assert recorded(a) == set()


@pytest.mark.parametrize("size", [0, 20_000, 300_000])
def test_large_rules_are_united_also_if_they_came_as_attachments(pair, monkeypatch, size):
    a, b = pair()
    with monkeypatch.context() as as_released:
        as_released.setattr(reader, "form_of", lambda *_: Form.BLOB)
        for desk, name in ((a, "x"), (b, "y")):
            desk.write(RULES, "#" * size + "\n")
            hide(desk, name)
            desk.run(3)
    assert {"x/", "y/"} <= set(united(a, b))
    assert recorded(a) == set()


def test_rivals_from_before_an_upgrade_hold_and_are_united_at_the_next_change(pair, monkeypatch):
    a, b = pair({RULES: "old/\n"})
    with monkeypatch.context() as as_released:
        as_released.setattr(rules, "record_union", lambda *_: None)
        hide(a, "x"), hide(b, "y")
        meet(a, b)
    before = a.stamps(), b.stamps()
    for desk in (a, b):
        desk.engine.ledger.facts.pop("rival rules")
        desk.engine.hint(b"")
    meet(a, b)
    assert (a.stamps(), b.stamps()) == before and f"Recovered/{RULES}" in before[0]
    hide(a, "z")
    assert sorted(united(a, b)) == ["old/", "x/", "y/", "z/"]
    assert recorded(a) == set()


def test_a_rule_does_not_follow_a_rename_that_was_recorded_before_an_upgrade(pair):
    a, b = pair({RULES: "old/\n"})
    with a.space.kind.drafting() as draft:
        draft.move(a.space.kind.state.entry(RULES.encode()).version, ROOT_VERSION, b"rules.txt")
    hide(b, "y")
    assert united(a, b) == ["y/"]
    assert recorded(a) == {"rules.txt"}


def test_a_joiner_of_the_first_release_takes_no_rule_away(pair):
    a, b = pair({RULES: "x/\n"})
    a.write("x/secret.md", "private\n")
    own = Content(Form.INLINE, reader.content_hash(b"y/\n"), 3, 2**62, False, b"y/\n")
    with b.space.kind.drafting() as draft:
        draft.save(b.space.kind.state.entry(RULES.encode()).version, RULES.encode(), own, additive=True)
    assert sorted(united(a, b)) == ["x/", "y/"]
    assert recorded(a) == set()


def test_a_peers_rename_of_a_folder_lets_no_ignored_file_out(pair):
    a, b = pair({RULES: "/work/deep/pay.md\n", "work/plan.md": "one\n", "work/deep/list.md": "two\n"})
    b.write("work/deep/pay.md", "private\n")
    a.move("work", "job")
    united(a, b)
    assert b.files().keys() == {RULES, "job/plan.md", "job/deep/list.md", "work/deep/pay.md"}
    b.stop()
    b.start()
    united(a, b)
    assert a.files().keys() == {RULES, "job/plan.md", "job/deep/list.md"}


@pytest.mark.parametrize("seed", range(12))
def test_only_a_knowing_delete_lets_a_file_out(pair, seed):
    draw, desks = random.Random(seed), pair(names="abc")
    added, deleted = set(), set()
    for turn in range(30):
        desk, action = draw.choice(desks), draw.random()
        lines = desk.read(RULES).splitlines() if RULES in desk.files() else []
        if action < 0.35:
            added.add(name := f"n{turn}.md")
            desk.append(RULES, "!*.md\n" * (not lines) + f"{name}\n")
            desk.write(name, "private\n")
        elif action < 0.5 and lines:
            deleted.add(line := draw.choice(lines))
            desk.write(RULES, "".join(f"{each}\n" for each in lines if each != line))
        elif action < 0.58 and lines:
            deleted.update(lines)
            desk.delete(RULES)
        elif action < 0.65:
            desk.kill()
            desk.start()
        else:
            meet(*draw.sample(desks, 2))
        desk.run(3)
    hide(desks[0], "last")
    assert added - deleted <= set(united(*desks))
    assert recorded(desks[0]) <= deleted
