"""The items that 0.2.0 adds to the ledger's journal, spelled out."""

from ramet.daemon.notes.disk.folder import Stat
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record, pack
from ramet.storage.crypto.keys import Identity
from ramet.storage.files.private import PrivateFiles
from tests.sim.disk import FakeDisk

FOLDER = Record(b"old", b"d1", Stat(0o040755, 1, 2, 3, 4), 0)
NOTE = Record(b"old/a.md", b"f1", Stat(0o100644, 5, 6, 7, 8), 0, b"hash")


def test_a_folders_records_in_one_item_and_a_move_outlast_a_reboot():
    journal = PrivateFiles(FakeDisk(), Identity(bytes(32))).journal("ledger")
    head, checkpoint = [[0, 2], [1, b"boot"]], [[5], [6]]
    listings = [[9, b"old/", {b"a.md": pack(NOTE)}], [9, b"", {b"old": pack(FOLDER)}]]
    journal.rewrite([*head, *listings, [8, b"old", b"new"], *checkpoint])
    ledger = Ledger(journal, b"next boot")
    assert sorted(ledger.records()) == [FOLDER._replace(path=b"new"), NOTE._replace(path=b"new/a.md")]
    assert not ledger.forgotten
