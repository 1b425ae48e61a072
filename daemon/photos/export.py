"""Writes originals to plain files. It never replaces or removes a file, so it can be run again and again."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.photos.record import Media, Record
from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.source_file import RefusedError, SourceFile
from ramet.daemon.photos.originals import chunks_between
from ramet.storage.blobs import BlobSource
from ramet.storage.disk import sync_file_system
from ramet.storage.errors import DamagedError

if TYPE_CHECKING:
    from ramet.daemon.control.table import Emit
    from ramet.daemon.photos.kind import PhotosKind

_BATCH_FILES = 256
_BATCH_BYTES = 256 << 20
_MAX_STEM_BYTES = 180
_TEMPORARY = ".ramet-export-"


def _stem(name: str, original_name: str) -> str:
    """A name from any device, as one that is safe here."""
    if formats.extension(name) == formats.extension(original_name):
        name = os.path.splitext(name)[0]
    return _safe(name, _MAX_STEM_BYTES).lstrip(". ") or "photo"


def _safe(text: str, limit: int) -> str:
    """Cards and Windows shares refuse these characters too."""
    plain = "".join("_" if c in '/\\:*?"<>|' or c < " " else c for c in text)
    return plain.encode()[:limit].decode(errors="ignore")


def _endings(family: list[Media]) -> list[str]:
    endings: list[str] = []
    for media in family:
        ending = _safe(os.path.splitext(media.name)[1], 12)
        taken = ending.lower() in map(str.lower, endings)
        endings.append(f" ({media.id.hex()[:8]}){ending}" if taken else ending)
    return endings


class Export:
    """An item and its companions share a stem, so that they pair again when they are imported."""

    def __init__(self, kind: PhotosKind, directory: str, by_month: bool) -> None:
        self._kind = kind
        self._directory = directory
        self._by_month = by_month
        # What is known to be in each file, so that a later run need not read it: content, size and mtime.
        self._ledger_name = "photos-export-" + hashlib.sha256(os.fsencode(directory)).hexdigest()[:16]
        self._ledger: dict[str, list[Any]] = {}
        self._pending: dict[str, tuple[str, str, Media]] = {}  # by folded path: the path, and where it waits
        self._written = self._unchanged = self._pending_bytes = 0
        self._missing: list[dict[str, str]] = []

    async def run(self, records: list[Record], emit: Emit) -> dict[str, Any]:
        private = self._kind.space.private
        with contextlib.suppress(DamagedError):
            self._ledger = await trio.to_thread.run_sync(private.read, self._ledger_name) or {}
        before = dict(self._ledger)
        await trio.to_thread.run_sync(self._prepare)
        try:
            for done, record in enumerate(records):
                if done % 16 == 0:
                    await emit({"what": "exporting", "done": done, "total": len(records)})
                await self._export(Media.unpack(record))
                if len(self._pending) >= _BATCH_FILES or self._pending_bytes >= _BATCH_BYTES:
                    await trio.to_thread.run_sync(self._publish)
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(self._publish)
                if self._ledger != before:
                    await trio.to_thread.run_sync(private.write, self._ledger_name, self._ledger)
        return {"written": self._written, "unchanged": self._unchanged, "missing": self._missing}

    def _prepare(self) -> None:
        os.makedirs(self._directory, exist_ok=True)
        for name in os.listdir(self._directory):
            if name.startswith(_TEMPORARY):
                os.unlink(self._at(name))

    def _at(self, path: str) -> str:
        return os.path.join(self._directory, path)

    async def _export(self, item: Media) -> None:
        table = self._kind.state.media
        if not table.is_live(item.id):
            return
        family = [item, *table.live_companions(item.id)]
        to_write = await trio.to_thread.run_sync(self._choose_paths, family, table.name(item))
        self._unchanged += len(family) - len(to_write)
        for path, media in to_write:
            temporary = self._at(_TEMPORARY + os.urandom(8).hex())
            try:
                await self._kind.originals.use(media, functools.partial(_write, temporary, media))
            except RametError as error:
                self._missing.append({"id": media.id.hex(), "name": path, "reason": str(error)})
            else:
                self._pending[path.casefold()] = path, temporary, media
                self._pending_bytes += media.size

    def _stems(self, item: Media, name: str) -> Iterator[str]:
        stem = _stem(name, item.name)
        if self._by_month:
            stem = item.date.iso()[:7].replace("-", "/") + "/" + stem
        yield from (stem, f"{stem} ({item.id.hex()[:8]})")
        yield from (f"{stem} ({item.id.hex()[:8]} {number})" for number in itertools.count(2))

    def _choose_paths(self, family: list[Media], name: str) -> list[tuple[str, Media]]:
        """The files still to be written: under the stem that has some already, or else the first free one."""
        free = None
        for tried, stem in enumerate(self._stems(family[0], name)):
            files = [(stem + ending, media) for ending, media in zip(_endings(family), family, strict=True)]
            holds = [self._holds(*file) for file in files]
            if False not in holds:
                if holds[0]:
                    return [file for file, held in zip(files, holds, strict=True) if not held]
                free = free or [file for file, held in zip(files, holds, strict=True) if not held]
            if free and tried:
                break
        assert free
        return free

    def _holds(self, path: str, media: Media) -> bool | None:
        """Whether the file at `path` is this one. None if there is no file."""
        if waiting := self._pending.get(path.casefold()):
            return waiting[0] == path and waiting[2].content == media.content
        try:
            status = os.lstat(self._at(path))
        except FileNotFoundError:
            return None
        if status.st_size != media.size:
            return False
        if self._ledger.get(path, [])[1:] != [status.st_size, status.st_mtime_ns]:
            try:
                with SourceFile(self._at(path), trio.from_thread.check_cancelled) as file:
                    self._ledger[path] = [file.content_hash(), status.st_size, status.st_mtime_ns]
            except RefusedError:
                return False
        return bool(self._ledger[path][0] == media.content)

    def _publish(self) -> None:
        """Files take their names once durable, or a crash could leave one that looks foreign."""
        pending, self._pending, self._pending_bytes = self._pending, {}, 0
        if not pending:
            return
        self._sync()
        for path, temporary, media in pending.values():
            os.makedirs(os.path.dirname(self._at(path)), exist_ok=True)
            if os.path.lexists(self._at(path)):
                os.unlink(temporary)
                reason = "another program took the name meanwhile; export again"
                self._missing.append({"id": media.id.hex(), "name": path, "reason": reason})
                continue
            os.rename(temporary, self._at(path))
            self._ledger[path] = [media.content, media.size, os.stat(self._at(path)).st_mtime_ns]
            self._written += 1
        self._sync()

    def _sync(self) -> None:
        fd = os.open(self._directory, os.O_RDONLY)
        try:
            sync_file_system(fd)
        finally:
            os.close(fd)


def _write(path: str, media: Media, source: BlobSource) -> None:
    try:
        with open(path, "xb") as file:
            file.writelines(chunks_between(source, 0, media.size))
        modified = (media.modified or media.date).timestamp()
        os.utime(path, (modified, modified))
    except BaseException:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        raise
