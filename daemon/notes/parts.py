"""Puts the parts of the notes engine together."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ramet.daemon.engine.space import Space
from ramet.daemon.notes.content.attachments import Attachments
from ramet.daemon.notes.content.old_versions import OldVersions
from ramet.daemon.notes.content.reader import Reader
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import Folder
from ramet.daemon.notes.disk.jobs import Jobs
from ramet.daemon.notes.ignore import Ignore
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.marker import Marker
from ramet.daemon.notes.privacy.from_disk import PrivacyRecorder
from ramet.daemon.notes.privacy.root import RootPrivacy
from ramet.daemon.notes.privacy.to_disk import PrivacyWriter
from ramet.daemon.notes.record.basis.finder import BasisFinder
from ramet.daemon.notes.record.layout.layout import Layout
from ramet.daemon.notes.record.layout.parents import Parents
from ramet.daemon.notes.record.mass_change import MassChange
from ramet.daemon.notes.record.recorder import Recorder
from ramet.daemon.notes.record.saves.copies import Copies
from ramet.daemon.notes.record.saves.displaced import Displaced
from ramet.daemon.notes.record.saves.files import FileRecorder
from ramet.daemon.notes.record.saves.large_merges import LargeMerges
from ramet.daemon.notes.record.saves.rewrites import Rewrites
from ramet.daemon.notes.record.saves.saves import Saves
from ramet.daemon.notes.rules.current import Rules
from ramet.daemon.notes.scan.held_changes import HeldChanges
from ramet.daemon.notes.scan.renames import Renames
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.checkpoints import Checkpoints
from ramet.daemon.notes.tracking.doubts import Doubts
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PathProblems
from ramet.daemon.notes.tracking.reads import Reads
from ramet.daemon.notes.tracking.urgency import Urgency
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.notes.write.folder_check import FolderCheck
from ramet.daemon.notes.write.guard import WriteGuard
from ramet.daemon.notes.write.installer import Installer
from ramet.daemon.notes.write.log_follower import LogFollower
from ramet.daemon.notes.write.placer import Placer
from ramet.daemon.notes.write.purging import Purging
from ramet.daemon.notes.write.remover import Remover
from ramet.daemon.notes.write.updater import Updater
from ramet.daemon.notes.write.writer import Writer

if TYPE_CHECKING:
    from ramet.daemon.notes.record.local_changes import LocalChanges


class Parts:
    """Owns the parts that keep one folder and one log in step, and gives each what it uses.

    No part may know this class or the engine, which decides when each of them works.
    """

    def __init__(self, space: Space, disk: Folder, tidy: Callable[[], bool]) -> None:
        self.space = space
        self.folder = folder = ExactFolder(disk)
        self.now = now = space.clock.monotonic
        self.jobs = jobs = Jobs(folder)
        self.ledger = ledger = Ledger(space.private.journal("ledger"), folder.boot_id())
        self.marker = marker = Marker(space, now, folder, jobs, ledger)

        # What both directions use.
        self.log = log = LogView(space, ledger, folder)
        self.checkpoints = Checkpoints(space, ledger)
        self.ignore = ignore = Ignore()
        self.problems = problems = PathProblems()
        write_queue, urgency = WriteQueue(ledger, lambda arrival: space.on_arrival(arrival)), Urgency()
        self.doubts = doubts = Doubts(now, ledger, log)
        root_privacy = RootPrivacy(space.settings, folder, ledger)
        self.reader = reader = Reader(space.blobs, folder, jobs)
        self.attachments = attachments = Attachments(
            space.blobs, space.downloads, now, folder, jobs, ledger, log, write_queue, problems, space.settled
        )
        self.old_versions = OldVersions(space, now, jobs, ledger, log)
        self.rules = rules = Rules(space.settings, now, folder, ledger, log, ignore, attachments)

        # From the folder to the log.
        self.reads = reads = Reads(folder)
        self.held_changes = held_changes = HeldChanges(now, ledger, log)
        self.scanner = scanner = Scanner(
            now, folder, ledger, ignore, write_queue, problems, doubts, root_privacy, rules,
            held_changes, reads,
        )  # fmt: skip
        renames = Renames(now, folder, ledger, log, held_changes, scanner, reads)
        privacy_recorder = PrivacyRecorder(
            space.settings, now, folder, ledger, log, write_queue, problems, root_privacy
        )
        parents = Parents(ledger, write_queue)
        basis_finder = BasisFinder(Path(space.settings["path"]), folder, log, reads)
        saves = Saves(folder, log, parents)
        self.displaced = displaced = Displaced(
            space.blobs, now, folder, jobs, ledger, log, write_queue, reader, basis_finder, saves,
            self._stored,
        )  # fmt: skip
        layout = Layout(
            now, folder, ledger, log, ignore, write_queue, problems, doubts, privacy_recorder, held_changes,
            scanner, parents,
        )  # fmt: skip
        copies = Copies(now, ledger, log, doubts, held_changes, scanner)
        self.rewrites = rewrites = Rewrites(jobs, log, reader, scanner)
        self.file_recorder = file_recorder = FileRecorder(
            now, ledger, log, write_queue, problems, doubts, folder, privacy_recorder, reader,
            held_changes, scanner, reads, copies, basis_finder, rewrites, saves, displaced,
        )  # fmt: skip
        self.recorder = recorder = Recorder(
            now, ledger, doubts, urgency, privacy_recorder, reader, held_changes, scanner, renames, layout,
            rewrites, file_recorder,
        )  # fmt: skip
        self.large_merges = LargeMerges(space.blobs, jobs, ledger, log, self._stored)
        self.mass_change = MassChange(folder, ledger, held_changes, scanner, recorder)
        self._parts_for_local_changes = (
            now, folder, ledger, log, ignore, write_queue, problems, doubts, root_privacy, reader,
            held_changes, scanner,
        )  # fmt: skip

        # From the log to the folder.
        self.guard = guard = WriteGuard(
            folder, ledger, log, ignore, problems, doubts, held_changes, scanner, parents
        )
        self.installer = installer = Installer(
            now, folder, jobs, ledger, log, write_queue, problems, attachments, displaced, reads, scanner.hint
        )
        privacy_writer = PrivacyWriter(folder)
        placer = Placer(folder, ledger, log, ignore, write_queue, held_changes, scanner, installer, guard)
        remover = Remover(
            folder, ledger, log, ignore, write_queue, problems, held_changes, scanner, displaced, guard
        )
        updater = Updater(folder, ledger, log, write_queue, privacy_writer, scanner, saves, installer, guard)
        self.writer = writer = Writer(
            now, ledger, log, ignore, write_queue, problems, urgency, root_privacy, attachments,
            held_changes, scanner, installer, guard, placer, remover, updater,
        )  # fmt: skip
        self.follower = LogFollower(space, now, ledger, log, write_queue, doubts, attachments, writer)
        self.folder_check = FolderCheck(space, ledger, marker, doubts, self.follower)
        self.purging = Purging(space, now, ledger, log, marker, self.checkpoints, tidy)

    @functools.cached_property
    def local_changes(self) -> "LocalChanges":
        """Only a receive-only device has any, so only that one loads their code."""
        from ramet.daemon.notes.record.local_changes import LocalChanges

        return LocalChanges(*self._parts_for_local_changes)

    def _stored(self, content_hash: bytes) -> None:
        self.attachments.have_another_look(content_hash)
        self.old_versions.check_soon()
        self.space.announce_blobs()
