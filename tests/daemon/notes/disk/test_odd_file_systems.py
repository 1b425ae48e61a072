"""A device whose file system folds names, refuses some, or has no modes changes nothing on the others."""

import errno
import fcntl
import os

import pytest

from ramet.daemon.notes.disk import real_folder
from ramet.daemon.notes.disk.abilities import NAME_TRAITS, Abilities
from ramet.daemon.notes.disk.real_folder import RealFolder
from ramet.daemon.photos.importing.sources.source_file import BusyError, SourceFile
from ramet.daemon.platform import files
from tests import rig
from tests.daemon.notes.desks import FakeDesk, connect, converge
from tests.sim.folder import FakeFolder

ODD = Abilities(
    folds_case=True,
    folds_form=True,
    refused=tuple(trait for trait in NAME_TRAITS if trait.applies(b"?")),
    keeps_modes=False,
)


class OddFolder(FakeFolder):
    def probe(self):
        return ODD

    def _locate(self, path):
        directory, name = super()._locate(path)
        same = (each for each in directory.children if ODD.folded(each) == ODD.folded(name))
        return directory, next(same, name)

    def _link(self, *changes):
        assert not any(b"?" in name for _, name, _ in changes)
        super()._link(*changes)


def meet(*desks):
    rig.link(*desks)
    rig.settle(*desks)
    rig.unlink(*desks)
    assert not any(desk.engine.busy() for desk in desks)


def odd_pair(files):
    clock = rig.FakeClock()
    a, b = FakeDesk("a", clock), FakeDesk("b", clock)
    b.folder = OddFolder()
    b.folder.fixed_mode = 0o777
    connect(a, b)
    for path, data in files.items():
        a.folder.save(path, data)
    a.run(3)
    meet(a, b)
    return a, b


@pytest.mark.parametrize(
    "first, second",
    [("Plan.md", "plan.md"), ("e\u0301.md", "\xe9.md"), ("Docs/a.md", "docs/a.md"), ("D/a.md", "d/e/b.md")],
)
def test_of_two_spellings_one_is_held_and_the_other_listed(first, second):
    first, second = first.encode(), second.encode()
    a, b = odd_pair({first: b"first\n", second: b"second\n"})
    before, vector = a.files(), dict(a.space.replica.vector)
    b.stop()
    meet(a, b.start())
    assert (a.files(), a.space.replica.vector) == (before, vector)
    assert {path: data for path, data in b.files().items() if data} == {first: b"first\n"}
    assert len(b.problems) == 1 and "cannot tell" in b.problems[0]
    assert b.space.stuck_reason() is None

    b.folder.append(first, b"more\n")
    meet(a, b)
    assert a.files() == before | {first: b"first\nmore\n"}
    a.folder.move(first.partition(b"/")[0], b"other")
    assert converge(a, b)[second] == b"second\n"
    assert b.problems == []


def test_renames_that_change_only_case_arrive():
    a, b = odd_pair({b"Docs/Plan.md": b"plan\n", b"x.md": b"was x\n", b"y.md": b"was y\n"})
    for old, new in (
        (b"Docs", b"docs"),
        (b"docs/Plan.md", b"docs/plan.md"),
        (b"x.md", b"Y.md"),
        (b"y.md", b"X.md"),
    ):
        a.folder.move(old, new)
    expected = {b"docs": None, b"docs/plan.md": b"plan\n", b"Y.md": b"was x\n", b"X.md": b"was y\n"}
    assert converge(a, b) == expected


def test_a_save_by_another_spelling_is_an_edit():
    a, b = odd_pair({b"Plan.md": b"one\n"})
    b.folder.save(b"PLAN.MD", b"one\ntwo\n")
    assert converge(a, b) == {b"Plan.md": b"one\ntwo\n"}


def test_a_refused_name_is_listed_and_costs_no_writes():
    a, b = odd_pair({b"what?.md": b"x\n", b"why?/deep/a.md": b"y\n", b"plain.md": b"z\n"})
    assert list(b.files()) == [b"plain.md"]
    cause = "this file system cannot hold a name with `?`; rename it on another device"
    assert b.problems == [f"what?.md is not synced: {cause}", f"why? is not synced: {cause}"]
    assert b.space.stuck_reason() is None
    b.run(10)
    calls = set()
    b.folder.hook = lambda name, path: calls.add(name)
    b.run(1000)
    assert calls <= {"stat"}
    a.folder.move(b"why?", b"why"), a.folder.delete(b"what?.md")
    assert converge(a, b)[b"why/deep/a.md"] == b"y\n"
    assert b.problems == []


def test_a_device_that_cannot_hold_an_attachment_is_not_in_sync():
    _, b = odd_pair({b"scans?/a.pdf": b"\0" * 300_000})
    assert "scans?/a.pdf is not synced: this file system cannot hold" in b.space.stuck_reason()


@pytest.mark.parametrize("old, new, inside", [(b"a.md", b"a?.md", b""), (b"d", b"d?", b"/a.md")])
def test_what_is_renamed_to_a_refused_name_keeps_its_old_one_and_its_edits(old, new, inside):
    a, b = odd_pair({old + inside: b"one\n"})
    a.folder.move(old, new)
    meet(a, b)
    a.folder.append(new + inside, b"from a\n")
    meet(a, b)
    b.folder.append(old + inside, b"from b\n")
    meet(a, b)
    assert a.files()[new + inside] == b.files()[old + inside] == b"one\nfrom a\nfrom b\n"
    assert len(b.problems) == 1 and b.space.stuck_reason() is None

    a.folder.save(old + inside, b"another\n")
    meet(a, b)
    assert b.files()[old + inside] == b"another\n"
    a.folder.move(new, b"fine")
    assert converge(a, b)[b"fine" + inside] == b"one\nfrom a\nfrom b\n"


def test_deleting_a_folder_spares_what_it_could_not_hold():
    a, b = odd_pair({b"d/Plan.md": b"held\n", b"d/plan.md": b"unseen\n", b"d/what?.md": b"unseen too\n"})
    b.folder.delete(b"d")
    b.run(3)
    meet(a, b)
    assert a.files() == {b"d": None, b"d/plan.md": b"unseen\n", b"d/what?.md": b"unseen too\n"}
    assert b.files() == {b"d": None, b"d/plan.md": b"unseen\n"}


def test_a_refusal_that_the_probe_missed_is_listed_and_not_retried_at_once(pair, monkeypatch):
    rename = files.rename_without_replacing

    def refuse(*arguments):
        if b"%" in arguments[-1]:
            raise FileNotFoundError
        rename(*arguments)

    monkeypatch.setattr(real_folder, "probe", lambda _: Abilities(refused=ODD.refused))
    monkeypatch.setattr(files, "rename_without_replacing", refuse)
    a, b = pair()
    a.write("100%.md", "x\n")
    meet(a, b)
    assert b.problems == ["100%.md is not synced: it cannot be written (the file system refuses the name)"]


def test_without_stable_inodes_a_rename_is_told_by_its_bytes(pair, monkeypatch):
    monkeypatch.setattr(real_folder, "probe", lambda _: Abilities(stable_inodes=False, exchanges=False))
    monkeypatch.setattr(files, "inode_generation", lambda _: 0)
    a, b = pair({"d/one.md": "one\n", "d/two.md": "two\n"})
    for name in "one", "two":
        os.utime(a.folder / f"d/{name}.md", (1e9, 1e9))
    converge(a, b)
    b.move("d", "e"), b.move("e/one.md", "e/z.md"), b.move("e/two.md", "e/y.md")
    a.append("d/one.md", "1\n"), a.append("d/two.md", "2\n")
    assert converge(a, b) == {"e/z.md": b"one\n1\n", "e/y.md": b"two\n2\n"}


@pytest.fixture
def coarse_times(monkeypatch):
    monkeypatch.setattr(real_folder, "probe", lambda _: Abilities(stable_inodes=False, time_grain_ns=10**9))
    stat = real_folder._stat
    monkeypatch.setattr(real_folder, "_stat", lambda *both: stat(*both)._replace(ctime_ns=1))
    monkeypatch.setattr(files, "inode_generation", lambda _: 0)


def test_files_of_one_size_and_time_that_swap_names_unwatched_are_followed(coarse_times, pair):
    a, b = pair({"x.md": "xx\n", "y.md": "yy\n"})
    for name in "x.md", "y.md":
        os.utime(a.folder / name, (1e9, 1e9))
    converge(a, b)
    b.stop()
    b.move("x.md", "t"), b.move("y.md", "x.md"), b.move("t", "y.md")
    a.append("x.md", "to x\n")
    assert converge(a, b.start()) == {"x.md": b"yy\n", "y.md": b"xx\nto x\n"}


def test_a_save_of_the_same_size_and_time_is_read(coarse_times, pair):
    a, b = pair({"todo.md": "- [ ] milk\n"})
    (saved := b.folder.parent / "saved").write_text("- [x] milk\n")
    os.utime(saved, ns=(0, (b.folder / "todo.md").stat().st_mtime_ns))
    saved.rename(b.folder / "todo.md")
    assert converge(a, b) == {"todo.md": b"- [x] milk\n"}


def test_the_probe_leaves_nothing_and_runs_once(tmp_path):
    (tmp_path / ".ramet/probe").mkdir(parents=True)
    (tmp_path / ".ramet/probe/file").touch()  # As a killed daemon leaves it.
    folder = RealFolder(tmp_path)
    found = folder.probe()
    assert (found.folds, found.refused, found.keeps_modes, found.stable_inodes) == (False, (), True, True)
    assert os.listdir(tmp_path / ".ramet") == []
    os.utime(tmp_path / ".ramet", (1, 1))
    assert folder.probe() is found and (tmp_path / ".ramet").stat().st_mtime == 1
    folder.release()


def test_a_lease_that_a_server_refuses_does_not_mean_a_writer(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EAGAIN, "no delegation")

    (photo := tmp_path / "a.jpg").write_bytes(b"x")
    monkeypatch.setattr(fcntl, "fcntl", refuse)
    with pytest.raises(BusyError), SourceFile.at(str(photo)):
        pass
    monkeypatch.setattr(files, "file_system_type", lambda _: 0x6969)
    with SourceFile.at(str(photo)) as source:
        assert files.has_writers(source.fd) is None


def test_a_folder_can_move_into_a_new_one_that_has_its_name_in_another_case():
    a, b = odd_pair({b"Docs/plan.md": b"plan\n"})
    a.folder.move(b"Docs", b"docs/old")
    assert converge(a, b)[b"docs/old/plan.md"] == b"plan\n"
    assert b.problems == []


def test_a_note_that_kept_its_old_name_goes_when_it_is_deleted_under_the_refused_one():
    a, b = odd_pair({b"plan.md": b"plan\n"})
    a.folder.move(b"plan.md", b"plan?.md")
    meet(a, b)
    assert list(b.files()) == [b"plan.md"]
    a.folder.delete(b"plan?.md")
    a.run(3)
    meet(a, b)
    assert b.files() == {}


def test_a_folder_that_cannot_take_its_new_name_nor_keep_its_old_one_is_listed_with_the_cause():
    a, b = odd_pair({b"A/x.md": b"x\n", b"b/y.md": b"y\n"})
    a.folder.move(b"b", b"a"), a.run(3)
    a.folder.save(b"b/z.md", b"z\n")
    meet(a, b)
    assert "cannot tell a from A" in str(b.problems) and b.files()[b"b/z.md"] == b"z\n"


def test_without_an_exchange_a_file_follows_a_folder_that_moves_while_its_path_is_empty(pair, monkeypatch):
    monkeypatch.setattr(real_folder, "probe", lambda _: Abilities(exchanges=False))
    a, b = pair({"d/note.md": "one\n"})
    rename = files.rename_without_replacing

    def rename_and_move(*places):
        rename(*places)
        if (b.folder / "d").exists() and not (b.folder / "d/note.md").exists():
            b.move("d", "e")

    monkeypatch.setattr(files, "rename_without_replacing", rename_and_move)
    a.append("d/note.md", "two\n")
    assert converge(a, b) == {"e/note.md": b"one\ntwo\n"}
