"""Bytes in and out: import, export, thumbnails and originals, and this device's inbox and budget."""

import functools
import os
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.photos.collections import album_key, group_key
from ramet.crdt.format.photos.record import Media, Record
from ramet.crdt.format.photos.state import PhotosState
from ramet.daemon.control.method import Emit, Method
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.photos import formats
from ramet.daemon.photos.blobs.refs import thumbnail_ref
from ramet.daemon.photos.editing.albums import AlbumMaker
from ramet.daemon.photos.editing.lookup import find_album, find_media
from ramet.daemon.photos.exporting.export import Export
from ramet.daemon.photos.exporting.sidecars import Describer
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sources.shots import find_shots
from ramet.daemon.photos.kind import PhotosKind
from ramet.daemon.photos.methods import listing
from ramet.daemon.photos.methods.arguments import find_kind, find_library
from ramet.daemon.photos.originals.reader import chunks_between
from ramet.daemon.photos.reading.facts import MAX_DECODED_PIXELS
from ramet.daemon.photos.reading.pool import CORES
from ramet.daemon.platform.files import memory_file
from ramet.storage.blobs.content import BlobSource
from ramet.storage.errors import DamagedError

_MAX_READ = 4 << 20
_RENDER_SIDE = 2048
_MAX_RENDERED_FILE = 256 << 20
_rendering = trio.CapacityLimiter(CORES)


def _require_absolute(path: str) -> str:
    if not os.path.isabs(path) or "\0" in path:
        raise RametError(f"{path!r} is not a whole path; give one that starts with a slash")
    return os.path.normpath(path)


async def import_files(
    spaces: Spaces,
    *,
    space: str | None = None,
    paths: list[str],
    albums: bool = False,
    into: str | None = None,
    emit: Emit,
) -> dict[str, Any]:
    kind, report, album = find_kind(spaces, space), Report(), None
    for path in map(_require_absolute, paths):
        if not os.path.exists(path):
            raise RametError(f"{path} does not exist, so nothing was imported; check the path")
    with kind.library.draft() as draft:
        if into is not None:
            album = AlbumMaker(draft).make_path(into)
    await emit({"what": "looking for photos"})
    shots = await trio.to_thread.run_sync(find_shots, paths, report, abandon_on_cancel=True)

    async def show_progress() -> None:
        while True:
            await trio.sleep(0.1)
            await emit(kind.importer.progress or {"what": "waiting"})

    async with trio.open_nursery() as nursery:
        nursery.start_soon(show_progress)
        await kind.importer.run(shots, report, into=album, folders=albums)
        nursery.cancel_scope.cancel()
    return report.as_data()


async def export(
    spaces: Spaces,
    *,
    space: str | None = None,
    directory: str,
    album: str | None = None,
    group: str | None = None,
    by_month: bool = False,
    sidecars: bool = True,
    emit: Emit,
) -> dict[str, Any]:
    kind = find_kind(spaces, space)
    kind.library.require_history()
    async with kind.exporting:
        records, albums = _to_export(kind.state, album, group)
        describer = Describer(kind.state, albums) if sidecars else None
        run = Export(kind.library, kind.originals, _require_absolute(directory), by_month, describer).run
        return await run(records, emit)


def _to_export(state: PhotosState, album: str | None, group: str | None) -> tuple[list[Record], set[bytes]]:
    """The items, oldest first, and the albums. An album includes the albums and groups beneath it."""
    records = list(state.views[listing.view_key(state, album, group)].oldest_first)
    if album is None:
        return records, set(state.collections.albums if group is None else ())
    albums = {find_album(state, album)}
    for child, parent in state.collections.albums.items():
        if parent in albums:
            albums.add(child)
    groups = [group_key(each) for each, parent in state.collections.groups.items() if parent in albums]
    views = (state.views[key].oldest_first for key in (*map(album_key, albums), *groups))
    return sorted(set().union(*views)), albums


async def thumbnail(spaces: Spaces, *, space: str | None = None, id: str) -> bytes | None:
    kind = find_kind(spaces, space)
    ref = thumbnail_ref(find_media(kind.library.shown, id))
    try:
        return kind.space.blobs.read(ref) if ref else None
    except (FileNotFoundError, DamagedError):
        return None  # The thumbnail has not been downloaded yet.


async def read(
    spaces: Spaces, *, space: str | None = None, id: str, offset: int = 0, length: int = _MAX_READ
) -> bytes:
    if offset < 0 or not 0 <= length <= _MAX_READ:
        raise RametError(f"the offset must be 0 or more, and the length between 0 and {_MAX_READ:,}")
    kind, media = _viewed(spaces, space, id)
    start, end = min(offset, media.size), min(offset + length, media.size)
    return await kind.originals.use(media, lambda source: b"".join(chunks_between(source, start, end)))


async def render(spaces: Spaces, *, space: str | None = None, id: str, strict: bool = False) -> bytes | None:
    """With `strict`, an error says why there is no picture."""
    kind, media = _viewed(spaces, space, id)
    picture = None
    if formats.is_image(media.name) and media.size <= _MAX_RENDERED_FILE:
        async with _rendering:
            picture = await kind.originals.use(media, functools.partial(_render, kind, media))
        kind.library.changed.fire()  # Wake the task that ends idle readers, as one may have started.
    if strict and not picture:
        raise RametError(f"{_why_no_picture(media)}; download it to open it in another program")
    return picture


def _why_no_picture(media: Media) -> str:
    width, height = media.dimensions or (0, 0)
    if not formats.is_image(media.name):
        return "this file is not a picture"
    if media.size > _MAX_RENDERED_FILE:
        return f"ramet draws files of up to {_MAX_RENDERED_FILE >> 20} MiB, and this one is larger"
    if formats.is_raw(media.name):
        return "this RAW file holds no preview that ramet can read"
    if width * height > MAX_DECODED_PIXELS and formats.mime_type(media.name) != "image/jpeg":
        return f"at {width:,} by {height:,} pixels, this picture is too large for ramet to draw"
    return "this file is damaged, or in a format that ramet cannot decode"


def _render(kind: PhotosKind, media: Media, source: BlobSource) -> bytes | None:
    # In memory, so that the plain bytes never reach a disk.
    with memory_file("original") as file:
        file.writelines(chunks_between(source, 0, media.size))
        file.flush()
        return kind.readers.read(file.fileno(), media.name, _RENDER_SIDE).picture


def _viewed(spaces: Spaces, space: str | None, id: str) -> tuple[PhotosKind, Media]:
    kind = find_kind(spaces, space)
    media = find_media(kind.library.shown, id)
    if not kind.state.media.is_live(media.id):
        kind.library.require_history()
    kind.originals.note_viewed(media.id)
    return kind, media


async def settings(
    spaces: Spaces, *, space: str | None = None, changes: dict[str, Any] | None = None
) -> dict[str, Any]:
    library = find_library(spaces, space)
    if changes:
        before = dict(library.space.settings)
        library.space.settings.update(spaces.settings_for("photos", changes, joining=False))
        try:
            library.space.save_settings()
        except OSError:
            library.space.settings.clear()
            library.space.settings.update(before)
            raise
        library.space.downloads.stalled = False
        library.notify()
    return {"inbox": library.inbox_path, "budget": library.budget}


METHODS: dict[str, Method] = {
    "photos.import": import_files,
    "photos.export": export,
    "photos.thumbnail": thumbnail,
    "photos.render": render,
    "photos.read": read,
    "photos.settings": settings,
}
