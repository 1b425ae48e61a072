"""`ramet purge` with real daemons and a remote."""

import json
import os

import pytest

from ramet.crdt.errors import RametError
from tests.e2e.harness import eventually


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_it_asks_clears_devices_and_remotes_and_names_who_has_not_complied(cluster, tmp_path):
    bulk = 300_000
    files = {
        "private/key.md": os.urandom(bulk).hex("\n", 40),
        "private/scan.bin": (scan := os.urandom(10 * bulk)),
        "plan.md": "1\n",
    }
    a, b, c = cluster.pair(files, names="abc")
    (remote := tmp_path / "remote").mkdir()
    phrase = a.json("remote", "add", "usb", remote)["phrase"]
    a.write("plan.md", "2\n")
    a.write("private/scan.bin", b"inserted" + scan)
    cluster.converge()
    c.stop()
    stores = [remote, *(device.home.state_dir for device in (a, b, c))]
    assert all(size_of(store) > bulk for store in stores)

    declined = a.run("purge", a.folder / "private", input="n\n")
    assert (
        declined.returncode == 1 and "private/key.md" in declined.stderr and "Purge them?" in declined.stderr
    )
    assert a.run("purge", a.folder / "private", input="").returncode == 1
    assert [file["versions"] for file in a.json("purge", a.folder / "private", "--dry-run")["files"]] == [
        1,
        2,
    ]
    assert len(a.files()) == 3

    done = a.run("purge", a.folder / "private", "--json", "--timeout", 80, input="y\n")
    assert done.returncode == 1 and [each["device"] for each in json.loads(done.stdout)["pending"]] == ["c"]
    assert a.files() == b.files() == {"plan.md": b"2\n"}
    assert all(size_of(store) < bulk / 10 for store in stores[:3])
    eventually(lambda: [each[:30] for each in b.space()["problems"]] == ["c may still hold a purged file"])
    assert "has no history" in b.refusal("restore", b.folder / "private/key.md")

    c.start()
    eventually(lambda: a.run("purge").returncode == 0)
    assert c.files() == {"plan.md": b"2\n"} and size_of(c.home.state_dir) < bulk / 10
    assert a.json("doctor")["problems"] == []
    (d,) = cluster.start("d")
    d.json("recover", remote, d.folder, input=phrase)
    assert d.files() == {"plan.md": b"2\n"}
    d.json("restore", d.folder / "plan.md")
    assert d.read("plan.md") == "1\n"


def test_what_it_refuses(cluster):
    (a,) = cluster.pair({"Untitled.md": "words\n", "dir/one.md": "1\n"}, names="a")
    (a.folder / "Untitled.md").rename(a.folder / "plan.md")
    assert "is now plan.md" in a.refusal("purge", a.folder / "Untitled.md", "--yes")
    assert "no version of nothing.md" in a.refusal("purge", a.folder / "nothing.md", "--yes")
    assert "whole space" in a.refusal("purge", a.folder, "--yes")
    token = a.call("purge", path=str(a.folder / "dir"))["token"]
    a.write("dir/two.md", "2\n")
    with pytest.raises(RametError, match="changed since they were listed"):
        a.call("purge", path=str(a.folder / "dir"), token=token)
    assert len(a.files()) == 3
