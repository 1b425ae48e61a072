"""Reads one shot's files and stores their blobs. It runs in a thread, and writes no op."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.media import MediaTable, Origin
from ramet.crdt.format.photos.record import Media, media_id
from ramet.daemon.photos import formats
from ramet.daemon.photos.blobs.refs import original_ref, original_role, thumbnail_ref, thumbnail_role
from ramet.daemon.photos.importing.dating import dates_of, is_same_moment
from ramet.daemon.photos.importing.pairing import Candidate, is_companion
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sidecars.apple import origin_of
from ramet.daemon.photos.importing.sidecars.reader import SidecarReader
from ramet.daemon.photos.importing.sidecars.sidecar import AlbumPath
from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.shots import Shot
from ramet.daemon.photos.importing.sources.source_file import BusyError, RefusedError, SourceFile
from ramet.daemon.photos.importing.staged import Staged
from ramet.daemon.photos.reading.facts import Facts, as_text
from ramet.daemon.photos.reading.pool import THUMBNAIL_SIDE, ReaderPool
from ramet.storage.blobs.content import BlobRef, digest, manifest_of

if TYPE_CHECKING:
    from ramet.storage.blobs.store import BlobStore


def _turn(file: Entry) -> int:
    """Photos go before the files that may be their companions."""
    return formats.is_raw(file.name) + 2 * formats.is_video(file.name) + 3 * formats.is_adjustments(file.name)


@dataclass
class Stager:
    """Serves one import, from several threads. It only reads the state, and syncs no blob."""

    table: MediaTable
    blobs: BlobStore
    readers: ReaderPool
    report: Report
    from_inbox: bool
    check_cancelled: Callable[[], None]
    stored: set[BlobRef] = field(default_factory=set)
    """The blobs that this import stored, so that it can remove those that no op refers to."""
    listed_albums: list[tuple[AlbumPath, list[str]]] = field(default_factory=list)
    """Albums that came without their files, each with the assets that belong in it."""
    assets: dict[str, list[bytes]] = field(default_factory=dict)
    """The items of each Takeout asset."""

    def __post_init__(self) -> None:
        self._sidecars = SidecarReader(self.report)

    def stage(self, shot: Shot) -> list[Staged]:
        """The shot's items, with their companions. Raises OSError only if the store fails."""
        items: list[Staged] = []
        if not shot.files:
            self.listed_albums += self._sidecars.listed_albums(shot)
        for entry in sorted(shot.files, key=_turn):
            photos = [item for item in items if formats.is_image(item.file.name)]
            if formats.is_adjustments(entry.name):
                photos = photos if any(formats.is_image(each.name) for each in shot.files) else list(items)
                if not photos:
                    self.report.ignore(entry.name, ".aae without its photo")
                    continue
            try:
                with entry.open(self.check_cancelled) as source:
                    found = self._stage_file(entry, source, shot, photos if _turn(entry) else [])
            except RefusedError as refusal:
                self.report.fail(entry.path, str(refusal))
                if isinstance(refusal, BusyError):
                    self.report.busy.add(entry.path)
                continue
            if found:
                staged, owners = found
                for owner in owners:
                    _attach(staged, owner)
                if not owners:
                    items.append(staged)
        for item in items:
            if item.file.has_sidecar_from("takeout"):
                self.assets.setdefault(item.file.asset, []).append(item.media.id)
        return items

    def _stage_file(
        self, entry: Entry, source: SourceFile, shot: Shot, photos: list[Staged]
    ) -> tuple[Staged, list[Staged]] | None:
        """The file, and those of `photos` that it is a companion of."""
        is_adjustments, content = formats.is_adjustments(entry.name), source.content_hash()
        known = self.table.get(id_ := self.table.id_for(content))
        if self.from_inbox and not known and id_ != media_id(content, 0) and not is_adjustments:
            return None  # It was deleted.
        sidecar = self._sidecars.read(entry, shot)
        was_read = known is not None and self.table.details(id_).found("camera") is not None
        thumbnail = known and thumbnail_ref(known)
        side = THUMBNAIL_SIDE if (not self.blobs.has(thumbnail) if thumbnail else not was_read) else 0
        # A video is always read, since photos that came later may tell its time zone.
        is_read = not is_adjustments and bool(
            side or not was_read or sidecar or len(shot.files) > 1 or formats.is_video(entry.name)
        )
        own = self.readers.read(source.fd, entry.name, 0 if photos else side) if is_read else Facts()
        if sidecar and sidecar.is_guess and not is_same_moment(own.date, sidecar.facts.date):
            sidecar = None
        file = Candidate(as_text(entry.name), own, sidecar)
        owners = [photo for photo in photos if is_adjustments or self._pairs(photo, file, id_, photos)]
        if side and photos and is_read and (thumbnail or not owners):  # A companion needs no thumbnail.
            file = file._replace(own=self.readers.read(source.fd, entry.name, side))
        if self.from_inbox and own.cut_short and not known:
            raise RefusedError(
                "it is cut short; copy it again, or take it as it is with `ramet photos import`"
            )
        staged = self._describe(entry.path, file, id_, content, source, is_read)
        from_folder = self._sidecars.folder_albums(shot, file.has_sidecar_from("takeout"))
        staged.folders, staged.albums = shot.folders, (sidecar.albums if sidecar else ()) + from_folder
        self._store(staged, source, content)
        return staged, owners

    def _pairs(self, photo: Staged, file: Candidate, item: bytes, photos: list[Staged]) -> bool:
        """An item that the user has edited or, for the inbox, trashed is not hidden behind another."""
        table = self.table
        if item in table.companions.get(photo.media.id, ()):
            return True
        is_trashed = table.is_trashed(item) or table.is_trashed(photo.media.id)
        if table.details(item).has_edits() or (self.from_inbox and is_trashed):
            return False
        return item != photo.media.id and is_companion(photo.file, file, [each.file for each in photos])

    def _describe(
        self, path: str, file: Candidate, id_: bytes, content: bytes, source: SourceFile, is_read: bool
    ) -> Staged:
        own, modified, facts = file.own, Date.utc(source.stat.st_mtime), _combined(file)
        dates = dates_of(file.name, modified, own, file.sidecar)
        drawn = _hash_and_size(own.picture) if own.picture else None
        media = Media(
            id_,
            file.name,
            dates[0].date,
            source.stat.st_size,
            content,
            modified,
            facts.gps,
            drawn,
            own.dimensions,
        )
        staged = Staged(path, file, media, facts if is_read else None, dates)
        if created := self.table.created(id_) or self._exported_before(file, media):
            staged.media = created
            staged.new_thumbnail = None if created.thumbnail or self.table.thumbnails(created.id) else drawn
        return staged

    def _store(self, staged: Staged, source: SourceFile, content: bytes) -> None:
        media, picture = self.table.get(staged.media.id) or staged.media, staged.file.own.picture
        if media.content == content and not self.blobs.has(original_ref(media)):
            self.stored.add(ref := self.blobs.put(source.chunks(), original_role(media.id)))
            if ref.id != content:
                raise BusyError
        if picture and (staged.new_thumbnail or media.thumbnail) == _hash_and_size(picture):
            self.stored.add(self.blobs.put_bytes(picture, thumbnail_role(media.id)))
        source.check_unchanged()

    @functools.cached_property
    def _by_origin(self) -> dict[Origin, bytes]:
        return self.table.by_origin()

    def _exported_before(self, file: Candidate, media: Media) -> Media | None:
        """Match by origin and thumbnail, because osxphotos writes tags that change a photo's bytes."""
        if not file.sidecar or file.sidecar.writer != "apple" or formats.is_video(file.name):
            return None
        earlier = self.table.created(self._by_origin.get(origin_of(file.name, file.sidecar, False), b""))
        if earlier and media.thumbnail and earlier.thumbnail == media.thumbnail:
            return earlier if earlier.dimensions == media.dimensions else None
        return None


def _attach(companion: Staged, photo: Staged) -> None:
    """An editor's ratings and keywords are often beside the RAW file, and are meant for the whole shot."""
    photo.companions.append(companion)
    if not (theirs := companion.file.sidecar) or not formats.is_raw(companion.file.name):
        return
    ours = photo.file.sidecar or theirs._replace(facts=Facts())
    if "ramet" not in (theirs.writer, ours.writer):
        ours.facts.fill(theirs.facts)
        ours.facts.rating = max(filter(None, (ours.facts.rating, theirs.facts.rating)), default=None)
        photo.file = file = photo.file._replace(sidecar=ours)
        photo.facts = _combined(file)
        photo.dates = dates_of(file.name, photo.media.modified or photo.media.date, file.own, ours)


def _combined(file: Candidate) -> Facts:
    """A sidecar has the user's corrections, so it wins. In ramet's own, what is absent was removed."""
    if not file.sidecar:
        return file.own
    facts, own = dataclasses.replace(file.sidecar.facts), file.own
    if file.sidecar.writer == "ramet":
        own = Facts(camera=own.camera, codec=own.codec, milliseconds=own.milliseconds, motion=own.motion)
    facts.fill(own)
    return facts


def _hash_and_size(data: bytes) -> tuple[bytes, int]:
    return digest(manifest_of(data)), len(data)
