"""Types for the history of notes: versions, restoring, review and purging."""

from typing import Literal, NotRequired, TypedDict

from ramet.daemon.control.shapes.common import Named


class Compared(TypedDict, total=False):
    """What a change did to a text, where that was asked for."""

    diff: str | None
    """None unless both sides are text that is kept."""
    words: list[list[str]]
    """Each line of the diff as its mark, and then its text in parts: the same and changed in turn."""


class Version(Compared):
    id: str
    time: float
    """Seconds since 1970."""
    device: str
    action: Literal["created", "edited", "touched", "merged", "renamed", "deleted"]
    path: str
    now: NotRequired[str]
    """Its present or last path, if that is another."""
    size: int | None
    kept: bool
    """False once compaction has dropped the content."""
    text: NotRequired[str | None]


class VersionColumns(TypedDict):
    """Some versions, as a list for each key."""

    id: list[str]
    time: list[float]
    device: list[str]
    action: list[str]
    path: list[str]
    now: list[str | None]
    size: list[int | None]
    kept: list[bool]


class History(Named):
    path: str
    folder: bool
    versions: list[Version]
    more: bool


# `from` is a keyword, so this one cannot be written as a class.
RestoredPath = TypedDict(
    "RestoredPath",
    {"action": Literal["create", "revert", "move", "delete", "undo"], "path": str, "from": str | None},
)


class Restored(Named):
    path: str
    dry_run: bool
    changes: list[RestoredPath]
    kept: list[str]
    unavailable: list[str]


class ReviewItem(Named, Compared):
    id: str
    path: str
    kind: str
    line: int | None
    shown: list[str]
    lost: list[str]
    # Only for a recovered file.
    original: NotRequired[str]
    original_exists: NotRequired[bool]
    token: NotRequired[str]


class Settled(Named):
    item: ReviewItem
    path: str | None
    """The file that has the chosen text. None after a discard."""


class HeldChange(Compared):
    path: str
    change: Literal["deleted", "blanked", "rolled back", "cut short"]


class Held(Named):
    changes: list[HeldChange]
    token: str


class Dismissed(TypedDict):
    dismissed: list[str]
    items: list[ReviewItem]


class PurgedFile(TypedDict):
    path: str
    versions: int
    deleted: bool
    kept: bool


class Purged(Named):
    path: str
    purged: bool
    """False if the files were only listed."""
    files: list[PurgedFile]
    copies: list[str]
    token: str


class PendingPurge(Named):
    device: str
    cause: str


class Confirmed(Named):
    released: int
    adopted: bool
    dropped: int
