"""Types for remotes, and for recovering from one."""

from typing import NotRequired, TypedDict

from ramet.daemon.control.shapes.common import Named, StrPath


class Access(TypedDict, total=False):
    """How to reach a bucket or a server. A credentials `file` stands in for the keys, or the password."""

    file: StrPath
    # S3 and WebDAV
    proxy: str
    ca: StrPath
    # S3
    endpoint: str
    region: str
    key: str
    secret: str
    token: str
    profile: str
    # SFTP and WebDAV
    password: str
    # SFTP
    identity: StrPath
    known_hosts: StrPath
    host_key: str


class RemoteStatus(TypedDict):
    name: str
    url: str
    syncing: bool
    synced_at: float | None
    last_seen: NotRequired[float | None]
    """The same as `synced_at`, under the name that peers have."""
    lacks: NotRequired[int]
    """How many changes it lacks."""
    error: str | None
    behind: dict[str, int]
    """The `frames` and `blobs` that it lacks."""
    missing_blobs: int
    """Of those blobs, the ones in use that no device or remote in reach has."""
    missing_old_versions: int
    """The same count for the blobs that only old versions need."""


class ListedRemote(RemoteStatus):
    problems: list[str]


class Remotes(Named):
    remotes: list[ListedRemote]


class NamedRemote(Named):
    name: str
    url: str


class AddedRemote(NamedRemote):
    phrase: str | None
    shared_phrase: NotRequired[str | None]
    """The name of the user's phrase for all spaces, if that opens this one."""
    """A recovery phrase, if the space had none. It is stored nowhere."""
    missing_blobs: int
    problems: list[str]


class RemoteInvitation(NamedRemote):
    invitation: str
    """Its name in `device.list`."""
    code: str
    seconds: int
    problems: list[str]


class CancelledInvitations(Named):
    cancelled: list[str]
    joined: list[str]
    """The devices that turned out to have joined already."""
    problems: list[str]


class SyncedRemote(RemoteStatus):
    frames_fetched: int
    frames_pushed: int
    blobs_fetched: int
    blobs_pushed: int


class Synced(Named):
    remotes: list[SyncedRemote]
    problems: list[str]


class Verified(Named):
    problems: list[str]
    repaired: list[str]
    missing_blobs: int
    missing_old_versions: int


class Recovered(Named):
    kind: str
    complete: bool
    missing_blobs: int
    problems: list[str]
