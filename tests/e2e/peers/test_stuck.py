"""A device that cannot take what it is sent is not in sync, and its peers say why."""

import os
import subprocess

import pytest

from tests.daemon.photos.samples import jpeg
from tests.e2e.harness import eventually


def expect_stuck(sender, cause):
    eventually(lambda: cause in (sender.space()["peers"][0]["stuck"] or ""))
    assert not sender.space()["peers"][0]["in_sync"]

    def every_claim_fails():
        assert cause in sender.refusal("wait", "--peer", "b", "--timeout", 0.5)
        shown, doctor = sender.run("status").stdout, sender.run("doctor")
        assert "b  stuck" in shown and cause in shown
        return doctor.returncode == 1 and cause in doctor.stdout

    eventually(every_claim_fails)


@pytest.fixture
def small_disk():
    """Mounts a small file system on a folder, and can grow it."""
    mounted = []

    def mount(path, size):
        options = f"{'remount,' * (path in mounted)}size={size}"
        if subprocess.run(
            ["mount", "-t", "tmpfs", "-o", options, "tmpfs", path], capture_output=True
        ).returncode:
            pytest.skip("needs the right to mount")
        mounted.append(path)

    yield mount
    for path in set(mounted):
        subprocess.run(["umount", "--lazy", path], check=True)


def test_a_peer_whose_folder_is_missing(cluster):
    a, b = cluster.pair({"note.md": "one\n"})
    away = b.folder.rename(b.folder.with_name("away"))
    a.write("note.md", "two\n")
    assert "b is not in sync" in a.refusal("wait", "--peer", "b")
    expect_stuck(a, str(b.folder))
    away.rename(b.folder)
    a.json("wait", "--peer", "b")
    assert b.read("note.md") == "two\n" and a.space()["problems"] == []


def test_a_peer_whose_disk_is_too_small_for_an_attachment(cluster, small_disk):
    a, b = cluster.start("a", "b")
    small_disk(b.folder, "8m")
    a.share()
    b.join(a)
    a.write("film.bin", os.urandom(12 << 20))
    a.write("note.md", "arrives\n")
    assert "film.bin" in a.refusal("wait", "--peer", "b", "--timeout", 3)
    expect_stuck(a, "film.bin is not synced: it cannot be written")
    assert b.read("note.md") == "arrives\n" and not b.space()["peers"][0]["in_sync"]
    small_disk(b.folder, "32m")
    b.wait()
    a.wait(peer="b")
    assert b.files() == a.files()


@pytest.mark.parametrize("kind", ["photos", "notes"])
def test_a_peer_whose_state_disk_is_full(cluster, small_disk, tmp_path, kind):
    a, b = cluster.start("a")[0], cluster.device("b")
    (spaces := b.home.state_dir / "spaces").mkdir()
    small_disk(spaces, "1m")
    b.start()
    a.share() if kind == "notes" else a.json("photos", "init")
    b.join(a)
    if kind == "notes":
        a.write("long.md", os.urandom(1 << 20).hex("\n", 40))
    else:
        (tmp_path / "film.mov").write_bytes(b"\0\0\0\x10ftypqt  \0\0\0\0" + os.urandom(2 << 20))
        a.json("photos", "import", tmp_path / "film.mov")
    eventually(lambda: any("No space left" in each for each in a.space()["problems"]))
    eventually(lambda: "No space left" in a.refusal("wait", "--peer", "b", "--timeout", 0.5))
    assert not a.space()["peers"][0]["in_sync"]
    small_disk(spaces, "16m")
    a.wait(peer="b")


def test_a_join_that_gets_no_originals_fails(cluster, tmp_path):
    a, b = cluster.start("a", "b")
    (remote := tmp_path / "remote").mkdir()
    (tmp_path / "photo.jpg").write_bytes(jpeg(1))
    a.json("photos", "init")
    a.json("photos", "import", tmp_path / "photo.jpg")
    a.json("remote", "add", "usb", remote)
    a.json("photos", "budget", "0")
    eventually(lambda: a.space()["originals_elsewhere"])
    remote.rename(tmp_path / "unplugged")
    joined = b.run("join", a.client.invite()["code"], "--at", a.address)
    assert joined.returncode == 1 and "have not arrived" in joined.stdout


def test_a_join_whose_own_files_the_other_device_cannot_take_fails(cluster):
    (a,) = cluster.pair({"note.md": "one\n"}, names="a")
    (a.folder / "mine.md").symlink_to("elsewhere")
    (b,) = cluster.start("b")
    b.write("mine.md", "only here\n")
    joined = b.run("join", a.client.invite()["code"], b.folder, "--at", a.address)
    assert joined.returncode == 1 and "mine.md is not synced" in joined.stdout


@pytest.mark.parametrize("blocker", ["held mass change", "link"])
@pytest.mark.parametrize("path", ["dir/0.md", "dir/new.md"])
def test_a_peer_that_cannot_write_a_change_for_something_in_its_way(cluster, blocker, path):
    a, b = cluster.pair({f"dir/{number}.md": f"note {number}\n" for number in range(20)})
    b.stop()
    (b.folder / "dir").rename(b.folder.with_name("away"))
    if blocker == "link":
        (b.folder / "dir").symlink_to("../away")
    b.start().wait(local=True)
    a.write(path, "a change that comes\n")
    assert blocker in a.refusal("wait", "--peer", "b", "--timeout", 1)
    if blocker == "link":
        (b.folder / "dir").unlink()
    b.folder.with_name("away").rename(b.folder / "dir")
    a.wait(peer="b")
    assert b.files() == a.files()
