"""One device's choices, with real daemons. Each test has a space of its own on the same two."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from ramet.crdt.errors import RametError
from tests.e2e.harness import eventually, read_folder

VIDEO = bytes(range(256)) * 8192


@pytest.fixture(scope="module")
def devices(module_cluster):
    return module_cluster.start("a", "b")


@pytest.fixture
def pair(devices, tmp_path):
    """The first shares a folder as `notes`. The second has not joined yet."""
    a, b = devices
    a.folder, b.folder = tmp_path / "a", tmp_path / "b"
    a.write("note.md", "one\ntwo\n")
    a.write("video/trip.mov", VIDEO)
    a.share()
    yield devices
    for device in devices:
        for space in device.client.status()["spaces"]:
            device.client.leave(space=space["name"], force=True)


def join(a, b, *options, **invitation):
    return b.json("join", a.client.invite(**invitation)["code"], b.folder, "--at", a.address, *options)


def bytes_under(*folders):
    return sum(each.stat().st_size for folder in folders for each in folder.rglob("*") if each.is_file())


def test_a_device_leaves_a_folder_out_and_gets_it_when_the_rule_goes(pair):
    a, b = pair
    join(a, b, "--ignore", "video/")
    assert b.files() == {"note.md": b"one\ntwo\n"}
    assert bytes_under(b.folder, b.home.state_dir) < len(VIDEO) / 4
    assert b.client.ignore.list() == {"space": "notes", "rules": ["video/"], "files": 1, "bytes": len(VIDEO)}
    # b holds every op, and is still no copy of the video.
    with pytest.raises(RametError, match="only this device is known to have video/trip.mov, ignored on b"):
        a.wait()
    a.wait(peer="b")
    a.wait(paths=[a.folder / "note.md"])
    assert a.space()["only_here"] == 1
    b.client.ignore.remove(rules=["video/"])
    b.wait()
    a.wait()
    assert b.files() == a.files()

    assert b.json("ignore", "add", b.folder / "video", "*.tmp")["rules"] == ["/video", "*.tmp"]
    shutil.rmtree(b.folder / "video")
    b.write("own.tmp", "own")
    b.wait()
    a.client.remote.add(name="usb", url=a.folder.with_name("usb"))
    a.write("video/new.mov", VIDEO[1:])
    a.wait()
    assert a.space()["only_here"] == 0 and not any(a.space()["remotes"][0]["behind"].values())
    assert a.files().keys() == {"note.md", "video/trip.mov", "video/new.mov"} and a.space()["problems"] == []
    b.client.ignore.remove(rules=["/video", "*.tmp"])
    eventually(lambda: b.files() == a.files() and len(a.files()) == 4)
    assert "can match nothing" in b.refusal("ignore", "add", "a\nb")


def test_a_pause_outlasts_a_restart_shows_on_both_sides_and_ends_in_a_merge(pair, module_cluster):
    a, b = pair
    join(a, b)
    assert b.json("pause") == {"spaces": ["notes"]}
    b.restart()
    eventually(lambda: a.space()["peers"][0]["paused"])
    a.write("note.md", "ONE\ntwo\n")
    a.write("new.mov", VIDEO[1:])
    b.write("note.md", "one\nTWO\n")
    b.wait(local=True)
    assert "paused" in b.refusal("wait") and "paused" in a.refusal("wait", "--timeout", "0.3")
    assert b.space()["paused"] and not any(each.space()["peers"][0]["in_sync"] for each in pair)
    assert (a.read("note.md"), b.read("note.md")) == (
        "ONE\ntwo\n",
        "one\nTWO\n",
    ) and "new.mov" not in b.files()
    a.client.remote.add(name="usb", url=a.folder.with_name("usb"))
    a.wait()  # The remote stands in, as it does for a device that is away.
    b.client.resume()
    assert module_cluster.converge()["note.md"] == b"ONE\nTWO\n"


def test_a_device_invited_as_receive_only(pair, module_cluster):
    a, b = pair
    join(a, b, receive_only=True)
    b.write("note.md", "mine\ntwo\n")
    assert b.json("local", "list")["changes"] == [{"path": "note.md", "change": "changed"}]
    for words in (["wait"], ["invite"], ["device", "read-write", "b"]):
        assert "receive-only" in b.refusal(*words)
    aside = b.json("local", "revert", "note.md")["set_aside"]
    assert Path(aside, "note.md").read_text() == "mine\ntwo\n" and b.files() == a.files()
    b.write("video/trip.mov", "mine")
    b.client.pause()
    with pytest.raises(RametError, match="not complete: video/trip.mov .* your versions are in"):
        b.client.local.revert()
    b.client.resume()
    b.wait()
    b.write("video/trip.mov", "mine")
    b.client.local.revert()
    assert b.files() == a.files()
    b.write("own [1].md", "own\n")
    assert b.client.local.keep()["rules"] == [r"/own \[1].md"]
    b.wait()
    b.write("note.md", "mine\ntwo\n")
    a.json("device", "read-write", "b")
    eventually(lambda: a.read("note.md") == "mine\ntwo\n")
    assert "own [1].md" not in a.files()

    # It is limited again while it has an edit that it has not sent.
    b.client.pause()
    b.write("note.md", "unsent\ntwo\n")
    b.wait(local=True)
    a.client.device.set_role(device="b", receive_only=True)
    eventually(lambda: b.space()["receive_only"])
    b.client.resume()
    eventually(lambda: b.space()["local_changes"] and a.space()["digest"] == b.space()["digest"])
    assert (a.read("note.md"), b.read("note.md")) == ("mine\ntwo\n", "unsent\ntwo\n")


def test_a_dry_run_tells_what_the_join_then_does(pair, module_cluster):
    a, b = pair
    for path in ("old.md", "gone.md", "same.md", "new.md"):
        a.write(path, f"{path}\n")
    a.wait(local=True)
    a.write("old.md", "old.md\nmore\n")
    (a.folder / "gone.md").unlink()
    a.write(".rametignore", "secret*\n")
    a.wait(local=True)
    for path in ("old.md", "gone.md", "same.md", "note.md", "own.md", "secret.md"):
        b.write(path, f"{path}\n")
    before = b.files(), a.space()["digest"], a.client.device.list()
    command = "join", a.client.invite()["code"], b.folder, "--at", a.address, "--ignore", "*.mov"
    plan = b.json(*command, "--dry-run")
    assert {outcome: paths for outcome, paths in plan["files"].items() if paths} == {
        "added": [".rametignore", "new.md"],
        "updated": ["old.md"],
        "removed": ["gone.md"],
        "merged": ["note.md"],
        "sent": ["own.md"],
        "ignored": ["video/trip.mov"],
    }
    assert plan["identical"] == 1 and b.client.status()["spaces"] == [] and not (b.folder / ".ramet").exists()
    assert (b.files(), a.space()["digest"], a.client.device.list()) == before
    (other,) = module_cluster.start("c")
    assert "code is wrong, used" in other.refusal("join", command[1], other.folder, "--at", a.address)
    other.stop()
    b.json(*command)
    assert b.files().keys() == before[0].keys() - {"gone.md"} | {".rametignore", "new.md", "video"}
    assert "own.md" in a.files() and "secret.md" not in a.files()


@pytest.fixture
def other_disk(tmp_path):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("/dev/shm is not a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def test_a_folder_moves_without_joining_again(pair, module_cluster, tmp_path, other_disk):
    a, b = pair
    join(a, b)
    b.write(".git/config", "not synced")
    (b.folder / "note.md").chmod(0o600)
    module_cluster.converge(b)
    files, digest = b.files(), b.space()["digest"]
    for new in (tmp_path / "deep/er place", other_disk / "notes"):
        assert b.client.move(path=new)["left_behind"] == [] and not b.folder.exists()
        b.folder = new
        assert (b.files(), b.space()["digest"]) == (files, digest)
        assert (new / "note.md").stat().st_mode & 0o777 == 0o600
    assert "not empty" in b.refusal("move", tmp_path)

    # The user's own move, which lost a file on the way and was followed by an edit.
    b.folder = Path(shutil.move(b.folder, tmp_path / "by hand"))
    shutil.rmtree(b.folder / ".git")
    (b.folder / "video/trip.mov").unlink()
    b.write("note.md", "one\n")
    assert "ramet move notes" in b.refusal("share", b.folder)
    assert not b.json("move", b.folder)["moved_files"]
    assert module_cluster.converge() == {"note.md": b"one\n", "video/trip.mov": VIDEO}

    # A copy that was interrupted in the middle of its files.
    b.folder = Path(shutil.copytree(b.folder, tmp_path / "cut short"))
    os.truncate(b.folder / "note.md", 2)
    os.truncate(b.folder / "video/trip.mov", 100_000)
    b.client.move(path=b.folder)
    assert module_cluster.converge() == {"note.md": b"one\n", "video/trip.mov": VIDEO}

    b.folder = Path(shutil.copytree(b.folder, tmp_path / "hard links", copy_function=os.link))
    (b.folder / "video/trip.mov").unlink()
    b.client.move(path=b.folder)
    assert module_cluster.converge() == {"note.md": b"one\n", "video/trip.mov": VIDEO}

    # As by `mv old/* new/`. One of the files has counted as deleted by the time that `move` is run.
    (new := tmp_path / "no marker").mkdir()
    (b.folder / "note.md").rename(new / "note.md")
    b.wait(local=True)
    (b.folder / "video").rename(new / "video")
    b.client.move(path=new, merge=True)
    b.folder = new
    assert module_cluster.converge() == {"note.md": b"one\n", "video/trip.mov": VIDEO}


def test_one_phrase_opens_every_space_until_a_device_that_saw_it_is_removed(pair, tmp_path):
    a, b = pair
    phrase = a.client.remote.add(name="usb", url=tmp_path / "usb")["phrase"]
    a.client.create(kind="photos", name="photos")
    assert a.json("phrase", "--all", "--existing", input=phrase)["spaces"] == ["notes", "photos"]
    (tmp_path / "work").mkdir()
    (tmp_path / "work/plan.md").write_text("plan\n")
    a.client.create(kind="notes", name="work", options={"path": tmp_path / "work"})
    added = a.client.remote.add(space="work", name="usb", url=tmp_path / "usb-work")
    assert (added["phrase"], added["shared_phrase"]) == (None, "phrase-1")
    a.client.remote.sync(space="work")
    assert b.client.recover(url=tmp_path / "usb-work", phrase=phrase, options={"path": b.folder})["complete"]
    assert read_folder(b.folder) == {"plan.md": b"plan\n"}

    a.client.remote.sync(space="work")
    a.client.device.remove(space="work", device="b")
    a.client.create(kind="logs", name="logs")
    for space in ("notes", "photos", "work", "logs"):
        assert not any(
            each["phrase"] and each["member"] for each in a.client.device.list(space=space)["devices"]
        )
    assert "was removed" in a.refusal("phrase", "--all", "--existing", input=phrase)
