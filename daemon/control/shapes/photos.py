"""Types for a photo library."""

from typing import Literal, NotRequired, TypedDict

from ramet.daemon.control.shapes.common import StrPath


class PhotoOptions(TypedDict, total=False):
    """None turns a setting off."""

    inbox: StrPath | None
    budget: int | None
    """In bytes."""


class PhotoSettings(TypedDict):
    inbox: str | None
    budget: int | None


class Item(TypedDict):
    id: str
    name: str
    date: str
    type: Literal["photo", "video", "adjustments"]
    size: int
    width: int | None
    height: int | None
    thumbnail: bool
    live: bool
    raw: bool
    """Whether it is a camera RAW file, or has one as a companion."""
    duration: float | None
    """In seconds."""
    rating: int
    """0 is none, and -1 rejected."""
    favorite: bool


class Month(TypedDict):
    month: str
    """As 2019-07."""
    count: int
    offset: int
    """Of its newest item in the list."""


class Items(TypedDict):
    total: int
    offset: int
    items: list[Item]
    next: str | None
    """Pass it as `after` for the next page."""
    previous: str | None
    """Pass it as `before` for the page of newer items."""
    months: NotRequired[list[Month]]
    position: NotRequired[int]
    """The offset that the anchor has, or would have."""
    version: str
    """Differs after any change to the library."""
    preview: bool
    """Whether this is a peer's snapshot, shown while the history arrives."""


class Origin(TypedDict):
    """Where in an Apple Photos library the file came from."""

    asset: str
    modified: str | None
    resource: str
    file_name: str


class LiveVideo(TypedDict):
    """The bytes that `photos.read` gives for this id, from this offset on, are a video."""

    id: str
    offset: int
    size: int
    codec: str | None


class ItemDetails(Item):
    original_name: str
    file_name: str
    """The name, with the file's extension."""
    title: str | None
    description: str | None
    keywords: list[str]
    camera: str | None
    codec: str | None
    """Of a video, by FFmpeg's name, such as h264 or hevc."""
    live_video: LiveVideo | None
    mime: str
    content: str
    modified: str | None
    gps: list[float] | None
    trashed: bool
    properties: dict[str, str]
    albums: list[str]
    groups: list[str]
    companions: list[Item]
    origins: list[Origin]
    held: bool
    """Whether the original is on this device."""


class ImportFailure(TypedDict):
    path: str
    reason: str


class Imported(TypedDict):
    imported: int
    companions: int
    known: int
    updated: int
    """How many of the known items gained something."""
    restored: int
    ignored: dict[str, int]
    """How many files were not media, by extension."""
    failed: int
    failures: list[ImportFailure]
    unread_sidecars: list[ImportFailure]
    """Their photos were imported without them."""


class ExportFailure(TypedDict):
    id: str
    name: str
    reason: str


class Exported(TypedDict):
    written: int
    unchanged: int
    sidecars: int
    """How many were written. The other two counts are of originals."""
    missing: list[ExportFailure]


class Edited(TypedDict):
    edited: int


class Trashed(TypedDict):
    trashed: int


class Untrashed(TypedDict):
    restored: int


class Deleted(TypedDict):
    deleted: int
    companions_left: int


class EmptiedTrash(TypedDict):
    deleted: int
    companions: int
    skipped: NotRequired[int]
    left: NotRequired[int]


class Added(TypedDict):
    added: int


class Removed(TypedDict):
    removed: int


class NamedGroup(TypedDict):
    id: str


class CreatedGroup(NamedGroup, Added):
    """The new group, and how many items went into it."""


class Group(NamedGroup):
    count: int
    cover: str | None


class NamedAlbum(TypedDict):
    id: str
    path: str


class Album(NamedAlbum):
    name: str
    parent: str | None
    count: int
    cover: str | None
    groups: list[Group]
