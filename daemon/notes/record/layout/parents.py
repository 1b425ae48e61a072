"""The version of the folder that something is being put into."""

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.format.notes.entry import ROOT_VERSION, Version
from ramet.daemon.notes.disk.folder import name_of, parent_of
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.ledger.records import LEFTOVER, Record
from ramet.daemon.notes.tracking.write_queue import WriteQueue


class Parents:
    def __init__(self, ledger: Ledger, write_queue: WriteQueue) -> None:
        self._ledger = ledger
        self._write_queue = write_queue

    def parent_version(self, draft: Draft, path: bytes) -> Version:
        """A leftover folder is made anew, since something is being put into it."""
        record = self._ledger.get(parent_of(path))
        return self.folder_version(draft, record) if record else ROOT_VERSION

    def folder_version(self, draft: Draft, record: Record) -> Version:
        """Makes the folder if the log lacks it, as after damage. Files in it would else show nowhere."""
        if record.version == LEFTOVER or not draft.knows_folder(record.version):
            parent = self.parent_version(draft, record.path)
            version = draft.create_folder(parent, name_of(record.path), record.closed)
            self._write_queue.note_and_add(record := record._replace(version=version))
        return record.version
