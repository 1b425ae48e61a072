# mypy: disable-error-code="empty-body"
"""The methods whose names have no dot, and the way to the groups of those that have one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ramet.daemon.client.binding import Method, Mode, Namespace, OnEvent, Stream, StreamingMethod

if TYPE_CHECKING:
    from ramet.daemon.client.methods.choices import IgnoreMethods, LocalMethods
    from ramet.daemon.client.methods.hooks import HookMethods
    from ramet.daemon.client.methods.logs import LogMethods
    from ramet.daemon.client.methods.members import DeviceMethods
    from ramet.daemon.client.methods.notes import OutlineMethods, PurgeMethods, ReviewMethods
    from ramet.daemon.client.methods.phones import DoorMethods, PhoneMethods
    from ramet.daemon.client.methods.photos import PhotoMethods
    from ramet.daemon.client.methods.remotes import RemoteMethods
    from ramet.daemon.control.shapes.choices import FolderMoved, Paused
    from ramet.daemon.control.shapes.common import Empty, Named, Progress, StrPath
    from ramet.daemon.control.shapes.events import Notifications
    from ramet.daemon.control.shapes.members import Phrase, PhraseForAll
    from ramet.daemon.control.shapes.notes import Confirmed, Held, History, Restored, Version, VersionColumns
    from ramet.daemon.control.shapes.remotes import Access, Recovered
    from ramet.daemon.control.shapes.spaces import (
        Compacted,
        DoctorReport,
        Internet,
        Invitation,
        Left,
        Op,
        Paired,
        SpaceOptions,
        Status,
        Waited,
    )


class Methods(Namespace[Mode]):
    """What `Client` and `AsyncClient` both offer."""

    @Method
    def status(self) -> Status:
        """Spaces, peers, progress and problems."""

    @StreamingMethod
    def subscribe(self, *, on_event: OnEvent[Status] | None = None) -> Stream[Status, None]:
        """Never returns. Its events are the status: at once, and then as it changes."""

    @Method
    def create(self, *, kind: str, name: str, options: SpaceOptions | None = None) -> Named:
        """Make a space of `notes`, `photos` or `logs`. For notes, `options` holds the folder's `path`."""

    @Method
    def invite(self, *, receive_only: bool = False, space: str | None = None) -> Invitation:
        """A new code for another device."""

    @Method
    def pair(
        self, *, code: str, at: str | None = None, options: SpaceOptions | None = None, dry_run: bool = False
    ) -> Paired:
        """Join the space that another device made `code` for. The first sync follows in the background.

        A `dry_run` only tells what would happen to the files, and leaves the code good for this device.
        """

    @Method
    def pause(self, *, space: str | None = None) -> Paused:
        """Exchange nothing with peers and remotes until `resume`. Without `space`, in all spaces."""

    @Method
    def resume(self, *, space: str | None = None) -> Paused:
        """End a pause."""

    @Method
    def move(self, *, path: StrPath, merge: bool = False, space: str | None = None) -> FolderMoved:
        """Move the folder of a notes space to `path`, or take it up there if it was moved already."""

    @Method
    def internet(self) -> Internet:
        """Apply `internet` and `relay` as `config.toml` has them now, and say how that went."""

    @Method
    def notifications(self, *, on: bool | None = None, test: bool = False) -> Notifications:
        """Show or set the switch for desktop notifications. With `test`, send one, or fail with the cause."""

    @Method
    def wait(
        self,
        *,
        local: bool = False,
        peer: str | None = None,
        timeout: float | None = None,
        space: str | None = None,
        paths: Sequence[StrPath] | None = None,
    ) -> Waited:
        """Return once all that is on disk now is recorded and, unless `local`, held by the peers."""

    @Method
    def leave(self, *, force: bool = False, space: str | None = None) -> Left:
        """Stop syncing a space, and keep its files."""

    @Method
    def stop(self) -> Empty:
        """Stop the daemon. It answers first."""

    @Method
    def doctor(self, *, repair: bool = False, space: str | None = None) -> DoctorReport:
        """Check the stored data. Nothing is written unless `repair`."""

    @Method
    def compact(
        self, *, dry_run: bool = False, keep_days: float | None = None, space: str | None = None
    ) -> Compacted:
        """Fold the history that is past the retention period, or older than `keep_days`."""

    @StreamingMethod
    def ops(
        self, *, last: int | None = None, space: str | None = None, on_event: OnEvent[list[Op]] | None = None
    ) -> Stream[list[Op], int]:
        """Its events are lists of ops, oldest first. Returns how many ops there were."""

    @StreamingMethod
    def history(
        self,
        *,
        path: StrPath,
        limit: int | None = 50,
        diff: bool = False,
        words: bool = False,
        version: str | None = None,
        name: str | None = None,
        search: str | None = None,
        deleted: bool = False,
        stream: bool = False,
        columns: bool = False,
        space: str | None = None,
        on_event: OnEvent[list[Version] | VersionColumns] | None = None,
    ) -> Stream[list[Version] | VersionColumns, History]:
        """Versions, newest first. A relative `path` is within the space's folder.

        With `stream`, a long list comes as events, and the result holds only the rest. With `columns`,
        all of it comes as events of the type `VersionColumns`.
        """

    @Method
    def restore(
        self,
        *,
        path: StrPath,
        at: float | None = None,
        version: str | None = None,
        undo: str | None = None,
        dry_run: bool = False,
        delete_newer: bool = False,
        space: str | None = None,
    ) -> Restored:
        """Bring back a path as of `at`, in seconds since 1970, or a `version`; or `undo` one change."""

    @Method
    def held(
        self, *, path: StrPath = ".", diff: bool = False, words: bool = False, space: str | None = None
    ) -> Held:
        """The changes of a held mass change, with a `token` for `confirm`."""

    @Method
    def confirm(self, *, lost: bool = False, token: str | None = None, space: str | None = None) -> Confirmed:
        """Release a held mass change. With `lost`, instead delete the files whose content nobody has."""

    @Method
    def phrase(self, *, space: str | None = None) -> Phrase:
        """Make a recovery phrase. It is in the result, and stored nowhere."""

    @Method
    def phrase_for_all(self, *, existing: str | None = None) -> PhraseForAll:
        """Have one phrase open all spaces: a new one, or the `existing` one of some space."""

    @StreamingMethod
    def recover(
        self,
        *,
        url: StrPath,
        phrase: str,
        options: SpaceOptions | None = None,
        access: Access | None = None,
        on_event: OnEvent[Progress] | None = None,
    ) -> Stream[Progress, Recovered]:
        """Rebuild a space from a remote and its recovery phrase."""

    @property
    def review(self) -> ReviewMethods[Mode]:
        from ramet.daemon.client.methods.notes import ReviewMethods

        return ReviewMethods(self, "review")

    @property
    def hook(self) -> HookMethods[Mode]:
        from ramet.daemon.client.methods.hooks import HookMethods

        return HookMethods(self, "hook")

    @property
    def purge(self) -> PurgeMethods[Mode]:
        from ramet.daemon.client.methods.notes import PurgeMethods

        return PurgeMethods(self, "purge")

    @property
    def outline(self) -> OutlineMethods[Mode]:
        from ramet.daemon.client.methods.notes import OutlineMethods

        return OutlineMethods(self, "outline")

    @property
    def ignore(self) -> IgnoreMethods[Mode]:
        from ramet.daemon.client.methods.choices import IgnoreMethods

        return IgnoreMethods(self, "ignore")

    @property
    def local(self) -> LocalMethods[Mode]:
        from ramet.daemon.client.methods.choices import LocalMethods

        return LocalMethods(self, "local")

    @property
    def device(self) -> DeviceMethods[Mode]:
        from ramet.daemon.client.methods.members import DeviceMethods

        return DeviceMethods(self, "device")

    @property
    def phone(self) -> PhoneMethods[Mode]:
        from ramet.daemon.client.methods.phones import PhoneMethods

        return PhoneMethods(self, "phone")

    @property
    def door(self) -> DoorMethods[Mode]:
        from ramet.daemon.client.methods.phones import DoorMethods

        return DoorMethods(self, "door")

    @property
    def remote(self) -> RemoteMethods[Mode]:
        from ramet.daemon.client.methods.remotes import RemoteMethods

        return RemoteMethods(self, "remote")

    @property
    def photos(self) -> PhotoMethods[Mode]:
        from ramet.daemon.client.methods.photos import PhotoMethods

        return PhotoMethods(self, "photos")

    @property
    def logs(self) -> LogMethods[Mode]:
        from ramet.daemon.client.methods.logs import LogMethods

        return LogMethods(self, "logs")
