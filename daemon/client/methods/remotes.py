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
        CancelledInvitations,
        NamedRemote,
        Recovered,
        RemoteInvitation,
        Remotes,
        Synced,
        Verified,
    )
    from ramet.daemon.control.shapes.spaces import SpaceOptions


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

    @StreamingMethod
    def invite(
        self,
        *,
        name: str | None = None,
        seconds: int = 604800,
        receive_only: bool = False,
        space: str | None = None,
        on_event: OnEvent[Progress] | None = None,
    ) -> Stream[Progress, RemoteInvitation]:
        """Sync a remote, and make a code with which one device joins through it while this one is off."""

    @Method
    def cancel_invitations(self, *, space: str | None = None) -> CancelledInvitations:
        """End every code that `invite` made and no device has used."""

    @StreamingMethod
    def join(
        self,
        *,
        url: StrPath,
        code: str,
        options: SpaceOptions | None = None,
        access: Access | None = None,
        on_event: OnEvent[Progress] | None = None,
    ) -> Stream[Progress, Recovered]:
        """Join a space through a remote, with a code from `invite`, and fetch everything."""
