"""Reads files for recording: small ones at once, attachments in a job that also stores them."""

import errno
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from ramet.crdt.author.notes.forms import (
    MAX_LARGE_TEXT_SIZE,
    form_of,
    is_page_name,
    is_text,
    is_view_state,
    needs_bytes,
)
from ramet.crdt.format.notes.content import Content, Form, Handling
from ramet.crdt.format.notes.ops import HASH_SIZE
from ramet.daemon.notes.content.never_merged import NeverMerged
from ramet.daemon.notes.disk import databases
from ramet.daemon.notes.disk.exact_folder import ExactFolder
from ramet.daemon.notes.disk.folder import File, Folder, Stat, name_of, read_open_file
from ramet.daemon.notes.disk.jobs import Failure, Jobs
from ramet.daemon.notes.disk.modes import shut_by
from ramet.daemon.notes.ledger.records import Record
from ramet.storage.blobs.content import CHUNK_SIZE, MAX_BLOB_SIZE, BlobRef, digest, manifest_of
from ramet.storage.blobs.store import BlobStore

STORE_LIMIT = 1 << 20
"""Smaller attachments are also kept in the blob store. Others are served from the folder."""
_BATCH_SIZE = 32 << 20
_BATCH_FILES = 256
_WORTH_A_SYNC = 16
_SAMPLE_SIZE = 4096
_LANES = 2  # So that one huge file does not hold up the rest.


class ChangingError(OSError):
    def __init__(self) -> None:
        super().__init__(errno.EAGAIN, "the file changed while it was read")


class Reading(NamedTuple):
    stat: Stat
    content: Content
    manifest: bytes = b""
    generation: int | None = None
    """Of the file that was read, if that was asked for and is the one at the recorded path."""


class _Request(NamedTuple):
    path: bytes
    target: bytes
    size: int
    store: bool
    store_text: bool
    wake: Callable[[bytes], None]


def content_hash(data: bytes) -> bytes:
    return digest(digest(data) if 0 < len(data) <= CHUNK_SIZE else manifest_of(data))


def begins_with(folder: Folder, path: bytes, reading: Reading, former: Record) -> bool:
    """Whether the file only grew at its end. Of a huge one, the last part of a chunk is not compared."""
    if (size := former.stat.size) >= reading.stat.size:
        return False
    if size > MAX_LARGE_TEXT_SIZE:
        return reading.manifest.startswith(former.manifest[:-HASH_SIZE])
    with closing(folder.open(path)) as file:
        return content_hash(file.read(0, size)) == former.hash


def store_version(blobs: BlobStore, read: Callable[[int, int], bytes], size: int, path: bytes) -> BlobRef:
    if size > CHUNK_SIZE:
        return blobs.put_version(read, size, path)
    return blobs.put([read(0, size)] if size else [])


def steady_chunks(file: File, found: Stat, stopping: Callable[[], bool]) -> Iterator[bytes]:
    for offset in range(0, found.size, CHUNK_SIZE):
        yield _steady_read(file, found, stopping, offset, min(CHUNK_SIZE, found.size - offset))


def _steady_read(file: File, found: Stat, stopping: Callable[[], bool], offset: int, length: int) -> bytes:
    data = file.read(offset, length)
    if file.stat() != found or stopping():
        raise ChangingError
    return data


class Reader:
    def __init__(self, blobs: BlobStore, folder: ExactFolder, jobs: Jobs) -> None:
        self._blobs = blobs
        self._folder = folder
        self._jobs = jobs
        self._queue: deque[_Request] = deque()
        self._results: dict[bytes, Reading | Failure] = {}
        self._outdated: set[bytes] = set()
        self._running = 0
        self.pending: set[bytes] = set()
        self.never_merged = NeverMerged(folder)

    def read(
        self,
        path: bytes,
        target: bytes,
        found: Stat,
        wake: Callable[[bytes], None],
        keep: bool,
        is_edit: bool = False,
        keep_text: bool = False,
    ) -> Reading | None:
        """None if a job must read it: ask again after `wake`. `keep` stores a blob of any size.

        `keep_text` stores large text, as the base of a later merge.
        `target` is the path that the bytes are recorded under.
        """
        if path in self.pending:
            return None
        result = self._results.pop(path, None)
        if path in self._outdated:
            self._outdated.remove(path)
            result = None
        if isinstance(result, Exception):
            raise result
        name, handling = name_of(target), self._handling_of(target)
        if result and result.stat == found:
            return result._replace(content=result.content._replace(handling=handling))
        if needs_bytes(name, found.size, is_edit):
            with closing(self._folder.open(path)) as file:
                found, data = read_open_file(file, found.size)
                closed = shut_by(found, file.acl())
                generation = file.generation() if path == target else None
            if data is None:
                raise ChangingError
            _require_whole(self._folder, path, found)
            if (form := form_of(name, data, is_edit, handling)) != Form.BLOB:
                content = _content(form, content_hash(data), found, closed, data, handling)
                return Reading(found, content, b"", generation)
        if found.size > MAX_BLOB_SIZE:
            raise OSError(errno.EFBIG, "it is larger than 1 TiB")
        self.pending.add(path)
        keep_text &= found.size <= MAX_LARGE_TEXT_SIZE and handling == Handling.MERGED
        self._queue.append(
            _Request(path, target, found.size, keep or found.size < STORE_LIMIT, keep_text, wake)
        )
        return None

    def note_event(self, path: bytes) -> None:
        """Where times are coarse, only an event shows that a job has read bytes which are gone."""
        if (path in self.pending or path in self._results) and self._folder.abilities.may_hide_a_save:
            self._outdated.add(path)

    def _handling_of(self, path: bytes) -> Handling:
        if self.never_merged.covers(path):
            return Handling.WHOLE
        return Handling.VIEW_STATE if is_view_state(path) else Handling.MERGED

    def start_jobs(self, more_to_come: bool) -> None:
        """While `more_to_come`, a few small files wait for others, so that they share one sync."""
        if more_to_come and len(self._queue) < _WORTH_A_SYNC and all(each.store for each in self._queue):
            return
        while self._queue and self._running < _LANES:
            batch = [self._queue.popleft()]
            size = batch[0].size
            while self._queue and len(batch) < _BATCH_FILES and size + self._queue[0].size <= _BATCH_SIZE:
                batch.append(self._queue.popleft())
                size += batch[-1].size
            self._running += 1
            self._jobs.start(partial(self._hash_all, batch), partial(self._conclude, batch))

    def _hash_all(self, batch: list[_Request], folder: Folder) -> list[Reading | Failure]:
        results: list[Reading | Failure] = []
        for request in batch:
            try:
                results.append(self._hash(folder, request))
            except OSError as error:
                results.append(error)
        if any(request.store or request.store_text for request in batch):
            self._blobs.sync()  # Before any op refers to them.
        return results

    def _hash(self, folder: Folder, request: _Request) -> Reading:
        with closing(folder.open(request.path)) as file:
            found = file.stat()
            closed = shut_by(found, file.acl())
            _require_whole(folder, request.path, found)
            if request.store or (request.store_text and is_text(request.target, file.read(0, _SAMPLE_SIZE))):
                read = partial(_steady_read, file, found, lambda: self._jobs.stopping)
                stored = store_version(self._blobs, read, found.size, request.target)
                return Reading(found, _content(Form.BLOB, stored.id, found, closed))
            manifest = b"".join(map(digest, steady_chunks(file, found, lambda: self._jobs.stopping)))
            return Reading(found, _content(Form.BLOB, digest(manifest), found, closed), manifest)

    def _conclude(self, batch: list[_Request], results: list[Reading | Failure] | Failure) -> None:
        self._running -= 1
        for index, request in enumerate(batch):
            self.pending.remove(request.path)
            self._results[request.path] = results[index] if isinstance(results, list) else results
            request.wake(request.path)


def _require_whole(folder: Folder, path: bytes, found: Stat) -> None:
    """The file must be as `found` after the check too, or its writer may have finished only since."""
    if not is_page_name(path) and (databases.is_half_written(folder, path) or folder.stat(path) != found):
        raise ChangingError


def _content(
    form: Form,
    hashed: bytes,
    found: Stat,
    closed: int,
    data: bytes | None = None,
    handling: Handling = Handling.MERGED,
) -> Content:
    return Content(form, hashed, found.size, found.mtime_ns, found.executable, data, closed, handling)


def with_text(content: Content, text: bytes) -> Content:
    return content._replace(hash=content_hash(text), size=len(text), data=text)
