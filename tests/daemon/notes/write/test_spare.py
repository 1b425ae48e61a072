"""The empty file that waits in `.ramet/` for a peer's next edit."""

import os
import subprocess

import pytest

from tests.daemon.notes.desks import converge, rest


@pytest.fixture
def typing(pair):
    a, b = pair({"x.md": "one\n"})
    a.append("x.md", "two\n")
    converge(a, b)
    b.run(10)
    (spare,) = b.folder.glob(".ramet/new *")
    return a, b, spare


def leaves_nothing(desk):
    kind = desk.space.kind
    desk.stop()
    kind.leave()
    return not (desk.folder / ".ramet").exists()


def test_it_becomes_an_edited_note_and_never_a_new_one(typing):
    a, b, spare = typing
    inode = spare.stat().st_ino
    a.write("new.md", "new\n")
    converge(a, b)
    assert spare.stat().st_ino == inode
    a.append("x.md", "three\n")
    converge(a, b)
    assert (b.folder / "x.md").stat().st_ino == inode


def test_a_backups_hard_link_to_it_gets_no_text(typing, tmp_path):
    a, b, spare = typing
    made = spare.stat().st_ctime_ns
    os.link(spare, link := tmp_path / "in a backup")
    while spare.stat().st_ctime_ns == made:  # The kernel's clock moves in ticks.
        link.chmod(0o600)
    a.append("x.md", "three\n")
    assert rest(a, b) == {"x.md": "one\ntwo\nthree\n"}
    assert link.read_bytes() == b""


@pytest.mark.parametrize("accident", [os.unlink, lambda path: path.write_text("z" * 40)])
def test_nothing_that_happens_to_it_reaches_a_note(typing, accident):
    a, b, spare = typing
    accident(spare)
    a.append("x.md", "three\n")
    assert rest(a, b) == {"x.md": "one\ntwo\nthree\n"}


def test_leaving_removes_one_that_a_restore_brought_back(typing, tmp_path):
    a, b, _ = typing
    subprocess.run(["cp", "-a", b.folder, tmp_path / "backup"], check=True)
    a.append("x.md", "three\n")
    converge(a, b)
    subprocess.run(["cp", "-a", f"{tmp_path}/backup/.", b.folder], check=True)
    assert converge(a, b) == {"x.md": b"one\ntwo\nthree\n"}
    b.run(100)
    assert leaves_nothing(b)


def test_leaving_removes_it_while_sync_is_paused_by_a_fault(typing):
    _, b, _ = typing
    b.write(".rametignore", "x\n" * 600_000)
    b.run(5)
    assert b.engine.fault and leaves_nothing(b)
