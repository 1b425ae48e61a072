# mypy: disable-error-code="empty-body"
"""The methods `remote.*`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ramet.daemon.client.binding import Method, Mode, Namespace, OnEvent, Stream, StreamingMethod

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.common import Progress, StrPath
    from ramet.daemon.control.shapes.remotes import (
        Access,
        AddedRemote,
        NamedRemote,
        Remotes,
        Synced,
        Verified,
    )


class RemoteMethods(Namespace[Mode]):
    """`client.remote`. With no `name`, `sync` and `verify` take every remote of the space."""

    @Method
    def add(
        self,
        *,
        name: str,
        url: StrPath,
        access: Access | None = None,
        force: bool = False,
        space: str | None = None,
    ) -> AddedRemote:
        """Start syncing with a directory, a bucket or a server. Keep any `phrase` in the result."""

    @Method
    def remove(self, *, name: str, force: bool = False, space: str | None = None) -> NamedRemote:
        """Stop syncing with a remote. Nothing on it is deleted."""

    @Method
    def list(self, *, space: str | None = None) -> Remotes:
        """Each remote, and how far behind it is."""

    @StreamingMethod
    def sync(
        self, *, name: str | None = None, space: str | None = None, on_event: OnEvent[Progress] | None = None
    ) -> Stream[Progress, Synced]:
        """Fetch, then push. A failure is in the result's `problems`."""

    @StreamingMethod
    def verify(
        self,
        *,
        name: str | None = None,
        repair: bool = False,
        space: str | None = None,
        on_event: OnEvent[Progress] | None = None,
    ) -> Stream[Progress, Verified]:
        """Read every object, and report what is damaged, missing or rolled back."""
