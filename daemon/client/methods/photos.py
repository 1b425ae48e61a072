# mypy: disable-error-code="empty-body"
"""The methods `photos.*`."""

from __future__ import annotations

import builtins  # Inside `PhotoMethods`, `list` is the method.
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.daemon.client.binding import Method, Mode, Namespace, OnEvent, Stream, StreamingMethod

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.common import Progress, StrPath
    from ramet.daemon.control.shapes.photos import (
        Added,
        Album,
        CreatedGroup,
        Deleted,
        Edited,
        EmptiedTrash,
        Exported,
        Imported,
        ItemDetails,
        Items,
        NamedAlbum,
        NamedGroup,
        PhotoOptions,
        PhotoSettings,
        Removed,
        Trashed,
        Untrashed,
    )


class PhotoMethods(Namespace[Mode]):
    """`client.photos`. Ids are hex strings, and an `album` is a path or an id."""

    @StreamingMethod
    def import_(
        self,
        *,
        paths: Sequence[StrPath],
        albums: bool = False,
        into: str | None = None,
        space: str | None = None,
        on_event: OnEvent[Progress] | None = None,
    ) -> Stream[Progress, Imported]:
        """`photos.import`: copy files, folders and zip files in. With `albums`, folders become albums."""

    @StreamingMethod
    def export(
        self,
        *,
        directory: StrPath,
        album: str | None = None,
        group: str | None = None,
        by_month: bool = False,
        sidecars: bool = True,
        space: str | None = None,
        on_event: OnEvent[Progress] | None = None,
    ) -> Stream[Progress, Exported]:
        """Write the originals to a folder as plain files, with XMP sidecars and a list of albums."""

    @Method
    def list(
        self,
        *,
        album: str | None = None,
        group: str | None = None,
        trash: bool = False,
        orphans: bool = False,
        search: str | None = None,
        since: str | None = None,
        until: str | None = None,
        kind: str | None = None,
        camera: str | None = None,
        rating: int | None = None,
        favorite: bool = False,
        place: str | None = None,
        offset: int = 0,
        limit: int = 200,
        after: str | None = None,
        before: str | None = None,
        at: str | None = None,
        anchor: str | None = None,
        months: bool = False,
        space: str | None = None,
    ) -> Items:
        """One page of items, newest first. `at` jumps to a date, and `months` adds a count for each."""

    @Method
    def show(self, *, id: str, space: str | None = None) -> ItemDetails:
        """All that is known of an item."""

    @Method
    def rename(self, *, id: str, name: str | None = None, space: str | None = None) -> ItemDetails:
        """Name an item. With no `name`, it goes back to its file's name."""

    @Method
    def set(self, *, id: str, key: str, value: str, space: str | None = None) -> ItemDetails:
        """Set a property. An empty `value` clears it."""

    @Method
    def edit(
        self,
        *,
        ids: builtins.list[str],
        date: str | None = None,
        shift: int | None = None,
        place: builtins.list[float] | None = None,
        title: str | None = None,
        description: str | None = None,
        rating: int | None = None,
        favorite: bool | None = None,
        add_keywords: builtins.list[str] | None = None,
        remove_keywords: builtins.list[str] | None = None,
        reset: builtins.list[str] | None = None,
        space: str | None = None,
    ) -> Edited:
        """Correct items. `shift` is in seconds, an empty `place` removes it, and `reset` names fields."""

    @Method
    def thumbnail(self, *, id: str, space: str | None = None) -> bytes | None:
        """A small JPEG, if there is one here."""

    @Method
    def render(self, *, id: str, strict: bool = False, space: str | None = None) -> bytes | None:
        """A large JPEG, if the item can be drawn. With `strict`, an error says why it cannot."""

    @Method
    def read(self, *, id: str, offset: int = 0, length: int = 4 << 20, space: str | None = None) -> bytes:
        """Bytes of the original, 4 MiB at most."""

    @Method
    def trash(self, *, ids: builtins.list[str], space: str | None = None) -> Trashed:
        """Move items to the trash."""

    @Method
    def restore(self, *, ids: builtins.list[str], space: str | None = None) -> Untrashed:
        """Take items out of the trash."""

    @Method
    def delete(self, *, ids: builtins.list[str], space: str | None = None) -> Deleted:
        """Delete items that are in the trash, for good."""

    @Method
    def empty_trash(
        self, *, ids: builtins.list[str] | None = None, leftovers: bool = False, space: str | None = None
    ) -> EmptiedTrash:
        """Delete all that is in the trash, or only `ids`, for good."""

    @Method
    def albums(self, *, space: str | None = None) -> builtins.list[Album]:
        """Every album, parents before their children."""

    @Method
    def settings(self, *, changes: PhotoOptions | None = None, space: str | None = None) -> PhotoSettings:
        """This device's inbox and budget, after any `changes`."""

    @property
    def album(self) -> AlbumMethods[Mode]:
        return AlbumMethods(self, "album")

    @property
    def group(self) -> GroupMethods[Mode]:
        return GroupMethods(self, "group")


class AlbumMethods(Namespace[Mode]):
    """`client.photos.album`."""

    @Method
    def create(self, *, path: str, space: str | None = None) -> NamedAlbum:
        """Make an album such as `Trips/Rome`, and any missing parents."""

    @Method
    def add(self, *, album: str, ids: list[str], space: str | None = None) -> Added:
        """Add items. Those in the trash are passed over."""

    @Method
    def remove(self, *, album: str, ids: list[str], space: str | None = None) -> Removed:
        """Take items out. They stay in the library."""

    @Method
    def rename(self, *, album: str, name: str | None = None, space: str | None = None) -> NamedAlbum:
        """Name an album. With no `name`, it goes back to its first."""

    @Method
    def move(self, *, album: str, parent: str | None = None, space: str | None = None) -> NamedAlbum:
        """Put an album inside another, or with no `parent` at the top."""

    @Method
    def cover(self, *, album: str, id: str | None = None, space: str | None = None) -> NamedAlbum:
        """Choose the cover. With no `id`, it is the newest item."""

    @Method
    def delete(self, *, album: str, space: str | None = None) -> NamedAlbum:
        """Delete an album, with the albums and groups inside it. Their items stay in the library."""


class GroupMethods(Namespace[Mode]):
    """`client.photos.group`."""

    @Method
    def create(self, *, album: str, ids: list[str] | None = None, space: str | None = None) -> CreatedGroup:
        """Make a group in an album."""

    @Method
    def add(self, *, group: str, ids: list[str], space: str | None = None) -> Added:
        """Add items. Those in the trash are passed over."""

    @Method
    def remove(self, *, group: str, ids: list[str], space: str | None = None) -> Removed:
        """Take items out. They stay in the library."""

    @Method
    def delete(self, *, group: str, space: str | None = None) -> NamedGroup:
        """Delete a group. Its items stay in the library."""
