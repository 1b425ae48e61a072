"""Each test breaks the product in one way, and shows that the simulator's checks tell."""

import pytest

from ramet.crdt.format.page import Page, checkpoint
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.ledger.marker import FolderMatch, Marker
from ramet.daemon.notes.record.basis.basis import OneOfSeveral, Sure
from ramet.daemon.notes.record.basis.finder import BasisFinder
from ramet.daemon.notes.record.saves.displaced import Displaced
from ramet.daemon.notes.tracking.reads import Reads, Seen
from ramet.storage.log.segments import Segments
from tests.sim.disk import FakeDisk
from tests.sim.scenario import LONG_NOTES, simulate

SEEDS = range(2000)


def first_failure(monkeypatch, faults):
    """What the first run to fail says. Without the planted fault, that run must pass."""
    with pytest.raises(AssertionError) as failure:
        for seed in SEEDS:
            simulate(seed, faults)
    monkeypatch.undo()
    simulate(seed, faults)
    return str(failure.value)


def test_it_catches_an_unconditional_undo_of_create(monkeypatch):
    """Duplicate Creates are lines that two devices both added. Undoing the second must leave the line."""
    undo_op = Page.undo_op

    def always_removing(self, op, before):
        lines = self.lines
        versions = lines.writers[-1].versions if lines.undo_log.mark() > before else ()
        created = [lines.line_of(version) for version in versions if version not in lines.parents]
        undo_op(self, op, before)
        for line in created:
            if line < len(lines.rows):
                lines.set_heads(line, ())

    monkeypatch.setattr(Page, "undo_op", always_removing)
    assert "differ" in first_failure(monkeypatch, ["partition"])


def test_it_catches_a_missing_fsync(monkeypatch):
    append = Segments.append

    def unsynced(self, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(FakeDisk, "sync", lambda disk, name: None)
            return append(self, *arguments)

    monkeypatch.setattr(Segments, "append", unsynced)
    assert "lost acknowledged frames" in first_failure(monkeypatch, ["crash"])


def test_it_catches_an_old_buffer_that_is_taken_for_an_edit(monkeypatch):
    monkeypatch.setattr(BasisFinder, "_after_arrival", lambda self, record, *_: Sure(record.version))
    assert "lost [" in first_failure(monkeypatch, ["buffer"])


def test_it_catches_an_indexer_that_is_taken_for_a_reader(monkeypatch):
    monkeypatch.setattr(OneOfSeveral, "drops_writing", False)
    assert "lost [" in first_failure(monkeypatch, ["buffer", "index"])


def test_it_catches_a_deletion_that_is_taken_for_an_old_buffer(monkeypatch):
    monkeypatch.setattr(Reads, "before_save", lambda *_: Seen.NO)
    assert first_failure(monkeypatch, ["buffer"]).startswith(("came back", "doubled"))


def test_it_catches_the_removal_of_a_file_that_is_still_open(monkeypatch):
    check = Displaced._check

    def hasty(self, item, now):
        check(self, item, now)
        if item.aside in self._items and item.checked:
            self._to_remove.append(item.aside)
            self._forget(item)

    monkeypatch.setattr(Displaced, "_check", hasty)
    assert "lost [" in first_failure(monkeypatch, ["keep_open"])


def test_it_catches_a_backup_that_is_taken_for_edits(monkeypatch):
    verify = Marker.verify
    monkeypatch.setattr(Marker, "verify", lambda self: verify(self) and FolderMatch.SAME)
    assert "lost [" in first_failure(monkeypatch, ["restore"])


def test_it_catches_two_spellings_that_are_taken_for_one_file(monkeypatch):
    monkeypatch.setattr(ExactFolder, "_is_listed", lambda self, path: True)
    assert first_failure(monkeypatch, ["odd_mounts"])


def test_it_catches_a_checkpoint_with_the_right_text_under_wrong_names(monkeypatch):
    packed_names = checkpoint._packed_names
    monkeypatch.setattr(
        checkpoint, "_packed_names", lambda lines, of, pinned: packed_names(lines, of[::-1], pinned)
    )
    assert "wrong checkpoint" in first_failure(monkeypatch, [LONG_NOTES])
