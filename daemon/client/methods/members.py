# mypy: disable-error-code="empty-body"
"""The methods `device.*`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ramet.daemon.client.binding import Method, Mode, Namespace

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.members import Members, Readmitted, Removal, RoleChange


class DeviceMethods(Namespace[Mode]):
    """`client.device`. A `device` is a name or an id."""

    @Method
    def list(self, *, space: str | None = None) -> Members:
        """Present and former members."""

    @Method
    def remove(self, *, device: str, new_phrase: bool = False, space: str | None = None) -> Removal:
        """Shut a device or a phrase out, and turn the space's key."""

    @Method
    def readmit(self, *, device: str, phrase: str | None = None, space: str | None = None) -> Readmitted:
        """Let a removed device back in, with all that it wrote meanwhile."""

    @Method
    def set_role(self, *, device: str, receive_only: bool, space: str | None = None) -> RoleChange:
        """Make another device receive-only, or let it write again."""
