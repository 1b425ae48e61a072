"""Gets the bytes that travel beside the ops: from the store, from an equal file here, or from a peer."""

import contextlib
import errno
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ramet.crdt.format.notes.entry import Entry
from ramet.crdt.format.notes.names import join
from ramet.daemon.engine.sync.downloads import GATHERING, Downloads
from ramet.daemon.notes.content.reader import STORE_LIMIT, ChangingError
from ramet.daemon.notes.content.transfer import FolderSink, FolderSource
from ramet.daemon.notes.disk.folder import OWN_FOLDER, File, Folder, Stat
from ramet.daemon.notes.disk.jobs import Failure, Jobs, reason
from ramet.daemon.notes.ledger.ledger import Ledger
from ramet.daemon.notes.tracking.log_view import LogView
from ramet.daemon.notes.tracking.problems import PathProblems
from ramet.daemon.notes.tracking.write_queue import WriteQueue
from ramet.storage.blobs.content import BlobRef, BlobSink, BlobSource, check_chunk
from ramet.storage.blobs.store import BlobStore
from ramet.storage.errors import DamagedError

_PREFIX = b"part "
_COPIES = 4
_ROOM_FOR_NOTES = 4 << 20
_STORE_RECEIVED_LIMIT = 256 << 10
"""Larger downloads are written once, into the folder. They are stored only once they are displaced."""


class Part(NamedTuple):
    """A whole, checked file in `.ramet/`."""

    path: bytes
    manifest: bytes


class _Want(NamedTuple):
    ref: BlobRef
    for_store: bool
    paths: dict[bytes, None]


def _part_path(content_hash: bytes) -> bytes:
    return join(OWN_FOLDER, _PREFIX + content_hash.hex().encode())


class Attachments:
    def __init__(
        self,
        blobs: BlobStore,
        downloads: Downloads,
        now: Callable[[], float],
        folder: Folder,
        jobs: Jobs,
        ledger: Ledger,
        log: LogView,
        write_queue: WriteQueue,
        problems: PathProblems,
        on_failure: Callable[[], None],
    ) -> None:
        self._blobs = blobs
        self._downloads = downloads
        self._now = now
        self._folder = folder
        self._jobs = jobs
        self._ledger = ledger
        self._log = log
        self._write_queue = write_queue
        self._problems = problems
        self._on_failure = on_failure
        self._wants: dict[bytes, _Want] = {}
        self._wanted_at: dict[bytes, bytes] = {}
        # By hash. Small ones are asked for first.
        self._to_download: tuple[dict[bytes, BlobRef], dict[bytes, BlobRef]] = ({}, {})
        self._to_copy: dict[bytes, None] = {}
        self._copying: set[bytes] = set()
        self._finished: dict[bytes, bytes] = {}
        self._arrived: dict[bytes, bytes] = {}
        self._gathered: list[bytes] = []
        self._gathered_at = math.inf
        self._lent: set[bytes] = set()
        self._bad_sources: set[Stat] = set()
        self._has_news = False
        self.received = 0
        self.outstanding = 0
        """Bytes, for progress."""

    @property
    def has_work(self) -> bool:
        return bool(self._to_copy) and len(self._copying) < _COPIES

    @property
    def busy(self) -> bool:
        return bool(self._copying or self._to_copy or self._gathered)

    @property
    def wants_small_files(self) -> bool:
        return bool(self._to_download[0])

    def deadline(self) -> float:
        return self._gathered_at + GATHERING * self._downloads.flowing

    def hand_over(self) -> None:
        """Tell the writer of what has arrived, if it is time."""
        if self._now() >= self.deadline():
            for content_hash in self._gathered:
                self.have_another_look(content_hash)
            self._gathered, self._gathered_at = [], math.inf

    def missing_paths(self) -> list[bytes]:
        return list(self._wanted_at)

    def give_up(self) -> int:
        """Delete the files whose content is missing, on every device. Returns how many."""
        entries = list(filter(None, map(self._log.state.entry, self.missing_paths())))
        with self._log.recording() as draft:
            for entry in entries:
                draft.delete(entry.version)
        return len(entries)

    # For the writer.

    def obtain(self, entry: Entry) -> bytes | Part | None:
        """None if it is not here yet; the path is queued again later. A part is lent until `give_back`."""
        ref, blobs = BlobRef(entry.hash, entry.size), self._blobs
        if not entry.size:
            return b""
        if entry.size < STORE_LIMIT:
            with contextlib.suppress(FileNotFoundError, DamagedError):
                return blobs.read(ref)
        if ref.id in self._arrived:
            self._lent.add(ref.id)
            return Part(_part_path(ref.id), self._arrived.pop(ref.id))
        if ref.id not in self._wants:
            self._wants[ref.id] = _Want(ref, entry.is_blob and entry.size < _STORE_RECEIVED_LIMIT, {})
            self.outstanding += ref.size
        self._wants[ref.id].paths[entry.path] = None
        self._wanted_at[entry.path] = ref.id
        if ref.id in self._lent or ref.id in self._copying:
            return None
        equal_files = self._ledger.with_hash(ref.id)
        is_here = any(each.stat not in self._bad_sources for each in equal_files) or blobs.has(ref)
        if is_here and not self._downloads.under_way(ref):
            self._to_copy[ref.id] = None
        else:
            self._to_download[ref.size >= STORE_LIMIT][ref.id] = ref
            self._has_news = True
        return None

    def give_back(self, content_hash: bytes, unused: Part | None) -> None:
        self._lent.discard(content_hash)
        if unused:
            self._arrived[content_hash] = unused.manifest
        self.have_another_look(content_hash)

    def forget(self, path: bytes) -> None:
        content_hash = self._wanted_at.pop(path, None)
        if content_hash is not None:
            want = self._wants[content_hash]
            del want.paths[path]
            if not want.paths:
                del self._wants[content_hash]
                self._to_download[want.ref.size >= STORE_LIMIT].pop(content_hash, None)
                self._to_copy.pop(content_hash, None)
                self.outstanding -= want.ref.size

    def have_another_look(self, content_hash: bytes) -> None:
        if want := self._wants.get(content_hash):
            self._write_queue.add_all(want.paths)

    def start_copies(self) -> None:
        while self.has_work:
            ref = self._wants[self._to_copy.popitem()[0]].ref
            if source := self.source(ref):
                self._copying.add(ref.id)
                self._jobs.start(partial(self._copy, ref, source), partial(self._copied, ref))
            else:
                self._distrust_equal_files(ref)

    def tidy(self) -> None:
        """Remove the downloads that nothing wants any more."""
        folder = self._folder
        needed = {_part_path(each) for each in (*self._wants, *self._lent, *self._copying)}
        self._arrived = {key: value for key, value in self._arrived.items() if key in self._wants}
        self._bad_sources.clear()
        for name in folder.names(OWN_FOLDER):
            if name.startswith(_PREFIX) and join(OWN_FOLDER, name) not in needed:
                folder.remove(join(OWN_FOLDER, name))

    # For the network.

    def take_news(self) -> bool:
        """Whether more is wanted than at the last call."""
        news, self._has_news = self._has_news, False
        return news

    def wanted(self) -> Iterator[BlobRef]:
        for refs in self._to_download:
            yield from refs.values()

    def source(self, ref: BlobRef) -> BlobSource | None:
        if stored := self._blobs.source(ref):
            return stored
        folder = self._folder.for_another_thread()
        try:
            for record in self._ledger.with_hash(ref.id):
                with contextlib.suppress(OSError):
                    if record.stat.size == ref.size and folder.stat(record.path) == record.stat:
                        return FolderSource(folder.open(record.path), record.stat, ref, record.manifest)
        finally:
            folder.release()
        return None

    def sink(self, ref: BlobRef) -> BlobSink | None:
        want = self._wants.get(ref.id)
        if want is None or want.for_store:
            return self._blobs.sink(ref)
        if ref.id not in self._to_download[ref.size >= STORE_LIMIT]:
            return None
        folder = self._folder.for_another_thread()
        try:
            return self._sink_in(folder, ref, want.paths if ref.chunk_count > 1 else ())
        except OSError as error:
            self._fail(ref, error)
            return None
        finally:
            folder.release()

    def arrived(self, ref: BlobRef) -> None:
        self._to_download[ref.size >= STORE_LIMIT].pop(ref.id, None)
        self.received += ref.size
        if ref.id in self._finished:
            self._arrived[ref.id] = self._finished.pop(ref.id)
        self._gathered.append(ref.id)
        self._gathered_at = min(self._gathered_at, self._now())

    def _sink_in(self, folder: Folder, ref: BlobRef, replaces: Iterable[bytes] = ()) -> FolderSink:
        part = folder.stat(_part_path(ref.id))
        if (
            ref.size >= STORE_LIMIT
            and folder.free_space() + (part.size if part else 0) < ref.size + _ROOM_FOR_NOTES
        ):
            raise OSError(errno.ENOSPC, "it would fill the disk")
        file = folder.open_to_write(_part_path(ref.id))
        return FolderSink(file, partial(self._finished.__setitem__, ref.id), self._open_any(folder, replaces))

    def _open_any(self, folder: Folder, paths: Iterable[bytes]) -> File | None:
        for path in filter(self._ledger.get, paths):
            with contextlib.suppress(OSError):
                return folder.open(path)
        return None

    def _copy(self, ref: BlobRef, source: BlobSource, folder: Folder) -> None:
        with closing(source), closing(self._sink_in(folder, ref)) as sink:
            manifest = source.manifest()
            for index in range(sink.resume(manifest), ref.chunk_count):
                if self._jobs.stopping:
                    raise ChangingError
                check_chunk(ref, manifest, index, chunk := source.chunk(index))
                sink.write(chunk)
            sink.finish()

    def _copied(self, ref: BlobRef, failure: Failure | None) -> None:
        self._copying.remove(ref.id)
        if failure is None:
            self.arrived(ref)
        elif isinstance(failure, ChangingError | DamagedError):
            self._distrust_equal_files(ref)
        else:
            self._fail(ref, failure)

    def _distrust_equal_files(self, ref: BlobRef) -> None:
        self._bad_sources.update(each.stat for each in self._ledger.with_hash(ref.id))
        self.have_another_look(ref.id)

    def _fail(self, ref: BlobRef, failure: Failure) -> None:
        for path in list(self._wants[ref.id].paths) if ref.id in self._wants else ():
            self._problems.unwritable[path] = f"it cannot be written ({reason(failure)})"
            self.forget(path)
        self._on_failure()
