# mypy: disable-error-code="empty-body"
"""The methods `ignore.*` and `local.*`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.daemon.client.binding import Method, Mode, Namespace

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.choices import DeviceRules, Kept, LocalChanges, Reverted
    from ramet.daemon.control.shapes.common import StrPath


class IgnoreMethods(Namespace[Mode]):
    """`client.ignore`. A rule has the syntax of `.gitignore`, and holds on this device only."""

    @Method
    def list(self, *, space: str | None = None) -> DeviceRules:
        """The rules, and how much they leave out."""

    @Method
    def add(self, *, rules: Sequence[str], space: str | None = None) -> DeviceRules:
        """Stop sending and fetching what they cover. Nothing is deleted."""

    @Method
    def remove(self, *, rules: Sequence[str], space: str | None = None) -> DeviceRules:
        """Sync what they covered again."""


class LocalMethods(Namespace[Mode]):
    """`client.local`, for a receive-only device. `paths` may be within the folder, and default to all."""

    @Method
    def list(self, *, space: str | None = None) -> LocalChanges:
        """What was changed here, and is not sent."""

    @Method
    def revert(self, *, paths: Sequence[StrPath] | None = None, space: str | None = None) -> Reverted:
        """Put the space's versions back, and set the local ones aside."""

    @Method
    def keep(self, *, paths: Sequence[StrPath] | None = None, space: str | None = None) -> Kept:
        """Leave them as they are, by ignoring those paths on this device."""
