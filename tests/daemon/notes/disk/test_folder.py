"""One contract for the real folder and the fake, and what only the real one can meet."""

import errno
import os
import random
from contextlib import closing

import pytest

from ramet.daemon.notes.disk.folder import read_file
from ramet.daemon.notes.disk.real_folder import RealFolder
from ramet.daemon.notes.disk.tree_copy import TreeCopy
from ramet.daemon.platform import libc
from tests.sim.folder import FakeFolder


@pytest.fixture(params=["real", "real without renameat2 flags", "fake"])
def folder(request, tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EINVAL, "Invalid argument")

    if "without" in request.param:
        monkeypatch.setattr(libc, "call", unsupported)
    made = FakeFolder() if request.param == "fake" else RealFolder(tmp_path)
    yield made
    made.release()


def put(folder, path, data):
    with closing(folder.open_to_write(path)) as file:
        file.write(0, data)


def get(folder, path):
    return read_file(folder, path, 100)[1]


def test_files_and_folders_come_and_go(folder):
    folder.make_folder(b"d", 0o777)
    put(folder, b"d/f\xff", b"text")
    folder.sync([b"d/f\xff", b"d", b"absent"])
    assert (folder.names(b""), folder.names(b"d"), get(folder, b"d/f\xff")) == ([b"d"], [b"f\xff"], b"text")
    assert folder.stat(b"d").is_folder and folder.stat(b"d/f\xff").is_file
    with pytest.raises(OSError) as refusal:
        folder.remove_folder(b"d")
    assert refusal.value.errno == errno.ENOTEMPTY
    folder.rename(b"d", b"e")
    assert folder.stat(b"d/f\xff") is None
    folder.remove(b"e/f\xff")
    folder.remove_folder(b"e")
    assert folder.names(b"") == []


def test_absent_is_not_unreadable(folder):
    put(folder, b"file", b"")
    assert [folder.stat(path) for path in (b"no", b"no/deeper", b"file/inside")] == [None] * 3
    with pytest.raises(OSError):
        folder.stat(b"n" * 256)


def test_a_rename_replaces_nothing(folder):
    put(folder, b"one", b"1")
    put(folder, b"two", b"2")
    with pytest.raises(FileExistsError):
        folder.rename(b"one", b"two")
    assert (get(folder, b"one"), get(folder, b"two")) == (b"1", b"2")


def test_a_writer_of_a_replaced_file_can_be_seen_and_followed(folder):
    put(folder, b"new", b"new")
    writer = folder.open_to_write(b"note")
    folder.replace(b"note", b"new", b"aside")
    writer.write(0, b"late")
    with closing(folder.open(b"aside")) as displaced:
        assert displaced.has_writers() is True
        writer.close()
        assert displaced.has_writers() is False
    assert (get(folder, b"note"), get(folder, b"aside"), folder.stat(b"new")) == (b"new", b"late", None)


def test_replacing_what_is_absent_changes_nothing(folder):
    put(folder, b"new", b"new")
    with pytest.raises(FileNotFoundError):
        folder.replace(b"note", b"new", b"aside")
    assert folder.names(b"") == [b"new"]


def test_mode_and_time_can_be_set(folder):
    put(folder, b"file", b"")
    with closing(folder.open(b"file")) as file:
        file.set_mode(0o750)
        file.set_mtime(1234567890_000000001)
    found = folder.stat(b"file")
    assert (found.mode & 0o777, found.executable, found.mtime_ns) == (0o750, True, 1234567890_000000001)


def test_nothing_goes_through_a_link_and_a_fifo_does_not_hang(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("secret")
    (root := tmp_path / "root").mkdir()
    (root / "folder").symlink_to(tmp_path / "outside")
    (root / "file").symlink_to(tmp_path / "outside/secret")
    os.mkfifo(root / "fifo")
    folder = RealFolder(root)
    for call in (folder.open, folder.open_to_write, folder.names):
        for path in (b"file", b"folder", b"folder/secret", b"folder/new", b"fifo"):
            with pytest.raises(OSError):
                call(path)
    with pytest.raises(OSError):
        folder.stat(b"folder/secret")
    folder.release()
    assert os.listdir(tmp_path / "outside") == ["secret"]


def test_the_fake_forgets_only_what_was_not_synced():
    outcomes = set()
    for seed in range(40):
        folder = FakeFolder()
        folder.save(b"synced", b"safe")
        folder.sync([b"synced"])
        folder.save(b"loose", b"text")
        folder.crash(random.Random(seed))
        assert folder.files()[b"synced"] == b"safe"
        outcomes.add(folder.files().get(b"loose"))
    assert outcomes == {None, b"", b"text"}


def test_a_move_leaves_an_original_that_a_program_may_still_write_to(tmp_path):
    for folder in "old", "new":
        (tmp_path / folder).mkdir()
    (tmp_path / "old/closed.md").write_text("one\n")
    with open(tmp_path / "old/open.md", "a"):
        copy = TreeCopy(tmp_path / "old", tmp_path / "new")
        copy.update()
        assert list(map(str, copy.remove_originals())) == ["open.md"]
