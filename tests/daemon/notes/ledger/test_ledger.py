import pytest

from ramet.daemon.notes.disk.folder import Stat
from ramet.daemon.notes.ledger import ledger as module
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.storage.crypto.keys import Identity
from ramet.storage.errors import NewerFormatError
from ramet.storage.files.private import PrivateFiles
from tests.daemon.notes.desks import rest
from tests.sim.disk import FakeDisk


def record(path, version=b"f1"):
    return Record(path, version, Stat(0o100644, 1, 2, 3, 4), 0, b"hash", earlier=(b"f0",))


def opened(disk, boot=b"first"):
    ledger = Ledger(PrivateFiles(disk, Identity(bytes(32))).journal("ledger"), boot)
    ledger.open()
    return ledger


def checkpoint(ledger):
    ledger.begin_checkpoint()
    ledger.end_checkpoint()


def test_after_a_reboot_only_what_a_checkpoint_covered_counts():
    ledger = opened(disk := FakeDisk())
    ledger.put(record(b"settled"))
    ledger.begin_checkpoint()
    ledger.put(record(b"late"))
    ledger.end_checkpoint()
    assert list(opened(disk).records()) == [record(b"settled"), record(b"late")]
    rebooted = opened(disk, b"second")
    assert (list(rebooted.records()), rebooted.forgotten) == ([record(b"settled")], [b"late"])
    checkpoint(rebooted)
    assert list(opened(disk, b"second").records()) == [record(b"settled")]


def test_a_failed_commit_takes_its_records_back():
    ledger = opened(disk := FakeDisk())
    ledger.put(record(b"kept"))
    with pytest.raises(OSError), ledger.transaction():
        ledger.move(b"kept", b"moved")
        ledger.put(record(b"new"))
        raise OSError
    ledger.save()
    assert (
        list(ledger.records())
        == list(opened(disk).records())
        == list(ledger.with_hash(b"hash"))
        == [record(b"kept")]
    )


def test_a_folders_moves_are_kept_across_a_kill_and_void_after_a_power_cut():
    ledger = opened(disk := FakeDisk())
    for path in b"a", b"a/in":
        ledger.put(record(path)._replace(stat=Stat(0o040755, 1, 2, 3, 4)))
    ledger.put(record(b"a/in/note"))
    checkpoint(ledger)
    ledger.move(b"a", b"b")
    ledger.move(b"b/in", b"c")
    ledger.save(sync=True)
    for each in ledger, opened(disk):
        assert sorted(each.paths()) == [b"b", b"c", b"c/note"]
        assert sorted(found.path for found in each.with_hash(b"hash")) == [b"b", b"c", b"c/note"]
        assert b"c/note" in each.begin_checkpoint()
    rebooted = opened(disk, b"second")
    assert list(rebooted.paths_under(b"a")) == [b"a", b"a/in", b"a/in/note"] and rebooted.file_count == 1
    assert {b"a/in/note", b"b/in/note", b"c/note"} <= set(rebooted.forgotten)


def test_the_journal_does_not_grow_with_the_number_of_saves():
    ledger = opened(disk := FakeDisk())
    for number in range(20_000):
        ledger.put(record(b"note", b"f%d" % number))
        if number % 100 == 99:
            checkpoint(ledger)
    assert disk.size("ledger") < 100_000
    assert list(opened(disk).records()) == [record(b"note", b"f19999")]


def test_a_newer_format_is_refused_and_left_alone(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(module, "FORMAT", module.FORMAT + 1)
        opened(disk := FakeDisk())
    before = disk.contents()
    with pytest.raises(NewerFormatError):
        opened(disk)
    assert disk.contents() == before


def test_files_are_recognised_after_a_ledger_in_an_older_format(pair):
    a, b = pair({"kept.md": "one\n", "dir/edited.md": "one\n"})
    b.stop()
    b.space.private.journal("ledger").rewrite([[0, module.FORMAT - 1], ["whatever that format held"]])
    a.append("dir/edited.md", "two\n")
    assert rest(a, b.start()) == {"kept.md": "one\n", "dir/edited.md": "one\ntwo\n"}
