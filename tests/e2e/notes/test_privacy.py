"""Private files stay private through the commands that bring files to a folder."""

import os
import shutil
import stat

import pytest
from PIL import Image

from tests.e2e.harness import eventually

FILES = {"open.md": "o\n", "key.md": "one\n", "d/e/a.md": "a\n", "big.bin": b"\xff" * (2 << 20)}
MODES = {"": 0o750, "open.md": 0o644, "key.md": 0o600, "d": 0o700, "d/e/a.md": 0o640, "big.bin": 0o600}


@pytest.fixture(autouse=True)
def usual_umask():
    former = os.umask(0o022)
    yield
    os.umask(former)


def modes(folder, paths=MODES):
    return {path: stat.S_IMODE((folder / path).stat().st_mode) for path in paths}


def share_private_files(device):
    for path, content in FILES.items():
        device.write(path, content)
    for path, mode in MODES.items():
        (device.folder / path).chmod(mode)
    device.share()


def test_join_restore_compaction_and_recover(cluster, tmp_path):
    a, b, c = cluster.start("a", "b", "c")
    share_private_files(a)
    b.folder.rmdir(), c.folder.rmdir()
    b.join(a)
    cluster.converge(a, b)
    assert modes(b.folder) == MODES

    shutil.rmtree(a.folder / "d"), (a.folder / "key.md").unlink()
    cluster.converge(a, b)
    for path in "d/e/a.md", "key.md":
        b.json("restore", b.folder / path)
    cluster.converge(a, b)
    assert modes(a.folder) == modes(b.folder) == MODES

    (a.folder / "open.md").chmod(0o600)
    eventually(lambda: modes(b.folder, ["open.md"]) == {"open.md": 0o600})
    a.json("compact", "notes", "--keep-days", 0)
    phrase = a.call("remote.add", space="notes", name="disk", url=str(tmp_path / "remote"))["phrase"]
    a.call("remote.sync", space="notes")
    c.call("recover", url=str(tmp_path / "remote"), phrase=phrase, options={"path": str(c.folder)})
    eventually(lambda: c.files() == a.files() and modes(c.folder) == MODES | {"open.md": 0o600})
    for stored in tmp_path / "remote", c.home.state_dir:
        too_open = {path.name for path in (stored, *stored.rglob("*")) if path.stat().st_mode & 0o077}
        assert too_open <= {"config.toml"}  # The harness wrote that one.


def test_an_earlier_version_comes_back_as_private_as_it_was(cluster):
    a, b = cluster.pair({"a.md": "secret\n"})
    (a.folder / "a.md").chmod(0o600)
    cluster.converge()
    a.write("a.md", "fit to publish\n")
    cluster.converge()
    (a.folder / "a.md").chmod(0o644)
    cluster.converge()
    assert modes(b.folder, ["a.md"]) == {"a.md": 0o644}
    b.json("restore", b.folder / "a.md")
    assert cluster.converge() == {"a.md": b"secret\n"}
    assert modes(a.folder, ["a.md"]) == modes(b.folder, ["a.md"]) == {"a.md": 0o600}


def test_a_joiner_s_empty_private_folder_stays_so_and_closes_no_other(cluster):
    a, b = cluster.start("a", "b")
    a.write("a.md", "a\n"), a.share()
    b.folder.chmod(0o700)
    b.join(a)
    cluster.converge()
    assert (modes(a.folder, [""]), modes(b.folder, [""])) == ({"": 0o755}, {"": 0o700})


def test_exports_are_private(cluster, tmp_path):
    (a,) = cluster.start("a")
    Image.new("RGB", (8, 8)).save(tmp_path / "first.jpg")
    a.json("photos", "init", "photos"), a.json("logs", "init", "logs")
    a.json("photos", "import", tmp_path / "first.jpg")
    a.json("photos", "export", tmp_path / "out"), a.json("logs", "snapshot", tmp_path / "snapshot")
    assert modes(tmp_path, ["out", "snapshot"]) == {"out": 0o700, "snapshot": 0o600}
