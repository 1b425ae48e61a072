"""Types for the status, and for making, joining, checking and leaving spaces."""

from typing import Any, NotRequired, TypedDict

from ramet.daemon.control.shapes.common import Named, Progress, StrPath
from ramet.daemon.control.shapes.logs import LogOptions
from ramet.daemon.control.shapes.photos import PhotoOptions
from ramet.daemon.control.shapes.remotes import RemoteStatus


class SpaceOptions(PhotoOptions, LogOptions, total=False):
    """This device's settings for a space. Each kind takes only its own."""

    path: StrPath
    """The folder of a notes space."""
    ignore: list[str]
    """Its ignore rules for this device."""


class PeerStatus(TypedDict):
    name: str
    connected: bool
    in_sync: bool
    last_seen: NotRequired[float | None]
    """In seconds since 1970, or None if it has never been connected."""
    lacks: NotRequired[int | None]
    """How many of this device's changes it is not known to hold, or None if it has never said."""
    holding: NotRequired[bool]
    """It holds a mass change back."""
    holding_here: NotRequired[bool]
    release: str | None
    """The version of ramet that it last reported, or None if it never has."""
    stuck: str | None
    """Why it cannot get in sync until someone acts."""
    connection: str | None
    """`local`, `direct` or `relayed`, or None while it is not connected."""
    paused: NotRequired[bool]
    paused_here: NotRequired[bool]
    """Nothing is exchanged with it, because this device is paused."""
    receive_only: NotRequired[bool]


class Differing(TypedDict):
    count: int
    paths: list[str]


class SpaceStatus(TypedDict):
    name: str
    kind: str
    digest: str | None
    problems: list[str]
    peers: list[PeerStatus]
    repairs: list[str]
    stuck: NotRequired[str | None]
    """Why this device cannot get in sync until someone acts. A 0.1.0 daemon that still runs gives none."""
    only_here: NotRequired[int]
    """How many changes no other device and no remote is known to hold."""
    lacks_content: NotRequired[bool]
    """Some attachment or photo that this device should keep is not here."""
    paused: NotRequired[bool]
    receive_only: NotRequired[bool]
    joining: bool
    busy: bool
    remotes: NotRequired[list[RemoteStatus]]
    path: NotRequired[str]
    summary: NotRequired[str]
    progress: NotRequired[Progress | None]
    differences: NotRequired[dict[str, Differing]]
    # Only for notes.
    files: NotRequired[int]
    held: NotRequired[int]
    ignore: NotRequired[list[str]]
    local_changes: NotRequired[int]
    review: NotRequired[int]
    # Only for photos.
    items: NotRequired[int]
    trashed: NotRequired[int]
    originals_here: NotRequired[int]
    originals_elsewhere: NotRequired[int]
    bytes_here: NotRequired[int]
    only_one_copy: NotRequired[int | None]
    budget: NotRequired[int | None]
    inbox: NotRequired[str | None]
    # Only for logs.
    records: NotRequired[int]
    otlp: NotRequired[str | None]
    otlp_grpc: NotRequired[str | None]


class Internet(TypedDict):
    on: bool
    relay: str | None
    """None for iroh's public relays."""
    online: bool
    """Whether others can reach this device through the relay. Not while it has no peer or open code."""
    problem: str | None


class Status(TypedDict):
    device: str
    release: str
    listen: str
    port: int
    addresses: list[str]
    internet: Internet
    problems: list[str]
    spaces: list[SpaceStatus]


class Invitation(Named):
    code: str
    seconds: int
    addresses: list[str]


class Paired(Named):
    kind: str
    # Only in a dry run, and the last four only for notes.
    dry_run: NotRequired[bool]
    receive_only: NotRequired[bool]
    path: NotRequired[str]
    files: NotRequired[dict[str, list[str]]]
    """Paths under `added`, `updated`, `removed`, `merged`, `sent`, `kept`, `ignored` and `skipped`."""
    identical: NotRequired[int]
    bytes_added: NotRequired[int]


class Left(Named):
    kept: str | None


class Waited(TypedDict):
    spaces: list[str]


class CheckedSpace(Named):
    frames: int
    blobs: int
    peers: int
    """How many connected peers have the same state."""


class DoctorReport(TypedDict):
    problems: list[str]
    repaired: list[str]
    checked: list[CheckedSpace]
    daemon: bool


class CompactedSpace(Named):
    keep_days: float
    frames: int
    ops: int
    bytes_before: int
    bytes_after: int


class Compacted(TypedDict):
    dry_run: bool
    spaces: list[CompactedSpace]


class Op(TypedDict):
    dot: str
    author: str
    time: str
    """In ISO 8601."""
    kind: str
    fields: dict[str, Any]
