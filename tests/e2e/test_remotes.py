import os
import shutil

import pytest

from ramet.storage.phrase import new_phrase
from tests.data import unpack
from tests.e2e.harness import eventually
from tests.storage.remotes.s3_server import s3  # noqa: F401


def sync(device):
    result = device.call("remote.sync", space="notes")
    assert result["problems"] == []
    return result["remotes"][0]


@pytest.mark.parametrize(("backend", "vault"), [("directory", "logseq-docs"), ("s3", "kepano")])
def test_devices_that_are_never_on_together_converge_on_a_real_vault(cluster, request, backend, vault):
    a, b = cluster.device("a"), cluster.device("b")
    url = cluster.root / "usb"
    if backend == "s3":
        server = request.getfixturevalue("s3")
        url = f"s3://{server.new_bucket()}/notes"
        a.environment |= server.environment
        b.environment |= server.environment
    unpack(f"vaults/{vault}.tar.xz", a.folder)
    a.write("large.bin", os.urandom(5 << 20))
    a.write("list.md", "one\ntwo\nthree\n")
    a.start().share()
    phrase = a.json("remote", "add", "notes", "store", url)["phrase"]
    assert a.json("remote", "sync", "notes")["remotes"][0]["behind"] == {"frames": 0, "blobs": 0}
    a.stop()

    assert b.start().json("recover", url, b.folder, input=phrase)["problems"] == []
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
    assert b.json("remote", "add", "notes", "origin", url)["phrase"] is None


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
    assert "behind by 1 frame" in a.run("status").stdout and os.listdir(usb) == []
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
