"""Real daemons, one of them on exFAT. Needs root, a loop device, exfat-fuse and exfatprogs."""

import os
import shutil
import subprocess

import pytest

from tests.e2e.harness import eventually


def run(*words):
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout.strip()


class Stick:
    def __init__(self, loop):
        self.loop, self.folder = loop, None

    def mount(self, folder):
        run("mount.exfat-fuse", self.loop, folder)
        self.folder = folder

    def unmount(self):
        if self.folder:
            run("umount", "--lazy", self.folder)
            self.folder = None


@pytest.fixture
def stick(tmp_path):
    if os.geteuid() or not all(map(shutil.which, ("mkfs.exfat", "mount.exfat-fuse", "losetup"))):
        pytest.skip("needs root, exfat-fuse and exfatprogs")
    image = tmp_path / "stick.img"
    run("truncate", "--size=32M", image)
    run("mkfs.exfat", image)
    try:
        stick = Stick(run("losetup", "--find", "--show", image))
    except subprocess.CalledProcessError:
        pytest.skip("needs a loop device")
    yield stick
    stick.unmount()
    run("losetup", "--detach", stick.loop)


def test_a_folder_on_exfat_changes_nothing_elsewhere(stick, cluster):
    a, b = cluster.start("a", "b")
    held = {"Plan.md": b"upper\n", "Docs/a.md": b"in Docs\n", "one/n.md": b"111\n", "two/n.md": b"222\n"}
    files = held | {"plan.md": b"lower\n", "docs/b.md": b"in docs\n", "what?.md": b"asked\n"}
    for path, data in files.items():
        a.write(path, data)
    (a.folder / "Plan.md").chmod(0o600)
    modes = {path: (a.folder / path).stat().st_mode for path in files}
    a.share()
    try:
        stick.mount(b.folder)
    except subprocess.CalledProcessError:
        pytest.skip("needs FUSE")
    problems = b.join(a)["problems"]
    assert [each.split()[0] for each in problems] == ["docs", "plan.md", "what?.md"]
    a.wait(), b.wait()
    assert (a.files(), b.files()) == (files, held)

    b.stop()
    run("umount", b.folder)
    stick.mount(b.folder)
    edits = {"two/n.md": b"222\nfrom b\n", "one/n.md": b"111\nalso b\n"}
    for path, data in edits.items():  # This order gives each the other's inode number.
        b.write(path, data)
    a.write("Plan.md", "upper\nfrom a\n")
    edits["Plan.md"] = b"upper\nfrom a\n"
    b.start()
    eventually(lambda: (a.files(), b.files()) == (files | edits, held | edits))
    b.wait(), a.wait()
    assert {path: (a.folder / path).stat().st_mode for path in files} == modes
