import json
import os
import shutil

import pytest

from ramet.storage.crypto.phrase import new_phrase
from tests.daemon.photos.samples import jpeg, write_files
from tests.data import unpack
from tests.e2e.harness import eventually
from tests.storage.remotes.real_servers import command_line_for, rclone_sftp, rclone_webdav, seaweed  # noqa: F401
from tests.storage.remotes.s3_server import S3Server, s3  # noqa: F401


def sync(device):
    result = device.call("remote.sync", space="notes")
    assert result["problems"] == []
    return result["remotes"][0]


@pytest.mark.parametrize("backend", ["directory", "s3", "seaweed", "rclone_sftp", "rclone_webdav"])
def test_devices_that_are_never_on_together_converge_on_a_real_vault(cluster, request, backend):
    a, b = cluster.device("a"), cluster.device("b")
    url, options, vault = cluster.root / "usb", [], "logseq-docs"
    if backend != "directory":
        server, vault = request.getfixturevalue(backend), "kepano"
        url, (options, variables) = server.new_place(), command_line_for(server.access)
        a.environment |= variables
        b.environment |= variables
    unpack(f"vaults/{vault}.tar.xz", a.folder)
    a.write("large.bin", os.urandom(5 << 20))
    a.write("list.md", "one\ntwo\nthree\n")
    a.start().share()
    phrase = a.json("remote", "add", "notes", "store", url, *options)["phrase"]
    assert a.json("remote", "sync", "notes")["remotes"][0]["behind"] == {"frames": 0, "blobs": 0}
    a.stop()

    assert b.start().json("recover", url, b.folder, *options, input=phrase)["problems"] == []
    assert b.files() == a.files()
    b.write("list.md", "one, from b\ntwo\nthree\n")
    b.write("from b.bin", os.urandom(2 << 20))
    sync(b)
    b.stop()

    a.write("list.md", "one\ntwo\nthree, from a\n")
    sync(a.start())
    assert a.json("remote", "verify", "notes")["problems"] == []
    a.stop()
    sync(b.start())
    assert b.files() == a.files() and b.read("list.md") == "one, from b\ntwo\nthree, from a\n"
    assert b.json("remote", "add", "notes", "origin", url, *options)["phrase"] is None


def test_the_daemon_syncs_by_itself_and_waits_for_a_disk_that_is_away(cluster):
    (a,) = cluster.start("a")
    a.write("note.md", "one\n")
    a.share()
    usb, away = cluster.root / "usb", cluster.root / "away"
    assert "inside the synced folder" in a.refusal("remote", "add", "notes", "usb", a.folder / "usb")
    assert "shown only this once" in a.run("remote", "add", "notes", "usb", usb).stdout
    sync(a)
    backup = shutil.copytree(usb, cluster.root / "backup")
    usb.rename(away)
    usb.mkdir()
    a.write("note.md", "two\n")
    assert "is empty; mount" in eventually(lambda: a.space()["problems"])[0]
    assert "lacks 1 change" in a.run("status").stdout and os.listdir(usb) == []
    away.rename(usb)
    eventually(lambda: a.space()["remotes"][0]["behind"]["frames"] == 0 and not a.space()["problems"])

    usb.rename(away)
    backup.rename(usb)
    assert "rolled back" in a.refusal("remote", "sync")
    assert a.json("remote", "verify", "--repair")["repaired"] and a.space()["problems"] == []
    a.json("remote", "remove", "notes", "usb")
    assert a.space()["remotes"] == [] and "has no remote" in a.refusal("remote", "sync")


def test_a_wrong_phrase_writes_nothing(cluster):
    a, b = cluster.start("a", "b")
    a.share()
    usb, target = cluster.root / "usb", cluster.root / "target"
    phrase = a.call("remote.add", name="usb", url=str(usb))["phrase"]
    a.stop()
    before = sorted(usb.rglob("*")), sorted(b.home.state_dir.rglob("*"))
    assert "does not open" in b.refusal("recover", usb, target, input=new_phrase())
    assert (sorted(usb.rglob("*")), sorted(b.home.state_dir.rglob("*"))) == before and not target.exists()
    assert b.json("recover", usb, target, input=phrase.upper())["space"] == "notes"


def test_a_missing_attachment_fails_each_command_and_an_old_version_does_not(cluster):
    a, b = cluster.start("a", "b")
    usb, second = cluster.root / "usb", cluster.root / "second"
    a.write("video.bin", os.urandom(2 << 20))
    a.share()
    a.wait(local=True)
    a.write("video.bin", content := os.urandom(2 << 20))
    a.wait(local=True)
    phrase = a.json("remote", "add", "notes", "usb", usb)["phrase"]
    assert a.json("remote", "sync")["remotes"][0]["missing_old_versions"] == 1
    assert a.json("remote", "verify")["missing_old_versions"] == 1
    a.stop()
    (usb / "blobs").rename(cluster.root / "blobs")
    done = b.run("recover", usb, b.folder, input=phrase)
    assert done.returncode == 1 and "only part of" in done.stdout and "lacks 1 attachment" in done.stdout
    assert "lacks 1 attachment" in b.refusal("remote", "add", "notes", "second", second)
    assert "lacks 1 attachment" in b.refusal("remote", "sync", "notes", "second")
    (cluster.root / "blobs").rename(usb / "blobs")
    assert b.json("remote", "sync")["problems"] == [] and b.files() == {"video.bin": content}


def test_a_recovery_onto_a_budget_notices_originals_that_it_did_not_ask_for(cluster):
    a, b = cluster.start("a", "b")
    usb, card = cluster.root / "usb", write_files(cluster.root / "card", {"a.jpg": jpeg(1) + bytes(1 << 20)})
    a.json("photos", "init", "family")
    a.json("photos", "import", card)
    phrase = a.json("remote", "add", "usb", usb)["phrase"]
    a.json("remote", "sync")
    a.stop()
    max(usb.glob("blobs/*/*"), key=os.path.getsize).unlink()
    done = b.run("recover", usb, "--budget", "0", "--json", input=phrase)
    assert (done.returncode, json.loads(done.stdout)["missing_blobs"]) == (1, 1)


def test_a_damaged_copy_on_another_remote_does_not_count(cluster):
    (a,) = cluster.start("a")
    card = write_files(cluster.root / "card", {"a.jpg": jpeg(1) + bytes(1 << 20)})
    a.client.create(kind="photos", name="family", options={"budget": 0})
    a.call("photos.import", paths=[str(card)])
    for name in ("first", "second"):
        a.call("remote.add", name=name, url=str(cluster.root / name))
        assert a.call("remote.sync")["problems"] == []
        eventually(lambda: a.space()["originals_here"] == 0)
    max(cluster.root.glob("second/blobs/*/*"), key=os.path.getsize).write_bytes(b"")
    assert "only known copy of 1 attachment" in a.refusal("remote", "remove", "family", "first")
    assert a.call("remote.sync")["problems"] == []
    a.call("remote.remove", name="first")
    a.call("photos.export", directory=str(a.folder), sidecars=False)
    assert a.files() == {"a.jpg": (card / "a.jpg").read_bytes()}


def test_a_remote_with_frames_not_yet_fetched_is_not_removed(cluster):
    a, b = cluster.start("a", "b")
    a.write("note.md", "one\n")
    a.share()
    usb = cluster.root / "usb"
    phrase = a.call("remote.add", name="usb", url=str(usb))["phrase"]
    sync(a)
    copy = shutil.copytree(usb, cluster.root / "copy")
    a.stop()
    b.json("recover", copy, b.folder, input=phrase)
    b.write("note.md", "two\n")
    sync(b)
    b.stop()
    sync(a.start())
    shutil.copytree(copy, usb, dirs_exist_ok=True)
    assert "1 frame not yet fetched; sync it first" in a.refusal("remote", "remove", "notes", "usb")
    sync(a)
    a.json("remote", "remove", "notes", "usb")
    assert a.read("note.md") == "two\n"


def test_a_bucket_is_reached_as_the_command_said_whatever_the_daemons_variables(cluster, s3, monkeypatch):  # noqa: F811
    a = cluster.device("a")
    a.environment |= s3.environment
    with S3Server().running() as other:
        for name, value in {**other.environment, "AWS_ACCESS_KEY_ID": "daemons-key"}.items():
            monkeypatch.setenv(name, value)
        a.start().share()
        adding = "remote", "add", "notes", "cloud", f"s3://{s3.new_bucket()}", "--endpoint"
        assert "port is '99999'" in a.refusal(*adding, "http://127.0.0.1:99999")
        with_cr = {**a.environment, "AWS_ACCESS_KEY_ID": "test-key\r"}
        assert "access key id holds" in a.refusal(*adding, s3.endpoint, env=with_cr)
        a.json(*adding, s3.endpoint)
        sync(a)
        assert other.requests == [] and all("=test-key/" in signature for _, signature in s3.requests)


def test_a_sync_fails_while_the_folder_is_away(cluster):
    (a,) = cluster.start("a")
    a.write("note.md", "one\n")
    a.share()
    a.call("remote.add", name="usb", url=str(cluster.root / "usb"))
    sync(a)
    a.folder.rename(cluster.root / "away")
    assert "notes is not in sync" in a.refusal("remote", "sync")


@pytest.mark.parametrize("are_gone", [True, False])
def test_a_recovery_fails_if_the_remote_has_blobs_and_no_frames(cluster, are_gone):
    a, b = cluster.start("a", "b")
    a.write("photo.bin", os.urandom(1 << 20))
    a.share()
    usb = cluster.root / "usb"
    phrase = a.call("remote.add", name="usb", url=str(usb))["phrase"]
    sync(a)
    a.stop()
    for file in usb.glob("operations/*"):
        file.write_bytes(b"")
    if are_gone:
        shutil.rmtree(usb / "operations")
    done = b.run("recover", usb, b.folder, input=phrase)
    assert done.returncode == 1 and ("operations folder is empty" in done.stdout) == are_gone
    assert ("is unusable" in done.stdout) != are_gone
