"""Writes originals to plain files. It replaces no file but its own sidecars, so it can be run again."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import os
from collections.abc import Iterator
from operator import attrgetter
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.record import Media, Record, id_of
from ramet.daemon.photos import formats
from ramet.daemon.photos.blobs.refs import original_ref
from ramet.daemon.photos.exporting.sidecars import Describer, is_ours
from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.source_file import RefusedError, SourceFile
from ramet.daemon.photos.library import Library
from ramet.daemon.photos.originals.reader import OriginalReader, chunks_between
from ramet.daemon.platform.syncing import sync_file_system
from ramet.daemon.remotes.batches import batches
from ramet.storage.blobs.content import BlobSource
from ramet.storage.errors import DamagedError
from ramet.storage.files.disk import RealDisk

if TYPE_CHECKING:
    from ramet.daemon.control.method import Emit

_BATCH_FILES = 256
_BATCH_BYTES = 256 << 20
_STEP_ITEMS = 64
_STEP_BYTES = 32 << 20
_MAX_STEM_BYTES = 180
_MAX_SIDECAR = 64 << 20
_TEMPORARY = ".ramet-export-"


class _File(NamedTuple):
    path: str
    temporary: str
    media: Media


class _Family(NamedTuple):
    files: list[Media]
    """An item, then its companions."""
    name: str
    xmp: bytes | None
    albums: list[bytes]


def _stem(name: str, original_name: str) -> str:
    """An item's name without its extension, made safe as a file name: any device may have set it."""
    if formats.extension(name) == formats.extension(original_name):
        name = os.path.splitext(name)[0]
    return _safe(name, _MAX_STEM_BYTES).lstrip(". ") or "photo"


def _safe(text: str, limit: int) -> str:
    """Replace the characters that Linux, memory cards or Windows shares refuse, and cut to `limit`."""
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
    """One run of `photos export` into one directory. A file gets its name only once it is durable.

    An item and its companions share a stem, so that they pair again when they are imported.
    """

    def __init__(
        self,
        library: Library,
        originals: OriginalReader,
        directory: str,
        by_month: bool,
        describer: Describer | None,
    ) -> None:
        self._describer = describer
        self._library = library
        self._originals = originals
        self._directory = directory
        self._by_month = by_month
        # Each file's content hash, size and mtime are saved, so that a later run need not read the file.
        self._cache_name = "photos-export-" + hashlib.sha256(os.fsencode(directory)).hexdigest()[:16]
        self._known_files: dict[str, list[Any]] = {}
        self._paths_of: dict[bytes, list[str]] = {}  # by content hash, as earlier runs left them
        self._planned: dict[str, _File] = {}  # by folded path
        self._ready: list[_File] = []
        self._ready_sidecars: list[tuple[str, str]] = []
        self._written = self._unchanged = self._sidecars = 0
        self._missing: list[dict[str, str]] = []

    async def run(self, records: list[Record], emit: Emit) -> dict[str, Any]:
        private = self._library.space.private
        with contextlib.suppress(DamagedError):
            self._known_files = await trio.to_thread.run_sync(private.read, self._cache_name) or {}
        before = dict(self._known_files)
        await trio.to_thread.run_sync(self._prepare)
        try:
            done, live = 0, filter(None, (self._library.state.media.get(id_of(record)) for record in records))
            for items in batches(live, attrgetter("size"), _STEP_BYTES, _STEP_ITEMS):
                await emit({"what": "exporting", "done": done, "total": len(records)})
                await self._export(items)
                done += len(items)
                waiting = max(len(self._ready), len(self._ready_sidecars))
                if waiting >= _BATCH_FILES or sum(f.media.size for f in self._ready) >= _BATCH_BYTES:
                    await trio.to_thread.run_sync(self._sync_and_rename)
            if self._describer and (
                self._describer.has_albums() or os.path.lexists(self._at(formats.ALBUM_LIST))
            ):
                albums = self._describer.album_list()
                await trio.to_thread.run_sync(self._write_sidecar, formats.ALBUM_LIST, albums, b"")
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(self._sync_and_rename)
                if self._known_files != before:
                    await trio.to_thread.run_sync(private.write, self._cache_name, self._known_files)
        return {
            "written": self._written,
            "unchanged": self._unchanged,
            "sidecars": self._sidecars,
            "missing": self._missing,
        }

    def _prepare(self) -> None:
        for path, (content, *_) in self._known_files.items():
            self._paths_of.setdefault(content, []).append(path)
        os.makedirs(self._directory, 0o700, exist_ok=True)
        for name in os.listdir(self._directory):
            if name.startswith(_TEMPORARY):
                os.unlink(self._at(name))

    def _at(self, path: str) -> str:
        return os.path.join(self._directory, path)

    async def _export(self, items: list[Media]) -> None:
        table, originals, describer = self._library.state.media, self._originals, self._describer
        families = [
            _Family(
                [item, *table.live_companions(item.id)],
                table.name(item),
                describer.xmp(item) if describer else None,
                describer.albums_of(item.id) if describer else [],
            )
            for item in items
        ]
        files = await trio.to_thread.run_sync(self._plan, families)
        with originals.pinned(needed := [file.media for file in files]):
            await originals.prefetch(needed)
            for file in await trio.to_thread.run_sync(self._write_held, files):
                try:
                    await originals.use(file.media, functools.partial(self._write, file))
                except RametError as error:
                    self._note_missing(file.media.id, file.path, str(error))

    def _plan(self, families: list[_Family]) -> list[_File]:
        """Choose the paths and write the sidecars. Returns the originals that are still to be written."""
        files = []
        for family in families:
            paths = self._choose_paths(family.files, family.name)
            for path, media, is_there in paths:
                self._unchanged += is_there
                if not is_there:
                    files.append(_File(path, self._temporary(), media))
                    self._planned[path.casefold()] = files[-1]
                if family.xmp and not formats.is_adjustments(media.name):
                    for copy in {path, *self._earlier_copies(media)}:
                        self._write_sidecar(copy + ".xmp", family.xmp, media.id)
            if self._describer:
                self._describer.note_file(family.albums, paths[0][0])
        return files

    def _earlier_copies(self, media: Media) -> list[str]:
        """Those under an old name or month. Their sidecars must not contradict the new one."""
        if len(self._library.state.media.owners.get(media.id, ())) > 1:
            return []  # Each of its photos has a copy of its own.
        paths = self._paths_of.get(media.content, ())
        return [
            path for path in paths if os.path.lexists(self._at(path + ".xmp")) and self._holds(path, media)
        ]

    def _temporary(self) -> str:
        return self._at(_TEMPORARY + os.urandom(8).hex())

    def _write_sidecar(self, path: str, data: bytes, item: bytes) -> None:
        if os.path.lexists(self._at(path)):
            there = b""
            with contextlib.suppress(RefusedError):
                there = Entry.on_disk(self._directory, path).head(_MAX_SIDECAR)
            if there == data:
                return
            if not is_ours(there):
                reason = "another program wrote or changed it; move it away, or export without sidecars"
                self._note_missing(item, path, reason)
                return
        with open(temporary := self._temporary(), "xb") as output:
            output.write(data)
        self._ready_sidecars.append((path, temporary))

    def _write_held(self, files: list[_File]) -> list[_File]:
        """Write the files whose original is here and undamaged. Returns the others."""
        left = []
        for file in files:
            with contextlib.suppress(DamagedError, FileNotFoundError):
                if source := self._library.blob_source(original_ref(file.media)):
                    self._write(file, source)
                    continue
            left.append(file)
        return left

    def _write(self, file: _File, source: BlobSource) -> None:
        try:
            with open(file.temporary, "xb") as output:
                output.writelines(chunks_between(source, 0, file.media.size))
            modified = (file.media.modified or file.media.date).timestamp()
            os.utime(file.temporary, (modified, modified))
        except BaseException:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(file.temporary)
            raise
        self._ready.append(file)

    def _note_missing(self, item: bytes, path: str, reason: str) -> None:
        self._missing.append({"id": item.hex(), "name": path, "reason": reason})

    def _stems(self, item: Media, name: str) -> Iterator[str]:
        stem = _stem(name, item.name)
        if self._by_month:
            stem = item.date.iso()[:7].replace("-", "/") + "/" + stem
        yield from (stem, f"{stem} ({item.id.hex()[:8]})")
        yield from (f"{stem} ({item.id.hex()[:8]} {number})" for number in itertools.count(2))

    def _choose_paths(self, family: list[Media], name: str) -> list[tuple[str, Media, bool]]:
        """Each file's path, and whether it is there. The stem is an earlier run's, or the first free one."""
        free = None
        for tried, stem in enumerate(self._stems(family[0], name)):
            files = [(stem + ending, media) for ending, media in zip(_endings(family), family, strict=True)]
            holds = [self._holds(*file) for file in files]
            if False not in holds:
                paths = [(*file, bool(held)) for file, held in zip(files, holds, strict=True)]
                if holds[0]:
                    return paths
                free = free or paths
            if free and tried:
                break
        assert free
        return free

    def _holds(self, path: str, media: Media) -> bool | None:
        """Whether the file at `path` is this one. None if there is no file."""
        if waiting := self._planned.get(path.casefold()):
            return waiting.path == path and waiting.media.content == media.content
        try:
            status = os.lstat(self._at(path))
        except FileNotFoundError:
            return None
        if status.st_size != media.size:
            return False
        if self._known_files.get(path, [])[1:] != [status.st_size, status.st_mtime_ns]:
            try:
                with SourceFile.at(self._at(path), trio.from_thread.check_cancelled) as file:
                    self._known_files[path] = [file.content_hash(), status.st_size, status.st_mtime_ns]
            except RefusedError:
                return False
        return bool(self._known_files[path][0] == media.content)

    def _sync_and_rename(self) -> None:
        """Sync the files, then name them. Otherwise a crash could leave a torn file that blocks its name."""
        ready, self._ready, self._planned = self._ready, [], {}
        sidecars, self._ready_sidecars = self._ready_sidecars, []
        if not (renames := [*sidecars, *(file[:2] for file in ready)]):
            return
        disk = RealDisk(self._directory, sync_file_system)
        disk.sync_many([os.path.basename(temporary) for _, temporary in renames])
        for folder in {os.path.dirname(self._at(path)) for path, _ in renames}:
            os.makedirs(folder, exist_ok=True)
        for path, temporary in sidecars:
            os.rename(temporary, self._at(path))
            self._sidecars += 1
        for path, temporary, media in ready:
            if os.path.lexists(self._at(path)):
                os.unlink(temporary)
                self._note_missing(media.id, path, "another program took the name meanwhile; export again")
                continue
            os.rename(temporary, self._at(path))
            self._known_files[path] = [media.content, media.size, os.stat(self._at(path)).st_mtime_ns]
            self._written += 1
        disk.sync_many({str(folder) for path, _ in renames for folder in PurePath(path).parents})
