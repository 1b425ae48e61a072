"""Takes a phone's upload through the gate to the log, with the basis that the phone had."""

from functools import partial
from pathlib import Path

from ramet.crdt.author.notes import recognise
from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.author.notes.forms import form_of, needs_bytes
from ramet.crdt.format.notes.content import Content, Form
from ramet.crdt.format.notes.entry import ROOT_VERSION, Entry, Version, is_recovered, key_of
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.notes.tree.view import WAS_MOVED
from ramet.daemon.notes.content.reader import Reading, content_hash
from ramet.daemon.notes.disk.folder import Stat, name_of, parent_of
from ramet.daemon.notes.ledger.records import NO_FILE, Record
from ramet.daemon.notes.record.basis.basis import Basis, OneOfSeveral, Sure, Unknown
from ramet.daemon.notes.record.saves.saves import Saves
from ramet.daemon.notes.scan.likeness import resemble
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.phones.notes.copies import Copy
from ramet.storage.blobs.content import CHUNK_SIZE
from ramet.storage.blobs.store import BlobStore

_NO_STAT = Stat(0, 0, 0, 0, 0)


def content_of_bytes(blobs: BlobStore, name: bytes, data: bytes, mtime_ns: int) -> Content:
    """Blocks until a blob is durable."""
    if (form := form_of(name, data)) == Form.BLOB:
        blobs.put_bytes(data)
        blobs.sync()
    return Content(form, content_hash(data), len(data), mtime_ns, False, None if form == Form.BLOB else data)


def content_of_file(blobs: BlobStore, name: bytes, file: Path, mtime_ns: int) -> Content:
    """Blocks until a blob is durable."""
    if needs_bytes(name, file.stat().st_size):
        return content_of_bytes(blobs, name, file.read_bytes(), mtime_ns)
    with file.open("rb") as opened:
        ref = blobs.put(iter(partial(opened.read, CHUNK_SIZE), b""))
    blobs.sync()
    return Content(Form.BLOB, ref.id, ref.size, mtime_ns, False, None)


class Uploads:
    """Chooses an upload's basis. To the gate it stands in for the disk, where a phone's files are not."""

    def __init__(self, log: LogView) -> None:
        self._log = log
        self._saves = Saves(self, log, self)

    def generation(self, path: bytes) -> int:
        return 0

    def parent_version(self, draft: Draft, path: bytes) -> Version:
        """Makes the folder again if another device has just removed it."""
        if not (folder := parent_of(path)):
            return ROOT_VERSION
        if (entry := self._log.state.entry(folder)) and entry.is_folder:
            return entry.version
        return draft.create_folder(self.parent_version(draft, folder), name_of(folder))

    def record(self, draft: Draft, path: bytes, copy: Copy | None, content: Content) -> Record:
        """The record is `unsure` if its version may hold more than the upload."""
        state, entry = self._log.state, self._log.state.entry(path)
        reading = Reading(_NO_STAT, content._replace(executable=bool(entry and entry.executable)))
        if copy and _builds_on(state, entry, copy, content):
            former = Record(path, copy.version, _NO_STAT, 0, copy.hash)
            if copy.hash == content.hash:
                return former
            return self._saves.record(draft, path, former, reading, _basis(state, copy, content))[0]
        is_new = entry is None or _was_begun_apart(state, entry, content)
        return self._saves.record(draft, path, None, reading, Sure(NO_FILE) if is_new else Unknown())[0]


def _builds_on(state: NotesState, entry: Entry | None, copy: Copy, content: Content) -> bool:
    """A name is used again, as `Untitled.md` is, so a file that has left it needs more than the name."""
    if not copy.version or not state.knows(copy.version):
        return False
    if entry and key_of(entry.version) == key_of(copy.version):
        return True
    if copy.hash == content.hash:
        return False
    return not copy.missed or resemble(state.read(copy.version), content.data)


def _basis(state: NotesState, copy: Copy, content: Content) -> Basis:
    """An edit with no trace of the last fetch may mean that the fetch was lost, so `review` lists it."""
    if copy.earlier and content.form == Form.PAGE and state.knows(copy.earlier):
        texts = state.read(copy.earlier), state.read(copy.version), content.data
        before, fetched, put = (set((text or b"").split()) for text in texts)
        arrived = fetched - before
        if arrived and arrived.isdisjoint(put) and put - before:
            return OneOfSeveral(copy.version, drops_writing=True)
    return Sure(copy.version)


def _was_begun_apart(state: NotesState, entry: Entry, content: Content) -> bool:
    """Whether a page that the phone never fetched is one of its own, as a daily note is, and no old copy.

    It is then created a second time. The two merge, and the phone's next edit has an exact basis.
    """
    if content.form != Form.PAGE or not content.size or recognise.match(state, entry.path, content.hash):
        return False
    if is_recovered(entry.version) or state.projection.files[entry.path].flags & WAS_MOVED:
        return False
    is_unedited = len(state.logs.get(key_of(entry.version)).saves) == 1
    return is_unedited or not resemble(state.read(entry.version), content.data)
