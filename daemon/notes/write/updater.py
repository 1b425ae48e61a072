"""Brings the content, mode and time of a file that stays in its place up to date."""

from contextlib import closing

from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import Entry
from ramet.daemon.notes.content.reader import Reading, content_hash
from ramet.daemon.notes.disk.folder import Folder, read_file
from ramet.daemon.notes.disk.modes import with_run_bit
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import Record
from ramet.daemon.notes.privacy.to_disk import PrivacyWriter
from ramet.daemon.notes.record.basis.basis import Sure
from ramet.daemon.notes.record.saves.saves import Saves
from ramet.daemon.notes.scan.scanner import Scanner
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.daemon.notes.write.guard import NotYetError, WriteGuard
from ramet.daemon.notes.write.installer import Installer


class Updater:
    def __init__(
        self,
        folder: Folder,
        ledger: Ledger,
        log: LogView,
        write_queue: WriteQueue,
        privacy_writer: PrivacyWriter,
        scanner: Scanner,
        saves: Saves,
        installer: Installer,
        guard: WriteGuard,
    ) -> None:
        self._folder = folder
        self._ledger = ledger
        self._log = log
        self._write_queue = write_queue
        self._privacy_writer = privacy_writer
        self._scanner = scanner
        self._saves = saves
        self._installer = installer
        self._guard = guard

    def update(self, record: Record, entry: Entry) -> None:
        self._guard.require_unchanged(record)
        # A file is made more private at once, but less private only once it has the content meant for that.
        followed = self.follow_privacy(record, entry, may_open=record.hash == entry.hash)
        if followed != record:
            self._ledger.put(record := followed)
        if record.hash != entry.hash:
            self._guard.require_known(record)
            self._guard.require_closed(record)
            if self._guard.cautious or not self._resupply(record):
                self._installer.stage(entry, record)
            return
        if self._guard.cautious and record.unsure:
            raise NotYetError
        agreed = record._replace(version=entry.version, unsure=False, tail=b"")
        if not entry.is_folder and (record.mtime_ns, record.executable) != (entry.mtime_ns, entry.executable):
            with closing(self._folder.open(record.path)) as file:
                if record.executable != entry.executable:
                    file.set_mode(with_run_bit(record.stat.mode, entry.executable))
                if record.mtime_ns != entry.mtime_ns:
                    file.set_mtime(entry.mtime_ns)
                # A write in that instant would hide behind our own change, so the file is read once more.
                found = file.stat()._replace(ctime_ns=0, size=record.stat.size)
            agreed = agreed._replace(stat=found, mtime_ns=entry.mtime_ns, executable=entry.executable)
            self._scanner.hint(record.path)
        self._ledger.put(agreed)

    def follow_privacy(self, record: Record, entry: Entry, may_open: bool) -> Record:
        followed = self._privacy_writer.follow(record, entry, may_open)
        if followed is None:
            self._scanner.hint(record.path)
            raise NotYetError
        return followed

    def _resupply(self, record: Record) -> bool:
        """Record the file again if the log could not give it back. Returns whether it did."""
        if self._log.receives_only or not self._saves.is_last_copy(record):
            return False
        _, data = read_file(self._folder, record.path, record.stat.size)
        if data is None or content_hash(data) != record.hash:
            return False
        content = Content(Form.PAGE, record.hash, len(data), record.mtime_ns, record.executable, data)
        with self._log.recording() as draft:
            reading = Reading(record.stat, content, record.manifest)
            saved, _ = self._saves.record(draft, record.path, record, reading, Sure(record.version))
            self._write_queue.note_and_add(saved)
        return True
