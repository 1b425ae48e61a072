"""Turns staged files into the ops that the library still lacks."""

from itertools import zip_longest

from ramet.crdt.format.photos.collections import album_key, group_key
from ramet.crdt.format.photos.ops import Code
from ramet.daemon.photos import formats
from ramet.daemon.photos.draft import Draft
from ramet.daemon.photos.editing.albums import AlbumMaker
from ramet.daemon.photos.importing.report import Report
from ramet.daemon.photos.importing.sidecars.apple import origin_of
from ramet.daemon.photos.importing.sidecars.sidecar import AlbumPath, Sidecar
from ramet.daemon.photos.importing.staged import Staged
from ramet.daemon.photos.importing.zones import Zones
from ramet.daemon.photos.reading.facts import as_text


class Recorder:
    """Adds staged files to one commit. A file that the library already has gets no second item.

    An import takes an item out of the trash, unless it comes from the inbox or a Takeout. Those bring the
    same files again and again, which says nothing of what the user wants back.
    """

    def __init__(
        self,
        draft: Draft,
        report: Report,
        *,
        zones: Zones,
        from_inbox: bool,
        into: bytes | None = None,
        folders: bool = False,
    ) -> None:
        self._draft = draft
        self._table = draft.state.media
        self._report = report
        self._from_inbox = from_inbox
        self._zones = zones
        self._into = into
        self._folders = folders
        self._albums = AlbumMaker(draft)
        self._created: set[bytes] = set()
        self._described: set[bytes] = set()
        self._removed: dict[bytes, set[bytes]] = {}

    def record(self, item: Staged) -> None:
        media, table = item.media.id, self._table
        if not self._can_show(item):
            return
        is_new = media not in table.records and media not in self._created
        self._create(item, is_new)
        sidecar, was_trashed = item.file.sidecar, table.is_trashed(media)
        in_their_trash = bool(sidecar and sidecar.is_trashed)
        stays_trashed = was_trashed and (self._from_inbox or in_their_trash or self._user_trashed(item))
        for each in (media, *table.companions.get(media, ()), *(c.media.id for c in item.companions)):
            if is_new and in_their_trash:
                self._draft.add_once(Code.MediaTrashSet, each, True)
                self._report.put_in_trash.add(each)
            elif not stays_trashed and table.is_trashed(each):
                self._draft.add_once(Code.MediaTrashSet, each, False)
        gained = [self._fill_in(file) for file in (item, *item.companions)]
        if sidecar and sidecar.writer == "apple":
            self._note_origin(item, sidecar, is_companion=False)
            for companion in item.companions:
                theirs = companion.file.sidecar
                self._note_origin(companion, theirs if theirs and theirs.writer == "apple" else sidecar, True)
        for key, value in sidecar.properties.items() if sidecar and is_new else ():
            self._draft.add(Code.MediaPropsUpdate, media, key, value)
        if media not in table.owners and (is_new or not self._from_inbox):
            self._add_to_albums(item, is_new)
        if is_new:
            self._report.imported += 1
        elif was_trashed and not stays_trashed:
            self._report.restored += 1
        else:
            self._report.known += 1
            if any(gained):
                self._report.updated.add(media)

    def _user_trashed(self, item: Staged) -> bool:
        """For a Takeout's file. One Takeout may have the same bytes both in and out of its trash."""
        return item.file.has_sidecar_from("takeout") and item.media.id not in self._report.put_in_trash

    def _can_show(self, item: Staged) -> bool:
        media, table = item.media.id, self._table
        if media in table.tombstones:
            reason = "it was deleted while it was being read; import it again to bring it back"
        elif media in table.owners and not table.live_owners(media):
            reason = "it is left from a deleted photo; run `ramet photos empty-trash`, then import it"
        else:
            return True
        if not self._from_inbox:
            self._report.fail(item.path, reason)
        return False

    def _create(self, item: Staged, is_new: bool) -> None:
        """A creation op names one .aae file and one other companion. Further ones need another op."""
        unlinked: dict[bool, list[bytes]] = {True: [], False: []}
        for companion in item.companions:
            id_ = companion.media.id
            if id_ in self._table.tombstones or id_ in self._table.companions.get(item.media.id, ()):
                continue
            if id_ not in self._table.records and id_ not in self._created:
                self._created.add(id_)
                self._draft.add_body(companion.media.creation())
                self._report.companions += 1
            self._take_over_albums(item.media.id, id_)
            unlinked[formats.is_adjustments(companion.file.name)].append(id_)
        self._created.add(item.media.id)
        for aae, video in list(zip_longest(unlinked[True], unlinked[False])) or [(None, None)] * is_new:
            self._draft.add_body(item.media.creation(aae, video))

    def _take_over_albums(self, photo: bytes, companion: bytes) -> None:
        """A companion that was an item of its own leaves its albums and groups, so its photo joins them."""
        holding = self._draft.state.collections.holding
        for collection in set(holding.get(companion, ())).difference(holding.get(photo, ())):
            id_ = collection[1:]
            code = Code.AlbumMediaAdd if collection == album_key(id_) else Code.GroupMediaAdd
            self._draft.add_once(code, id_, photo)

    def _fill_in(self, file: Staged) -> bool:
        """Note what the file tells and the library lacks. Returns whether there was any."""
        media, table = file.media.id, self._table
        if not file.facts or media in self._described or media in table.tombstones:
            return False
        self._described.add(media)
        lacking = list(file.lacking_facts(table.created(media) or file.media, table.details(media)))
        for fact in lacking:
            self._draft.add(Code.MediaFactFound, media, *fact)
        if thumbnail := None if table.thumbnails(media) else file.new_thumbnail:
            self._draft.add(Code.MediaThumbnailAdded, media, list(thumbnail))
        best, own = file.dates[0], file.file.own
        if best.is_utc:
            self._zones.wanted[media] = best.date.timestamp()
        elif own.date and own.zone is not None:
            self._zones.hint(own.date._replace(offset=own.zone))
        return bool(thumbnail) or any(value for _, value in lacking)

    def _note_origin(self, file: Staged, sidecar: Sidecar, is_companion: bool) -> None:
        media, origin = file.media.id, origin_of(file.file.name, sidecar, is_companion)
        if origin not in self._table.origins(media):
            modified = origin.modified and list(origin.modified)
            self._draft.add_once(
                Code.ApplePhotosResourceOriginAdded, media, origin.asset, modified, *origin[2:]
            )

    def _add_to_albums(self, item: Staged, is_new: bool) -> None:
        folders = list(map(as_text, item.folders)) if self._folders else []
        self._add(self._albums.find_or_create(folders, self._into), item.media.id)
        for path in (path for file in (item, *item.companions) for path in file.albums):
            self._add_unless_removed(self._albums.follow(path, revive=is_new), item.media.id)
        if sidecar := item.file.sidecar:
            for group, path in sidecar.groups.items():
                self._add_to_group(group, self._albums.follow(path, revive=is_new), item.media.id)
            for path in sidecar.covers if is_new else ():
                album = self._albums.follow(path, revive=False)
                if album and not self._draft.state.collections.chosen_cover(album):
                    self._draft.add(Code.AlbumThumbnailSet, album, item.media.id)

    def _add_to_group(self, group: bytes, album: bytes | None, media: bytes) -> None:
        members = self._draft.state.collections.members.get(group_key(group))
        if members is None and album:
            self._draft.add_once(Code.GroupCreation, group, album)
        if album and (members is None or not (media in members or media in members.ever_removed())):
            self._draft.add_once(Code.GroupMediaAdd, group, media)

    def record_albums(self, albums: list[tuple[AlbumPath, list[str]]], items: dict[str, list[bytes]]) -> None:
        """Make albums that came without files, and add the items that other folders had for their assets."""
        for path, assets in albums:
            album = self._albums.follow(path, revive=False)
            for media in (media for asset in assets for media in items.get(asset, ())):
                self._add_unless_removed(album, media)

    def _add(self, album: bytes | None, media: bytes) -> None:
        if album and not self._draft.state.collections.observed(album_key(album), media):
            self._draft.add_once(Code.AlbumMediaAdd, album, media)

    def _add_unless_removed(self, album: bytes | None, media: bytes) -> None:
        """A sidecar does not put an item back into an album that the user took it out of."""
        if album and media not in self._taken_out_of(album):
            self._add(album, media)

    def _taken_out_of(self, album: bytes) -> set[bytes]:
        if album not in self._removed:
            members = self._draft.state.collections.members.get(album_key(album))
            self._removed[album] = members.ever_removed() if members else set()
        return self._removed[album]
