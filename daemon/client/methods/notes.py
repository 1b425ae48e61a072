# mypy: disable-error-code="empty-body"
"""The methods `review`, `purge` and `outline.*`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.daemon.client.binding import Method, Mode, Namespace, OnEvent, Stream, StreamingMethod

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.common import StrPath
    from ramet.daemon.control.shapes.notes import Dismissed, PendingPurge, Purged, ReviewItem, Settled
    from ramet.daemon.control.shapes.outline import (
        Applied,
        Change,
        DeletedPage,
        DueBlock,
        ListedPage,
        Moved,
        Page,
        PagePath,
        TrashedBlock,
    )


class ReviewMethods(Namespace[Mode]):
    """`client.review()`, `client.review.dismiss()` and `client.review.settle()`."""

    @Method
    def __call__(
        self,
        *,
        space: str | None = None,
        paths: Sequence[StrPath] | None = None,
        diff: bool = False,
        words: bool = False,
    ) -> list[ReviewItem]:
        """What merges could not settle."""

    @Method
    def dismiss(
        self, *, ids: list[str] | None, space: str | None = None, paths: Sequence[StrPath] | None = None
    ) -> Dismissed:
        """Take items off the list, on every device. With `ids=None`, all of them."""

    @Method
    def settle(
        self,
        *,
        id: str,
        keep: int | None = None,
        text: str | None = None,
        action: str | None = None,
        token: str | None = None,
        space: str | None = None,
    ) -> Settled:
        """Settle an item with its wording number `keep`, from 1, with `text`, or by an `action`.

        The actions are `keep`, `replace` and `discard` for a recovered file; `put-back` for dropped lines.
        """


class PurgeMethods(Namespace[Mode]):
    """`client.purge()` and `client.purge.pending()`."""

    @Method
    def __call__(self, *, path: StrPath, token: str | None = None, space: str | None = None) -> Purged:
        """List what would go. Given the `token` of that list, remove it from every device for good."""

    @Method
    def pending(self, *, timeout: float = 0, space: str | None = None) -> list[PendingPurge]:
        """The devices that have not purged yet, after waiting up to `timeout` for those at work."""


class OutlineMethods(Namespace[Mode]):
    """`client.outline`. A `page` is a name, or a path within the space's folder."""

    @Method
    def open(self, *, page: StrPath, create: bool = False, space: str | None = None) -> Page:
        """The page's blocks, properties and `version`."""

    @Method
    def apply(
        self,
        *,
        page: StrPath,
        changes: Sequence[Change],
        version: str | None = None,
        space: str | None = None,
    ) -> Applied:
        """Make all of the changes or none, merged with whatever came after `version`."""

    @Method
    def move(
        self,
        *,
        page: StrPath,
        id: str,
        to: StrPath,
        parent: str | None = None,
        after: str | None = None,
        before: str | None = None,
        version: str | None = None,
        to_version: str | None = None,
        space: str | None = None,
    ) -> Moved:
        """Move a block with its children to the page `to`. They keep their ids."""

    @Method
    def pages(self, *, space: str | None = None) -> list[ListedPage]:
        """Every page, by path."""

    @Method
    def rename(
        self, *, page: StrPath, to: StrPath, version: str | None = None, space: str | None = None
    ) -> PagePath:
        """Give the page a new name in its folder, or a new path."""

    @Method
    def delete(self, *, page: StrPath, version: str | None = None, space: str | None = None) -> PagePath:
        """Delete the page, unless it was edited after `version`."""

    @Method
    def due(self, *, by: float | None = None, space: str | None = None) -> list[DueBlock]:
        """The blocks whose snooze ends by that time, or by now. The earliest comes first."""

    @Method
    def trashed(self, *, page: StrPath, space: str | None = None) -> list[TrashedBlock]:
        """The blocks that can be restored, the last deleted first."""

    @StreamingMethod
    def subscribe(
        self, *, page: StrPath, space: str | None = None, on_event: OnEvent[Page | DeletedPage] | None = None
    ) -> Stream[Page | DeletedPage, None]:
        """Its events are the page: at once, and then as it changes. It ends if the page is deleted."""
