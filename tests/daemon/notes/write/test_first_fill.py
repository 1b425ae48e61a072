"""A first sync writes files in runs, and does no work that it would soon undo."""

import errno

import pytest

from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.versions import recent_texts
from ramet.daemon.notes.disk.real_folder import RealFile
from ramet.daemon.notes.write import installer, writer
from ramet.daemon.platform.watching import Watcher
from ramet.storage.blobs.store import BlobStore
from tests import rig

NOTES = {f"{number:02}.md": f"note {number}\n" for number in range(80)}


def join(a, b):
    for path, text in NOTES.items():
        a.write(path, text)
    a.found("notes", a.settings).run(3)
    b.join(a, b.settings)
    rig.link(a, b)
    rig.settle(a, b)


def test_no_watch_of_a_join_is_ended_for_another(desk, monkeypatch):
    watched, watch = [], Watcher.watch_first_read
    monkeypatch.setattr(Watcher, "watch_first_read", lambda *call: watched.append(call[2]) or watch(*call))
    monkeypatch.setattr(installer, "WATCHED_FILES", 10)
    monkeypatch.setattr(writer, "_MOST_STAGED", 8)
    join(a := desk("a"), b := desk("b"))
    assert b.files() == a.files()
    assert watched == [hash((each.stat.inode, each.hash)) for each in map(b.engine.ledger.get, first(10))]


@pytest.mark.parametrize(("room", "read_again"), [(1 << 20, 0), (0, len(NOTES))])
def test_a_text_that_has_just_arrived_is_not_read_from_the_log(desk, monkeypatch, room, read_again):
    readers, read = [], NotesState.read
    monkeypatch.setattr(NotesState, "read", lambda *call: readers.append(call[0]) or read(*call))
    monkeypatch.setattr(recent_texts, "_MOST_BYTES", room)
    join(a := desk("a"), b := desk("b"))
    assert b.files() == a.files()
    assert readers.count(b.space.replica.state) == read_again


def first(count):
    return [path.encode() for path in NOTES][:count]


def test_a_file_that_fails_holds_up_no_other_of_its_run(desk, monkeypatch):
    write = RealFile.write

    def failing(file, offset, data):
        if data == b"note 7\n":
            raise OSError(errno.EIO, "Input/output error")
        write(file, offset, data)

    with monkeypatch.context() as patch:
        patch.setattr(RealFile, "write", failing)
        join(a := desk("a"), b := desk("b"))
    assert a.files().keys() - b.files().keys() == {"07.md"}
    assert b.engine.problems.unwritable == {b"07.md": "it cannot be written (Input/output error)"}
    assert not list(b.folder.glob(".ramet/new *"))
    b.run(70)
    assert b.files() == a.files()


def test_small_attachments_of_a_first_scan_share_a_sync(desk, monkeypatch):
    syncs, sync = [], BlobStore.sync
    monkeypatch.setattr(BlobStore, "sync", lambda store: syncs.append(store) or sync(store))
    monkeypatch.setattr("ramet.daemon.notes.record.saves.files._COMMIT_SIZE", 1)
    a = desk("a")
    for number in range(10):
        a.write(f"{number}.md", "a note\n")
        a.write(f"{number}.png", bytes([number]) * 20_000)
    a.found("notes", a.settings).run(3)
    assert (a.space.replica.state.file_count, len(syncs)) == (20, 1)
